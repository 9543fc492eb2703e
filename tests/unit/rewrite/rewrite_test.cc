#include "target/nvidia/rewrite/rewrite.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "base/text.h"
#include "collect/measure/built_in.h"
#include "target/nvidia/rewrite/added_word.h"
#include "target/nvidia/rewrite/checker.h"
#include "target/nvidia/rewrite/sites.h"
#include "target/nvidia/rewrite/twin_module.h"
#include "target/nvidia/sass/operands.h"
#include "unit/inputs.h"

namespace warpsight::rewrite {
namespace {

struct Subject {
  const binary::Cubin& cubin;
  sass::Program program;
  uint32_t registers;

  Subject(const binary::Cubin& module, std::string_view name)
      : cubin(module),
        program(test::decode_kernel(module, name)),
        registers(module.resources(*module.find_kernel(name)).registers) {}

  RewrittenKernel counting_twin(Means means = Means::uniform_registers) const {
    std::vector<Probe> probes = measure::BuiltIns(program).plan_counts(measure::Coverage::fewest_probes);
    std::ranges::copy(measure::BuiltIns(program).plan_memory(), std::back_inserter(probes));
    return rewrite_kernel(program, registers, probes, means);
  }
  void check(const RewrittenKernel& kernel) const {
    check_rewrite(program, sass::RegisterAnalysis(program), registers, kernel);
  }
};

Subject any_subject() {
  const binary::Cubin& cubin =
      test::shapes_of_code(*rc::gen::element<std::string>("sm_75", "sm_80", "sm_90", "sm_120"));
  return {cubin, cubin.functions()[*rc::gen::resize(100, rc::gen::inRange<size_t>(0, cubin.functions().size()))].name};
}

bool is_added(const RewrittenPart& part, uint32_t word) { return !std::ranges::binary_search(part.position, word); }

RC_GTEST_PROP(Rewrite, TakesAnyProbesByAnyMeans, ()) {
  Subject subject = any_subject();
  if (*rc::gen::arbitrary<bool>()) {
    subject.program.counted_frequencies = *rc::gen::container<std::vector<double>>(
        subject.program.graph.blocks.size(), rc::gen::element(0.0, 0.01, 1.0, 1e6));
  }
  std::vector<Probe> probes(*rc::gen::inRange(0, 400));
  for (Probe& probe : probes) {
    probe = {
        static_cast<uint32_t>(*rc::gen::resize(100, rc::gen::inRange<size_t>(0, subject.program.instructions.size()))),
        *rc::gen::element(Probe::Kind::warps, Probe::Kind::lanes, Probe::Kind::lanes_on)};
  }
  const RewrittenKernel kernel = rewrite_kernel(
      subject.program, subject.registers, probes,
      *rc::gen::element(Means::uniform_registers, Means::dead_registers, Means::stack), *rc::gen::element(1U, 3U, 8U));
  RC_ASSERT(std::set(kernel.results.place_of.begin(), kernel.results.place_of.end()).size() == probes.size());
  const binary::Cubin twin(build_twin_module(subject.cubin, subject.program, kernel).image);
  RC_ASSERT(twin.functions().size() == 1U);
  RC_ASSERT(twin.resources(twin.functions().front()).registers == kernel.registers);
  RC_ASSERT(twin.code(twin.functions().front()).size() == kernel.parts.front().words.size() * sizeof(sass::Word));
}

TEST(Rewrite, KeepsNoRegisterForABlockThatWasNeverRun) {
  Subject subject(test::shapes_of_code("sm_90"), "leaves_nested_loops");
  const std::vector<ir::Block>& blocks = subject.program.graph.blocks;
  std::vector<Probe> probes(6);
  for (size_t block = 0; block < probes.size(); ++block) probes[block] = {blocks.at(block).first, Probe::Kind::lanes};
  subject.program.counted_frequencies.assign(blocks.size(), 0);
  subject.program.counted_frequencies[0] = subject.program.counted_frequencies[3] = 1;
  EXPECT_EQ(rewrite_kernel(subject.program, subject.registers, probes).probes_in_registers, 2U);
}

TEST(Results, AddUpTheRowsOfEachMultiprocessor) {
  const ResultLayout layout{.columns = 2, .rows_per_sm = 3};
  constexpr uint64_t values_per_row = 128 / sizeof(uint64_t);
  constexpr uint64_t rows = 3ULL * ResultLayout::sms;
  std::vector<uint64_t> values(rows * values_per_row);
  ASSERT_EQ(layout.counter_bytes(), values.size() * sizeof(uint64_t));
  for (uint64_t row = 0; row < rows; ++row) {
    values[row * values_per_row] = 1;
    values[row * values_per_row + 1] = row;
  }
  const Bytes memory(reinterpret_cast<const uint8_t*>(values.data()), layout.counter_bytes());
  EXPECT_EQ(layout.sum_rows_of(memory, 2, 3), (std::vector<uint64_t>{3, 6 + 7 + 8}));
  EXPECT_EQ(layout.sum_rows(memory), (std::vector<uint64_t>{rows, rows * (rows - 1) / 2}));
}

// One for each register that can be looked at.
std::vector<Probe> all_readings(const sass::Program& program, Probe::Kind kind, Probe::Test test) {
  std::vector<Probe> probes;
  for (uint32_t index = 0; index < program.instructions.size(); ++index) {
    for (const bool after : {false, true}) {
      ir::for_each_register(readable_registers(program, index, after), [&](uint32_t reg) {
        const Probe probe{index, kind, reg, after, test};
        if ((kind != Probe::Kind::value || reg < sass::predicates.first) && why_unreadable(program, probe).empty())
          probes.push_back(probe);
      });
    }
  }
  return probes;
}

TEST(Rewrite, LooksAtAnyOperandByAnyMeans) {
  for (const char* arch : {"sm_75", "sm_90", "sm_120"}) {
    for (const char* name : {"divergent_shuffle", "jump_table"}) {
      const Subject subject(test::shapes_of_code(arch), name);
      std::vector<Probe> probes = measure::BuiltIns(subject.program).plan_counts(measure::Coverage::fewest_probes);
      for (const auto& [kind, mask] :
           {std::pair(Probe::Kind::lanes_where, ~0U), {Probe::Kind::lanes_where, 1}, {Probe::Kind::value, 0}})
        std::ranges::copy(all_readings(subject.program, kind, {sass::Comparison::equal, mask, 0}),
                          std::back_inserter(probes));
      for (const Means means : {Means::uniform_registers, Means::dead_registers, Means::stack})
        EXPECT_NO_THROW(rewrite_kernel(subject.program, subject.registers, probes, means)) << arch << " " << name;
    }
  }
}

// With or without a scoreboard of the compiler's.
TEST(Checker, NoticesALoadedValueThatIsTestedTooEarly) {
  Subject subject(test::shapes_of_code("sm_90"), "leaves_nested_loops");
  const std::vector<Probe> all =
      all_readings(subject.program, Probe::Kind::lanes_where, {sass::Comparison::equal, ~0U, 0});
  const Probe load = *std::ranges::find_if(all, [&](const Probe& probe) {
    return probe.after && contains(subject.program.instructions[probe.instruction].text, "LDG");
  });
  for (const bool has_scoreboard : {true, false}) {
    if (!has_scoreboard)
      subject.program.details[load.instruction].word.set(sass::field::write_scoreboard, sass::no_scoreboard);
    RewrittenKernel kernel = rewrite_kernel(subject.program, subject.registers, {&load, 1});
    RewrittenPart& part = kernel.parts.front();
    EXPECT_LT(part.words[part.position[load.instruction]].get(sass::field::write_scoreboard), sass::scoreboard_count);
    for (uint32_t at = part.position[load.instruction] + 1; at < part.entrance[load.instruction + 1]; ++at)
      part.words[at].set(sass::field::wait_mask, 0);
    EXPECT_THROW(subject.check(kernel), Error);
  }
}

RC_GTEST_PROP(Rewrite, RecordsTimesAnywhere, ()) {
  const Subject subject = any_subject();
  std::vector<Probe> probes(registers_keep_their_values(subject.program) ? *rc::gen::inRange(0, 40) : 0);
  for (Probe& probe : probes)
    probe = {
        static_cast<uint32_t>(*rc::gen::resize(100, rc::gen::inRange<size_t>(0, subject.program.instructions.size()))),
        Probe::Kind::time};
  probes.push_back({0, Probe::Kind::lifetime});
  const RewrittenKernel kernel = rewrite_kernel(subject.program, subject.registers, probes);
  const binary::Cubin twin(build_twin_module(subject.cubin, subject.program, kernel).image);
  RC_ASSERT(twin.resources(twin.functions().front()).registers == kernel.registers);
  RC_ASSERT(kernel.parts.front().added_exits.size() == 1U);
  probes.push_back({0, Probe::Kind::lanes});
  RC_ASSERT_THROWS_AS(rewrite_kernel(subject.program, subject.registers, probes), Error);
}

RC_GTEST_PROP(Checker, NoticesAnyChangedBitOfTheKernel, ()) {
  const Subject subject = any_subject();
  RewrittenKernel kernel = subject.counting_twin();
  RewrittenPart& part = kernel.parts.front();
  sass::Word& word = part.words[*rc::gen::elementOf(part.position)];
  const sass::Field bit{*rc::gen::resize(100, rc::gen::inRange(0U, 128U)), 1};
  word.set(bit, 1 - word.get(bit));
  RC_ASSERT_THROWS_AS(subject.check(kernel), Error);
}

// Applies `fault` to each added word that it accepts, one at a time, and returns how many it accepted.
size_t expect_each_noticed(const Subject& subject, Means means,
                           const std::function<bool(sass::Word&, const AddedWord&)>& fault) {
  const RewrittenKernel sound = subject.counting_twin(means);
  size_t tried = 0;
  for (uint32_t at = sound.parts[0].entrance[0]; at < sound.parts[0].position.back(); ++at) {
    const std::optional<AddedWord> added = decode_added_word(sound.parts[0].words[at], subject.program.code.arch);
    RewrittenKernel broken = sound;
    if (!is_added(sound.parts[0], at) || !added || !fault(broken.parts[0].words[at], *added)) continue;
    EXPECT_THROW(subject.check(broken), Error) << "word " << at;
    ++tried;
  }
  return tried;
}

TEST(Checker, NoticesFaultsInProbes) {
  using Role = AddedWord::Role;
  const Subject subject(test::shapes_of_code("sm_90"), "leaves_nested_loops");
  const auto without_scoreboard = [](sass::Word& word, const AddedWord& added) {
    word.set(sass::field::read_scoreboard, sass::no_scoreboard);
    return added.role == Role::reduce;
  };
  const auto into_the_kernels_uniform_register = [](sass::Word& word, const AddedWord& added) {
    word.set(sass::field::destination, 4);
    return (added.writes & sass::uniform.all()).any();
  };
  const auto never_restored = [](sass::Word& word, const AddedWord& added) {
    word.set(sass::field::destination, sass::zero_register);
    return added.role == Role::stack_load;
  };
  const auto past_the_register_count = [](sass::Word& word, const AddedWord& added) {
    word.set(sass::field::destination, 100);
    return (added.writes & sass::general.all()).any();
  };
  EXPECT_GT(expect_each_noticed(subject, Means::dead_registers, without_scoreboard), 0U);
  EXPECT_GT(expect_each_noticed(subject, Means::uniform_registers, into_the_kernels_uniform_register), 0U);
  EXPECT_GT(expect_each_noticed(subject, Means::stack, never_restored), 0U);
  EXPECT_GT(expect_each_noticed(subject, Means::dead_registers, past_the_register_count), 0U);
}

TEST(Checker, FollowsProbesIntoTheAnnex) {
  const Subject subject(test::shapes_of_code("sm_90"), "leaves_nested_loops");
  const device::Arch arch = subject.program.code.arch;
  const RewrittenKernel sound = subject.counting_twin();
  const RewrittenPart& part = sound.parts[0];
  size_t returns = 0;
  size_t writes = 0;
  for (uint32_t at = part.annex; at < part.words.size(); ++at) {
    const AddedWord added = decode_added_word(part.words[at], arch).value_or(AddedWord());
    RewrittenKernel broken = sound;
    sass::Word& word = broken.parts[0].words[at];
    const int64_t distance = added.role == AddedWord::Role::branch ? sass::read_distance(word, arch) : 0;
    if (at + 1 + distance / int64_t{binary::instruction_bytes} < part.annex) {
      word = sass::with_distance(word, arch, distance - int64_t{binary::instruction_bytes});
      ++returns;
    } else if ((added.writes & sass::general.all()).any()) {
      word.set(sass::field::destination, 100);
      ++writes;
    } else {
      continue;
    }
    EXPECT_THROW(subject.check(broken), Error) << "word " << at;
  }
  EXPECT_GT(returns, 0U);
  EXPECT_GT(writes, 0U);
}

TEST(Checker, NoticesLostOccupancyAndALostLanding) {
  const Subject subject(test::shapes_of_code("sm_90"), "jump_table");
  RewrittenKernel greedy = subject.counting_twin();
  greedy.registers = 33;
  EXPECT_THROW(subject.check(greedy), Error);
  RewrittenKernel astray = subject.counting_twin();
  const uint32_t target = subject.program.code.branch_tables.begin()->second.front() / binary::instruction_bytes;
  astray.parts[0].words[target] = sass::with_distance(astray.parts[0].words[target], {90}, 0);
  EXPECT_THROW(subject.check(astray), Error);
}

// The checker has a decoder of its own, which must see what nvdisasm sees.
TEST(Checker, DecodesAddedWordsAsNvdisasmDoes) {
  for (const char* arch : {"sm_75", "sm_90", "sm_120"}) {
    const Subject subject(test::shapes_of_code(arch), "full_register_file");
    for (const Means means : {Means::uniform_registers, Means::stack}) {
      const RewrittenPart part = subject.counting_twin(means).parts.front();
      const std::vector<std::string> lines = test::disassemble(subject.cubin.arch(), part.words);
      for (uint32_t at = 0; at < lines.size(); ++at) {
        if (!is_added(part, at)) continue;
        const sass::Instruction native = sass::parse(lines[at]);
        const sass::Access access = sass::register_access(native, subject.cubin.arch());
        const AddedWord added = decode_added_word(part.words[at], subject.cubin.arch()).value_or(AddedWord());
        EXPECT_EQ(added.writes, access.writes) << lines[at];
        EXPECT_EQ(added.reads, access.reads) << lines[at];
      }
    }
  }
}

// A count of a guard is put off until the warp waits, and by then the kernel may have no more use for the predicate.
TEST(Placement, KeepsAPredicateUntilItIsCounted) {
  for (const char* name : {"leaves_nested_loops", "many_trips", "all_registers", "jump_table"}) {
    const Subject subject(test::shapes_of_code("sm_90"), name);
    const sass::Program& program = subject.program;
    const std::vector<Probe> probes = measure::BuiltIns(program).plan_counts(measure::Coverage::every_block);
    const sass::RegisterAnalysis analysis(program);
    const RegisterPool pool(program, subject.registers, false);
    const CounterPlan plan = plan_counters(program, analysis, pool, probes, true);
    const Request request{program, analysis, pool, probes, plan, subject.registers, Means::uniform_registers};
    for (uint32_t probe = 0; probe < probes.size(); ++probe) {
      if (probes[probe].kind != Probe::Kind::lanes_on) continue;
      const uint32_t guarded = probes[probe].instruction;
      const ir::RegisterSet guard = sass::guard_of(sass::parse(program.instructions[guarded].text)).reads();
      const BlockSites sites(request, program.graph.block_of[guarded], {&probe, 1}, Flush::at_exit);
      for (const auto& [place, site] : sites.by_instruction()) {
        for (uint32_t index = guarded; !site.in_registers.empty() && index <= place; ++index)
          EXPECT_EQ(sites.place_at(index).live & guard, guard) << name << " " << index;
      }
    }
  }
}

// The atomic tells in a predicate whether the address was global, and only its scoreboard for operands is waited for.
TEST(Placement, WaitsForAnAtomicsPredicateAsTheKernelDoes) {
  const Subject subject(test::late_results("sm_90"), "adds_pairs_of_halves");
  const auto atomic = std::ranges::find_if(subject.program.instructions,
                                           [](auto& one) { return contains(one.text, "ATOM.E.ADD.F16x2"); });
  ASSERT_NE(atomic, subject.program.instructions.end());
  const ir::RegisterSet predicate = atomic->writes & sass::predicates.all();
  const uint32_t index = atomic - subject.program.instructions.begin();
  const uint64_t raised = 1U << subject.program.details[index].word.get(sass::field::read_scoreboard);
  for (const Means means : {Means::uniform_registers, Means::dead_registers, Means::stack}) {
    RewrittenKernel kernel = subject.counting_twin(means);
    RewrittenPart& part = kernel.parts.front();
    uint64_t awaited = 0;
    uint32_t at = part.position[index];
    do {
      ASSERT_TRUE(is_added(part, ++at));
      awaited |= part.words[at].get(sass::field::wait_mask);
      part.words[at].set(sass::field::wait_mask, part.words[at].get(sass::field::wait_mask) & ~raised);
    } while ((decode_added_word(part.words[at], {90})->reads & predicate).none());
    EXPECT_EQ(awaited & raised, raised);
    EXPECT_THROW(subject.check(kernel), Error);
  }
}

// Its guarded stores to shared memory raise no scoreboard, and in time have read every register that it has.
TEST(Rewrite, FindsRegistersInAnUnrolledSortingNetwork) {
  constexpr unsigned comparisons = 9 * 10 / 2;
  for (const char* arch : {"sm_75", "sm_90", "sm_120"})
    EXPECT_GE(Subject(test::late_results(arch), "sorts_in_shared_memory").counting_twin().probes_in_registers,
              comparisons)
        << arch;
}

// Each fetch seems to have four registers, among which may be the stack pointer.
TEST(Rewrite, FindsRegistersAmongFetchesOfTextures) {
  EXPECT_NO_THROW(Subject(test::late_results("sm_90"), "filters_a_texture").counting_twin());
}

TEST(Rewrite, GuardsAccessesWhereThatIsTheOnlyWayToARegister) {
  const Subject subject(test::late_results("sm_90"), "ends_with_stores");
  const Probe lifetime{0, Probe::Kind::lifetime};
  const RewrittenPart part = rewrite_kernel(subject.program, subject.registers, {&lifetime, 1}).parts.front();
  size_t changed = 0;
  for (uint32_t index = 0; index < part.position.size(); ++index) {
    const sass::Detail& own = subject.program.details[index];
    sass::Word copy = part.words[part.position[index]];
    const bool stores = contains(subject.program.instructions[index].text, "STG");
    EXPECT_TRUE(!stores || copy.get(sass::field::read_scoreboard) != sass::no_scoreboard) << index;
    for (const sass::Field scoreboard : {sass::field::read_scoreboard, sass::field::write_scoreboard}) {
      if (copy.get(scoreboard) == own.word.get(scoreboard)) continue;
      ++changed;
      EXPECT_EQ(own.word.get(scoreboard), sass::no_scoreboard);
      EXPECT_EQ(subject.program.counted_scoreboards >> copy.get(scoreboard) & 1, 0U);
      EXPECT_GE(copy.get(sass::field::stall), std::max<uint64_t>(own.word.get(sass::field::stall), 2));
      copy.set(scoreboard, sass::no_scoreboard).set(sass::field::stall, own.word.get(sass::field::stall));
    }
    if (own.pointee) continue;
    EXPECT_TRUE(copy.set(sass::field::reuse, own.word.get(sass::field::reuse)) == own.word) << index;
  }
  EXPECT_GT(changed, 0U);
}

TEST(TwinModule, SharesTheOriginalsVariablesAndHasOnlyCountersOfItsOwn) {
  const Subject subject(test::shapes_of_code("sm_90"), "adds_to_a_variable");
  const RewrittenKernel kernel = subject.counting_twin();
  const TwinModule module = build_twin_module(subject.cubin, subject.program, kernel);
  EXPECT_EQ(std::ranges::count(module.bindings, "total", &Binding::symbol), 1);
  EXPECT_EQ(module.constants, std::vector<std::string>{"factors"});
  const binary::Cubin twin(module.image);
  EXPECT_EQ(twin.elf().find_section(".nv.global.init"), nullptr);
  EXPECT_EQ(twin.elf().find_section(".nv.global")->header.sh_size, kernel.results.total_bytes());
}

TEST(Rewrite, TakesASampleOfCudasLibraries) {
  const std::vector<Buffer> sample = test::library_sample();
  if (sample.empty()) GTEST_SKIP() << "cuBLAS, cuSPARSE and cuDNN are not installed";
  for (const Buffer& image : sample) {
    const binary::Cubin cubin(image);
    for (const binary::Function& function : cubin.functions()) {
      if (!function.is_kernel || !cubin.is_linked()) continue;
      const Subject subject(cubin, function.name);
      EXPECT_NO_THROW(build_twin_module(cubin, subject.program, subject.counting_twin()))
          << cubin.arch().name() << " " << function.name;
    }
  }
}

}  // namespace
}  // namespace warpsight::rewrite
