// The calling thread's native frames. Unwinding them takes tens of microseconds, so a stack is unwound once. After that
// it is known by its return addresses: if the innermost is where it was and is the same, so is that frame's size, and
// the next is to be found where it was too.
#pragma once

#include <span>

#include "collect/wire/messages.h"

namespace warpsight::agent {

class NativeStack {
 public:
  static constexpr size_t deepest = 96;

  struct Return {
    const uintptr_t* slot;
    uintptr_t address;
  };
  using Returns = std::span<const Return>;

  // The frames from the one at `innermost` outward.
  static NativeStack unwind(const void* innermost);

  // It lasts as long as the stack, also through moves.
  Returns returns() const { return returns_; }
  // Only on the thread that unwound it, with the same innermost frame.
  static bool is_current(Returns returns) {
    return std::ranges::all_of(returns, [](const Return& one) { return *one.slot == one.address; });
  }
  std::vector<wire::Frame> frames() const;

 private:
  std::vector<Return> returns_;
};

}  // namespace warpsight::agent
