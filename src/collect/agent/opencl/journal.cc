#include "collect/agent/opencl/journal.h"

namespace warpsight::layer {
namespace {

// Launches between two looks, if the program does not wait for any.
constexpr size_t batch = 1024;

}  // namespace

void Journal::add(Pending pending) {
  std::unique_lock lock(adding_);
  pending_.push_back(std::move(pending));
  if (pending_.size() < next_look_ + batch) return;
  next_look_ = 2 * pending_.size();
  lock.unlock();
  send();
}

bool Journal::is_idle() {
  const std::scoped_lock lock(collecting_, adding_);
  return pending_.empty() && ended_.launches.empty();
}

// The driver is never called under the lock that a launch needs.
std::list<Pending> Journal::take_ended(bool end) {
  std::list<Pending> running;
  {
    const std::lock_guard lock(adding_);
    running.swap(pending_);
  }
  std::list<Pending> ended;
  for (auto next = running.begin(); next != running.end();) {
    const auto one = next++;
    if (status_of(one->event) > CL_COMPLETE) continue;
    // The read of a table comes right after its kernel, but the program need not have waited for it.
    if (end && one->table) one->table->wait();
    if (!one->table || !one->table->is_on_its_way()) ended.splice(ended.end(), running, one);
  }
  const std::lock_guard lock(adding_);
  pending_.splice(pending_.begin(), running);
  next_look_ = pending_.size() * 2;
  return ended;
}

wire::Counters Journal::counters_of(uint32_t function, const Totals& totals) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(totals.numbers.data());
  return {function, totals.launches, totals.items, {bytes, bytes + totals.numbers.size() * sizeof(uint64_t)}};
}

void Journal::note(Pending& pending) {
  wire::Launch& launch = pending.launch;
  const auto time = [&](cl_profiling_info which) {
    return query<cl_ulong>(driver.clGetEventProfilingInfo, pending.event.get(), which);
  };
  const bool has_failed = status_of(pending.event) < 0;
  if (const cl_ulong start = has_failed ? 0 : time(CL_PROFILING_COMMAND_START); start != 0) {
    // Each device has a clock of its own, and the moment of the call is known on both.
    const cl_ulong queued = time(CL_PROFILING_COMMAND_QUEUED);
    const uint64_t shift =
        clock_shifts_.try_emplace(launch.device, pending.called_ns - (queued != 0 ? queued : start)).first->second;
    std::tie(launch.start_ns, launch.end_ns) = std::pair(start + shift, time(CL_PROFILING_COMMAND_END) + shift);
  }
  ended_.launches.push_back(launch);
  ended_.details.push_back({pending.queue});
  if (!pending.table) return;
  if (has_failed)
    return link_.send(wire::Trouble{
        "probed-launch-failed", "a probed launch failed, and the probes may be the cause; --collect time runs none"});
  if (!pending.table->has_arrived())
    return link_.send(wire::NotProbed{launch.function, "the driver would not read its counts back"});
  Totals& totals = totals_[launch.function];
  pending.table->add_to(totals.numbers);
  totals.items += pending.items;
  totals.is_sent = false;
  if (++totals.launches <= launches_apart_) link_.send(wire::LaunchCounters{counters_of(launch.function, totals)});
}

void Journal::collect() {
  std::list<Pending> ended;  // goes after the lock
  const std::unique_lock lock(collecting_, std::try_to_lock);
  if (!lock) return;
  ended = take_ended(false);
  for (Pending& pending : ended) note(pending);
}

void Journal::send(bool end) {
  std::list<Pending> ended;
  std::unique_lock lock(collecting_, std::defer_lock);
  // A thread that the driver has called back must not wait for one that may be waiting for the driver.
  if (end) lock.lock();
  if (!end && !lock.try_lock()) return;
  ended = take_ended(end);
  for (Pending& pending : ended) note(pending);
  if (end) {
    const std::lock_guard adding(adding_);
    for (const Pending& pending : pending_) {
      ended_.launches.push_back(pending.launch);
      ended_.details.push_back({pending.queue});
    }
  }
  if (!ended_.launches.empty()) link_.send(std::exchange(ended_, {}));
  for (auto& [function, totals] : totals_) {
    if (!std::exchange(totals.is_sent, true)) link_.send(counters_of(function, totals));
  }
}

}  // namespace warpsight::layer
