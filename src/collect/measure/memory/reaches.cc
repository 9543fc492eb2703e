#include "collect/measure/memory/reaches.h"

#include <bit>

namespace warpsight::measure {
namespace {

constexpr uint64_t burst_bytes = 64;  // the least that DRAM moves

std::optional<sass::IndirectAccess> indirect_access_at(const sass::Program& program, uint32_t at) {
  if (!program.graph.blocks[program.graph.block_of[at]].reachable) return std::nullopt;
  return sass::indirect_access(program.native[at]);
}

Reach reach_of(const tool::Access& access, const WarpsightAddress& address, std::span<const tool::Sample> samples,
               uint64_t lanes_on) {
  std::vector<Stretch> seen;
  size_t draws = 0;
  double lanes = 0;
  for (const tool::Sample& sample : samples) {
    const size_t first = seen.size();
    lanes += std::popcount(sample.lanes);
    for (uint32_t lane = 0; lane < address.lanes; ++lane) {
      if ((sample.lanes >> lane & 1) == 0 || sample.spaces[lane] != WARPSIGHT_GLOBAL) continue;
      const uint64_t burst = (sample.values[lane] + address.offset) / burst_bytes * burst_bytes;
      if (seen.size() == first || seen.back().begin != burst)
        seen.push_back({Stretch::plain_memory, burst, burst + burst_bytes});
    }
    draws += seen.size() != first ? 1 : 0;
  }
  if (draws == 0) return {};
  const double asked = static_cast<double>(seen.size() * burst_bytes) * static_cast<double>(lanes_on) / lanes;
  return {access.kind != WARPSIGHT_LOAD, static_cast<uint64_t>(asked), stretches_behind(std::move(seen), draws)};
}

}  // namespace

std::vector<rewrite::Probe> plan_parts(const sass::Program& program) {
  std::vector<rewrite::Probe> probes;
  for (uint32_t at = 0; at < program.instructions.size(); ++at) {
    const std::optional<sass::IndirectAccess> access = indirect_access_at(program, at);
    for (uint32_t part = 0; access && part < access->parts.size(); ++part)
      probes.push_back({at, rewrite::Probe::Kind::part, part});
  }
  return probes;
}

std::map<uint32_t, Reach> Reaches::add_indirect(const SampledLaunches& run) {
  std::map<std::pair<uint32_t, uint32_t>, size_t> probe_of;
  for (size_t index = 0; index < run.probes.size(); ++index) {
    if (run.probes[index].kind == rewrite::Probe::Kind::part)
      probe_of[{run.probes[index].instruction, run.probes[index].operand}] = index;
  }
  IndirectTraffic traffic(run.images);
  std::map<uint32_t, Reach> reaches;
  for (uint32_t at = 0; at < run.program.instructions.size(); ++at) {
    const std::optional<sass::IndirectAccess> access = indirect_access_at(run.program, at);
    if (!access) continue;
    PartSamples samples(access->parts.size());
    for (uint32_t part = 0; part < samples.size(); ++part) {
      const auto probe = probe_of.find({at, part});
      if (probe == probe_of.end()) continue;
      for (const rewrite::AddressSample& sample : run.samples_of(probe->second))
        samples[part].push_back(sample.addresses.at(std::countr_zero(sample.lanes)));
    }
    const std::optional<IndirectTraffic::Moved> moved = traffic.add(at, *access, samples, run.counts[at]);
    if (!moved) {
      unknown_.insert(at);
      continue;
    }
    IndirectTraffic::Moved& sum = moved_[at];
    sum = {std::max(sum.samples, moved->samples), sum.bytes + moved->bytes, sum.delivered + moved->delivered};
    reaches[at] = {access->direction != sass::Direction::load, moved->bytes};
  }
  for (auto& [at, stretches] : traffic.stretches()) {
    if (reaches.contains(at)) reaches[at].stretches = std::move(stretches);
  }
  return reaches;
}

void Reaches::add(const SampledLaunches& run, const std::map<uint32_t, std::span<const tool::Sample>>& requests) {
  std::map<uint32_t, Reach> reaches = add_indirect(run);
  // Launches may have arrays of their own, so the fewer are mixed, the truer the sizes.
  if (run.launches == 0 || run.launches > launches_of_arrays_) return;
  for (const tool::Instruction& one : run.code.instructions) {
    for (size_t access = 0; access < one.accesses.size(); ++access) {
      const uint32_t space = one.accesses[access].space;
      const auto samples = requests.find(one.addresses[access].base);
      if (samples == requests.end() || (space != WARPSIGHT_GLOBAL && space != WARPSIGHT_GENERIC)) continue;
      reaches[one.index] =
          reach_of(one.accesses[access], one.addresses[access], samples->second, run.counts[one.index].lanes_on);
    }
  }
  for (auto& [at, reach] : reaches) reach.bytes_asked /= run.launches;
  arrays_ = find_arrays(reaches);
  launches_of_arrays_ = run.launches;
}

void Reaches::describe(const sass::Program& program, std::map<uint32_t, profile::Access>& accesses) const {
  for (const auto& [at, moved] : moved_) {
    if (unknown_.contains(at)) continue;
    profile::Access& access = accesses[program.instructions[at].offset];
    access.samples = moved.samples;
    access.moved = {moved.bytes, moved.delivered};
  }
  for (const auto& [at, array] : arrays_) {
    const auto access = accesses.find(program.instructions[at].offset);
    if (access != accesses.end()) access->second.array = array;
  }
}

}  // namespace warpsight::measure
