// The rules are those that give Nsight Compute's figures for tests/gpu/programs/access_patterns.cu on sm_90.
#include "traffic.h"

#include <algorithm>
#include <bit>
#include <set>

namespace warpsight::builtin {
namespace {

constexpr uint32_t sector_bytes = 32;
constexpr uint32_t bank_bytes = 4;
constexpr uint32_t banks = 32;
constexpr uint32_t widest_copy_bytes = 16;
constexpr uint32_t wavefront_bytes = banks * bank_bytes;

uint64_t pieces_for(uint64_t bytes, uint32_t size) { return (bytes + size - 1) / size; }

// It passes L1 by, and lanes that want the same bytes are served together.
bool is_widest_copy(const WarpRequest& request) {
  return request.form == WARPSIGHT_COPY && request.bytes == widest_copy_bytes;
}

Traffic against_ideal(uint64_t actual, const WarpRequest& request, uint32_t size) {
  const uint32_t askers = is_widest_copy(request) ? distinct_addresses(request) : std::popcount(request.lanes);
  return {actual, std::min(actual, pieces_for(uint64_t{request.bytes} * askers, size))};
}

// The most words that these lanes ask of one bank. Lanes share a word, unless each must have its own turn at it.
uint32_t deepest_bank(const WarpRequest& request, uint32_t first, uint32_t count) {
  const bool takes_turns =
      request.form == WARPSIGHT_ATOMIC || (request.form == WARPSIGHT_COPY && !is_widest_copy(request));
  std::array<uint32_t, banks> depth{};
  for (uint32_t lane = first; lane < first + count; lane += takes_turns ? 1 : count) {
    for (const uint32_t word : pieces(request, bank_bytes, lane, takes_turns ? 1 : count)) ++depth[word % banks];
  }
  return std::ranges::max(depth);
}

bool lanes_go_in_pairs(const WarpRequest& request, uint32_t first, uint32_t count) {
  return std::ranges::any_of(std::array{1U, 2U}, [&](uint32_t distance) {
    for (uint32_t lane = first; lane < first + count; ++lane) {
      if (request.has(lane) && request.has(lane ^ distance) &&
          request.addresses[lane] != request.addresses[lane ^ distance])
        return false;
    }
    return true;
  });
}

Traffic global_sectors(const WarpRequest& request) {
  return against_ideal(pieces(request, sector_bytes).size(), request, sector_bytes);
}

// The lanes' stacks are interleaved, word by word.
Traffic local_sectors(const WarpRequest& request) {
  std::set<std::pair<uint32_t, uint32_t>> sectors;
  for (uint32_t lane = 0; lane < WARPSIGHT_WARP_LANES; ++lane) {
    for (const uint32_t word : pieces(request, bank_bytes, lane, 1))
      sectors.emplace(word, lane * bank_bytes / sector_bytes);
  }
  return {sectors.size(),
          pieces_for(request.bytes, bank_bytes) * pieces_for(std::popcount(request.lanes) * bank_bytes, sector_bytes)};
}

// Wide accesses are served a half or a quarter of the warp at a time. Two such groups of a load go together if their
// lanes share addresses in pairs, unless that would bring a conflict to any part of the warp.
Traffic shared_wavefronts(const WarpRequest& request) {
  const uint32_t group = std::min(wavefront_bytes / request.bytes, WARPSIGHT_WARP_LANES);
  bool may_join = group < WARPSIGHT_WARP_LANES && request.form == WARPSIGHT_LOAD;
  for (uint32_t first = 0; may_join && first < WARPSIGHT_WARP_LANES; first += 2 * group)
    may_join = deepest_bank(request, first, 2 * group) <= 1;
  uint64_t wavefronts = 0;
  for (uint32_t first = 0; first < WARPSIGHT_WARP_LANES;) {
    const bool joins = may_join && first % (2 * group) == 0 && lanes_go_in_pairs(request, first, 2 * group);
    const uint32_t served = joins ? 2 * group : group;
    wavefronts += deepest_bank(request, first, served);
    first += served;
  }
  return against_ideal(wavefronts, request, wavefront_bytes);
}

}  // namespace

std::vector<uint32_t> pieces(const WarpRequest& request, uint32_t size, uint32_t first, uint32_t count) {
  std::vector<uint32_t> touched;
  touched.reserve(count);
  for (uint32_t lane = first; lane < first + count; ++lane) {
    for (uint32_t byte = 0; request.has(lane) && byte < request.bytes; byte += size)
      touched.push_back((request.addresses[lane] + byte) / size);
  }
  if (!std::ranges::is_sorted(touched)) std::ranges::sort(touched);
  touched.erase(std::unique(touched.begin(), touched.end()), touched.end());
  return touched;
}

uint32_t distinct_addresses(const WarpRequest& request) { return pieces(request, request.bytes).size(); }

Traffic traffic_in(uint32_t space, const WarpRequest& request) {
  if (space == WARPSIGHT_SHARED) return shared_wavefronts(request);
  return space == WARPSIGHT_LOCAL ? local_sectors(request) : global_sectors(request);
}

}  // namespace warpsight::builtin
