#include "target/nvidia/rewrite/probe.h"

namespace warpsight::rewrite {

RecordedTimes read_times(Bytes memory, uint32_t record_bytes, size_t time_probes) {
  if (record_bytes < (time_probes == 0 ? sizeof(WarpStamps) : passes_offset))
    throw Error("its records do not match its probes");
  RecordedTimes times;
  times.warps.reserve(memory.size() / record_bytes);
  for (uint32_t index = 0; index < memory.size() / record_bytes; ++index) {
    const Bytes record = slice(memory, uint64_t{index} * record_bytes, record_bytes);
    const auto stamps = read_at<WarpStamps>(record, 0);
    if (stamps.start_ns == 0 || stamps.end_ns < stamps.start_ns) continue;
    const auto warp = static_cast<uint32_t>(times.warps.size());
    times.warps.push_back({index,
                           static_cast<uint8_t>(stamps.start.tag >> 8),
                           static_cast<uint8_t>(stamps.start.tag & 0x7f),
                           {stamps.start.clock(), stamps.start_ns},
                           {stamps.end_clock, stamps.end_ns}});
    if (time_probes == 0) continue;
    const uint64_t passes = read_at<uint32_t>(record, pass_count_offset);
    const uint64_t kept = std::min(passes, (record_bytes - passes_offset) / sizeof(TaggedClock));
    times.dropped_passes += passes - kept;
    for (uint64_t pass = 0; pass < kept; ++pass) {
      const auto stamp = read_at<TaggedClock>(record, passes_offset + pass * sizeof(TaggedClock));
      if (stamp.tag >= time_probes) throw Error("its records do not match its probes");
      times.passes.push_back({warp, stamp.tag, stamp.clock()});
    }
  }
  return times;
}

std::vector<uint64_t> ResultLayout::sum_rows_of(Bytes memory, uint32_t first_sm, uint32_t end_sm) const {
  if (columns > memory.size() / column_bytes) throw Error("its records do not match its probes");
  std::vector<uint64_t> sums(columns);
  for (uint64_t row = uint64_t{first_sm} * rows_per_sm; row < uint64_t{end_sm} * rows_per_sm && columns != 0; ++row) {
    const Bytes bytes = slice(memory, row * row_bytes(), row_bytes());
    for (size_t column = 0; column < columns; ++column) sums[column] += read_at<uint64_t>(bytes, column * column_bytes);
  }
  return sums;
}

std::vector<uint64_t> ResultLayout::counts_of(std::span<const Probe> probes, std::span<const uint64_t> values) const {
  std::vector<uint64_t> counts(probes.size());
  for (size_t probe = 0; probe < probes.size(); ++probe) {
    if (probes[probe].is_sampled()) continue;
    if (place_of.at(probe) >= values.size()) throw Error("its records do not match its probes");
    counts[probe] = values[place_of[probe]];
  }
  return counts;
}

std::vector<AddressSample> ResultLayout::read_samples(Bytes memory, size_t probe) const {
  struct Entry {
    uint32_t address;
    uint32_t tag;  // the priority, and in the lowest two bits the space

    uint32_t priority() const { return tag >> 2; }
  };
  constexpr std::array spaces = {sass::Space::global, sass::Space::local, sass::Space::shared, sass::Space::global};
  std::vector<AddressSample> samples;
  samples.reserve(std::min<size_t>(samples_per_table, memory.size() / sample_bytes));
  for (uint64_t slot = 0; place_of.at(probe) != nowhere && slot < samples_per_table; ++slot) {
    const auto entries = read_at<std::array<Entry, device::warp_size>>(
        memory, counter_bytes() + uint64_t{place_of[probe]} * table_bytes() + slot * sample_bytes);
    const uint32_t winner = std::ranges::max(entries, {}, &Entry::tag).priority();
    if (winner == 0) continue;
    AddressSample& sample = samples.emplace_back();
    for (uint32_t lane = 0; lane < device::warp_size; ++lane) {
      if (entries[lane].priority() != winner) continue;
      sample.lanes |= 1U << lane;
      sample.addresses[lane] = entries[lane].address;
      sample.spaces[lane] = spaces[entries[lane].tag % spaces.size()];
    }
  }
  return samples;
}

}  // namespace warpsight::rewrite
