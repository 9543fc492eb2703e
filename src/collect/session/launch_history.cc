#include "collect/session/launch_history.h"

#include <utility>

namespace warpsight::session {

void LaunchHistory::add(const wire::Launch& launch, const wire::LaunchKind& kind, std::optional<uint64_t> ns,
                        bool sampled, size_t most_in_order) {
  SeriesKey key{
      {launch.grid, launch.block, launch.dynamic_shared_bytes}, kind.series, launch.device, kind.multiprocessors};
  if (series.size() >= most_series && !launch.probed && !series.contains(key)) key.series = 0;
  if (series.size() >= 2 * most_series && !series.contains(key)) key.series = 0;
  auto& [kept_key, own] = *series.try_emplace(key).first;
  own.static_shared_bytes = launch.static_shared_bytes;
  if (!launch.probed || own.carveout_bytes == 0) own.carveout_bytes = kind.carveout_bytes;
  const LaunchOf one{&kept_key, ns.value_or(0), launch.probed};
  const uint64_t number = launches_++;
  if (number < most_in_order) first_launches.push_back(one);
  if (!ns) {
    ++own.untimed;
    return;
  }
  (launch.probed ? own.probed : own.untouched).add(*ns, sampled);
  if (!launch.probed) {
    if (last_reading_) readings[*std::exchange(last_reading_, std::nullopt)].after = one;
    last_untouched_ = one;
    return;
  }
  ReadLaunches& read = readings[kind.reading];
  if (read.count++ == 0) read.before = std::exchange(last_untouched_, std::nullopt);
  last_reading_ = kind.reading;
  if (read.numbers.size() < ReadLaunches::most_kept) read.numbers.push_back(number);
  if (read.times.size() > ReadLaunches::most_kept) return;
  auto& [shortest, longest] = read.times.try_emplace(&kept_key, *ns, *ns).first->second;
  shortest = std::min(shortest, *ns);
  longest = std::max(longest, *ns);
}

}  // namespace warpsight::session
