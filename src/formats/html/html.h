// Reports as one HTML file that opens offline. web/ is the page; these files give it its data.
#pragma once

#include "formats/view.h"

namespace warpsight::formats {

std::string html_report(const profile::Profile& profile, const View& view);
// From the JSON document of `compare` or `bench`.
std::string html_comparison(std::string_view document);

}  // namespace warpsight::formats
