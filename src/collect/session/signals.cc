#include "collect/session/signals.h"

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>

#include "base/files.h"
#include "base/subprocess.h"
#include "collect/wire/messages.h"

namespace warpsight::session {
namespace {

// Nothing tells a process whether a signal went to its whole group, as Ctrl-C's does, so another member is asked. It
// reads a signal's name, and says whether it has had one since it was last asked. A trap makes `read` fail.
constexpr const char* witness_script = R"(
for name in INT QUIT TERM HUP USR1 USR2; do trap "had_$name=y; trapped=1" $name; done
while :; do
  trapped=
  if read -r name; then eval "printf \${had_$name:-n}; had_$name="; elif [ -z "$trapped" ]; then exit; fi
done)";
constexpr std::array<std::string_view, SignalShield::signals.size()> witness_questions = {"INT\n", "QUIT\n", "TERM\n",
                                                                                          "HUP\n", "USR1\n", "USR2\n"};

// Senders repeat themselves: `timeout` signals a process and then its group.
constexpr uint64_t echo_ns = 1'000'000'000;

std::atomic<pid_t> running_child = 0;
std::atomic<const Companion*> running_witness = nullptr;
std::atomic<int> last_interruption = 0;
std::atomic<uint64_t> last_interruption_ns = 0;
std::atomic<bool> has_been_continued = false;
int shields = 0;
pid_t group_that_was_left = 0;

bool program_has_had(int signal, const siginfo_t& details, pid_t child) {
  const auto* const known = std::ranges::find(SignalShield::signals, signal);
  const Companion* witness = running_witness;
  const bool went_to_group =
      witness != nullptr && witness->ask(witness_questions.at(known - SignalShield::signals.begin())) == 'y';
  return (went_to_group || details.si_code == SI_KERNEL) && getpgid(child) == program_group();
}

void on_signal(int signal, siginfo_t* details, void* /*context*/) {
  const int interrupted_errno = errno;
  const pid_t child = running_child;
  if (signal != SIGUSR1 && signal != SIGUSR2) {
    const uint64_t now_ns = wire::monotonic_ns();
    const bool is_echo = last_interruption.exchange(signal) != 0 && now_ns < last_interruption_ns + echo_ns;
    if (!is_echo) last_interruption_ns = now_ns;
    if (child == 0 && !is_echo && cancel_helpers() && (signal == SIGINT || signal == SIGQUIT)) {
      std::signal(signal, SIG_DFL);
      raise(signal);
    }
  }
  if (child != 0 && !program_has_had(signal, *details, child)) kill(child, signal);
  errno = interrupted_errno;
}

// One that is ignored, as under nohup, must stay so for the program.
void handle_unless_ignored(int signal, void (*handler)(int, siginfo_t*, void*), struct sigaction& before) {
  struct sigaction action{};
  action.sa_sigaction = handler;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  sigfillset(&action.sa_mask);
  sigaction(signal, nullptr, &before);
  if (before.sa_handler != SIG_IGN) sigaction(signal, &action, nullptr);
}

}  // namespace

SignalShield::SignalShield() {
  if (shields++ == 0) last_interruption = 0;
  for (size_t index = 0; index < signals.size(); ++index)
    handle_unless_ignored(signals[index], on_signal, before_[index]);
  handle_unless_ignored(SIGCONT, [](int, siginfo_t*, void*) { has_been_continued = true; }, continuing_before_);
}

SignalShield::~SignalShield() {
  --shields;
  for (size_t index = 0; index < signals.size(); ++index) sigaction(signals[index], &before_[index], nullptr);
  sigaction(SIGCONT, &continuing_before_, nullptr);
}

int SignalShield::interruption() { return last_interruption; }

bool SignalShield::was_stopped() { return has_been_continued; }

Forwarding::Forwarding() : witness_(witness_script, "", program_group()) { running_witness = &witness_; }

Forwarding::~Forwarding() {
  running_child = 0;
  running_witness = nullptr;
}

void Forwarding::begin(pid_t program) {
  const int earlier = last_interruption;
  running_child = program;
  if (earlier != 0) kill(program, earlier);
}

pid_t program_group() { return group_that_was_left != 0 ? group_that_was_left : getpgrp(); }

void leave_process_group() {
  const pid_t group = getpgrp();
  // A group that was made outside this container has no number here, so the program could not be put into it.
  if (group == 0) return;
  const pid_t child = fork();
  if (child < 0) throw Error("cannot start a process: {}", system_error_text());
  if (child == 0) {
    group_that_was_left = group;
    setpgid(0, 0);
    return;
  }
  running_child = child;
  struct sigaction before{};
  for (const int signal : SignalShield::signals)
    handle_unless_ignored(signal, [](int number, siginfo_t*, void*) { kill(running_child, number); }, before);
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  _exit(shell_status(status));
}

}  // namespace warpsight::session
