#include "formats/text/ranks.h"

#include "formats/terminal.h"

namespace warpsight::formats {
namespace {

using profile::RankShare;

// The first of several that are as slow.
uint32_t slowest_of(std::span<const RankShare> shares) {
  return std::ranges::max_element(shares, {}, &RankShare::total_ns)->rank;
}

void add_spread(Table& table, const std::string& name, std::vector<RankShare> shares) {
  if (shares.empty()) return;
  const uint32_t slowest = slowest_of(shares);
  std::ranges::sort(shares, {}, &RankShare::total_ns);
  const uint64_t median_ns = shares[(shares.size() - 1) / 2].total_ns;
  table.add_row({name, grouped(shares.size()), duration(shares.front().total_ns), duration(median_ns),
                 duration(shares.back().total_ns),
                 median_ns == 0 ? ""
                                : fmt::format("{:.2f}x", static_cast<double>(shares.back().total_ns) /
                                                             static_cast<double>(median_ns)),
                 std::to_string(slowest)});
}

struct Process : profile::ProcessShare {
  std::map<size_t, profile::ProcessShare> kernels;  // by their place in the profile
};

// None if there is just one.
std::map<uint32_t, Process> processes_of(const profile::Profile& profile) {
  std::map<uint32_t, Process> processes;
  for (size_t place = 0; place < profile.kernels.size(); ++place) {
    for (const auto& [number, share] : profile.kernels[place].measured.processes) {
      Process& process = processes[number];
      process.launches += share.launches;
      process.total_ns += share.total_ns;
      process.kernels[place] = share;
    }
  }
  if (processes.size() < 2) processes.clear();
  return processes;
}

std::string processes_text(const profile::Profile& profile) {
  constexpr size_t most_rows = 16;
  const std::map<uint32_t, Process> by_number = processes_of(profile);
  if (by_number.empty()) return "";
  std::vector<std::pair<uint32_t, Process>> processes(by_number.begin(), by_number.end());
  std::ranges::stable_sort(processes, std::greater(), [](const auto& entry) { return entry.second.total_ns; });
  Table table({"process", ">launches", ">time", "most of it in"});
  for (const auto& [number, process] : std::span(processes).first(std::min(processes.size(), most_rows))) {
    const auto longest =
        std::ranges::max_element(process.kernels, {}, [](const auto& entry) { return entry.second.total_ns; });
    table.add_row({std::to_string(number), grouped(process.launches), duration(process.total_ns),
                   profile.kernels[longest->first].display_name});
  }
  if (processes.size() > most_rows) table.add_line(fmt::format("and {} more", processes.size() - most_rows));
  return "\n" + table.render(0);
}

}  // namespace

std::string ranks_text(const profile::Profile& profile, const View& view) {
  std::map<uint32_t, uint64_t> totals;
  for (const profile::Kernel& kernel : profile.kernels) {
    for (const RankShare& share : kernel.measured.ranks) totals[share.rank] += share.total_ns;
  }
  if (totals.size() < 2) return processes_text(profile);
  Table table({"time in a rank", ">ranks", ">least", ">median", ">most", ">over the median", ">slowest rank"});
  for (const profile::Kernel& kernel : view.kernels_of(profile))
    add_spread(table, kernel.display_name, kernel.measured.ranks);
  std::vector<RankShare> all;
  all.reserve(totals.size());
  for (const auto& [rank, total_ns] : totals) all.push_back({rank, 0, total_ns});
  add_spread(table, "all kernels", std::move(all));
  return "\n" + table.render(0);
}

void add_processes_json(Json& run, const profile::Profile& profile) {
  for (const auto& [number, process] : processes_of(profile)) {
    Json& object = run["processes"].emplace_back(
        Json{{"process", number}, {"launches", process.launches}, {"estimated_total_ns", process.total_ns}});
    for (const auto& [place, share] : process.kernels) {
      object["kernels"].push_back(
          {{"id", profile.kernels[place].id}, {"launches", share.launches}, {"estimated_total_ns", share.total_ns}});
    }
  }
}

void add_ranks_json(Json& object, const profile::Kernel& kernel) {
  if (kernel.measured.ranks.empty()) return;
  object["slowest_rank"] = slowest_of(kernel.measured.ranks);
  for (const RankShare& share : kernel.measured.ranks)
    object["ranks"].push_back(
        {{"rank", share.rank}, {"launches", share.launches}, {"estimated_total_ns", share.total_ns}});
}

}  // namespace warpsight::formats
