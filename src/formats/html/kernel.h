// One kernel, as the HTML page takes it.
#pragma once

#include "formats/json.h"
#include "formats/view.h"

namespace warpsight::formats {

// The files that the page can show, each with its number there.
using PageFiles = std::map<std::string, uint32_t, std::less<>>;

// What the first screen needs of every kernel, so it is kept small.
Json html_kernel_summary(const profile::Kernel& kernel);
// The listing and all else, unpacked when the kernel is opened.
Json html_kernel_detail(const profile::Profile& profile, const profile::Kernel& kernel, const View& view,
                        const PageFiles& files);

}  // namespace warpsight::formats
