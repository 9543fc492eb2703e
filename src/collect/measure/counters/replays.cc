#include "collect/measure/counters/replays.h"

#include <numeric>

#include "base/text.h"
#include "profile/load/kernels.h"

namespace warpsight::session {
namespace {

constexpr const char* not_hot = "it was not among the hottest kernels; --kernel or --rerun chooses";

uint64_t time_so_far_ns(const FunctionRecord& record) {
  uint64_t total = 0;
  for (const auto& [shape, samples] : record.shapes) total += samples.untouched.all().total_ns;
  return total;
}

// Among the hottest so far, or with a hundredth of all the time: in a program of phases, it has only just begun.
bool is_hot(const FunctionRecord& record, const ProcessRecords& process) {
  const uint64_t own_ns = time_so_far_ns(record);
  uint64_t all_ns = 0;
  size_t hotter = 0;
  for (const auto& [id, other] : process.functions) {
    const uint64_t other_ns = other.is_chosen ? time_so_far_ns(other) : 0;
    all_ns += other_ns;
    hotter += other_ns > own_ns ? 1 : 0;
  }
  return own_ns != 0 && (hotter < ReplayChooser::hottest_kernels || own_ns >= all_ns / 100);
}

}  // namespace

std::vector<std::string> usual_metrics() {
  std::vector<std::string> metrics = {duration_metric,
                                      "dram__bytes_read.sum",
                                      "dram__bytes_write.sum",
                                      "dram__bytes_op_read.sum",  // as sm_120 spells them
                                      "dram__bytes_op_write.sum",
                                      "l1tex__t_sector_hit_rate.pct",
                                      "lts__t_sector_hit_rate.pct",
                                      "sm__warps_active.avg.pct_of_peak_sustained_active",
                                      "sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_active",
                                      "smsp__issue_active.avg.pct_of_peak_sustained_active",
                                      "smsp__inst_executed.sum",
                                      "smsp__thread_inst_executed.sum",
                                      "smsp__sass_branch_targets.sum",
                                      "smsp__sass_branch_targets_threads_divergent.sum"};
  const auto add = [&](std::string_view before, std::initializer_list<std::string_view> parts, std::string_view after) {
    for (const std::string_view part : parts) metrics.push_back(fmt::format("{}{}{}", before, part, after));
  };
  add("", {"sm", "l1tex", "lts", "dram"}, "__throughput.avg.pct_of_peak_sustained_elapsed");
  add("sm__inst_executed_pipe_", {"alu", "fma", "fp16", "fma_type_fp16", "fp64", "xu", "lsu", "tex", "uniform"},
      ".avg.pct_of_peak_sustained_active");
  add("smsp__inst_executed_op_",
      {"global_ld", "global_st", "global_red", "generic_atom", "local_ld", "local_st", "shared_ld", "shared_st",
       "shared_atom", "ldgsts", "texture"},
      ".sum");
  for (const std::string_view after : {".sum", "_lookup_hit.sum"}) {
    add("l1tex__t_sectors_pipe_lsu_mem_",
        {"global_op_ld", "global_op_st", "global_op_atom", "global_op_red", "local_op_ld", "local_op_st"}, after);
    add("l1tex__t_sectors_pipe_tex_mem_", {"texture"}, after);
    add("lts__t_sectors_srcunit_tex_op_", {"read", "write", "atom", "red"}, after);
  }
  add("l1tex__data_pipe_lsu_wavefronts_mem_shared_op_", {"ld", "st", "atom"}, ".sum");
  add("l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_", {"ld", "st"}, ".sum");
  add("smsp__warp_issue_stalled_",
      {"barrier", "membar", "wait", "imc_miss", "short_scoreboard", "long_scoreboard", "lg_throttle", "mio_throttle",
       "tex_throttle"},
      "_per_warp_active.pct");
  return metrics;
}

bool is_of_a_communication_library(std::string_view name) {
  constexpr std::array signs = {"ncclDevKernel", "ncclKernel", "ncclSym", "nvshmem", "mscclpp", "cross_device_reduce"};
  return std::ranges::any_of(signs, [&](const char* sign) { return contains(name, sign); });
}

// Before sm_80 a plain load is marked .SYS too, but not .STRONG.
bool may_communicate(const sass::Program& program) {
  for (size_t index = 0; index < program.instructions.size(); ++index) {
    const ir::Instruction& instruction = program.instructions[index];
    const sass::Instruction& native = program.native[index];
    if (program.nest.loop_of[program.graph.block_of[index]] && instruction.writes.any() &&
        ((native.has(sass::Mod::STRONG) && native.has(sass::Mod::SYS)) || native.has(sass::Mod::MMIO)))
      return true;
  }
  return false;
}

wire::ReplayAnswer ReplayChooser::answer(const wire::ReplayQuestion& question, const ProcessRecords& process,
                                         std::string& why_not) {
  const auto no = [&](const char* reason, bool ask_again) {
    why_not = reason;
    return wire::ReplayAnswer{false, ask_again};
  };
  const FunctionRecord& record = process.functions.at(question.function);
  if (is_of_a_communication_library(record.name)) return no("it communicates, so it cannot be replayed", false);
  if (question.cooperative) return no("it is launched cooperatively, so it is not replayed", false);
  if (!question.gpu_is_idle) return no("another kernel was still running, and may have been waiting for it", true);
  if (all_replays_ == most_of_all) return no("other kernels had used up the replays; --kernel chooses", false);
  if (hottest_ != nullptr) {
    if (!record.cubin ||
        !hottest_->contains(load::describe_kernel(*record.cubin, record.function(), record.cubin->arch()).id))
      return no("it was not among the hottest kernels; --kernel chooses", false);
  } else if (question.launch == 1 ? first_launches_ == first_launches : !is_hot(record, process)) {
    return no(not_hot, true);
  }
  if (!replays_.contains(question.function) && record.cubin && disassembler_ != nullptr) {
    try {
      if (may_communicate(sass::decode(binary::read_kernel_code(*record.cubin, record.function()), *disassembler_)))
        return no("it polls memory that the host or another GPU may write, so it cannot be replayed", false);
    } catch (const Error&) {
      return no("its code could not be read, so it is not known whether it can be replayed", false);
    }
  }
  ++all_replays_;
  first_launches_ += question.launch == 1 ? 1 : 0;
  return {true, ++replays_[question.function] < most_of_one_kernel};
}

// The median of each metric, over the launches of the shape that takes the most time among those that were read.
void add_counters(std::span<const FunctionRecord* const> records, const std::string& denial, profile::Kernel& kernel) {
  std::string reason = "it was launched from a CUDA graph or from the GPU, and such launches are not replayed";
  std::map<profile::Shape, std::vector<const wire::Metrics*>> by_shape;
  for (const FunctionRecord* record : records) {
    if (!record->why_not_replayed.empty()) reason = record->why_not_replayed;
    for (const wire::Metrics& launch : record->metrics) {
      if (!launch.values.empty()) by_shape[{launch.grid, launch.block, launch.dynamic_shared_bytes}].push_back(&launch);
    }
  }
  const auto config =
      std::ranges::find_if(kernel.measured.configs, [&](auto& one) { return by_shape.contains(one.shape); });
  if (config == kernel.measured.configs.end()) {
    if (!by_shape.empty() || records.empty()) reason = "the second run did not launch it in the same way";
    kernel.measured.collected[counters_name] = {"skipped", 0, denial.empty() ? reason : denial};
    return;
  }
  std::map<std::string, std::vector<double>> readings;
  for (const wire::Metrics* launch : by_shape[config->shape]) {
    for (const wire::Metric& metric : launch->values) readings[metric.name].push_back(metric.value);
  }
  for (auto& [name, values] : readings) {
    std::ranges::sort(values);
    kernel.measured.counters[name] = std::midpoint(values[(values.size() - 1) / 2], values[values.size() / 2]);
  }
  const auto& [grid, block, shared_bytes] = config->shape;
  kernel.measured.collected[counters_name] = {
      "sampled", by_shape[config->shape].size(),
      kernel.measured.configs.size() == 1 ? ""
                                          : fmt::format("of the shape with {}x{}x{} blocks of {}x{}x{}", grid[0],
                                                        grid[1], grid[2], block[0], block[1], block[2])};
}

}  // namespace warpsight::session
