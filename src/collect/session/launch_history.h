// What tells one function's launches apart, and which of them each reading of its twin covers.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "collect/session/durations.h"
#include "collect/wire/messages.h"
#include "profile/profile.h"

namespace warpsight::session {

// Launches that agree in all that was known before they ran.
struct SeriesKey {
  profile::Shape shape;
  uint32_t series = 0;
  uint32_t device = 0;
  uint32_t multiprocessors = 0;

  friend auto operator<=>(const SeriesKey&, const SeriesKey&) = default;
};

struct SeriesTimes {
  Durations untouched;
  Durations probed;
  uint64_t untimed = 0;
  uint32_t static_shared_bytes = 0;
  uint32_t carveout_bytes = 0;
};

struct LaunchOf {
  const SeriesKey* key = nullptr;
  uint64_t ns = 0;
  bool probed = false;
};

// The probed launches whose counts were read together.
struct ReadLaunches {
  static constexpr size_t most_kept = 256;

  uint64_t count = 0;
  // The shortest and the longest of each series. Past the limit, no class can claim the counts.
  std::map<const SeriesKey*, std::pair<uint64_t, uint64_t>> times;
  std::vector<uint64_t> numbers;  // among the function's launches, from 0; of the first few
  // The untouched launches just before and after, if no other reading's came between.
  std::optional<LaunchOf> before;
  std::optional<LaunchOf> after;
};

class LaunchHistory {
 public:
  // Past so many, a new series is known only by its shape.
  static constexpr size_t most_series = 4096;

  LaunchHistory() = default;
  // Its keys are pointed to.
  LaunchHistory(LaunchHistory&&) = default;
  LaunchHistory& operator=(LaunchHistory&&) = default;

  // `ns` is absent if CUPTI could not time it.
  void add(const wire::Launch& launch, const wire::LaunchKind& kind, std::optional<uint64_t> ns, bool sampled,
           size_t most_in_order = SIZE_MAX);

  std::map<SeriesKey, SeriesTimes> series;
  std::map<uint32_t, ReadLaunches> readings;
  std::vector<LaunchOf> first_launches;  // by which a second run's are matched

 private:
  uint64_t launches_ = 0;
  std::optional<LaunchOf> last_untouched_;
  std::optional<uint32_t> last_reading_;
};

}  // namespace warpsight::session
