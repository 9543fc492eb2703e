#include "target/nvidia/rewrite/checker.h"

#include <functional>
#include <map>

#include "target/nvidia/device/occupancy.h"
#include "target/nvidia/rewrite/added_word.h"

namespace warpsight::rewrite {
namespace {

using binary::instruction_bytes;
using ir::RegisterSet;
using Role = AddedWord::Role;
namespace field = sass::field;

void require(bool holds, std::string_view fault, size_t word) {
  if (!holds) throw Error("its twin failed the checker: {}, at offset {:#x}", fault, word * instruction_bytes);
}

std::vector<unsigned> members(const RegisterSet& registers) {
  std::vector<unsigned> all;
  const size_t count = registers.count();
  for (unsigned reg = 0; all.size() < count; ++reg) {
    if (registers[reg]) all.push_back(reg);
  }
  return all;
}

// Follows one run of added words, and what becomes of the kernel's values in it.
class ProbeTrace {
 public:
  ProbeTrace(const RegisterSet& live, const RegisterSet& named, const sass::Hazards& hazards,
             const RewrittenKernel& kernel)
      : live_(live), hazards_(hazards), stack_bytes_(kernel.added_stack_bytes) {
    const uint32_t count = std::min(kernel.registers, hazards.register_cap);
    writable_ = sass::general.range(0, count - std::min(count, sass::reserved_registers)) | sass::predicates.all() |
                ((sass::uniform.all() | sass::uniform_predicates.all()) & ~named);
    writable_.reset(sass::general[sass::stack_pointer]);
    writable_ &= ~hazards.unguarded();
  }

  void step(sass::Word word, const AddedWord& added, size_t at) {
    for (unsigned scoreboard = 0; scoreboard < sass::scoreboard_count; ++scoreboard) {
      if ((word.get(field::wait_mask) >> scoreboard & 1) == 0) continue;
      hazards_.pending[scoreboard].reset();
      own_reads_[scoreboard].reset();
      own_writes_[scoreboard].reset();
    }
    still_to_await_ &= ~word.get(field::wait_mask);
    const RegisterSet late = hazards_.unguarded_writes | (hazards_.any_pending() & sass::predicates.all());
    require(still_to_await_ == 0 || (added.reads & next_reads_ & late).none(),
            "a probe reads a result before the kernel would", at);
    require((added.writes & ~writable_).none(), "a probe writes a register that is not its to use", at);
    require((added.writes & (hazards_.any_pending() | any_of(own_reads_) | any_of(own_writes_) | unguarded_)).none(),
            "a probe writes a register that is still in flight", at);
    require((added.reads & any_of(own_writes_)).none(), "a probe reads its own result too early", at);
    require((added.reads & sass::general.all() & hazards_.any_pending()).none(),
            "a probe reads a register that is still in flight", at);
    follow_values(word, added, at);
    if (added.role == Role::late_result || added.role == Role::stack_load) {
      require(word.get(field::write_scoreboard) < sass::scoreboard_count, "a probe's load raises no scoreboard", at);
      own_writes_[word.get(field::write_scoreboard)] |= added.writes;
    }
    if (added.role == Role::reduce || added.role == Role::stack_store) {
      const uint64_t scoreboard = word.get(field::read_scoreboard);
      (scoreboard < sass::scoreboard_count ? own_reads_[scoreboard] : unguarded_) |=
          added.reads & ~sass::predicates.all();
    }
  }

  // For a result that the probe, and not the kernel, has to wait for.
  void await(uint64_t scoreboard, const RegisterSet& results) { own_writes_[scoreboard] |= results; }

  // The kernel's instruction after the probe. What it reads may have come only once it has waited.
  void stand_before(const ir::Instruction& next, sass::Word word) {
    next_reads_ = next.reads;
    still_to_await_ = word.get(field::wait_mask);
  }

  void require_no_trace(size_t at) const {
    require((any_of(own_reads_) | any_of(own_writes_) | unguarded_).none(), "a probe leaves work in flight", at);
    for (const auto& [reg, value] : holds_) {
      require(reg >= first_saved || !live_[reg] || value == reg, "a probe changes a live register", at);
    }
  }

 private:
  using PerScoreboard = std::array<RegisterSet, sass::scoreboard_count>;
  static constexpr unsigned garbage = ~0U;
  static constexpr unsigned first_saved = RegisterSet().size();

  static RegisterSet any_of(const PerScoreboard& sets) {
    return sets[0] | sets[1] | sets[2] | sets[3] | sets[4] | sets[5];
  }
  unsigned value_in(unsigned reg) const { return holds_.contains(reg) ? holds_.at(reg) : reg; }

  void follow_values(sass::Word word, const AddedWord& added, size_t at) {
    const bool moves_values = added.role >= Role::stack_store && added.role <= Role::restore_predicates;
    require(!moves_values || word.get(field::guard) == sass::always, "a register is saved in only some lanes", at);
    require(!moves_values || (added.reads & hazards_.any_pending()).none(),
            "a probe saves a register that is still in flight", at);
    // Saved values are kept under keys past the registers: a stack slot's depth, or a keeper and a predicate.
    const uint64_t depth = (uint64_t{1} << field::address_offset.width) - word.get(field::address_offset);
    const auto kept_in = [](uint64_t keeper, unsigned predicate) { return (keeper + 2) * first_saved + predicate; };
    if (added.role == Role::stack_store || added.role == Role::stack_load) {
      require(word.get(field::source_a) == sass::stack_pointer && depth <= stack_bytes_,
              "a probe leaves its stack slot", at);
    }
    if (added.role == Role::stack_store) holds_[first_saved + depth] = value_in(word.get(field::source_b));
    for (const unsigned reg : members(added.writes)) {
      holds_[reg] = garbage;
      holds_.erase(holds_.lower_bound(kept_in(reg, 0)), holds_.lower_bound(kept_in(reg + 1, 0)));
      if (added.role == Role::stack_load) holds_[reg] = value_in(first_saved + depth);
      if (added.role == Role::restore_predicates) holds_[reg] = value_in(kept_in(word.get(field::source_a), reg));
    }
    if (added.role != Role::save_predicates) return;
    for (const unsigned reg : members(added.reads)) holds_[kept_in(word.get(field::destination), reg)] = value_in(reg);
  }

  RegisterSet live_;
  RegisterSet writable_;
  sass::Hazards hazards_;
  uint32_t stack_bytes_;
  RegisterSet next_reads_;
  uint64_t still_to_await_ = 0;
  PerScoreboard own_reads_;
  PerScoreboard own_writes_;
  RegisterSet unguarded_;
  std::map<unsigned, unsigned> holds_;  // which register's first value each written register has now
};

class PartChecker {
 public:
  PartChecker(const sass::Program& original, const sass::RegisterAnalysis& analysis, const RewrittenKernel& kernel,
              size_t part)
      : original_(original),
        analysis_(analysis),
        kernel_(kernel),
        part_(kernel.parts[part]),
        first_(original.code.parts[part].base / instruction_bytes),
        count_(original.code.parts[part].bytes.size() / instruction_bytes) {}

  void check() {
    require(part_.position.size() == count_ && part_.entrance.size() == count_ && part_.position.back() < part_.annex &&
                part_.annex <= part_.words.size(),
            "instructions are missing", 0);
    for (uint32_t index = 0; index < count_; ++index) {
      require(part_.position[index] >= start_of(index) && (index == 0 || start_of(index) > part_.position[index - 1]),
              "instructions are out of order", part_.position[index]);
    }
    for (uint32_t index = 0; index < count_; ++index) {
      check_copy(index);
      check_landings(index);
      if (start_of(index) != part_.position[index]) check_probe(index, start_of(index), part_.position[index]);
      if (has_probe_after(index)) check_probe(index + 1, part_.position[index] + 1, start_of(index + 1));
    }
    require_landing(0);
    check_tail();
  }

 private:
  uint32_t start_of(uint32_t index) const { return part_.entrance[index]; }
  uint32_t tail_start() const { return part_.position.back() + 1; }
  int64_t target_of(size_t at) const {
    return static_cast<int64_t>(at) + 1 + sass::read_distance(part_.words[at], original_.code.arch) / instruction_bytes;
  }

  AddedWord decode(size_t at) const {
    const std::optional<AddedWord> added = decode_added_word(part_.words[at], original_.code.arch);
    require(added.has_value(), "an instruction of an unknown kind was added", at);
    return added.value_or(AddedWord());
  }

  // Words that only the lanes from this instruction run, since branches lead past them.
  bool has_probe_after(uint32_t index) const {
    for (uint32_t at = part_.position[index] + 1; index + 1 < count_ && at < start_of(index + 1); ++at) {
      if (decode(at).role != Role::compute || decode(at).writes.any()) return true;
    }
    return false;
  }

  bool gains_scoreboard(uint32_t index) const {
    const sass::Detail& detail = original_.details[first_ + index];
    return !detail.fixed_latency && detail.word.get(field::write_scoreboard) == sass::no_scoreboard &&
           has_probe_after(index);
  }

  // A stack slot needs the first instruction's result, so that instruction may be given a scoreboard to wait for.
  sass::Word awaited_stack_pointer(sass::Word first, uint32_t at) const {
    if (original_.details[0].fixed_latency || first.get(field::write_scoreboard) != sass::no_scoreboard) return first;
    require(count_ > 1 && start_of(1) > at + 1 && part_.words[at + 1].get(field::wait_mask) == 1,
            "the stack pointer is not waited for", at);
    return first.set(field::write_scoreboard, 0).set(field::stall, std::max<uint64_t>(first.get(field::stall), 2));
  }

  void check_copy(uint32_t index) const {
    const sass::Detail& detail = original_.details[first_ + index];
    const uint32_t at = part_.position[index];
    sass::Word expected = detail.word;
    if (detail.pointee) {
      const uint32_t target = *detail.pointee / instruction_bytes - first_;
      const bool is_direct = !detail.anchored && target_of(at) == start_of(target);
      require(is_direct || target_of(at) == target, "a branch leads elsewhere", at);
      if (!is_direct) require_landing(target);
      expected =
          sass::with_distance(expected, original_.code.arch, sass::read_distance(part_.words[at], original_.code.arch));
    }
    if (index + 1 < count_ && part_.position[index + 1] != at + 1) expected.set(field::reuse, 0);
    if (first_ + index == 0 && kernel_.added_stack_bytes != 0) expected = awaited_stack_pointer(expected, at);
    if (gains_scoreboard(index)) expected.set(field::write_scoreboard, part_.words[at].get(field::write_scoreboard));
    require(part_.words[at] == expected, "an instruction was changed", at);
  }

  void require_landing(uint32_t index) const {
    if (index >= count_ || (start_of(0) == 0 && index == 0)) return;
    require(index < start_of(0) && decode(index).role == Role::branch &&
                part_.words[index].get(field::guard) == sass::always && target_of(index) == start_of(index),
            "an address that the kernel computes does not lead into the copy", index);
  }

  void check_landings(uint32_t index) const {
    const ir::Instruction& instruction = original_.instructions[first_ + index];
    if (instruction.transfer == ir::Transfer::call || instruction.transfer == ir::Transfer::foreign_call) {
      require_landing(index + 1);
    }
    if (!original_.details[first_ + index].anchored) return;
    for (const uint32_t target : instruction.targets) require_landing(target - first_);
  }

  // The words from `start` to `end`, which come before this instruction.
  void check_probe(uint32_t index, uint32_t start, uint32_t end) {
    const ir::Instruction& next = original_.instructions[first_ + index];
    require(!next.glued, "a probe splits a sequence that must stay whole", start);
    const uint32_t block = original_.graph.block_of[first_ + index];
    if (block_ != block) hazards_ = analysis_.hazards_in(block);
    block_ = block;
    const sass::Hazards& hazards = hazards_[first_ + index - original_.graph.blocks[block].first];
    // Whatever a kernel may seem to read before it writes it, a warp starts with nothing in its registers.
    const auto leads_to_the_entry = [](const ir::Block& one) {
      return one.reachable && std::ranges::count(one.successors, 0) != 0;
    };
    const bool is_fresh = first_ + index == 0 && std::ranges::none_of(original_.graph.blocks, leads_to_the_entry);
    ProbeTrace trace(is_fresh ? RegisterSet() : analysis_.live_before(first_ + index), analysis_.named(), hazards,
                     kernel_);
    const bool is_after = start < start_of(index);
    if (!is_after) trace.stand_before(next, original_.details[first_ + index].word);
    if (is_after) {
      const ir::Instruction& previous = original_.instructions[first_ + index - 1];
      const uint64_t scoreboard = part_.words[start - 1].get(field::write_scoreboard);
      require(previous.transfer == ir::Transfer::next, "only some paths pass a probe", start);
      if (gains_scoreboard(index - 1)) {
        require(scoreboard < sass::scoreboard_count, "a probe cannot wait for the result before it", start);
        trace.await(scoreboard, previous.writes);
      }
    }
    const auto leave = [&](size_t at, Role role) {
      require(role == Role::branch && !is_after && next.transfer == ir::Transfer::exit && target_of(at) == tail_start(),
              "a probe leads lanes away", at);
      require(!next.conditional || part_.words[at].get(field::guard) != sass::always, "lanes that should stay leave",
              at);
      at_exits_.merge(hazards);
    };
    for (const ProbeTrace& path : follow(trace, start, end, leave)) path.require_no_trace(end);
  }

  // The flush. No lane comes back from it, so nothing is live.
  void check_tail() const {
    follow({{}, analysis_.named(), at_exits_, kernel_}, tail_start(), part_.annex,
           [](size_t at, Role role) { require(role == Role::exit, "the flush branches away", at); });
  }

  // Follows every path from `start`, going round each loop twice, and returns those that come to `end`.
  std::vector<ProbeTrace> follow(const ProbeTrace& initial, int64_t start, int64_t end,
                                 const std::function<void(size_t, Role)>& leave) const {
    constexpr size_t most_paths = 1024;
    struct Path {
      ProbeTrace trace;
      int64_t at;
      bool has_looped = false;
      bool is_in_annex = false;
      int64_t left_at = 0;  // for the annex
    };
    std::vector<ProbeTrace> finished;
    std::vector<Path> paths = {{initial, start}};
    for (size_t count = 0; !paths.empty(); ++count) {
      require(count < most_paths, "a probe has too many paths", start);
      Path path = std::move(paths.back());
      paths.pop_back();
      bool goes_on = true;
      for (; goes_on && (path.at < end || path.is_in_annex); ++path.at) {
        require(path.at < std::ssize(part_.words), "a probe runs off the end of the code", start);
        const AddedWord added = decode(path.at);
        path.trace.step(part_.words[path.at], added, path.at);
        if (added.role != Role::branch && added.role != Role::exit) continue;
        goes_on = part_.words[path.at].get(field::guard) != sass::always;
        const int64_t target = target_of(path.at);
        const bool to_annex = target >= part_.annex && end < part_.annex;
        if (added.role == Role::exit || (!to_annex && (target < start || target > end))) {
          leave(path.at, added.role);
        } else if (path.is_in_annex && !to_annex) {
          require(target == path.left_at + 1, "a probe comes back to another place", path.at);
          paths.push_back({path.trace, target, path.has_looped});
        } else if (target > path.at || !path.has_looped) {
          paths.push_back({path.trace, target, path.has_looped || target <= path.at, to_annex,
                           path.is_in_annex ? path.left_at : path.at});
        }
      }
      if (goes_on) finished.push_back(std::move(path.trace));
    }
    return finished;
  }

  const sass::Program& original_;
  const sass::RegisterAnalysis& analysis_;
  const RewrittenKernel& kernel_;
  const RewrittenPart& part_;
  uint32_t first_;
  uint32_t count_;
  std::optional<uint32_t> block_;
  std::vector<sass::Hazards> hazards_;  // of that block
  sass::Hazards at_exits_;
};

void check_occupancy(const sass::Program& original, uint32_t before, uint32_t after) {
  if (after == before) return;
  const std::optional<device::Limits> limits = device::limits_of(original.code.arch);
  const bool trades =
      std::ranges::any_of(original.details, [](auto& detail) { return detail.register_cap.has_value(); });
  require(limits && !trades && after > before && after <= sass::general.size, "the register count may not change so",
          0);
  for (uint32_t threads = device::warp_size; limits && threads <= 1024; threads += device::warp_size) {
    require(device::occupancy_of(*limits, {threads, after}).blocks_per_sm ==
                device::occupancy_of(*limits, {threads, before}).blocks_per_sm,
            "the added registers lower the occupancy", 0);
  }
}

}  // namespace

void check_rewrite(const sass::Program& original, const sass::RegisterAnalysis& analysis, uint32_t original_registers,
                   const RewrittenKernel& rewritten) {
  require(rewritten.parts.size() == original.code.parts.size(), "functions are missing", 0);
  check_occupancy(original, original_registers, rewritten.registers);
  for (size_t part = 0; part < rewritten.parts.size(); ++part) PartChecker(original, analysis, rewritten, part).check();
}

}  // namespace warpsight::rewrite
