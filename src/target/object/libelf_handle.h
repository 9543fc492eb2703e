// Ownership of libelf's descriptor, for the files here that call libelf or libdw.
#pragma once

#include <libelf.h>

#include <memory>

#include "base/bytes.h"

namespace warpsight::binary {

using ElfHandle = std::unique_ptr<Elf, decltype(&elf_end)>;

inline ElfHandle open_with_libelf(Bytes image) {
  [[maybe_unused]] static const unsigned version = elf_version(EV_CURRENT);
  // libelf asks for a mutable image, but does not write to one that is only read.
  ElfHandle elf(elf_memory(const_cast<char*>(as_text(image).data()), image.size()), elf_end);
  if (!elf) throw Error("truncated or corrupt: {}", elf_errmsg(-1));
  return elf;
}

}  // namespace warpsight::binary
