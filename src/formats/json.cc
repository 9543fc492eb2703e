// docs/schema.json describes these documents. A key that was not measured is left out.
#include "formats/json.h"

#include "formats/json_advice.h"
#include "formats/program.h"
#include "formats/text/counters.h"
#include "formats/text/ranks.h"
#include "formats/text/timelines.h"
#include "formats/tool_figures.h"
#include "formats/view.h"
#include "profile/classes.h"
#include "profile/libraries.h"

namespace warpsight::formats {
namespace {

constexpr int schema_version = 1;
constexpr int json_indent = 2;

void set_counts(Json& object, const std::optional<profile::Counts>& counts) {
  if (!counts) return;
  object["warps"] = counts->warps;
  object["lanes"] = counts->lanes;
  object["lanes_on"] = counts->lanes_on;
}

void set_traffic(Json& object, const profile::Traffics& traffics) {
  for (size_t kind = 0; const std::optional<profile::Traffic>& traffic : traffics) {
    const std::string name(profile::traffic_names.at(kind++));
    if (!traffic) continue;
    object[name] = traffic->actual;
    object["ideal_" + name] = traffic->ideal;
  }
}

void set_work(Json& object, profile::WorkDone done, bool with_zeros) {
  for (const auto& [unit, key, parts_key] : {std::tuple("flops", "flops", "flops_by_precision"),
                                             {"integer_ops", "integer_ops", "integer_ops_by_kind"},
                                             {"bytes", "bytes_requested", "bytes_requested_by_space"}}) {
    if (!with_zeros && done[unit].empty()) continue;
    set_if_known(object, key, profile::total_of(done, unit));
    Json& parts = object[parts_key] = Json::object();
    for (const auto& [kind, amount] : done[unit]) parts[std::string(kind)] = amount;
  }
}

void set_measurements(Json& object, const profile::Kernel& kernel, const profile::Instruction& instruction) {
  if (!instruction.counts) return;
  set_counts(object, instruction.counts);
  if (const profile::Branch* branch = profile::entry_at(kernel.measured.branches, instruction.offset)) {
    set_if_known(object, "taken", branch->taken);
    set_if_known(object, "divergent", branch->divergent);
  }
  profile::WorkDone work;
  profile::add_work(kernel, instruction.offset, *instruction.counts, work);
  profile::add_moved(profile::entry_at(kernel.measured.accesses, instruction.offset), work);
  set_work(object, std::move(work), false);
  if (const profile::Access* access = profile::entry_at(kernel.measured.accesses, instruction.offset)) {
    set_traffic(object, access->traffic);
    set_if_known(object, "lane_stride", access->lane_stride);
    set_if_known(object, "lanes_per_address", access->lanes_per_address);
    set_if_known(object, "table_bytes", access->table_bytes);
    if (access->array) object["array"] = {{"number", access->array->number}, {"bytes", access->array->bytes}};
    if (access->moved && access->moved->delivered != access->moved->bytes)
      object["delivered_bytes"] = access->moved->delivered;
    object["address_samples"] = access->samples;
  }
}

void set_place(Json& object, const std::optional<profile::Place>& place) {
  if (!place) return;
  object["file"] = place->file;
  object["line"] = place->line;
}

Json with_sum(Json object, const profile::Sum& sum) {
  object["instruction_count"] = sum.instructions;
  set_counts(object, sum.counts);
  set_traffic(object, sum.traffic);
  return object;
}

Json describe(const profile::Timing& time, bool probed) {
  return {{"launches", time.launches}, {"total_ns", time.total_ns}, {"median_ns", time.median_ns},
          {"min_ns", time.min_ns},     {"max_ns", time.max_ns},     {"probed", probed}};
}

void set_launches(Json& object, const profile::Launches& launches) {
  object["launches"] = launches.count;
  if (const std::optional<profile::Timing>& time = launches.best_timing())
    object["time"] = describe(*time, !launches.untouched);
  if (launches.probed) object["probed_time"] = describe(*launches.probed, true);
}

Json describe(const binary::Resources& resources) {
  Json object = {{"registers", resources.registers},
                 {"static_shared_bytes", resources.static_shared_bytes},
                 {"reserved_shared_bytes", resources.reserved_shared_bytes}};
  set_if_known(object, "stack_bytes", resources.stack_bytes);
  set_if_known(object, "spill_store_bytes", resources.spill_store_bytes);
  set_if_known(object, "spill_load_bytes", resources.spill_load_bytes);
  set_if_known(object, "spill_bytes", resources.spill_bytes);
  return object;
}

Json describe(const profile::Config& config) {
  Json object = {{"grid", config.shape.grid},
                 {"block", config.shape.block},
                 {"dynamic_shared_bytes", config.shape.dynamic_shared_bytes}};
  set_launches(object, config.launches);
  if (config.occupancy) {
    object["occupancy"] = {{"theoretical", config.occupancy->theoretical},
                           {"limiter", config.occupancy->limiter},
                           {"blocks_per_sm", config.occupancy->blocks_per_sm}};
  }
  return object;
}

Json describe(const profile::Kernel& kernel, const profile::LaunchClass& launches) {
  Json object = describe(static_cast<const profile::Config&>(launches));
  if (launches.launches.best_timing()) object["estimated_total_ns"] = launches.estimated_total_ns();
  if (launches.multiprocessors != 0) object["multiprocessors"] = launches.multiprocessors;
  add_advice(object, {.advice = launches.advice});
  for (const char* of_the_kernel :
       {"findings", "unexplained_speedup", "measured_speedup", "tiling", "tensor_time", "roles"})
    object.erase(of_the_kernel);
  if (const std::string why = profile::why_no_verdict(kernel, launches); !why.empty()) object["no_verdict"] = why;
  const profile::Measured& measured = launches.measured;
  if (measured.counts.empty()) return object;
  profile::Sum sum;
  profile::WorkDone work;
  for (size_t index = 0; const profile::Counts& counts : measured.counts) {
    const uint32_t offset = kernel.listing.instructions[index++].offset;
    sum.add({.offset = offset, .counts = counts}, profile::entry_at(measured.accesses, offset));
    profile::add_work(kernel, offset, counts, work);
    profile::add_moved(profile::entry_at(measured.accesses, offset), work);
  }
  object["counted_launches"] = measured.launches;
  set_counts(object["totals"], sum.counts);
  set_work(object["totals"], std::move(work), true);
  set_traffic(object["totals"], sum.traffic);
  return object;
}

void add_measurements(Json& object, const profile::Kernel& kernel, const profile::Launches& launches) {
  set_launches(object, launches);
  if (launches.best_timing()) object["estimated_total_ns"] = kernel.estimated_total_ns();
  Json& configs = object["configs"] = Json::array();
  for (const profile::Config& config : kernel.measured.configs) configs.push_back(describe(config));
  for (const profile::LaunchClass& one : kernel.measured.classes) object["classes"].push_back(describe(kernel, one));
  if (!kernel.measured.classes.empty() && object["classes"][0].contains("no_verdict"))
    object["no_verdict"] = object["classes"][0]["no_verdict"];
  for (const profile::Range& range : kernel.measured.ranges)
    object["ranges"].push_back(
        {{"names", range.names}, {"launches", range.launches}, {"estimated_total_ns", range.total_ns}});
  Json& collected = object["collected"] = Json::object();
  for (const auto& [measurement, collection] : kernel.measured.collected) {
    Json& entry = collected[measurement] = {{"status", collection.status}, {"launches", collection.launches}};
    if (!collection.reason.empty()) entry["reason"] = collection.reason;
  }
}

void add_rollups(Json& object, const profile::Kernel& kernel, const profile::Rollup& rollup) {
  if (rollup.total.counts) {
    set_counts(object["totals"], rollup.total.counts);
    set_work(object["totals"], rollup.work, true);
    set_traffic(object["totals"], rollup.total.traffic);
  }
  Json blocks = Json::array();
  for (const profile::BlockSum& block : rollup.blocks) {
    Json& entry = blocks.emplace_back(with_sum({{"offset", block.offset}}, block.sum));
    set_if_known(entry, "loop", block.loop);
    if (block.entries) set_counts(entry["entries"], block.entries);
  }
  Json loops = Json::array();
  for (size_t index = 0; index < rollup.loops.size(); ++index) {
    const profile::LoopSum& loop = rollup.loops[index];
    Json& entry = loops.emplace_back(
        with_sum({{"offset", kernel.listing.loops[index].header_offset}, {"depth", loop.depth}}, loop.sum));
    set_if_known(entry, "parent", kernel.listing.loops[index].parent);
    set_place(entry, loop.place);
    if (loop.iterations) set_counts(entry["iterations"], loop.iterations);
    entry["timing_dependent"] = kernel.listing.loops[index].timing_dependent;
  }
  Json lines = Json::array();
  for (const auto& [place, sum] : rollup.lines) {
    Json& entry = lines.emplace_back(with_sum({{"file", place.file}, {"line", place.line}}, sum));
    set_if_known(entry, "live_registers", sum.live_registers);
  }
  Json classes = Json::array();
  for (const auto& [name, sum] : rollup.opcode_classes) classes.push_back(with_sum({{"class", name}}, sum));
  object["blocks"] = std::move(blocks);
  object["loops"] = std::move(loops);
  object["lines"] = std::move(lines);
  object["opcode_classes"] = std::move(classes);
}

Json describe_instructions(const profile::Kernel& kernel, const profile::Rollup& rollup, const View& view) {
  Json instructions = Json::array();
  for (const profile::Instruction& instruction : kernel.listing.instructions) {
    if (!view.lists(kernel, instruction)) continue;
    Json entry = {{"offset", instruction.offset},
                  {"text", instruction.text},
                  {"class", name_of(instruction.opcode_class)},
                  {"block", instruction.block}};
    set_if_known(entry, "loop", instruction.loop);
    if (const auto routine = kernel.listing.routines.find(instruction.offset);
        routine != kernel.listing.routines.end()) {
      entry["starts_function"] = routine->second;
    }
    set_place(entry, rollup.place_of(instruction));
    if (instruction.location && kernel.listing.locations[*instruction.location].size() > 1) {
      Json& stack = entry["inline_stack"];
      for (const binary::SourceFrame& frame : kernel.listing.locations[*instruction.location]) {
        stack.push_back({{"file", frame.file}, {"line", frame.line}, {"function", frame.function}});
      }
    }
    set_measurements(entry, kernel, instruction);
    add_advice_on_instruction(entry, kernel, &instruction - kernel.listing.instructions.data());
    instructions.push_back(std::move(entry));
  }
  return instructions;
}

Json describe(const profile::Slice& slice, const profile::Kernel& kernel, const View& view) {
  Json object;
  set_if_known(object, "launch", slice.launch);
  set_if_known(object, "sm", slice.sm);
  set_counts(object, profile::total_of(slice));
  for (size_t index = 0; view.instructions && index < slice.counts.size(); ++index) {
    if (view.lists(kernel, kernel.listing.instructions[index]))
      set_counts(object["instructions"].emplace_back(Json{{"offset", kernel.listing.instructions[index].offset}}),
                 slice.counts[index]);
  }
  return object;
}

Json describe(const profile::Kernel& kernel, const profile::Profile& profile, const View& view) {
  Json object = {
      {"id", kernel.id}, {"name", kernel.name}, {"display_name", kernel.display_name}, {"arch", kernel.arch}};
  if (!kernel.origin.empty()) object["origin"] = kernel.origin;
  const std::string_view library = profile::library_of(kernel, profile, view.user_code);
  object["editable"] = library.empty();
  if (!library.empty()) object["library"] = library;
  if (kernel.compiled_from_ptx) object["compiled_from_ptx"] = true;
  object["resources"] = describe(kernel.resources);
  if (!kernel.is_cuda() && kernel.simd_width != 0) object["simd_width"] = kernel.simd_width;
  if (!kernel.is_cuda() && kernel.resources.registers == 0) object["resources"].erase("registers");
  set_if_known(object, "instruction_count", kernel.instruction_count);
  if (kernel.measured.launches) add_measurements(object, kernel, *kernel.measured.launches);
  if (const auto& block = kernel.listing.declared.required_block) {
    object["block_threads"] = (*block)[0] * (*block)[1] * (*block)[2];
  } else {
    set_if_known(object, "block_threads", kernel.listing.declared.max_threads);
  }
  add_advice(object, kernel);
  add_callers_json(object, kernel, profile, view);
  add_ranks_json(object, kernel);
  add_counters_json(object, kernel);
  add_timelines_json(object, kernel);
  add_tools_json(object, kernel, view);
  if (kernel.listing.instructions.empty()) return object;
  const profile::Rollup rollup = profile::roll_up(kernel, view.user_code);
  add_rollups(object, kernel, rollup);
  if (view.instructions) object["instructions"] = describe_instructions(kernel, rollup, view);
  for (const profile::Slice& slice : kernel.measured.slices) object["slices"].push_back(describe(slice, kernel, view));
  return object;
}

Json describe(const profile::Run& run) {
  Json devices = Json::array();
  for (const profile::Device& device : run.devices) {
    devices.push_back({{"name", device.name}, {"arch", device.arch}, {"multiprocessors", device.multiprocessors}});
  }
  return {{"command", run.command},
          {"exit_status", run.exit_status},
          {"driver_version", run.driver_version},
          {"cupti_version", run.cupti_version},
          {"devices", devices}};
}

}  // namespace

Json new_document(std::string_view kind, bool complete, std::span<const profile::Diagnostic> diagnostics) {
  Json document = {{"schema", schema_version},
                   {"kind", kind},
                   {"version", WARPSIGHT_VERSION},
                   {"status", complete ? "complete" : "partial"},
                   {"diagnostics", Json::array()}};
  for (const auto& [code, message] : diagnostics)
    document["diagnostics"].push_back({{"code", code}, {"message", message}});
  return document;
}

std::string dump(const Json& value) { return value.dump(json_indent, ' ', false, Json::error_handler_t::replace); }

std::string json_report(const profile::Profile& profile, const View& view) {
  Json document = new_document(view.kind, profile.complete, profile.diagnostics);
  if (profile.run) add_processes_json(document["run"] = describe(*profile.run), profile);
  for (const profile::PtxModule& ptx : profile.ptx) {
    document["ptx"].push_back(
        {{"origin", ptx.origin}, {"arch", ptx.arch}, {"kernels", ptx.kernels}, {"compiled", ptx.compiled}});
  }
  if (!profile.rules.empty()) document["rules"] = profile.rules;
  if (profile.program) document["program"] = program_json(*profile.program);
  if (view.groups_kernels()) document["groups"] = time_groups_json(profile, view.by, view);
  document["kernels_omitted"] = profile.kernels.size() - view.kernels_of(profile).size();

  // The kernels are written one by one: as a tree, they would take many times the memory of their text.
  std::string text = dump(document);
  text.replace(text.rfind('\n'), text.npos, ",\n  \"kernels\": [");
  const char* separator = "";
  for (const profile::Kernel& kernel : view.kernels_of(profile)) {
    text += std::exchange(separator, ",");
    for (const char character : "\n" + dump(describe(kernel, profile, view))) {
      text += character;
      if (character == '\n') text.append(size_t{2} * json_indent, ' ');
    }
  }
  text += "\n  ]\n}\n";
  return text;
}

std::string json_checkup(std::span<const profile::Check> checks) {
  Json document = new_document("doctor", true, {});
  for (const profile::Check& check : checks) {
    Json& entry =
        document["checks"].emplace_back(Json{{"name", check.name}, {"status", check.status}, {"detail", check.detail}});
    if (!check.remedy.empty()) entry["remedy"] = check.remedy;
  }
  return dump(document) + "\n";
}

}  // namespace warpsight::formats
