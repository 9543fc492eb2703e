#include "collect/measure/built_in.h"

#include "collect/measure/requests.h"
#include "collect/plugin/answers.h"

namespace warpsight::measure {
namespace {

void keep_count(profile::Counts& counts, std::string_view name, uint64_t part) {
  (name == "warps" ? counts.warps : name == "lanes" ? counts.lanes : counts.lanes_on) += part;
}

void keep_access(profile::Access& access, std::string_view name, double value) {
  static_assert(builtin::traffic_columns[profile::shared_wavefronts].space == WARPSIGHT_SHARED &&
                builtin::traffic_columns[profile::local_sectors].space == WARPSIGHT_LOCAL);
  if (name == "samples") access.samples = static_cast<uint32_t>(value);
  if (name == "lane_stride") access.lane_stride = static_cast<int64_t>(value);
  if (name == "lanes_per_address") access.lanes_per_address = value;
  if (name == "table_bytes") access.table_bytes = static_cast<uint64_t>(value);
  for (size_t kind = 0; const builtin::TrafficColumns& columns : builtin::traffic_columns) {
    std::optional<profile::Traffic>& traffic = access.traffic[kind++];
    if (name != columns.actual && name != columns.ideal) continue;
    if (!traffic) traffic.emplace();
    (name == columns.actual ? traffic->actual : traffic->ideal) += static_cast<uint64_t>(value);
  }
}

}  // namespace

std::vector<tool::Probe> plan_built_in(tool::Tool& tool, const tool::Kernel& code) {
  std::vector<tool::Probe> asked;
  const WarpsightHost host{.self = &asked, .ask = [](void* self, const WarpsightProbe* probe) {
                             auto& all = *static_cast<std::vector<tool::Probe>*>(self);
                             all.push_back(*probe);
                             return static_cast<uint32_t>(all.size() - 1);
                           }};
  tool::Plan plan(host);
  tool.plan(code, plan);
  return asked;
}

Totals fold_built_in(tool::Tool& tool, const tool::Kernel& code, const std::vector<tool::Result>& results,
                     const ColumnKeeper& keep) {
  struct Output {
    const ColumnKeeper& keep;
    Totals totals;
  } output{keep};
  const auto to_column = [](void* self, uint32_t instruction, const WarpsightFigure* figure) {
    static_cast<Output*>(self)->keep(figure->name, instruction, figure->value);
  };
  const auto to_total = [](void* self, const WarpsightFigure* figure) {
    static_cast<Output*>(self)->totals[figure->name] += figure->value;
  };
  const WarpsightHost host{.self = &output, .add_to_column = to_column, .add_to_total = to_total};
  tool::Report report(host);
  try {
    tool.fold(code, results, report);
  } catch (const std::runtime_error& error) {
    throw Error("{}", error.what());
  }
  return std::move(output.totals);
}

KernelCounts& KernelCounts::operator+=(const KernelCounts& more) {
  if (instructions.empty()) return *this = more;
  for (size_t index = 0; index < instructions.size(); ++index) instructions[index] += more.instructions[index];
  for (auto& [offset, branch] : branches) {
    if (branch.taken) *branch.taken += more.branches.at(offset).taken.value_or(0);
    if (branch.divergent) *branch.divergent += more.branches.at(offset).divergent.value_or(0);
  }
  return *this;
}

std::vector<rewrite::Probe> BuiltIns::plan_counts(Coverage coverage) const {
  builtin::CountsTool counts(coverage);
  Requests requests(program_);
  for (const tool::Probe& request : plan_built_in(counts, code_)) requests.ask(request);
  return requests.all();
}

// As for any other tool, the plain counts that it asks for are the counting tool's.
std::vector<rewrite::Probe> BuiltIns::plan_memory() const {
  builtin::MemoryTool memory;
  Requests requests(program_);
  for (const tool::Probe& request : plan_built_in(memory, code_)) {
    if (request.kind == WARPSIGHT_RECORD_ADDRESS_BASE) requests.ask(request);
  }
  std::vector<rewrite::Probe> probes = requests.all();
  std::ranges::copy(plan_parts(program_), std::back_inserter(probes));
  return probes;
}

KernelCounts BuiltIns::fold_counts(std::span<const rewrite::Probe> probes, std::span<const uint64_t> values,
                                   std::optional<uint64_t> threads) const {
  std::vector<tool::Result> results;
  for (size_t index = 0; index < probes.size(); ++index) {
    if (probes[index].kind > rewrite::Probe::Kind::divergent) continue;
    static_assert(static_cast<uint32_t>(rewrite::Probe::Kind::divergent) + WARPSIGHT_COUNT_WARPS ==
                  WARPSIGHT_COUNT_DIVERGENT);
    const uint32_t kind = static_cast<uint32_t>(probes[index].kind) + WARPSIGHT_COUNT_WARPS;
    results.push_back({.probe = tool::make_probe(kind, probes[index].instruction),
                       .count = values[index],
                       .threads = threads.value_or(0)});
  }
  KernelCounts counts{std::vector<profile::Counts>(code_.instructions.size())};
  for (const tool::Instruction& one : code_.instructions) {
    if (one.transfer == WARPSIGHT_BRANCH && code_.blocks[one.block].reachable) counts.branches[one.offset] = {};
  }
  builtin::CountsTool tool;
  fold_built_in(tool, code_, results, [&](std::string_view name, uint32_t instruction, double value) {
    const auto part = static_cast<uint64_t>(value);
    if (name != "taken" && name != "divergent") return keep_count(counts.instructions[instruction], name, part);
    profile::Branch& branch = counts.branches.at(code_.instructions[instruction].offset);
    std::optional<uint64_t>& count = name == "taken" ? branch.taken : branch.divergent;
    count = count.value_or(0) + part;
  });
  return counts;
}

void BuiltIns::fold_memory(std::span<const rewrite::Probe> probes, const SampleReader& samples_of,
                           const KernelCounts& counts, uint64_t launches, std::span<const Image> images) {
  std::map<std::pair<uint32_t, uint32_t>, size_t> by_access;
  for (size_t index = 0; index < probes.size(); ++index) {
    if (probes[index].kind == rewrite::Probe::Kind::address)
      by_access[{probes[index].instruction, probes[index].operand}] = index;
  }
  std::vector<tool::Result> results;
  for (const tool::Probe& request : plan_built_in(memory_, code_)) {
    const auto& [warps, lanes, lanes_on] = counts.instructions[request.instruction];
    tool::Result& result = results.emplace_back(tool::Result{request});
    result.count = request.kind == WARPSIGHT_COUNT_LANES      ? lanes
                   : request.kind == WARPSIGHT_COUNT_LANES_ON ? lanes_on
                                                              : warps;
    if (request.kind != WARPSIGHT_RECORD_ADDRESS_BASE) continue;
    const auto probe = by_access.find({request.instruction, request.access});
    if (probe == by_access.end()) continue;
    const uint32_t space = code_.instructions[request.instruction].accesses[request.access].space;
    for (const rewrite::AddressSample& sample : samples_of(probe->second))
      result.samples.push_back(sample_of_base(sample, space));
  }
  accesses_.clear();
  Totals totals = fold_built_in(memory_, code_, results, [&](std::string_view name, uint32_t at, double value) {
    keep_access(accesses_[code_.instructions[at].offset], name, value);
  });
  std::map<uint32_t, std::span<const tool::Sample>> by_base;
  for (const tool::Result& result : results) {
    if (result.probe.kind == WARPSIGHT_RECORD_ADDRESS_BASE)
      by_base[code_.instructions[result.probe.instruction].addresses[result.probe.access].base] = result.samples;
  }
  reaches_.add({program_, code_, probes, samples_of, counts.instructions, launches, images}, by_base);
  reaches_.describe(program_, accesses_);
  unsampled_ = static_cast<size_t>(totals["unsampled"]) + reaches_.unknown();
}

std::multimap<uint32_t, profile::Work> BuiltIns::work() const {
  constexpr std::array space_names = {"", "global", "shared", "local", "generic", "constant"};
  std::multimap<uint32_t, profile::Work> work;
  for (const tool::Instruction& one : code_.instructions) {
    const char* unit = one.precision.ends_with("integer") ? "integer_ops" : "flops";
    if (!one.precision.empty()) work.insert({one.offset, {unit, std::string(one.precision), one.operations}});
    for (size_t access = 0; access < one.accesses.size(); ++access) {
      const uint32_t bytes = one.accesses[access].bytes * one.addresses[access].lanes / device::warp_size;
      work.insert({one.offset, {"bytes", space_names.at(one.accesses[access].space), bytes}});
    }
  }
  return work;
}

}  // namespace warpsight::measure
