#include "profile/load/spirv_listing.h"

#include <bit>

#include "base/text.h"
#include "target/object/names.h"
#include "target/spirv/grammar.h"
#include "target/spirv/lines.h"

namespace warpsight::spirv {
namespace {

// A scalar or a vector; `bits` is 0 for any other type.
struct Numbers {
  bool is_float = false;
  uint32_t bits = 0;
  uint32_t count = 1;
};

Numbers numbers_of(const Module& module, Id type) {
  const Instruction* one = module.find(type);
  Numbers numbers;
  if (one != nullptr && one->opcode() == spv::OpTypeVector) {
    numbers.count = one->word(3);
    one = module.find(one->word(2));
  }
  if (one == nullptr) return numbers;
  numbers.is_float = one->opcode() == spv::OpTypeFloat;
  if (numbers.is_float || one->opcode() == spv::OpTypeInt) numbers.bits = one->word(2);
  if (one->opcode() == spv::OpTypePointer) numbers.bits = 64;
  return numbers;
}

// In CUDA's words, which all reports use: "shared" is OpenCL's local memory, and "local" its private memory.
std::string space_of(const Module& module, Id pointer) {
  const Instruction* type = module.find(module.definition(pointer).type);
  switch (type != nullptr && type->words.size() > 2 ? type->words[2] : uint32_t{spv::StorageClassGeneric}) {
    case spv::StorageClassInput: return "";
    case spv::StorageClassUniformConstant: return "constant";
    case spv::StorageClassWorkgroup: return "shared";
    case spv::StorageClassFunction: return "local";
    case spv::StorageClassGeneric: return "generic";
    default: return "global";
  }
}

struct Nature {
  std::string opcode_class;
  std::optional<profile::Work> work;
};

Nature moving(const Module& module, Id pointer, Id type) {
  const std::string space = space_of(module, pointer);
  if (space.empty()) return {"move"};
  const Numbers numbers = numbers_of(module, type);
  if (numbers.bits == 0) return {space + "_memory"};
  return {space + "_memory", profile::Work{"bytes", space, numbers.bits / 8 * numbers.count}};
}

Nature computing(Numbers numbers, uint32_t operations) {
  Nature nature{numbers.is_float ? fmt::format("fp{}", numbers.bits) : "integer"};
  if (operations != 0)
    nature.work = {numbers.is_float ? "flops" : "integer_ops", nature.opcode_class, operations * numbers.count};
  return nature;
}

Nature nature_of_library_call(const Module& module, const Instruction& one) {
  if (module.set_of(one) != "OpenCL.std") return {"other"};
  const std::string name = library_function_name(one.word(4));
  const Numbers numbers = numbers_of(module, one.type);
  if (name == "vloadn") return moving(module, one.word(6), one.type);
  if (name == "vstoren") return moving(module, one.word(7), module.definition(one.word(5)).type);
  if (name.starts_with("vload") || name.starts_with("vstore"))
    return moving(module, one.word(name.starts_with("vload") ? 6 : 7), 0);
  if (name == "printf" || name == "prefetch") return {"other"};
  if (name == "mad" || name == "fma") return computing(numbers, 2);
  const bool is_simple = contains(" fabs fmin fmax fclamp copysign floor ceil trunc rint select ", " " + name + " ");
  return numbers.is_float && numbers.bits != 64 && !is_simple ? Nature{"special_function"} : computing(numbers, 0);
}

Nature nature_of(const Module& module, const Instruction& one) {
  const auto type_of = [&](size_t word) { return module.definition(one.word(word)).type; };
  const uint32_t opcode = one.opcode();
  if (opcode == spv::OpLoad) return moving(module, one.word(3), one.type);
  if (opcode == spv::OpStore) return moving(module, one.word(1), type_of(2));
  if (opcode == spv::OpCopyMemory || opcode == spv::OpCopyMemorySized) return moving(module, one.word(1), 0);
  if (opcode == spv::OpExtInst) return nature_of_library_call(module, one);
  if (opcode == spv::OpPhi || opcode == spv::OpSelect || opcode == spv::OpUndef) return {"move"};
  if (opcode >= spv::OpConvertFToU && opcode <= spv::OpConvertUToF) return {"conversion"};
  if (opcode == spv::OpFConvert) return {"conversion"};
  if (opcode == spv::OpUConvert || opcode == spv::OpSConvert) return {"integer"};
  const Opcode* known = find_opcode(opcode);
  if (known == nullptr) return {"other"};
  if (known->name.starts_with("OpAtomic")) return {"atomic"};
  if (known->group == "Arithmetic") {
    const bool is_plain = opcode >= spv::OpIAdd && opcode <= spv::OpFMul;
    return computing(numbers_of(module, one.type), is_plain ? 1 : 0);
  }
  static const std::map<std::string_view, const char*> by_group = {
      {"Bit", "integer"},      {"Memory", "integer"},  {"Relational_and_Logical", "predicate"},
      {"Conversion", "move"},  {"Composite", "move"},  {"Control-Flow", "control"},
      {"Function", "control"}, {"Image", "texture"},   {"Barrier", "synchronization"},
      {"Group", "warp"},       {"Non-Uniform", "warp"}};
  const auto found = by_group.find(known->group);
  return {found == by_group.end() ? "other" : found->second};
}

std::string readable(std::string_view name) {
  const binary::NameParts parts = binary::split_name(binary::demangle(name));
  return parts.scope + parts.base;
}

class Printer {
 public:
  explicit Printer(const Kernel& kernel) : kernel_(kernel) {
    for (const Routine& routine : kernel.routines) {
      for (const Instruction& one : routine.function->code) {
        if (one.type != 0 && one.opcode() != spv::OpFunction && !routine.module->is_debug(one))
          numbers_.try_emplace(&one, numbers_.size());
      }
    }
  }

  std::string text_of(const Step& step) {
    step_ = &step;
    module_ = &kernel_.module_of(step);
    const Instruction& one = *step.instruction;
    const Opcode* known = find_opcode(one.opcode());
    std::string text = one.type != 0 ? value(one.result) + " = " : "";
    text += known != nullptr ? known->name : fmt::format("Op{}", one.opcode());
    if (one.type != 0) text += " " + type_name(one.type);
    if (known == nullptr) return text;
    size_t at = 1 + (known->has_type ? 1 : 0) + (known->has_result ? 1 : 0);
    if (one.opcode() == spv::OpSwitch) {
      text += " " + value(one.word(1));
      for (const Id label : targets_of(*module_, one)) text += " " + value(label);
      return text;
    }
    if (one.opcode() == spv::OpExtInst && module_->set_of(one) == "OpenCL.std") {
      text += " " + library_function_name(one.word(4));
      // The last operand of these is a number.
      const bool has_literal = (contains(text, " vload") && text.ends_with('n')) || text.ends_with("_r");
      for (at = 5; at < one.words.size(); ++at)
        text +=
            " " + (has_literal && at + 1 == one.words.size() ? std::to_string(one.words[at]) : value(one.words[at]));
      return text;
    }
    for (size_t index = 0; at < one.words.size() && (index < known->operands.size() || known->last_repeats); ++index) {
      const OperandKind& kind = *known->operands[std::min(index, known->operands.size() - 1)];
      // What follows flags, such as an alignment, tells little.
      if (kind.form == OperandKind::Form::flags || kind.form == OperandKind::Form::text) break;
      const uint32_t word = one.words[at++];
      const auto name = kind.names.find(word);
      text += " " + (kind.form == OperandKind::Form::id ? value(word)
                     : name != kind.names.end()         ? name->second
                                                        : std::to_string(word));
    }
    return text;
  }

 private:
  std::string type_name(Id id) const {
    const Instruction& type = module_->definition(id);
    if (type.opcode() == spv::OpTypeVector && module_->definition(type.word(2)).opcode() != spv::OpTypeVector)
      return fmt::format("{}x{}", type_name(type.word(2)), type.word(3));
    if (type.opcode() == spv::OpTypeInt) return fmt::format("i{}", type.word(2));
    if (type.opcode() == spv::OpTypeFloat) return fmt::format("f{}", type.word(2));
    const Opcode* known = find_opcode(type.opcode());
    if (known == nullptr || !known->name.starts_with("OpType")) return "opaque";
    std::string name = known->name.substr(std::strlen("OpType"));
    name[0] = static_cast<char>(std::tolower(name[0]));
    return name;
  }

  std::string constant(const Instruction& one) const {
    const Numbers numbers = numbers_of(*module_, one.type);
    const uint64_t bits = one.word(3) | (numbers.bits > 32 ? uint64_t{one.word(4)} << 32 : 0);
    if (numbers.is_float && numbers.bits == 64) return fmt::format("{}", std::bit_cast<double>(bits));
    if (numbers.is_float && numbers.bits == 32) return fmt::format("{}", std::bit_cast<float>(one.word(3)));
    if (numbers.is_float) return fmt::format("{:#x}", bits);
    return std::to_string(numbers.bits > 32 ? static_cast<int64_t>(bits) : static_cast<int32_t>(bits));
  }

  std::string value(Id id) {
    const Instruction* one = module_->find(id);
    if (one == nullptr) return "?";
    switch (one->opcode()) {
      case spv::OpLabel:
        return fmt::format("{:#06x}",
                           kernel_.flow[kernel_.blocks[kernel_.block_of(step_->routine, id)].first_step].offset);
      case spv::OpConstant: return constant(*one);
      case spv::OpConstantTrue: return "true";
      case spv::OpConstantFalse: return "false";
      case spv::OpConstantNull: return "0";
      default: break;
    }
    const bool is_named = (one->opcode() == spv::OpFunction || module_->is_global(id)) && !module_->name(id).empty();
    if (!is_named) return fmt::format("%{}", numbers_.try_emplace(one, numbers_.size()).first->second);
    constexpr std::string_view built_in = "__spirv_BuiltIn";
    const std::string_view name = module_->name(id);
    return name.starts_with(built_in) ? std::string(name.substr(built_in.size())) : readable(name);
  }

  const Kernel& kernel_;
  const Step* step_ = nullptr;
  const Module* module_ = nullptr;
  std::unordered_map<const Instruction*, size_t> numbers_;
};

}  // namespace

void add_listing(const Kernel& code, profile::Kernel& kernel) {
  for (const Routine& routine : std::span(code.routines).subspan(1))
    kernel.listing.routines[code.flow[routine.first_step].offset] =
        readable(routine.module->name(routine.function->id));
  for (const ir::Loop& loop : code.nest.loops)
    kernel.listing.loops.push_back({code.flow[code.graph.blocks[loop.header].first].offset, loop.parent});
  Printer printer(code);
  std::vector<binary::InlineChain> chains = read_lines(code);
  std::map<binary::InlineChain, uint32_t> locations;
  for (size_t index = 0; index < code.steps.size(); ++index) {
    const Step& step = code.steps[index];
    const uint32_t block = code.graph.block_of[index];
    const Nature nature = nature_of(code.module_of(step), *step.instruction);
    profile::Instruction& listed = kernel.listing.instructions.emplace_back(
        profile::Instruction{code.flow[index].offset, printer.text_of(step),
                             ir::opcode_class_named(nature.opcode_class), block, code.nest.loop_of[block]});
    if (nature.work) kernel.measured.work.emplace(listed.offset, *nature.work);
    const uint32_t opcode = step.instruction->opcode();
    if (listed.loop && (opcode == spv::OpAtomicCompareExchange || opcode == spv::OpAtomicCompareExchangeWeak ||
                        opcode == spv::OpAtomicLoad))
      kernel.listing.loops[*listed.loop].timing_dependent = true;
    if (chains[index].empty()) continue;
    const auto [entry, is_new] = locations.try_emplace(chains[index], locations.size());
    listed.location = entry->second;
    if (!is_new) continue;
    for (binary::SourceFrame& frame : kernel.listing.locations.emplace_back(chains[index]))
      frame.function = readable(frame.function);
  }
  kernel.instruction_count = kernel.listing.instructions.size();
}

}  // namespace warpsight::spirv
