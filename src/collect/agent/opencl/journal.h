// Launches that are under way, and their times and counts once they have ended.
#pragma once

#include <list>

#include "collect/agent/common/link.h"
#include "collect/agent/opencl/twin.h"

namespace warpsight::layer {

struct Pending {
  wire::Launch launch;
  uint32_t queue = 0;
  uint64_t items = 0;
  uint64_t called_ns = 0;
  Held<cl_event> event;
  std::unique_ptr<Table> table;
};

class Journal {
 public:
  Journal(agent::Link& link, uint32_t launches_apart) : link_(link), launches_apart_(launches_apart) {}

  void add(Pending pending);
  // Takes in the launches that have ended, and lets go of the driver's objects for them. It waits for no kernel.
  void collect();
  // The same, and sends what there is. At the `end`, launches that are still running are sent without a time.
  void send(bool end = false);
  bool is_idle();

 private:
  struct Totals {
    uint64_t launches = 0;
    uint64_t items = 0;
    std::vector<uint64_t> numbers;
    bool is_sent = true;
  };

  std::list<Pending> take_ended(bool end);
  void note(Pending& pending);
  static wire::Counters counters_of(uint32_t function, const Totals& totals);

  agent::Link& link_;
  uint32_t launches_apart_;
  std::mutex adding_;
  std::list<Pending> pending_;
  size_t next_look_ = 0;
  std::mutex collecting_;  // over the rest
  wire::Launches ended_;
  std::map<uint32_t, Totals> totals_;
  std::map<uint32_t, uint64_t> clock_shifts_;  // by device
};

}  // namespace warpsight::layer
