// One table: a row for each kernel or, if asked, for each instruction, block, loop, line or opcode class.
// A cell that was not measured is empty.
#include "base/text.h"
#include "report/view.h"

namespace warpsight::report {
namespace {

using profile::Kernel;

class CsvWriter {
 public:
  std::string text;

  template <class... Cells>
  void row(const Cells&... cells) {
    (add(cells), ...);
    text.back() = '\n';
  }

 private:
  void add(std::string_view cell) {
    // A spreadsheet would run a cell that starts like a formula.
    const std::string_view guard = cell.find_first_of("=+-@\t\r") == 0 ? "'" : "";
    const std::string_view quote = cell.find_first_of(",\"\r\n") == std::string_view::npos ? "" : "\"";
    text.append(quote).append(guard);
    for (const char character : cell) text.append(character == '"' ? 2 : 1, character);
    text.append(quote).append(",");
  }
  template <class T>
    requires std::is_arithmetic_v<T>
  void add(T number) {
    text += fmt::format("{},", number);
  }
  template <class T>
  void add(const std::optional<T>& value) {
    value ? add(*value) : add("");
  }
  void add(const std::optional<profile::Counts>& counts) {
    text += counts ? fmt::format("{},{},", counts->warps, counts->lanes) : ",,";
  }
  void add(const std::optional<profile::Place>& place) {
    add(place ? place->file : "");
    add(place ? std::optional(place->line) : std::nullopt);
  }
  void add(const profile::Sum& sum) {
    add(sum.instructions);
    add(sum.counts);
  }
  void add(const Kernel& kernel) {
    add(kernel.id);
    add(kernel.display_name);
    add(kernel.arch);
  }
  void add(const std::optional<profile::Launches>& launches) {
    add(launches ? std::optional(launches->count) : std::nullopt);
    const std::optional<profile::Timing> time = launches ? launches->best_timing() : std::nullopt;
    text += !time ? ",,,,,,"
                  : fmt::format("{},{},{},{},{},{},", time->launches, time->total_ns, time->median_ns, time->min_ns,
                                time->max_ns, !(launches && launches->untouched));
  }
};

std::string_view header_of(const View& view) {
  switch (view.by) {
    case Grouping::block: return "offset,loop,entry_warps,entry_lanes,instruction_count,warps,lanes";
    case Grouping::loop:
      return "loop,offset,parent,depth,file,line,timing_dependent,iteration_warps,iteration_lanes,instruction_count,"
             "warps,lanes";
    case Grouping::line: return "file,line,instruction_count,warps,lanes";
    case Grouping::opcode_class: return "class,instruction_count,warps,lanes";
    case Grouping::none: break;
  }
  if (view.instructions) return "offset,guard,text,class,block,loop,file,line,warps,lanes";
  return "name,registers,static_shared_bytes,stack_bytes,spill_store_bytes,spill_load_bytes,instruction_count,launches,"
         "timed_launches,total_ns,median_ns,min_ns,max_ns,probed,occupancy,limiter,counts_status,counted_launches,"
         "warps,lanes,"
         "counts_reason";
}

void add_kernel(CsvWriter& csv, const Kernel& kernel, const profile::Rollup& rollup) {
  const binary::Resources& has = kernel.resources;
  const std::optional<device::Occupancy> occupancy =
      kernel.configs.empty() ? std::nullopt : kernel.configs.front().occupancy;
  const auto found = kernel.collected.find("counts");
  const profile::Collection counts = found == kernel.collected.end() ? profile::Collection() : found->second;
  csv.row(kernel, kernel.name, has.registers, has.static_shared_bytes, has.stack_bytes, has.spill_store_bytes,
          has.spill_load_bytes, kernel.instruction_count, kernel.launches,
          occupancy ? std::optional(occupancy->theoretical) : std::nullopt, occupancy ? occupancy->limiter : "",
          counts.status, counts.status.empty() ? std::nullopt : std::optional(counts.launches), rollup.total.counts,
          counts.reason);
}

// The guard has a column of its own, because a cell must not start with its "@".
void add_instructions(CsvWriter& csv, const Kernel& kernel, const profile::Rollup& rollup, const View& view) {
  for (const profile::Instruction& one : kernel.instructions) {
    if (!view.lists(kernel, one)) continue;
    const std::string_view text = one.text;
    const size_t guard_size = text.starts_with('@') ? std::min(text.find(' '), text.size()) : 0;
    csv.row(kernel, one.offset, guard_size == 0 ? "" : text.substr(1, guard_size - 1), trim(text.substr(guard_size)),
            one.opcode_class, one.block, one.loop, rollup.place_of(one), one.counts);
  }
}

void add_rows(CsvWriter& csv, const Kernel& kernel, const View& view) {
  const profile::Rollup rollup = profile::roll_up(kernel, view.user_code);
  switch (view.by) {
    case Grouping::none:
      return view.instructions ? add_instructions(csv, kernel, rollup, view) : add_kernel(csv, kernel, rollup);
    case Grouping::block:
      for (const profile::BlockSum& block : rollup.blocks)
        csv.row(kernel, block.offset, block.loop, block.entries, block.sum);
      return;
    case Grouping::loop:
      for (size_t index = 0; index < rollup.loops.size(); ++index) {
        const profile::LoopSum& loop = rollup.loops[index];
        csv.row(kernel, index, kernel.loops[index].header_offset, kernel.loops[index].parent, loop.depth, loop.place,
                kernel.loops[index].timing_dependent, loop.iterations, loop.sum);
      }
      return;
    case Grouping::line:
      for (const auto& [place, sum] : rollup.lines) csv.row(kernel, place.file, place.line, sum);
      return;
    case Grouping::opcode_class:
      for (const auto& [name, sum] : rollup.opcode_classes) csv.row(kernel, name, sum);
  }
}

}  // namespace

std::string csv_report(const profile::Profile& profile, const View& view) {
  CsvWriter csv{fmt::format("id,kernel,arch,{}\n", header_of(view))};
  for (const Kernel& kernel : view.kernels_of(profile)) add_rows(csv, kernel, view);
  return std::move(csv.text);
}

}  // namespace warpsight::report
