// Times are written from the start of what is shown, since a JavaScript number cannot hold the time of day in
// nanoseconds. Each start is a step from the one before.
#include "formats/html/timeline.h"

#include <cmath>

#include "formats/html/program.h"

namespace warpsight::formats {
namespace {

constexpr size_t most_spans_on_page = 200'000;
constexpr size_t load_bins = 256;

int64_t ns_between(uint64_t from, uint64_t to) { return static_cast<int64_t>(to - from); }

// The mean number of warps on each multiprocessor, in each of `load_bins` equal parts of the time.
std::map<uint32_t, std::vector<int64_t>> load_of(std::span<const profile::Warp> warps, uint64_t start, uint64_t end) {
  std::map<uint32_t, std::vector<double>> sums;
  const double bins_per_ns = load_bins / static_cast<double>(std::max<uint64_t>(end - start, 1));
  for (const profile::Warp& warp : warps) {
    std::vector<double>& bins = sums.try_emplace(warp.sm, load_bins).first->second;
    const double from = static_cast<double>(warp.start_ns - start) * bins_per_ns;
    const double to = static_cast<double>(warp.end_ns - start) * bins_per_ns;
    for (auto bin = static_cast<size_t>(from); bin < load_bins && static_cast<double>(bin) < to; ++bin)
      bins[bin] += std::min(to, static_cast<double>(bin + 1)) - std::max(from, static_cast<double>(bin));
  }
  std::map<uint32_t, std::vector<int64_t>> load;
  for (const auto& [sm, bins] : sums) {
    // Any load at all must show.
    for (const double mean : bins) load[sm].push_back(mean > 0 ? std::max(1LL, std::llround(mean)) : 0);
  }
  return load;
}

// Those that finish last come first, since they make the tail.
std::set<uint32_t> multiprocessors_in_detail(std::vector<profile::SmUse> sms, size_t warp_budget) {
  std::ranges::stable_sort(sms, std::greater(), &profile::SmUse::end_ns);
  std::set<uint32_t> chosen;
  for (const profile::SmUse& use : sms) {
    if (use.warps > warp_budget) continue;
    warp_budget -= use.warps;
    chosen.insert(use.sm);
  }
  return chosen;
}

// The multiprocessor that finishes last, and the block that it has for longest.
Json straggler_of(const profile::WarpTimeline& launch, uint64_t origin) {
  std::vector<profile::SmUse> sms = launch.sms;
  std::ranges::stable_sort(sms, {}, &profile::SmUse::end_ns);
  std::map<uint32_t, std::pair<uint64_t, uint64_t>> blocks;
  for (const profile::Warp& warp : launch.warps) {
    if (warp.sm != sms.back().sm) continue;
    auto& [start, end] = blocks.try_emplace(warp.block, warp.start_ns, warp.end_ns).first->second;
    std::tie(start, end) = std::pair(std::min(start, warp.start_ns), std::max(end, warp.end_ns));
  }
  if (blocks.empty()) return {};
  const auto length_of = [](const auto& block) { return block.second.second - block.second.first; };
  const auto slowest = std::ranges::max_element(blocks, {}, length_of);
  return {{"sm", sms.back().sm},
          {"end", ns_between(origin, sms.back().end_ns)},
          {"median_end", ns_between(origin, sms[(sms.size() - 1) / 2].end_ns)},
          {"block", slowest->first},
          {"block_length", length_of(*slowest)}};
}

Json warp_columns(const profile::WarpTimeline& launch, std::vector<uint32_t> indices, uint64_t origin) {
  std::ranges::stable_sort(indices, {}, [&](uint32_t index) { return launch.warps[index].start_ns; });
  std::map<std::string, std::vector<int64_t>> columns = {{"start_steps", {}}, {"lengths", {}}, {"slots", {}},
                                                         {"blocks", {}},      {"numbers", {}}, {"passes", {}}};
  for (int64_t position = 0; const uint32_t index : indices) {
    const profile::Warp& warp = launch.warps[index];
    columns["start_steps"].push_back(ns_between(std::exchange(origin, warp.start_ns), warp.start_ns));
    columns["lengths"].push_back(ns_between(warp.start_ns, warp.end_ns));
    columns["slots"].push_back(warp.slot);
    columns["blocks"].push_back(warp.block);
    columns["numbers"].push_back(warp.number);
    for (const profile::MarkPass& pass : std::ranges::equal_range(launch.passes, index, {}, &profile::MarkPass::warp))
      columns["passes"].insert(columns["passes"].end(), {position, pass.mark, ns_between(warp.start_ns, pass.time_ns)});
    ++position;
  }
  return columns;
}

}  // namespace

Json html_spans(const profile::Profile& profile, const View& view) {
  const profile::Timeline& timeline = profile.timeline;
  std::set<std::string_view> shown;
  for (const profile::Kernel& kernel : view.kernels_of(profile)) shown.insert(kernel.id);
  struct Track {
    uint64_t last_start = 0;
    std::map<std::string, std::vector<int64_t>> columns;
  };
  std::map<std::tuple<uint32_t, std::string_view, uint32_t, uint32_t>, Track> tracks;
  std::optional<uint64_t> origin;
  uint64_t kept = 0;
  uint64_t left_out = 0;
  for (const profile::Span& span : timeline.spans) {
    if (span.is_kernel() && !shown.contains(timeline.names[span.name])) continue;
    if (++kept > most_spans_on_page) {
      ++left_out;
      continue;
    }
    if (!origin) origin = span.start_ns;
    const std::string_view kind = span.kind == profile::Span::Kind::range             ? "host_ranges"
                                  : span.kind == profile::Span::Kind::range_on_stream ? "ranges"
                                                                                      : "stream";
    auto& [last_start, columns] =
        tracks.try_emplace({span.process, kind, span.device, span.track}, Track{*origin}).first->second;
    columns["start_steps"].push_back(ns_between(std::exchange(last_start, span.start_ns), span.start_ns));
    columns["lengths"].push_back(ns_between(span.start_ns, span.end_ns));
    columns["names"].push_back(span.name);
    columns["kinds"].push_back(static_cast<int64_t>(span.kind));
    columns["bytes"].push_back(static_cast<int64_t>(span.bytes));
  }
  Json object = {{"names", timeline.names},
                 {"left_out", left_out},
                 {"dropped", timeline.dropped_spans},
                 {"tracks", Json::array()},
                 {"host", html_host_rows(profile, view.user_code, origin.value_or(0))}};
  if (Json gaps = html_gaps(profile, origin.value_or(0)); !gaps.is_null()) object["gaps"] = std::move(gaps);
  for (const auto& [key, track] : tracks) {
    const auto& [process, kind, device, number] = key;
    Json& entry = object["tracks"].emplace_back(track.columns);
    entry.update({{"process", process}, {"kind", kind}, {"device", device}, {"number", number}});
  }
  return object;
}

Json html_warps(const profile::WarpTimeline& launch, std::span<const profile::Mark> marks, size_t warp_budget) {
  uint64_t start = launch.warps.empty() ? 0 : launch.warps.front().start_ns;
  uint64_t end = start;
  const std::set<uint32_t> detailed = multiprocessors_in_detail(launch.sms, warp_budget);
  std::map<uint32_t, std::vector<uint32_t>> warps_on;
  for (uint32_t index = 0; const profile::Warp& warp : launch.warps) {
    start = std::min(start, warp.start_ns);
    end = std::max(end, warp.end_ns);
    if (detailed.contains(warp.sm)) warps_on[warp.sm].push_back(index);
    ++index;
  }
  const profile::Spread& spread = launch.spread;
  Json object = {{"grid", launch.grid},
                 {"block", launch.block},
                 {"length", end - start},
                 {"multiprocessors", launch.multiprocessors},
                 {"warps_launched", launch.warps_launched},
                 {"warps_recorded", launch.warps.size()},
                 {"waves", spread.waves},
                 {"tail", spread.tail},
                 {"idle", spread.idle},
                 {"imbalance", spread.imbalance},
                 {"achieved_occupancy", spread.achieved_occupancy},
                 {"median_block", launch.median_block_ns},
                 {"slowest_block", launch.slowest_block_ns},
                 {"marks", Json::array()},
                 {"sms", Json::array()}};
  for (const profile::Mark& mark : marks) object["marks"].push_back(mark.label);
  if (Json last = launch.sms.empty() ? Json() : straggler_of(launch, start); !last.is_null())
    object["last"] = std::move(last);
  auto load = load_of(launch.warps, start, end);
  for (const profile::SmUse& use : launch.sms) {
    Json entry = {
        {"sm", use.sm}, {"blocks", use.blocks}, {"count", use.warps}, {"busy", use.busy_ns}, {"load", load[use.sm]}};
    if (warps_on.contains(use.sm)) entry["warps"] = warp_columns(launch, std::move(warps_on[use.sm]), start);
    object["sms"].push_back(std::move(entry));
  }
  return object;
}

}  // namespace warpsight::formats
