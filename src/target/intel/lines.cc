#include "target/intel/lines.h"

#include <dwarf.h>

#include <filesystem>

namespace warpsight::xe {
namespace {

constexpr uint32_t address_64 = 1;
constexpr uint32_t address_32 = 2;
constexpr size_t deepest_scope = 1000;

uint64_t address_of(uint64_t section, uint64_t offset) { return (section << 32) + offset; }

// Every kernel starts at address 0, so each is given a range of its own. The symbols that the debug sections refer
// to have the names of sections, but not their numbers.
Buffer relocated_image(const binary::ElfFile& elf) {
  Buffer image(elf.image().begin(), elf.image().end());
  const std::vector<binary::Symbol> symbols = elf.read_symbols();
  for (const binary::Section& table : elf.sections()) {
    if (table.header.sh_type != SHT_RELA || !table.name.starts_with(".rela.debug")) continue;
    const binary::Section& patched = elf.section(table.header.sh_info);
    // Relocations count in the bytes as they are once inflated.
    if ((patched.header.sh_flags & SHF_COMPRESSED) != 0) continue;
    const uint64_t start = patched.header.sh_offset;
    for (const binary::Relocation& one : binary::read_relocations(table)) {
      if (one.symbol >= symbols.size()) throw Error("truncated or corrupt: a relocation has no symbol");
      slice(patched.bytes, one.offset, one.type == address_64 ? sizeof(uint64_t) : sizeof(uint32_t));
      const std::string_view name = symbols[one.symbol].name;
      const binary::Section* text = name.starts_with(".text") ? elf.find_section(name) : nullptr;
      if (one.type == address_64 && text != nullptr)
        write_at(image, start + one.offset, address_of(text - elf.sections().data(), one.addend));
      if (one.type == address_32) write_at(image, start + one.offset, static_cast<uint32_t>(one.addend));
    }
  }
  return image;
}

Dwarf_Word number_of(Dwarf_Die& entry, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  dwarf_formudata(dwarf_attr(&entry, name, &attribute), &value);
  return value;
}

std::string path_of(Dwarf_Die& unit, const char* file) {
  Dwarf_Attribute attribute;
  const char* folder = dwarf_formstring(dwarf_attr(&unit, DW_AT_comp_dir, &attribute));
  return (std::filesystem::path(folder == nullptr ? "" : folder) / (file == nullptr ? "" : file)).lexically_normal();
}

// The outermost first.
std::vector<Dwarf_Die> inlined_calls(Dwarf_Die scope, uint64_t address) {
  std::vector<Dwarf_Die> calls;
  for (size_t depth = 0; depth < deepest_scope && dwarf_child(&scope, &scope) == 0; ++depth) {
    while (dwarf_haspc(&scope, address) != 1) {
      if (dwarf_siblingof(&scope, &scope) != 0) return calls;
    }
    if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine) calls.push_back(scope);
  }
  return calls;
}

}  // namespace

Lines::Lines(const Zebin& zebin) : image_(relocated_image(zebin.elf)), dwarf_(image_) {
  Dwarf_CU* unit = nullptr;
  for (Dwarf_Die entry; dwarf_get_units(dwarf_.get(), unit, &unit, nullptr, nullptr, &entry, nullptr) == 0;)
    units_.push_back(entry);
}

binary::InlineChain Lines::find(const KernelInfo& kernel, uint32_t offset) const {
  const uint64_t address = address_of(kernel.section, offset);
  for (Dwarf_Die unit : units_) {
    Dwarf_Line* row = dwarf_getsrc_die(&unit, address);
    Dwarf_Addr start = 0;
    int line = 0;
    if (row == nullptr || dwarf_lineaddr(row, &start) != 0 || start >> 32 != kernel.section) continue;
    if (dwarf_lineno(row, &line) != 0 || line <= 0) return {};
    binary::InlineChain chain = {{path_of(unit, dwarf_linesrc(row, nullptr, nullptr)), static_cast<uint32_t>(line)}};
    Dwarf_Files* files = nullptr;
    dwarf_getsrcfiles(&unit, &files, nullptr);
    for (std::vector<Dwarf_Die> calls = inlined_calls(unit, address); !calls.empty(); calls.pop_back()) {
      if (const char* name = dwarf_diename(&calls.back())) chain.back().function = name;
      chain.push_back({path_of(unit, dwarf_filesrc(files, number_of(calls.back(), DW_AT_call_file), nullptr, nullptr)),
                       static_cast<uint32_t>(number_of(calls.back(), DW_AT_call_line))});
    }
    return chain;
  }
  return {};
}

}  // namespace warpsight::xe
