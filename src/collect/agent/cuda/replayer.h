// Reads the hardware counters of the launches that the recorder picks. CUPTI runs each of those many times.
#pragma once

#include "collect/agent/cuda/launch_gate.h"
#include "collect/agent/cuda/launch_log.h"
#include "collect/agent/cuda/metrics.h"

namespace warpsight::agent {

class Replayer {
 public:
  Replayer(Link& link, const Cupti& cupti, LaunchLog& launch_log, LaunchGate& gate, const wire::Settings& settings)
      : link_(link),
        cupti_(cupti),
        launch_log_(launch_log),
        gate_(gate),
        usual_(settings.usual_metrics),
        named_(settings.named_metrics),
        is_on_(!usual_.empty()) {}

  // Before the gate is entered. If true, the gate is shut until `end`.
  bool begin(Function& function, bool cooperative);
  void end(const Function& function, const Shape& shape);
  // Before a context ends.
  void release();

 private:
  void give_up(const std::exception& error);

  Link& link_;
  const Cupti& cupti_;
  LaunchLog& launch_log_;
  LaunchGate& gate_;
  std::vector<std::string> usual_;
  std::vector<std::string> named_;
  std::atomic<bool> is_on_;

  // These are used only while the gate is shut.
  std::chrono::milliseconds patience_{10'000};
  CUcontext context_ = nullptr;
  std::optional<MetricReader> reader_;  // for that context
};

}  // namespace warpsight::agent
