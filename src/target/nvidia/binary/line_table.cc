#include "target/nvidia/binary/line_table.h"

#include <filesystem>
#include <unordered_map>

#include "base/text.h"
#include "target/object/debug_information.h"

namespace warpsight::binary {
namespace {

constexpr size_t max_inline_depth = 1000;

uint64_t address_of(uint64_t section, uint64_t offset) { return (section << 32) + offset; }

// nvcc writes each byte of a path that is not ASCII as a backslash and three octal digits, and ptxas keeps them so. It
// also takes the last backslash of a file's name for the end of its folder, which then reads as a slash.
std::string unescaped_path(std::string_view path) {
  std::string plain;
  bool follows_escape = false;
  for (size_t at = 0; at < path.size(); ++at) {
    const std::string_view digits = path.substr(at + 1, 3);
    const bool has_byte =
        digits.size() == 3 && digits >= "200" && digits <= "377" && digits.find_first_not_of("01234567") == digits.npos;
    follows_escape = has_byte && (path[at] == '\\' || (follows_escape && at == path.rfind('/')));
    plain += follows_escape ? static_cast<char>(leading_number(digits, 8).value_or(0)) : path[at];
    at += follows_escape ? digits.size() : 0;
  }
  return plain;
}

// Every function starts at address 0, so libdw would interleave their rows. It also sorts the rows by address
// without renumbering the references between them. So each sequence gets a range of its own, in the order of the
// file, and `sections` gets the section of each.
Buffer relocated_image(const Cubin& cubin, const Section& lines, std::vector<uint32_t>& sections) {
  Buffer image(cubin.elf().image().begin(), cubin.elf().image().end());
  std::vector<Relocation> relocations = cubin.relocations(&lines - cubin.elf().sections().data());
  std::ranges::sort(relocations, {}, &Relocation::offset);
  for (const Relocation& relocation : relocations) {
    if (relocation.type != relocation::address_64) continue;
    const Symbol& symbol = cubin.symbol(relocation.symbol);
    const auto in_place = read_at<uint64_t>(lines.bytes, relocation.offset);
    const uint64_t offset = symbol.entry.st_value + (relocation.addend != 0 ? relocation.addend : in_place);
    write_at(image, lines.header.sh_offset + relocation.offset, address_of(sections.size(), offset));
    sections.push_back(symbol.section);
  }
  return image;
}

// An inlined row names its caller by a row number. ptxas counts from the start of the row's own sequence, and libdw
// from the start of the table.
class Callers {
 public:
  Callers(Dwarf_Lines* lines, size_t count) : lines_(lines) {
    for (size_t index = 0; index < count; ++index) index_of_[dwarf_onesrcline(lines, index)] = index;
  }

  void start_sequence(size_t first_row) { first_row_ = first_row; }
  Dwarf_Line* of(Dwarf_Line* row) const {
    const auto named = index_of_.find(dwarf_linecontext(lines_, row));
    return named == index_of_.end() ? nullptr : dwarf_onesrcline(lines_, first_row_ + named->second);
  }

 private:
  Dwarf_Lines* lines_;
  std::unordered_map<const Dwarf_Line*, size_t> index_of_;
  size_t first_row_ = 0;
};

InlineChain chain_of(Dwarf* dwarf, const Callers& callers, Dwarf_Line* row) {
  InlineChain chain;
  for (size_t depth = 0; row != nullptr; ++depth) {
    if (depth == max_inline_depth) throw Error("its calls are inlined more than {} deep", max_inline_depth);
    int line = 0;
    dwarf_lineno(row, &line);
    FileStamp stamp;
    const char* file = dwarf_linesrc(row, &stamp.modified, &stamp.bytes);
    Dwarf_Line* caller = callers.of(row);
    const char* function = caller == nullptr ? nullptr : dwarf_linefunctionname(dwarf, row);
    if (file != nullptr && line > 0) {
      chain.push_back({std::filesystem::path(unescaped_path(file)).lexically_normal(), static_cast<uint32_t>(line),
                       function == nullptr ? "" : function, stamp});
    }
    row = caller;
  }
  return chain;
}

}  // namespace

LineTable::LineTable(const Cubin& cubin, Of language) {
  const Section* standard = cubin.elf().find_section(".debug_line");
  const Section* section = language == Of::source ? standard : cubin.elf().find_section(".nv_debug_line_sass");
  if (standard == nullptr || section == nullptr) return;
  std::vector<uint32_t> sections;
  Buffer image = relocated_image(cubin, *section, sections);
  // libdw reads only the section with the standard name, so that one is made to cover the table that is wanted.
  Elf64_Shdr header = section->header;
  header.sh_name = standard->header.sh_name;
  write_at(image, cubin.elf().header().e_shoff + (standard - cubin.elf().sections().data()) * sizeof header, header);
  const DebugInformation dwarf(image);
  if (dwarf.get() == nullptr) return;
  Dwarf_Off offset = 0;
  Dwarf_CU* unit = nullptr;
  Dwarf_Lines* lines = nullptr;
  size_t count = 0;
  while (dwarf_next_lines(dwarf.get(), offset, &offset, &unit, nullptr, nullptr, &lines, &count) == 0) {
    Callers callers(lines, count);
    for (size_t index = 0; index < count; ++index) {
      Dwarf_Line* row = dwarf_onesrcline(lines, index);
      Dwarf_Addr address = 0;
      bool ends_sequence = false;
      dwarf_lineaddr(row, &address);
      dwarf_lineendsequence(row, &ends_sequence);
      if (ends_sequence) callers.start_sequence(index + 1);
      if (address >> 32 >= sections.size()) continue;
      address = address_of(sections[address >> 32], static_cast<uint32_t>(address));
      // Of several rows at one address the last holds: the earlier ones are there to be its callers.
      if (ends_sequence) {
        rows_.try_emplace(address);
      } else {
        rows_[address] = chain_of(dwarf.get(), callers, row);
      }
    }
  }
}

const InlineChain* LineTable::find(uint32_t section, uint32_t offset) const {
  auto row = rows_.upper_bound(address_of(section, offset));
  if (row == rows_.begin()) return nullptr;
  --row;
  return row->first < address_of(section, 0) || row->second.empty() ? nullptr : &row->second;
}

}  // namespace warpsight::binary
