// The whole program, as the HTML page takes it: every figure is ready to be shown.
#pragma once

#include "formats/json.h"
#include "formats/terminal.h"
#include "formats/text/passage.h"
#include "formats/view.h"

namespace warpsight::formats {

// Adds "program" and "groups" to the page's index, where there is something to say.
// Lists as {lines}, and tables as {titles, rows}.
Json html_passages(std::span<const Passage> passages);
void add_html_callers(Json& object, const profile::Kernel& kernel, const profile::Profile& profile, const View& view,
                      const SourceLines& sources);
// The GPU's gaps, each with warpsight's own part of it, for the busy and idle time of any stretch. Null if not known.
Json html_gaps(const profile::Profile& profile, uint64_t origin_ns);
void add_html_program(const profile::Profile& profile, const View& view, Json& index);
// The timeline's rows for steps, idle time and the host's threads.
Json html_host_rows(const profile::Profile& profile, const profile::UserCode& user_code, uint64_t origin_ns);

}  // namespace warpsight::formats
