// A read-only view of a 64-bit ELF image, host or GPU. The image must outlive it.
#pragma once

#include <elf.h>

#include <string_view>
#include <vector>

#include "base/bytes.h"

namespace warpsight::binary {

struct Section {
  std::string_view name;
  Elf64_Shdr header{};
  Bytes bytes;  // empty for a section that takes no room in the file
};

struct Symbol {
  std::string_view name;
  Elf64_Sym entry{};
  uint32_t section = 0;  // 0 if undefined or absolute

  unsigned type() const { return ELF64_ST_TYPE(entry.st_info); }
};

struct Relocation {
  uint64_t offset = 0;
  uint32_t type = 0;
  uint32_t symbol = 0;
  int64_t addend = 0;  // 0 in a REL section, whose addends are in the bytes that it patches
};

bool is_elf(Bytes bytes);
bool is_archive(Bytes bytes);

class ElfFile {
 public:
  explicit ElfFile(Bytes image);

  const Elf64_Ehdr& header() const { return header_; }
  // The image, without whatever followed its last table or section.
  Bytes image() const { return image_; }
  const std::vector<Section>& sections() const { return sections_; }
  const Section& section(size_t index) const;
  const Section* find_section(std::string_view name) const;
  std::vector<Symbol> read_symbols() const;

 private:
  Bytes image_;
  Elf64_Ehdr header_{};
  std::vector<Section> sections_;
};

// For a search of bytes for modules. Trying a place may read all that follows it, so only so many may fail.
class FalseStarts {
 public:
  void add() {
    if (++count_ > most) throw Error("corrupt: more than {} places in it start like GPU code and are none", most);
  }

 private:
  static constexpr size_t most = 1000;
  size_t count_ = 0;
};

bool holds_relocations(const Section& section);
std::vector<Relocation> read_relocations(const Section& section);

struct ArchiveMember {
  std::string name;
  Bytes bytes;
};
std::vector<ArchiveMember> read_archive(Bytes archive);

}  // namespace warpsight::binary
