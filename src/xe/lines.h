// Source lines of a zebin's instructions, with the inlined calls that led to each.
#pragma once

#include "binary/debug_information.h"
#include "binary/line_table.h"
#include "xe/zebin.h"

namespace warpsight::xe {

class Lines {
 public:
  explicit Lines(const Zebin& zebin);

  // Empty where no line is known.
  binary::InlineChain find(const KernelInfo& kernel, uint32_t offset) const;

 private:
  Buffer image_;
  binary::DebugInformation dwarf_;
  std::vector<Dwarf_Die> units_;
};

}  // namespace warpsight::xe
