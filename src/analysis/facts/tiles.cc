#include "analysis/facts/tiles.h"

#include "target/nvidia/sass/arithmetic.h"

namespace warpsight::analysis {
namespace {

constexpr double least_share_of_main_loop = 0.2;  // of its trips, for what runs in each

double input_bytes(std::string_view precision) {
  return precision.ends_with("64")   ? 8
         : precision.ends_with("32") ? 4
         : precision.ends_with("16") ? 2
         : precision.ends_with("4")  ? 0.5
                                     : 1;
}

// The two numbers with this sum and product, the smaller first. Equal if there are none.
std::array<double, 2> sides_of(double sum, double product) {
  const double root = std::sqrt(std::max(sum * sum - 4 * product, 0.0));
  return root == 0 ? std::array{std::sqrt(product), std::sqrt(product)}
                   : std::array{(sum - root) / 2, (sum + root) / 2};
}

bool is_multiple_of_eight(double size) {
  return size >= 7.5 && std::abs(size - 8 * std::round(size / 8)) < 0.02 * size;
}

class TileFinder {
 public:
  TileFinder(const Code& code, const Workload& workload, const Launch& launch, const MemoryUse& memory)
      : code_(code), workload_(workload), launch_(launch), memory_(memory) {}

  std::optional<Tiles> find() {
    std::map<uint32_t, double> loops;
    for (uint32_t at = 0; at < code_.size(); ++at) {
      if (workload_.warps[at] == 0 || !code_.native(at).has(sass::product)) continue;
      const std::optional<sass::Arithmetic> work = sass::arithmetic_of(code_.native(at));
      if (!work) return std::nullopt;
      const double operations = workload_.warps[at] * device::warp_size * work->per_lane;
      tiles_.products.push_back(at);
      tiles_.product_cycles += operations / launch_.speeds.peak_flops(work->pace);
      tiles_.element_bytes = input_bytes(work->precision);
      operations_ += operations;
      if (const std::optional<uint32_t> loop = code_.loop_of(at)) loops[*loop] += operations;
    }
    if (loops.empty()) return std::nullopt;
    const auto& [loop, operations] = *std::ranges::max_element(loops, {}, [](auto& one) { return one.second; });
    tiles_.loop = loop;
    loop_operations_ = operations;
    tiles_.tiling.warps = std::lround(launch_.warps_in_block());
    find_shape();
    return std::move(tiles_);
  }

 private:
  // Returns their bytes. Those that fill the first stages beforehand are left out, since the last trips fetch nothing.
  double find_loads(double trips_of_warps) {
    std::map<uint32_t, double> loads;
    for (const Transfer& transfer : find_transfers(code_, workload_)) {
      if (!transfer.is_copy() || transfer.form.direction != sass::Direction::load) continue;
      if (!transfer.is_known) has_unknown_bytes_ = true;
      loads[transfer.at] = std::max(transfer.bytes, transfer.delivered);
    }
    // A bulk copy that is not needed is skipped, where cp.async is issued with no bytes.
    const bool is_bulk = !loads.empty();
    for (const Access& access : memory_.accesses) {
      const bool is_in_each_trip = code_.loop_of(access.at) == tiles_.loop &&
                                   workload_.warps[access.at] > least_share_of_main_loop * trips_of_warps;
      const bool fills = access.kind == Access::Kind::copy || (access.kind == Access::Kind::load && is_in_each_trip);
      if (fills && access.is_global() && workload_.warps[access.at] > 0)
        loads[access.at] = workload_.warps[access.at] * workload_.lanes_on[access.at] * access.bytes;
    }
    double bytes = 0;
    for (const auto& [at, its_bytes] : loads) {
      if (!is_bulk && !code_.loop_of(at)) continue;
      tiles_.loads.push_back(at);
      bytes += its_bytes;
    }
    return bytes;
  }

  void find_shape() {
    ir::RegisterSet sums;
    double trips_of_warps = 0;
    bool feeds_a_product = false;  // as attention's scores do
    for (const uint32_t at : tiles_.products) {
      if (code_.loop_of(at) != tiles_.loop) continue;
      sums |= code_[at].writes & sass::general.all();
      trips_of_warps = std::max(trips_of_warps, workload_.warps[at]);
      tiles_.is_by_warpgroups |= code_.native(at).facts().shape == sass::Shape::warpgroup_matrix;
    }
    for (const uint32_t at : code_.body_of(tiles_.loop))
      feeds_a_product |=
          code_.native(at).is(sass::Op::MUFU) && workload_.warps[at] > least_share_of_main_loop * trips_of_warps;
    // Only what is carried round the loop is a sum: within a trip, one may pass through several registers.
    ir::RegisterSet carried;
    for (ir::RegisterSet written; const uint32_t at : code_.body_of(tiles_.loop)) {
      if (code_.native(at).has(sass::product)) carried |= code_[at].reads & sums & ~written;
      written |= code_[at].overwrites;
    }
    const bool spills = code_.kernel.resources.stack_bytes.value_or(0) != 0;
    const double bytes = find_loads(trips_of_warps);
    if (has_unknown_bytes_ || bytes == 0) return;
    // Those of a kernel with roles come in groups of four, beside its producers.
    const bool has_producers =
        std::ranges::none_of(tiles_.loads, [&](uint32_t at) { return code_.is_in(tiles_.loop, at); });
    const double warps =
        has_producers ? std::max(4 * std::floor((launch_.warps_in_block() - 1) / 4), 1.0) : launch_.warps_in_block();
    const double trips = trips_of_warps / warps * operations_ / loop_operations_;
    profile::Tiling& tiling = tiles_.tiling;
    double area = static_cast<double>((carried.any() && !spills ? carried : sums).count()) * warps * device::warp_size /
                  (tiles_.element_bytes == 8 ? 2 : 1);
    double depth = operations_ / trips / (2 * area);
    // Sums that are spilled take turns in the registers.
    if (spills && depth >= 1) {
      depth = std::exp2(std::floor(std::log2(depth + 0.5)));
      area = std::round(operations_ / trips / (2 * depth));
    }
    double stage_bytes = bytes / trips;
    if (!feeds_a_product && is_multiple_of_eight(depth)) {
      // A pipeline fetches some stages past the end, or skips them, so the sides are rounded to those that fit best.
      double least_error = 0.08;
      for (uint32_t side = 8; side * side <= area; side += 8) {
        const double exact = (side + area / side) * std::round(depth) * tiles_.element_bytes;
        const double error = std::abs(exact * trips / bytes - 1);
        if (std::fmod(area, 8 * side) != 0 || error >= least_error) continue;
        std::tie(least_error, stage_bytes) = std::pair(error, exact);
        std::tie(tiling.m, tiling.n, tiling.k) = std::tuple(side, area / side, std::lround(depth));
      }
    }
    if (tiling.m != 0) {
      const double results = area * launch_.blocks;
      const double whole_depth = operations_ / (2 * results);
      tiles_.operand_bytes = bytes;
      tiles_.result =
          sides_of(std::max(memory_.traffic.footprint - results * std::max(tiles_.element_bytes, 2.0), 0.0) /
                       whole_depth / tiles_.element_bytes,
                   results);
    }
    tiling.stage_bytes = std::llround(stage_bytes);
    // Attention keeps its queries there too.
    double resident_bytes = 0;
    for (const Access& access : memory_.accesses) {
      if (feeds_a_product && access.kind == Access::Kind::load && access.is_global() && !code_.loop_of(access.at))
        resident_bytes += workload_.warps[access.at] * workload_.lanes_on[access.at] * access.bytes / launch_.blocks;
    }
    tiling.stages = std::max(std::floor((launch_.block.shared_bytes - resident_bytes) / stage_bytes + 0.05), 1.0);
  }

  const Code& code_;
  const Workload& workload_;
  const Launch& launch_;
  const MemoryUse& memory_;
  Tiles tiles_;
  double operations_ = 0;
  double loop_operations_ = 0;
  bool has_unknown_bytes_ = false;
};

}  // namespace

std::optional<Tiles> find_tiles(const Code& code, const Workload& workload, const Launch& launch,
                                const MemoryUse& memory) {
  return workload.counted ? TileFinder(code, workload, launch, memory).find() : std::nullopt;
}

}  // namespace warpsight::analysis
