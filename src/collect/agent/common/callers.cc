#include "collect/agent/common/callers.h"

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

uint32_t Callers::native_stack(const void* innermost, uint64_t purpose) {
  const Site key(innermost, thread_id(), purpose);
  if (const auto alike = native_stacks_.find(key); alike != native_stacks_.end()) {
    for (const auto& [stack, number] : alike->second) {
      if (stack.is_current()) return number;
    }
  }
  if (stacks_ == most_stacks) return 0;
  NativeStack stack = NativeStack::unwind(innermost);
  std::vector<wire::Frame> frames = stack.frames();
  if (std::ranges::any_of(frames, [](const wire::Frame& one) { return one.file.ends_with("/libtorch_cpu.so"); }))
    autograd_.look_for_library();
  return native_stacks_[key].emplace_back(std::move(stack), add_stack(std::move(frames))).second;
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
  const uint64_t hash = python_.hash();
  const std::lock_guard hold(mutex_);
  const uint32_t native = native_stack(__builtin_frame_address(0), purpose);
  const uint32_t python = python_stack(hash);
  return number_of({.python = python, .forward = autograd_.forward_of(python), .native = native});
}

uint32_t Callers::current_in_python() {
  const std::lock_guard hold(mutex_);
  return number_of({.python = python_stack(python_.hash())});
}

}  // namespace warpsight::agent
