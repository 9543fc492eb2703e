#include "analysis/program/claim.h"

#include "base/figures.h"

namespace warpsight::analysis {

uint32_t heaviest_caller(const Events& events, const std::map<uint32_t, double>& weights) {
  std::map<uint32_t, double> lines;
  for (const auto& [caller, weight] : weights) lines[events.line_of(caller)] += weight;
  const auto heaviest = std::ranges::max_element(weights, {}, [&](const auto& one) {
    return std::tuple(events.frame_of(one.first) != nullptr, lines[events.line_of(one.first)], one.second);
  });
  return heaviest == weights.end() ? 0 : heaviest->first;
}

std::optional<uint32_t> wait_after(const Events& events, uint32_t call) {
  const bool has_one = call + 1 < events.calls.size() && events.calls[call + 1].kind == profile::CallKind::wait &&
                       events.line_of(events.calls[call + 1].caller) == events.line_of(events.calls[call].caller);
  return has_one ? std::optional(call + 1) : std::nullopt;
}

std::string time_in_words(double ns) {
  return ns < 999'500   ? significant(ns / 1e3, 3) + " us"
         : ns < 999.5e6 ? significant(ns / 1e6, 3) + " ms"
                        : significant(ns / 1e9, 3) + " s";
}

std::string bytes_in_words(double bytes) {
  return bytes < 999'500   ? significant(bytes / 1e3, 3) + " kB"
         : bytes < 999.5e6 ? significant(bytes / 1e6, 3) + " MB"
                           : significant(bytes / 1e9, 3) + " GB";
}

}  // namespace warpsight::analysis
