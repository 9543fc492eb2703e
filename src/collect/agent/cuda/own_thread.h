// Threads of the agent's own.
#pragma once

#include <csignal>
#include <future>
#include <thread>

namespace warpsight::agent {

// It inherits a full mask, so that the program's signals still go to the program's threads.
std::thread start_own_thread(auto body) {
  struct Masked {
    Masked() {
      sigset_t all;
      sigfillset(&all);
      pthread_sigmask(SIG_SETMASK, &all, &before);
    }
    ~Masked() { pthread_sigmask(SIG_SETMASK, &before, nullptr); }
    sigset_t before{};
  } const masked;
  return std::thread(std::move(body));
}

// CUPTI gives all that a thread does inside one call of the program's runtime that call's number. On a thread of their
// own, the agent's launches and copies cannot be taken for the program's. This waits, and throws what `body` does.
void run_on_own_thread(auto body) {
  std::packaged_task<void()> task(std::move(body));
  std::future<void> done = task.get_future();
  start_own_thread(std::move(task)).join();
  done.get();
}

}  // namespace warpsight::agent
