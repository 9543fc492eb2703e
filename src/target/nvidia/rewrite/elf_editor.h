// An editable copy of a cubin's sections and symbols, and writing it out again.
#pragma once

#include <string>

#include "target/nvidia/binary/cubin.h"

namespace warpsight::rewrite {

// For an index that comes from the module.
auto& item_at(auto& list, size_t index) {
  if (index >= list.size()) throw Error("its module is corrupt: it refers to a section or symbol that it lacks");
  return list[index];
}

// Sections keep their indices until the image is written. Symbols keep theirs for good, because attributes refer
// to them in ways that are not all known: one whose section is dropped is only blanked.
class ElfEditor {
 public:
  struct Section {
    std::string name;
    Elf64_Shdr header{};
    Bytes original;
    std::optional<Buffer> changed;
    bool kept = true;
    bool info_is_section = false;

    Buffer& edit();
    Bytes bytes() const { return changed ? Bytes(*changed) : original; }
  };
  struct Symbol {
    std::string name;
    Elf64_Sym entry{};
    uint32_t section = 0;
  };

  explicit ElfEditor(const binary::Cubin& cubin);

  std::vector<Section> sections;
  std::vector<Symbol> symbols;

  // With the sections that belong to it.
  void drop(uint32_t section);
  bool is_dropped_symbol(uint32_t symbol) const {
    return symbol < symbols.size() && !sections[symbols[symbol].section].kept;
  }
  void set_relocations(uint32_t section, const std::vector<binary::Relocation>& relocations);
  uint32_t add_relocation_section(uint32_t target);

  // Afterwards each kept section's header has its offset in the image.
  Buffer write();

 private:
  void write_symbols(const std::vector<uint32_t>& new_index);

  const binary::Cubin& cubin_;
  uint32_t symbol_table_ = 0;
};

}  // namespace warpsight::rewrite
