// Variants that were saved as JSON. A baseline is the JSON of `inspect` or `report` with most of it left out, so one
// reader serves all three.
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "analysis/compare/variant.h"
#include "profile/rollup.h"
#include "target/object/names.h"

namespace warpsight::compare {
namespace {

using Saved = nlohmann::json;

constexpr int newest_schema = 1;
constexpr size_t deepest_nesting = 64;
constexpr std::array resource_keys = {"registers",         "static_shared_bytes", "stack_bytes",
                                      "spill_store_bytes", "spill_load_bytes",    "spill_bytes"};

// An empty value where the key is missing, which reads as an empty list.
const Saved& member(const Saved& object, const char* key) {
  static const Saved nothing;
  const auto found = object.find(key);
  return found == object.end() ? nothing : *found;
}

template <class T>
std::optional<T> optional_member(const Saved& object, const char* key) {
  return object.contains(key) ? std::optional(object.at(key).get<T>()) : std::nullopt;
}

Metrics numbers_in(const Saved& object) {
  Metrics numbers;
  for (const auto& entry : object.items()) {
    if (entry.value().is_number()) numbers[entry.key()] = entry.value();
  }
  return numbers;
}

profile::Finding read_finding(const Saved& saved) {
  profile::Finding finding{saved.at("rule"),        saved.at("severity"),    saved.value("evidence", "static"),
                           saved.at("fingerprint"), saved.value("file", ""), saved.value("line", 0U)};
  finding.message = saved.value("message", "");
  finding.fix = saved.value("fix", "");
  finding.estimated_speedup = optional_member<double>(saved, "estimated_speedup");
  return finding;
}

Launched read_config(const Saved& saved) {
  Launched launched{profile::Shape{saved.at("grid"), saved.at("block"), saved.value("dynamic_shared_bytes", 0U)}};
  launched.occupancy = optional_member<double>(member(saved, "occupancy"), "theoretical");
  if (const Saved& time = member(saved, "time"); time.is_object() && !time.value("probed", false)) {
    const double median = time.at("median_ns");
    if (median > 0) launched.time = {median, spread_of(time.at("launches"), median, time.at("min_ns"))};
  }
  return launched;
}

std::shared_ptr<const profile::Kernel> read_code(const Saved& saved) {
  const auto code = std::make_shared<profile::Kernel>();
  for (const Saved& loop : member(saved, "loops")) {
    const std::optional<uint32_t> parent = optional_member<uint32_t>(loop, "parent");
    if (parent && *parent >= code->listing.loops.size()) throw Error("a loop is inside one that comes after it");
    code->listing.loops.push_back({0, parent});
  }
  for (const Saved& one : saved.at("instructions")) {
    profile::Instruction& instruction =
        code->listing.instructions.emplace_back(profile::Instruction{one.at("offset"), one.at("text")});
    instruction.loop = optional_member<uint32_t>(one, "loop");
    if (instruction.loop && *instruction.loop >= code->listing.loops.size())
      throw Error("an instruction is in an unknown loop");
    if (!one.contains("file")) continue;
    instruction.location = code->listing.locations.size();
    code->listing.locations.push_back({binary::SourceFrame{one.at("file"), one.at("line")}});
  }
  return code;
}

void read_measurements(const Saved& saved, KernelFacts& kernel) {
  for (const Saved& config : member(saved, "configs")) {
    if (!config.contains("grid")) continue;
    Launched& launched = kernel.launched.emplace_back(read_config(config));
    // As from a profile: the time is that of the first class of this shape, if that is only a part of it.
    for (const Saved& one : member(saved, "classes")) {
      const Launched main = read_config(one);
      if (main.shape != launched.shape) continue;
      if (one.at("launches") < config.at("launches")) launched.time = main.time;
      break;
    }
  }
  if (!kernel.launched.empty()) kernel.cache_mode = cache_as_found;
  for (const Saved& range : member(saved, "ranges")) kernel.ranges.push_back({range.at("names")});
  kernel.counted_launches =
      optional_member<uint64_t>(member(member(saved, "collected"), "counts"), "launches").value_or(0);
  Metrics totals = numbers_in(member(saved, "totals"));
  for (const Saved& sum : member(saved, "opcode_classes")) {
    const std::string name = sum.at("class");
    if (name.empty()) continue;
    kernel.metrics["instruction_count." + name] = sum.at("instruction_count");
    if (sum.contains("warps")) totals["warps." + name] = sum.at("warps");
  }
  add_count_metrics(totals, kernel);
  set_stall_shares(numbers_in(member(saved, "stalls")), kernel);
  kernel.utilization = numbers_in(member(saved, "utilization"));
  for (const auto& [name, value] : numbers_in(member(saved, "per_launch"))) {
    if (find_metric(name) != nullptr) kernel.metrics[name] = value;
  }
}

KernelFacts read_kernel(const Saved& saved, bool ran_rules) {
  KernelFacts kernel{saved.at("name"), saved.value("display_name", ""), saved.at("arch"), saved.value("id", "")};
  const Saved& resources = saved.at("resources");
  for (const char* key : resource_keys) {
    if (resources.contains(key)) kernel.metrics[key] = resources.at(key).get<uint32_t>();
  }
  if (value_of(kernel.metrics, "registers") == 0) kernel.metrics.erase("registers");  // not known
  kernel.simd_width = saved.value("simd_width", kernel.simd_width);
  kernel.reserved_shared_bytes = resources.value("reserved_shared_bytes", 0U);
  kernel.block_threads = optional_member<uint32_t>(saved, "block_threads");
  if (saved.contains("instruction_count")) kernel.metrics["instruction_count"] = saved.at("instruction_count");
  read_measurements(saved, kernel);
  if (ran_rules && saved.contains("findings")) {
    kernel.findings.emplace();
    for (const Saved& finding : saved.at("findings")) kernel.findings->push_back(read_finding(finding));
  }
  // With --lines, only a part is listed.
  const auto is_counted = [](const Saved& one) {
    return member(one, "class") != ir::name_of(ir::OpcodeClass::padding);
  };
  const Saved& listed = member(saved, "instructions");
  if (!listed.empty() && std::count_if(listed.begin(), listed.end(), is_counted) == saved.value("instruction_count", 0))
    kernel.code = read_code(saved);
  return kernel;
}

void read_kernels(const Saved& document, Variant& variant) {
  for (const Saved& rule : member(document, "rules")) variant.rules.push_back(rule);
  std::set<std::string> devices;
  for (const Saved& device : member(member(document, "run"), "devices"))
    devices.insert(device.at("name").get<std::string>());
  variant.device = fmt::format("{}", fmt::join(devices, ", "));
  std::vector<std::string> names;
  for (const Saved& kernel : document.at("kernels"))
    names.push_back(variant.kernels.emplace_back(read_kernel(kernel, !variant.rules.empty())).name);
  names = binary::short_names(names);
  for (size_t index = 0; index < names.size(); ++index) {
    if (variant.kernels[index].display_name.empty()) variant.kernels[index].display_name = names[index];
  }
  if (const auto omitted = document.value("kernels_omitted", size_t{0}); omitted != 0) {
    variant.complete = false;
    variant.diagnostics.push_back(
        {"kernels-omitted", fmt::format("it was saved with --top, which left out {} of its kernels", omitted)});
  }
}

void read_timings(const Saved& document, Variant& variant) {
  const Saved& device = member(document, "device");
  variant.device = optional_member<std::string>(device, "name").value_or("");
  for (const Saved& result : document.at("results")) {
    const std::string label = result.at("label");
    if (!result.value("verified", true)) variant.failure = fmt::format("'{}' gave a wrong result", label);
    KernelFacts& kernel = variant.kernels.emplace_back(
        KernelFacts{label, label, optional_member<std::string>(device, "arch").value_or("")});
    kernel.cache_mode =
        fmt::format("{} (timed by '{}')", result.value("cache", "unknown"), result.value("method", "events"));
    const double median = result.at("median_ns");
    if (median <= 0) continue;
    SingleRun time{median};
    if (result.contains("ci_low_ns"))
      time.spread = std::abs(result.at("ci_high_ns").get<double>() - result.at("ci_low_ns").get<double>()) / 2 / median;
    kernel.launched.push_back({std::nullopt, time});
  }
}

// Copying or printing a JSON value recurses.
void check_nesting(const Saved& value, size_t depth) {
  if (depth > deepest_nesting) throw Error("it is nested more than {} deep", deepest_nesting);
  if (!value.is_structured()) return;
  for (const Saved& inner : value) check_nesting(inner, depth + 1);
}

// Whole numbers are written without a fraction.
nlohmann::ordered_json plain_number(double value) {
  return value == std::floor(value) ? nlohmann::ordered_json(std::llround(value)) : nlohmann::ordered_json(value);
}

std::string baseline_line(const KernelFacts& kernel, bool with_id) {
  nlohmann::ordered_json line = {{"name", kernel.name}, {"arch", kernel.arch}};
  if (with_id) line["id"] = kernel.id;
  line["resources"] = nlohmann::ordered_json::object();
  for (const char* key : resource_keys) {
    if (const std::optional<double> value = value_of(kernel.metrics, key))
      line["resources"][key] = plain_number(*value);
  }
  if (kernel.reserved_shared_bytes != 0) line["resources"]["reserved_shared_bytes"] = kernel.reserved_shared_bytes;
  if (kernel.block_threads) line["block_threads"] = *kernel.block_threads;
  if (const auto count = value_of(kernel.metrics, "instruction_count"))
    line["instruction_count"] = plain_number(*count);

  std::vector<Launched> launched = kernel.launched;
  std::ranges::sort(launched, {}, &Launched::shape);
  for (const auto& [shape, time, occupancy] : launched) {
    auto& config = line["configs"].emplace_back();
    config = {{"grid", shape->grid}, {"block", shape->block}, {"dynamic_shared_bytes", shape->dynamic_shared_bytes}};
    if (occupancy) config["occupancy"]["theoretical"] = *occupancy;
  }
  if (kernel.counted_launches != 0) line["collected"]["counts"]["launches"] = kernel.counted_launches;
  for (const auto& [name, value] : kernel.metrics) {
    if (find_metric(name)->needs_counts) line["per_launch"][name] = plain_number(value);
  }
  if (kernel.findings) {
    std::vector<profile::Finding> findings = *kernel.findings;
    std::ranges::sort(findings, {}, [](auto& one) { return std::tie(one.rule, one.fingerprint, one.severity); });
    auto& list = line["findings"] = nlohmann::ordered_json::array();
    for (const profile::Finding& one : findings)
      list.push_back({{"rule", one.rule}, {"severity", one.severity}, {"fingerprint", one.fingerprint}});
  }
  return line.dump(-1, ' ', false, Saved::error_handler_t::replace);
}

}  // namespace

Variant variant_of_json(std::string_view text) {
  try {
    const Saved document = Saved::parse(text);
    check_nesting(document, 0);
    const std::string kind = document.is_object() ? document.value("kind", "") : "";
    if (kind != "inspect" && kind != "report" && kind != "baseline" && kind != "timeit")
      throw Error("this is JSON, but not from inspect, report or timeit{}",
                  kind.empty() ? "" : ": its kind is " + kind);
    if (document.at("schema").get<int>() > newest_schema) throw Error("it is from a newer warpsight; upgrade this one");
    Variant variant{.complete = document.value("status", "complete") == "complete"};
    for (const Saved& diagnostic : member(document, "diagnostics"))
      variant.diagnostics.push_back({diagnostic.at("code"), diagnostic.at("message")});
    kind == "timeit" ? read_timings(document, variant) : read_kernels(document, variant);
    return variant;
  } catch (const Saved::exception& error) {
    const std::string_view cause = error.what();
    throw Error("damaged JSON:{}", cause.substr(cause.find(']') + 1));
  }
}

std::string baseline_of(const Variant& variant) {
  std::map<std::pair<std::string_view, std::string_view>, std::vector<const KernelFacts*>> bodies;
  for (const KernelFacts& kernel : variant.kernels) bodies[{kernel.name, kernel.arch}].push_back(&kernel);
  std::vector<std::string> lines;
  for (auto& [name, kernels] : bodies) {
    std::ranges::sort(kernels, {}, &KernelFacts::id);
    for (const KernelFacts* kernel : kernels) lines.push_back(baseline_line(*kernel, kernels.size() > 1));
  }
  nlohmann::ordered_json head = {{"schema", newest_schema},       {"kind", "baseline"},
                                 {"version", WARPSIGHT_VERSION},  {"status", variant.complete ? "complete" : "partial"},
                                 {"diagnostics", Saved::array()}, {"rules", variant.rules}};
  if (!variant.device.empty()) head["run"]["devices"][0]["name"] = variant.device;
  std::string text = head.dump(-1, ' ', false, Saved::error_handler_t::replace);
  text.pop_back();
  return fmt::format("{},\"kernels\":[\n{}\n]}}\n", text, fmt::join(lines, ",\n"));
}

}  // namespace warpsight::compare
