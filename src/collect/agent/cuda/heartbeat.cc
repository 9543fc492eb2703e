#include "collect/agent/cuda/heartbeat.h"

#include <array>
#include <cstdio>
#include <cstring>

#include "collect/agent/common/thinning.h"
#include "collect/agent/cuda/own_thread.h"

namespace warpsight::agent {
namespace {

constexpr std::chrono::seconds between_beats{1};
constexpr std::chrono::milliseconds patience_with_a_beat{50};
constexpr uint64_t waits_that_all_get_a_beat = 8;
constexpr std::chrono::milliseconds allowance_of_a_forked_process{200};
constexpr int parts_of_its_time = 50;

// Workers that were forked and not executed, as those of Python's multiprocessing are, nearly always end with _exit.
bool is_forked_without_exec() {
  constexpr unsigned fork_no_exec = 0x40;  // the kernel's PF_FORKNOEXEC
  std::array<char, 512> status{};
  if (std::FILE* file = std::fopen("/proc/self/stat", "re")) {
    status.at(std::fread(status.data(), 1, status.size() - 1, file)) = '\0';
    std::fclose(file);
  }
  // The flags are the seventh field after the program's name, which may itself have spaces.
  const char* field = std::strrchr(status.data(), ')');
  for (int skipped = 0; skipped < 7 && field != nullptr; ++skipped) field = std::strchr(field + 1, ' ');
  return field != nullptr && (std::strtoul(field, nullptr, 10) & fork_no_exec) != 0;
}

}  // namespace

void Heartbeat::start(std::function<bool()> beat) {
  is_forked_ = is_forked_without_exec();
  started_ = Clock::now();
  thread_ = start_own_thread([this, beat = std::move(beat)] { run(beat); });
}

void Heartbeat::run(const std::function<bool()>& beat) {
  for (std::unique_lock hold(mutex_);;) {
    changed_.wait_for(hold, between_beats, [this] { return is_over_ || asked_ != answered_; });
    if (is_over_) return;
    const uint64_t asked = asked_;
    hold.unlock();
    const bool goes_on = beat();
    hold.lock();
    answered_ = asked;
    is_over_ |= !goes_on;
    changed_.notify_all();
  }
}

void Heartbeat::stop() {
  std::unique_lock hold(mutex_);
  is_over_ = true;
  hold.unlock();
  changed_.notify_all();
  if (thread_.joinable()) thread_.join();
}

bool Heartbeat::may_hold_up_program() {
  ++waits_;
  return is_early_or_a_power_of_two(waits_, waits_that_all_get_a_beat) ||
         (is_forked_ && held_up_ < allowance_of_a_forked_process + (Clock::now() - started_) / parts_of_its_time);
}

void Heartbeat::on_program_waited() {
  std::unique_lock hold(mutex_);
  if (!may_hold_up_program()) return;
  const Clock::time_point start = Clock::now();
  const uint64_t question = ++asked_;
  changed_.notify_all();
  changed_.wait_for(hold, patience_with_a_beat, [&] { return is_over_ || answered_ >= question; });
  held_up_ += Clock::now() - start;
}

}  // namespace warpsight::agent
