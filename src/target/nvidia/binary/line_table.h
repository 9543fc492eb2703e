// Source lines of a cubin's instructions, with the chain of inlined calls that led to each.
#pragma once

#include <map>

#include "target/nvidia/binary/cubin.h"
#include "target/object/source_frame.h"

namespace warpsight::binary {

class LineTable {
 public:
  // A cubin has two tables. In that of PTX, a frame's file is the name of the section with the text, or means
  // nothing if there is only one such section.
  enum class Of { source, ptx };

  // Empty for a cubin built without -lineinfo.
  explicit LineTable(const Cubin& cubin, Of language = Of::source);

  // Null where no line is known.
  const InlineChain* find(uint32_t section, uint32_t offset) const;

 private:
  std::map<uint64_t, InlineChain> rows_;
};

}  // namespace warpsight::binary
