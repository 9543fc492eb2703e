#include "target/object/elf_file.h"

#include <ar.h>
#include <gelf.h>

#include <algorithm>

#include "target/object/libelf_handle.h"

namespace warpsight::binary {
namespace {

// NVIDIA's section types for data that takes no room in the file: in unlinked code, and in Mercury's copies.
constexpr uint32_t cuda_global = SHT_LOPROC + 0x7;
constexpr uint32_t cuda_local = SHT_LOPROC + 0x9;
constexpr uint32_t cuda_shared = SHT_LOPROC + 0xa;
constexpr uint32_t cuda_reserved_shared = SHT_LOPROC + 0x15;

bool is_in_file(const Elf64_Ehdr& file, uint32_t type) {
  if (type == SHT_NULL || type == SHT_NOBITS) return false;
  return file.e_machine != EM_CUDA ||
         (type != cuda_global && type != cuda_local && type != cuda_shared && type != cuda_reserved_shared);
}

// Sections may overlap, as Mercury's do, and names may share their ends. Without a bound, a small file could have the
// same bytes read or copied for each of thousands.
class Reuse {
 public:
  explicit Reuse(Bytes image) : left_(most_times * image.size()) {}

  template <class Part>
  Part of(Part part) {
    if (part.size() > left_) throw Error("corrupt: its sections or names cover it more than {} times", most_times);
    left_ -= part.size();
    return part;
  }

 private:
  static constexpr uint64_t most_times = 16;
  uint64_t left_;
};

}  // namespace

bool is_elf(Bytes bytes) { return as_text(bytes).starts_with(ELFMAG); }
bool is_archive(Bytes bytes) { return as_text(bytes).starts_with(ARMAG); }

ElfFile::ElfFile(Bytes image) : header_(read_at<Elf64_Ehdr>(image, 0)) {
  if (!is_elf(image) || header_.e_ident[EI_CLASS] != ELFCLASS64 || header_.e_ident[EI_DATA] != ELFDATA2LSB) {
    throw Error("not a 64-bit little-endian ELF file");
  }
  // libelf takes a section table that is cut short for an empty one.
  slice(image, header_.e_shoff, uint64_t{header_.e_shnum} * sizeof(Elf64_Shdr));
  const ElfHandle elf = open_with_libelf(image);
  size_t count = 0;
  size_t names = 0;
  if (elf_getshdrnum(elf.get(), &count) != 0 || elf_getshdrstrndx(elf.get(), &names) != 0) {
    throw Error("truncated or corrupt: {}", elf_errmsg(-1));
  }
  uint64_t end = std::max(header_.e_shoff + count * sizeof(Elf64_Shdr),
                          header_.e_phoff + uint64_t{header_.e_phnum} * sizeof(Elf64_Phdr));
  sections_.resize(count);
  Reuse reuse(image);
  for (size_t index = 0; index < count; ++index) {
    Section& section = sections_[index];
    if (gelf_getshdr(elf_getscn(elf.get(), index), &section.header) == nullptr) {
      throw Error("truncated or corrupt: {}", elf_errmsg(-1));
    }
    if (!is_in_file(header_, section.header.sh_type)) continue;
    section.bytes = reuse.of(slice(image, section.header.sh_offset, section.header.sh_size));
    end = std::max(end, section.header.sh_offset + section.header.sh_size);
  }
  for (Section& section : sections_)
    section.name = reuse.of(string_at(this->section(names).bytes, section.header.sh_name));
  image_ = count == 0 ? image : slice(image, 0, end);
}

const Section& ElfFile::section(size_t index) const {
  if (index >= sections_.size()) throw Error("corrupt: there is no section {}", index);
  return sections_[index];
}

const Section* ElfFile::find_section(std::string_view name) const {
  const auto found = std::ranges::find(sections_, name, &Section::name);
  return found == sections_.end() ? nullptr : &*found;
}

std::vector<Symbol> ElfFile::read_symbols() const {
  const auto type_of = [](const Section& section) { return section.header.sh_type; };
  const auto table = std::ranges::find(sections_, SHT_SYMTAB, type_of);
  if (table == sections_.end()) return {};
  const auto large_indices = std::ranges::find(sections_, SHT_SYMTAB_SHNDX, type_of);
  const Bytes names = section(table->header.sh_link).bytes;
  std::vector<Symbol> symbols(table->bytes.size() / sizeof(Elf64_Sym));
  Reuse reuse(image_);
  for (size_t index = 0; index < symbols.size(); ++index) {
    Symbol& symbol = symbols[index];
    symbol.entry = read_at<Elf64_Sym>(table->bytes, index * sizeof(Elf64_Sym));
    symbol.name = reuse.of(string_at(names, symbol.entry.st_name));
    if (symbol.entry.st_shndx == SHN_XINDEX && large_indices != sections_.end()) {
      symbol.section = read_at<uint32_t>(large_indices->bytes, index * sizeof(uint32_t));
    } else if (symbol.entry.st_shndx < SHN_LORESERVE) {
      symbol.section = symbol.entry.st_shndx;
    }
    section(symbol.section);
  }
  return symbols;
}

bool holds_relocations(const Section& section) {
  return section.header.sh_type == SHT_REL || section.header.sh_type == SHT_RELA;
}

std::vector<Relocation> read_relocations(const Section& section) {
  const bool has_addends = section.header.sh_type == SHT_RELA;
  const size_t step = has_addends ? sizeof(Elf64_Rela) : sizeof(Elf64_Rel);
  std::vector<Relocation> relocations;
  for (size_t at = 0; at + step <= section.bytes.size(); at += step) {
    const auto entry = read_at<Elf64_Rel>(section.bytes, at);
    relocations.push_back({entry.r_offset, static_cast<uint32_t>(ELF64_R_TYPE(entry.r_info)),
                           static_cast<uint32_t>(ELF64_R_SYM(entry.r_info)),
                           has_addends ? read_at<Elf64_Rela>(section.bytes, at).r_addend : 0});
  }
  return relocations;
}

std::vector<ArchiveMember> read_archive(Bytes archive) {
  const ElfHandle container = open_with_libelf(archive);
  std::vector<ArchiveMember> members;
  uint64_t end = SARMAG;
  for (Elf_Cmd command = ELF_C_READ_MMAP; command != ELF_C_NULL;) {
    const ElfHandle member(elf_begin(-1, command, container.get()), elf_end);
    const Elf_Arhdr* header = member ? elf_getarhdr(member.get()) : nullptr;
    if (header == nullptr) break;
    const uint64_t start = elf_getaroff(member.get()) + sizeof(ar_hdr);
    members.push_back({header->ar_name, slice(archive, start, header->ar_size)});
    end = round_up(start + header->ar_size, 2);
    command = elf_next(member.get());
  }
  if (end < archive.size()) throw Error("truncated or corrupt: the archive ends inside a member");
  return members;
}

}  // namespace warpsight::binary
