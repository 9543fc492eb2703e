// The timelines, as the HTML page takes them. A profile can hold far more than a page should, so they are thinned.
#pragma once

#include "formats/json.h"
#include "formats/view.h"

namespace warpsight::formats {

// Only launches of the view's kernels are kept.
Json html_spans(const profile::Profile& profile, const View& view);
// Every multiprocessor gets its load over time; as many as fit in `warp_budget` also get their single warps.
Json html_warps(const profile::WarpTimeline& launch, std::span<const profile::Mark> marks, size_t warp_budget);

}  // namespace warpsight::formats
