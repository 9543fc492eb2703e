// The memory tool: which addresses to sample, and what the samples say of each memory instruction.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>

#include "../counts/tool.h"
#include "traffic.h"

namespace warpsight::builtin {

// What a request costs in one space, and the columns that have the sums.
struct TrafficColumns {
  uint32_t space;
  const char* actual;
  const char* ideal;
};

inline constexpr std::array traffic_columns = {TrafficColumns{WARPSIGHT_GLOBAL, "sectors", "ideal_sectors"},
                                               TrafficColumns{WARPSIGHT_SHARED, "wavefronts", "ideal_wavefronts"},
                                               TrafficColumns{WARPSIGHT_LOCAL, "local_sectors", "ideal_local_sectors"}};

// Its other columns are samples; lane_stride, in bytes, if most neighbouring lanes are that far apart; and for an
// atomic, lanes_per_address and, if it keeps to a table in global memory, table_bytes. An instruction that ran and gave
// no sample has none, and is in the total `unsampled`.
class MemoryTool : public tool::Tool {
 public:
  void plan(const tool::Kernel& kernel, tool::Plan& plan) override;
  // A kernel that ran in several contexts may be folded once for each. It then reports all of them so far.
  void fold(const tool::Kernel& kernel, const std::vector<tool::Result>& results, tool::Report& report) override;

 private:
  struct Sums {
    size_t samples = 0;
    bool is_unsampled = false;
    std::array<std::optional<Traffic>, traffic_columns.size()> traffic;
    std::map<int64_t, uint64_t> strides;  // how many pairs of neighbours are so far apart
    uint64_t pairs = 0;
    uint64_t atomic_lanes = 0;
    uint64_t atomic_addresses = 0;
    std::set<uint32_t> atomic_lines;
    uint64_t visits_to_lines = 0;

    void add(const tool::Access& own, const WarpsightAddress& address, std::span<const tool::Sample> drawn,
             const Counts& counts);
    void add_pattern(const WarpRequest& request);
    void add_lines(const WarpRequest& request);
    void describe(uint32_t instruction, tool::Report& report) const;
  };

  std::map<std::string, std::map<uint32_t, Sums>> sums_;  // by kernel and instruction
};

}  // namespace warpsight::builtin
