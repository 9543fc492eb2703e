#include "collect/session/results.h"

#include "base/text.h"
#include "collect/measure/built_in.h"
#include "collect/session/classes.h"
#include "profile/classes.h"

namespace warpsight::session {
namespace {

using Values = std::vector<uint64_t>;

constexpr size_t most_counted_classes = 32;

// Reads the memory of one twin.
class TwinResults {
 public:
  TwinResults(const sass::Program& program, const wire::Probes& recorded)
      : layout{recorded.columns, recorded.tables, recorded.samples_per_table, recorded.rows_per_sm} {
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

  measure::KernelCounts fold(const measure::BuiltIns& built_ins, const Values& values,
                             std::optional<uint64_t> threads) const {
    return built_ins.fold_counts(probes, layout.counts_of(probes, values), threads);
  }

  std::vector<rewrite::Probe> probes;
  rewrite::ResultLayout layout;
};

class Slicer {
 public:
  Slicer(const measure::BuiltIns& built_ins, Slicing slicing) : built_ins_(built_ins), slicing_(slicing) {}

  void add(const TwinResults& twin, const FunctionRecord& record, const PackedCounters& totals) {
    if (slicing_.per_sm && !slicing_.per_launch) add_difference(twin, std::nullopt, {}, totals.unpacked());
    wire::Counters before;
    for (const PackedCounters& packed : record.after_each_launch) {
      if (counts_kept_ >= Slicing::most_counts) break;
      wire::Counters after = packed.unpacked();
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
      kernel.measured.slices.push_back({key.first, key.second, std::move(counts.instructions)});
    if (slicing_.per_sm)
      kernel.measured.collected["per_sm"] = {"exact", slicing_.per_launch ? launches_kept_ : launches_};
    if (!slicing_.per_launch) return;
    kernel.measured.collected["per_launch"] = {
        "exact", launches_kept_,
        launches_kept_ == launches_ ? ""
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
    const auto keep = [&](std::optional<uint32_t> sm, const measure::KernelCounts& counts) {
      slices_[{launch, sm}] += counts;
      counts_kept_ += counts.instructions.size();
    };
    if (!slicing_.per_sm)
      return keep(std::nullopt,
                  twin.fold(built_ins_, difference([&](Bytes memory) { return twin.layout.sum_rows(memory); }),
                            after.threads - before.threads));
    for (uint32_t sm = 0; sm < rewrite::ResultLayout::sms; ++sm) {
      const Values values = difference([&](Bytes memory) { return twin.layout.sum_rows_of(memory, sm, sm + 1); });
      if (std::ranges::count(values, 0) != std::ssize(values)) keep(sm, twin.fold(built_ins_, values, std::nullopt));
    }
  }

  const measure::BuiltIns& built_ins_;
  Slicing slicing_;
  std::map<std::pair<std::optional<uint64_t>, std::optional<uint32_t>>, measure::KernelCounts> slices_;
  uint64_t launches_ = 0;
  uint64_t launches_kept_ = 0;
  uint64_t counts_kept_ = 0;
};

void add_slices(std::span<const FunctionRecord* const> records, const sass::Program& program,
                const measure::BuiltIns& built_ins, Slicing slicing, profile::Kernel& kernel) {
  try {
    Slicer slicer(built_ins, slicing);
    for (const FunctionRecord* record : records) {
      if (record->probes && record->counters) slicer.add({program, *record->probes}, *record, *record->counters);
    }
    slicer.finish(kernel);
  } catch (const Error& error) {
    kernel.measured.collected[slicing.per_launch ? "per_launch" : "per_sm"] = {"skipped", 0, error.what()};
  }
}

// Each has the counts of all launches up to it, and the samples of those since the one before.
void for_each_reading(const FunctionRecord& record, const std::function<void(wire::Counters)>& visit) {
  for (const PackedCounters& reading : record.readings) visit(reading.unpacked());
  if (record.counters && (record.readings.empty() || record.counters->launches > record.readings.back().launches))
    visit(record.counters->unpacked());
}

// The counts and samples of one reading or echo.
struct CountedPart {
  CountSource source;
  std::shared_ptr<const TwinResults> twin;
  uint64_t launches = 0;
  measure::KernelCounts counts;
  std::vector<std::vector<rewrite::AddressSample>> samples;  // by probe. They take a fraction of their tables' room
};

std::vector<std::vector<rewrite::AddressSample>> samples_in(Bytes memory, const TwinResults& twin,
                                                            const CountSource& source) {
  const std::vector<uint32_t>& misplaced = source.record->probes->misplaced_in_echoes;
  std::vector<std::vector<rewrite::AddressSample>> samples(twin.probes.size());
  for (size_t index = 0; const rewrite::Probe& probe : twin.probes) {
    if (probe.is_sampled() && (source.echo == nullptr || std::ranges::count(misplaced, probe.instruction) == 0))
      samples[index] = twin.layout.read_samples(memory, index);
    ++index;
  }
  return samples;
}

// A kernel's numbers are all right or not there, so one failed check is an Error for all.
std::vector<CountedPart> read_parts(std::span<const FunctionRecord* const> records, const sass::Program& program,
                                    const measure::BuiltIns& built_ins) {
  std::vector<CountedPart> parts;
  for (const FunctionRecord* record : records) {
    if (!record->probes) continue;
    const auto twin = std::make_shared<const TwinResults>(program, *record->probes);
    const auto add = [&](CountSource source, const Values& values, const wire::Counters& own) {
      if (own.launches == 0) return;
      CountedPart& part =
          parts.emplace_back(CountedPart{source, twin, own.launches, twin->fold(built_ins, values, own.threads),
                                         samples_in(own.memory, *twin, source)});
      for (const profile::Counts& counts : part.counts.instructions)
        part.source.issued_in_a_launch += static_cast<double>(counts.warps) / static_cast<double>(own.launches);
    };
    Values values_before;
    wire::Counters before;
    uint32_t number = 0;
    for_each_reading(*record, [&](wire::Counters reading) {
      Values values = twin->layout.sum_rows(reading.memory);
      const Values earlier = std::exchange(values_before, values);
      if (!earlier.empty()) std::ranges::transform(values, earlier, values.begin(), std::minus());
      reading.launches -= std::exchange(before.launches, reading.launches);
      reading.threads -= std::exchange(before.threads, reading.threads);
      add({record, number++}, values, reading);
    });
    for (const Echo& echo : record->echoes) {
      const wire::Counters own = echo.counters.unpacked();
      const Values values = twin->layout.sum_rows(own.memory);
      add({record, 0, &echo}, values, own);
    }
  }
  return parts;
}

struct PartsSum {
  profile::Measured measured;
  profile::Collection memory;
};

// Traffic is scaled to the counts, so it must be of the same launches.
PartsSum sum_parts(std::span<const CountedPart* const> parts, const sass::Program& program, bool with_memory) {
  PartsSum sum;
  measure::KernelCounts totals;
  for (const CountedPart* part : parts) {
    totals += part->counts;
    sum.measured.launches += part->launches;
    const std::string& why_not = part->source.record->probes->why_no_addresses;
    if (!why_not.empty()) sum.memory = {"skipped", 0, why_not};
  }
  sum.measured.counts = std::move(totals.instructions);
  sum.measured.branches = std::move(totals.branches);
  if (!with_memory || !sum.memory.status.empty()) return sum;
  measure::BuiltIns built_ins(program);
  for (const CountedPart* part : parts) {
    const auto samples_of = [&](size_t probe) { return part->samples.at(probe); };
    const auto& images = part->source.record->images;
    built_ins.fold_memory(part->twin->probes, samples_of, part->counts, part->launches,
                          images ? std::span(*images) : std::span<const wire::Image>());
  }
  sum.measured.accesses = built_ins.accesses();
  const size_t missed = built_ins.unsampled();
  sum.memory = {"sampled", sum.measured.launches,
                missed == 0 ? "" : fmt::format("no sample of {} that ran", counted(missed, "instruction"))};
  return sum;
}

std::string why_some_are_missing(const KernelRecords& records) {
  std::string reason;
  for (const FunctionRecord* record : records.counted) {
    const bool needs_no_probes = std::ranges::any_of(record->echoes, &Echo::is_of_all_in_series);
    if (!record->why_not_probed.empty() && !needs_no_probes) reason = record->why_not_probed;
  }
  return reason;
}

std::string why_none_was_counted(const KernelRecords& records) {
  if (std::string reason = why_some_are_missing(records); !reason.empty()) return reason;
  const auto has_twin = [](const FunctionRecord* record) { return record->probes.has_value(); };
  const auto with_twin = std::ranges::find_if(records.counted, has_twin);
  if (records.was_cut_short || with_twin == records.counted.end() || !(*with_twin)->history.readings.empty())
    return "its counts had not been sent when the program ended";
  const std::string& why_no_echo = (*with_twin)->probes->why_no_echo;
  if (why_no_echo.empty()) return too_little_time;
  return fmt::format("it kept its true time, and could not be run again unseen, since {}; --rerun counts it",
                     why_no_echo);
}

// Returns the kernel's own, which has no launches if there are none.
PartsSum add_counts_to_classes(std::span<const CountedPart> parts, const std::vector<std::optional<size_t>>& classes,
                               const sass::Program& program, const Counting& counting, profile::Kernel& kernel) {
  std::vector<const CountedPart*> all;
  std::map<size_t, std::vector<const CountedPart*>> by_class;
  for (size_t index = 0; index < parts.size(); ++index) {
    all.push_back(&parts[index]);
    if (classes[index]) by_class[*classes[index]].push_back(&parts[index]);
  }
  std::optional<PartsSum> of_first;
  for (size_t summed = 0; const auto& [index, own] : by_class) {
    if (++summed > most_counted_classes) break;
    PartsSum sum = sum_parts(own, program, counting.with_memory);
    if (index == 0) of_first = sum;
    kernel.measured.classes[index].measured = std::move(sum.measured);
  }
  if (of_first && (!counting.sums_all_classes || by_class[0].size() == all.size())) return std::move(*of_first);
  return counting.sums_all_classes || by_class.empty() ? sum_parts(all, program, counting.with_memory) : PartsSum();
}

}  // namespace

void add_results(const KernelRecords& records, const sass::Program& program, const Counting& counting,
                 profile::Kernel& kernel) {
  const measure::BuiltIns built_ins(program);
  profile::Collection counts{"skipped"};
  PartsSum own;
  try {
    const std::vector<CountedPart> parts = read_parts(records.counted, program, built_ins);
    std::vector<CountSource> sources(parts.size());
    std::ranges::transform(parts, sources.begin(), &CountedPart::source);
    if (parts.empty()) throw Error("{}", why_none_was_counted(records));
    Classes classes = classify(kernel, records.limits, records.timed, records.counted, sources);
    kernel.measured.classes = std::move(classes.all);
    own = add_counts_to_classes(parts, classes.of_sources, program, counting, kernel);
    kernel.measured.work = built_ins.work();
    counts.reason = "its launches differ, and none of the kind that holds most time was counted; --rerun counts more";
  } catch (const Error& error) {
    counts.reason = error.what();
    for (profile::LaunchClass& one : kernel.measured.classes) one.measured = {};
  }
  if (own.measured.launches != 0) {
    const std::string missing = why_some_are_missing(records);
    counts = {"exact", own.measured.launches, missing.empty() ? "" : "some launches could not be counted: " + missing};
    profile::take_counts(own.measured, kernel);
  }
  kernel.measured.collected[counts_name] = counts;
  if (counting.with_memory) kernel.measured.collected[memory_name] = counts.launches == 0 ? counts : own.memory;
  if (counts.launches != 0 && (counting.slicing.per_launch || counting.slicing.per_sm))
    add_slices(records.counted, program, built_ins, counting.slicing, kernel);
}

std::vector<double> counted_frequencies(const sass::Program& program, const wire::Probes& probes,
                                        const wire::Counters& counters) {
  const TwinResults twin(program, probes);
  const std::vector<profile::Counts> counts =
      twin.fold(measure::BuiltIns(program), twin.layout.sum_rows(counters.memory), counters.threads).instructions;
  const auto warps = static_cast<double>(std::max<uint64_t>(counts.front().warps, 1));
  std::vector<double> frequencies(program.graph.blocks.size());
  std::ranges::transform(program.graph.blocks, frequencies.begin(), [&](const ir::Block& block) {
    return static_cast<double>(counts[block.first].warps) / warps;
  });
  return frequencies;
}

measure::ProbeRecords read_probe_records(std::span<const FunctionRecord* const> records, const sass::Program& program) {
  measure::ProbeRecords all;
  for (const FunctionRecord* record : records) {
    if (!record->probes || !record->counters) continue;
    if (all.why_left_out.empty()) all.why_left_out = record->probes->why_no_tool_probes;
    const TwinResults twin(program, *record->probes);
    all.threads += record->counters->threads;
    const wire::Blob memory = record->counters->unpacked().memory;
    const Values counts = twin.layout.counts_of(twin.probes, twin.layout.sum_rows(memory));
    for (size_t index = 0; index < twin.probes.size(); ++index) {
      measure::ProbeRecords::Record& sum = all.by_probe[twin.probes[index]];
      sum.launches += record->counters->launches;
      sum.count += counts[index];
    }
    for_each_reading(*record, [&](const wire::Counters& reading) {
      for (size_t index = 0; index < twin.probes.size(); ++index) {
        if (!twin.probes[index].is_sampled()) continue;
        std::ranges::move(twin.layout.read_samples(reading.memory, index),
                          std::back_inserter(all.by_probe[twin.probes[index]].samples));
      }
    });
  }
  return all;
}

}  // namespace warpsight::session
