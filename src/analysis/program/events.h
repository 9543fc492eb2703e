// What one process asked of one GPU, in the order in which it asked: each call, joined to the work that it caused.
//
// Threads that take turns, as a framework's forward and backward ones do, are laid end to end as one host.
#pragma once

#include "profile/profile.h"
#include "profile/rollup.h"

namespace warpsight::analysis {

// A kernel, a copy or a memset.
struct Work : profile::Span {
  const profile::Kernel* kernel = nullptr;  // null for the others, and for one that is not shown
  std::optional<uint32_t> call;             // index into the calls
  bool is_communication = false;
  bool to_device = false;
  bool to_host = false;
  bool checks_a_trial = false;  // for XLA's autotuner
  uint64_t ns() const { return end_ns - start_ns; }
  bool crosses_bus() const { return to_device || to_host; }
};

struct HostCall : profile::Call {
  uint32_t first_work = 0;
  uint32_t end_work = 0;
  uint64_t gap_ns = 0;             // the program's own time since the call before
  bool follows_host_code = false;  // that was more than getting this call ready
  bool blocks = false;             // it returned only when some work on the GPU had been done
  bool launches() const { return kind == profile::CallKind::launch || kind == profile::CallKind::memset; }
};

class Events {
 public:
  Events(const profile::Profile& whole, const profile::UserCode& own_code, uint32_t process, uint32_t device);

  // warpsight's own time between two moments.
  uint64_t own_between(uint64_t start_ns, uint64_t end_ns) const { return own_until(end_ns) - own_until(start_ns); }
  // Null if it has none of the user's.
  const binary::SourceFrame* frame_of(uint32_t caller) const { return frames_[caller]; }
  // Equal for callers on one line of the user's.
  uint32_t line_of(uint32_t caller) const { return lines_[caller]; }
  bool is_autotuning(const Work& work) const { return work.checks_a_trial || is_autotuning_[work.origin.caller]; }

  const profile::Profile& profile;
  std::vector<Work> works;
  std::vector<HostCall> calls;  // empty if they were not recorded
  std::vector<profile::Call> samples;
  // Many launches have no work here, since they were outside the window or not chosen. The GPU only seems idle.
  bool has_unseen_work = false;

 private:
  void place_callers(const profile::UserCode& user_code);
  void take_calls(uint32_t process);
  void join();
  void find_waits_for_other_threads();
  void find_host_code();
  bool goes_on_in_library(uint32_t before, uint32_t after) const;
  uint64_t own_until(uint64_t ns) const;

  struct Own {
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t before_ns;  // the sum of those before it
  };
  std::vector<Own> own_;
  std::vector<const binary::SourceFrame*> frames_;
  std::vector<uint32_t> lines_;
  std::vector<bool> is_autotuning_;
};

bool is_communication(const profile::Kernel& kernel);

}  // namespace warpsight::analysis
