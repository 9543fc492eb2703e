#include "formats/text/kernel.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.h"

#include "formats/pipeline.h"
#include "formats/text/classes.h"
#include "formats/text/counters.h"
#include "formats/text/timelines.h"
#include "formats/tool_figures.h"
#include "profile/classes.h"

namespace warpsight::formats {
namespace {

constexpr size_t indent = 2;
constexpr size_t hot_spot_rows = 3;
constexpr size_t usual_rows = 5;
constexpr size_t all_rows = ~size_t{0};

struct Group {
  std::string name;
  profile::Sum sum;
  std::optional<profile::Counts> runs;
  std::optional<profile::Place> place;
};

std::string spaced(std::string name) {
  std::ranges::replace(name, '_', ' ');
  return name;
}

std::string loop_name(std::optional<uint32_t> loop) { return loop ? fmt::format("L{}", *loop) : ""; }

std::vector<Group> groups_of(const profile::Kernel& kernel, const profile::Rollup& rollup, Grouping by) {
  std::vector<Group> groups;
  if (by == Grouping::block) {
    for (const profile::BlockSum& block : rollup.blocks) {
      groups.push_back({fmt::format("{:#06x} {}", block.offset, loop_name(block.loop)), block.sum, block.entries});
    }
  } else if (by == Grouping::loop) {
    for (uint32_t index = 0; index < rollup.loops.size(); ++index) {
      const profile::Loop& loop = kernel.listing.loops[index];
      const profile::LoopSum& sum = rollup.loops[index];
      groups.push_back(
          {fmt::format("{}{} at {}{}", loop_name(index), loop.parent ? " in " + loop_name(loop.parent) : "",
                       sum.place ? short_place(*sum.place) : fmt::format("{:#06x}", loop.header_offset),
                       loop.timing_dependent ? " (depends on timing)" : ""),
           sum.sum, sum.iterations, sum.place});
    }
  } else if (by == Grouping::line) {
    for (const auto& [place, sum] : rollup.lines) groups.push_back({short_place(place), sum, std::nullopt, place});
  } else {
    for (const auto& [name, sum] : rollup.opcode_classes) groups.push_back({spaced(std::string(name)), sum});
  }
  return groups;
}

// Issued instructions where they were counted, and else the instructions in the code.
uint64_t weight_of(const profile::Sum& sum) { return sum.counts ? sum.counts->warps : sum.instructions; }

// Empty where there is no traffic.
std::string against_ideal(const std::optional<profile::Traffic>& traffic) {
  if (!traffic || traffic->ideal == 0) return "";
  return fmt::format("{} ({:.1f}x)", grouped(traffic->actual),
                     static_cast<double>(traffic->actual) / static_cast<double>(traffic->ideal));
}

void end_with_count_of_rest(Table& table, size_t rows, size_t most_rows) {
  if (rows > most_rows) table.add_line(fmt::format("and {} more", rows - most_rows));
}

}  // namespace

std::string KernelText::grouped_table(Grouping by, size_t most_rows) const {
  std::vector<Group> groups = groups_of(kernel_, rollup_, by);
  if (most_rows != all_rows) std::erase_if(groups, [](const Group& group) { return weight_of(group.sum) == 0; });
  if (groups.empty()) return "";
  std::ranges::stable_sort(groups, std::greater(), [](const Group& group) { return weight_of(group.sum); });
  constexpr std::array headings = {"", "block", "loop", "line", "opcode class"};
  Table table({headings.at(static_cast<size_t>(by)), ">instructions", ">issued", ">share", ">lanes busy",
               by == Grouping::loop ? ">iterations" : ">entries", ">sectors", ">wavefronts", ">live regs", "source"});
  for (const Group& group : std::span(groups).first(std::min(most_rows, groups.size()))) {
    table.add_row({group.name, grouped(group.sum.instructions),
                   group.sum.counts ? grouped(group.sum.counts->warps) : "",
                   percent(static_cast<double>(weight_of(group.sum)), static_cast<double>(weight_of(rollup_.total))),
                   lanes_busy(kernel_, group.sum.counts), group.runs ? grouped(group.runs->warps) : "",
                   against_ideal(group.sum.traffic[profile::global_sectors]),
                   against_ideal(group.sum.traffic[profile::shared_wavefronts]),
                   group.sum.live_registers && most_rows != hot_spot_rows ? grouped(*group.sum.live_registers) : "",
                   group.place ? sources_.text_at(*group.place) : ""});
  }
  if (most_rows != hot_spot_rows) end_with_count_of_rest(table, groups.size(), most_rows);
  return table.render(indent);
}

std::string KernelText::unexplained() const {
  if (!kernel_.advice || !kernel_.advice->unexplained_speedup) return "";
  return fmt::format(
      "  no finding explains why it is far from the peaks of its arithmetic and of DRAM; at most {:.1f}x could be "
      "gained\n",
      *kernel_.advice->unexplained_speedup);
}

std::string KernelText::hot_spots() const {
  if (!rollup_.total.counts) return "";
  const std::string table = grouped_table(rollup_.lines.empty() ? Grouping::loop : Grouping::line, hot_spot_rows);
  const std::string room = unexplained();
  return table.empty()
             ? ""
             : fmt::format("\n{}\n{}{}{}", printable(kernel_.display_name), room, room.empty() ? "" : stalls(), table);
}

std::string KernelText::facts() const {
  std::string text = fmt::format("\n{}  ({}, id:{})\n", printable(kernel_.display_name), kernel_.arch, kernel_.id);
  if (!kernel_.is_cuda() && kernel_.simd_width > 1) text += fmt::format("  SIMD width: {}\n", kernel_.simd_width);
  if (const uint32_t bytes = kernel_.resources.spill_bytes.value_or(0); bytes != 0)
    text += fmt::format("  spills take {} bytes for each thread\n", grouped(bytes));
  text += verdict();
  if (const std::string why =
          kernel_.measured.classes.empty() ? "" : profile::why_no_verdict(kernel_, kernel_.measured.classes.front());
      !why.empty())
    text += fmt::format("  no verdict: {}\n", printable(why));
  if (kernel_.compiled_from_ptx)
    text += "  compiled from PTX by ptxas; the driver's own compiler may give other code\n";
  for (const auto& [measurement, collection] : kernel_.measured.collected) {
    // These rest on the counts, and are missing for the same reason.
    if ((measurement == "memory" || measurement.starts_with("per_")) && !rollup_.total.counts) continue;
    const std::string name = spaced(printable(measurement));
    if (collection.status == "skipped") {
      text += fmt::format("  {}: none; {}\n", name, printable(collection.reason));
      continue;
    }
    text += fmt::format("  {}: {}, over {} of {}{}\n", name, printable(collection.status), collection.launches,
                        counted(kernel_.measured.launches.value_or(profile::Launches()).count, "launch"),
                        collection.reason.empty() ? "" : "; " + printable(collection.reason));
  }
  if (const std::optional<profile::Counts>& counts = rollup_.total.counts) {
    text += fmt::format("  warps issued {} instructions, with {} active lanes in all\n", grouped(counts->warps),
                        grouped(counts->lanes));
  }
  for (const auto& [unit, amounts] : rollup_.work) {
    std::vector<std::string> parts;
    for (const auto& [kind, amount] : amounts) {
      if (amount != 0) parts.push_back(fmt::format("{} {}", grouped(amount), spaced(std::string(kind))));
    }
    const std::string_view name = unit == "flops"   ? "FLOPs"
                                  : unit == "bytes" ? "bytes requested"
                                                    : "integer operations";
    if (!parts.empty()) text += printable(fmt::format("  {}: {}", name, fmt::join(parts, ", "))) + "\n";
  }
  if (rollup_.work.contains(profile::uncounted_work))
    text += "  its products in tensor memory are not counted, since their size is not in the code\n";
  return text;
}

std::string KernelText::shapes() const {
  if (kernel_.measured.configs.empty()) return "";
  Table table({"grid", "block", ">dynamic shared", ">launches", ">median", ">min", ">max", ">occupancy", "limited by"});
  for (const profile::Config& config :
       std::span(kernel_.measured.configs).first(std::min(usual_rows, kernel_.measured.configs.size()))) {
    const std::optional<profile::Timing>& time = config.launches.best_timing();
    const auto shown = [&](uint64_t profile::Timing::* figure) {
      return time ? (config.launches.untouched ? "" : "<") + duration(*time.*figure) : "";
    };
    table.add_row({dimensions(config.shape.grid), dimensions(config.shape.block),
                   config.shape.dynamic_shared_bytes == 0 ? "" : grouped(config.shape.dynamic_shared_bytes),
                   grouped(config.launches.count), shown(&profile::Timing::median_ns), shown(&profile::Timing::min_ns),
                   shown(&profile::Timing::max_ns), config.occupancy ? percent(config.occupancy->theoretical, 1) : "",
                   config.occupancy ? spaced(config.occupancy->limiter) : ""});
  }
  end_with_count_of_rest(table, kernel_.measured.configs.size(), usual_rows);
  return table.render(indent);
}

std::string KernelText::ranges() const {
  if (kernel_.measured.ranges.empty()) return "";
  Table table({">launches", ">time", "in NVTX range"});
  for (const profile::Range& range :
       std::span(kernel_.measured.ranges).first(std::min(usual_rows, kernel_.measured.ranges.size())))
    table.add_row(
        {grouped(range.launches), duration(range.total_ns), fmt::format("{}", fmt::join(range.names, " > "))});
  end_with_count_of_rest(table, kernel_.measured.ranges.size(), usual_rows);
  return table.render(indent);
}

std::string KernelText::slices(size_t most_rows) const {
  if (kernel_.measured.slices.empty()) return "";
  Table table({">launch", ">SM", ">issued", ">lanes", ">lanes busy"});
  for (const profile::Slice& slice :
       std::span(kernel_.measured.slices).first(std::min(most_rows, kernel_.measured.slices.size()))) {
    const profile::Counts total = profile::total_of(slice);
    table.add_row({slice.launch ? grouped(*slice.launch) : "", slice.sm ? grouped(*slice.sm) : "", grouped(total.warps),
                   grouped(total.lanes), lanes_busy(kernel_, total)});
  }
  if (kernel_.measured.slices.size() > most_rows)
    table.add_line(fmt::format("and {} more; --by slice shows all", kernel_.measured.slices.size() - most_rows));
  return table.render(indent);
}

std::vector<std::string> KernelText::remarks_on(const profile::Instruction& instruction) const {
  if (!instruction.counts || instruction.counts->warps == 0) return {};
  const auto [warps, lanes, lanes_on] = *instruction.counts;
  const auto share = [](uint64_t part, uint64_t whole) {
    return percent(static_cast<double>(part), static_cast<double>(whole));
  };
  std::vector<std::string> remarks;
  const profile::Branch* branch = profile::entry_at(kernel_.measured.branches, instruction.offset);
  if (branch == nullptr && lanes_on != lanes) remarks.push_back("on in " + share(lanes_on, lanes));
  if (branch != nullptr && branch->taken && branch->taken != lanes)
    remarks.push_back("taken by " + share(*branch->taken, lanes));
  if (branch != nullptr && branch->divergent && branch->divergent != 0)
    remarks.push_back("diverges in " + share(*branch->divergent, warps));
  if (const profile::Access* access = profile::entry_at(kernel_.measured.accesses, instruction.offset)) {
    for (size_t kind = 0; kind < access->traffic.size(); ++kind) {
      const std::string traffic = against_ideal(access->traffic[kind]);
      if (!traffic.empty()) remarks.push_back(spaced(fmt::format("{} {}", profile::traffic_names.at(kind), traffic)));
    }
    if (access->moved && access->moved->bytes != 0) remarks.push_back(grouped(access->moved->bytes) + " bytes");
    if (access->lane_stride) remarks.push_back(fmt::format("stride {}", *access->lane_stride));
    if (access->lanes_per_address)
      remarks.push_back(fmt::format("{:.1f} lanes an address", *access->lanes_per_address));
  }
  return remarks;
}

void KernelText::add_source_lines(Table& table, const profile::Instruction& instruction) const {
  if (!instruction.location) return;
  const binary::InlineChain& chain = kernel_.listing.locations[*instruction.location];
  for (auto frame = chain.rbegin(); frame != chain.rend(); ++frame) {
    const profile::Place place{frame->file, frame->line};
    const std::string inlined =
        frame == chain.rbegin() ? ""
                                : fmt::format("{:>{}} {}, ", ">", 2 * (frame - chain.rbegin()) - 1, frame->function);
    table.add_line(fmt::format("// {}{}  {}", inlined, short_place(place), sources_.text_at(place)));
  }
}

std::string KernelText::listing() const {
  Table table({"offset", ">warps", ">lanes", ">busy", ">samples", ">live", "loop", "instruction"});
  const profile::Instruction* previous = nullptr;
  for (const profile::Instruction& one : kernel_.listing.instructions) {
    if (!view_.lists(kernel_, one)) continue;
    if (previous != nullptr && previous->block != one.block) table.add_line("");
    if (const auto routine = kernel_.listing.routines.find(one.offset); routine != kernel_.listing.routines.end())
      table.add_line(routine->second + ":");
    if (previous == nullptr || previous->location != one.location) add_source_lines(table, one);
    std::vector<std::string> remarks = remarks_on(one);
    std::ranges::move(advice_on(one), std::back_inserter(remarks));
    std::ranges::move(tool_remarks(kernel_, one.offset), std::back_inserter(remarks));
    uint64_t samples = 0;
    if (const profile::Stalls* stalls = profile::entry_at(kernel_.measured.stalls, one.offset)) {
      for (const auto& [reason, stall] : *stalls) samples += stall.samples;
    }
    const size_t index = &one - kernel_.listing.instructions.data();
    const bool has_pressure = kernel_.advice && index < kernel_.advice->live_registers.size();
    table.add_row({fmt::format("{:#06x}", one.offset), one.counts ? grouped(one.counts->warps) : "",
                   one.counts ? grouped(one.counts->lanes) : "", lanes_busy(kernel_, one.counts),
                   samples == 0 ? "" : grouped(samples),
                   has_pressure ? grouped(kernel_.advice->live_registers[index]) : "", loop_name(one.loop),
                   remarks.empty() ? one.text : fmt::format("{}  // {}", one.text, fmt::join(remarks, "; "))});
    previous = &one;
  }
  return previous == nullptr ? "" : table.render(indent);
}

std::string KernelText::details() const {
  std::vector<std::string> tables = {classes_text(kernel_, 2 * usual_rows),
                                     shapes(),
                                     ranges(),
                                     stalls(),
                                     counters_text(kernel_),
                                     timeline_text(kernel_, view_.every_sm ? all_rows : usual_rows)};
  std::string pipeline;
  const std::string unindented = text_of(pipeline_passages(kernel_, view_.by == Grouping::role));
  for (const std::string_view line : split(trim(unindented), '\n'))
    pipeline += line.empty() ? "\n" : fmt::format("{:{}}{}\n", "", indent, line);
  tables.insert(tables.begin(), unindented.empty() ? "" : pipeline);
  if (view_.by == Grouping::role) {
    if (unindented.empty()) tables.emplace_back("  its warps have no roles, or it was not counted\n");
  } else if (view_.by == Grouping::slice) {
    tables.push_back(slices(all_rows));
  } else if (view_.by != Grouping::none) {
    tables.push_back(grouped_table(view_.by, all_rows));
  } else if (!view_.lines) {
    for (const Grouping by : {Grouping::loop, Grouping::line, Grouping::opcode_class})
      tables.push_back(grouped_table(by, usual_rows));
    tables.push_back(slices(usual_rows));
  }
  tables.push_back(tools_text(kernel_, view_, sources_, all_rows));
  if (view_.instructions) tables.push_back(listing());
  std::string text = facts() + unexplained();
  for (const std::string& table : tables) text += table.empty() ? "" : "\n" + table;
  return text;
}

}  // namespace warpsight::formats
