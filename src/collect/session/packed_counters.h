// A twin's counters, with their megabytes of samples compressed.
#pragma once

#include <future>

#include "collect/wire/messages.h"

namespace warpsight::session {

// Copies share the memory.
struct PackedCounters {
  uint64_t launches = 0;
  uint64_t threads = 0;
  std::shared_future<wire::Blob> memory;

  wire::Counters unpacked() const;
};

// The program may be waiting to send its next message, so other threads do the work, a few at a time.
class CounterPacker {
 public:
  PackedCounters pack(wire::Counters counters);

 private:
  std::vector<std::shared_future<wire::Blob>> latest_;
};

}  // namespace warpsight::session
