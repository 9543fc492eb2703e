#include "formats/json_advice.h"

#include <cmath>

#include "formats/findings.h"
#include "formats/pipeline.h"
#include "profile/rollup.h"

namespace warpsight::formats {
namespace {

Json describe_roofline(const profile::Roofline& place) {
  Json object = {{"precision", place.precision},
                 {"flops_per_second", std::round(place.flops_per_second)},
                 {"peak_flops_per_second", std::round(place.peak_flops_per_second)},
                 {"bytes_per_second", std::round(place.bytes_per_second)},
                 {"peak_bytes_per_second", std::round(place.peak_bytes_per_second)},
                 {"bytes_measured", place.bytes_measured}};
  if (place.bytes_per_second > 0)
    object["flops_per_byte"] = to_a_thousandth(place.flops_per_second / place.bytes_per_second);
  return object;
}

Json describe_traffic(const profile::MemoryTraffic& traffic) {
  Json object;
  for (const auto& [level, bytes] : {std::pair("l2", traffic.l2), std::pair("dram", traffic.dram)}) {
    if (!bytes) continue;
    object[fmt::format("{}_bytes", level)] = bytes->total();
    object[fmt::format("{}_read_bytes", level)] = bytes->read;
    object[fmt::format("{}_write_bytes", level)] = bytes->written;
  }
  if (!traffic.dram) return object;
  if (traffic.dram_bytes_per_second) object["dram_bytes_per_second"] = std::round(*traffic.dram_bytes_per_second);
  object["peak_dram_bytes_per_second"] = std::round(traffic.peak_dram_bytes_per_second);
  object["dram_measured"] = traffic.dram_is_measured;
  if (traffic.fits_in_l2) object["fits_in_l2"] = true;
  return object;
}

}  // namespace

Json describe_finding(const profile::Finding& finding) {
  Json object = {{"rule", finding.rule},
                 {"severity", finding.severity},
                 {"evidence", finding.evidence},
                 {"fingerprint", finding.fingerprint}};
  if (!finding.file.empty()) {
    object["file"] = finding.file;
    object["line"] = finding.line;
  }
  Json& stack = object["inline_stack"] = Json::array();
  for (const binary::SourceFrame& frame : finding.inline_stack)
    stack.push_back({{"file", frame.file}, {"line", frame.line}, {"function", frame.function}});
  object["offsets"] = finding.offsets;
  Json& metrics = object["metrics"] = Json::object();
  for (const auto& [name, value] : finding.metrics)
    metrics[name] = value == std::floor(value) ? Json(static_cast<int64_t>(value)) : Json(value);
  object["message"] = finding.message;
  object["fix"] = finding.fix;
  if (!finding.depends_on.empty()) object["depends_on"] = finding.depends_on;
  set_if_known(object, "estimated_speedup", finding.estimated_speedup);
  set_if_known(object, "measured_speedup", finding.measured_speedup);
  if (!finding.why_not_tried.empty()) object["why_not_tried"] = finding.why_not_tried;
  return object;
}

void add_advice(Json& object, const profile::Kernel& kernel) {
  std::map<std::string_view, uint64_t> samples;
  for (const auto& [offset, stalls] : kernel.measured.stalls) {
    for (const auto& [reason, stall] : stalls) samples[reason] += stall.samples;
  }
  for (const auto& [reason, count] : samples) object["stalls"][std::string(reason)] = count;
  if (!kernel.advice) return;
  const profile::Advice& advice = *kernel.advice;
  if (!advice.bound.empty()) {
    object["bound"] = advice.bound;
    object["verdict"] = advice.verdict;
  }
  for (const auto& [unit, share] : advice.utilization) object["utilization"][unit] = to_a_thousandth(share);
  if (advice.traffic) object["traffic"] = describe_traffic(*advice.traffic);
  if (advice.roofline) object["roofline"] = describe_roofline(*advice.roofline);
  set_if_known(object, "unexplained_speedup", advice.unexplained_speedup);
  set_if_known(object, "measured_speedup", advice.measured_speedup);
  add_pipeline_json(object, advice);
  Json& findings = object["findings"] = Json::array();
  for (const profile::Finding& finding : advice.findings)
    set_if_known(findings.emplace_back(describe_finding(finding)), "saved_ns", saved_ns(kernel, finding));
}

void add_advice_on_instruction(Json& object, const profile::Kernel& kernel, size_t index) {
  const uint32_t offset = kernel.listing.instructions[index].offset;
  if (const profile::Stalls* stalls = profile::entry_at(kernel.measured.stalls, offset)) {
    for (const auto& [reason, stall] : *stalls) object["stalls"][reason] = stall.samples;
  }
  if (!kernel.advice) return;
  const profile::Advice& advice = *kernel.advice;
  for (const profile::Blame& blame : std::ranges::equal_range(advice.blames, offset, {}, &profile::Blame::stalled)) {
    if (blame.cause != offset)
      object["waits_for"].push_back(
          {{"offset", blame.cause}, {"reason", blame.reason}, {"samples", to_a_thousandth(blame.samples)}});
  }
  if (index < advice.live_registers.size()) object["live_registers"] = advice.live_registers[index];
  if (index < advice.uniform.size() && advice.uniform[index]) object["uniform"] = true;
  if (const profile::Prediction* prediction = profile::entry_at(advice.predictions, offset)) {
    const std::string unit = prediction->is_shared ? "wavefronts" : "sectors";
    Json& entry = object["predicted"] = {
        {"address", prediction->address}, {unit, prediction->actual}, {"ideal_" + unit, prediction->ideal}};
    if (!prediction->depends_on.empty()) entry["depends_on"] = prediction->depends_on;
  }
}

}  // namespace warpsight::formats
