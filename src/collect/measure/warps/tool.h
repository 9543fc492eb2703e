// The tool that records when each warp ran, and when it passed the places that the user marked.
#pragma once

#include <warpsight/tool.h>

#include <optional>

namespace warpsight::builtin {

// A source line, or an offset in whichever kernel.
struct MarkRequest {
  std::string file;  // a whole path, or the end of one; empty for an offset
  uint32_t number = 0;
};

// Its totals are of the first launch that it is given: multiprocessors, waves, imbalance and achieved_occupancy; tail,
// the share of the launch after the first multiprocessor ran out of work; idle, the share of multiprocessor time with
// no warp on it; median_block_ns, slowest_block_ns and slowest_block. Each multiprocessor that had a warp has blocks,
// warps, start_ns, end_ns and busy_ns.
class WarpsTool : public tool::Tool {
 public:
  explicit WarpsTool(std::optional<MarkRequest> mark = {}) : mark_(std::move(mark)) {}

  void choose_launches(tool::Launches& launches) override { launches.with_times = 1; }
  void plan(const tool::Kernel& kernel, tool::Plan& plan) override;
  void fold(const tool::Kernel& kernel, const std::vector<tool::Result>& results, tool::Report& report) override;

 private:
  std::optional<MarkRequest> mark_;
};

inline std::string total_of_sm(uint32_t sm, const char* name) { return "sm" + std::to_string(sm) + "." + name; }

}  // namespace warpsight::builtin
