#include "collect/session/packed_counters.h"

#include "base/compression.h"

namespace warpsight::session {

wire::Counters PackedCounters::unpacked() const { return {0, launches, threads, decompress_zstd(memory.get())}; }

PackedCounters CounterPacker::pack(wire::Counters counters) {
  constexpr size_t most_at_once = 4;
  if (latest_.size() == most_at_once) {
    latest_.front().wait();
    latest_.erase(latest_.begin());
  }
  // By value, so that the future does not keep it.
  const auto compress = [](wire::Blob memory) {  // NOLINT(performance-unnecessary-value-param)
    wire::Blob packed = compress_zstd(memory, 1);
    packed.shrink_to_fit();
    return packed;
  };
  latest_.emplace_back(std::async(compress, std::move(counters.memory)));
  return {counters.launches, counters.threads, latest_.back()};
}

}  // namespace warpsight::session
