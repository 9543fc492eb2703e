// The metrics that warpsight reads by itself are shown by what they mean. Any other is listed under its name.
#include "formats/text/counters.h"

#include <fmt/ranges.h>

#include <cmath>

#include "base/figures.h"
#include "formats/terminal.h"

namespace warpsight::formats {
namespace {

using Reading = std::optional<double>;

class CounterText {
 public:
  explicit CounterText(const std::map<std::string, double>& counters) : counters_(counters) {}

  std::string render() {
    std::string text = "  hardware counters, for one launch\n";
    for (const std::string& line : {duration_and_occupancy(), units(), pipes(), instructions(), stalls()})
      text += line.empty() ? "" : "    " + line + "\n";
    text += "\n" + l1_table().render(4) + "\n" + l2_table().render(4) + shared_table();
    Table others({"metric", ">value"});
    bool has_others = false;
    for (const auto& [name, value] : counters_) {
      if (shown_.contains(name)) continue;
      others.add_row(
          {name, value == std::round(value) && value >= 0 && value < 1e18 ? whole(value) : significant(value, 6)});
      has_others = true;
    }
    return text + (has_others ? "\n" + others.render(4) : "");
  }

 private:
  static constexpr double sector_bytes = 32;

  Reading get(const std::string& name) {
    shown_.insert(name);
    const auto found = counters_.find(name);
    return found != counters_.end() ? Reading(found->second) : std::nullopt;
  }

  static std::string whole(Reading value) { return value ? grouped(std::llround(*value)) : ""; }
  // A part can read higher than its whole, when the two were counted in different replays.
  static std::string share(Reading part, Reading all) {
    return part && all && *all > 0 ? percent(std::min(*part, *all), *all) : "";
  }
  static std::string size(Reading count, double unit = sector_bytes) {
    if (!count) return "";
    double bytes = *count * unit;
    for (const char* name : {"B", "kB", "MB", "GB"}) {
      if (bytes < 999.5) return fmt::format("{} {}", significant(bytes, 3), name);
      bytes /= 1000;
    }
    return fmt::format("{:.1f} TB", bytes);
  }

  // "title: a 10%, b 5%", the largest first and without those that round to nothing.
  std::string shares(std::string_view title, std::string_view before, std::string_view after,
                     std::initializer_list<std::pair<std::string_view, std::string_view>> parts) {
    std::multimap<double, std::string_view, std::greater<>> found;
    for (const auto& [part, label] : parts) {
      if (const double value = get(fmt::format("{}{}{}", before, part, after)).value_or(0); value >= 0.5)
        found.emplace(value, label);
    }
    std::vector<std::string> words;
    for (const auto& [value, label] : found) words.push_back(fmt::format("{} {:.0f}%", label, value));
    return words.empty() ? "" : fmt::format("{}: {}", title, fmt::join(words, ", "));
  }

  std::string duration_and_occupancy() {
    const Reading time = get("gpu__time_duration.sum");
    const Reading occupancy = get("sm__warps_active.avg.pct_of_peak_sustained_active");
    const Reading issuing = get("smsp__issue_active.avg.pct_of_peak_sustained_active");
    if (!time || !occupancy || !issuing) return "";
    return fmt::format("{} when replayed; achieved occupancy {:.0f}%; an instruction issued in {:.0f}% of cycles",
                       duration(std::llround(*time)), *occupancy, *issuing);
  }

  std::string units() {
    return shares("share of peak throughput", "", "__throughput.avg.pct_of_peak_sustained_elapsed",
                  {{"sm", "SM"}, {"l1tex", "L1"}, {"lts", "L2"}, {"dram", "DRAM"}});
  }

  std::string pipes() {
    return shares("pipe use", "sm__", ".avg.pct_of_peak_sustained_active",
                  {{"inst_executed_pipe_alu", "integer and logic"},
                   {"inst_executed_pipe_fma", "FMA"},
                   {"inst_executed_pipe_fp16", "FP16"},
                   {"inst_executed_pipe_fma_type_fp16", "FP16 in the FMA pipe"},
                   {"inst_executed_pipe_fp64", "FP64"},
                   {"inst_executed_pipe_xu", "special functions and conversions"},
                   {"inst_executed_pipe_lsu", "load and store"},
                   {"inst_executed_pipe_tex", "texture"},
                   {"inst_executed_pipe_uniform", "uniform"},
                   {"pipe_tensor_cycles_active", "tensor"}});
  }

  std::string instructions() {
    const Reading warps = get("smsp__inst_executed.sum");
    const Reading lanes = get("smsp__thread_inst_executed.sum");
    const std::string parting =
        share(get("smsp__sass_branch_targets_threads_divergent.sum"), get("smsp__sass_branch_targets.sum"));
    if (!warps || !lanes) return "";
    return fmt::format("{} instructions, with {} of lanes busy{}", whole(warps), share(lanes, 32 * *warps),
                       parting.empty() ? "" : fmt::format("; {} of branches diverge", parting));
  }

  std::string stalls() {
    return shares("warps wait for", "smsp__warp_issue_stalled_", "_per_warp_active.pct",
                  {{"long_scoreboard", "global, local or texture memory"},
                   {"short_scoreboard", "shared memory or special functions"},
                   {"barrier", "a barrier"},
                   {"membar", "a fence"},
                   {"wait", "arithmetic"},
                   {"imc_miss", "constants"},
                   {"lg_throttle", "the global and local queue"},
                   {"mio_throttle", "the shared memory queue"},
                   {"tex_throttle", "the texture queue"}});
  }

  // L1 passes on every store and atomic, and the loads that it misses.
  Table l1_table() {
    struct Row {
      const char* label;
      const char* instruction;
      const char* sectors;
      bool loads;
    };
    Table table({"access", ">instructions", ">to L1", ">L1 hits", ">to L2"});
    for (const Row& row : {Row{"global loads", "global_ld", "lsu_mem_global_op_ld", true},
                           Row{"global stores", "global_st", "lsu_mem_global_op_st", false},
                           Row{"global atomics", "generic_atom", "lsu_mem_global_op_atom", false},
                           Row{"global reductions", "global_red", "lsu_mem_global_op_red", false},
                           Row{"local loads", "local_ld", "lsu_mem_local_op_ld", true},
                           Row{"local stores", "local_st", "lsu_mem_local_op_st", false},
                           Row{"texture", "texture", "tex_mem_texture", true}}) {
      const Reading issued = get(fmt::format("smsp__inst_executed_op_{}.sum", row.instruction));
      const Reading sectors = get(fmt::format("l1tex__t_sectors_pipe_{}.sum", row.sectors));
      const Reading hits = get(fmt::format("l1tex__t_sectors_pipe_{}_lookup_hit.sum", row.sectors));
      if (!sectors || *sectors == 0) continue;
      table.add_row({row.label, whole(issued), size(sectors), share(hits, sectors),
                     size(std::max(0.0, *sectors - (row.loads ? hits.value_or(0) : 0)))});
    }
    if (const Reading copies = get("smsp__inst_executed_op_ldgsts.sum"); copies > 0)
      table.add_row({"copies to shared", whole(copies)});
    table.add_row({"all", "", "", share(get("l1tex__t_sector_hit_rate.pct"), 100)});
    return table;
  }

  Table l2_table() {
    Table table({"from L1", ">to L2", ">L2 hits", ">DRAM"});
    for (const auto& [label, operation] : {std::pair<const char*, std::string>{"reads", "read"},
                                           {"writes", "write"},
                                           {"atomics", "atom"},
                                           {"reductions", "red"}}) {
      const Reading sectors = get("lts__t_sectors_srcunit_tex_op_" + operation + ".sum");
      const Reading hits = get("lts__t_sectors_srcunit_tex_op_" + operation + "_lookup_hit.sum");
      const Reading dram =
          std::max(get("dram__bytes_" + operation + ".sum"), get("dram__bytes_op_" + operation + ".sum"));
      if (sectors > 0 || dram > 0) table.add_row({label, size(sectors), share(hits, sectors), size(dram, 1)});
    }
    table.add_row({"all", "", share(get("lts__t_sector_hit_rate.pct"), 100)});
    table.add_line("a replay starts with L2 warm and dirty, so DRAM's figures can be off by up to its size");
    return table;
  }

  std::string shared_table() {
    Table table({"shared memory", ">instructions", ">wavefronts", ">bank conflicts"});
    bool is_used = false;
    for (const auto& [label, operation] :
         {std::pair<const char*, std::string>{"loads", "ld"}, {"stores", "st"}, {"atomics", "atom"}}) {
      const Reading issued = get("smsp__inst_executed_op_shared_" + operation + ".sum");
      const Reading wavefronts = get("l1tex__data_pipe_lsu_wavefronts_mem_shared_op_" + operation + ".sum");
      const Reading conflicts = get("l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_" + operation + ".sum");
      if (wavefronts > 0) table.add_row({label, whole(issued), whole(wavefronts), whole(conflicts)});
      is_used |= wavefronts > 0;
    }
    return is_used ? "\n" + table.render(4) : "";
  }

  const std::map<std::string, double>& counters_;
  std::set<std::string> shown_;
};

}  // namespace

std::string counters_text(const profile::Kernel& kernel) {
  return kernel.measured.counters.empty() ? "" : CounterText(kernel.measured.counters).render();
}

void add_counters_json(Json& object, const profile::Kernel& kernel) {
  if (!kernel.measured.counters.empty()) object["counters"] = kernel.measured.counters;
}

}  // namespace warpsight::formats
