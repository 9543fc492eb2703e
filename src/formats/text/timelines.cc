#include "formats/text/timelines.h"

#include <cmath>

#include "base/text.h"
#include "formats/terminal.h"

namespace warpsight::formats {
namespace {

using profile::SmUse;
using profile::WarpTimeline;

constexpr double idle_end_worth_naming = 0.15;
constexpr double imbalance_worth_naming = 1.2;
constexpr double slowest_block_worth_naming = 1.5;

struct Extent {
  uint64_t start_ns = ~uint64_t{0};
  uint64_t end_ns = 0;

  explicit Extent(const WarpTimeline& launch) {
    for (const SmUse& use : launch.sms) {
      start_ns = std::min(start_ns, use.start_ns);
      end_ns = std::max(end_ns, use.end_ns);
    }
  }
  uint64_t span_ns() const { return end_ns > start_ns ? end_ns - start_ns : 0; }
};

struct Unevenness {
  const char* kind;
  std::string message;
};

// A tail is time at the end in which multiprocessors have nothing left to do. An imbalance is blocks of unequal work
// that leave some much busier than others.
std::vector<Unevenness> find_unevenness(const WarpTimeline& launch) {
  const Extent extent(launch);
  if (!launch.is_whole() || extent.span_ns() == 0 || launch.multiprocessors < launch.sms.size()) return {};
  const size_t unused = launch.multiprocessors - launch.sms.size();
  double idle_ns = static_cast<double>(unused * extent.span_ns());
  double busy_ns = 0;
  for (const SmUse& use : launch.sms) {
    idle_ns += static_cast<double>(extent.end_ns - use.end_ns);
    busy_ns += static_cast<double>(use.busy_ns);
  }
  const double idle_end = idle_ns / launch.multiprocessors / static_cast<double>(extent.span_ns());
  const double slowest =
      static_cast<double>(launch.slowest_block_ns) / std::max(1.0, static_cast<double>(launch.median_block_ns));
  const SmUse& busiest = *std::ranges::max_element(launch.sms, {}, &SmUse::busy_ns);
  const double among_used = static_cast<double>(busiest.busy_ns * launch.sms.size()) / std::max(1.0, busy_ns);
  const bool blocks_differ = slowest >= slowest_block_worth_naming;
  std::vector<Unevenness> found;
  if (idle_end >= idle_end_worth_naming) {
    std::string cause = fmt::format("the last wave is only {} full",
                                    percent(launch.spread.waves - std::ceil(launch.spread.waves) + 1, 1));
    if (blocks_differ || launch.spread.waves == std::ceil(launch.spread.waves))
      cause = "the rest wait for the slowest blocks";
    if (unused != 0) cause = fmt::format("{} of {} get no block", unused, counted(launch.multiprocessors, "SM"));
    found.push_back({"tail", fmt::format("the average SM has nothing to do for the last {} of the launch; {}",
                                         percent(idle_end, 1), cause)});
  }
  if (blocks_differ && among_used >= imbalance_worth_naming) {
    found.push_back(
        {"imbalance",
         fmt::format("SM {} is busy {:.1f}x as long as the average; block {} takes {}, {:.1f}x the median", busiest.sm,
                     among_used, launch.slowest_block, duration(launch.slowest_block_ns), slowest)});
  }
  return found;
}

struct MarkTimes {
  uint64_t passes = 0;
  uint64_t median_ns = 0;  // since the warp's previous mark, or its start
};

std::vector<MarkTimes> times_of_marks(const profile::Kernel& kernel, const WarpTimeline& launch) {
  std::vector<std::vector<uint64_t>> gaps(kernel.measured.marks.size());
  const profile::MarkPass* previous = nullptr;
  for (const profile::MarkPass& pass : launch.passes) {
    const bool follows = previous != nullptr && previous->warp == pass.warp;
    gaps[pass.mark].push_back(pass.time_ns - (follows ? previous->time_ns : launch.warps[pass.warp].start_ns));
    previous = &pass;
  }
  std::vector<MarkTimes> times;
  for (std::vector<uint64_t>& of_one : gaps) {
    std::ranges::sort(of_one);
    times.push_back({of_one.size(), of_one.empty() ? 0 : of_one[of_one.size() / 2]});
  }
  return times;
}

std::string marks_table(const profile::Kernel& kernel, const WarpTimeline& launch) {
  if (kernel.measured.marks.empty()) return "";
  Table table({"mark", "offset", ">passes", ">median since the last"});
  for (size_t index = 0; const MarkTimes& times : times_of_marks(kernel, launch)) {
    const profile::Mark& mark = kernel.measured.marks[index++];
    table.add_row({mark.label, fmt::format("{:#06x}", mark.offset), grouped(times.passes),
                   times.passes == 0 ? "" : duration(times.median_ns)});
  }
  return "\n" + table.render(4);
}

// If not all are shown, the busiest and the least busy.
std::string sms_table(const WarpTimeline& launch, size_t most_sms) {
  if (most_sms == 0) return "";
  std::vector<SmUse> sms = launch.sms;
  const size_t hidden = sms.size() - std::min(sms.size(), most_sms);
  if (hidden != 0) std::ranges::stable_sort(sms, std::greater(), &SmUse::busy_ns);
  const Extent extent(launch);
  Table table({">SM", ">blocks", ">warps", ">busy", ">share", ">done after", ">clock"});
  for (size_t index = 0; index < sms.size(); ++index) {
    if (hidden != 0 && index == most_sms / 2) {
      table.add_line(fmt::format("{} more; --by sm shows all", hidden));
      index += hidden;
    }
    const SmUse& use = sms[index];
    table.add_row({std::to_string(use.sm), grouped(use.blocks), grouped(use.warps), duration(use.busy_ns),
                   percent(static_cast<double>(use.busy_ns), static_cast<double>(extent.span_ns())),
                   duration(use.end_ns - extent.start_ns),
                   use.clock_khz == 0 ? "" : fmt::format("{} MHz", (use.clock_khz + 500) / 1000)});
  }
  return "\n" + table.render(4);
}

Json spread_json(const profile::Spread& spread) {
  return {{"waves", spread.waves},
          {"tail", spread.tail},
          {"idle", spread.idle},
          {"imbalance", spread.imbalance},
          {"achieved_occupancy", spread.achieved_occupancy}};
}

Json timeline_json(const profile::Kernel& kernel, const WarpTimeline& launch) {
  const Extent extent(launch);
  Json object = {{"grid", launch.grid},
                 {"block", launch.block},
                 {"duration_ns", launch.end_ns - launch.start_ns},
                 {"span_ns", extent.span_ns()},
                 {"warps_launched", launch.warps_launched},
                 {"warps_recorded", launch.warps.size()},
                 {"dropped_passes", launch.dropped_passes},
                 {"multiprocessors", launch.multiprocessors},
                 {"median_block_ns", launch.median_block_ns},
                 {"slowest_block", launch.slowest_block},
                 {"slowest_block_ns", launch.slowest_block_ns}};
  if (launch.is_whole()) object["spread"] = spread_json(launch.spread);
  for (const auto& [kind, message] : find_unevenness(launch))
    object["unevenness"].push_back({{"kind", kind}, {"message", message}});
  for (size_t index = 0; const MarkTimes& times : times_of_marks(kernel, launch)) {
    const profile::Mark& mark = kernel.measured.marks[index++];
    Json& entry =
        object["marks"].emplace_back(Json{{"label", mark.label}, {"offset", mark.offset}, {"passes", times.passes}});
    if (times.passes != 0) entry["median_since_last_ns"] = times.median_ns;
  }
  for (const SmUse& use : launch.sms) {
    Json& entry = object["sms"].emplace_back(Json{{"sm", use.sm},
                                                  {"blocks", use.blocks},
                                                  {"warps", use.warps},
                                                  {"busy_ns", use.busy_ns},
                                                  {"start_ns", use.start_ns - extent.start_ns},
                                                  {"end_ns", use.end_ns - extent.start_ns}});
    if (use.clock_khz != 0) entry["clock_khz"] = use.clock_khz;
  }
  return object;
}

}  // namespace

std::string timeline_text(const profile::Kernel& kernel, size_t most_sms) {
  if (kernel.measured.timelines.empty()) return "";
  const WarpTimeline& launch = kernel.measured.timelines.front();
  std::string text =
      fmt::format("  one launch's {} warps, over {} on {} of {}\n", grouped(launch.warps.size()),
                  duration(Extent(launch).span_ns()), launch.sms.size(), counted(launch.multiprocessors, "SM"));
  if (launch.is_whole()) {
    text +=
        fmt::format("    {:.2f} waves, achieved occupancy {}; SMs idle {} of the time, the busiest {:.2f}x the mean\n",
                    launch.spread.waves, percent(launch.spread.achieved_occupancy, 1), percent(launch.spread.idle, 1),
                    launch.spread.imbalance);
  } else {
    text += fmt::format("    {} more were dropped\n", grouped(launch.warps_launched - launch.warps.size()));
  }
  if (launch.dropped_passes != 0)
    text += fmt::format("    {} passes of marks were dropped\n", grouped(launch.dropped_passes));
  for (const auto& [kind, message] : find_unevenness(launch)) text += fmt::format("    {}: {}\n", kind, message);
  return text + marks_table(kernel, launch) + sms_table(launch, most_sms);
}

void add_timelines_json(Json& object, const profile::Kernel& kernel) {
  if (kernel.measured.spread) object["spread"] = spread_json(*kernel.measured.spread);
  for (const WarpTimeline& launch : kernel.measured.timelines)
    object["timelines"].push_back(timeline_json(kernel, launch));
}

}  // namespace warpsight::formats
