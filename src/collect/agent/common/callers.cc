#include "collect/agent/common/callers.h"

#include <utility>

#include "collect/agent/common/mixing.h"
#include "collect/agent/common/ranges.h"

namespace warpsight::agent {

uint32_t Callers::add_stack(std::vector<wire::Frame> frames) {
  link_.send(wire::Stack{++stacks_, std::move(frames)});
  if (stacks_ == most_stacks)
    link_.send(wire::Remark{"many-callers", "the program calls from over 20,000 stacks, and later ones are not known"});
  return stacks_;
}

uint32_t Callers::python_stack(uint64_t hash) {
  if (const auto known = python_stacks_.find(hash); known != python_stacks_.end()) return known->second;
  return hash == 0 || stacks_ == most_stacks ? 0 : python_stacks_[hash] = add_stack(python_.frames());
}

std::pair<NativeStack::Returns, uint32_t> Callers::native_stack(const Site& site) {
  if (const auto alike = native_stacks_.find(site); alike != native_stacks_.end()) {
    for (const auto& [stack, number] : alike->second) {
      if (NativeStack::is_current(stack.returns())) return {stack.returns(), number};
    }
  }
  if (stacks_ == most_stacks) return {};
  NativeStack stack = NativeStack::unwind(std::get<const void*>(site));
  std::vector<wire::Frame> frames = stack.frames();
  if (std::ranges::any_of(frames, [](const wire::Frame& one) { return one.file.ends_with("/libtorch_cpu.so"); }))
    autograd_.look_for_library();
  const auto& [kept, number] = native_stacks_[site].emplace_back(std::move(stack), add_stack(std::move(frames)));
  return {kept.returns(), number};
}

uint32_t Callers::number_of(wire::CallerSeen caller) {
  static_assert(most_stacks < 1 << 16);
  const uint64_t key = uint64_t{caller.python} << 32 | uint64_t{caller.forward} << 16 | caller.native;
  if (const auto known = callers_.find(key); known != callers_.end()) return known->second;
  if (key == 0 || callers_.size() == most_callers) return 0;
  caller.caller = callers_.size() + 1;
  link_.send(caller);
  return callers_[key] = caller.caller;
}

uint32_t Callers::current(uint64_t purpose) {
  static thread_local uint32_t last_caller = 0;
  const uint64_t hash = python_.hash();
  const Site site(__builtin_frame_address(0), thread_id(), purpose);
  Recent& recent = recent_[mixed(mixed(hash, HashOfSite()(site)), last_caller) >> (64 - bits_of_recent)];
  const std::lock_guard hold(mutex_);
  if (recent.site != site || recent.python_hash != hash || recent.returns.empty() ||
      !NativeStack::is_current(recent.returns)) {
    const auto [returns, native] = native_stack(site);
    recent = {site, hash, returns, {.python = python_stack(hash), .native = native}};
  }
  wire::CallerSeen& seen = recent.caller;
  const uint32_t forward = autograd_.forward_of(seen.python);
  if (std::exchange(seen.forward, forward) != forward || seen.caller == 0) seen.caller = number_of(seen);
  return last_caller = seen.caller;
}

uint32_t Callers::current_in_python() {
  const std::lock_guard hold(mutex_);
  return number_of({.python = python_stack(python_.hash())});
}

}  // namespace warpsight::agent
