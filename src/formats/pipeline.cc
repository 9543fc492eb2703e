#include "formats/pipeline.h"

#include <fmt/ranges.h>

#include "base/text.h"
#include "formats/terminal.h"

namespace warpsight::formats {
namespace {

constexpr double least_part_shown = 0.015;
constexpr size_t most_variants_shown = 12;
constexpr size_t most_names_shown = 3;

std::string_view part_in_words(std::string_view part) {
  return part == "data"         ? "waiting for data"
         : part == "arithmetic" ? "other arithmetic"
         : part == "products"   ? "between products, or at a lower clock"
         : part == "last_wave"  ? "last wave"
                                : part;
}

uint64_t median_of(const profile::Kernel* kernel) {
  return kernel->main_launches()->launches.untouched.value_or(profile::Timing()).median_ns;
}

std::string why_slower(const profile::Kernel& kernel) {
  if (!kernel.advice) return "";
  const auto& findings = kernel.advice->findings;
  if (!findings.empty() && findings.front().severity == "warning") return findings.front().rule;
  const auto& parts = kernel.advice->tensor_time;
  if (parts.empty()) return kernel.advice->bound.empty() ? "" : "bound by " + kernel.advice->bound;
  const auto largest =
      std::ranges::max_element(parts.begin() + 1, parts.end(), {}, [](auto& one) { return one.second; });
  return fmt::format("{} {}", percent(largest->second, 1), part_in_words(largest->first));
}

Passage variants_table(std::vector<const profile::Kernel*> kernels) {
  std::ranges::stable_sort(kernels, {}, median_of);
  Passage table{Passage::Kind::table,
                {"variant", "settings", ">each", ">against the best", ">tensor cores", "what holds it back"}};
  for (const profile::Kernel* kernel : std::span(kernels).first(std::min(kernels.size(), most_variants_shown))) {
    const profile::Advice advice = kernel->advice.value_or(profile::Advice());
    const std::array<uint32_t, 3>& block = kernel->main_launches()->shape.block;
    table.rows.push_back(
        {kernel->display_name,
         tiling_in_words(advice.tiling.value_or(profile::Tiling{.warps = (block[0] * block[1] * block[2] + 31) / 32})),
         duration(median_of(kernel)),
         fmt::format("{:.2f}x",
                     static_cast<double>(median_of(kernel)) / static_cast<double>(median_of(kernels.front()))),
         advice.utilization.contains("tensor") ? percent(advice.utilization.at("tensor"), 1) : "",
         why_slower(*kernel)});
  }
  return table;
}

}  // namespace

std::string tiling_in_words(const profile::Tiling& tiling) {
  std::string text = tiling.m == 0 ? "" : fmt::format("{} x {} x {}, ", tiling.m, tiling.n, tiling.k);
  text += counted(tiling.warps, "warp");
  return tiling.stages == 0 ? text
                            : fmt::format("{}, {} of {} KiB", text, counted(tiling.stages, "stage"),
                                          (tiling.stage_bytes + 512) / 1024);
}

std::vector<Passage> pipeline_passages(const profile::Kernel& kernel, bool every_role) {
  if (!kernel.advice) return {};
  const profile::Advice& advice = *kernel.advice;
  std::vector<Passage> passages;
  if (advice.tiling) passages.push_back({Passage::Kind::list, {"main loop: " + tiling_in_words(*advice.tiling)}});
  std::vector<std::string> parts;
  for (const auto& [part, share] : advice.tensor_time) {
    if (share >= least_part_shown) parts.push_back(fmt::format("{} {}", percent(share, 1), part_in_words(part)));
  }
  if (!parts.empty())
    passages.back().lines.push_back(fmt::format("the tensor cores' time: {}", fmt::join(parts, "; ")));
  if (advice.roles.size() < (every_role ? 1 : 2)) return passages;
  Passage& table = passages.emplace_back(
      Passage{Passage::Kind::table, {"role", ">warps", "waits on", "from", ">share", "mostly at", "remark"}});
  for (const profile::Role& role : advice.roles) {
    const size_t first = table.rows.size();
    for (const auto& [on, for_role, share, offset] : role.waits)
      table.rows.push_back({"", "", on, for_role, percent(share, 1), fmt::format("{:#06x}", offset), ""});
    if (role.waits.empty()) table.rows.emplace_back(table.lines.size());
    std::vector<std::string>& row = table.rows[first];
    std::tie(row[0], row[1], row.back()) =
        std::tuple(role.name, std::to_string(role.warps), role.paces ? "sets the pace" : "");
  }
  return passages;
}

std::vector<Passage> variant_passages(std::span<const profile::Kernel> kernels) {
  std::vector<std::vector<const profile::Kernel*>> groups;
  std::map<std::string_view, size_t> places;
  for (const profile::Kernel& kernel : kernels) {
    if (kernel.name.starts_with("_Z") || kernel.main_launches() == nullptr || median_of(&kernel) == 0) continue;
    const size_t place = places.try_emplace(kernel.name, groups.size()).first->second;
    groups.resize(std::max(groups.size(), place + 1));
    groups[place].push_back(&kernel);
  }
  std::vector<Passage> tables;
  for (const std::vector<const profile::Kernel*>& group : groups) {
    if (group.size() > 1 && tables.size() < most_names_shown) tables.push_back(variants_table(group));
  }
  return tables;
}

void add_pipeline_json(Json& object, const profile::Advice& advice) {
  if (advice.tiling) {
    const auto [m, n, k, warps, stages, stage_bytes] = *advice.tiling;
    for (const auto& [name, value] : {std::pair<const char*, uint64_t>("m", m),
                                      {"n", n},
                                      {"k", k},
                                      {"warps", warps},
                                      {"stages", stages},
                                      {"stage_bytes", stage_bytes}}) {
      if (value != 0) object["tiling"][name] = value;
    }
  }
  for (const auto& [part, share] : advice.tensor_time) object["tensor_time"][part] = to_a_thousandth(share);
  for (const profile::Role& role : advice.roles) {
    Json& entry = object["roles"].emplace_back(
        Json{{"name", role.name}, {"warps", role.warps}, {"waits", Json::array()}, {"paces", role.paces}});
    for (const auto& [on, for_role, share, offset] : role.waits) {
      Json& wait = entry["waits"].emplace_back(Json{{"on", on}, {"share", to_a_thousandth(share)}, {"offset", offset}});
      if (!for_role.empty()) wait["for_role"] = for_role;
    }
  }
}

}  // namespace warpsight::formats
