// A counter that is missing is NaN here, which carries through to all that rests on it.
#include "formats/gpuscout/metrics.h"

#include <fmt/format.h>

#include <cmath>

namespace warpsight::gpuscout {
namespace {

constexpr double sector_bytes = 32;

double percent_of(double part, double whole) {
  return whole == 0 ? 0 * part : std::clamp(100 * part / whole, 0.0, 100.0);
}
double per(double amount, double times) { return times == 0 ? 0 * amount : amount / times; }

// Hits and totals come from different replays, so there may seem to be more hits than sectors.
struct Lookups {
  double sectors = 0;
  double hits = 0;

  double bytes() const { return sector_bytes * sectors; }
  double missed_bytes() const { return sector_bytes * std::fdim(sectors, hits); }
  double hit_percent() const { return percent_of(hits, sectors); }
  Lookups operator+(Lookups more) const { return {sectors + more.sectors, hits + more.hits}; }
};

struct CounterReader {
  const profile::Kernel& kernel;

  double operator()(const std::string& name) const {
    const auto found = kernel.measured.counters.find(name);
    return found == kernel.measured.counters.end() ? NAN : found->second;
  }
  double issued(std::string_view operation) const {
    return (*this)(fmt::format("smsp__inst_executed_op_{}.sum", operation));
  }
  Lookups lookups(const std::string& name) const { return {(*this)(name + ".sum"), (*this)(name + "_lookup_hit.sum")}; }
  Lookups l1(const std::string& operation) const { return lookups("l1tex__t_sectors_pipe_lsu_mem_" + operation); }
  Lookups l2(const std::string& operation) const { return lookups("lts__t_sectors_srcunit_tex_op_" + operation); }
  double dram(const std::string& way) const {
    return std::fmax((*this)("dram__bytes_" + way + ".sum"), (*this)("dram__bytes_op_" + way + ".sum"));
  }
};

}  // namespace

formats::Json metrics_of(const profile::Kernel& kernel) {
  const CounterReader read{kernel};
  formats::Json groups;
  for (const char* group : {"general", "global", "local", "shared", "texture", "misc"})
    groups[group] = formats::Json::object();
  const auto put = [&](const std::string& group, const std::string& name, double value) {
    if (std::isfinite(value)) groups[group][name] = value;
  };
  const Lookups l2_reads = read.l2("read");
  const Lookups l2_atomics = read.l2("atom") + read.l2("red");
  const double l2_sectors = (l2_reads + read.l2("write") + l2_atomics).sectors;
  put("general", "total_instructions", read("smsp__inst_executed.sum"));
  put("general", "l2_queries", l2_sectors);
  put("general", "l2_cache_hit_perc", percent_of(read("lts__t_sector_hit_rate.pct"), 100));
  put("general", "loads_l2_cache_hit_perc", l2_reads.hit_percent());
  put("general", "stores_l2_cache_hit_perc", read.l2("write").hit_percent());
  put("general", "loads_l2_to_dram_bytes", read.dram("read"));
  put("general", "stores_l2_to_dram_bytes", read.dram("write"));

  for (const std::string space : {"global", "local"}) {
    const Lookups loads = read.l1(space + "_op_ld");
    const Lookups stores = read.l1(space + "_op_st");
    const double instructions = read.issued(space + "_ld") + read.issued(space + "_st");
    put(space, "instructions", instructions);
    put(space, "loads_instructions", read.issued(space + "_ld"));
    put(space, "loads_to_l1_bytes", loads.bytes());
    put(space, "loads_l1_cache_hit_perc", loads.hit_percent());
    put(space, "loads_l1_to_l2_bytes", loads.missed_bytes());
    put(space, "stores_instructions", read.issued(space + "_st"));
    put(space, "stores_to_l1_bytes", stores.bytes());
    put(space, "stores_l1_cache_hit_perc", stores.hit_percent());
    // L1 writes global stores through, hit or not.
    put(space, "stores_l1_to_l2_bytes", space == "global" ? stores.bytes() : stores.missed_bytes());
    if (space == "global") put(space, "bytes_per_instruction", per((loads + stores).bytes(), instructions));
    if (space == "local")
      put(space, "l2_queries_perc", percent_of((loads + stores).missed_bytes(), sector_bytes * l2_sectors));
  }
  const Lookups atomics = read.l1("global_op_atom") + read.l1("global_op_red");
  put("global", "atomic_to_l1_bytes", atomics.bytes());
  put("global", "atomic_l1_cache_hit_perc", atomics.hit_percent());
  put("global", "atomics_l1_to_l2_bytes", l2_atomics.bytes());
  put("global", "atomics_l2_cache_hit_perc", l2_atomics.hit_percent());
  put("global", "atomics_l2_to_dram_bytes", l2_atomics.missed_bytes());

  const double wavefronts = read("l1tex__data_pipe_lsu_wavefronts_mem_shared_op_ld.sum");
  const double ideal = std::fdim(wavefronts, read("l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_ld.sum"));
  put("shared", "instructions", read.issued("shared_ld") + read.issued("shared_st") + read.issued("shared_atom"));
  put("shared", "loads_instructions", read.issued("shared_ld"));
  put("shared", "loads_efficiency_perc", percent_of(ideal, wavefronts));
  put("shared", "loads_bank_conflict", std::round(per(wavefronts, ideal)));
  put("shared", "stores_instructions", read.issued("shared_st"));
  put("shared", "ldgsts_instructions", read.issued("ldgsts"));

  const Lookups texels = read.lookups("l1tex__t_sectors_pipe_tex_mem_texture");
  put("texture", "instructions", read.issued("texture"));
  put("texture", "loads_to_l1_bytes", texels.bytes());
  put("texture", "loads_l1_cache_hit_perc", texels.hit_percent());
  put("texture", "loads_l1_to_l2_bytes", texels.missed_bytes());
  put("texture", "loads_l2_to_dram_bytes", texels.missed_bytes() * (1 - l2_reads.hit_percent() / 100));

  put("misc", "sm__warps_active", read("sm__warps_active.avg.pct_of_peak_sustained_active"));
  put("misc", "smsp__warps_active", read("smsp__warps_active.sum"));
  for (const char* reason : {"barrier", "membar", "wait", "imc_miss", "short_scoreboard", "long_scoreboard",
                             "lg_throttle", "mio_throttle", "tex_throttle"}) {
    const std::string name = fmt::format("smsp__warp_issue_stalled_{}_per_warp_active", reason);
    put("misc", name, read(name + ".pct"));
  }
  return groups;
}

std::optional<double> divergent_percent(const profile::Kernel& kernel) {
  const CounterReader read{kernel};
  const double percent =
      percent_of(read("smsp__sass_branch_targets_threads_divergent.sum"), read("smsp__sass_branch_targets.sum"));
  if (std::isfinite(percent)) return percent;
  if (kernel.measured.branches.empty()) return std::nullopt;
  double issued = 0;
  double divergent = 0;
  for (const profile::Instruction& one : kernel.listing.instructions) {
    const auto branch = kernel.measured.branches.find(one.offset);
    if (branch == kernel.measured.branches.end() || !branch->second.divergent || !one.counts) continue;
    issued += static_cast<double>(one.counts->warps);
    divergent += static_cast<double>(*branch->second.divergent);
  }
  return percent_of(divergent, issued);
}

}  // namespace warpsight::gpuscout
