// Opens an image's DWARF with libdw.
#pragma once

#include <elfutils/libdw.h>

#include "target/object/libelf_handle.h"

namespace warpsight::binary {

// The image must outlive it.
class DebugInformation {
 public:
  explicit DebugInformation(Bytes image);

  // Null if there is none that can be read.
  Dwarf* get() const { return dwarf_.get(); }

 private:
  ElfHandle elf_;
  std::unique_ptr<Dwarf, decltype(&dwarf_end)> dwarf_;
};

}  // namespace warpsight::binary
