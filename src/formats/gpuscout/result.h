// A profile as GPUscout's JSON, for GPUscout-GUI. docs/gpuscout-schema.json describes it.
#pragma once

#include "formats/view.h"

namespace warpsight::gpuscout {

// An analysis is in it if any of its rules was run.
std::string result_json(const profile::Profile& profile, const formats::View& view);
// The rules that stand for GPUscout's analyses. An unknown name is an Error.
std::vector<std::string> rules_of_analyses(const std::vector<std::string>& names);

}  // namespace warpsight::gpuscout
