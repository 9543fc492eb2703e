// What happened when, from the raw records to the Profile.
#pragma once

#include "base/files.h"
#include "collect/measure/callers/callers.h"
#include "collect/session/process_records.h"

namespace warpsight::session {

inline constexpr const char* warps_name = "warps";

class TimelineBuilder {
 public:
  TimelineBuilder(std::span<const ProcessRecords> processes, profile::Profile& profile)
      : profile_(profile), callers_(processes, profile) {}

  // `kernels` has the profile's kernel for each of the process's functions that has one.
  void add(const ProcessRecords& process, const std::map<uint32_t, profile::Kernel*>& kernels);
  // A file that a program wrote through <warpsight/marks.cuh>. After all processes.
  void add_device_marks(std::string file);
  // `with_warps` if those were to be collected. `marks` are the labels that the user gave.
  void finish(bool with_warps, std::span<const std::string> marks);

 private:
  uint32_t name_of(const std::string& text);
  void add_callers(const ProcessRecords& process, const FunctionRecord& record, profile::Kernel& kernel);
  void add_ranges(const ProcessRecords& process);
  void add_warps(const ProcessRecords& process, const FunctionRecord& record, profile::Kernel& kernel);

  profile::Profile& profile_;
  CallerNames callers_;
  std::map<std::string, uint32_t> names_;
  std::map<std::string, std::string> why_no_warps_;  // by kernel id
  std::map<uint32_t, int64_t> timer_shifts_;         // by device: from its timer to the timeline's clock
};

// The files of marks in a folder, up to a limit on their size. `left_out` counts the rest.
std::vector<std::string> read_device_marks(const Path& folder, size_t& left_out);

}  // namespace warpsight::session
