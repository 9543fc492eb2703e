#include "profile/ranks.h"

#include <filesystem>
#include <utility>

#include "profile/classes.h"
#include "profile/database.h"

namespace warpsight::profile {
namespace {

// Linux gives no process a number this high.
constexpr uint32_t above_any_process = 1 << 22;

void add_timing(const std::optional<Timing>& more, std::optional<Timing>& all) {
  if (!more || !all) {
    if (more) all = more;
    return;
  }
  *all = {all->launches + more->launches, all->total_ns + more->total_ns, 0, std::min(all->min_ns, more->min_ns),
          std::max(all->max_ns, more->max_ns)};
}

void add_launches(const Launches& more, Launches& all) {
  all.count += more.count;
  add_timing(more.untouched, all.untouched);
  add_timing(more.probed, all.probed);
}

void note_medians(const Launches& launches, auto& medians) {
  if (launches.untouched) medians[0].emplace_back(launches.untouched->median_ns, launches.untouched->launches);
  if (launches.probed) medians[1].emplace_back(launches.probed->median_ns, launches.probed->launches);
}

// A profile does not keep every launch's time, so each is taken to be its rank's median.
void set_medians(auto& medians, Launches& launches) {
  for (size_t kind = 0; std::optional<Timing> * timing : {&launches.untouched, &launches.probed}) {
    std::ranges::sort(medians[kind]);
    uint64_t passed = 0;
    for (const auto& [median_ns, count] : medians[kind++]) {
      if (*timing && 2 * passed < (*timing)->launches) (*timing)->median_ns = median_ns;
      passed += count;
    }
  }
}

template <class T>
void add_if_known(const std::optional<T>& more, std::optional<T>& all) {
  if (more && all) *all += *more;
  if (!all) all = more;
}

void add_configs_and_ranges(const Kernel& more, Kernel& all) {
  std::map<Shape, size_t> configs;
  for (size_t index = 0; index < all.measured.configs.size(); ++index)
    configs[all.measured.configs[index].shape] = index;
  for (const Config& config : more.measured.configs) {
    const auto same = configs.find(config.shape);
    same == configs.end() ? all.measured.configs.push_back(config)
                          : add_launches(config.launches, all.measured.configs[same->second].launches);
  }
  std::map<std::vector<std::string>, size_t> ranges;
  for (size_t index = 0; index < all.measured.ranges.size(); ++index) ranges[all.measured.ranges[index].names] = index;
  for (const Range& range : more.measured.ranges) {
    const auto same = ranges.find(range.names);
    Range& sum =
        same == ranges.end() ? all.measured.ranges.emplace_back(Range{range.names}) : all.measured.ranges[same->second];
    sum.launches += range.launches;
    sum.total_ns += range.total_ns;
  }
}

// Counters are of one launch, so the first rank that has them gives them.
void add_collections(const Kernel& more, Kernel& all) {
  for (const auto& [measurement, collection] : more.measured.collected) {
    const auto [entry, is_new] = all.measured.collected.try_emplace(measurement, collection);
    Collection& sum = entry->second;
    if (is_new || collection.status == "skipped" || (measurement == "counters" && !all.measured.counters.empty()))
      continue;
    if (sum.status == "skipped") {
      sum = collection;
      continue;
    }
    sum.launches += collection.launches;
    if (collection.status == "sampled") sum.status = collection.status;
    if (sum.reason.empty()) sum.reason = collection.reason;
  }
  if (all.measured.counters.empty()) all.measured.counters = more.measured.counters;
}

void add_measurements(const Kernel& more, Kernel& all) {
  for (size_t index = 0; index < more.listing.instructions.size(); ++index)
    add_if_known(more.listing.instructions[index].counts, all.listing.instructions[index].counts);
  for (const auto& [offset, branch] : more.measured.branches) {
    add_if_known(branch.taken, all.measured.branches[offset].taken);
    add_if_known(branch.divergent, all.measured.branches[offset].divergent);
  }
  if (all.measured.work.empty()) all.measured.work = more.measured.work;
  for (const auto& [offset, access] : more.measured.accesses) {
    if (const auto [sum, is_new] = all.measured.accesses.try_emplace(offset, access); !is_new)
      add_access(access, sum->second);
  }
  for (const auto& [offset, reasons] : more.measured.stalls) {
    for (const auto& [reason, found] : reasons) {
      StallSamples& sum = all.measured.stalls[offset][reason];
      sum = {sum.samples + found.samples, sum.not_issued + found.not_issued};
    }
  }
}

// Traffic is scaled to the counts, so it is wrong beside the counts of more launches.
void drop_partial_traffic(Kernel& kernel) {
  const auto counts = kernel.measured.collected.find("counts");
  const auto memory = kernel.measured.collected.find("memory");
  if (counts == kernel.measured.collected.end() || memory == kernel.measured.collected.end() ||
      memory->second.status == "skipped" || memory->second.launches == counts->second.launches)
    return;
  memory->second = {"skipped", 0, "only some ranks sampled its addresses"};
  kernel.measured.accesses.clear();
}

std::string program_of(const Run& run) {
  return run.command.empty() ? "" : std::filesystem::path(run.command.front()).filename().string();
}

}  // namespace

Membership Membership::of(const Profile& profile) {
  Membership membership{profile.run ? profile.run->job : ""};
  for (const Kernel& kernel : profile.kernels) {
    for (const RankShare& share : kernel.measured.ranks) membership.ranks.insert(share.rank);
  }
  return membership;
}

Membership Membership::of(const Path& file) try {
  std::error_code no_regular_file;
  const uintmax_t bytes = std::filesystem::file_size(file, no_regular_file);
  if (no_regular_file) return {};
  Database database(file, Database::Access::read);
  database.require_plain_columns();
  Membership membership;
  database.prepare("SELECT job FROM run").next(membership.job);
  // Only a file with pages that are linked in twice has more rows than bytes.
  Statement rows = database.prepare(fmt::format("SELECT rank FROM ranks LIMIT {}", bytes));
  for (uint32_t rank = 0; rows.next(rank);) membership.ranks.insert(rank);
  return membership;
} catch (const Error&) {
  return {};
}

bool Membership::goes_with(const Membership& other) const {
  return job == other.job && !ranks.empty() && !other.ranks.empty() &&
         std::ranges::none_of(other.ranks, [&](uint32_t rank) { return ranks.contains(rank); });
}

void RankMerger::require_same_job(const Profile& profile, const std::string& file) {
  const auto unrelated = [&](const std::string& why) {
    return Error("these profiles are not the ranks of one job: {}; to set runs side by side, use 'warpsight compare'",
                 why);
  };
  const std::set<uint32_t> ranks = Membership::of(profile).ranks;
  if (ranks.empty() || !profile.run) throw unrelated(file + " is of no rank");
  if (all_.run && (profile.run->job != all_.run->job ||
                   (all_.run->job.empty() && program_of(*profile.run) != program_of(*all_.run))))
    throw unrelated(fmt::format("{} and {} are of different ones", files_.begin()->second, file));
  for (const uint32_t rank : ranks) {
    if (const auto [other, is_new] = files_.try_emplace(rank, file); !is_new)
      throw unrelated(fmt::format("{} and {} are both of rank {}", other->second, file, rank));
  }
}

// Processes on different machines can have one number.
void RankMerger::add_timeline(Profile& profile) {
  std::map<uint32_t, uint32_t> numbers;
  const auto renumber = [&](uint32_t& process) {
    const auto [entry, is_new] = numbers.try_emplace(process, process);
    if (is_new && processes_.contains(process)) entry->second = above_any_process + processes_.size();
    processes_.insert(process = entry->second);
  };
  Timeline& all = all_.timeline;
  std::vector<uint32_t> caller_numbers = {0};
  for (Caller& caller : profile.timeline.callers) {
    const auto [entry, is_new] = callers_.try_emplace(caller, callers_.size() + 1);
    if (is_new) all.callers.push_back(std::move(caller));
    caller_numbers.push_back(entry->second);
  }
  all.dropped_spans += profile.timeline.dropped_spans;
  std::vector<Span>& spans = profile.timeline.spans;
  all.dropped_spans += spans.size() - std::min(spans.size(), spans_per_file_);
  spans.resize(std::min(spans.size(), spans_per_file_));
  for (Span& span : spans) {
    const auto [name, is_new] = names_.try_emplace(profile.timeline.names[span.name], names_.size());
    if (is_new) all.names.push_back(name->first);
    span.name = name->second;
    renumber(span.process);
    span.origin.caller = caller_numbers.at(span.origin.caller);
    all.spans.push_back(span);
  }
  for (Call call : profile.timeline.calls) {
    if (spans.empty() || call.start_ns > spans.back().end_ns) continue;
    renumber(call.process);
    call.caller = caller_numbers.at(call.caller);
    all.calls.push_back(call);
  }
  const auto fits = [&](size_t warps) {
    const bool has_room = (warps_ += warps) <= most_warps;
    if (!has_room) all_.note("dropped-warps", "the later ranks' warps are left out; report on fewer files to see them");
    return has_room;
  };
  for (Kernel& kernel : profile.kernels) {
    std::erase_if(kernel.measured.timelines,
                  [&](const WarpTimeline& launch) { return !fits(launch.warps.size() + launch.passes.size()); });
    for (CallerShare& share : kernel.measured.callers) share.caller = caller_numbers.at(share.caller);
    for (WarpTimeline& launch : kernel.measured.timelines) renumber(launch.process);
    for (const auto& [number, share] : std::exchange(kernel.measured.processes, {})) {
      uint32_t process = number;
      renumber(process);
      kernel.measured.processes[process] = share;
    }
  }
  for (DeviceMarks& marks : profile.timeline.device_marks) {
    if (fits(marks.file.size() / sizeof(Warp))) all.device_marks.push_back(std::move(marks));
  }
}

void RankMerger::add_kernel(Kernel kernel) {
  if (!kernel.measured.slices.empty())
    all_.note("no-slices", "counts by launch or by multiprocessor are shown for one file at a time");
  kernel.measured.slices.clear();
  std::erase_if(kernel.measured.collected, [](const auto& entry) { return entry.first.starts_with("per_"); });
  const auto [entry, is_new] = kernels_.try_emplace(kernel.id);
  auto& [all, medians, medians_by_shape, sums_all_classes] = entry->second;
  sums_all_classes |= !has_counts_of_first_class(kernel) && kernel.listing.is_counted();
  note_medians(kernel.measured.launches.value_or(Launches()), medians);
  for (const Config& config : kernel.measured.configs) note_medians(config.launches, medians_by_shape[config.shape]);
  // The one that has a listing takes in the other.
  if (is_new || all.listing.instructions.size() < kernel.listing.instructions.size()) std::swap(all, kernel);
  if (is_new) return;
  if (kernel.measured.launches)
    add_launches(*kernel.measured.launches,
                 all.measured.launches ? *all.measured.launches : all.measured.launches.emplace());
  add_configs_and_ranges(kernel, all);
  add_classes(std::move(kernel.measured.classes), all.measured.classes);
  add_collections(kernel, all);
  add_measurements(kernel, all);
  add_tool_reports(kernel.measured.tools, all.measured.tools);
  if (all.measured.trials.empty()) all.measured.trials = kernel.measured.trials;
  all.measured.ranks.insert(all.measured.ranks.end(), kernel.measured.ranks.begin(), kernel.measured.ranks.end());
  std::ranges::copy(kernel.measured.callers, std::back_inserter(all.measured.callers));
  all.measured.processes.merge(kernel.measured.processes);
  if (all.measured.timelines.empty()) all.measured.marks = kernel.measured.marks;
  if (all.measured.marks == kernel.measured.marks)
    std::ranges::move(kernel.measured.timelines, std::back_inserter(all.measured.timelines));
}

void RankMerger::add(Profile profile, const std::string& file) {
  require_same_job(profile, file);
  const Run more = profile.run.value_or(Run());
  Run& run = all_.run ? *all_.run : all_.run.emplace(more);
  if (run.exit_status == 0) run.exit_status = more.exit_status;
  for (const Device& device : more.devices) {
    if (std::ranges::count(run.devices, device) == 0) run.devices.push_back(device);
  }
  all_.complete &= profile.complete;
  for (Diagnostic& diagnostic : profile.diagnostics) {
    if (diagnostic.code != other_nodes_code) all_.note(std::move(diagnostic.code), std::move(diagnostic.message));
  }
  all_.sources.merge(profile.sources);
  add_timeline(profile);
  for (Kernel& kernel : profile.kernels) add_kernel(std::move(kernel));
}

Profile RankMerger::finish() {
  for (auto& [id, merged] : kernels_) {
    Kernel& kernel = all_.kernels.emplace_back(std::move(merged.kernel));
    if (kernel.measured.launches) set_medians(merged.medians, *kernel.measured.launches);
    for (Config& config : kernel.measured.configs) set_medians(merged.medians_by_shape[config.shape], config.launches);
    std::ranges::stable_sort(kernel.measured.configs, std::greater(), &Config::estimated_total_ns);
    std::ranges::stable_sort(kernel.measured.ranges, std::greater(), &Range::total_ns);
    std::ranges::sort(kernel.measured.ranks, {}, &RankShare::rank);
    std::ranges::stable_partition(kernel.measured.timelines, &WarpTimeline::is_whole);
    kernel.measured.spread.reset();
    if (!kernel.measured.timelines.empty() && kernel.measured.timelines.front().is_whole())
      kernel.measured.spread = kernel.measured.timelines.front().spread;
    drop_partial_traffic(kernel);
    // The ranks need not agree on which class has most time.
    if (!merged.sums_all_classes && kernel.measured.classes.size() > 1 &&
        kernel.measured.classes.front().measured.launches != 0)
      take_counts(kernel.measured.classes.front().measured, kernel);
  }
  std::ranges::stable_sort(all_.timeline.spans, {},
                           [](const Span& span) { return std::pair(span.start_ns, ~span.end_ns); });
  arrange_kernels(all_.kernels);
  return std::move(all_);
}

}  // namespace warpsight::profile
