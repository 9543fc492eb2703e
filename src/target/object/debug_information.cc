#include "target/object/debug_information.h"

#include "base/compression.h"
#include "target/object/elf_file.h"

namespace warpsight::binary {
namespace {

// libdw inflates sections as it opens a file, to whatever size they state: in ELF's way, or in GNU's older one.
ElfHandle open_unless_too_large(Bytes image) {
  const ElfFile elf(image);
  Allowance allowance;
  for (const Section& section : elf.sections()) {
    if ((section.header.sh_flags & SHF_COMPRESSED) != 0) {
      allowance.take(section.bytes.size(), read_at<Elf64_Chdr>(section.bytes, 0).ch_size);
    } else if (section.name.starts_with(".z") && as_text(section.bytes).starts_with("ZLIB")) {
      allowance.take(section.bytes.size(), __builtin_bswap64(read_at<uint64_t>(section.bytes, 4)));
    }
  }
  return open_with_libelf(image);
}

}  // namespace

DebugInformation::DebugInformation(Bytes image)
    : elf_(open_unless_too_large(image)), dwarf_(dwarf_begin_elf(elf_.get(), DWARF_C_READ, nullptr), dwarf_end) {}

}  // namespace warpsight::binary
