// Runs the built-in warps tool, which records when each warp ran and when it passed the places that the user marked.
// Every tool is given times of one clock, so the raw readings are converted here.
#pragma once

#include "collect/measure/kernel_view.h"
#include "collect/measure/warps/tool.h"
#include "target/nvidia/rewrite/probe.h"

namespace warpsight::measure {

struct MarkRequest : builtin::MarkRequest {
  std::string label;  // as the user wrote it

  // From FILE:LINE, or an offset such as 0x1a0.
  static MarkRequest parse(const std::string& text);
};

std::vector<profile::Mark> find_marks(const KernelView& view, std::span<const MarkRequest> requests);
// For the marks of all tools. Each mark's probe has the mark's index, and lifetimes are always recorded.
std::vector<rewrite::Probe> plan_warps(const sass::Program& program, std::span<const profile::Mark> marks);

struct WarpLimits {
  uint32_t warps_per_sm = 0;
  uint32_t blocks_per_sm = 0;  // of this launch. Each is 0 if it is not known
};

// Fills in the rest of a launch whose shape, multiprocessors and, if CUPTI timed it, start and end are given.
// Returns what it added to the times of the GPU's own timer.
int64_t fold_warps(const rewrite::RecordedTimes& recorded, WarpLimits limits, profile::WarpTimeline& launch);

}  // namespace warpsight::measure
