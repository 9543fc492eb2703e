// The agents' stacks, turned into callers: the framework's op, and the frames that may be the user's.
#pragma once

#include "collect/session/process_records.h"
#include "profile/profile.h"

namespace warpsight::session {

class CallerNames {
 public:
  CallerNames(std::span<const ProcessRecords> processes, profile::Profile& profile);

  // The profile's number for one of a process's callers.
  uint32_t number_of(const ProcessRecords& process, uint32_t caller);

 private:
  void add_native(const wire::Stack& stack, bool keeps_frames, profile::Caller& caller) const;

  std::vector<profile::Caller>& callers_;
  std::map<std::string, std::map<uint64_t, binary::InlineChain>> places_;  // by file and address
  std::set<std::string> kernel_names_;
  std::map<std::pair<const ProcessRecords*, uint32_t>, uint32_t> known_;
  std::map<profile::Caller, uint32_t> numbers_;
};

// "aten::add" for "at::_ops::add_Tensor::call". Empty for any other function.
std::string op_called_by(std::string_view function);

}  // namespace warpsight::session
