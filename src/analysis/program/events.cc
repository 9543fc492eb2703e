#include "analysis/program/events.h"

#include <unordered_map>

#include "base/figures.h"
#include "base/text.h"

namespace warpsight::analysis {
namespace {

using profile::CallKind;

// A framework takes less than this to get an op ready.
constexpr uint64_t longest_dispatch_ns = 150'000;
// On a slow host, where the gaps between its other calls show that.
constexpr uint64_t longest_slow_dispatch_ns = 600'000;
// Having each node timed makes a graph's launch take microseconds for each. Without that it takes this on an H100.
constexpr uint64_t untraced_graph_launch_ns = 15'000;

bool serves_xla_tuner(const profile::Kernel& kernel) {
  return std::ranges::any_of(
      std::array{"RedzoneAllocatorKernel", "redzone_checker", "RepeatBufferKernel", "DelayKernel", "xla_fp_comparison"},
      [&](auto part) { return contains(kernel.name, part); });
}

bool tunes(const binary::SourceFrame& frame) {
  const bool is_tuner = frame.file.ends_with("/autotuner.py") || frame.file.ends_with("/triton_heuristics.py") ||
                        frame.file.ends_with("/select_algorithm.py") ||
                        contains(frame.file, "/_inductor/runtime/benchmarking");
  return is_tuner && (contains(frame.function, "bench") || contains(frame.function, "autotune"));
}

}  // namespace

bool is_communication(const profile::Kernel& kernel) {
  return contains(kernel.name, "ncclDevKernel") || contains(kernel.name, "ncclKernel") ||
         contains(kernel.name, "nvshmem");
}

Events::Events(const profile::Profile& whole, const profile::UserCode& own_code, uint32_t process, uint32_t device)
    : profile(whole) {
  std::map<std::string_view, const profile::Kernel*> kernels;
  for (const profile::Kernel& kernel : profile.kernels) kernels[kernel.id] = &kernel;
  for (const profile::Span& span : profile.timeline.spans) {
    if (!span.is_gpu_work() || span.process != process || span.device != device || span.end_ns < span.start_ns)
      continue;
    const std::string& name = profile.timeline.names[span.name];
    const profile::Kernel* kernel = span.is_kernel() && kernels.contains(name) ? kernels.at(name) : nullptr;
    works.push_back({span, kernel, std::nullopt, kernel != nullptr && is_communication(*kernel),
                     name == "copy to device", name == "copy to host", kernel != nullptr && serves_xla_tuner(*kernel)});
  }
  // Each kind of span has a limit of its own.
  while (profile.timeline.dropped_spans != 0 && !works.empty() && !works.back().is_kernel()) works.pop_back();
  place_callers(own_code);
  take_calls(process);
  join();
  find_waits_for_other_threads();
  find_host_code();
}

void Events::place_callers(const profile::UserCode& user_code) {
  std::map<binary::SourceFrame, uint32_t> lines;
  for (uint32_t number = 0; number <= profile.timeline.callers.size(); ++number) {
    const profile::Caller* caller = profile.timeline.caller(number);
    const binary::SourceFrame* frame = frames_.emplace_back(user_code.place_of(caller));
    lines_.push_back(lines.try_emplace(frame != nullptr ? *frame : binary::SourceFrame(), lines.size()).first->second);
    is_autotuning_.push_back(caller != nullptr && std::ranges::any_of(caller->frames, tunes));
  }
}

void Events::take_calls(uint32_t process) {
  std::set<uint32_t> threads;  // those that give the GPU work
  for (const profile::Call& call : profile.timeline.calls) {
    if (call.process == process && call.kind <= CallKind::memset) threads.insert(call.thread);
  }
  std::vector<std::pair<uint64_t, uint64_t>> own;
  for (const profile::Call& call : profile.timeline.calls) {
    if (call.process != process || !threads.contains(call.thread) || call.kind == CallKind::timed) continue;
    if (call.kind == CallKind::pause) {
      own.emplace_back(call.start_ns, call.end_ns);
    } else if (call.kind == CallKind::sample) {
      samples.push_back(call);
    } else {
      own.emplace_back(call.start_ns - std::min<uint64_t>(call.own_ns, call.start_ns), call.start_ns);
      // CUPTI's part of a launch cannot be timed. Beside native runs it is about twice ours, and half of the call.
      if (call.kind == CallKind::launch)
        own.emplace_back(call.start_ns,
                         call.start_ns + std::min(2 * uint64_t{call.own_ns}, (call.end_ns - call.start_ns) / 2));
      if (call.kind == CallKind::graph_launch && call.end_ns > call.start_ns + untraced_graph_launch_ns)
        own.emplace_back(call.start_ns + untraced_graph_launch_ns, call.end_ns);
      calls.push_back({call});
    }
  }
  std::ranges::stable_sort(calls, {}, &HostCall::start_ns);
  std::ranges::sort(own);
  for (const auto& [start_ns, end_ns] : own) {
    const Own last = own_.empty() ? Own() : own_.back();
    if (end_ns > last.end_ns)
      own_.push_back({std::max(start_ns, last.end_ns), end_ns, last.before_ns + last.end_ns - last.start_ns});
  }
}

uint64_t Events::own_until(uint64_t ns) const {
  const auto after = std::ranges::upper_bound(own_, ns, {}, &Own::start_ns);
  if (after == own_.begin()) return 0;
  const Own& last = *std::prev(after);
  return last.before_ns + std::min(ns, last.end_ns) - last.start_ns;
}

void Events::join() {
  if (calls.empty()) return;
  std::unordered_map<uint32_t, uint32_t> by_number;
  for (uint32_t index = 0; index < calls.size(); ++index) {
    if (calls[index].kind <= CallKind::memset) by_number[calls[index].number] = index;
  }
  for (Work& work : works) {
    if (const auto call = by_number.find(work.origin.call); call != by_number.end()) work.call = call->second;
  }
  std::erase_if(works, [&](const Work& work) { return !work.call && work.start_ns > calls.back().end_ns; });
  // Work that no call is known for goes after that of the last call before it.
  const auto place_of = [&](const Work& work) -> int64_t {
    return work.call ? *work.call
                     : std::ranges::upper_bound(calls, work.start_ns, {}, &HostCall::start_ns) - calls.begin() - 1;
  };
  std::ranges::stable_sort(works, {}, place_of);
  std::set<uint32_t> with_work;  // on any GPU
  for (const profile::Span& span : profile.timeline.spans) {
    if (span.process == calls.front().process) with_work.insert(span.origin.call);
  }
  size_t unseen = 0;
  for (uint32_t index = 0, next = 0; index < calls.size(); ++index) {
    HostCall& call = calls[index];
    for (call.first_work = next; next < works.size() && place_of(works[next]) <= index;) ++next;
    call.end_work = next;
    const bool is_inside = next != 0 && next != works.size();
    unseen += is_inside && call.kind == CallKind::launch && !with_work.contains(call.number) ? 1 : 0;
    const Work* own = call.end_work > call.first_work ? &works[call.first_work] : nullptr;
    const bool may_block = own != nullptr && (call.kind == CallKind::blocking_copy || own->origin.is_pageable);
    call.blocks =
        call.kind == CallKind::wait || call.kind == CallKind::release || (may_block && call.end_ns > own->start_ns);
    if (index + 1 == calls.size() || calls[index + 1].start_ns >= call.end_ns) continue;
    // Another thread went on meanwhile.
    call.end_ns = calls[index + 1].start_ns;
    call.blocks = false;
  }
  // A launch into a stream that is being captured runs nothing, and its graph then runs much.
  const bool has_graphs = std::ranges::count(calls, CallKind::graph_launch, &HostCall::kind) != 0;
  has_unseen_work = unseen > works.size() / (has_graphs ? 2 : 20);
}

// Whether both calls are inside one call of a library, the second further on in it. A loop of the user's comes back to
// the same place, or to an earlier one.
bool Events::goes_on_in_library(uint32_t before, uint32_t after) const {
  if (before == 0 || after == 0 || frames_[after] == nullptr || lines_[before] != lines_[after]) return false;
  const binary::InlineChain& one = profile.timeline.caller(before)->frames;
  const binary::InlineChain& other = profile.timeline.caller(after)->frames;
  const auto [first, second] = std::mismatch(one.rbegin(), one.rend(), other.rbegin(), other.rend());
  if (first == one.rend() || second == other.rend() || &*second >= frames_[after]) return false;
  return first->function != second->function || first->line < second->line;
}

// XLA has a thread of its own fetch a value, while the program's thread waits for that with no call of the driver.
void Events::find_waits_for_other_threads() {
  std::vector<HostCall*> waits;
  std::map<uint32_t, uint32_t> waiters;  // by the copy's caller
  for (size_t index = 1; index + 1 < calls.size(); ++index) {
    const HostCall& before = calls[index - 1];
    const HostCall& after = calls[index + 1];
    HostCall& call = calls[index];
    if (call.kind != CallKind::copy || call.end_work != call.first_work + 1 || frames_[call.caller] != nullptr)
      continue;
    const Work& copy = works[call.first_work];
    if (!copy.to_host || call.thread == after.thread || frames_[after.caller] == nullptr ||
        copy.end_ns > after.start_ns)
      continue;
    call.blocks = true;
    call.start_ns = before.end_ns;
    call.end_ns = std::max(
        {call.end_ns, copy.end_ns, after.start_ns - own_between(copy.end_ns, after.start_ns) - longest_dispatch_ns});
    waits.push_back(&call);
    uint32_t& waiter = waiters.try_emplace(call.caller, after.caller).first->second;
    const auto sample = std::ranges::lower_bound(samples, call.start_ns, {}, &profile::Call::start_ns);
    if (sample != samples.end() && sample->end_ns < after.start_ns && frames_[sample->caller] != nullptr &&
        line_of(sample->caller) != line_of(after.caller))
      waiter = sample->caller;
  }
  for (HostCall* call : waits) call->caller = waiters[call->caller];
}

void Events::find_host_code() {
  std::vector<uint64_t> gaps = {0};
  for (size_t index = 1; index < calls.size(); ++index) {
    const uint64_t from_ns = calls[index - 1].end_ns;
    gaps.push_back(calls[index].gap_ns = calls[index].start_ns - from_ns - own_between(from_ns, calls[index].start_ns));
  }
  const bool has_framework =
      std::ranges::any_of(profile.timeline.callers, [](auto& one) { return !one.framework.empty(); });
  const uint64_t dispatch_ns =
      std::clamp(has_framework ? 8 * middle_of(gaps) : 0, longest_dispatch_ns, longest_slow_dispatch_ns);
  for (size_t index = 1; index < calls.size(); ++index) {
    HostCall& call = calls[index];
    call.follows_host_code = call.gap_ns > dispatch_ns && !goes_on_in_library(calls[index - 1].caller, call.caller);
  }
}

}  // namespace warpsight::analysis
