// Source lines of a zebin's instructions, with the inlined calls that led to each.
#pragma once

#include "target/intel/zebin.h"
#include "target/object/debug_information.h"
#include "target/object/source_frame.h"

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
