#include "analysis/compare/variant.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "analysis/compare/unawaited.h"
#include "base/text.h"
#include "profile/rollup.h"

namespace warpsight::compare {
namespace {

void add_resources(const profile::Kernel& kernel, KernelFacts& facts) {
  const binary::Resources& has = kernel.resources;
  const auto set = [&](const char* name, std::optional<uint32_t> value) {
    if (value) facts.metrics[name] = *value;
  };
  if (has.registers != 0) set("registers", has.registers);
  set("static_shared_bytes", has.static_shared_bytes);
  set("stack_bytes", has.stack_bytes);
  set("spill_store_bytes", has.spill_store_bytes);
  set("spill_load_bytes", has.spill_load_bytes);
  set("spill_bytes", has.spill_bytes);
  facts.simd_width = kernel.simd_width;
  set("instruction_count", kernel.instruction_count);
  facts.reserved_shared_bytes = has.reserved_shared_bytes;
  facts.block_threads = kernel.listing.declared.max_threads;
  if (const auto& block = kernel.listing.declared.required_block)
    facts.block_threads = (*block)[0] * (*block)[1] * (*block)[2];
}

void add_rollup(const profile::Rollup& rollup, KernelFacts& facts) {
  Metrics totals;
  for (const auto& [name, sum] : rollup.opcode_classes) {
    facts.metrics[fmt::format("instruction_count.{}", name)] = sum.instructions;
    if (sum.counts) totals[fmt::format("warps.{}", name)] = sum.counts->warps;
  }
  if (!rollup.total.counts) return;
  totals["warps"] = rollup.total.counts->warps;
  totals["lanes"] = rollup.total.counts->lanes;
  if (const std::optional<uint64_t> flops = profile::total_of(rollup.work, "flops")) totals["flops"] = *flops;
  for (size_t kind = 0; kind < profile::traffic_names.size(); ++kind) {
    const std::optional<profile::Traffic>& traffic = rollup.total.traffic.at(kind);
    if (!traffic) continue;
    totals[std::string(profile::traffic_names.at(kind))] = traffic->actual;
    totals[fmt::format("ideal_{}", profile::traffic_names.at(kind))] = traffic->ideal;
  }
  add_count_metrics(totals, facts);
}

// The line with the most spill traffic, taking each loop around it as ten trips.
SourcePlace busiest_spill(const profile::Kernel& kernel, const profile::Rollup& rollup) {
  std::map<profile::Place, double> traffic;
  for (const profile::Instruction& instruction : kernel.listing.instructions) {
    const bool is_spill = kernel.listing.declared.spills.empty()
                              ? instruction.opcode_class == ir::OpcodeClass::local_memory
                              : kernel.listing.declared.spills.contains(instruction.offset);
    const std::optional<profile::Place> place = rollup.place_of(instruction);
    if (is_spill && place)
      traffic[*place] += instruction.loop ? std::pow(10, rollup.loops[*instruction.loop].depth) : 1;
  }
  if (traffic.empty()) return {};
  const profile::Place place = std::ranges::max_element(traffic, {}, [](auto& entry) { return entry.second; })->first;
  return {std::string(place.file), place.line};
}

Effort effort_of(const profile::Kernel& kernel, const Metrics& metrics) {
  Effort effort{static_cast<double>(kernel.measured.launches.value_or(profile::Launches()).count),
                static_cast<double>(kernel.estimated_total_ns())};
  const profile::Config* main = kernel.main_launches();
  if (main == nullptr || main->estimated_total_ns() == 0 || !metrics.contains("warps")) return effort;
  const double launches = main->launches.count * effort.ns / main->estimated_total_ns();
  effort.instructions = launches * metrics.at("warps");
  effort.flops = launches * value_of(metrics, "flops").value_or(0);
  if (!kernel.advice || !kernel.advice->traffic || !kernel.advice->traffic->distinct) return effort;
  effort.bytes_read = launches * kernel.advice->traffic->distinct->read;
  effort.bytes_written = launches * kernel.advice->traffic->distinct->written;
  return effort;
}

void add_order(const profile::Timeline& timeline, std::vector<KernelFacts>& kernels) {
  std::map<std::string_view, Effort*> efforts;
  for (KernelFacts& kernel : kernels) efforts[kernel.id] = &kernel.effort;
  for (const profile::Span& span : timeline.spans) {
    const auto found = span.is_kernel() ? efforts.find(timeline.names[span.name]) : efforts.end();
    if (found == efforts.end()) continue;
    if (found->second->first_start_ns == 0) found->second->first_start_ns = span.start_ns;
    found->second->last_start_ns = span.start_ns;
  }
}

KernelFacts facts_of(profile::Kernel kernel, const profile::UserCode& user_code) {
  KernelFacts facts{kernel.name, kernel.display_name, kernel.arch, kernel.id, kernel.measured.ranges};
  add_resources(kernel, facts);
  if (!kernel.measured.configs.empty()) facts.cache_mode = cache_as_found;
  for (const profile::Config& config : kernel.measured.configs) {
    Launched& launched = facts.launched.emplace_back(Launched{config.shape});
    if (config.occupancy) launched.occupancy = config.occupancy->theoretical;
    // Where launches of one shape differ, their median may be of those that hardly matter.
    const auto main = std::ranges::find(kernel.measured.classes, config.shape, &profile::Config::shape);
    const bool is_part = main != kernel.measured.classes.end() && main->launches.count < config.launches.count;
    if (const std::optional<profile::Timing>& time = (is_part ? main->launches : config.launches).untouched;
        time && time->median_ns != 0)
      launched.time = {static_cast<double>(time->median_ns), spread_of(time->launches, time->median_ns, time->min_ns)};
  }
  if (const auto counts = kernel.measured.collected.find("counts"); counts != kernel.measured.collected.end())
    facts.counted_launches = counts->second.launches;
  Metrics samples;
  for (const auto& [offset, stalls] : kernel.measured.stalls) {
    for (const auto& [reason, found] : stalls) samples[reason] += found.samples;
  }
  set_stall_shares(samples, facts);
  if (kernel.advice) {
    facts.findings = std::move(kernel.advice->findings);
    facts.utilization.insert(kernel.advice->utilization.begin(), kernel.advice->utilization.end());
  }
  const profile::Rollup rollup = profile::roll_up(kernel, user_code);
  add_rollup(rollup, facts);
  facts.effort = effort_of(kernel, facts.metrics);
  if (kernel.listing.instructions.empty()) return facts;

  facts.spill_place = busiest_spill(kernel, rollup);
  const auto code = std::make_shared<profile::Kernel>();
  for (const binary::InlineChain& chain : kernel.listing.locations)
    code->listing.locations.push_back({user_code.place_of(chain)});
  code->listing.instructions = std::move(kernel.listing.instructions);
  code->listing.loops = std::move(kernel.listing.loops);
  facts.code = code;
  return facts;
}

Step step_of(const profile::Profile& profile) {
  const profile::Phase& phase = *profile.program->steady();
  const auto each = [&](uint64_t all) {
    return static_cast<double>(all) / static_cast<double>(phase.step_starts_ns.size());
  };
  Step step{static_cast<double>(phase.step_ns),
            each(phase.launches),
            {{"kernels", each(phase.account.kernels_ns)},
             {"copies", each(phase.account.copies_ns)},
             {"communication", each(phase.account.communication_ns)}}};
  for (size_t cause = 0; cause < static_cast<size_t>(profile::IdleCause::own); ++cause)
    step.parts_ns.emplace_back(fmt::format("idle: {}", profile::idle_cause_names.at(cause)),
                               each(phase.account.gaps_ns.at(cause)));
  for (const profile::Span& span : profile.timeline.spans) {
    const profile::Caller* caller = profile.timeline.caller(span.origin.caller);
    const bool is_inside =
        span.process == profile.program->process && span.start_ns >= phase.start_ns && span.start_ns < phase.end_ns;
    if (is_inside && caller != nullptr && !caller->op.empty())
      step.ops_ns[caller->op] += each(span.end_ns - span.start_ns);
  }
  step.findings = profile.program->findings;
  return step;
}

}  // namespace

void add_count_metrics(const Metrics& totals, KernelFacts& kernel) {
  if (kernel.counted_launches == 0) return;
  for (const auto& [name, total] : totals) {
    if (name.starts_with("ideal_")) {
      const std::string kind = name.substr(name.find('_') + 1);
      if (find_metric("excess_" + kind) != nullptr)
        kernel.metrics["excess_" + kind] = (value_of(totals, kind).value_or(total) - total) / kernel.counted_launches;
    } else if (const Metric* metric = find_metric(name); metric != nullptr && metric->needs_counts) {
      kernel.metrics[name] = total / kernel.counted_launches;
    }
  }
  if (const double warps = value_of(totals, "warps").value_or(0); warps != 0 && kernel.simd_width > 1)
    kernel.metrics["lanes_busy"] = value_of(totals, "lanes").value_or(0) / (warps * kernel.simd_width);
  // Where addresses were sampled at all, a kind of memory with no figure is one that the kernel does not use.
  if (!totals.contains("sectors") && !totals.contains("wavefronts")) return;
  for (const char* name : {"sectors", "excess_sectors", "wavefronts", "excess_wavefronts", "local_sectors"})
    kernel.metrics.try_emplace(name, 0);
}

void set_stall_shares(const Metrics& samples, KernelFacts& kernel) {
  double total = 0;
  for (const auto& [reason, count] : samples) total += count;
  for (const auto& [reason, count] : samples) {
    if (count > 0 && !reason.empty()) kernel.stall_shares[reason] = count / total;
  }
}

// The slowest launch is usually the first, and says little; the fastest is a fair measure of the noise.
std::optional<double> spread_of(uint64_t launches, double median_ns, double min_ns) {
  if (launches < 3 || min_ns <= 0) return std::nullopt;
  return median_ns / min_ns - 1;
}

Variant variant_of(profile::Profile profile, const profile::UserCode& user_code) {
  Variant variant{.complete = profile.complete, .diagnostics = std::move(profile.diagnostics)};
  if (profile.run) {
    std::set<std::string> names;
    for (const profile::Device& device : profile.run->devices) names.insert(device.name);
    variant.device = fmt::format("{}", fmt::join(names, ", "));
    variant.sources_are_its_own = true;
  }
  if (profile.program && profile.program->steady() != nullptr) variant.step = step_of(profile);
  variant.rules = std::move(profile.rules);
  variant.sources = std::move(profile.sources);
  for (profile::Kernel& kernel : profile.kernels) variant.kernels.push_back(facts_of(std::move(kernel), user_code));
  add_order(profile.timeline, variant.kernels);
  variant.unawaited_share = unawaited_share(profile.timeline);
  return variant;
}

}  // namespace warpsight::compare
