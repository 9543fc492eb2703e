#include "collect/agent/cuda/trials.h"

#include "collect/agent/cuda/own_thread.h"
#include "collect/agent/cuda/saved_memory.h"
#include "collect/agent/cuda/silent_launch.h"
#include "collect/agent/cuda/steering_data.h"

namespace warpsight::agent {
namespace {

// A warm-up is often far smaller than the launches that matter.
constexpr uint64_t growth_for_another_trial = 4;
constexpr uint64_t longest_launch_ns = 300'000'000;
constexpr uint64_t ns_for_each_twin = 200'000'000;
constexpr uint64_t most_runs = 7;
constexpr uint32_t time_to_advise_ms = 60'000;
constexpr std::chrono::seconds patience_for_a_record{2};

}  // namespace

void Trials::before_launch(Function& function, const LaunchCall& launch) {
  const auto is_due = [&] { return launch.shape.threads() >= growth_for_another_trial * function.threads_tried; };
  if (function.known.is_of_a_library || !function.is_wanted || !is_due() || captures_.is_under_way()) return;
  const std::lock_guard hold(one_at_a_time_);
  if (!is_due()) return;
  function.threads_tried = launch.shape.threads();
  functions_.describe(function, TwinSupply::Wait::always);
  const std::optional<wire::Twin> untouched = link_.ask<wire::Twin>(wire::TrialStart{function.id, launch.shape});
  wire::TrialTimes times;
  try {
    wire::Blob arguments;
    if (untouched && untouched->state == wire::Twin::State::ready) {
      if (function.polls() || launch.cooperative) throw std::runtime_error("it communicates while it runs");
      if (!function.argument_reader.read(launch.parameters, launch.extra, arguments))
        throw std::runtime_error("its arguments could not be read");
      const auto try_all = [&] { times.ns = run(function, *untouched, launch, arguments); };
      if (!idle_.run(function.context, true, [&] { run_on_own_thread(try_all); }))
        throw std::runtime_error("other kernels kept running");
    }
  } catch (const std::exception& error) {
    times.failure = error.what();
  }
  link_.send(std::move(times));
}

std::vector<uint64_t> Trials::run(Function& function, const wire::Twin& untouched, const LaunchCall& launch,
                                  wire::Blob& arguments) {
  const ContextScope scope(function.context);
  const ModuleWatch::OwnLoad ignored;
  if (captures_.is_under_way()) throw std::runtime_error("a graph was being captured");
  if (!finds_data_unchanged(untouched.echo, arguments))
    throw std::runtime_error("it may overwrite the data that steers it, or write where its arguments do not lead");
  // No kernel runs, but a copy may.
  check(Driver::get().wait_for_context(), "wait for the program's copies");
  CUstream stream = functions_.own_stream(function.context);
  const SavedMemory saved(function, untouched, arguments, stream);
  const auto launch_it = [&](CUfunction twin) {
    launch_silently(twin, launch.shape, launch.cluster, arguments, stream);
  };
  const auto load = [&](const wire::Twin& twin) {
    return PassingTwin(twin, PassingTwin::Code::whole, function.module, function.name);
  };
  // The run in the middle, of those after the first.
  const auto time = [&](const wire::Twin& description) {
    const PassingTwin twin = load(description);
    std::vector<wire::Launch> runs;
    for (uint64_t spent_ns = 0; runs.size() <= most_runs && (spent_ns < ns_for_each_twin || runs.size() < 2);) {
      launch_it(twin.function(stream));
      check(Driver::get().wait_for_stream(stream), "run a patched twin");
      if (!launch_log_.wait_until_idle(patience_for_a_record, function.context))
        throw std::runtime_error("CUPTI did not time it");
      const wire::Launch& last = runs.emplace_back(launch_log_.last_own_launch());
      if (last.end_ns - last.start_ns > longest_launch_ns) throw std::runtime_error("a launch takes over 0.3 s");
      spent_ns += last.end_ns - last.start_ns;
    }
    std::ranges::sort(runs.begin() + 1, runs.end(), {},
                      [](const wire::Launch& one) { return one.end_ns - one.start_ns; });
    return runs[(runs.size() + 1) / 2];
  };

  wire::TrialQuestion question{time(untouched), {function.id, 1, launch.shape.threads()}};
  question.launch.function = function.id;
  question.counters.memory = load(function.description).count(stream, launch_it);
  question.counters.arguments = arguments;
  std::vector<uint64_t> times = {question.launch.end_ns - question.launch.start_ns};
  const wire::TrialTwins twins =
      link_.ask<wire::TrialTwins>(std::move(question), time_to_advise_ms).value_or(wire::TrialTwins());
  for (const wire::Twin& patched : twins.patched) {
    const wire::Launch typical = time(patched);
    times.push_back(typical.end_ns - typical.start_ns);
  }
  return times;
}

}  // namespace warpsight::agent
