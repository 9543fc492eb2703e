#include "target/spirv/kernel.h"

#include <algorithm>

namespace warpsight::spirv {
namespace {

bool ends_block(uint32_t opcode) { return opcode >= spv::OpBranch && opcode <= spv::OpUnreachable; }

bool is_step(const Module& module, const Instruction& instruction) {
  constexpr std::array idle = {spv::OpNop,           spv::OpFunction,       spv::OpFunctionParameter,
                               spv::OpFunctionEnd,   spv::OpLabel,          spv::OpVariable,
                               spv::OpLoopMerge,     spv::OpSelectionMerge, spv::OpLoopControlINTEL,
                               spv::OpLifetimeStart, spv::OpLifetimeStop};
  return std::ranges::count(idle, instruction.opcode()) == 0 && !module.is_debug(instruction);
}

}  // namespace

std::vector<Id> targets_of(const Module& module, const Instruction& instruction) {
  if (instruction.opcode() == spv::OpBranch) return {instruction.word(1)};
  if (instruction.opcode() == spv::OpBranchConditional) return {instruction.word(2), instruction.word(3)};
  if (instruction.opcode() != spv::OpSwitch) return {};
  const size_t literal_words = module.definition(module.definition(instruction.word(1)).type).word(2) > 32 ? 2 : 1;
  std::vector<Id> targets = {instruction.word(2)};
  for (size_t at = 3 + literal_words; at < instruction.words.size(); at += literal_words + 1)
    targets.push_back(instruction.words[at]);
  return targets;
}

Kernel::Kernel(Modules all, std::string_view name) : modules(std::move(all)) {
  for (const auto& module : modules) {
    for (const auto& [id, function] : module->functions()) {
      if (function.has_body && !module->linkage_name(id).empty())
        exported_.try_emplace(module->linkage_name(id), Routine{module.get(), &function});
    }
  }
  const auto home = std::ranges::find_if(modules, [&](auto& module) { return module->entry_point(name) != nullptr; });
  if (home == modules.end()) throw Error("its SPIR-V has no kernel of that name");
  entry_point = (*home)->entry_point(name);
  add_callee(**home, entry_point->word(2));
  if (routines.empty() || routines[0].module != home->get()) throw Error("corrupt SPIR-V: a kernel has no body");
  for (uint32_t index = 0; index < routines.size(); ++index) add_routine(index);
  describe_flow();
  find_repeats();
}

void Kernel::add_callee(const Module& module, Id function) {
  const auto declared = module.functions().find(function);
  if (declared == module.functions().end()) throw Error("corrupt SPIR-V: id {} is not a function", function);
  Routine callee{&module, &declared->second};
  if (const auto exported = exported_.find(module.linkage_name(function)); !callee.function->has_body) {
    if (exported == exported_.end()) return;
    callee = exported->second;
  }
  const auto [entry, is_new] = routine_of_.try_emplace({callee.module, callee.function->id}, routines.size());
  if (is_new) routines.push_back(callee);
  routine_of_[{&module, function}] = entry->second;
}

void Kernel::add_routine(uint32_t index) {
  routines[index].first_step = steps.size();
  const Module& module = *routines[index].module;
  bool in_block = false;
  for (const Instruction& one : routines[index].function->code) {
    if (one.opcode() == spv::OpLabel) {
      if (std::exchange(in_block, true) || !block_of_.try_emplace({index, one.result}, blocks.size()).second)
        throw Error("corrupt SPIR-V: blocks overlap");
      blocks.push_back({index, one.result, static_cast<uint32_t>(steps.size())});
    }
    if (!is_step(module, one)) continue;
    if (!in_block) throw Error("corrupt SPIR-V: an instruction is outside all blocks");
    steps.push_back({&one, index, static_cast<uint32_t>(blocks.size() - 1)});
    if (one.opcode() == spv::OpFunctionCall) add_callee(module, one.word(3));
    in_block = !ends_block(one.opcode());
  }
  if (in_block) throw Error("corrupt SPIR-V: a block has no end");
}

std::optional<uint32_t> Kernel::routine_of(const Module& module, Id function) const {
  const auto found = routine_of_.find({&module, function});
  return found == routine_of_.end() ? std::nullopt : std::optional(found->second);
}

uint32_t Kernel::block_of(uint32_t routine, Id label) const {
  const auto found = block_of_.find({routine, label});
  if (found == block_of_.end()) throw Error("corrupt SPIR-V: id {} is not a block of its function", label);
  return found->second;
}

void Kernel::describe_flow() {
  using ir::Transfer;
  flow.resize(steps.size());
  uint32_t offset = 0;
  for (size_t index = 0; index < steps.size(); ++index) {
    const Step& step = steps[index];
    const Instruction& one = *step.instruction;
    ir::Instruction& decoded = flow[index];
    decoded.offset = std::exchange(offset, offset + one.words.size_bytes());
    for (const Id label : targets_of(module_of(step), one))
      decoded.targets.push_back(blocks[block_of(step.routine, label)].first_step);
    if (!decoded.targets.empty()) {
      decoded.transfer = Transfer::branch;
    } else if (ends_block(one.opcode())) {
      decoded.transfer = step.routine == 0 ? Transfer::exit : Transfer::ret;
    } else if (one.opcode() == spv::OpFunctionCall) {
      const std::optional<uint32_t> callee = routine_of(module_of(step), one.word(3));
      if (callee == 0U) throw Error("it calls itself");
      if (callee) decoded.targets = {routines[*callee].first_step};
      if (callee) decoded.transfer = Transfer::call;
    }
  }
  std::vector<uint32_t> starts;
  for (const Routine& routine : std::span(routines).subspan(1)) starts.push_back(routine.first_step);
  graph = ir::build_cfg(flow, starts);
  nest = ir::find_loops(graph);
}

// A routine is listed after the first to call it, so one with a single caller is met after that caller.
void Kernel::find_repeats() {
  std::vector<std::vector<uint32_t>> ways_in(blocks.size());  // steps
  for (uint32_t index = 0; index < steps.size(); ++index) {
    for (const uint32_t target : flow[index].targets) ways_in[steps[target].block].push_back(index);
  }
  for (uint32_t index = 0; index < blocks.size(); ++index) {
    Block& block = blocks[index];
    const std::vector<uint32_t>& calls = ways_in[steps[routines[block.routine].first_step].block];
    block.repeats = nest.loop_of[graph.block_of[block.first_step]].has_value() || calls.size() > 1 ||
                    (calls.size() == 1 && blocks[steps[calls[0]].block].repeats);
    const std::vector<uint32_t>& ways = ways_in[index];
    if (ways.size() == 1 && flow[ways[0]].targets.size() == 1 && steps[ways[0]].block < index)
      block.follows = steps[ways[0]].block;
  }
}

}  // namespace warpsight::spirv
