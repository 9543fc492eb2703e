// A block's tile is named by the first address that a thread of it reads, which running the address code gives for
// any order of blocks: by rows, in swizzled groups, or round and round a persistent loop. Where the code does not say,
// the blocks of a matrix product are taken to cover a near-square patch, as libraries arrange.
#include "analysis/facts/waves.h"

#include <numeric>
#include <set>

#include "analysis/facts/reuse.h"

namespace warpsight::analysis {
namespace {

constexpr uint32_t most_blocks_run = 16384;
constexpr double most_waves_that_stay = 4;
// The first warp and the last, since a block may give each operand to warps of its own.
constexpr double threads_run = 2;
// Stand-ins for the arguments may make tiles seem this much more shared than they were measured to be.
constexpr double doubt_of_sharing = 2;
// Waves straddle the groups of a swizzle, and drift apart.
constexpr double excess_over_a_square = 1.25;

using Tiles = std::set<uint32_t>;

// The tiles of one array that each wave reads.
struct Tiling {
  std::vector<Tiles> waves;
  double blocks = 0;  // in those waves

  size_t count() const {
    Tiles all;
    for (const Tiles& wave : waves) all.insert(wave.begin(), wave.end());
    return all.size();
  }
};

double resident_blocks(const Launch& launch) { return std::min(launch.blocks, launch.blocks / launch.waves()); }

// For a kernel whose blocks all stay, and take one tile after another.
double rounds_of(const Code& code, const Workload& workload, const Launch& launch, uint32_t at) {
  const std::optional<uint32_t> outermost = code.outermost_loop_of(at);
  // A lone loop may be the one over a tile's depth. Within one wave that comes to the same, since no round repeats.
  const double most_waves = outermost != code.loop_of(at) ? most_waves_that_stay : 1;
  return outermost && launch.waves() <= most_waves ? workload.trips[*outermost] : 1;
}

std::vector<Tiling> find_tilings(const Slice& slice, const Launch& launch, std::span<const SharedArray> arrays,
                                 bool is_persistent) {
  const auto in_wave = static_cast<uint32_t>(std::lround(resident_blocks(launch)));
  const auto blocks = static_cast<uint32_t>(
      std::min<double>(launch.blocks, is_persistent ? in_wave : std::max(most_blocks_run, 2 * in_wave)));
  std::vector<Tiling> tilings(arrays.size());
  const auto note = [&](const WarpRun& run, uint32_t first, uint32_t round) {
    for (size_t index = 0; index < arrays.size(); ++index) {
      if (arrays[index].site == nullptr) continue;
      const Lanes addresses = run.addresses(*arrays[index].site);
      Tiling& tiling = tilings[index];
      for (uint32_t block = first; block < std::min(first + device::warp_size, blocks); ++block) {
        tiling.blocks += 1 / threads_run;
        const size_t wave = block / in_wave + round;
        tiling.waves.resize(std::max(tiling.waves.size(), wave + 1));
        tiling.waves[wave].insert(addresses[block - first]);
      }
    }
  };
  for (const uint32_t warp : {0U, static_cast<uint32_t>(launch.warps_in_block()) - 1}) {
    for (uint32_t first = 0; first < blocks; first += device::warp_size) {
      WarpInputs inputs{slice.code.kernel.main_launches()->shape.block, launch.grid, warp};
      inputs.survey = true;
      inputs.first_block = first;
      const WarpRun run(slice, inputs);
      note(run, first, 0);
      inputs.advanced_depth = 1;
      if (is_persistent) note(WarpRun(slice, inputs, &run), first, 1);
    }
  }
  return tilings;
}

// Nothing if what the code seems to do is not what was measured, or shows no sharing at all.
std::optional<std::vector<double>> fetch_as_tiled(const Slice& slice, const Launch& launch,
                                                  std::span<const SharedArray> arrays, double rounds,
                                                  double other_bytes, double capacity) {
  if (!launch.grid || std::ranges::none_of(arrays, &SharedArray::site)) return std::nullopt;
  const std::vector<Tiling> tilings = find_tilings(slice, launch, arrays, rounds > 1);
  const double all_blocks = launch.blocks * rounds;
  const double waves = all_blocks / resident_blocks(launch);
  std::vector<double> tile_bytes(arrays.size());
  double wave_bytes = other_bytes / waves;
  bool shows_sharing = false;
  for (size_t index = 0; index < arrays.size(); ++index) {
    const SharedArray& array = arrays[index];
    const Tiling& tiling = tilings[index];
    if (tiling.waves.empty()) {
      wave_bytes += array.bytes / waves;
      continue;
    }
    const auto tiles = static_cast<double>(tiling.count());
    if (tiling.blocks / tiles > doubt_of_sharing * array.l2_bytes / array.bytes) return std::nullopt;
    shows_sharing |= tiling.blocks > tiles;
    tile_bytes[index] = tiling.blocks >= all_blocks
                            ? array.bytes / tiles
                            : std::min(array.bytes / tiles, array.l2_bytes / all_blocks / threads_run);
    wave_bytes += tile_bytes[index] * static_cast<double>(tiling.waves.front().size());
  }
  if (!shows_sharing) return std::nullopt;
  std::vector<double> fetched;
  for (size_t index = 0; index < arrays.size(); ++index) {
    const Tiling& tiling = tilings[index];
    std::map<uint32_t, size_t> last_wave;
    double again = 0;
    for (size_t wave = 0; wave < tiling.waves.size(); ++wave) {
      for (const uint32_t tile : tiling.waves[wave]) {
        const size_t since = wave - std::exchange(last_wave.try_emplace(tile, wave).first->second, wave);
        again += tile_bytes[index] * share_evicted(launch, static_cast<double>(since) * wave_bytes, capacity);
      }
    }
    const double later_blocks = tiling.blocks - resident_blocks(launch);
    if (later_blocks > 0) again *= (all_blocks - resident_blocks(launch)) / later_blocks;
    fetched.push_back(std::min(arrays[index].bytes + again, arrays[index].l2_bytes));
  }
  return fetched;
}

// Attention has exponentials between its two products, and its blocks share keys and values only within a head.
bool is_one_product(const Code& code, const Workload& workload) {
  std::optional<uint32_t> busiest;
  for (uint32_t at = 0; at < code.size(); ++at) {
    const bool multiplies = code[at].opcode_class == ir::OpcodeClass::tensor ||
                            code.native(at).is(sass::Op::FFMA, sass::Op::DFMA, sass::Op::HFMA2);
    if (multiplies && (!busiest || workload.warps[at] > workload.warps[*busiest])) busiest = at;
  }
  if (!busiest || !code.loop_of(*busiest)) return false;
  return std::ranges::none_of(code.body_of(*code.loop_of(*busiest)),
                              [&](uint32_t at) { return code[at].opcode_class == ir::OpcodeClass::special_function; });
}

// A wave of m by n tiles fetches A / n + B / m of the bytes that are asked for, which is least where the two are equal.
std::vector<double> fetch_as_square(const Slice& slice, const Workload& workload, const Launch& launch,
                                    std::span<const SharedArray> arrays, double capacity) {
  std::vector<double> fetched(arrays.size());
  std::ranges::transform(arrays, fetched.begin(), &SharedArray::bytes);
  if (arrays.size() < 2 || !is_one_product(slice.code, workload)) return fetched;
  std::vector<size_t> order(arrays.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater(), [&](size_t index) { return arrays[index].l2_bytes; });
  const SharedArray& one = arrays[order[0]];
  const SharedArray& other = arrays[order[1]];
  const double each = excess_over_a_square * std::sqrt(one.l2_bytes * other.l2_bytes / resident_blocks(launch));
  // If the smaller operand stays in L2, the larger passes through once, and takes as much room on its way.
  const double evicted = share_evicted(launch, 2 * std::min(one.bytes, other.bytes), capacity);
  for (const size_t index : {order[0], order[1]})
    fetched[index] += evicted * std::max(std::min(each, arrays[index].l2_bytes) - fetched[index], 0.0);
  return fetched;
}

}  // namespace

std::vector<double> fetch_by_waves(const Slice& slice, const Workload& workload, const Launch& launch,
                                   std::span<const SharedArray> arrays, double other_bytes, double capacity) {
  std::vector<double> once(arrays.size());
  std::ranges::transform(arrays, once.begin(), &SharedArray::bytes);
  if (arrays.empty() || share_evicted(launch, std::reduce(once.begin(), once.end(), other_bytes), capacity) == 0)
    return once;
  const uint32_t busiest = std::ranges::max(arrays, {}, &SharedArray::l2_bytes).at;
  const double rounds = rounds_of(slice.code, workload, launch, busiest);
  if (std::optional<std::vector<double>> fetched = fetch_as_tiled(slice, launch, arrays, rounds, other_bytes, capacity))
    return std::move(*fetched);
  return fetch_as_square(slice, workload, launch, arrays, capacity);
}

std::vector<bool> moves_evenly_with_blocks(const Slice& slice, const Warps& warps) {
  const WarpRun run(slice, {.block = warps.block(), .survey = true, .first_block = 0});
  std::vector<bool> even;
  for (const Site& site : slice.sites) {
    const Lanes at = run.addresses(site);
    bool is_even = true;
    for (uint32_t lane = 2; lane < device::warp_size; ++lane) is_even &= at[lane] - at[lane - 1] == at[1] - at[0];
    even.push_back(is_even);
  }
  return even;
}

}  // namespace warpsight::analysis
