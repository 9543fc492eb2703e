#include "analysis/facts/accesses.h"

#include <bit>

#include "analysis/facts/reuse.h"
#include "profile/rollup.h"

namespace warpsight::analysis {
namespace {

using device::warp_size;
using sass::Space;

template <class Visit>
void for_each_lane(LaneMask lanes, const Visit& visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(std::countr_zero(lanes));
}

// The distance between most neighbouring lanes. Rows of a narrow block may lie anywhere.
std::optional<int32_t> usual_stride(const Lanes& addresses, LaneMask lanes) {
  std::array<int32_t, warp_size> steps{};
  size_t count = 0;
  for_each_lane(lanes & lanes >> 1, [&](uint32_t lane) { steps[count++] = addresses[lane + 1] - addresses[lane]; });
  const auto is_usual = [&](int32_t step) {
    return 4 * std::ranges::count(std::span(steps).first(count), step) >= 3 * static_cast<int>(count);
  };
  if (count != 0 && is_usual(steps[0])) return steps[0];
  return count > 1 && is_usual(steps[1]) ? std::optional(steps[1]) : std::nullopt;
}

size_t count_pieces(const Access& access, uint32_t size) {
  Lanes pieces{};
  size_t count = 0;
  for_each_lane(access.lanes, [&](uint32_t lane) {
    const uint32_t piece = access.addresses[lane] / size;
    if (count == 0 || (pieces[count - 1] != piece && std::ranges::count(std::span(pieces).first(count), piece) == 0))
      pieces[count++] = piece;
  });
  return count;
}

void survey_indices(const Site& site, const WarpRun& survey, Access& access) {
  const Lanes at = survey.addresses(site);
  for (uint32_t index = 0; index < access.per_index.size(); ++index) access.per_index.at(index) = at[index + 1] - at[0];
  access.affine = !survey.is_scattered(site);
  for (uint32_t lane = access.per_index.size() + 1; access.affine && lane < warp_size; ++lane) {
    const Shape3 thread = survey.inputs().thread_index(lane);
    access.affine = at[lane] == at[0] + thread[0] * access.per_index[0] + thread[1] * access.per_index[1] +
                                    thread[2] * access.per_index[2];
  }
}

// Where the samples of a generic address led, if that was always one space.
std::optional<Space> space_seen(const profile::Access* seen) {
  constexpr std::array spaces = {Space::global, Space::shared, Space::local};
  const auto has_traffic = [](const std::optional<profile::Traffic>& traffic) { return traffic.has_value(); };
  if (seen == nullptr || std::ranges::count_if(seen->traffic, has_traffic) != 1) return std::nullopt;
  return spaces.at(std::ranges::find_if(seen->traffic, has_traffic) - seen->traffic.begin());
}

Access predict(const Slice& slice, const Warps& warps, const Site& site, const profile::Access* seen) {
  Access access{site.at, site.form.kind, site.form.space, site.form.bytes};
  const auto [scaled, added] = slice.address_terms(site);
  access.base = slice.bases[added] ? slice.bases[added] : slice.bases[scaled];
  access.origins = slice.origins_of(site);
  access.site = &site - slice.sites.data();
  const sass::Instruction& native = slice.code.native(site.at);
  access.skips_l1 = native.has(sass::Mod::BYPASS) ||
                    (native.has(sass::Mod::STRONG) && (native.has(sass::Mod::GPU) || native.has(sass::Mod::SYS)));
  if (access.space == Space::generic && access.base)
    access.space = access.base.kind == Base::Kind::stack ? Space::local : Space::global;
  if (site.form.space == Space::generic) access.space = space_seen(seen).value_or(access.space);
  const WarpRun* run = &warps.first();
  for (const WarpRun* later : {&warps.second(), &warps.last()}) {
    if (run->lanes_at(site) == 0) run = later;
  }
  access.lanes = run->lanes_at(site);
  access.addresses = run->addresses(site);
  access.known = access.lanes != 0 && !run->is_scattered(site);
  survey_indices(site, warps.survey(), access);
  const Lanes first = warps.first().addresses(site);
  const uint32_t lane = access.lanes == 0 ? 0 : std::countr_zero(access.lanes);
  for (uint32_t depth = slice.code.nest.depth_of(slice.code.block_of(site.at)); depth > 0; --depth) {
    const WarpRun* next = warps.next_trip(depth);
    access.per_trip.push_back(next != nullptr ? next->addresses(site)[lane] - first[lane] : line_bytes);
  }
  if (!access.known) return access;
  const Lanes other = warps.with_other_arguments().addresses(site);
  for_each_lane(access.lanes, [&](uint32_t one) {
    access.hangs_on_arguments |= other[one] - other[lane] != first[one] - first[lane];
  });
  access.lane_stride = usual_stride(access.addresses, access.lanes);
  access.predicted = warps.traffic.of(site.form, access.space, access.addresses, access.lanes);
  return access;
}

void expect_traffic(const Slice& slice, const Warps& warps, const Site& site, Access& access) {
  if (!access.known) {
    // Data may lead anywhere. Such an access is given a middling cost, and is never blamed for it.
    access.ideal = access.actual = access.space == Space::shared ? 2 : 4.0 * access.bytes;
    access.lines = access.actual / 2;
    return;
  }
  profile::Traffic traffic = access.predicted;
  double requests = 1;
  // A stride that grows from trip to trip, as in a reduction, is at its mildest on the first.
  const WarpRun* next = access.per_trip.empty() ? nullptr : warps.next_trip(access.per_trip.size());
  if (next != nullptr && next->lanes_at(site) != 0 && !next->is_scattered(site)) {
    traffic += warps.traffic.of(site.form, access.space, next->addresses(site), next->lanes_at(site));
    ++requests;
  }
  access.actual = static_cast<double>(traffic.actual) / requests;
  access.ideal = static_cast<double>(traffic.ideal) / requests;
  access.lines = static_cast<double>(count_pieces(access, line_bytes));
  if (slice.code[site.at].opcode_class != ir::OpcodeClass::atomic) return;
  access.lanes_per_address = std::popcount(access.lanes) / static_cast<double>(count_pieces(access, access.bytes));
  const Lanes of_second = warps.second().addresses(site);
  for_each_lane(warps.count() == 1 ? 0 : warps.second().lanes_at(site),
                [&](uint32_t lane) { access.warps_share_addresses |= of_second[lane] == access.address(); });
}

void take_measurement(const profile::Instruction& instruction, const profile::Access& seen, Access& access) {
  const auto kind = access.space == Space::shared  ? profile::shared_wavefronts
                    : access.space == Space::local ? profile::local_sectors
                                                   : profile::global_sectors;
  const std::optional<profile::Traffic>& traffic = seen.traffic.at(kind);
  if (!traffic || !instruction.counts || instruction.counts->warps == 0) return;
  const double expected_excess = access.known ? access.excess() : 0;
  const double expected_sectors = access.actual;
  access.measured = true;
  if (kind == profile::global_sectors) access.array = seen.array;
  access.actual = static_cast<double>(traffic->actual) / static_cast<double>(instruction.counts->warps);
  access.ideal = static_cast<double>(traffic->ideal) / static_cast<double>(instruction.counts->warps);
  if (seen.lane_stride) access.lane_stride = static_cast<int32_t>(*seen.lane_stride);
  access.lanes_per_address = seen.lanes_per_address.value_or(1);
  if (seen.table_bytes) access.table_bytes = std::min<uint64_t>(*seen.table_bytes, UINT32_MAX);
  if (std::abs(access.excess() - expected_excess) < 0.3 * access.excess()) {
    access.lines *= access.actual / expected_sectors;
    return;
  }
  access.known = access.known && access.excess() < expected_excess;
  const double stride = std::clamp<double>(std::abs(seen.lane_stride.value_or(0)), sector_bytes, line_bytes);
  access.lines = seen.lane_stride ? access.actual * stride / line_bytes
                                  : std::max(access.actual / 4, access.actual - access.ideal);
}

}  // namespace

uint32_t Access::address() const { return addresses.at(lanes == 0 ? 0 : std::countr_zero(lanes)); }

uint32_t Access::span() const {
  if (!known && table_bytes) return *table_bytes;
  int32_t lowest = 0;
  int32_t highest = 0;
  for_each_lane(lanes, [&](uint32_t lane) {
    lowest = std::min<int32_t>(lowest, addresses[lane] - address());
    highest = std::max<int32_t>(highest, addresses[lane] - address());
  });
  return static_cast<uint32_t>(highest) - static_cast<uint32_t>(lowest) + bytes;
}

std::optional<int32_t> Access::distance_from(const Access& other) const {
  const LaneMask both = lanes & other.lanes;
  if (both == 0 || space != other.space || base != other.base) return std::nullopt;
  const uint32_t distance = addresses[std::countr_zero(both)] - other.addresses[std::countr_zero(both)];
  bool same = true;
  for_each_lane(both, [&](uint32_t lane) { same &= addresses[lane] - other.addresses[lane] == distance; });
  return same ? std::optional<int32_t>(distance) : std::nullopt;
}

std::vector<Access> find_accesses(const Slice& slice, const Warps& warps, const Workload& workload,
                                  const Launch& launch) {
  std::vector<Access> accesses;
  accesses.reserve(slice.sites.size());
  for (const Site& site : slice.sites) {
    const profile::Instruction& instruction = slice.code.kernel.listing.instructions[site.at];
    const profile::Access* seen = profile::entry_at(slice.code.kernel.measured.accesses, instruction.offset);
    Access& access = accesses.emplace_back(predict(slice, warps, site, seen));
    expect_traffic(slice, warps, site, access);
    if (seen != nullptr) take_measurement(instruction, *seen, access);
  }
  estimate_reuse(slice, warps, workload, launch, accesses);
  return accesses;
}

}  // namespace warpsight::analysis
