// What differs between two listings, by source line and by loop, whatever registers and labels they use.
#pragma once

#include "profile/profile.h"

namespace warpsight::compare {

struct Repeated {
  std::string text;
  uint32_t count = 0;
};

// A line is 0 where it is not known, or has no code on that side.
struct Hunk {
  std::string file;  // the new side's, if it has the line
  uint32_t old_line = 0;
  uint32_t new_line = 0;
  uint32_t loop_depth = 0;
  std::vector<Repeated> removed;
  std::vector<Repeated> added;
  std::string source;
};

struct LoopChange {
  std::string file;
  uint32_t old_line = 0;
  uint32_t new_line = 0;
  uint32_t depth = 0;
  // Without those of its inner loops. 0 on the side that lacks the loop.
  uint32_t old_instructions = 0;
  uint32_t new_instructions = 0;
};

struct CodeDiff {
  bool identical = false;  // if not, and there are no hunks, the same instructions are in another order
  std::vector<LoopChange> loops;
  std::vector<Hunk> hunks;
};

// Of each location, only the first frame is read.
CodeDiff diff_code(const profile::Kernel& old_kernel, const profile::Kernel& new_kernel);

}  // namespace warpsight::compare
