#include "target/object/host_code.h"

#include <dwarf.h>
#include <gelf.h>

#include "target/object/debug_information.h"
#include "target/object/names.h"

namespace warpsight::binary {
namespace {

std::string without_parameters(const char* symbol) {
  const NameParts parts = split_name(demangle(symbol));
  return parts.scope + parts.base;
}

void name_by_symbols(Elf* elf, std::map<uint64_t, InlineChain>& places) {
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr || (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
      continue;
    Elf_Data* table = elf_getdata(section, nullptr);
    GElf_Sym symbol;
    for (int index = 0; gelf_getsym(table, index, &symbol) != nullptr; ++index) {
      if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC) continue;
      for (auto place = places.upper_bound(symbol.st_value);
           place != places.end() && place->first <= symbol.st_value + symbol.st_size; ++place) {
        const char* name = elf_strptr(elf, header.sh_link, symbol.st_name);
        if (name != nullptr && place->second.back().function.empty())
          place->second.back().function = without_parameters(name);
      }
    }
  }
}

uint64_t number_in(Dwarf_Die& scope, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  dwarf_formudata(dwarf_attr(&scope, name, &attribute), &number);
  return number;
}

// The functions that are inlined at an address, the outermost first.
void find_inlined(Dwarf_Die parent, uint64_t address, std::vector<Dwarf_Die>& calls, int depth = 0) {
  constexpr int deepest = 200;
  Dwarf_Die scope;
  for (int status = dwarf_child(&parent, &scope); status == 0 && depth < deepest;
       status = dwarf_siblingof(&scope, &scope)) {
    const int tag = dwarf_tag(&scope);
    const bool holds_it = dwarf_haspc(&scope, address) > 0;
    if (holds_it && tag == DW_TAG_inlined_subroutine) calls.push_back(scope);
    // A lambda's code is described inside the function that it was written in.
    if (holds_it || tag == DW_TAG_namespace || tag == DW_TAG_subprogram || tag == DW_TAG_structure_type ||
        tag == DW_TAG_lexical_block)
      find_inlined(scope, address, calls, depth + 1);
  }
}

void add_lines(Dwarf* dwarf, uint64_t address, InlineChain& chain) {
  Dwarf_Die unit;
  Dwarf_Line* row = dwarf_addrdie(dwarf, address, &unit) == nullptr ? nullptr : dwarf_getsrc_die(&unit, address);
  Dwarf_Files* files = nullptr;
  int line = 0;
  if (row == nullptr || dwarf_lineno(row, &line) != 0 || dwarf_getsrcfiles(&unit, &files, nullptr) != 0) return;
  Dwarf_Attribute attribute;
  const char* folder = dwarf_formstring(dwarf_attr(&unit, DW_AT_comp_dir, &attribute));
  const auto path_of = [&](const char* file) {
    return (Path(folder == nullptr ? "" : folder) / (file == nullptr ? "" : file)).lexically_normal().string();
  };
  std::vector<Dwarf_Die> calls;
  find_inlined(unit, address, calls);
  for (Dwarf_Die& call : calls) {
    chain.front().file = path_of(dwarf_filesrc(files, number_in(call, DW_AT_call_file), nullptr, nullptr));
    chain.front().line = number_in(call, DW_AT_call_line);
    const char* name = dwarf_diename(&call);
    chain.insert(chain.begin(), {.function = name == nullptr ? "" : split_name(name).base});
  }
  chain.front().file = path_of(dwarf_linesrc(row, nullptr, nullptr));
  chain.front().line = line;
}

}  // namespace

void name_host_code(const Path& path, bool with_lines, std::map<uint64_t, InlineChain>& places) {
  for (auto& [address, chain] : places) chain = {{.file = path}};
  try {
    const MappedFile file(path);
    name_by_symbols(open_with_libelf(file.bytes()).get(), places);
    if (!with_lines) return;
    const DebugInformation information(file.bytes());
    for (auto& [address, chain] : places) {
      if (information.get() != nullptr) add_lines(information.get(), address - 1, chain);
    }
  } catch (const Error&) {
    // The frames keep the file's path.
  }
}

}  // namespace warpsight::binary
