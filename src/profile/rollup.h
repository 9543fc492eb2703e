// A kernel's instructions, summed by basic block, loop, source line and opcode class.
#pragma once

#include "profile/user_code.h"

namespace warpsight::profile {

struct Sum {
  uint32_t instructions = 0;
  std::optional<Counts> counts;
  Traffics traffic;
  std::optional<uint16_t> live_registers;  // at the peak; for lines only

  void add(const Instruction& instruction, const Access* access);
};

// By unit, then by precision or address space. Under `uncounted_work` are the units that also have work of unknown
// size.
inline constexpr std::string_view uncounted_work = "uncounted";
using WorkDone = std::map<std::string_view, std::map<std::string_view, uint64_t>>;

// The entry for an offset, or null.
template <class T>
const T* entry_at(const std::map<uint32_t, T>& entries, uint32_t offset) {
  const auto found = entries.find(offset);
  return found == entries.end() ? nullptr : &found->second;
}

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
  WorkDone work;
  std::vector<Place> places;  // for each of the kernel's locations
  std::vector<BlockSum> blocks;
  std::vector<LoopSum> loops;
  std::map<Place, Sum> lines;
  std::map<std::string_view, Sum> opcode_classes;

  std::optional<Place> place_of(const Instruction& instruction) const {
    return instruction.location ? std::optional(places[*instruction.location]) : std::nullopt;
  }
};

// Gives the NOPs after each function's end their class, and leaves them out of `instruction_count`.
void mark_padding(Kernel& kernel);

void add_work(const Kernel& kernel, uint32_t offset, const Counts& counts, WorkDone& done);
// Nothing if some of it could not be counted.
std::optional<uint64_t> total_of(const WorkDone& done, std::string_view unit);
// What an instruction without addresses has moved, which is not the same for each lane.
void add_moved(const Access* access, WorkDone& done);
Counts total_of(const Slice& slice);
Rollup roll_up(const Kernel& kernel, const UserCode& user_code);

}  // namespace warpsight::profile
