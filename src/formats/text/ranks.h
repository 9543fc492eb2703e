// How a parallel job's time is spread over its ranks, as text and as JSON.
#pragma once

#include "formats/json.h"
#include "formats/view.h"

namespace warpsight::formats {

// With fewer than two ranks, the time of each process instead; empty if there is only one.
std::string ranks_text(const profile::Profile& profile, const View& view);
void add_processes_json(Json& run, const profile::Profile& profile);
void add_ranks_json(Json& object, const profile::Kernel& kernel);

}  // namespace warpsight::formats
