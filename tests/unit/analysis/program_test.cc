// Programs that are made up on paper, so that their steps and the gains of their fixes follow from arithmetic.
#include "analysis/program/program.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "analysis/advise.h"
#include "collect/measure/callers/callers.h"

namespace warpsight::test {
namespace {

using profile::CallKind;

constexpr uint64_t us = 1000;

// One thread and one stream. A launch takes the host 5 us, and an idle GPU starts it as the call returns.
class PaperProgram {
 public:
  void launch(const std::string& name, uint32_t line, uint64_t ns, uint8_t pointers = 0, uint8_t handed_on = 0) {
    const profile::Call& call = add_call(CallKind::launch, line, host_ns_ + 5 * us);
    const uint64_t start_ns = std::max(host_ns_, gpu_ns_);
    gpu_ns_ = start_ns + ns;
    profile.timeline.spans.push_back({.process = 1,
                                      .name = number_of(name),
                                      .start_ns = start_ns,
                                      .end_ns = gpu_ns_,
                                      .origin = {call.number, call.caller, false, pointers, handed_on}});
  }
  void wait(uint32_t line) { add_call(CallKind::wait, line, std::max(host_ns_, gpu_ns_)); }
  void wait_for_room() {
    constexpr size_t queued = 1024;
    const std::vector<profile::Span>& spans = profile.timeline.spans;
    if (spans.size() >= queued) host_ns_ = std::max(host_ns_, spans[spans.size() - queued].start_ns);
  }
  void compute(uint64_t ns) { host_ns_ += ns; }
  void pause(uint64_t ns) { add_call(CallKind::pause, 1, host_ns_ + ns); }

  uint32_t number_of(const std::string& name) {
    std::vector<std::string>& names = profile.timeline.names;
    if (std::ranges::count(names, name) == 0) {
      names.push_back(name);
      profile::Kernel& kernel = profile.kernels.emplace_back();
      kernel.id = kernel.name = name;
      kernel.listing.instructions.emplace_back();
    }
    return std::ranges::find(names, name) - names.begin();
  }
  const profile::Program& explained() {
    analysis::explain_program(profile, analysis::choose_rules({}, {}), {});
    return profile.program.value();
  }

  profile::Profile profile;

 private:
  const profile::Call& add_call(CallKind kind, uint32_t line, uint64_t end_ns) {
    std::vector<profile::Caller>& callers = profile.timeline.callers;
    while (callers.size() < line)
      callers.push_back({.frames = {{"/home/app/main.py", static_cast<uint32_t>(callers.size() + 1), "main"}}});
    std::vector<profile::Call>& calls = profile.timeline.calls;
    return calls.emplace_back(profile::Call{kind, 1, 1, static_cast<uint32_t>(calls.size() + 1), line, 0,
                                            std::exchange(host_ns_, end_ns), end_ns});
  }

  uint64_t host_ns_ = 1000 * us;
  uint64_t gpu_ns_ = 0;
};

RC_GTEST_PROP(Program, FindsTheStepAboveItsLayersAndAccountsForAllOfIt, ()) {
  const uint64_t layers = *rc::gen::inRange(1, 40);
  const uint64_t steps = *rc::gen::inRange(6, 30);
  PaperProgram program;
  for (int weight = *rc::gen::inRange(0, 10); weight > 0; --weight) {
    program.launch("fill", 1, 2 * us);
    program.compute(5000 * us);
  }
  for (uint64_t step = 0; step < steps; ++step) {
    program.launch("embed", 2, 20 * us);
    for (uint64_t layer = 0; layer < layers; ++layer) {
      program.launch("attend", 3, 30 * us);
      program.launch("mix", 4, 40 * us);
    }
    program.wait(5);
  }
  const profile::Phase& steady = *program.explained().steady();
  RC_ASSERT(steady.step_starts_ns.size() == steps);
  RC_ASSERT(steady.step_ns == (5 + 20 + 70 * layers) * us);
  RC_ASSERT(steady.account.kernels_ns == steps * (20 + 70 * layers) * us);
  RC_ASSERT(steady.account.busy_ns() + steady.account.idle_ns() == steady.end_ns - steady.start_ns);
}

TEST(Program, AWaitCostsTheHostsTimeThatItExposesAndOurPausesDoNotCount) {
  PaperProgram program;
  for (int step = 0; step < 200; ++step) {
    program.pause(step % 10 == 0 ? 9000 * us : 0);
    program.compute(95 * us);
    program.launch("work", 1, 200 * us);
    program.wait(2);
  }
  const profile::Program& result = program.explained();
  EXPECT_EQ(result.steady()->step_ns, 300 * us);
  EXPECT_EQ(result.whole.account.own_ns(), 19 * 9000 * us);
  const profile::Finding& first = result.findings.at(0);
  EXPECT_EQ(std::tie(first.rule, first.line), std::tuple("blocking-sync", 2));
  EXPECT_NEAR(first.estimated_speedup.value(), 300.0 / 200, 0.03);
}

TEST(Program, CuptiIsTakenToCostALaunchTwiceOurOwnTimeAndAtMostHalfOfTheCall) {
  for (const auto& [own_ns, cuptis_ns] : {std::pair(1000U, 2000U), std::pair(3000U, 2500U)}) {
    PaperProgram program;
    for (int step = 0; step < 200; ++step) {
      program.compute(95 * us + own_ns);
      program.launch("work", 1, 200 * us);
      program.profile.timeline.calls.back().own_ns = own_ns;
      program.wait(2);
    }
    EXPECT_EQ(program.explained().steady()->step_ns, 300 * us - cuptis_ns);
  }
}

// The host needs 10 x (25 + 5) = 300 us a step, and the GPU 10 x 28. Each pause delays the next launch while the kernel
// before it runs.
TEST(Program, PausesWhileTheGpuHasWorkAreNotTheProgramsIdleTime) {
  PaperProgram program;
  for (int step = 0; step < 200; ++step) {
    for (uint32_t line = 1; line <= 10; ++line) {
      program.pause(10 * us);
      program.compute(25 * us);
      program.launch(fmt::format("layer {}", line), line, 28 * us);
    }
  }
  const profile::Phase& steady = *program.explained().steady();
  EXPECT_EQ(steady.step_ns, 300 * us);
  EXPECT_EQ(steady.account.busy_ns() + steady.account.idle_ns() + steady.account.own_ns(),
            steady.end_ns - steady.start_ns);
}

// The host would only have waited longer: for a value in the one case, and for room in the queue in the other.
TEST(Program, PausesThatTheGpuHidDoNotShortenALaterGap) {
  for (const bool waits : {true, false}) {
    PaperProgram program;
    for (int step = 0; step < 8; ++step) {
      for (uint32_t launch = 0; launch < 3000; ++launch) {
        program.pause(launch < 1000 ? 20 * us : 0);
        if (!waits) program.wait_for_room();
        program.launch(fmt::format("layer {}", launch % 7), 1 + launch / 1000, 100 * us);
      }
      if (waits) program.wait(4);
      program.compute(200'000 * us);
      program.launch("save", 5, 100 * us);
    }
    const profile::Account& account = program.explained().whole.account;
    // Without waits, the last 1,024 kernels run while the host computes.
    const double idle_us = waits ? 200'000 : 200'000 - 102'400;
    EXPECT_NEAR(static_cast<double>(account.idle_ns()) / 8 / us, idle_us, 300);
  }
}

// A step has 4,000 us of kernels, and the GPU waits 85 us for the first: 2%. The misplaced step is another 2%.
TEST(Program, AJumpOfTheGpusClockDoesNotInflateAGain) {
  PaperProgram program;
  for (int step = 0; step < 60; ++step) {
    program.compute(80 * us);
    for (uint32_t line = 1; line <= 40; ++line) program.launch(fmt::format("layer {}", line), line, 100 * us);
    program.wait(41);
  }
  for (profile::Span& span : std::span(program.profile.timeline.spans).subspan(400, 40)) {
    span.start_ns += 50'000 * us;
    span.end_ns += 50'000 * us;
  }
  for (const profile::Finding& finding : program.explained().findings) EXPECT_LE(finding.estimated_speedup, 1.04);
}

TEST(Program, AChainOfElementwiseKernelsComesDownToOne) {
  PaperProgram program;
  for (int step = 0; step < 50; ++step) {
    program.launch("elementwise_scale", 1, 100 * us, 2, 0);
    program.launch("elementwise_tanh", 1, 100 * us, 2, 1);
    program.launch("elementwise_shift", 1, 100 * us, 2, 1);
  }
  const profile::Finding& first = program.explained().findings.at(0);
  EXPECT_EQ(first.rule, "fusible-kernels");
  EXPECT_NEAR(first.estimated_speedup.value(), 3, 0.05);
}

TEST(Program, TheRankThatSpendsLeastTimeInCollectivesIsWaitedFor) {
  PaperProgram program;
  const uint32_t work = program.number_of("work");
  const uint32_t reduce = program.number_of("ncclDevKernel_AllReduce");
  // Rank 1 computes for 300 us and rank 0 for 100. Each enters the collective 20 us before that ends, and both leave at
  // 350.
  for (uint32_t rank = 0; rank < 2; ++rank) {
    const uint64_t ns = (100 + 200 * rank) * us;
    program.profile.kernels[0].measured.ranks.push_back({rank, 1, ns});
    program.profile.kernels[0].measured.processes[rank + 1] = {.launches = 1, .total_ns = ns};
    program.profile.timeline.spans.push_back({.process = rank + 1, .name = work, .end_ns = ns});
    program.profile.timeline.spans.push_back(
        {.process = rank + 1, .track = 1, .name = reduce, .start_ns = ns - 20 * us, .end_ns = 350 * us});
  }
  const profile::Program& result = program.explained();
  EXPECT_EQ(result.awaited_rank, 1);
  EXPECT_EQ(std::tie(result.ranks.at(0).communication_ns, result.ranks.at(0).hidden_ns), std::tuple(270 * us, 20 * us));
  EXPECT_EQ(std::tie(result.ranks.at(1).communication_ns, result.ranks.at(1).hidden_ns), std::tuple(70 * us, 20 * us));
}

TEST(Callers, AnOpHasTheNameThatPyTorchGivesIt) {
  for (const auto& [function, op] : {std::pair("mm", "aten::mm"),
                                     {"add_Tensor", "aten::add"},
                                     {"add__Tensor", "aten::add_"},
                                     {"copy_", "aten::copy_"},
                                     {"native_layer_norm_backward", "aten::native_layer_norm_backward"},
                                     {"sum_dim_IntList", "aten::sum"},
                                     {"_local_scalar_dense", "aten::item"}})
    EXPECT_EQ(session::op_called_by(fmt::format("at::_ops::{}::call", function)), op);
}

}  // namespace
}  // namespace warpsight::test
