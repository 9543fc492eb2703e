#include "record/results.h"

#include "base/compression.h"
#include "base/text.h"
#include "tools/built_in.h"

namespace warpsight::record {
namespace {

using Values = std::vector<uint64_t>;

// Reads the memory of one twin.
class TwinResults {
 public:
  TwinResults(const sass::Program& program, const wire::Probes& recorded)
      : layout{recorded.columns, recorded.tables, recorded.samples_per_table} {
    for (const auto& [instruction, kind, operand, place] : recorded.probes) {
      if (instruction >= program.instructions.size()) throw Error("its records do not match its code");
      probes.push_back({instruction, static_cast<rewrite::Probe::Kind>(kind), operand});
      layout.place_of.push_back(place);
    }
    for (const auto& [index, after, comparison, mask, value] : recorded.readings) {
      if (index >= probes.size()) throw Error("its records do not match its code");
      probes[index].after = after != 0;
      probes[index].test = {static_cast<sass::Comparison>(comparison), mask, value};
    }
  }

  tools::KernelCounts fold(const tools::BuiltIns& built_ins, const Values& values,
                           std::optional<uint64_t> threads) const {
    return built_ins.fold_counts(probes, layout.counts_of(probes, values), threads);
  }

  std::vector<rewrite::Probe> probes;
  rewrite::ResultLayout layout;
};

class Slicer {
 public:
  Slicer(const tools::BuiltIns& built_ins, Slicing slicing) : built_ins_(built_ins), slicing_(slicing) {}

  void add(const TwinResults& twin, const FunctionRecord& record, const wire::Counters& totals) {
    if (slicing_.per_sm && !slicing_.per_launch) add_difference(twin, std::nullopt, {}, totals);
    wire::Counters before;
    for (const wire::Counters& packed : record.after_each_launch) {
      if (counts_kept_ >= Slicing::most_counts) break;
      wire::Counters after{0, packed.launches, packed.threads, decompress_zstd(packed.memory)};
      // A graph's replay can make several at once.
      if (after.launches == before.launches + 1) {
        add_difference(twin, launches_ + after.launches, before, after);
        ++launches_kept_;
      }
      before = std::move(after);
    }
    launches_ += totals.launches;
  }

  // How it went, under the name that says so.
  void finish(profile::Kernel& kernel) {
    for (auto& [key, counts] : slices_)
      kernel.slices.push_back({key.first, key.second, std::move(counts.instructions)});
    if (slicing_.per_sm) kernel.collected["per_sm"] = {"exact", slicing_.per_launch ? launches_kept_ : launches_};
    if (!slicing_.per_launch) return;
    kernel.collected["per_launch"] = {"exact", launches_kept_,
                                      launches_kept_ == launches_
                                          ? ""
                                          : "the others are past the limit, or share a graph's replay, and are only in "
                                            "the sums; --launch-skip chooses later ones"};
  }

 private:
  void add_difference(const TwinResults& twin, std::optional<uint64_t> launch, const wire::Counters& before,
                      const wire::Counters& after) {
    const auto difference = [&](const auto& read) {
      Values values = read(after.memory);
      if (!before.memory.empty()) std::ranges::transform(values, read(before.memory), values.begin(), std::minus());
      return values;
    };
    const auto keep = [&](std::optional<uint32_t> sm, const tools::KernelCounts& counts) {
      slices_[{launch, sm}] += counts;
      counts_kept_ += counts.instructions.size();
    };
    if (!slicing_.per_sm)
      return keep(std::nullopt,
                  twin.fold(built_ins_, difference([&](Bytes memory) { return twin.layout.sum_rows(memory); }),
                            after.threads - before.threads));
    for (uint32_t sm = 0; sm < rewrite::ResultLayout::rows; ++sm) {
      const Values values = difference([&](Bytes memory) { return twin.layout.read_row(memory, sm); });
      if (std::ranges::count(values, 0) != std::ssize(values)) keep(sm, twin.fold(built_ins_, values, std::nullopt));
    }
  }

  const tools::BuiltIns& built_ins_;
  Slicing slicing_;
  std::map<std::pair<std::optional<uint64_t>, std::optional<uint32_t>>, tools::KernelCounts> slices_;
  uint64_t launches_ = 0;
  uint64_t launches_kept_ = 0;
  uint64_t counts_kept_ = 0;
};

void add_slices(std::span<const FunctionRecord* const> records, const sass::Program& program,
                const tools::BuiltIns& built_ins, Slicing slicing, profile::Kernel& kernel) {
  try {
    Slicer slicer(built_ins, slicing);
    for (const FunctionRecord* record : records) {
      if (record->probes && record->counters) slicer.add({program, *record->probes}, *record, *record->counters);
    }
    slicer.finish(kernel);
  } catch (const Error& error) {
    kernel.collected[slicing.per_launch ? "per_launch" : "per_sm"] = {"skipped", 0, error.what()};
  }
}

// Its figures are scaled to the counts, so they must be of the same launches.
profile::Collection add_memory(std::span<const FunctionRecord* const> records, const tools::BuiltIns& built_ins,
                               uint64_t launches, profile::Kernel& kernel) {
  for (const FunctionRecord* record : records) {
    if (record->probes && record->counters && !record->probes->why_no_addresses.empty())
      return {"skipped", 0, record->probes->why_no_addresses};
  }
  kernel.accesses = built_ins.accesses();
  const size_t missed = built_ins.unsampled();
  return {"sampled", launches,
          missed == 0 ? "" : fmt::format("no sample of {} that ran", counted(missed, "instruction"))};
}

// A kernel's numbers are all right or not there, so one failed check drops them all.
profile::Collection add_counts(std::span<const FunctionRecord* const> records, const sass::Program& program,
                               tools::BuiltIns& built_ins, profile::Kernel& kernel) {
  profile::Collection collection{"exact"};
  tools::KernelCounts totals;
  for (const FunctionRecord* record : records) {
    if (!record->why_not_probed.empty()) collection.reason = record->why_not_probed;
    if (!record->probes || !record->counters) continue;
    try {
      const TwinResults twin(program, *record->probes);
      const Bytes bytes = record->counters->memory;
      const tools::KernelCounts counts = twin.fold(built_ins, twin.layout.sum_rows(bytes), record->counters->threads);
      built_ins.fold_memory(twin.probes, [&](size_t probe) { return twin.layout.read_samples(bytes, probe); }, counts);
      totals += counts;
    } catch (const Error& error) {
      return {"skipped", 0, error.what()};
    }
    collection.launches += record->counters->launches;
  }
  if (collection.launches == 0)
    return {"skipped", 0,
            collection.reason.empty() ? "its counts had not been sent when the program ended" : collection.reason};
  for (size_t index = 0; index < kernel.instructions.size(); ++index)
    kernel.instructions[index].counts = totals.instructions.at(index);
  kernel.branches = std::move(totals.branches);
  kernel.work = built_ins.work();
  if (!collection.reason.empty()) collection.reason = "some launches could not be counted: " + collection.reason;
  return collection;
}

}  // namespace

void add_results(std::span<const FunctionRecord* const> records, const sass::Program& program, bool with_memory,
                 Slicing slicing, profile::Kernel& kernel) {
  tools::BuiltIns built_ins(program);
  const profile::Collection counts = kernel.collected[counts_name] = add_counts(records, program, built_ins, kernel);
  if (with_memory)
    kernel.collected[memory_name] =
        counts.launches == 0 ? counts : add_memory(records, built_ins, counts.launches, kernel);
  if (counts.launches != 0 && (slicing.per_launch || slicing.per_sm))
    add_slices(records, program, built_ins, slicing, kernel);
}

tools::ProbeRecords read_probe_records(std::span<const FunctionRecord* const> records, const sass::Program& program) {
  tools::ProbeRecords all;
  for (const FunctionRecord* record : records) {
    if (!record->probes || !record->counters) continue;
    if (all.why_left_out.empty()) all.why_left_out = record->probes->why_no_tool_probes;
    const TwinResults twin(program, *record->probes);
    all.threads += record->counters->threads;
    const Bytes memory = record->counters->memory;
    const Values counts = twin.layout.counts_of(twin.probes, twin.layout.sum_rows(memory));
    for (size_t index = 0; index < twin.probes.size(); ++index) {
      const rewrite::Probe& probe = twin.probes[index];
      tools::ProbeRecords::Record& sum = all.by_probe[probe];
      sum.launches += record->counters->launches;
      sum.count += counts[index];
      if (probe.is_sampled())
        std::ranges::move(twin.layout.read_samples(memory, index), std::back_inserter(sum.samples));
    }
  }
  return all;
}

}  // namespace warpsight::record
