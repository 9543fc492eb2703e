// Proof that a condition parts the threads of a block.
//
// Origins say only that a value may differ between threads, which is true of much that never does: a bound that the
// host has rounded up, or a word that one thread has passed to the rest. Here a condition counts only if it can be
// worked out for every thread from its index, or if it tests data that each thread has loaded for itself.
#pragma once

#include "analysis/analysis.h"

namespace warpsight::analysis {

class BlockSplit {
 public:
  enum class By : uint8_t {
    nothing,  // all threads that come to it go the same way
    index,
    own_data,
    unknown,
  };

  explicit BlockSplit(const Analysis& analysis) : analysis_(analysis), code_(analysis.code) {}

  // Of an instruction's guard or, for a branch, its condition; on the first trip of the loops around it.
  By of(uint32_t at) const;
  // Whether it goes by the index, and also parts the lanes of one warp.
  bool parts_a_warp(uint32_t at) const;
  // The threads that can come to a block. A condition that is not known stops none.
  std::vector<LaneMask> threads_in(uint32_t block) const;

 private:
  const std::deque<WarpRun>& runs() const;
  Split split_in(const WarpRun& run, uint32_t at) const;
  std::vector<ValueId> predicates_of(uint32_t at) const;
  std::optional<ValueId> on_entry(const ir::Value& merge, uint32_t seen_from) const;
  bool follows_from_index(uint32_t at) const;
  bool is_own_data(ValueId id, uint32_t seen_from, std::map<ValueId, bool>& known) const;

  const Analysis& analysis_;
  const Code& code_;
  mutable std::deque<WarpRun> runs_;  // one for each warp, made only for a kernel that needs them
};

}  // namespace warpsight::analysis
