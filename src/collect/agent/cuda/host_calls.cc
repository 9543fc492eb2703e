#include "collect/agent/cuda/host_calls.h"

#include <utility>

#include "collect/agent/common/ranges.h"
#include "collect/agent/cuda/own_thread.h"

namespace warpsight::agent {
namespace {

constexpr uint64_t shortest_own_pause_ns = 50'000;
constexpr std::chrono::milliseconds between_samples{2};

// The call that this thread is in, or was in last.
struct OpenCall {
  profile::Call call;
  uint64_t purpose = 0;
  bool is_open = false;
  bool has_caller = false;
  uint64_t own_ns = 0;  // that no call has been given yet
};
thread_local OpenCall open_call;

std::optional<profile::CallKind> kind_to_record(std::string_view name) {
  using enum profile::CallKind;
  const auto starts = [&](auto... stems) { return (name.starts_with(stems) || ...); };
  const bool is_queued = name.find("Async") != name.npos;
  if (starts("cuLaunchKernel", "cuLaunchCooperativeKernel")) return launch;
  if (starts("cuGraphLaunch")) return graph_launch;
  if (starts("cuMemcpy")) return is_queued ? copy : blocking_copy;
  if (starts("cuMemset")) return memset;
  if (starts("cuCtxSynchronize", "cuStreamSynchronize", "cuEventSynchronize")) return wait;
  if (starts("cuEventElapsedTime")) return timer;
  if (is_queued) return std::nullopt;
  if (starts("cuMemAlloc", "cuMemHostAlloc", "cuMemHostRegister", "cuMemCreate", "cuArrayCreate", "cuArray3DCreate"))
    return allocation;
  return starts("cuMemFree", "cuMemHostUnregister") ? std::optional(release) : std::nullopt;
}

}  // namespace

HostCalls::HostCalls(Link& link, const Cupti& cupti, const wire::Settings& settings)
    : link_(link),
      callers_(link),
      is_wanted_(settings.spans),
      is_open_(is_wanted_ && settings.window.is_open_from_the_start()) {
  for (const auto& [id, name] :
       cupti.calls_named([](std::string_view one) { return kind_to_record(one).has_value(); })) {
    kinds_.resize(id + 1);
    kinds_[id] = kind_to_record(name);
  }
}

HostCalls::Callback::Callback(HostCalls& calls, CUpti_CallbackId id, const CUpti_CallbackData* call) : calls_(calls) {
  if (!calls.is_wanted_) return;
  if (!calls.is_full_) began_ns_ = wire::time_of_day_ns();
  if (call == nullptr || id >= calls.kinds_.size() || !calls.kinds_[id]) return;
  enters_ = call->callbackSite == CUPTI_API_ENTER;
  if (enters_) {
    open_call = {{.kind = *calls.kinds_[id], .thread = thread_id(), .number = call->correlationId},
                 id ^ reinterpret_cast<uint64_t>(call->symbolName),
                 true,
                 false,
                 open_call.own_ns};
    if (began_ns_ != 0 && calls.is_open_) calls.caller();
    calls.quiet_since_ns_.store(0, std::memory_order_relaxed);
  } else if (std::exchange(open_call.is_open, false) && began_ns_ != 0 && open_call.call.start_ns != 0) {
    open_call.call.end_ns = began_ns_;
    calls.add(open_call.call);
    calls.quiet_since_ns_.store(began_ns_, std::memory_order_relaxed);
  }
}

HostCalls::Callback::~Callback() {
  if (began_ns_ == 0 || !calls_.is_open_) return;
  const uint64_t now_ns = std::max(wire::time_of_day_ns(), began_ns_);
  if (now_ns - began_ns_ >= shortest_own_pause_ns) {
    try {
      calls_.add({.kind = profile::CallKind::pause, .thread = thread_id(), .start_ns = began_ns_, .end_ns = now_ns});
    } catch (const std::exception&) {
      // Without memory, the pause is taken for the program's.
    }
  } else {
    open_call.own_ns += now_ns - began_ns_;
  }
  if (!enters_) return;
  open_call.call.start_ns = now_ns;
  open_call.call.own_ns = std::min<uint64_t>(std::exchange(open_call.own_ns, 0), UINT32_MAX);
}

uint32_t HostCalls::caller() {
  if (!open_call.is_open) return 0;
  if (!std::exchange(open_call.has_caller, true)) open_call.call.caller = callers_.current(open_call.purpose);
  return open_call.call.caller;
}

uint32_t HostCalls::caller_in_window() {
  if (is_wanted_ && !is_open_) is_open_ = true;
  return caller();
}

void HostCalls::add(const profile::Call& call) {
  std::unique_lock adding(adding_);
  if (is_full_) return;
  unsent_.push_back(call);
  if (++recorded_ == most_calls) is_full_ = true;
  if (recorded_ != 1 || !callers_.python().is_present()) return;
  adding.unlock();
  const std::lock_guard hold(mutex_);
  if (!is_over_) watcher_ = start_own_thread([this] { watch_gaps(); });
}

void HostCalls::on_event_recorded(CUevent event) {
  constexpr size_t most_events = 1 << 16;
  if (!is_open_ || is_full_) return;
  const std::lock_guard hold(adding_);
  if (events_ns_.size() == most_events) events_ns_.clear();
  events_ns_[event] = wire::time_of_day_ns();
}

void HostCalls::on_time_read(CUevent start, CUevent end, float milliseconds) {
  std::unique_lock hold(adding_);
  if (!events_ns_.contains(start) || !events_ns_.contains(end)) return;
  const auto [start_ns, end_ns] = std::pair(events_ns_.at(start), events_ns_.at(end));
  hold.unlock();
  const double ns = 1e6 * milliseconds;
  if (start_ns < end_ns && ns >= 0 && ns < UINT32_MAX)
    add({.kind = profile::CallKind::timed,
         .thread = thread_id(),
         .number = static_cast<uint32_t>(ns),
         .start_ns = start_ns,
         .end_ns = end_ns});
}

void HostCalls::ship() {
  std::unique_lock hold(adding_);
  wire::Spans batch{.calls = unsent_};
  // Its room is kept, so that no launch has to make more.
  unsent_.clear();
  hold.unlock();
  if (!batch.calls.empty()) link_.send(std::move(batch));
}

void HostCalls::stop() {
  std::unique_lock hold(mutex_);
  is_over_ = true;
  std::thread watcher = std::move(watcher_);
  hold.unlock();
  ending_.notify_all();
  if (watcher.joinable()) watcher.join();
}

// Python runs the request when its C function returns, so the frames are those of what took the time. Long stretches
// are sampled ever more seldom.
void HostCalls::watch_gaps() {
  constexpr uint64_t shortest_gap_ns = 500'000;
  constexpr uint64_t samples_to_double = 8;
  for (std::unique_lock hold(mutex_);
       !ending_.wait_for(hold, between_samples, [this] { return is_over_ || is_full_; });) {
    const uint64_t quiet_ns = quiet_since_ns_;
    const uint64_t now_ns = wire::time_of_day_ns();
    if (quiet_ns == 0 || now_ns < quiet_ns + shortest_gap_ns || is_sample_due_ ||
        now_ns < sampled_until_ns_ + (now_ns - quiet_ns) / samples_to_double)
      continue;
    is_sample_due_ = true;
    hold.unlock();
    if (!callers_.python().interrupt(take_sample, this)) is_sample_due_ = false;
    hold.lock();
  }
}

int HostCalls::take_sample(void* calls) {
  HostCalls& self = *static_cast<HostCalls*>(calls);
  // A forked child inherits the request, and perhaps a lock that is held.
  if (!self.link_.is_open()) return 0;
  try {
    const uint64_t now_ns = wire::time_of_day_ns();
    const uint64_t quiet_ns = self.quiet_since_ns_;
    const uint64_t from_ns = std::max(self.sampled_until_ns_.exchange(now_ns), quiet_ns);
    if (quiet_ns != 0 && from_ns < now_ns)
      self.add({.kind = profile::CallKind::sample,
                .thread = thread_id(),
                .caller = self.callers_.current_in_python(),
                .start_ns = from_ns,
                .end_ns = now_ns});
  } catch (const std::exception&) {
    // One sample fewer.
  }
  self.is_sample_due_ = false;
  return 0;
}

}  // namespace warpsight::agent
