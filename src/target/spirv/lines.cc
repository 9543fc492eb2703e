#include "target/spirv/lines.h"

#include <spirv/unified1/NonSemanticShaderDebugInfo100.h>

#include <filesystem>

namespace warpsight::spirv {
namespace {

constexpr size_t deepest_scope = 1000;

void go_deeper(size_t& depth) {
  if (++depth > deepest_scope) throw Error("corrupt SPIR-V: its scopes are nested more than {} deep", deepest_scope);
}

// The sets number these instructions alike, and order alike the operands that are read here. The non-semantic ones
// hold each number in a constant.
class LineReader {
 public:
  explicit LineReader(const Module& module) : module_(module) {}

  void see(const Instruction& one) {
    if (one.opcode() == spv::OpLabel) scope_ = inlined_at_ = 0;
    if (one.opcode() == spv::OpLabel || one.opcode() == spv::OpNoLine) line_ = 0;
    if (one.opcode() == spv::OpLine) std::tie(file_, line_) = std::pair(one.word(1), one.word(2));
    if (one.opcode() != spv::OpExtInst || !module_.is_debug(one)) return;
    switch (kind_of(one)) {
      case NonSemanticShaderDebugInfo100DebugScope:
        std::tie(scope_, inlined_at_) = std::pair(operand(one, 0), operand(one, 1));
        break;
      case NonSemanticShaderDebugInfo100DebugNoScope: scope_ = inlined_at_ = 0; break;
      case NonSemanticShaderDebugInfo100DebugLine:
        std::tie(file_, line_) = std::pair(operand(one, 0), number(one, 1));
        break;
      case NonSemanticShaderDebugInfo100DebugNoLine: line_ = 0; break;
      default: break;
    }
  }

  // The innermost frame first.
  binary::InlineChain chain(std::string_view routine) const {
    if (line_ == 0) return {};
    binary::InlineChain frames = {{path_of(file_), line_, std::string(place_of(scope_).function)}};
    size_t depth = 0;
    for (const Instruction* call = module_.find(inlined_at_); call != nullptr; call = module_.find(operand(*call, 2))) {
      go_deeper(depth);
      const Place caller = place_of(operand(*call, 1));
      if (kind_of(*call) != NonSemanticShaderDebugInfo100DebugInlinedAt || caller.source == 0) break;
      if (number(*call, 0) != 0)
        frames.push_back({path_of(caller.source), number(*call, 0), std::string(caller.function)});
    }
    if (frames.back().function.empty()) frames.back().function = routine;
    return frames;
  }

 private:
  struct Place {
    Id source = 0;
    std::string_view function;
  };

  static uint32_t kind_of(const Instruction& one) { return one.words.size() > 4 ? one.words[4] : 0; }
  static uint32_t operand(const Instruction& one, size_t index) {
    return 5 + index < one.words.size() ? one.words[5 + index] : 0;
  }

  uint32_t number(const Instruction& one, size_t index) const {
    if (!module_.set_of(one).starts_with("NonSemantic")) return operand(one, index);
    const Instruction* constant = module_.find(operand(one, index));
    return constant != nullptr && constant->opcode() == spv::OpConstant ? constant->word(3) : 0;
  }

  std::string_view text_of(Id id) const {
    const Instruction* text = module_.find(id);
    return text != nullptr && text->opcode() == spv::OpString ? text->text(2) : "";
  }

  // From an OpString or a DebugSource.
  std::string path_of(Id id) const {
    const Instruction* source = module_.find(id);
    if (source != nullptr && source->opcode() != spv::OpString) id = operand(*source, 0);
    return std::filesystem::path(text_of(id)).lexically_normal();
  }

  Place place_of(Id scope) const {
    Place place;
    const Instruction* one = module_.find(scope);
    for (size_t depth = 0; one != nullptr; go_deeper(depth)) {
      const uint32_t kind = kind_of(*one);
      if (kind == NonSemanticShaderDebugInfo100DebugFunction)
        return {place.source != 0 ? place.source : operand(*one, 2), text_of(operand(*one, 0))};
      const bool is_block = kind == NonSemanticShaderDebugInfo100DebugLexicalBlock;
      if (!is_block && kind != NonSemanticShaderDebugInfo100DebugLexicalBlockDiscriminator) break;
      if (place.source == 0) place.source = operand(*one, 0);
      one = module_.find(operand(*one, is_block ? 3 : 2));
    }
    return place;
  }

  const Module& module_;
  Id file_ = 0;
  uint32_t line_ = 0;
  Id scope_ = 0;
  Id inlined_at_ = 0;
};

}  // namespace

std::vector<binary::InlineChain> read_lines(const Kernel& kernel) {
  std::vector<binary::InlineChain> chains;
  for (const Routine& routine : kernel.routines) {
    LineReader reader(*routine.module);
    for (const Instruction& one : routine.function->code) {
      reader.see(one);
      if (chains.size() < kernel.steps.size() && kernel.steps[chains.size()].instruction == &one)
        chains.push_back(reader.chain(routine.module->name(routine.function->id)));
    }
  }
  return chains;
}

}  // namespace warpsight::spirv
