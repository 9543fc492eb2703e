// A tool that asks for every kind of probe, and for a test of every register that any instruction reads or writes.
// What one instruction writes, the next to read it must find: those counts are compared here.
#include <warpsight/tool.h>

#include <bit>
#include <cstdlib>
#include <map>
#include <stdexcept>

using namespace warpsight::tool;

namespace {

constexpr uint32_t odd_mask = 0x80000005;

bool reads_thread_index(const Instruction& one) { return one.opcode == "S2R" && one.text.ends_with("SR_TID.X"); }
bool loads_global(const Instruction& one) { return one.opcode == "LDG"; }

class EveryProbe : public Tool {
 public:
  void choose_launches(Launches& launches) override { launches.with_times = with_times_ ? 1 : 0; }

  void plan(const Kernel& kernel, Plan& plan) override {
    if (const char* complaint = std::getenv("COMPLAINT")) throw std::runtime_error(complaint);
    for (const Instruction& one : kernel.instructions) {
      for (const Register reg : one.reads)
        plan.ask(count_where(one.index, input(reg), WARPSIGHT_NOT_EQUAL, 0, odd_mask));
      for (const Register reg : one.writes)
        plan.ask(count_where(one.index, output(reg), WARPSIGHT_NOT_EQUAL, 0, odd_mask));
      if (reads_thread_index(one)) {
        plan.ask(count_where(one.index, output(one.writes[0]), WARPSIGHT_BELOW, 10));
        plan.ask(count_where(one.index, output(one.writes[0]), WARPSIGHT_AT_LEAST_SIGNED, -1));
        plan.ask(record_register(one.index, output(one.writes[0])));
      }
      if (loads_global(one)) plan.ask(record_address(one.index));
      if (loads_global(one) && with_times_) plan.ask(record_time(one.index));
      if (one.opcode == "BRA") plan.ask(count_taken(one.index));
    }
    if (with_times_) plan.ask(record_lifetime());
  }

  void fold(const Kernel& kernel, const std::vector<Result>& results, Report& report) override {
    compare_reads_with_writes(kernel, results, report);
    for (const Result& result : results) {
      const Probe& probe = result.probe;
      const auto count = static_cast<double>(result.count);
      if (probe.comparison == WARPSIGHT_BELOW) report.add_to_total("threads below 10", count);
      if (probe.comparison == WARPSIGHT_AT_LEAST_SIGNED) report.add_to_total("threads from -1", count);
      if (probe.kind == WARPSIGHT_COUNT_TAKEN) report.add_to_total("taken", count);
      if (probe.kind == WARPSIGHT_RECORD_LIFETIME)
        report.add_to_total("lifetimes", count / static_cast<double>(result.launches));
      for (const Pass& pass : result.passes) {
        const bool is_inside = pass.warp_start_ns <= pass.ns && pass.ns <= pass.warp_end_ns;
        if (probe.kind == WARPSIGHT_RECORD_TIME && pass.launch == 0)
          report.add_to_column("passes", probe.instruction, is_inside ? 1 : 0);
      }
      for (const Sample& sample : result.samples) {
        const int lane = std::countr_zero(sample.lanes);
        const int last = 31 - std::countl_zero(sample.lanes);
        const Share step{static_cast<double>(sample.values[last] - sample.values[lane]),
                         static_cast<double>(last - lane)};
        report.add_to_column(probe.kind == WARPSIGHT_RECORD_ADDRESS ? "address step" : "index step", probe.instruction,
                             step);
      }
    }
  }

 private:
  static void compare_reads_with_writes(const Kernel& kernel, const std::vector<Result>& results, Report& report) {
    std::map<std::pair<uint32_t, uint32_t>, const Result*> written;
    for (const Result& result : results) {
      if (result.probe.mask != odd_mask) continue;
      const Instruction& one = kernel.instructions[result.probe.instruction];
      const bool is_plain = result.missing.empty() && one.text[0] != '@' && result.out_of != 0;
      const Result*& write = written[{result.probe.reg.file, result.probe.reg.number}];
      if (result.probe.after != 0) {
        write = is_plain ? &result : nullptr;
      } else if (is_plain && write != nullptr && kernel.instructions[write->probe.instruction].block == one.block) {
        report.add_to_total("agreeing", Share{write->count == result.count ? 1.0 : 0.0, 1});
        if (write->count != result.count) report.add_note("disagrees", one.index, std::string(one.text));
      }
    }
  }

  bool with_times_ = std::getenv("WITH_TIMES") != nullptr;
};

}  // namespace

WARPSIGHT_TOOL(EveryProbe, "every-probe")
