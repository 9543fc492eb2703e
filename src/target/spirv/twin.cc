#include "target/spirv/twin.h"

#include <algorithm>
#include <bit>

#include "base/text.h"
#include "target/spirv/editor.h"
#include "target/spirv/grammar.h"

namespace warpsight::spirv {
namespace {

constexpr uint32_t words_in_cache_line = 8;
// A private word has the two flags of each of so many packed words, 32 bits apart as their counts are.
constexpr uint32_t pairs_in_word = 32;
constexpr uint64_t both_halves = 0x1'0000'0001;
constexpr uint32_t version_with_ballots = 0x10300;
// Each costs every work-item 16 bytes.
constexpr size_t most_repeating_blocks = 4096;

// Calls `visit` with each global that the kernel names, directly or through constants and initializers.
void for_each_global(const Kernel& kernel, const auto& visit) {
  std::set<const Instruction*> seen;
  std::vector<std::pair<const Module*, const Instruction*>> pending;
  pending.reserve(kernel.steps.size());
  for (const Step& step : kernel.steps) pending.emplace_back(&kernel.module_of(step), step.instruction);
  while (!pending.empty()) {
    const auto [module, user] = pending.back();
    pending.pop_back();
    if (user->opcode() == spv::OpConstant || user->opcode() == spv::OpSpecConstant) continue;
    const Opcode* known = find_opcode(user->opcode());
    const size_t first = user->type != 0 ? 3 : 1;
    const bool is_regular = known != nullptr && !known->operands.empty() && user->opcode() != spv::OpSpecConstantOp;
    for (size_t at = first; at < user->words.size(); ++at) {
      if (is_regular &&
          known->operands[std::min(at - first, known->operands.size() - 1)]->form != OperandKind::Form::id)
        continue;
      const Instruction* used = module->find(user->words[at]);
      if (used == nullptr || used->type == 0 || !module->is_global(used->result) || !seen.insert(used).second) continue;
      visit(*module, *used);
      pending.emplace_back(module, used);
    }
  }
}

bool is_marked_constant(const Module& module, Id variable) {
  if (module.decoration(variable, spv::DecorationConstant) != nullptr) return true;
  return std::ranges::any_of(module.preamble(), [&](const Instruction& one) {
    return one.opcode() == spv::OpGroupDecorate && module.decoration(one.word(1), spv::DecorationConstant) != nullptr &&
           std::ranges::count(one.words.subspan(2), variable) != 0;
  });
}

void require_countable(const Kernel& kernel) {
  for (const auto& module : kernel.modules) {
    for (const Instruction& one : module->preamble()) {
      if (one.opcode() == spv::OpMemoryModel && one.word(1) != spv::AddressingModelPhysical64)
        throw Error("its addresses do not have 64 bits");
      if (one.opcode() == spv::OpConstantFunctionPointerINTEL) throw Error("its program has pointers to functions");
    }
  }
  for (const Step& step : kernel.steps) {
    const Opcode* known = find_opcode(step.instruction->opcode());
    if (known != nullptr && known->group == "Device-Side_Enqueue") throw Error("it launches kernels itself");
  }
  for_each_global(kernel, [](const Module& module, const Instruction& one) {
    if (one.opcode() == spv::OpVariable && one.word(3) == spv::StorageClassCrossWorkgroup &&
        module.decoration(one.result, spv::DecorationBuiltIn) == nullptr && !is_marked_constant(module, one.result))
      throw Error("it uses the program's variable '{}', which a twin cannot share", module.name(one.result));
  });
  if (static_cast<size_t>(std::ranges::count_if(kernel.blocks, &Block::repeats)) > most_repeating_blocks)
    throw Error("it has more than {} blocks in loops and shared functions", most_repeating_blocks);
}

// Rewrites one module. Each routine but the kernel's gets a last parameter, which points to the private counts:
// the flags, and then the wide counters.
class TwinWriter {
 public:
  TwinWriter(const Kernel& kernel, const Module& module, TwinOptions options)
      : kernel_(kernel), module_(module), options_(options), layout_(kernel), editor_(module) {
    editor_.require(spv::CapabilityInt64);
    if (!options.counts_sub_groups) return;
    editor_.require_version(version_with_ballots);
    for (const spv::Capability one :
         {spv::CapabilityGroups, spv::CapabilityGroupNonUniform, spv::CapabilityGroupNonUniformBallot})
      editor_.require(one);
  }

  Buffer write() {
    for (const bool with_body : {false, true}) {
      for (const auto& [id, function] : module_.functions()) {
        const std::optional<uint32_t> routine = kernel_.routine_of(module_, id);
        if (function.has_body != with_body) continue;
        if (routine) {
          add_function(function, *routine);
        } else if (is_called(id)) {
          for (const Instruction& one : function.code) editor_.copy(one);
        }
      }
    }
    return editor_.finish();
  }

 private:
  Id u32() { return editor_.integer(32); }
  Id u64() { return editor_.integer(64); }
  Id boolean() { return editor_.type(spv::OpTypeBool, {}); }
  Id wide(uint64_t value) { return editor_.constant(64, value); }
  Id narrow(uint32_t value) { return editor_.constant(32, value); }
  Id sum(Id left, Id right) { return editor_.compute(spv::OpIAdd, u64(), {left, right}); }
  Id product(Id left, Id right) { return editor_.compute(spv::OpIMul, u64(), {left, right}); }
  Id one_if(Id condition) { return editor_.compute(spv::OpSelect, u64(), {condition, wide(1), wide(0)}); }
  Id private_pointer() { return editor_.pointer(spv::StorageClassFunction, u64()); }
  Id table_pointer() { return editor_.pointer(spv::StorageClassCrossWorkgroup, u64()); }
  Id private_word(uint32_t index) {
    return editor_.compute(spv::OpInBoundsPtrAccessChain, private_pointer(), {counts_, wide(index)});
  }
  Id load(Id pointer) { return editor_.compute(spv::OpLoad, u64(), {pointer}); }
  uint32_t flag_words() const { return (layout_.packed_words + pairs_in_word - 1) / pairs_in_word; }
  Id both(Id left, Id right) { return editor_.compute(spv::OpBitwiseAnd, u64(), {left, right}); }
  Id lane() {
    return editor_.compute(
        spv::OpLoad, u32(),
        {editor_.built_in(spv::BuiltInSubgroupLocalInvocationId, "SubgroupLocalInvocationId", u32())});
  }
  Id sum_of_lanes(Id value) {
    if (!options_.counts_sub_groups) return value;
    return editor_.compute(spv::OpGroupIAdd, u64(), {narrow(spv::ScopeSubgroup), spv::GroupOperationReduce, value});
  }

  bool is_called(Id function) const {
    return std::ranges::any_of(kernel_.steps, [&](const Step& step) {
      return step.instruction->opcode() == spv::OpFunctionCall && step.instruction->word(3) == function &&
             &kernel_.module_of(step) == &module_;
    });
  }

  // Copies an instruction with one word changed, or with one more.
  void copy_with(const Instruction& one, size_t index, uint32_t word) {
    const size_t start = editor_.code.size();
    editor_.copy(one);
    if (index < one.words.size()) {
      editor_.code[start + index] = word;
    } else {
      editor_.code[start] += 1U << spv::WordCountShift;
      editor_.code.push_back(word);
    }
  }

  void add_function(const Function& function, uint32_t routine) {
    const Words added = routine == 0 ? Words{table_pointer(), u64(), u64()} : Words{private_pointer()};
    const Instruction& old_type = module_.definition(function.code[0].word(4));
    Words signature = {old_type.word(2)};
    signature.insert(signature.end(), old_type.words.begin() + 3, old_type.words.end());
    signature.insert(signature.end(), added.begin(), added.end());
    copy_with(function.code[0], 4, editor_.type(spv::OpTypeFunction, signature));
    auto rest = function.code.subspan(1);
    for (; rest[0].opcode() != spv::OpLabel && rest[0].opcode() != spv::OpFunctionEnd; rest = rest.subspan(1))
      editor_.copy(rest[0]);
    Words parameters;
    for (const Id type : added) parameters.push_back(editor_.compute(spv::OpFunctionParameter, type, {}));
    counts_ = routine == 0 ? 0 : parameters[0];
    const Id exit = routine == 0 ? editor_.new_id() : 0;
    add_blocks(rest.first(rest.size() - 1), routine, exit);
    if (routine == 0) {
      add_exit(exit, parameters[0], parameters[1], parameters[2]);
      editor_.set_entry_point(*kernel_.entry_point, twin_name, options_.sub_group_size);
    }
    editor_.copy(rest.back());
  }

  void add_blocks(std::span<const Instruction> code, uint32_t routine, Id exit) {
    std::optional<uint32_t> uncounted;
    for (const Instruction& one : code) {
      if (module_.is_debug(one)) continue;
      const uint32_t opcode = one.opcode();
      // These must come first in their block.
      if (uncounted && opcode != spv::OpPhi && opcode != spv::OpVariable) {
        if (counts_ == 0) add_private_counts();
        add_probe(*std::exchange(uncounted, std::nullopt));
      }
      if (opcode == spv::OpLabel) uncounted = kernel_.block_of(routine, one.result);
      if (opcode == spv::OpFunctionCall && kernel_.routine_of(module_, one.word(3))) {
        copy_with(one, one.words.size(), counts_);
      } else if (opcode == spv::OpReturn && routine == 0) {
        editor_.perform(spv::OpBranch, {exit});
      } else {
        editor_.copy(one);
      }
    }
  }

  void add_private_counts() {
    const uint32_t words = flag_words() + layout_.wide_words;
    const Id array = editor_.type(spv::OpTypeArray, {u64(), wide(words)});
    const Id variable = editor_.compute(spv::OpVariable, editor_.pointer(spv::StorageClassFunction, array),
                                        {spv::StorageClassFunction});
    counts_ = editor_.compute(spv::OpInBoundsAccessChain, private_pointer(), {variable, wide(0)});
    for (uint32_t index = 0; index < words; ++index) editor_.perform(spv::OpStore, {private_word(index), wide(0)});
  }

  void change(uint32_t word, spv::Op how, Id operand) {
    const Id pointer = private_word(word);
    editor_.perform(spv::OpStore, {pointer, editor_.compute(how, u64(), {load(pointer), operand})});
  }

  void add_probe(uint32_t block) {
    if (kernel_.blocks[block].follows) return;
    const uint32_t place = layout_.place_of[block];
    if (const uint32_t packed = place / 4; !kernel_.blocks[block].repeats)
      return change(packed / pairs_in_word, spv::OpBitwiseOr,
                    wide(uint64_t{1} << (packed % pairs_in_word + place % 4 * 16)));
    const uint32_t word = flag_words() + place - layout_.packed_words * 4;
    change(word, spv::OpIAdd, wide(1));
    if (!options_.counts_sub_groups) return;
    // On Intel's CPU runtime, an election aborts in small work-groups, and counting a ballot's bits takes 100 times
    // as long as this.
    const Id own = lane();
    const Id first = editor_.compute(spv::OpGroupNonUniformBroadcastFirst, u32(), {narrow(spv::ScopeSubgroup), own});
    change(word + 1, spv::OpIAdd, one_if(editor_.compute(spv::OpIEqual, boolean(), {first, own})));
  }

  Words tally() {
    Words values;
    for (uint32_t word = 0; word < layout_.packed_words; ++word) {
      const Id flags = editor_.compute(spv::OpShiftRightLogical, u64(),
                                       {load(private_word(word / pairs_in_word)), wide(word % pairs_in_word)});
      const Id lanes = sum_of_lanes(both(flags, wide(both_halves)));
      // Adding 0xffff carries into the next 16 bits if there was any lane.
      values.push_back(sum(lanes, both(sum(lanes, wide(both_halves * 0xffff)), wide(both_halves << 16))));
    }
    for (uint32_t word = 0; word < layout_.wide_words; ++word)
      values.push_back(sum_of_lanes(load(private_word(flag_words() + word))));
    return values;
  }

  std::array<Id, 3> read_sizes(spv::BuiltIn which, std::string_view name) {
    const Id type = editor_.type(spv::OpTypeVector, {u64(), 3});
    const Id sizes = editor_.compute(spv::OpLoad, type, {editor_.built_in(which, name, type)});
    std::array<Id, 3> each{};
    for (uint32_t axis = 0; axis < 3; ++axis)
      each.at(axis) = editor_.compute(spv::OpCompositeExtract, u64(), {sizes, axis});
    return each;
  }

  // Whatever the driver makes of the launch, no row past the last is written.
  Id first_word_of_row(Id rows, Id full_group) {
    const auto [x, y, z] = read_sizes(spv::BuiltInWorkgroupId, "WorkgroupId");
    const auto groups = read_sizes(spv::BuiltInNumWorkgroups, "NumWorkgroups");
    const auto own = read_sizes(spv::BuiltInWorkgroupSize, "WorkgroupSize");
    const Id own_group = product(own[0], product(own[1], own[2]));
    const Id is_partial = editor_.compute(spv::OpULessThan, boolean(), {own_group, full_group});
    const Id item = product(sum(x, product(groups[0], sum(y, product(groups[1], z)))),
                            editor_.compute(spv::OpSelect, u64(), {is_partial, full_group, own_group}));
    const Id row =
        editor_.compute(spv::OpShiftRightLogical, u64(), {item, wide(std::countr_zero(TableLayout::items_per_row))});
    const Id fits = editor_.compute(spv::OpULessThan, boolean(), {row, rows});
    return product(editor_.compute(spv::OpSelect, u64(), {fits, row, wide(0)}), wide(layout_.row_words));
  }

  // Every work-item comes here, so the whole sub-group takes part in the sums.
  void add_exit(Id label, Id table, Id rows, Id full_group) {
    editor_.require(spv::CapabilityInt64Atomics);
    editor_.perform(spv::OpLabel, {label});
    const Words values = tally();
    const Id end = editor_.new_id();
    if (options_.counts_sub_groups) {
      const Id writing = editor_.new_id();
      editor_.perform(spv::OpBranchConditional,
                      {editor_.compute(spv::OpIEqual, boolean(), {lane(), narrow(0)}), writing, end});
      editor_.perform(spv::OpLabel, {writing});
    }
    const Id row = first_word_of_row(rows, full_group);
    for (uint32_t word = 0; word < values.size(); ++word) {
      const bool is_of_sub_groups = word >= layout_.packed_words && (word - layout_.packed_words) % 2 == 1;
      if (is_of_sub_groups && !options_.counts_sub_groups) continue;
      const Id pointer = editor_.compute(spv::OpInBoundsPtrAccessChain, table_pointer(), {table, sum(row, wide(word))});
      editor_.compute(spv::OpAtomicIAdd, u64(),
                      {pointer, narrow(spv::ScopeDevice), narrow(spv::MemorySemanticsMaskNone), values[word]});
    }
    editor_.perform(spv::OpBranch, {end});
    editor_.perform(spv::OpLabel, {end});
    editor_.perform(spv::OpReturn, {});
  }

  const Kernel& kernel_;
  const Module& module_;
  TwinOptions options_;
  TableLayout layout_;
  Editor editor_;
  Id counts_ = 0;  // in the function at hand
};

}  // namespace

TableLayout::TableLayout(const Kernel& kernel) {
  std::array<uint32_t, 2> counted{};  // once, and repeating
  for (const Block& block : kernel.blocks) counted.at(block.repeats ? 1 : 0) += block.follows ? 0 : 1;
  packed_words = (counted[0] + 1) / 2;
  wide_words = 2 * counted[1];
  row_words = round_up(packed_words + wide_words, words_in_cache_line);
  std::array<uint32_t, 2> next = {0, packed_words * 4};
  for (const Block& block : kernel.blocks)
    place_of.push_back(block.follows ? place_of[*block.follows] : (next.at(block.repeats ? 1 : 0) += 2) - 2);
}

bool uses_sub_groups(const Kernel& kernel) {
  bool uses = std::ranges::any_of(kernel.steps, [&](const Step& step) {
    const Instruction& one = *step.instruction;
    const Module& module = kernel.module_of(step);
    const Opcode* known = find_opcode(one.opcode());
    if (one.opcode() == spv::OpFunctionCall) {
      const std::string_view callee = module.name(one.word(3));
      return contains(callee, "sub_group") || contains(callee, "Subgroup") || contains(callee, "__spirv_Group");
    }
    if (one.opcode() == spv::OpControlBarrier) {
      const Instruction& scope = module.definition(one.word(1));
      return scope.opcode() != spv::OpConstant || scope.word(3) == spv::ScopeSubgroup;
    }
    return known == nullptr || contains(known->name, "Group") || contains(known->name, "Subgroup");
  });
  for_each_global(kernel, [&](const Module& module, const Instruction& one) {
    const Instruction* built_in = module.decoration(one.result, spv::DecorationBuiltIn);
    const uint32_t which = built_in == nullptr ? 0 : built_in->word(3);
    uses |= (which >= spv::BuiltInSubgroupSize && which <= spv::BuiltInSubgroupLocalInvocationId) ||
            (which >= spv::BuiltInSubgroupEqMask && which <= spv::BuiltInSubgroupLtMask);
  });
  return uses;
}

std::vector<Buffer> make_twin(const Kernel& kernel, TwinOptions options) {
  require_countable(kernel);
  std::vector<Buffer> twins;
  for (const auto& module : kernel.modules) twins.push_back(TwinWriter(kernel, *module, options).write());
  return twins;
}

}  // namespace warpsight::spirv
