// Findings as they are listed for people: one entry for a cause, however many kernels were made from its line.
#pragma once

#include "formats/terminal.h"
#include "formats/view.h"

namespace warpsight::formats {

struct FindingGroup {
  profile::Finding finding;          // as it is in the first of the kernels
  std::vector<std::string> kernels;  // their display names
  std::string origin;                // the file that the first was read from, if any
};

// In the order of the kernels or, where nothing was run, with the kernels that have warnings first.
std::vector<FindingGroup> group_findings(std::span<const profile::Kernel> kernels);

// Those of the kernels that are shown, and the program's.
std::vector<FindingGroup> all_findings(const profile::Profile& profile, const View& view);
std::string text_program_findings(const profile::Program& program, const SourceLines& sources, bool brief);

// Over the run, in the launches that the finding is about. Nothing without a gain.
std::optional<uint64_t> saved_ns(const profile::Kernel& kernel, const profile::Finding& finding);
// What findings of one cause have in common, across kernels.
using Cause = std::tuple<std::string_view, std::string_view, uint32_t, std::string_view>;
Cause cause_of(const profile::Finding& finding);

// "kernel.cu:57" or, without line information, "0x0120".
std::string place_of(const profile::Finding& finding);
// "about 2.3x faster if fixed", or nothing.
std::string gain_of(const profile::Finding& finding);
// "inlined from dot at vec.cuh:12, called at kernel.cu:57", or nothing.
std::string inlining_of(const profile::Finding& finding);
// "also in scale<half> and 3 more", or nothing.
std::string others_of(const FindingGroup& group);

// With `brief`, only the best few warnings.
std::string text_findings(const profile::Profile& profile, const View& view, const SourceLines& sources, bool brief);
std::string markdown_report(const profile::Profile& profile, const View& view);
// The word of a command that stands for the user's program: "train.py" in "python train.py".
std::string program_file(std::span<const std::string> command);
// A finding's rule need not be one of analysis::all_rules(). A group without a line must have an origin.
std::string sarif_report(std::span<const FindingGroup> groups, std::span<const profile::Diagnostic> diagnostics = {},
                         std::span<const profile::Kernel> kernels = {}, const View& view = {});

}  // namespace warpsight::formats
