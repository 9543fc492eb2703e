#include "target/spirv/editor.h"

#include <algorithm>

#include "target/spirv/grammar.h"

namespace warpsight::spirv {
namespace {

// The parts of a module before its functions, in their order.
enum class Part : uint8_t { capabilities, imports, entry_points, names, annotations, globals };

Part part_of(const Instruction& one) {
  switch (one.opcode()) {
    case spv::OpCapability: return Part::capabilities;
    case spv::OpExtension:
    case spv::OpExtInstImport:
    case spv::OpMemoryModel: return Part::imports;
    case spv::OpEntryPoint:
    case spv::OpExecutionMode:
    case spv::OpExecutionModeId: return Part::entry_points;
    default: break;
  }
  const Opcode* known = find_opcode(one.opcode());
  if (known != nullptr && known->group == "Debug") return Part::names;
  return known != nullptr && known->group == "Annotation" ? Part::annotations : Part::globals;
}

void extend(Words& into, std::span<const uint32_t> words) { into.insert(into.end(), words.begin(), words.end()); }

}  // namespace

void emit(Words& into, uint32_t opcode, const Words& operands) {
  if (operands.size() >= spv::OpCodeMask) throw Error("a SPIR-V instruction would be too long");
  into.push_back(opcode | (operands.size() + 1) << spv::WordCountShift);
  extend(into, operands);
}

Words words_of(std::string_view text) {
  Words words(text.size() / 4 + 1);
  std::memcpy(words.data(), text.data(), text.size());
  return words;
}

Editor::Editor(const Module& module) : module_(module), bound_(module.bound()), version_(module.version()) {
  for (const Instruction& one : module.preamble()) {
    const uint32_t opcode = one.opcode();
    if (opcode == spv::OpCapability) capabilities_.insert(one.word(1));
    if (opcode == spv::OpDecorate && one.word(2) == spv::DecorationBuiltIn) built_ins_[one.word(3)] = one.word(1);
    if ((opcode < spv::OpTypeVoid || opcode > spv::OpTypeFunction) && opcode != spv::OpConstant) continue;
    Words key = {opcode, one.type};
    extend(key, one.words.subspan(one.type != 0 ? 3 : 2));
    interned_.try_emplace(std::move(key), one.result);
  }
}

Id Editor::intern(spv::Op opcode, Id type, const Words& operands) {
  Words key = {opcode, type};
  extend(key, operands);
  const auto [entry, is_new] = interned_.try_emplace(std::move(key), bound_);
  if (!is_new) return entry->second;
  Words words = type != 0 ? Words{type, new_id()} : Words{new_id()};
  extend(words, operands);
  emit(globals_, opcode, words);
  return entry->second;
}

Id Editor::type(spv::Op opcode, const Words& operands) { return intern(opcode, 0, operands); }

Id Editor::constant(uint32_t bits, uint64_t value) {
  Words words = {static_cast<uint32_t>(value)};
  if (bits > 32) words.push_back(value >> 32);
  return intern(spv::OpConstant, integer(bits), words);
}

Id Editor::built_in(spv::BuiltIn which, std::string_view name, Id type) {
  if (!built_ins_.contains(which)) {
    const Id pointer_type = pointer(spv::StorageClassInput, type);
    const Id id = built_ins_[which] = new_id();
    emit(globals_, spv::OpVariable, {pointer_type, id, spv::StorageClassInput});
    emit(annotations_, spv::OpDecorate, {id, spv::DecorationBuiltIn, which});
    emit(annotations_, spv::OpDecorate, {id, spv::DecorationConstant});
    Words linkage = {id, spv::DecorationLinkageAttributes};
    extend(linkage, words_of(fmt::format("__spirv_BuiltIn{}", name)));
    linkage.push_back(spv::LinkageTypeImport);
    emit(annotations_, spv::OpDecorate, linkage);
    require(spv::CapabilityLinkage);
  }
  used_built_ins_.insert(built_ins_[which]);
  return built_ins_[which];
}

Id Editor::compute(spv::Op opcode, Id type, Words operands) {
  const Id result = new_id();
  operands.insert(operands.begin(), {type, result});
  perform(opcode, operands);
  return result;
}

void Editor::copy(const Instruction& instruction) {
  if (module_.is_debug(instruction)) return;
  copied_.insert(instruction.result);
  extend(code, instruction.words);
}

void Editor::set_entry_point(const Instruction& original, std::string_view name, uint32_t sub_group_size) {
  std::tie(entry_point_, entry_name_, sub_group_size_) = std::tuple(&original, name, sub_group_size);
  if (sub_group_size == 0) return;
  require(spv::CapabilitySubgroupDispatch);
  require_version(0x10100);
}

void Editor::add_entry_point(Words& into) const {
  const Id function = entry_point_->word(2);
  Words entry = {spv::ExecutionModelKernel, function};
  extend(entry, words_of(entry_name_));
  std::set<Id> variables = used_built_ins_;
  for (size_t at = entry_point_->word_after_text(3); at < entry_point_->words.size(); ++at)
    variables.insert(entry_point_->words[at]);
  entry.insert(entry.end(), variables.begin(), variables.end());
  emit(into, spv::OpEntryPoint, entry);
  for (const Instruction& one : module_.preamble()) {
    if (part_of(one) == Part::entry_points && one.opcode() != spv::OpEntryPoint && one.word(1) == function)
      extend(into, one.words);
  }
  if (sub_group_size_ != 0 && module_.execution_mode(function, spv::ExecutionModeSubgroupSize) == nullptr)
    emit(into, spv::OpExecutionMode, {function, spv::ExecutionModeSubgroupSize, sub_group_size_});
}

bool Editor::is_kept(Id id) const {
  return copied_.contains(id) ||
         (module_.find(id) != nullptr && module_.is_global(id) && !module_.is_debug(module_.definition(id)));
}

void Editor::add_annotation(Words& into, const Instruction& one) const {
  if (one.opcode() == spv::OpGroupDecorate) {
    Words kept = {one.word(1)};
    std::ranges::copy_if(one.words.subspan(2), std::back_inserter(kept), [&](Id id) { return is_kept(id); });
    if (kept.size() > 1) emit(into, spv::OpGroupDecorate, kept);
    return;
  }
  const bool names_the_kernel =
      entry_point_ != nullptr && &one == module_.decoration(entry_point_->word(2), spv::DecorationLinkageAttributes);
  if (is_kept(one.word(1)) && !names_the_kernel) extend(into, one.words);
}

Buffer Editor::finish() const {
  std::map<Part, Words> parts;
  for (const uint32_t capability : capabilities_) emit(parts[Part::capabilities], spv::OpCapability, {capability});
  if (entry_point_ != nullptr) add_entry_point(parts[Part::entry_points]);
  for (const Instruction& one : module_.preamble()) {
    const Part part = part_of(one);
    const bool imports_debug = one.opcode() == spv::OpExtInstImport && is_debug_set(one.text(2));
    // Drivers know some types by their names, and non-semantic instructions may refer to strings.
    const bool names_a_global = one.opcode() == spv::OpName && is_kept(one.word(1)) && module_.is_global(one.word(1));
    if (part == Part::annotations) add_annotation(parts[part], one);
    if ((part == Part::imports && !imports_debug) || (part == Part::globals && !module_.is_debug(one)) ||
        names_a_global || one.opcode() == spv::OpSource || one.opcode() == spv::OpString)
      extend(parts[part], one.words);
  }
  extend(parts[Part::annotations], annotations_);
  extend(parts[Part::globals], globals_);
  Words words = {spv::MagicNumber, version_, module_.generator(), bound_, 0};
  for (const auto& [part, content] : parts) extend(words, content);
  extend(words, code);
  const auto* bytes = reinterpret_cast<const uint8_t*>(words.data());
  return {bytes, bytes + words.size() * 4};
}

}  // namespace warpsight::spirv
