// The whole program, as the HTML page takes it: every figure is ready to be shown.
#pragma once

#include "formats/json.h"
#include "formats/view.h"

namespace warpsight::formats {

// Adds "program" and "groups" to the page's index, where there is something to say.
void add_html_program(const profile::Profile& profile, const View& view, Json& index);
// The timeline's rows for steps, idle time and the host's threads.
Json html_host_rows(const profile::Profile& profile, const profile::UserCode& user_code, uint64_t origin_ns);

}  // namespace warpsight::formats
