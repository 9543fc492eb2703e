#include "collect/agent/common/replay_pattern.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "profile/likeness.h"

namespace warpsight::agent {
namespace {

constexpr uint32_t alike_replays_needed = 8;
constexpr double most_like_ratio = 1.15;
constexpr double jitter_ns = 3000;

bool is_hardly_above(uint64_t ns, uint64_t limit_ns) {
  return static_cast<double>(ns) <= most_like_ratio * static_cast<double>(limit_ns) + jitter_ns;
}

bool are_alike(uint64_t one_ns, uint64_t other_ns) {
  return profile::are_within(static_cast<double>(one_ns), static_cast<double>(other_ns), most_like_ratio, jitter_ns);
}

uint64_t scaled(uint64_t ns, uint64_t to, uint64_t from) {
  return from == 0 ? 0 : std::llround(static_cast<double>(ns) * static_cast<double>(to) / static_cast<double>(from));
}

}  // namespace

bool ReplayPattern::learn(const std::vector<Interval>& parts) {
  std::vector<size_t> by_start(parts.size());
  std::iota(by_start.begin(), by_start.end(), 0);
  std::ranges::sort(by_start, {}, [&](size_t part) { return parts[part].start_ns; });
  const uint64_t first_ns = parts[by_start.front()].start_ns;
  uint64_t reached_ns = first_ns;
  uint64_t idle_ns = 0;
  std::vector<std::pair<Moment, Moment>> learned(parts.size());
  for (const size_t part : by_start) {
    const auto [start_ns, end_ns] = parts[part];
    idle_ns += std::max(start_ns, reached_ns) - reached_ns;
    reached_ns = std::max(reached_ns, end_ns);
    learned[part] = {{start_ns - first_ns - idle_ns, idle_ns}, {end_ns - first_ns - idle_ns, idle_ns}};
  }
  // Time may move from one kernel to another while their sum stays, so each is compared.
  uint64_t shorter_ns = 0;
  uint64_t longer_ns = 0;
  const bool has_as_many = latest_lengths_ns_.size() == parts.size();
  latest_lengths_ns_.resize(parts.size());
  for (size_t part = 0; part < parts.size(); ++part) {
    shorter_ns += std::min(parts[part].ns(), latest_lengths_ns_[part]);
    longer_ns += std::max(parts[part].ns(), latest_lengths_ns_[part]);
    latest_lengths_ns_[part] = parts[part].ns();
  }
  const bool is_alike = has_as_many && is_hardly_above(longer_ns, shorter_ns);
  alike_in_a_row_ = is_alike ? std::min(alike_in_a_row_ + 1, alike_replays_needed) : 1;
  if (!is_alike && !parts_.empty()) return false;
  parts_ = std::move(learned);
  end_ = {reached_ns - first_ns - idle_ns, idle_ns};
  return true;
}

std::vector<Interval> ReplayPattern::divide(Interval whole) {
  const uint64_t span_ns = end_.busy_ns + end_.idle_ns;
  const bool fits = is_hardly_above(end_.busy_ns, whole.ns()) && is_hardly_above(whole.ns(), span_ns);
  if (!fits || (last_whole_ns_ != 0 && !are_alike(whole.ns(), last_whole_ns_))) alike_in_a_row_ = 0;
  last_whole_ns_ = alike_in_a_row_ == 0 ? 0 : whole.ns();
  const uint64_t busy_ns =
      whole.ns() > span_ns ? scaled(end_.busy_ns, whole.ns(), span_ns) : std::min(end_.busy_ns, whole.ns());
  const auto place = [&](Moment moment) {
    return whole.start_ns + scaled(moment.busy_ns, busy_ns, end_.busy_ns) +
           scaled(moment.idle_ns, whole.ns() - busy_ns, end_.idle_ns);
  };
  std::vector<Interval> parts(parts_.size());
  std::ranges::transform(parts_, parts.begin(),
                         [&](const auto& part) { return Interval{place(part.first), place(part.second)}; });
  return parts;
}

bool ReplayPattern::is_steady() const { return alike_in_a_row_ >= alike_replays_needed; }

}  // namespace warpsight::agent
