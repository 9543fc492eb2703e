// What several commands do alike.
#pragma once

#include "analysis/advise.h"
#include "base/files.h"
#include "cli/commands.h"
#include "collect/session/twin_maker.h"
#include "formats/view.h"

namespace warpsight::cli {

inline constexpr size_t kernels_in_text = 10;

formats::View make_view(std::string kind, const KernelOptions& kernels, const ShowOptions& show);
analysis::Request advice_request(const RuleOptions& rules, const formats::View& view, const ShowOptions& show);
session::TwinOptions twin_options(const ProbeOptions& probes);

// The *.wsp files of the current folder, the newest first.
std::vector<std::string> profiles_here();
void refuse_to_overwrite(const std::string& output, const std::vector<std::string>& inputs);
// To the file, or to stdout if `output` is empty.
void write_output(const std::string& output, std::string_view text);
void show_profile(profile::Profile profile, const formats::View& view, const ShowOptions& show);

}  // namespace warpsight::cli
