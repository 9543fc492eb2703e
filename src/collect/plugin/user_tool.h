// A user's tool, loaded from its library. It may be used from any thread.
//
// A tool that fails during a run is called no more, and the run goes on without it.
#pragma once

#include <memory>
#include <mutex>

#include "base/files.h"
#include "collect/measure/kernel_view.h"
#include "collect/plugin/answers.h"

namespace warpsight::measure {

class UserTool {
 public:
  // Loads and starts it, or throws an Error.
  UserTool(const Path& library, profile::UserCode user_code);
  UserTool(const WarpsightTool& definition, profile::UserCode user_code);

  const std::string& name() const { return name_; }
  // Of its marks, and its entry among what was collected.
  std::string label() const { return std::string(profile::tool_label_prefix) + name_; }
  const WarpsightLaunches& launches() const { return launches_; }
  const profile::UserCode& user_code() const { return user_code_; }
  // Empty while all is well.
  std::string failure() const;

  // The probes that twins need for it, beside those of the counts. It is asked only once about each kernel.
  std::set<rewrite::Probe> plan(const KernelView& view, const sass::Program& program);
  // For a kernel that was planned, and has all its other measurements.
  void fold(const KernelView& view, const ProbeRecords& records, profile::Kernel& kernel);

 private:
  void start(const WarpsightTool* definition);
  std::vector<Question> ask_for_plan(const KernelView& view, const sass::Program& program);
  void ask_to_fold(const KernelView& view, const ProbeRecords& records, profile::Kernel& kernel);

  const WarpsightTool* definition_ = nullptr;
  std::string name_;
  WarpsightLaunches launches_{};
  profile::UserCode user_code_;
  mutable std::mutex calling_;
  std::map<std::string, std::vector<Question>> questions_;  // by kernel id
  std::string failure_;
};

using UserTools = std::vector<std::shared_ptr<UserTool>>;

}  // namespace warpsight::measure
