#include "record/twin_maker.h"

#include "base/parallel.h"
#include "load/kernels.h"
#include "record/replays.h"
#include "rewrite/twin_module.h"

namespace warpsight::record {
namespace {

// nvdisasm reads about this much in the time that it takes to start.
constexpr size_t small_module_bytes = size_t{40'000} * binary::instruction_bytes;

constexpr const char* no_room_for_samples =
    "other kernels' samples had taken the GPU memory that is set aside for them";

// A small module's other kernels are likely to be launched next, and will then be in the cache.
void disassemble_if_small(const binary::Cubin& cubin, const sass::Disassembler& disassembler) {
  std::vector<Bytes> pieces;
  size_t bytes = 0;
  for (const binary::Function& function : cubin.functions()) bytes += pieces.emplace_back(cubin.code(function)).size();
  if (bytes <= small_module_bytes && pieces.size() > 1) disassembler.disassemble(cubin.arch(), pieces);
}

wire::Patch to_patch(const rewrite::Binding& binding) {
  using Part = rewrite::Binding::Part;
  return {binding.symbol, binding.addend, binding.image_offset,
          static_cast<uint8_t>(binding.part == Part::high_half ? 32 : 0),
          static_cast<uint8_t>(binding.part == Part::whole ? sizeof(uint64_t) : sizeof(uint32_t))};
}

struct ToolPlans {
  std::set<rewrite::Probe> probes;
  std::vector<profile::Mark> marks;
};

// What needs source lines: `marks`, and users' tools.
ToolPlans plan_tools(const tools::UserTools& user_tools, std::span<const tools::MarkRequest> marks,
                     const binary::Cubin& cubin, const sass::Program& program) {
  if (user_tools.empty() && marks.empty()) return {};
  profile::Kernel kernel = load::describe_kernel(cubin, program.code.parts.front().function, cubin.arch());
  load::add_listing(program, cubin, kernel);
  const tools::KernelView view(program, kernel,
                               user_tools.empty() ? profile::UserCode() : user_tools.front()->user_code());
  ToolPlans plans;
  if (!marks.empty()) plans.marks = tools::find_marks(view, marks);
  for (const auto& tool : user_tools) {
    for (const rewrite::Probe& probe : tool->plan(view, program)) {
      if (probe.records_times()) {
        plans.marks.push_back({tool->label(), program.instructions[probe.instruction].offset});
      } else {
        plans.probes.insert(probe);
      }
    }
  }
  return plans;
}

}  // namespace

TwinMaker::TwinMaker(sass::Disassembler disassembler, TwinOptions options)
    : disassembler_(std::move(disassembler)),
      options_(std::move(options)),
      free_cores_(static_cast<ptrdiff_t>(usable_cores())) {
  disassembler_.start_ahead();
}

std::future<MadeTwin> TwinMaker::start(std::shared_ptr<const binary::Cubin> cubin, const binary::Function& function,
                                       Purpose purpose) {
  return std::async(std::launch::async, [this, cubin = std::move(cubin), function, purpose] {
    free_cores_.acquire();
    MadeTwin made;
    try {
      if (!stopped_) made = make(*cubin, function, purpose);
    } catch (const std::exception& error) {
      made.refusal = error.what();
    }
    free_cores_.release();
    return made;
  });
}

MadeTwin TwinMaker::make(const binary::Cubin& cubin, const binary::Function& function, Purpose purpose) const {
  disassemble_if_small(cubin, disassembler_);
  const sass::Program program = sass::decode(binary::read_kernel_code(cubin, function), disassembler_);
  if (purpose == Purpose::timelines) {
    const std::vector<profile::Mark> marks = plan_tools(options_.tools, options_.marks, cubin, program).marks;
    MadeTwin made = make_with(cubin, program, tools::plan_warps(program, marks));
    for (const auto& [label, offset] : marks) made.probes.marks.push_back({label, offset});
    made.twin.has_marks = !marks.empty();
    return made;
  }
  ToolPlans plans = plan_tools(options_.tools, {}, cubin, program);
  const bool has_room_for_samples = purpose == Purpose::counts_and_addresses;
  std::string why_no_tool_probes;
  if (!has_room_for_samples && std::erase_if(plans.probes, std::mem_fn(&rewrite::Probe::is_sampled)) != 0)
    why_no_tool_probes = no_room_for_samples;
  MadeTwin made;
  try {
    made = make_counting(cubin, program, has_room_for_samples, plans.probes);
  } catch (const Error& error) {
    if (plans.probes.empty()) throw;
    why_no_tool_probes = error.what();
    made = make_counting(cubin, program, has_room_for_samples, {});
  }
  made.probes.why_no_tool_probes = why_no_tool_probes;
  return made;
}

MadeTwin TwinMaker::make_counting(const binary::Cubin& cubin, const sass::Program& program, bool has_room_for_samples,
                                  const std::set<rewrite::Probe>& for_tools) const {
  const tools::BuiltIns built_ins(program);
  const std::vector<rewrite::Probe> for_counts = built_ins.plan_counts(options_.coverage);
  const auto make_beside_counts = [&](const std::vector<rewrite::Probe>& for_memory) {
    std::vector<rewrite::Probe> probes = for_counts;
    std::ranges::copy(for_memory, std::back_inserter(probes));
    std::ranges::set_difference(for_tools, for_memory, std::back_inserter(probes));
    return make_with(cubin, program, probes);
  };
  std::string why_no_addresses = has_room_for_samples ? "" : no_room_for_samples;
  try {
    if (options_.samples_addresses && has_room_for_samples) return make_beside_counts(built_ins.plan_memory());
  } catch (const Error& error) {
    why_no_addresses = error.what();
  }
  MadeTwin made = make_beside_counts({});
  made.probes.why_no_addresses = why_no_addresses;
  return made;
}

MadeTwin TwinMaker::make_with(const binary::Cubin& cubin, const sass::Program& program,
                              std::span<const rewrite::Probe> probes) const {
  const binary::Function& function = program.code.parts.front().function;
  const rewrite::RewrittenKernel kernel =
      rewrite::rewrite_kernel(program, cubin.resources(function).registers, probes, options_.means);
  rewrite::TwinModule module = rewrite::build_twin_module(cubin, program, kernel);
  const rewrite::ResultLayout& layout = kernel.results;
  MadeTwin made{{wire::Twin::State::ready,
                 std::move(module.image),
                 {},
                 std::move(module.constants),
                 rewrite::counter_symbol(function.name),
                 static_cast<uint32_t>(layout.counter_bytes())},
                {0, {}, layout.columns, layout.tables, layout.samples_per_table}};
  std::ranges::transform(module.bindings, std::back_inserter(made.twin.patches), to_patch);
  made.twin.communicates = is_of_a_communication_library(function.name) || may_communicate(program);
  if (layout.records_times) return made;
  for (uint32_t index = 0; index < probes.size(); ++index) {
    const auto& [instruction, kind, operand, after, test] = probes[index];
    made.probes.probes.push_back({instruction, static_cast<uint32_t>(kind), operand, layout.place_of[index]});
    if (probes[index].reads_register())
      made.probes.readings.push_back(
          {index, after ? 1U : 0U, static_cast<uint32_t>(test.comparison), test.mask, test.value});
  }
  return made;
}

}  // namespace warpsight::record
