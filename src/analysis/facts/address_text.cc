// Addresses in words, for accesses.h.
#include "analysis/facts/accesses.h"

namespace warpsight::analysis {
namespace {

std::string name_of_word(uint32_t offset, const LaunchConstants& constants) {
  const std::optional<uint32_t> parameter = constants.parameter_at(offset);
  if (!parameter) return "an argument";
  const uint32_t inside = offset - constants.parameter_offsets[*parameter];
  return constants.size_of_parameter_at(offset) <= 8 ? fmt::format("arg{}", *parameter + 1)
                                                     : fmt::format("arg{}@{}", *parameter + 1, inside);
}

}  // namespace

std::string describe_base(Base base, const LaunchConstants& constants) {
  switch (base.kind) {
    case Base::Kind::parameter: return name_of_word(base.id, constants);
    case Base::Kind::variable: return "a __device__ variable";
    case Base::Kind::loaded: return "a loaded pointer";
    case Base::Kind::stack: return "the stack";
    default: return "a pointer";
  }
}

std::string describe_distance(int32_t bytes, const Access& access, const LaunchConstants& constants) {
  constexpr uint32_t most_words = 41;  // after which the stand-ins repeat
  constexpr int32_t least_stand_in = 2048;
  if ((access.origins & (origin::argument | origin::opaque)) == 0 || std::abs(bytes) < least_stand_in)
    return std::to_string(bytes);
  std::string factors;
  const uint32_t end = constants.parameter_offsets.empty() ? 0 : constants.parameter_offsets.back();
  for (uint32_t offset = constants.parameters; offset < std::min(end, constants.parameters + 4 * most_words);
       offset += 4) {
    const auto value = static_cast<int32_t>(stand_in(constants, offset));
    for (; value != 0 && bytes % value == 0; bytes /= value) factors += "*" + name_of_word(offset, constants);
  }
  if (bytes % static_cast<int32_t>(stand_in_grid) == 0) {
    factors += "*gridDim";
    bytes /= static_cast<int32_t>(stand_in_grid);
  }
  // No size that a person chose has a large odd part.
  const bool is_plain = std::abs(bytes / (bytes & -bytes)) < 67;
  if (!is_plain) return std::string(unknown_distance);
  return bytes == 1 && !factors.empty() ? factors.substr(1) : std::to_string(bytes) + factors;
}

std::string describe_address(const Access& access, const LaunchConstants& constants) {
  std::string text = access.space == sass::Space::shared ? "shared" : describe_base(access.base, constants);
  if (!access.known) return text + " + data";
  const auto add_term = [&](int32_t step, std::string_view index) {
    if (step != 0) text += fmt::format(" + {}*{}", describe_distance(step, access, constants), index);
  };
  constexpr std::array names = {"threadIdx.x", "threadIdx.y", "threadIdx.z", "blockIdx.x", "blockIdx.y", "blockIdx.z"};
  if (!access.affine) text += " + f(threadIdx, blockIdx)";
  for (size_t index = 0; access.affine && index < names.size(); ++index)
    add_term(access.per_index.at(index), names.at(index));
  for (size_t depth = access.per_trip.size(); const int32_t step : access.per_trip)
    add_term(step, access.per_trip.size() == 1 ? "trip" : fmt::format("trip{}", depth--));
  return text;
}

}  // namespace warpsight::analysis
