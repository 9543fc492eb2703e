#include "target/nvidia/rewrite/twin_module.h"

#include <algorithm>

#include "base/text.h"
#include "target/nvidia/rewrite/elf_editor.h"

namespace warpsight::rewrite {
namespace {

using binary::Attribute;
using binary::instruction_bytes;
using binary::Relocation;
namespace attribute = binary::attribute;
namespace relocation = binary::relocation;

constexpr std::string_view variables_section = ".nv.global";
constexpr std::string_view constants_section = ".nv.constant3";
constexpr uint64_t counter_alignment = 256;
constexpr uint32_t immediate_byte_offset = 4;

// Debug information describes the old code. So does Mercury, from which a driver might build that code again.
bool describes_old_code(std::string_view name) {
  return name.starts_with(".debug_") || name.starts_with(".nv_debug") || name.starts_with(".nv.merc") ||
         name.starts_with(".nv.capmerc");
}

uint32_t moved(const RewrittenPart& part, uint64_t offset) {
  if (offset / instruction_bytes >= part.position.size()) throw Error("its metadata points outside its code");
  return part.position[offset / instruction_bytes] * instruction_bytes + offset % instruction_bytes;
}

void move_offsets(const RewrittenPart& part, Attribute& attribute) {
  const std::optional<std::vector<size_t>> offsets = binary::instruction_offset_words(attribute);
  // Each toolkit brings new attributes. One that holds nothing like an offset cannot need moving.
  for (size_t word = 0; !offsets && word < attribute.word_count(); ++word) {
    const uint32_t value = attribute.word(word);
    if (value == 0 || value % instruction_bytes != 0 || value / instruction_bytes >= part.position.size()) continue;
    throw Error("it has an attribute, {:#x}, whose meaning is not known", attribute.id);
  }
  for (const size_t word : offsets.value_or(std::vector<size_t>()))
    attribute.set_word(word, moved(part, attribute.word(word)));
}

class ModuleBuilder {
 public:
  explicit ModuleBuilder(const binary::Cubin& cubin) : cubin_(cubin), elf_(cubin) {
    if (!cubin.is_linked()) throw Error("its module is not linked yet");
    for (uint32_t index = 0; index < elf_.sections.size(); ++index) {
      if (describes_old_code(elf_.sections[index].name)) elf_.drop(index);
    }
  }

  void keep_only(const RewrittenKernel& kernel) {
    for (uint32_t index = 0; index < elf_.sections.size(); ++index) {
      const ElfEditor::Section& section = elf_.sections[index];
      const bool needed = std::ranges::any_of(kernel.parts, [&](auto& part) { return part.function.section == index; });
      if ((!needed && (section.header.sh_flags & SHF_EXECINSTR) != 0) || section.name.starts_with(variables_section)) {
        elf_.drop(index);
      }
    }
    for (ElfEditor::Section& section : elf_.sections) {
      if (section.name == ".nv.info") forget_dropped_attributes(section);
      if (section.name == ".nv.callgraph" || section.name == ".nv.prototype") forget_dropped_calls(section);
    }
  }

  void replace(const RewrittenKernel& kernel) {
    const binary::Function& function = kernel.parts.front().function;
    const uint32_t counters = add_counters(counter_symbol(function.name), kernel.results.total_bytes());
    for (const RewrittenPart& part : kernel.parts) {
      Buffer& code = elf_.sections[part.function.section].changed.emplace();
      for (const sass::Word& word : part.words) append(code, bytes_of(word));
      move_symbols(part);
      move_attributes(part, kernel.registers);
      move_relocations(part, counters);
    }
    set_resources(function, kernel);
  }

  // Takes over the relocations that lead to the module's variables.
  void unlink_variables() {
    for (uint32_t index = 0; index < elf_.sections.size(); ++index) {
      if (!elf_.sections[index].kept || !holds_relocations(view(index))) continue;
      const uint32_t target = elf_.sections[index].header.sh_info;
      std::vector<Relocation> left;
      // The constants are copied from the original, addresses and all.
      if (item_at(elf_.sections, target).name != constants_section) left = read_relocations(view(index));
      std::erase_if(left, [&](const Relocation& one) { return unlink(one, target); });
      elf_.set_relocations(index, left);
    }
  }

  std::vector<std::string> constant_names() const {
    std::vector<std::string> names;
    for (const ElfEditor::Symbol& symbol : elf_.symbols) {
      if (elf_.sections[symbol.section].name == constants_section && symbol.entry.st_size != 0)
        names.push_back(symbol.name);
    }
    return names;
  }

  TwinModule write() {
    TwinModule module{elf_.write()};
    for (auto& [section, binding] : bindings_) {
      binding.image_offset += elf_.sections[section].header.sh_offset;
      module.bindings.push_back(std::move(binding));
    }
    return module;
  }

 private:
  binary::Section view(uint32_t index) const { return {{}, elf_.sections[index].header, elf_.sections[index].bytes()}; }

  void forget_dropped_attributes(ElfEditor::Section& section) const {
    std::vector<Attribute> attributes = binary::read_attributes(section.bytes());
    std::erase_if(attributes,
                  [&](const Attribute& one) { return one.word_count() == 2 && elf_.is_dropped_symbol(one.word(0)); });
    section.changed = binary::write_attributes(attributes);
  }

  // Pairs of words. In the call graph, a pair of 0 and a negative number opens a list: calls, functions whose
  // address is taken, indirect calls, and references. Only the first and last have a symbol in second place.
  void forget_dropped_calls(ElfEditor::Section& section) const {
    Buffer kept;
    bool second_is_symbol = false;
    for (size_t at = 0; at < section.bytes().size(); at += 2 * sizeof(uint32_t)) {
      const auto [first, second] = read_at<std::array<int32_t, 2>>(section.bytes(), at);
      if (first == 0) second_is_symbol = second == -1 || second == -4;
      if (elf_.is_dropped_symbol(first) || (second_is_symbol && elf_.is_dropped_symbol(second))) continue;
      append(kept, slice(section.bytes(), at, 2 * sizeof(uint32_t)));
    }
    section.changed = std::move(kept);
  }

  uint32_t add_counters(std::string name, uint64_t size) {
    auto home =
        std::ranges::find_if(elf_.sections, [](auto& one) { return one.kept && one.name == variables_section; });
    if (home == elf_.sections.end()) {
      home = elf_.sections.insert(home, {std::string(variables_section), {0, SHT_NOBITS, SHF_WRITE | SHF_ALLOC}});
    }
    const uint64_t offset = round_up(home->header.sh_size, counter_alignment);
    home->header.sh_size = offset + size;
    home->header.sh_addralign = std::max(home->header.sh_addralign, counter_alignment);
    const Elf64_Sym entry{0, ELF64_ST_INFO(STB_GLOBAL, STT_OBJECT), 0, 0, offset, size};
    elf_.symbols.push_back({std::move(name), entry, static_cast<uint32_t>(home - elf_.sections.begin())});
    return elf_.symbols.size() - 1;
  }

  void move_symbols(const RewrittenPart& part) {
    const auto place_of = [&](uint64_t offset) -> uint64_t {
      const uint64_t index = offset / instruction_bytes;
      if (offset == 0) return 0;
      return instruction_bytes * (index < part.position.size() ? part.entrance[index] : part.words.size());
    };
    for (ElfEditor::Symbol& symbol : elf_.symbols) {
      if (symbol.section != part.function.section) continue;
      const uint64_t end = place_of(symbol.entry.st_value + symbol.entry.st_size);
      symbol.entry.st_value = place_of(symbol.entry.st_value);
      symbol.entry.st_size = end - symbol.entry.st_value;
    }
  }

  void move_attributes(const RewrittenPart& part, uint32_t registers) {
    for (const uint32_t index : cubin_.dependents(part.function.section)) {
      if (!holds_attributes(view(index))) continue;
      std::vector<Attribute> attributes = binary::read_attributes(elf_.sections[index].bytes());
      for (Attribute& one : attributes) {
        move_offsets(part, one);
        if (one.id == attribute::max_register_count) one.value = std::max<uint32_t>(one.value, registers);
        if (one.id != attribute::exit_offsets) continue;
        for (const uint32_t exit : part.added_exits) append(one.payload, bytes_of(exit * instruction_bytes));
      }
      elf_.sections[index].changed = binary::write_attributes(attributes);
    }
  }

  // Addends that are offsets into code stay as they are, and lead to the landing table.
  void move_relocations(const RewrittenPart& part, uint32_t counters) {
    std::optional<uint32_t> with_addends;
    for (const uint32_t index : cubin_.dependents(part.function.section)) {
      if (!holds_relocations(view(index))) continue;
      std::vector<Relocation> relocations = read_relocations(view(index));
      for (Relocation& one : relocations) one.offset = moved(part, one.offset);
      elf_.set_relocations(index, relocations);
      if (elf_.sections[index].header.sh_type == SHT_RELA) with_addends = index;
    }
    const uint32_t table = with_addends ? *with_addends : elf_.add_relocation_section(part.function.section);
    std::vector<Relocation> relocations = read_relocations(view(table));
    for (const uint64_t word : part.address_words) {
      relocations.push_back({word * instruction_bytes, relocation::immediate_low, counters});
      relocations.push_back({(word + 1) * instruction_bytes, relocation::immediate_high, counters});
    }
    elf_.set_relocations(table, relocations);
  }

  void set_resources(const binary::Function& function, const RewrittenKernel& kernel) {
    Elf64_Word& info = elf_.sections[function.section].header.sh_info;
    if (info >> 24 != 0) info = (info & 0xffffff) | kernel.registers << 24;
    const auto section = std::ranges::find(elf_.sections, ".nv.info", &ElfEditor::Section::name);
    std::vector<Attribute> attributes;
    if (section != elf_.sections.end()) attributes = binary::read_attributes(section->bytes());
    bool has_count = info >> 24 != 0;
    bool has_stack = kernel.added_stack_bytes == 0;
    for (Attribute& one : attributes) {
      if (one.word_count() != 2 || one.word(0) != function.symbol) continue;
      if (one.id == attribute::register_count) one.set_word(1, kernel.registers);
      has_count |= one.id == attribute::register_count;
      has_stack |= one.id == attribute::min_stack_size;
      const bool is_stack = one.id == attribute::frame_size || one.id == attribute::min_stack_size;
      if (is_stack && one.word(1) != ~0U) one.set_word(1, one.word(1) + kernel.added_stack_bytes);
    }
    if (!has_count || !has_stack) throw Error("its module does not state its registers or its stack");
    if (section != elf_.sections.end()) section->changed = binary::write_attributes(attributes);
  }

  // True if the relocation is now a binding.
  bool unlink(const Relocation& one, uint32_t target) {
    const ElfEditor::Symbol& symbol = item_at(elf_.symbols, one.symbol);
    const ElfEditor::Section& home = elf_.sections[symbol.section];
    const bool is_whole = one.type == relocation::address_64 || one.type == relocation::generic_address_64;
    const bool is_half = one.type == relocation::immediate_low || one.type == relocation::immediate_high;
    if (home.kept && !(home.name == constants_section && (is_whole || is_half))) return false;
    if (!(home.kept || home.name.starts_with(variables_section)) || !(is_whole || is_half)) {
      throw Error("it refers to {} in a way that a twin cannot share", symbol.name);
    }
    Binding binding{symbol.name, one.addend, one.offset};
    if (is_half) {
      binding.image_offset += immediate_byte_offset;
      binding.part = one.type == relocation::immediate_low ? Binding::Part::low_half : Binding::Part::high_half;
    }
    // A relocation without an addend has it in the bytes that it patches.
    const Bytes bytes = elf_.sections[target].bytes();
    const int64_t in_place =
        is_half ? read_at<int32_t>(bytes, binding.image_offset) : read_at<int64_t>(bytes, binding.image_offset);
    if (binding.addend == 0) binding.addend = in_place;
    bindings_.emplace_back(target, std::move(binding));
    return true;
  }

  const binary::Cubin& cubin_;
  ElfEditor elf_;
  std::vector<std::pair<uint32_t, Binding>> bindings_;  // each with its section, and an offset into that
};

bool reads_constants(const sass::Program& program) {
  return std::ranges::any_of(program.native, [](const sass::Instruction& one) { return one.reads_bank(3); });
}

}  // namespace

std::string counter_symbol(std::string_view kernel_name) { return fmt::format("warpsight_counters_{}", kernel_name); }

void check_metadata(const binary::Cubin& cubin, const RewrittenKernel& kernel) {
  for (const RewrittenPart& part : kernel.parts) {
    for (Attribute& attribute : cubin.attributes(part.function)) move_offsets(part, attribute);
  }
}

Buffer build_instrumented_module(const binary::Cubin& cubin, std::span<const RewrittenKernel> kernels) {
  ModuleBuilder builder(cubin);
  for (const RewrittenKernel& kernel : kernels) builder.replace(kernel);
  return builder.write().image;
}

TwinModule build_twin_module(const binary::Cubin& cubin, const sass::Program& program, const RewrittenKernel& kernel) {
  ModuleBuilder builder(cubin);
  builder.keep_only(kernel);
  builder.replace(kernel);
  builder.unlink_variables();
  TwinModule module = builder.write();
  // Until the loader has patched them, separately compiled instructions do not show which bank they read.
  const auto is_patched = [&](const RewrittenPart& part) { return !cubin.relocations(part.function.section).empty(); };
  if (reads_constants(program) || std::ranges::any_of(kernel.parts, is_patched))
    module.constants = builder.constant_names();
  return module;
}

}  // namespace warpsight::rewrite
