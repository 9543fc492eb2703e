#include "record/program_run.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <thread>

#include "base/files.h"
#include "base/subprocess.h"

namespace warpsight::record {
namespace {

constexpr std::array forwarded_signals = {SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2};

constexpr std::chrono::seconds time_to_end_itself{5};

std::atomic<pid_t> running_child = 0;

// We outlive the program, to write what was measured. The terminal's signals reach it without our help.
void forward(int signal, siginfo_t* details, void* /*context*/) {
  const int interrupted_errno = errno;
  if (const pid_t child = running_child; child != 0 && details->si_code != SI_KERNEL) kill(child, signal);
  errno = interrupted_errno;
}

class SignalForwarding {
 public:
  SignalForwarding() {
    struct sigaction action{};
    action.sa_sigaction = forward;
    action.sa_flags = SA_SIGINFO | SA_RESTART;
    for (size_t index = 0; index < forwarded_signals.size(); ++index) {
      sigaction(forwarded_signals[index], nullptr, &before_[index]);
      // One that is ignored, as under nohup, must stay so for the program.
      if (before_[index].sa_handler != SIG_IGN) sigaction(forwarded_signals[index], &action, nullptr);
    }
  }
  SignalForwarding(const SignalForwarding&) = delete;
  ~SignalForwarding() {
    running_child = 0;
    for (size_t index = 0; index < forwarded_signals.size(); ++index)
      sigaction(forwarded_signals[index], &before_[index], nullptr);
  }

 private:
  std::array<struct sigaction, forwarded_signals.size()> before_{};
};

// False if the child ended first. It is left to be waited for.
bool runs_until(pid_t child, const std::function<bool()>& is_due) {
  for (; !is_due(); std::this_thread::sleep_for(std::chrono::milliseconds(20))) {
    siginfo_t ended{};
    if (waitid(P_PID, child, &ended, WEXITED | WNOHANG | WNOWAIT) != 0 || ended.si_pid != 0) return false;
  }
  return true;
}

bool end_when_due(pid_t child, const Ending& ending) {
  if (!runs_until(child, ending.is_due)) return false;
  const auto deadline = std::chrono::steady_clock::now() + time_to_end_itself;
  for (const int signal : {SIGTERM, SIGKILL}) {
    ending.signal_others(signal);
    kill(child, signal);
    runs_until(child, [&] { return std::chrono::steady_clock::now() >= deadline; });
  }
  return true;
}

}  // namespace

int run_program(const std::vector<std::string>& command, const std::vector<std::string>& environment,
                const Ending* ending) {
  const SignalForwarding forwarding;
  pid_t child = 0;
  const int failure = posix_spawnp(&child, command[0].c_str(), nullptr, nullptr, pointer_array(command).data(),
                                   pointer_array(environment_with(environment)).data());
  if (failure != 0) {
    const bool is_here =
        failure == ENOENT && command[0].find('/') == std::string::npos && access(command[0].c_str(), X_OK) == 0;
    throw Error("cannot run {}: {}{}", command[0], std::generic_category().message(failure),
                is_here ? fmt::format("; did you mean ./{}?", command[0]) : "");
  }
  running_child = child;
  const bool was_ended = ending != nullptr && end_when_due(child, *ending);
  int status = 0;
  if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
    throw Error("cannot wait for {}: {}", command[0], system_error_text());
  return was_ended ? 0 : shell_status(status);
}

}  // namespace warpsight::record
