// The figures that can be compared and limited. Their names are JSON values and words of --fail-on, so they stay.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>

namespace warpsight::compare {

// What was not measured is absent. Counts and times are for one launch.
using Metrics = std::map<std::string, double, std::less<>>;
std::optional<double> value_of(const Metrics& metrics, std::string_view name);
// The same, but 0 for a missing member of a family that is there.
std::optional<double> value_or_none_of(const Metrics& metrics, std::string_view name);

enum class Unit : uint8_t { count, bytes, fraction, ns };
std::string_view name_of(Unit unit);

struct Metric {
  std::string_view name;   // ending in a dot for a family, such as "stall."
  std::string_view label;  // for a family, what goes before the member's name
  Unit unit = Unit::count;
  int slows = 1;  // 1 if more of it is slower, -1 if less is, 0 if neither
  // How much of a relative change in it shows in the time, as a rule. `busy_unit` names the utilization that replaces
  // this guess where it was measured.
  double weight = 0;
  std::string_view busy_unit;
  bool needs_counts = false;
  bool always_shown = false;
};

// In the order of a table.
std::span<const Metric> all_metrics();
// Null if there is none of that name.
const Metric* find_metric(std::string_view name);
std::string label_of(std::string_view name);
std::string format_value(double value, Unit unit);

}  // namespace warpsight::compare
