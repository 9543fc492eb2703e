// Takes the columns, totals and findings that a user's tool adds to one kernel. What is unfit is an Error.
#pragma once

#include <warpsight/tool_abi.h>

#include "profile/user_code.h"

namespace warpsight::measure {

// For the name of a tool or a rule, which stands in options and comments.
std::string checked_identifier(const char* text, std::string_view what);

class ToolOutput {
 public:
  ToolOutput(std::string tool, const profile::Kernel& kernel, const profile::UserCode& user_code)
      : kernel_(kernel), user_code_(user_code), report_{std::move(tool)} {}

  void add_to_column(uint32_t instruction, const WarpsightFigure& figure);
  void add_to_total(const WarpsightFigure& figure);
  void add_finding(const WarpsightFinding& given);
  profile::ToolReport finish(const std::string& evidence);

 private:
  const profile::Instruction& instruction_at(uint32_t index) const;

  const profile::Kernel& kernel_;
  const profile::UserCode& user_code_;
  profile::ToolReport report_;
  std::map<std::string, size_t> totals_;  // their indices
};

}  // namespace warpsight::measure
