#include "target/nvidia/rewrite/elf_editor.h"

#include <algorithm>

namespace warpsight::rewrite {
namespace {

constexpr uint64_t widest_alignment = 4096;

uint32_t add_string(Buffer& table, std::string_view text) {
  if (text.empty()) return 0;
  const uint32_t offset = table.size();
  append(table, as_bytes(text));
  table.push_back(0);
  return offset;
}

uint32_t segment_flags(const Elf64_Shdr& section) {
  return PF_R | ((section.sh_flags & SHF_WRITE) != 0 ? PF_W : 0) | ((section.sh_flags & SHF_EXECINSTR) != 0 ? PF_X : 0);
}

// One segment for each run of loaded sections with the same access, after two for the table itself, as ptxas has it.
void append_segments(Buffer& image, const std::vector<Elf64_Shdr>& sections, Elf64_Ehdr& header) {
  std::vector<Elf64_Phdr> segments = {{PT_PHDR, PF_R}, {PT_LOAD, PF_R}};
  bool in_run = false;
  for (const Elf64_Shdr& section : sections) {
    const bool loaded = (section.sh_flags & SHF_ALLOC) != 0;
    if (loaded && (!in_run || segments.back().p_flags != segment_flags(section))) {
      segments.push_back({PT_LOAD, segment_flags(section), section.sh_offset});
    }
    in_run = loaded;
    if (!loaded) continue;
    Elf64_Phdr& segment = segments.back();
    if (section.sh_type != SHT_NOBITS) segment.p_filesz = section.sh_offset + section.sh_size - segment.p_offset;
    segment.p_memsz = std::max(segment.p_filesz, segment.p_memsz + section.sh_size);
  }
  header.e_phoff = segments[0].p_offset = segments[1].p_offset = image.size();
  header.e_phnum = segments.size();
  header.e_phentsize = sizeof(Elf64_Phdr);
  segments[0].p_filesz = segments[0].p_memsz = segments[1].p_filesz = segments[1].p_memsz =
      segments.size() * sizeof(Elf64_Phdr);
  for (Elf64_Phdr& segment : segments) {
    segment.p_align = sizeof(uint64_t);
    append(image, bytes_of(segment));
  }
}

}  // namespace

Buffer& ElfEditor::Section::edit() {
  if (!changed) changed.emplace(original.begin(), original.end());
  return *changed;
}

ElfEditor::ElfEditor(const binary::Cubin& cubin) : cubin_(cubin) {
  for (const binary::Section& section : cubin.elf().sections()) {
    if (section.header.sh_type == SHT_SYMTAB) symbol_table_ = sections.size();
    sections.push_back({std::string(section.name), section.header, section.bytes});
    sections.back().kept = section.header.sh_type != SHT_SYMTAB_SHNDX;
    sections.back().info_is_section = (section.header.sh_flags & (SHF_INFO_LINK | SHF_EXECINSTR)) == SHF_INFO_LINK;
  }
  for (uint32_t index = 0; index < sections.size(); ++index) {
    for (const uint32_t dependent : cubin.dependents(index)) sections[dependent].info_is_section = true;
  }
  for (const binary::Symbol& symbol : cubin.symbols())
    symbols.push_back({std::string(symbol.name), symbol.entry, symbol.section});
}

void ElfEditor::drop(uint32_t section) {
  for (std::vector<uint32_t> left = {section}; !left.empty();) {
    const uint32_t next = left.back();
    left.pop_back();
    if (std::exchange(sections[next].kept, false)) std::ranges::copy(cubin_.dependents(next), std::back_inserter(left));
  }
}

void ElfEditor::set_relocations(uint32_t section, const std::vector<binary::Relocation>& relocations) {
  const size_t size = sections[section].header.sh_type == SHT_RELA ? sizeof(Elf64_Rela) : sizeof(Elf64_Rel);
  Buffer& table = sections[section].changed.emplace();
  for (const binary::Relocation& relocation : relocations) {
    const Elf64_Rela entry{relocation.offset, ELF64_R_INFO(relocation.symbol, relocation.type), relocation.addend};
    append(table, bytes_of(entry).first(size));
  }
}

uint32_t ElfEditor::add_relocation_section(uint32_t target) {
  const Elf64_Shdr header{0,      SHT_RELA,         SHF_INFO_LINK,     0, 0, 0, symbol_table_,
                          target, sizeof(uint64_t), sizeof(Elf64_Rela)};
  sections.push_back({".rela" + sections[target].name, header, {}, Buffer(), true, true});
  return sections.size() - 1;
}

void ElfEditor::write_symbols(const std::vector<uint32_t>& new_index) {
  Section& table = sections[symbol_table_];
  Section& names = item_at(sections, table.header.sh_link);
  // Prototypes are offsets into the string table. Without them, the names of all that was dropped can go.
  if (cubin_.elf().find_section(".nv.prototype") == nullptr) names.changed = Buffer(1);
  if (table.header.sh_info == cubin_.symbols().size()) table.header.sh_info = symbols.size();
  table.changed.emplace();
  for (const Symbol& symbol : symbols) {
    Elf64_Sym entry{0, 0, STV_INTERNAL};
    if (sections[symbol.section].kept) {
      entry = symbol.entry;
      entry.st_name = add_string(names.edit(), symbol.name);
      if (symbol.section != 0) entry.st_shndx = new_index[symbol.section];
    }
    append(table.edit(), bytes_of(entry));
  }
}

Buffer ElfEditor::write() {
  std::vector<uint32_t> new_index(sections.size());
  uint32_t count = 0;
  for (size_t index = 0; index < sections.size(); ++index) new_index[index] = sections[index].kept ? count++ : 0;
  if (count >= SHN_LORESERVE) throw Error("the module has too many sections");
  Elf64_Ehdr header = cubin_.elf().header();
  const uint32_t section_names = header.e_shstrndx == SHN_XINDEX ? sections[0].header.sh_link : header.e_shstrndx;
  if (section_names != sections[symbol_table_].header.sh_link) sections[section_names].changed = Buffer(1);
  write_symbols(new_index);
  for (Section& section : sections) {
    if (section.kept) section.header.sh_name = add_string(sections[section_names].edit(), section.name);
  }

  Buffer image(sizeof header);
  std::vector<Elf64_Shdr> table(1);
  for (Section& section : std::span(sections).subspan(1)) {
    if (!section.kept) continue;
    image.resize(round_up(image.size(), std::clamp<uint64_t>(section.header.sh_addralign, 1, widest_alignment)));
    section.header.sh_offset = image.size();
    if (section.changed) section.header.sh_size = section.changed->size();
    append(image, section.bytes());
    Elf64_Shdr& entry = table.emplace_back(section.header);
    entry.sh_link = item_at(new_index, entry.sh_link);
    if (section.info_is_section) entry.sh_info = item_at(new_index, entry.sh_info);
  }
  image.resize(round_up(image.size(), sizeof(uint64_t)));
  header.e_shoff = image.size();
  header.e_shnum = count;
  header.e_shstrndx = new_index[section_names];
  for (const Elf64_Shdr& entry : table) append(image, bytes_of(entry));
  append_segments(image, table, header);
  write_at(image, 0, header);
  return image;
}

}  // namespace warpsight::rewrite
