// What each instruction has is written in columns, which compress to a fraction of what rows would. The page names an
// instruction by its index, not its offset.
#include "formats/html/kernel.h"

#include <cmath>
#include <numeric>

#include "formats/findings.h"
#include "formats/html/flow.h"
#include "formats/html/missing.h"
#include "formats/html/packing.h"
#include "formats/html/program.h"
#include "formats/html/requests.h"
#include "formats/pipeline.h"
#include "formats/text/classes.h"
#include "profile/rollup.h"

namespace warpsight::formats {
namespace page {
namespace {

using profile::Instruction;
using profile::Kernel;

constexpr uint32_t largest_block = 1024;
constexpr uint32_t most_registers = 255;
constexpr uint32_t assumed_block = 256;
constexpr uint32_t shared_step_bytes = 128;
// Of all blamed samples. Smaller blames are most of their number, and are noise.
constexpr double smallest_blame = 0.002;

int64_t index_at(const Kernel& kernel, uint32_t offset) {
  const auto found = std::ranges::lower_bound(kernel.listing.instructions, offset, {}, &Instruction::offset);
  return found == kernel.listing.instructions.end() || found->offset != offset
             ? -1
             : found - kernel.listing.instructions.begin();
}

template <class Getter>
std::vector<int64_t> column(const Kernel& kernel, Getter get) {
  std::vector<int64_t> values;
  values.reserve(kernel.listing.instructions.size());
  for (const Instruction& instruction : kernel.listing.instructions)
    values.push_back(static_cast<int64_t>(get(instruction)));
  return values;
}

// Each from the one before.
std::vector<int64_t> as_steps(const auto& values) {
  std::vector<int64_t> steps(values.begin(), values.end());
  std::adjacent_difference(steps.begin(), steps.end(), steps.begin());
  return steps;
}

int64_t or_none(std::optional<uint32_t> index) { return index ? int64_t{*index} : -1; }

uint32_t threads_of(const std::array<uint32_t, 3>& block) { return block[0] * block[1] * block[2]; }

Json launches_of(const profile::Launches& launches, uint64_t total_ns) {
  Json object = {{"count", launches.count}};
  if (const std::optional<profile::Timing>& time = launches.best_timing()) {
    object["time"] = {{"total", total_ns},   {"median", time->median_ns},     {"min", time->min_ns},
                      {"max", time->max_ns}, {"probed", !launches.untouched}, {"total_probed", !launches.untouched}};
  }
  return object;
}

void add_advice_summary(Json& object, const Kernel& kernel, const profile::Advice& advice) {
  if (!advice.bound.empty()) object["bound"] = advice.bound;
  if (!advice.verdict.empty()) object["verdict"] = advice.verdict;
  set_if_known(object, "unexplained_speedup", advice.unexplained_speedup);
  set_if_known(object, "measured_speedup", advice.measured_speedup);
  if (const std::optional<profile::Roofline>& roofline = advice.roofline) {
    object["roofline"] = {{"precision", roofline->precision},
                          {"flops", roofline->flops_per_second},
                          {"peak_flops", roofline->peak_flops_per_second},
                          {"bytes", roofline->bytes_per_second},
                          {"peak_bytes", roofline->peak_bytes_per_second},
                          {"bytes_measured", roofline->bytes_measured}};
  }
  for (const profile::Finding& finding : advice.findings) {
    Json entry = {{"rule", finding.rule},         {"severity", finding.severity}, {"evidence", finding.evidence},
                  {"message", finding.message},   {"fix", finding.fix},           {"depends_on", finding.depends_on},
                  {"instructions", Json::array()}};
    if (!finding.file.empty()) entry.update({{"file", finding.file}, {"line", finding.line}});
    set_if_known(entry, "estimated_speedup", finding.estimated_speedup);
    set_if_known(entry, "measured_speedup", finding.measured_speedup);
    set_if_known(entry, "saved", saved_ns(kernel, finding));
    if (!finding.why_not_tried.empty()) entry["why_not_tried"] = finding.why_not_tried;
    for (const uint32_t offset : finding.offsets) {
      if (const int64_t index = index_at(kernel, offset); index >= 0) entry["instructions"].push_back(index);
    }
    object["findings"].push_back(std::move(entry));
  }
}

// Occupancy as one of the block's demands changes and the others stay: a point wherever the curve steps.
Json occupancy_curve(const device::Limits& limits, device::BlockDemand demand, uint32_t device::BlockDemand::* varied,
                     uint32_t first, uint32_t last, uint32_t step) {
  Json points = Json::array();
  double before = -1;
  for (demand.*varied = first; demand.*varied <= last; demand.*varied += step) {
    const double occupancy = device::occupancy_of(limits, demand).theoretical;
    if (std::exchange(before, occupancy) != occupancy || demand.*varied + step > last)
      points.push_back({demand.*varied, occupancy});
  }
  return points;
}

void add_occupancy(Json& object, const Kernel& kernel) {
  const std::optional<device::Arch> arch = device::Arch::parse(kernel.arch);
  const std::optional<device::Limits> limits = arch ? device::limits_of(*arch) : std::nullopt;
  if (!limits || !kernel.is_cuda()) return;
  const profile::Config* config = kernel.main_launches();
  const profile::Declarations& declared = kernel.listing.declared;
  const binary::Resources& resources = kernel.resources;
  using Demand = device::BlockDemand;
  Demand demand{declared.max_threads.value_or(assumed_block), resources.registers,
                resources.static_shared_bytes - resources.reserved_shared_bytes, resources.barriers};
  if (declared.required_block) demand.threads = threads_of(*declared.required_block);
  if (config != nullptr) {
    demand.threads = threads_of(config->shape.block);
    demand.carveout_bytes = config->carveout_bytes;
    demand.shared_bytes += config->shape.dynamic_shared_bytes;
  }
  const device::Occupancy occupancy = device::occupancy_of(*limits, demand);
  const uint32_t most_shared = limits->shared_bytes_per_sm - limits->reserved_shared_bytes;
  const auto curve = [&](uint32_t Demand::* varied, uint32_t first, uint32_t last, uint32_t step) {
    return Json{{"now", demand.*varied}, {"points", occupancy_curve(*limits, demand, varied, first, last, step)}};
  };
  object["occupancy"] = {{"theoretical", occupancy.theoretical},
                         {"limiter", occupancy.limiter},
                         {"blocks", occupancy.blocks_per_sm},
                         {"warp_slots", limits->warps_per_sm},
                         {"block_assumed", config == nullptr && !declared.required_block},
                         {"threads", curve(&Demand::threads, device::warp_size, largest_block, device::warp_size)},
                         {"registers", curve(&Demand::registers, 1, most_registers, 1)},
                         {"shared", curve(&Demand::shared_bytes, 0, most_shared, shared_step_bytes)}};
}

void add_listing(Json& object, const Kernel& kernel) {
  object["offset_steps"] = as_steps(column(kernel, [](auto& one) { return one.offset; }));
  std::string text;
  for (const Instruction& one : kernel.listing.instructions) {
    std::ranges::replace_copy(one.text, std::back_inserter(text), '\n', ' ');
    text += '\n';
  }
  object["code"] = without_sass_registers(text);
  std::map<std::string_view, size_t> classes;
  object["class_names"] = Json::array();
  Json class_column = column(kernel, [&](const Instruction& one) {
    const auto [entry, is_new] = classes.try_emplace(name_of(one.opcode_class), classes.size());
    if (is_new) object["class_names"].push_back(entry->first);
    return entry->second;
  });
  object["classes"] = std::move(class_column);
  std::optional<uint32_t> block;
  object["starts_block"] = column(kernel, [&](auto& one) { return int{std::exchange(block, one.block) != one.block}; });
  object["loop"] = column(kernel, [](auto& one) { return or_none(one.loop); });
  object["location_steps"] = as_steps(column(kernel, [](auto& one) { return or_none(one.location); }));
  for (const char* key : {"loops", "jumps"}) object[key] = Json::array();
  for (const profile::Loop& loop : kernel.listing.loops) {
    object["loops"].push_back({{"header", index_at(kernel, loop.header_offset)},
                               {"parent", or_none(loop.parent)},
                               {"timing_dependent", loop.timing_dependent}});
  }
  for (const auto& [from, to] : kernel.listing.declared.jumps)
    object["jumps"].push_back({index_at(kernel, from), index_at(kernel, to)});
  object["routines"] = Json::object();
  for (const auto& [offset, name] : kernel.listing.routines)
    object["routines"][std::to_string(index_at(kernel, offset))] = name;
  if (kernel.listing.ptx)
    object["ptx"] = {{"code", without_ptx_registers(kernel.listing.ptx->text)},
                     {"line_steps", as_steps(kernel.listing.ptx->lines)}};
}

// Each location is the depth of the frame that is the user's, and then three numbers for each frame.
void add_locations(Json& object, const Kernel& kernel, const profile::UserCode& user_code, const PageFiles& files) {
  std::map<std::string_view, size_t> functions;
  Json names = Json::array();
  Json locations = Json::array();
  for (const binary::InlineChain& chain : kernel.listing.locations) {
    Json& location = locations.emplace_back(Json::array({&user_code.place_of(chain) - chain.data()}));
    for (const binary::SourceFrame& frame : chain) {
      const auto [function, is_new] = functions.try_emplace(frame.function, functions.size());
      if (is_new) names.push_back(frame.function);
      for (const size_t number : {size_t{files.at(frame.file)}, size_t{frame.line}, function->second})
        location.push_back(number);
    }
  }
  object["functions"] = std::move(names);
  object["locations"] = std::move(locations);
}

void add_counts(Json& object, const Kernel& kernel) {
  if (!kernel.listing.is_counted()) return;
  const auto of = [](const Instruction& one) { return one.counts.value_or(profile::Counts()); };
  object["counts"] = {{"warps", column(kernel, [&](auto& one) { return of(one).warps; })},
                      {"lanes", column(kernel, [&](auto& one) { return of(one).lanes; })},
                      {"lanes_off", column(kernel, [&](auto& one) { return of(one).lanes - of(one).lanes_on; })}};
}

Json access_of(const profile::Access& access) {
  Json entry = Json::object();
  for (size_t kind = 0; kind < access.traffic.size(); ++kind) {
    if (const std::optional<profile::Traffic>& traffic = access.traffic[kind])
      entry[std::string(profile::traffic_names[kind])] = {traffic->actual, traffic->ideal};
  }
  set_if_known(entry, "lanes_per_address", access.lanes_per_address);
  return entry;
}

// What only some instructions have, as {index_steps, values}.
template <class Value, class Describer>
Json sparse(const Kernel& kernel, const std::map<uint32_t, Value>& by_offset, Describer describe_value) {
  std::vector<int64_t> indices;
  Json values = Json::array();
  for (const auto& [offset, value] : by_offset) {
    const int64_t index = index_at(kernel, offset);
    if (index < 0) continue;
    indices.push_back(index);
    values.push_back(describe_value(value));
  }
  return {{"index_steps", as_steps(indices)}, {"values", std::move(values)}};
}

void add_samples(Json& object, const Kernel& kernel) {
  object["accesses"] = sparse(kernel, kernel.measured.accesses, access_of);
  PageRequests requests = html_requests(kernel);
  object["requests"] = sparse(kernel, requests.by_offset, std::identity());
  object["pictures"] = std::move(requests.pictures);
  object["branches"] = sparse(kernel, kernel.measured.branches, [](const profile::Branch& branch) {
    Json entry = Json::object();
    set_if_known(entry, "taken", branch.taken);
    set_if_known(entry, "divergent", branch.divergent);
    return entry;
  });
  std::map<std::string, std::vector<uint64_t>> stalls;
  for (const auto& [offset, reasons] : kernel.measured.stalls) {
    const int64_t index = index_at(kernel, offset);
    if (index < 0) continue;
    for (const auto& [reason, found] : reasons)
      stalls.try_emplace(reason, kernel.listing.instructions.size()).first->second[index] = found.samples;
  }
  object["stalls"] = stalls;
}

void add_advice_detail(Json& object, const Kernel& kernel, const profile::Advice& advice) {
  Json& busy = object["utilization"] = advice.utilization;
  // Counters are collected alone, so then there are no counts to go by.
  for (const auto& [unit, counter] :
       {std::pair("multiprocessors", "sm"), {"l1", "l1tex"}, {"l2", "lts"}, {"dram", "dram"}}) {
    const auto found =
        kernel.measured.counters.find(fmt::format("{}__throughput.avg.pct_of_peak_sustained_elapsed", counter));
    if (found != kernel.measured.counters.end()) busy.emplace(unit, found->second / 100);
  }
  object["pipeline"] = html_passages(pipeline_passages(kernel, false));
  object["live_registers"] = advice.live_registers;
  // For each reason, three numbers a blame: the step to the stalled instruction, how far back its cause is, and the
  // samples.
  std::map<std::string, std::vector<int64_t>> blames;
  std::map<std::string, int64_t> last_stalled;
  double all_blamed = 0;
  for (const profile::Blame& blame : advice.blames) all_blamed += blame.samples;
  for (const profile::Blame& blame : advice.blames) {
    if (blame.samples < smallest_blame * all_blamed) continue;
    const int64_t stalled = index_at(kernel, blame.stalled);
    const int64_t cause = index_at(kernel, blame.cause);
    const int64_t samples = std::llround(blame.samples);
    if (stalled < 0 || cause < 0 || stalled == cause || samples == 0) continue;
    std::vector<int64_t>& numbers = blames[blame.reason];
    numbers.insert(numbers.end(),
                   {stalled - std::exchange(last_stalled[blame.reason], stalled), stalled - cause, samples});
  }
  object["blames"] = blames;
}

void add_tools(Json& object, const Kernel& kernel) {
  const auto pair_of = [](const profile::Figure& figure) {
    return Json::array({figure.value, figure.out_of ? Json(*figure.out_of) : Json()});
  };
  for (const profile::ToolReport& report : kernel.measured.tools) {
    Json entry = {{"name", report.tool}, {"columns", Json::array()}, {"totals", Json::array()}};
    for (const profile::ToolColumn& one : report.columns)
      entry["columns"].push_back({{"name", one.name}, {"figures", sparse(kernel, one.by_offset, pair_of)}});
    for (const auto& [name, figure] : report.totals) entry["totals"].push_back(Json::array({name, pair_of(figure)}));
    object["tools"].push_back(std::move(entry));
  }
}

void add_launches(Json& object, const Kernel& kernel) {
  for (const char* key : {"configs", "launch_classes", "ranges"}) object[key] = Json::array();
  const auto add = [&](const char* key, const profile::Config& config) -> Json& {
    Json entry = launches_of(config.launches, config.estimated_total_ns());
    entry.update({{"grid", config.shape.grid},
                  {"block", config.shape.block},
                  {"dynamic_shared", config.shape.dynamic_shared_bytes}});
    if (config.occupancy) entry["occupancy"] = config.occupancy->theoretical;
    return object[key].emplace_back(std::move(entry));
  };
  for (const profile::Config& config : kernel.measured.configs) add("configs", config);
  for (const profile::LaunchClass& one : kernel.measured.classes) {
    Json& entry = add("launch_classes", one);
    if (one.advice && !one.advice->bound.empty()) entry["bound"] = one.advice->bound;
    profile::Counts total;
    for (const profile::Counts& counts : one.measured.counts) total += counts;
    if (one.measured.launches != 0) entry["issued"] = total.warps / one.measured.launches;
  }
  for (const profile::Range& range : kernel.measured.ranges)
    object["ranges"].push_back({{"names", range.names}, {"count", range.launches}, {"total", range.total_ns}});
}

}  // namespace
}  // namespace page

Json html_kernel_summary(const profile::Kernel& kernel) {
  const binary::Resources& resources = kernel.resources;
  Json object = {{"id", kernel.id},
                 {"name", kernel.name},
                 {"display_name", kernel.display_name},
                 {"arch", kernel.arch},
                 {"origin", kernel.origin},
                 {"listed", !kernel.listing.instructions.empty()},
                 {"cuda", kernel.is_cuda()},
                 {"shared", resources.static_shared_bytes},
                 {"collected", Json::object()},
                 {"findings", Json::array()}};
  if (resources.registers != 0) object["registers"] = resources.registers;
  set_if_known(object, "spill_room", resources.spill_bytes);
  set_if_known(object, "stack", resources.stack_bytes);
  set_if_known(object, "spill_stores", resources.spill_store_bytes);
  set_if_known(object, "spill_loads", resources.spill_load_bytes);
  set_if_known(object, "instructions", kernel.instruction_count);
  if (kernel.measured.launches) {
    // The page sets the time of one launch beside the counts, so both are of the first class.
    object.update(page::launches_of(
        kernel.measured.classes.empty() ? *kernel.measured.launches : kernel.measured.classes.front().launches,
        kernel.estimated_total_ns()));
    object["count"] = kernel.measured.launches->count;
    if (object.contains("time")) object["time"]["total_probed"] = has_probed_time(kernel);
  }
  for (const auto& [measurement, how] : kernel.measured.collected)
    object["collected"][measurement] = {{"status", how.status}, {"launches", how.launches}, {"reason", how.reason}};
  if (const profile::Config* config = kernel.main_launches(); config != nullptr && config->occupancy)
    object["occupancy"] = config->occupancy->theoretical;
  profile::Counts total;
  for (const profile::Instruction& one : kernel.listing.instructions) total += one.counts.value_or(profile::Counts());
  if (total.warps != 0 && kernel.simd_width > 1)
    object["lanes_busy"] = static_cast<double>(total.lanes) / static_cast<double>(total.warps * kernel.simd_width);
  if (kernel.advice) page::add_advice_summary(object, kernel, *kernel.advice);
  return object;
}

Json html_kernel_detail(const profile::Profile& profile, const profile::Kernel& kernel, const View& view,
                        const PageFiles& files) {
  Json object = {{"counters", kernel.measured.counters},
                 {"simd_width", kernel.simd_width},
                 {"missing", html_missing(profile, kernel)}};
  add_html_flow(object, kernel);
  page::add_launches(object, kernel);
  page::add_occupancy(object, kernel);
  page::add_listing(object, kernel);
  page::add_locations(object, kernel, view.user_code, files);
  page::add_counts(object, kernel);
  page::add_samples(object, kernel);
  page::add_tools(object, kernel);
  const profile::Advice none;
  page::add_advice_detail(object, kernel, kernel.advice ? *kernel.advice : none);
  return object;
}

}  // namespace warpsight::formats
