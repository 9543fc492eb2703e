#include "analysis/compare/metrics.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/figures.h"

namespace warpsight::compare {
namespace {

constexpr bool from_counts = true;
constexpr bool from_code = false;
constexpr bool shown = true;

constexpr auto known_metrics = std::to_array<Metric>({
    {"run_time_ns", "time in a run", Unit::ns, 1, 0, "", from_code, shown},
    {"time_ns", "time of a launch", Unit::ns, 1, 0, "", from_code, shown},
    {"launches", "launches", Unit::count, 1, 1},
    {"registers", "registers", Unit::count, 1, 0, "", from_code, shown},
    {"static_shared_bytes", "static shared memory", Unit::bytes, 1, 0, "", from_code, shown},
    {"dynamic_shared_bytes", "dynamic shared memory", Unit::bytes},
    {"stack_bytes", "stack", Unit::bytes, 1, 0.1},
    {"spill_store_bytes", "spill stores", Unit::bytes, 1, 0.2},
    {"spill_load_bytes", "spill loads", Unit::bytes, 1, 0.2},
    {"spill_bytes", "spills", Unit::bytes, 1, 0.2},
    {"occupancy", "occupancy", Unit::fraction, -1, 0.3, "", from_code, shown},
    {"blocks", "blocks", Unit::count, 0},
    {"threads_per_block", "threads in a block", Unit::count, 0},
    {"instruction_count", "instructions in the code", Unit::count},
    {"instruction_count.", "in the code: ", Unit::count},
    {"warps", "instructions issued", Unit::count, 1, 0.5, "issue", from_counts, shown},
    {"warps.", "issued: ", Unit::count, 1, 0.5, "issue", from_counts},
    {"lanes", "instructions of all lanes", Unit::count, 1, 0, "", from_counts},
    {"lanes_busy", "lanes busy", Unit::fraction, -1, 0.5, "issue", from_counts},
    {"flops", "FLOPs", Unit::count, 1, 0.3, "", from_counts},
    {"sectors", "global sectors", Unit::count, 1, 0.5, "dram", from_counts, shown},
    {"excess_sectors", "excess global sectors", Unit::count, 1, 0.5, "dram", from_counts},
    {"wavefronts", "shared wavefronts", Unit::count, 1, 0.5, "l1", from_counts},
    {"excess_wavefronts", "bank conflicts", Unit::count, 1, 0.5, "l1", from_counts, shown},
    {"local_sectors", "local sectors", Unit::count, 1, 0.3, "", from_counts},
    {"stall.", "stall: ", Unit::ns, 1, 1},
});

}  // namespace

std::optional<double> value_of(const Metrics& metrics, std::string_view name) {
  const auto found = metrics.find(name);
  return found == metrics.end() ? std::nullopt : std::optional(found->second);
}

std::optional<double> value_or_none_of(const Metrics& metrics, std::string_view name) {
  const std::string_view family = name.substr(0, name.find('.') + 1);
  const auto member = metrics.lower_bound(family);
  const bool has_family = !family.empty() && member != metrics.end() && member->first.starts_with(family);
  return has_family ? value_of(metrics, name).value_or(0) : value_of(metrics, name);
}

std::string_view name_of(Unit unit) {
  constexpr std::array<std::string_view, 4> names = {"count", "bytes", "fraction", "ns"};
  return names.at(static_cast<size_t>(unit));
}

std::span<const Metric> all_metrics() { return known_metrics; }

const Metric* find_metric(std::string_view name) {
  const size_t dot = name.find('.');
  const auto* found =
      std::ranges::find(known_metrics, dot == std::string_view::npos ? name : name.substr(0, dot + 1), &Metric::name);
  return found == known_metrics.end() || name.ends_with('.') ? nullptr : found;
}

std::string label_of(std::string_view name) {
  const Metric& metric = *find_metric(name);
  return fmt::format("{}{}", metric.label, name.substr(metric.name.size()));
}

std::string format_value(double value, Unit unit) {
  if (unit == Unit::fraction) return significant(100 * value, 3) + "%";
  if (unit == Unit::ns) {
    const int step = value < 999.5e3 ? 0 : value < 999.5e6 ? 1 : 2;
    const double scaled = value / std::pow(1000, step + 1);
    const int decimals = scaled < 9.9995 ? 3 : scaled < 99.995 ? 2 : 1;
    return value == 0 ? "0" : fmt::format("{:.{}f} {}", scaled, decimals, std::array{"us", "ms", "s"}.at(step));
  }
  std::string digits = fmt::format("{:.0f}", std::abs(value));
  for (size_t at = digits.size(); at > 3; at -= 3) digits.insert(at - 3, ",");
  return (value < 0 ? "-" : "") + digits + (unit == Unit::bytes ? " B" : "");
}

}  // namespace warpsight::compare
