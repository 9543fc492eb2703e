// Each section becomes a landing table, a copy of the code with the probes in line, the flush, and an annex for the
// stretches of probes that seldom run, which would cost a taken branch and room in the instruction cache.
//
// Direct branches are pointed into the copy, and cost nothing. Return addresses, jump tables and function pointers
// are plain numbers that cannot all be found, so they stay as they are: at each offset that they can hold, the
// landing table has a branch to the same instruction in the copy. Most kernels need no table.
#include "target/nvidia/rewrite/rewrite.h"

#include "target/nvidia/rewrite/checker.h"
#include "target/nvidia/rewrite/time_code.h"

namespace warpsight::rewrite {
namespace {

using binary::instruction_bytes;

constexpr size_t words_per_code_line = 8;  // the hardware fetches ahead, so a section ends with a line of NOPs

// A pointer to a twin's function could outlive the twin, or be called by a kernel without its counters.
void refuse_function_pointers(const sass::Program& program) {
  for (const auto& [offset, reference] : program.code.references) {
    const ir::Transfer transfer = program.instructions.at(offset / instruction_bytes).transfer;
    if (reference.offset && transfer != ir::Transfer::call && program.code.routines.contains(*reference.offset)) {
      throw Error("it takes the address of the separately compiled function {}", reference.name);
    }
  }
}

uint32_t landing_table_size(const sass::Program& program, uint32_t first, uint32_t end) {
  uint32_t size = 0;
  for (uint32_t index = first; index < end; ++index) {
    const ir::Instruction& instruction = program.instructions[index];
    const bool calls = instruction.transfer == ir::Transfer::call || instruction.transfer == ir::Transfer::foreign_call;
    if (calls) size = std::max(size, index + 2 - first);
    if (!program.details[index].anchored) continue;
    for (const uint32_t target : instruction.targets) size = std::max(size, target + 1 - first);
  }
  return std::min(size, end - first);
}

class PartBuilder {
 public:
  PartBuilder(const sass::Program& program, const binary::CodePart& source, const Placement& placement)
      : program_(program),
        placement_(placement),
        first_(source.base / instruction_bytes),
        end_(first_ + source.bytes.size() / instruction_bytes) {
    part_.function = source.function;
  }

  RewrittenPart build() {
    const uint32_t table_size = landing_table_size(program_, first_, end_);
    part_.words.assign(table_size, branch_word());
    find_table_targets();
    for (uint32_t index = first_; index < end_; ++index) copy_instruction(index);
    for (uint32_t index = 0; index < table_size; ++index) point(index, part_.entrance[index]);
    for (uint32_t index = first_; index < end_; ++index) {
      const sass::Detail& detail = program_.details[index];
      if (!detail.pointee) continue;
      const uint32_t target = *detail.pointee / instruction_bytes;
      const bool through_table = detail.anchored || (parts_lanes(index) && table_targets_.contains(target));
      point(part_.position[index - first_], through_table ? target - first_ : part_.entrance[target - first_]);
    }
    if (!branches_to_flush_.empty()) add_flush();
    add_annex();
    return std::move(part_);
  }

 private:
  bool parts_lanes(uint32_t index) const {
    return program_.instructions[index].transfer == ir::Transfer::branch && !program_.instructions[index].uniform;
  }

  // Lanes that a branch sets aside wait at an address, and all that wait at one address go on as one warp. So that
  // they still do, every such branch to a jump table's target goes through the landing table too.
  void find_table_targets() {
    for (uint32_t index = first_; index < end_; ++index) {
      const std::vector<uint32_t>& targets = program_.instructions[index].targets;
      if (parts_lanes(index) && program_.details[index].anchored) table_targets_.insert(targets.begin(), targets.end());
    }
  }

  void copy_instruction(uint32_t index) {
    part_.entrance.push_back(part_.words.size());
    if (const auto snippet = placement_.before.find(index); snippet != placement_.before.end()) insert(snippet->second);
    part_.position.push_back(part_.words.size());
    if (placement_.removed.contains(index)) return;
    sass::Word& word = part_.words.emplace_back(program_.details[index].word);
    // A kernel without a stack loads the stack pointer too, but never waits for it.
    if (index == 0 && placement_.uses_stack && !program_.details[0].fixed_latency &&
        word.get(sass::field::write_scoreboard) == sass::no_scoreboard) {
      word.set(sass::field::write_scoreboard, 0)
          .set(sass::field::stall, std::max<uint64_t>(word.get(sass::field::stall), 2));
      sass::Assembler wait(program_.code.arch);
      wait.after_waiting(1).pause(1);
      insert({wait.finish()});
    }
    const auto after = placement_.after.find(index);
    if (after == placement_.after.end()) return;
    if (after->second.awaited) part_.words.back().set(sass::field::write_scoreboard, *after->second.awaited);
    insert(after->second);
  }

  sass::Word branch_word() const {
    sass::Assembler code(program_.code.arch);
    code.branch();
    return code.finish().front();
  }

  void point(uint32_t word, uint32_t target) {
    const int64_t distance = (int64_t{target} - word - 1) * instruction_bytes;
    part_.words[word] = sass::with_distance(part_.words[word], program_.code.arch, distance);
  }

  void insert(const Snippet& snippet) {
    // An operand that was to be kept for the next instruction will not be there any more.
    if (!part_.position.empty()) part_.words.back().set(sass::field::reuse, 0);
    uint32_t first = 0;
    for (const uint32_t skip : snippet.skips) {
      append_words(snippet, first, skip + 1);
      sass::Word& branch = part_.words.back();
      first = skip + 1 + sass::read_distance(branch, program_.code.arch) / instruction_bytes;
      branch.set(sass::field::guard, branch.get(sass::field::guard) ^ sass::negated);
      rare_stretches_.push_back({&snippet, skip + 1, first, static_cast<uint32_t>(part_.words.size() - 1)});
    }
    append_words(snippet, first, snippet.words.size());
  }

  void append_words(const Snippet& snippet, uint32_t first, uint32_t end) {
    const auto note = [&](uint32_t word, std::vector<uint32_t>& places) {
      if (word >= first && word < end) places.push_back(part_.words.size() + word - first);
    };
    for (const uint32_t word : snippet.address_words) note(word, part_.address_words);
    for (const uint32_t word : snippet.exits) note(word, part_.added_exits);
    if (snippet.branch_to_flush) note(*snippet.branch_to_flush, branches_to_flush_);
    part_.words.insert(part_.words.end(), snippet.words.begin() + first, snippet.words.begin() + end);
  }

  void end_with_padding() {
    sass::Assembler padding(program_.code.arch);
    padding.branch(-int64_t{instruction_bytes});
    while (padding.size() <= words_per_code_line) padding.pause(1);
    insert({padding.finish()});
  }

  void add_flush() {
    for (const uint32_t branch : branches_to_flush_) point(branch, part_.words.size());
    insert(placement_.flush);
    end_with_padding();
  }

  void add_annex() {
    part_.annex = part_.words.size();
    for (const auto& [snippet, first, end, branch] : rare_stretches_) {
      point(branch, part_.words.size());
      append_words(*snippet, first, end);
      part_.words.push_back(branch_word());
      point(part_.words.size() - 1, branch + 1);
    }
    if (!rare_stretches_.empty()) end_with_padding();
  }

  struct RareStretch {
    const Snippet* snippet;
    uint32_t first;
    uint32_t end;
    uint32_t branch;  // in the copy
  };

  const sass::Program& program_;
  const Placement& placement_;
  uint32_t first_;
  uint32_t end_;
  RewrittenPart part_;
  std::vector<uint32_t> branches_to_flush_;
  std::vector<RareStretch> rare_stretches_;
  std::set<uint32_t> table_targets_;
};

void pad_to_code_line(RewrittenPart& part, device::Arch arch) {
  sass::Assembler padding(arch);
  while ((part.words.size() + padding.size()) % words_per_code_line != 0) padding.pause(1);
  std::ranges::copy(padding.finish(), std::back_inserter(part.words));
}

RewrittenKernel rewrite_by(Means means, const sass::Program& program, const sass::RegisterAnalysis& analysis,
                           uint32_t registers, std::span<const Probe> probes, uint32_t most_rows_per_sm) {
  const RegisterPool pool(program, registers, means == Means::stack);
  ResultLayout results;
  uint32_t probes_in_registers = 0;
  Placement placement;
  if (std::ranges::any_of(probes, &Probe::records_times)) {
    if (!std::ranges::all_of(probes, &Probe::records_times)) throw Error("one twin cannot both count and record times");
    results.records_times = true;
    placement = place_time_probes(program, analysis, pool, probes, registers);
  } else {
    CounterPlan plan = plan_counters(program, analysis, pool, probes, means == Means::uniform_registers);
    spread_rows(plan, most_rows_per_sm);
    results = plan.layout;
    probes_in_registers = plan.count_in_registers();
    placement = place_probes({program, analysis, pool, probes, plan, registers, means});
  }
  RewrittenKernel kernel = lay_out_kernel(program, placement);
  std::tie(kernel.results, kernel.probes_in_registers) = std::tie(results, probes_in_registers);
  check_rewrite(program, analysis, registers, kernel);
  return kernel;
}

RewrittenKernel rewrite_by_best_means(Means means, const sass::Program& program, uint32_t registers,
                                      std::span<const Probe> probes, uint32_t most_rows_per_sm) {
  const sass::RegisterAnalysis analysis(program);
  try {
    return rewrite_by(means, program, analysis, registers, probes, most_rows_per_sm);
  } catch (const NoFlush&) {
    return rewrite_by(Means::dead_registers, program, analysis, registers, probes, most_rows_per_sm);
  }
}

}  // namespace

RewrittenKernel lay_out_kernel(const sass::Program& program, const Placement& placement) {
  RewrittenKernel kernel;
  kernel.registers = placement.registers;
  kernel.added_stack_bytes = placement.uses_stack ? stack_slot_bytes : 0;
  for (const binary::CodePart& part : program.code.parts) {
    pad_to_code_line(kernel.parts.emplace_back(PartBuilder(program, part, placement).build()), program.code.arch);
  }
  return kernel;
}

RewrittenKernel rewrite_kernel(const sass::Program& program, uint32_t registers, std::span<const Probe> probes,
                               Means means, uint32_t most_rows_per_sm) {
  if (!program.obstacle.empty()) throw Error("it has {}", program.obstacle);
  refuse_function_pointers(program);
  try {
    return rewrite_by_best_means(means, program, registers, probes, most_rows_per_sm);
  } catch (const NoRegister&) {
    return rewrite_by_best_means(means, sass::with_every_access_guarded(program), registers, probes, most_rows_per_sm);
  }
}

}  // namespace warpsight::rewrite
