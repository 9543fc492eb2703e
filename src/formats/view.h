// What a report is asked to show, whatever its format.
#pragma once

#include <span>

#include "profile/checkup.h"
#include "profile/rollup.h"

namespace warpsight::formats {

struct LineRange {
  std::string file;  // a whole path, or the end of one
  uint32_t first = 0;
  uint32_t last = 0;

  // From FILE:A-B or FILE:A.
  static LineRange parse(const std::string& text);
};

enum class Grouping : uint8_t { none, block, loop, line, opcode_class, slice, role, op, caller, range };

struct View {
  std::string kind;  // "inspect" or "report"
  std::optional<size_t> top;
  bool instructions = false;
  std::optional<LineRange> lines;
  Grouping by = Grouping::none;
  profile::UserCode user_code;
  bool every_sm = false;            // of a timeline
  std::vector<std::string> inputs;  // the files, for a command that shows more

  bool groups_kernels() const { return by >= Grouping::op; }
  std::span<const profile::Kernel> kernels_of(const profile::Profile& profile) const;
  bool lists(const profile::Kernel& kernel, const profile::Instruction& instruction) const;
};

std::string text_summary(const profile::Profile& profile, const View& view);
std::string text_report(const profile::Profile& profile, const View& view);
std::string brief_report(const profile::Profile& profile, const View& view);
std::string json_report(const profile::Profile& profile, const View& view);
std::string csv_report(const profile::Profile& profile, const View& view);

std::string text_checkup(std::span<const profile::Check> checks);
std::string json_checkup(std::span<const profile::Check> checks);

}  // namespace warpsight::formats
