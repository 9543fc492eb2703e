// A picture is only ever of the predicted addresses, and only if it has just as many sectors or passes as the figure
// beside it. So there is none of a measured mean such as 4.6, or of a prediction that the measurement contradicts.
#include "formats/html/requests.h"

#include <bit>

#include "profile/rollup.h"

namespace warpsight::formats {
namespace pictures {
namespace {

using device::warp_size;
using profile::Prediction;

constexpr uint32_t sector_bytes = 32;
constexpr uint32_t bank_bytes = 4;
constexpr uint32_t banks = 32;
constexpr double half_of_a_last_digit = 0.05;

// Each is its number, a bit for each lane that touches it, and a bit for each byte that is wanted.
Json of_sectors(const Prediction& prediction) {
  std::map<uint32_t, std::array<uint32_t, 2>> sectors;
  for (uint32_t lane = 0; lane < prediction.lane_addresses.size(); ++lane) {
    const std::optional<uint32_t>& address = prediction.lane_addresses[lane];
    for (uint32_t byte = 0; address && byte < prediction.bytes; ++byte) {
      auto& [lanes, wanted] = sectors[(*address + byte) / sector_bytes];
      lanes |= 1U << lane;
      wanted |= 1U << (*address + byte) % sector_bytes;
    }
  }
  if (sectors.empty() || sectors.size() != prediction.actual) return {};
  Json picture = {{"bytes", prediction.bytes}};
  double wanted_bytes = 0;
  for (const auto& [number, bits] : sectors) {
    picture["sectors"].push_back({number, bits[0], bits[1]});
    wanted_bytes += std::popcount(bits[1]);
  }
  for (const std::optional<uint32_t>& address : prediction.lane_addresses)
    picture["addresses"].push_back(address ? int64_t{*address} : -1);
  picture["wanted"] = wanted_bytes / static_cast<double>(sectors.size() * sector_bytes);
  return picture;
}

// Each word is its bank, its pass, how many of its bank went before it, and a bit for each lane that wants it.
Json served_in_groups(const Prediction& prediction, uint32_t group, bool takes_turns) {
  Json words = Json::array();
  uint32_t passes = 0;
  for (uint32_t first = 0; first < prediction.lane_addresses.size(); first += group) {
    std::map<std::pair<uint32_t, uint32_t>, uint32_t> askers;
    for (uint32_t lane = first; lane < std::min<size_t>(first + group, prediction.lane_addresses.size()); ++lane) {
      const std::optional<uint32_t>& address = prediction.lane_addresses[lane];
      for (uint32_t byte = 0; address && byte < prediction.bytes; byte += bank_bytes)
        askers[{(*address + byte) / bank_bytes, takes_turns ? lane : 0}] |= 1U << lane;
    }
    std::array<uint32_t, banks> depths{};
    for (const auto& [word, lanes] : askers) {
      const uint32_t depth = depths.at(word.first % banks)++;
      words.push_back({word.first % banks, passes + depth, depth, lanes});
    }
    passes += std::ranges::max(depths);
  }
  return passes != 0 && passes == prediction.actual ? Json{{"words", std::move(words)}, {"passes", passes}} : Json();
}

// A wide access goes half or a quarter of the warp at a time, two such groups can join, and atomics share no word.
Json of_banks(const Prediction& prediction) {
  const uint32_t group = std::clamp(banks * bank_bytes / std::max(prediction.bytes, 1U), 1U, warp_size);
  for (const auto& [lanes, takes_turns] : {std::pair(group, false), {2 * group, false}, {group, true}}) {
    if (Json picture = served_in_groups(prediction, lanes, takes_turns); !picture.is_null()) return picture;
  }
  return {};
}

// Null unless it was.
Json as_measured(const profile::Instruction& instruction, const profile::Access* access) {
  if (access == nullptr || !instruction.counts || instruction.counts->warps == 0) return {};
  const auto* traffic = std::ranges::find_if(access->traffic, [](auto& one) { return one && one->actual != 0; });
  if (traffic == access->traffic.end()) return {};
  const auto requests = static_cast<double>(instruction.counts->warps);
  const auto [actual, ideal] = traffic->value();
  return {{"actual", std::round(10 * static_cast<double>(actual) / requests) / 10},
          {"ideal", std::round(10 * static_cast<double>(ideal) / requests) / 10},
          {"shared", traffic - access->traffic.begin() == profile::shared_wavefronts},
          {"measured", true}};
}

}  // namespace
}  // namespace pictures

PageRequests html_requests(const profile::Kernel& kernel) {
  PageRequests requests;
  std::map<std::tuple<bool, uint32_t, uint32_t, std::vector<std::optional<uint32_t>>>, std::optional<size_t>> numbers;
  for (const profile::Instruction& one : kernel.listing.instructions) {
    const profile::Prediction* prediction =
        kernel.advice ? profile::entry_at(kernel.advice->predictions, one.offset) : nullptr;
    Json request = pictures::as_measured(one, profile::entry_at(kernel.measured.accesses, one.offset));
    if (prediction != nullptr) {
      if (request.is_null())
        request = {{"actual", prediction->actual}, {"ideal", prediction->ideal}, {"shared", prediction->is_shared}};
      request.update({{"predicted", prediction->actual}, {"address", prediction->address}});
      if (!prediction->depends_on.empty()) request["depends_on"] = prediction->depends_on;
    }
    if (prediction != nullptr && request["shared"] == prediction->is_shared &&
        std::abs(request["actual"].get<double>() - prediction->actual) < pictures::half_of_a_last_digit) {
      const auto [number, is_new] = numbers.try_emplace(
          {prediction->is_shared, prediction->bytes, prediction->actual, prediction->lane_addresses});
      Json picture;
      if (is_new) picture = prediction->is_shared ? pictures::of_banks(*prediction) : pictures::of_sectors(*prediction);
      if (!picture.is_null()) {
        number->second = requests.pictures.size();
        requests.pictures.push_back(std::move(picture));
      }
      set_if_known(request, "picture", number->second);
    }
    if (!request.is_null()) requests.by_offset[one.offset] = std::move(request);
  }
  return requests;
}

}  // namespace warpsight::formats
