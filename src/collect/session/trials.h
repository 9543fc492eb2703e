// The recorder's side of `profile --try`. From one launch's time and counts it makes a profile of that kernel alone,
// has it advised on, and answers with a patched twin for each of the top findings.
#pragma once

#include <functional>

#include "collect/session/process_records.h"
#include "profile/user_code.h"
#include "target/nvidia/sass/program.h"

namespace warpsight::session {

struct Adviser {
  profile::UserCode user_code;
  std::function<void(profile::Profile&)> advise;
};

// For one process, which tries one kernel at a time. Each call must follow the one above it.
class TrialPlanner {
 public:
  TrialPlanner(const Adviser& adviser, const sass::Disassembler& disassembler, bool with_memory)
      : adviser_(adviser), disassembler_(disassembler), with_memory_(with_memory) {}

  wire::Twin start(const wire::TrialStart& request, const ProcessRecords& process);
  wire::TrialTwins answer(wire::TrialQuestion question, const ProcessRecords& process);
  // Also after a refusal.
  wire::Tried finish(const wire::TrialTimes& times);

 private:
  profile::Kernel advised_kernel(wire::TrialQuestion question, const ProcessRecords& process) const;
  wire::Twin twin_with(const rewrite::Patch& patch) const;

  const Adviser& adviser_;
  const sass::Disassembler& disassembler_;
  bool with_memory_;

  std::shared_ptr<const binary::Cubin> cubin_;
  sass::Program program_;
  profile::Shape shape_;
  wire::Tried tried_;
};

}  // namespace warpsight::session
