#include "collect/session/program_run.h"

#include <sys/wait.h>

#include <thread>

#include "base/files.h"
#include "base/subprocess.h"

namespace warpsight::session {
namespace {

constexpr std::chrono::seconds time_to_end_itself{5};

}  // namespace

RunningProgram::RunningProgram(const std::vector<std::string>& command, const std::vector<std::string>& environment,
                               int input)
    : forwarding_(std::in_place) {
  Child program{.command = command, .environment = environment_with(environment)};
  if (input != STDIN_FILENO) program.input = input;
  if (program_group() != getpgrp()) program.group = program_group();
  if (const int failure = spawn(program, id_); failure != 0) {
    const bool is_here =
        failure == ENOENT && command[0].find('/') == std::string::npos && access(command[0].c_str(), X_OK) == 0;
    throw Error("cannot run {}: {}{}", command[0], std::generic_category().message(failure),
                is_here ? fmt::format("; did you mean ./{}?", command[0]) : "");
  }
  forwarding_->begin(id_);
}

bool RunningProgram::runs_until(const std::function<bool()>& is_due) const {
  for (; !is_due(); std::this_thread::sleep_for(std::chrono::milliseconds(20))) {
    siginfo_t ended{};
    if (waitid(P_PID, id_, &ended, WEXITED | WNOHANG | WNOWAIT) != 0 || ended.si_pid != 0) return false;
  }
  return true;
}

bool RunningProgram::end_when_due(const Ending& ending) const {
  if (!runs_until(ending.is_due)) return false;
  const auto deadline = std::chrono::steady_clock::now() + time_to_end_itself;
  for (const int signal : {SIGTERM, SIGKILL}) {
    ending.signal_others(signal);
    kill(id_, signal);
    runs_until([&] { return std::chrono::steady_clock::now() >= deadline; });
  }
  return true;
}

int RunningProgram::wait(const Ending* ending) {
  const bool was_ended = ending != nullptr && end_when_due(*ending);
  int status = 0;
  if (TEMP_FAILURE_RETRY(waitpid(id_, &status, 0)) < 0)
    throw Error("cannot wait for the program: {}", system_error_text());
  forwarding_.reset();
  if (!was_ended && WIFSIGNALED(status)) fatal_signal_ = WTERMSIG(status);
  return was_ended ? 0 : shell_status(status);
}

}  // namespace warpsight::session
