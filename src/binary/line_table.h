// Source lines of a cubin's instructions, with the chain of inlined calls that led to each.
#pragma once

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "binary/cubin.h"

namespace warpsight::binary {

// Of a source file, as ptxas found it. Both are 0 if it did not.
struct FileStamp {
  uint64_t bytes = 0;
  uint64_t modified = 0;  // in seconds since 1970

  friend auto operator<=>(const FileStamp&, const FileStamp&) = default;
};

struct SourceFrame {
  std::string file;
  uint32_t line = 0;
  std::string function;  // as in the binary; empty for the frame that was not inlined
  FileStamp stamp;       // never stored, and no part of the place

  auto place() const { return std::tie(file, line, function); }
  friend auto operator<=>(const SourceFrame& one, const SourceFrame& other) { return one.place() <=> other.place(); }
  friend bool operator==(const SourceFrame& one, const SourceFrame& other) { return one.place() == other.place(); }
};

// The innermost frame first.
using InlineChain = std::vector<SourceFrame>;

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
