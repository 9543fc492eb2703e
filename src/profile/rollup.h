// A kernel's instructions, summed by basic block, loop, source line and opcode class.
#pragma once

#include "profile/user_code.h"

namespace warpsight::profile {

struct Sum {
  uint32_t instructions = 0;
  std::optional<Counts> counts;

  void add(const Instruction& instruction);
};

struct Place {
  std::string_view file;
  uint32_t line = 0;

  friend auto operator<=>(const Place&, const Place&) = default;
};

struct BlockSum {
  uint32_t offset = 0;
  std::optional<uint32_t> loop;
  std::optional<Counts> entries;  // the counts that each of its instructions has
  Sum sum;
};

struct LoopSum {
  uint32_t depth = 1;
  std::optional<Place> place;        // of the branch that closes it
  std::optional<Counts> iterations;  // the counts of its header
  Sum sum;                           // with its inner loops, without its callees
};

// Points into the kernel.
struct Rollup {
  Sum total;
  std::vector<Place> places;  // for each of the kernel's locations
  std::vector<BlockSum> blocks;
  std::vector<LoopSum> loops;
  std::map<Place, Sum> lines;
  std::map<std::string_view, Sum> opcode_classes;

  std::optional<Place> place_of(const Instruction& instruction) const {
    return instruction.location ? std::optional(places[*instruction.location]) : std::nullopt;
  }
};

Rollup roll_up(const Kernel& kernel, const UserCode& user_code);

}  // namespace warpsight::profile
