// The driver's calls that the agent follows for what they do to memory, streams and timers. They are found by name, so
// that those newer than this code are among them.
#pragma once

#include "collect/agent/cuda/cuda_api.h"

namespace warpsight::agent {

enum class CallKind : uint8_t {
  other,
  wait,       // after it, the GPU may well be idle
  read_back,  // a copy to the host that may return before it is done
  change,     // to the program's memory
  release,    // of memory, which waits for the GPU
  unload,     // of a module
  allocation,
  record,    // of an event
  harmless,  // it reads a timer, adds a wait to a stream or destroys an event
  green_ending,
};

CallKind kind_of_call(std::string_view name);

class WatchedCalls {
 public:
  struct Call {
    CallKind kind = CallKind::other;
    std::string name;
  };

  explicit WatchedCalls(const Cupti& cupti);

  const Call& operator[](CUpti_CallbackId id) const { return calls_[id < calls_.size() ? id : 0]; }
  std::vector<CUpti_CallbackId> ids() const;

 private:
  std::vector<Call> calls_{1};
};

}  // namespace warpsight::agent
