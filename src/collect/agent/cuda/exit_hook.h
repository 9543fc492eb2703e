// Echoes at the end of the process load modules and launch kernels. CUPTI builds parts of itself on first use, and the
// destructors of those run before an exit handler that was registered when the agent started. So this hook is set
// later, and runs before them: with the main thread's own objects, which go first of all, or else as an exit handler
// that is registered again from time to time.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <bit>
#include <cstdlib>

namespace warpsight::agent {

// After each of the program's launches. `hook` may be called more than once.
template <void (*hook)()>
void keep_exit_hook_first() {
  struct OfMainThread {
    ~OfMainThread() {
      if (syscall(SYS_gettid) == getpid()) hook();
    }
  };
  static std::atomic<uint32_t> launches = 0;
  constexpr uint32_t last_to_register = 1 << 16;
  if (launches > last_to_register) return;
  if (!std::has_single_bit(++launches)) return;
  static thread_local const OfMainThread on_exit;
  std::atexit(hook);
}

}  // namespace warpsight::agent
