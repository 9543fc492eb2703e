#include "collect/agent/common/ranges.h"

#include <fnmatch.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

namespace warpsight::agent {
namespace {

// Unlike the system's, these numbers are never used again.
uint64_t this_thread() {
  static std::atomic<uint64_t> last = 0;
  static thread_local const uint64_t number = ++last;
  return number;
}

}  // namespace

uint32_t thread_id() {
  static thread_local const uint32_t id = syscall(SYS_gettid);  // glibc 2.28 has no gettid()
  return id;
}

Ranges& Ranges::get() {
  static Ranges* const ranges = [] {
    const auto unlock = [] { get().mutex_.unlock(); };
    pthread_atfork([] { get().mutex_.lock(); }, unlock, unlock);
    return new Ranges;
  }();
  return *ranges;
}

bool Ranges::is_watched(const std::string& name) const {
  return !pattern_.empty() && (name == pattern_ || fnmatch(pattern_.c_str(), name.c_str(), 0) == 0);
}

void Ranges::add(uint64_t owner, const void* domain, std::string name) {
  if (is_watched(name)) ++watched_open_;
  by_owner_[owner].push_back(
      {std::move(name), domain, ++generation_, owner == whole_process ? 0 : thread_id(), wire::time_of_day_ns()});
}

void Ranges::remove(uint64_t owner, Stack::iterator range) {
  if (is_watched(range->name) && --watched_open_ == 0) watched_has_ended_ = true;
  if (ended_.size() < wire::most_spans) {
    ended_.push_back({std::move(range->name), range->thread, range->start_ns, wire::time_of_day_ns()});
  } else {
    ++dropped_;
  }
  Stack& stack = by_owner_.at(owner);
  stack.erase(range);
  if (stack.empty()) by_owner_.erase(owner);
  ++generation_;
}

int Ranges::push(const void* domain, std::string name) {
  const std::lock_guard hold(mutex_);
  add(this_thread(), domain, std::move(name));
  return static_cast<int>(std::ranges::count(by_owner_[this_thread()], domain, &Open::domain)) - 1;
}

int Ranges::pop(const void* domain) {
  const std::lock_guard hold(mutex_);
  Stack& stack = by_owner_[this_thread()];
  const auto depth = static_cast<int>(std::ranges::count(stack, domain, &Open::domain)) - 1;
  if (depth >= 0)
    remove(this_thread(), std::ranges::find(stack.rbegin(), stack.rend(), domain, &Open::domain).base() - 1);
  return depth;
}

uint64_t Ranges::start(std::string name) {
  const std::lock_guard hold(mutex_);
  add(whole_process, nullptr, std::move(name));
  return generation_;
}

void Ranges::end(uint64_t id) {
  const std::lock_guard hold(mutex_);
  Stack& stack = by_owner_[whole_process];
  if (const auto range = std::ranges::find(stack, id, &Open::id); range != stack.end()) remove(whole_process, range);
}

std::vector<std::string> Ranges::enclosing() {
  const std::lock_guard hold(mutex_);
  std::map<uint64_t, std::string> in_order;
  for (const uint64_t owner : {whole_process, this_thread()}) {
    const auto found = by_owner_.find(owner);
    for (size_t depth = 0; found != by_owner_.end() && depth < std::min(found->second.size(), deepest_nest); ++depth)
      in_order[found->second[depth].id] = found->second[depth].name;
  }
  std::vector<std::string> names(in_order.size());
  std::ranges::transform(in_order, names.begin(), [](auto& entry) { return std::move(entry.second); });
  return names;
}

std::vector<wire::HostRange> Ranges::take_ended(uint64_t& dropped, bool with_open_ones) {
  const std::lock_guard hold(mutex_);
  for (const auto& [owner, stack] : by_owner_) {
    for (size_t depth = 0; with_open_ones && depth < std::min(stack.size(), deepest_nest); ++depth)
      ended_.push_back({stack[depth].name, stack[depth].thread, stack[depth].start_ns, wire::time_of_day_ns()});
  }
  dropped += std::exchange(dropped_, 0);
  return std::exchange(ended_, {});
}

void Ranges::watch(std::string pattern) {
  const std::lock_guard hold(mutex_);
  pattern_ = std::move(pattern);
  for (const auto& [owner, stack] : by_owner_)
    watched_open_ += std::ranges::count_if(stack, [&](const Open& range) { return is_watched(range.name); });
}

}  // namespace warpsight::agent
