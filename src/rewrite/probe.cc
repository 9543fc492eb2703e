#include "rewrite/probe.h"

namespace warpsight::rewrite {

std::vector<uint64_t> ResultLayout::read_row(Bytes memory, uint32_t row) const {
  const Bytes bytes = slice(memory, uint64_t{row} * row_bytes(), row_bytes());
  std::vector<uint64_t> values(columns);
  for (size_t column = 0; column < columns; ++column) values[column] = read_at<uint64_t>(bytes, column * column_bytes);
  return values;
}

std::vector<uint64_t> ResultLayout::sum_rows(Bytes memory) const {
  std::vector<uint64_t> sums = read_row(memory, 0);
  for (uint32_t row = 1; row < rows; ++row)
    std::ranges::transform(sums, read_row(memory, row), sums.begin(), std::plus());
  return sums;
}

std::vector<uint64_t> ResultLayout::counts_of(std::span<const Probe> probes, std::span<const uint64_t> values) const {
  std::vector<uint64_t> counts(probes.size());
  for (size_t probe = 0; probe < probes.size(); ++probe) {
    if (probes[probe].kind == Probe::Kind::address) continue;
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
