// Whether a source file still has its lines where they were when the code was compiled. If it has not, a quoted line
// would be the wrong one, and so would the line that a comment silences.
#pragma once

#include <set>

#include "target/nvidia/binary/line_table.h"

namespace warpsight::load {

// What the line tables say of one file.
struct SourceUse {
  std::set<uint32_t> lines;
  std::set<binary::FileStamp> stamps;
  bool has_unstamped_code = false;
};

bool matches_the_build(const std::string& file, std::string_view text, const SourceUse& use);

}  // namespace warpsight::load
