#include "analysis/compare/unawaited.h"

#include <algorithm>
#include <map>
#include <span>

namespace warpsight::compare {
namespace {

using profile::CallKind;

// A pipeline lets a kernel run on past a wait or two for earlier ones.
constexpr ptrdiff_t waits_that_a_pipeline_outlives = 2;
// The clocks of the host and the GPU agree to within this.
constexpr uint64_t clock_error_ns = 20'000;

struct Launch {
  const profile::Span* span;
  uint64_t called_ns;
  bool is_missed = false;

  uint64_t ns() const { return span->end_ns - span->start_ns; }
};

// In the order of their calls.
std::vector<Launch> launches_of(const profile::Timeline& timeline, uint32_t process) {
  std::map<uint32_t, uint64_t> called_ns;
  for (const profile::Call& call : timeline.calls) {
    if (call.process == process && call.kind <= CallKind::graph_launch) called_ns[call.number] = call.start_ns;
  }
  std::vector<Launch> launches;
  for (const profile::Span& span : timeline.spans) {
    if (span.process == process && span.is_kernel() && called_ns.contains(span.origin.call))
      launches.push_back({&span, called_ns.at(span.origin.call)});
  }
  std::ranges::stable_sort(launches, {}, &Launch::called_ns);
  return launches;
}

// A stream's kernels run one after another, so a timer that includes them reads at least their sum.
void mark_untimed(const profile::Call& timer, std::vector<Launch>& launches) {
  const std::span inside(std::ranges::lower_bound(launches, timer.start_ns, {}, &Launch::called_ns),
                         std::ranges::lower_bound(launches, timer.end_ns, {}, &Launch::called_ns));
  std::map<uint32_t, uint64_t> stream_ns;
  for (const Launch& launch : inside) stream_ns[launch.span->track] += launch.ns();
  for (Launch& launch : inside) launch.is_missed |= timer.number < stream_ns[launch.span->track] / 2;
}

void mark_outliving(const std::vector<uint64_t>& wait_ends_ns, std::vector<Launch>& launches) {
  for (Launch& launch : launches) {
    const auto first = std::ranges::upper_bound(wait_ends_ns, launch.called_ns);
    const auto end = std::lower_bound(first, wait_ends_ns.end(), launch.span->end_ns - clock_error_ns);
    launch.is_missed |= end - first > waits_that_a_pipeline_outlives || (end != first && end == wait_ends_ns.end());
  }
}

}  // namespace

double unawaited_share(const profile::Timeline& timeline) {
  std::map<uint32_t, std::vector<const profile::Call*>> by_process;
  for (const profile::Call& call : timeline.calls) by_process[call.process].push_back(&call);
  double total_ns = 0;
  double missed_ns = 0;
  for (const auto& [process, calls] : by_process) {
    std::vector<Launch> launches = launches_of(timeline, process);
    std::vector<uint64_t> wait_ends_ns;
    for (const profile::Call* call : calls) {
      if (call->kind == CallKind::timed) mark_untimed(*call, launches);
      if (call->kind == CallKind::wait) wait_ends_ns.push_back(call->end_ns);
    }
    std::ranges::sort(wait_ends_ns);
    mark_outliving(wait_ends_ns, launches);
    for (const Launch& launch : launches) {
      total_ns += launch.ns();
      missed_ns += launch.is_missed ? launch.ns() : 0;
    }
  }
  return total_ns == 0 ? 0 : missed_ns / total_ns;
}

}  // namespace warpsight::compare
