/* Write your own tool for `warpsight profile --tool LIB.so`, in host code alone. docs/tools.md is the manual.
 *
 * This C++17 layer is all in the header, and passes nothing but the C structs of tool_abi.h, whose comments say what
 * each member means. In C, this header gives just those.
 */
#ifndef WARPSIGHT_TOOL_H
#define WARPSIGHT_TOOL_H

#include "tool_abi.h"

#ifdef __cplusplus

#include <exception>
#include <string>
#include <string_view>
#include <vector>

namespace warpsight::tool {

using Access = WarpsightAccess;
using Launches = WarpsightLaunches;
using Pass = WarpsightPass;
using Probe = WarpsightProbe;
using Register = WarpsightRegister;
using Sample = WarpsightSample;

// The code. Its text lasts until the call of plan() or fold() returns.

// Later members have initializers, so that code which lists only the earlier ones still compiles without a warning.
// NOLINTBEGIN(readability-redundant-member-init)
struct Instruction {
  uint32_t index = 0;
  uint32_t offset = 0;
  uint32_t block = 0;
  uint32_t line = 0;
  std::string_view file;
  std::string_view function;
  std::string_view text;
  std::string_view opcode;
  std::string_view opcode_class;
  std::vector<Register> reads;
  std::vector<Register> writes;
  std::vector<Access> accesses;
  uint32_t transfer = WARPSIGHT_NEXT;
  uint32_t traits = 0;
  int32_t guard = 0;
  std::vector<WarpsightAddress> addresses{};
  std::vector<WarpsightFrame> frames{};
  std::vector<uint32_t> targets{};
  std::string_view precision{};
  uint32_t operations = 0;

  bool is(uint32_t trait) const { return (traits & trait) != 0; }
};

struct Block {
  uint32_t first = 0;
  uint32_t end = 0;
  uint32_t loop_depth = 0;
  std::vector<uint32_t> successors;
  std::vector<uint32_t> local_successors{};
  uint32_t loop = 0;
  bool reachable = true;
  bool starts_routine = false;
  double frequency = 0;
};

struct Kernel {
  std::string_view id;
  std::string_view name;
  std::string_view signature;
  std::string_view arch;
  uint32_t registers = 0;
  std::vector<Instruction> instructions;
  std::vector<Block> blocks;
  bool calls_return = true;
};

// Probes, each at the instruction with that index.

struct Operand {
  Register reg;
  bool after;
};
inline Operand input(Register reg) { return {reg, false}; }
inline Operand output(Register reg) { return {reg, true}; }

inline Probe make_probe(uint32_t kind, uint32_t instruction, Operand operand = {}) {
  return {kind, instruction, 0, operand.reg, operand.after ? 1U : 0U, 0, 0, 0};
}
inline Probe count_warps(uint32_t instruction) { return make_probe(WARPSIGHT_COUNT_WARPS, instruction); }
inline Probe count_lanes(uint32_t instruction) { return make_probe(WARPSIGHT_COUNT_LANES, instruction); }
inline Probe count_lanes_on(uint32_t instruction) { return make_probe(WARPSIGHT_COUNT_LANES_ON, instruction); }
inline Probe count_taken(uint32_t instruction) { return make_probe(WARPSIGHT_COUNT_TAKEN, instruction); }
inline Probe count_divergent(uint32_t instruction) { return make_probe(WARPSIGHT_COUNT_DIVERGENT, instruction); }
inline Probe count_where(uint32_t instruction, Operand operand, uint32_t comparison, uint32_t value,
                         uint32_t mask = ~0U) {
  Probe probe = make_probe(WARPSIGHT_COUNT_WHERE, instruction, operand);
  probe.comparison = comparison;
  probe.mask = mask;
  probe.value = value;
  return probe;
}
inline Probe record_register(uint32_t instruction, Operand operand) {
  return make_probe(WARPSIGHT_RECORD_REGISTER, instruction, operand);
}
inline Probe record_address(uint32_t instruction, uint32_t access = 0) {
  Probe probe = make_probe(WARPSIGHT_RECORD_ADDRESS, instruction);
  probe.access = access;
  return probe;
}
inline Probe record_address_base(uint32_t instruction, uint32_t access = 0) {
  Probe probe = record_address(instruction, access);
  probe.kind = WARPSIGHT_RECORD_ADDRESS_BASE;
  return probe;
}
inline Probe record_time(uint32_t instruction) { return make_probe(WARPSIGHT_RECORD_TIME, instruction); }
inline Probe record_lifetime() { return make_probe(WARPSIGHT_RECORD_LIFETIME, 0); }

class Plan {
 public:
  explicit Plan(const WarpsightHost& host) : host_(host) {}
  // Returns the index of its result.
  uint32_t ask(const Probe& probe) { return host_.ask(host_.self, &probe); }

 private:
  const WarpsightHost& host_;
};

struct Result {
  Probe probe;
  std::string_view missing;  // empty if there is a result
  uint64_t launches = 0;
  uint64_t count = 0;
  uint64_t out_of = 0;
  std::vector<Sample> samples;
  std::vector<Pass> passes;
  uint64_t threads = 0;
  std::vector<WarpsightSeat> seats{};
  std::vector<WarpsightTimedLaunch> timed_launches{};
};
// NOLINTEND(readability-redundant-member-init)

struct Share {
  double part = 0;
  double whole = 0;
};

// Figures of one name add up.
class Report {
 public:
  explicit Report(const WarpsightHost& host) : host_(host) {}

  void add_to_column(const std::string& name, uint32_t instruction, double value) {
    const WarpsightFigure figure{name.c_str(), value, 0, 0};
    host_.add_to_column(host_.self, instruction, &figure);
  }
  void add_to_column(const std::string& name, uint32_t instruction, Share share) {
    const WarpsightFigure figure{name.c_str(), share.part, share.whole, 1};
    host_.add_to_column(host_.self, instruction, &figure);
  }
  void add_to_total(const std::string& name, double value) {
    const WarpsightFigure figure{name.c_str(), value, 0, 0};
    host_.add_to_total(host_.self, &figure);
  }
  void add_to_total(const std::string& name, Share share) {
    const WarpsightFigure figure{name.c_str(), share.part, share.whole, 1};
    host_.add_to_total(host_.self, &figure);
  }
  void add_warning(const std::string& rule, uint32_t instruction, const std::string& message,
                   const std::string& fix = "") {
    const WarpsightFinding finding{rule.c_str(), message.c_str(), fix.c_str(), instruction, 1};
    host_.add_finding(host_.self, &finding);
  }
  void add_note(const std::string& rule, uint32_t instruction, const std::string& message,
                const std::string& fix = "") {
    const WarpsightFinding finding{rule.c_str(), message.c_str(), fix.c_str(), instruction, 0};
    host_.add_finding(host_.self, &finding);
  }

 private:
  const WarpsightHost& host_;
};

// One object serves a whole run. An exception from it ends the tool, and warpsight shows its message.
class Tool {
 public:
  virtual ~Tool() = default;

  virtual void choose_launches(Launches& /*launches*/) {}
  // Ask for nothing to pass a kernel by.
  virtual void plan(const Kernel& kernel, Plan& plan) = 0;
  // The results are in the order in which their probes were asked for.
  virtual void fold(const Kernel& kernel, const std::vector<Result>& results, Report& report) = 0;
};

namespace detail {

inline Kernel kernel_from(const WarpsightKernel& given) {
  Kernel kernel{given.id, given.name, given.signature, given.arch, given.registers, {}, {}, given.calls_return != 0};
  kernel.instructions.reserve(given.instruction_count);
  for (uint32_t index = 0; index < given.instruction_count; ++index) {
    const WarpsightInstruction& one = *given.instructions[index];
    kernel.instructions.push_back({one.index,
                                   one.offset,
                                   one.block,
                                   one.line,
                                   one.file,
                                   one.function,
                                   one.text,
                                   one.opcode,
                                   one.opcode_class,
                                   std::vector(one.reads, one.reads + one.read_count),
                                   std::vector(one.writes, one.writes + one.write_count),
                                   std::vector(one.accesses, one.accesses + one.access_count),
                                   one.transfer,
                                   one.traits,
                                   one.guard,
                                   std::vector(one.addresses, one.addresses + one.access_count),
                                   std::vector(one.frames, one.frames + one.frame_count),
                                   std::vector(one.targets, one.targets + one.target_count),
                                   one.precision,
                                   one.operations});
  }
  for (uint32_t index = 0; index < given.block_count; ++index) {
    const WarpsightBlock& one = *given.blocks[index];
    kernel.blocks.push_back({one.first, one.end, one.loop_depth,
                             std::vector(one.successors, one.successors + one.successor_count),
                             std::vector(one.local_successors, one.local_successors + one.local_successor_count),
                             one.loop, one.reachable != 0, one.starts_routine != 0, one.frequency});
  }
  return kernel;
}

inline Result result_from(const WarpsightResult& given) {
  return {*given.probe,
          given.missing != nullptr ? given.missing : "",
          given.launches,
          given.count,
          given.out_of,
          std::vector(given.samples, given.samples + given.sample_count),
          std::vector(given.passes, given.passes + given.pass_count),
          given.threads,
          std::vector(given.seats, given.seats + given.pass_count),
          std::vector(given.timed_launches, given.timed_launches + given.timed_launch_count)};
}

// Hidden, or two libraries whose classes have one name would share an object.
template <class Type>
struct __attribute__((visibility("hidden"))) Adapter {
  static Tool& instance() {
    static Type tool;
    return tool;
  }

  template <class Work>
  static void guarded(const WarpsightHost* host, const Work& work) {
    try {
      work();
    } catch (const std::exception& error) {
      host->fail(host->self, error.what());
    } catch (...) {
      host->fail(host->self, "it threw something that is no std::exception");
    }
  }

  static void start(const WarpsightHost* host, Launches* launches) {
    guarded(host, [&] { instance().choose_launches(*launches); });
  }

  static void plan(const WarpsightHost* host, const WarpsightKernel* kernel) {
    Plan probes(*host);
    guarded(host, [&] { instance().plan(kernel_from(*kernel), probes); });
  }

  static void fold(const WarpsightHost* host, const WarpsightKernel* kernel, const WarpsightResult* const* given,
                   uint32_t count) {
    guarded(host, [&] {
      std::vector<Result> results(count);
      for (uint32_t index = 0; index < count; ++index) results[index] = result_from(*given[index]);
      Report report(*host);
      instance().fold(kernel_from(*kernel), results, report);
    });
  }
};

}  // namespace detail
}  // namespace warpsight::tool

// Once in a library, outside any namespace: its class, which derives from Tool, and the name that reports give it.
#define WARPSIGHT_TOOL(Type, name)                                                                               \
  const WarpsightTool* warpsight_tool() {                                                                        \
    using Adapter = ::warpsight::tool::detail::Adapter<Type>;                                                    \
    static const WarpsightTool tool{WARPSIGHT_TOOL_VERSION, name, Adapter::start, Adapter::plan, Adapter::fold}; \
    return &tool;                                                                                                \
  }

#endif
#endif
