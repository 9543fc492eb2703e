// One table: a row for each kernel or, if asked, for each instruction, block, loop, line or opcode class.
// A cell that was not measured is empty.
#include "base/text.h"
#include "formats/csv_cell.h"
#include "formats/program.h"
#include "formats/tool_figures.h"
#include "formats/view.h"
#include "target/nvidia/sass/instruction.h"

namespace warpsight::formats {
namespace {

using profile::Kernel;

class CsvWriter {
 public:
  std::string text;
  ToolCells tools;

  template <class... Cells>
  void row(const Cells&... cells) {
    (add(cells), ...);
    text.back() = '\n';
  }

  // These add users' tools' cells to the last row.
  void extend(const std::string& cells) { text.insert(text.size() - 1, cells); }
  void extend(const Kernel& kernel, const std::function<bool(const profile::Instruction&)>& belongs) {
    extend(tools.of_those(kernel, belongs));
  }

 private:
  void add(std::string_view cell) { text += csv_cell(cell) + ","; }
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
    text += counts ? fmt::format("{},{},{},", counts->warps, counts->lanes, counts->lanes_on) : ",,,";
  }
  void add(const profile::Traffics& traffics) {
    for (const std::optional<profile::Traffic>& traffic : traffics)
      text += traffic ? fmt::format("{},{},", traffic->actual, traffic->ideal) : ",,";
  }
  void add(const std::array<std::optional<uint64_t>, 2>& cells) {
    for (const std::optional<uint64_t>& cell : cells) add(cell);
  }
  void add(const std::optional<profile::Place>& place) {
    add(place ? place->file : "");
    add(place ? std::optional(place->line) : std::nullopt);
  }
  void add(const profile::Sum& sum) {
    add(sum.instructions);
    add(sum.counts);
    add(sum.traffic);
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

std::string header_of(const View& view) {
  const std::string counts = "warps,lanes,lanes_on";
  const std::string measures =
      counts + ",sectors,ideal_sectors,wavefronts,ideal_wavefronts,local_sectors,ideal_local_sectors";
  switch (view.by) {
    case Grouping::block: return "offset,loop,entry_warps,entry_lanes,instruction_count," + measures;
    case Grouping::loop:
      return "loop,offset,parent,depth,file,line,timing_dependent,iteration_warps,iteration_lanes,instruction_count," +
             measures;
    case Grouping::line: return "file,line,instruction_count," + measures;
    default: return "class,instruction_count," + measures;
    case Grouping::slice: return (view.instructions ? "launch,sm,offset," : "launch,sm,") + counts;
    case Grouping::role: return "role,warps,paces,waits_on,for_role,share";
    case Grouping::none: break;
  }
  if (view.instructions)
    return "offset,guard,text,class,block,loop,file,line," + measures +
           ",taken,divergent,lane_stride,lanes_per_address";
  return "name,registers,static_shared_bytes,stack_bytes,spill_store_bytes,spill_load_bytes,instruction_count,launches,"
         "timed_launches,total_ns,median_ns,min_ns,max_ns,probed,occupancy,limiter,counts_status,counted_launches," +
         measures + ",flops,bytes_requested,counts_reason";
}

std::optional<uint64_t> total_work(const profile::Rollup& rollup, std::string_view unit) {
  return rollup.total.counts ? profile::total_of(rollup.work, unit) : std::nullopt;
}

// Warps and lanes, as two cells.
std::array<std::optional<uint64_t>, 2> passes(const std::optional<profile::Counts>& counts) {
  if (!counts) return {};
  return {counts->warps, counts->lanes};
}

void add_kernel(CsvWriter& csv, const Kernel& kernel, const profile::Rollup& rollup) {
  const binary::Resources& has = kernel.resources;
  const std::optional<device::Occupancy> occupancy =
      kernel.measured.configs.empty() ? std::nullopt : kernel.measured.configs.front().occupancy;
  const auto found = kernel.measured.collected.find("counts");
  const profile::Collection counts = found == kernel.measured.collected.end() ? profile::Collection() : found->second;
  csv.row(kernel, kernel.name, has.registers, has.static_shared_bytes, has.stack_bytes, has.spill_store_bytes,
          has.spill_load_bytes, kernel.instruction_count, kernel.measured.launches,
          occupancy ? std::optional(occupancy->theoretical) : std::nullopt, occupancy ? occupancy->limiter : "",
          counts.status, counts.status.empty() ? std::nullopt : std::optional(counts.launches), rollup.total.counts,
          rollup.total.traffic, total_work(rollup, "flops"), total_work(rollup, "bytes"), counts.reason);
  csv.extend(csv.tools.of_kernel(kernel));
}

// The guard has a column of its own, because a cell must not start with its "@".
void add_instructions(CsvWriter& csv, const Kernel& kernel, const profile::Rollup& rollup, const View& view) {
  for (const profile::Instruction& one : kernel.listing.instructions) {
    if (!view.lists(kernel, one)) continue;
    const std::string_view text = one.text;
    const size_t guard_size = sass::guard_text(text).size();
    const auto or_empty = []<class T>(const T* entry) { return entry != nullptr ? *entry : T(); };
    const profile::Branch branch = or_empty(profile::entry_at(kernel.measured.branches, one.offset));
    const profile::Access access = or_empty(profile::entry_at(kernel.measured.accesses, one.offset));
    csv.row(kernel, one.offset, guard_size == 0 ? "" : text.substr(1, guard_size - 1), trim(text.substr(guard_size)),
            name_of(one.opcode_class), one.block, one.loop, rollup.place_of(one), one.counts, access.traffic,
            branch.taken, branch.divergent, access.lane_stride, access.lanes_per_address);
    csv.extend(csv.tools.of_instruction(kernel, one.offset));
  }
}

void add_slice(CsvWriter& csv, const Kernel& kernel, const profile::Slice& slice, const View& view) {
  if (!view.instructions) return csv.row(kernel, slice.launch, slice.sm, std::optional(profile::total_of(slice)));
  for (size_t index = 0; index < slice.counts.size(); ++index) {
    const profile::Instruction& instruction = kernel.listing.instructions[index];
    if (view.lists(kernel, instruction))
      csv.row(kernel, slice.launch, slice.sm, instruction.offset, std::optional(slice.counts[index]));
  }
}

void add_rows(CsvWriter& csv, const Kernel& kernel, const View& view) {
  const profile::Rollup rollup = profile::roll_up(kernel, view.user_code);
  switch (view.by) {
    case Grouping::none:
      return view.instructions ? add_instructions(csv, kernel, rollup, view) : add_kernel(csv, kernel, rollup);
    case Grouping::block:
      for (const profile::BlockSum& block : rollup.blocks) {
        csv.row(kernel, block.offset, block.loop, passes(block.entries), block.sum);
        const auto first =
            std::ranges::lower_bound(kernel.listing.instructions, block.offset, {}, &profile::Instruction::offset);
        csv.extend(kernel, [&](auto& one) { return one.block == first->block; });
      }
      return;
    case Grouping::loop:
      for (size_t index = 0; index < rollup.loops.size(); ++index) {
        const profile::LoopSum& loop = rollup.loops[index];
        csv.row(kernel, index, kernel.listing.loops[index].header_offset, kernel.listing.loops[index].parent,
                loop.depth, loop.place, kernel.listing.loops[index].timing_dependent, passes(loop.iterations),
                loop.sum);
        csv.extend(kernel, [&](auto& one) {
          std::optional<uint32_t> around = one.loop;
          while (around && around != index) around = kernel.listing.loops[*around].parent;
          return around.has_value();
        });
      }
      return;
    case Grouping::line:
      for (const auto& [place, sum] : rollup.lines) {
        csv.row(kernel, place.file, place.line, sum);
        csv.extend(kernel, [&, place = place](auto& one) { return rollup.place_of(one) == place; });
      }
      return;
    case Grouping::role:
      for (const profile::Role& role : kernel.advice.value_or(profile::Advice()).roles) {
        for (const profile::Role::Wait& wait : role.waits.empty() ? decltype(role.waits)(1) : role.waits)
          csv.row(kernel, role.name, role.warps, role.paces, wait.on, wait.for_role, fmt::format("{:.3f}", wait.share));
      }
      return;
    case Grouping::slice:
      for (const profile::Slice& slice : kernel.measured.slices) add_slice(csv, kernel, slice, view);
      return;
    default:
      for (const auto& [name, sum] : rollup.opcode_classes) {
        csv.row(kernel, name, sum);
        csv.extend(kernel, [name = name](auto& one) { return name_of(one.opcode_class) == name; });
      }
  }
}

}  // namespace

std::string csv_report(const profile::Profile& profile, const View& view) {
  if (view.groups_kernels()) {
    CsvWriter csv{
        fmt::format("{},file,line,function,launches,total_ns,kernel\n", view.by == Grouping::range ? "range" : "op"),
        ToolCells({}, false)};
    for (const auto& [name, frame, launches, total_ns, kernel, kernels_ns] :
         time_groups(profile, view.by, view.user_code))
      csv.row(name, frame.file, frame.line != 0 ? std::optional(frame.line) : std::nullopt, frame.function, launches,
              total_ns, kernel == nullptr ? "" : kernel->display_name);
    return std::move(csv.text);
  }
  const ToolCells tools(view.by >= Grouping::slice ? std::span<const Kernel>() : view.kernels_of(profile),
                        view.by == Grouping::none && !view.instructions);
  CsvWriter csv{fmt::format("id,kernel,arch,{}{}\n", header_of(view), tools.headings()), tools};
  for (const Kernel& kernel : view.kernels_of(profile)) add_rows(csv, kernel, view);
  return std::move(csv.text);
}

}  // namespace warpsight::formats
