// The calling thread's native frames. Unwinding them takes tens of microseconds, so a stack is unwound once. After that
// it is known by its return addresses: if the innermost is where it was and is the same, so is that frame's size, and
// the next is to be found where it was too.
#pragma once

#include "collect/wire/messages.h"

namespace warpsight::agent {

class NativeStack {
 public:
  static constexpr size_t deepest = 96;

  // The frames from the one at `innermost` outward.
  static NativeStack unwind(const void* innermost);

  // Only on the thread that unwound it, with the same innermost frame.
  bool is_current() const {
    return std::ranges::all_of(returns_, [](const Return& one) { return *one.slot == one.address; });
  }
  std::vector<wire::Frame> frames() const;

 private:
  struct Return {
    const uintptr_t* slot;
    uintptr_t address;
  };
  std::vector<Return> returns_;
};

}  // namespace warpsight::agent
