// The twin of a kernel: the same code, which also counts the work-items and sub-groups that enter each block.
//
// A work-item counts in private memory, which the driver's compiler keeps in registers. Only at the end does each
// sub-group sum its counts, and one of its lanes add them to a table. So no loop holds an atomic.
//
// - A block that a work-item enters at most once sets a bit. A sum at the end gives its lanes, and it counts one
//   sub-group if there are any. Both take 16 bits in the table, so that one atomic serves two blocks.
// - Any other block has two counters of 64 bits: each lane raises the first, and the first active lane the second.
//
// The table has a row for each `items_per_row` work-items, which keeps 16 bits from overflowing and the cores apart.
// The twin takes three more arguments than the kernel: the table, filled with zeros; its number of rows; and the size
// of a whole work-group, if that is known, since a module for OpenCL 1.2 cannot ask.
#pragma once

#include "target/spirv/kernel.h"

namespace warpsight::spirv {

struct TableLayout {
  // A work-group belongs to the row of its first work-item, and must be smaller than this.
  static constexpr uint32_t items_per_row = 32768;

  explicit TableLayout(const Kernel& kernel);

  uint32_t packed_words = 0;  // of 64 bits, at the start of a row
  uint32_t wide_words = 0;
  uint32_t row_words = 0;
  // For each block, where its two counts are, once each packed word is taken as four numbers: work-items first.
  std::vector<uint32_t> place_of;

  size_t numbers() const { return size_t{packed_words} * 4 + wide_words; }
};

struct TwinOptions {
  bool counts_sub_groups = true;  // needs cl_khr_subgroup_ballot
  uint32_t sub_group_size = 0;    // 0 leaves it to the driver
};

inline constexpr const char* twin_name = "warpsight_twin";

// Whether its results may depend on the size of its sub-groups.
bool uses_sub_groups(const Kernel& kernel);

// A module for each of the kernel's, to be linked as they were. A kernel that cannot have a twin is an Error that
// says why.
std::vector<Buffer> make_twin(const Kernel& kernel, TwinOptions options);

}  // namespace warpsight::spirv
