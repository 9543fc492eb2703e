// A place in the source, with the chain of inlined calls that led to it.
#pragma once

#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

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

}  // namespace warpsight::binary
