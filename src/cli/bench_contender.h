// One variant of `bench`, from its set-up through its timed runs to its profile.
#pragma once

#include <csignal>

#include "analysis/advise.h"
#include "analysis/compare/sweep.h"
#include "cli/compare_shared.h"

namespace warpsight::cli {

struct RunOptions {
  std::optional<size_t> warmup;  // launches
  std::optional<double> timeout_seconds;
};

inline constexpr int interrupted_status = 128 + SIGINT;

// Thrown when the user has interrupted a program.
struct Interrupted : Error {
  Interrupted() : Error("interrupted") {}
};

// A step that goes wrong marks the variant as failed, and later steps then do nothing.
class Contender {
 public:
  // `folder` is its own. `alias` is a free path that needs no quoting, for when `folder` does.
  Contender(compare::Plan plan, Path folder, const Path& alias);

  const std::string& name() const { return plan_.name; }
  bool has_failed() const { return !failure_.empty(); }
  std::span<const double> run_ns() const { return run_ns_; }

  void set_up();
  // After the set-up of `other`.
  void check_not_overwritten_by(const Contender& other);
  void run(const RunOptions& options, SharedFilter& filter);
  void check(const RunOptions& options);
  void forget_times();
  // `keeps` also writes the profile, report, SASS and PTX into its folder.
  void profile(const analysis::Request& request, bool keeps);

  compare::Variant outcome() const;

 private:
  struct KernelTimes {
    std::vector<double> run_ns;
    std::vector<double> launches;
  };

  std::vector<std::string> in_shell(const std::string& script, const char* log) const;
  void fail(const std::string& cause, const char* log);
  // The files that its command names, with a digest of each.
  std::map<Path, std::string> named_files() const;
  void keep(const profile::Profile& profile, const profile::UserCode& user_code);

  compare::Plan plan_;
  Path folder_;
  std::string dir_;  // what {dir} stands for
  std::string failure_;
  std::map<Path, std::string> files_;
  std::optional<profile::KernelFilter> filter_;
  std::vector<double> run_ns_;
  std::map<std::string, KernelTimes> kernels_;  // by name
  compare::Variant timed_;                      // from its last run
  std::optional<compare::Variant> profiled_;
};

}  // namespace warpsight::cli
