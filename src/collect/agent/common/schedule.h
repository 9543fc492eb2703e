// Which launches of one function need counts.
//
// Before a launch, all that is known of it is its shape and its scalar arguments. Those that agree in both are a
// series, and each series is counted once. Afterwards its time comes in, and launches of like shape and time are
// tallied together. That shows the work that the arguments did not: a tally with much of the time and no counts asks
// for more probes, and many series in one tally need only one.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>

#include "collect/agent/common/brief_lock.h"
#include "collect/wire/messages.h"

namespace warpsight::agent {

class Series {
 public:
  Series(uint32_t number, const profile::Shape& its_shape, const wire::Blob* first_arguments)
      : id(number),
        shape(its_shape),
        has_arguments(first_arguments != nullptr),
        arguments(has_arguments ? *first_arguments : wire::Blob()) {}

  const uint32_t id;
  const profile::Shape shape;
  const bool has_arguments;
  const wire::Blob arguments;  // of its first launch

 private:
  friend class Schedule;

  uint64_t launches_ = 0;
  uint64_t next_probed_ = 0;  // 0 until it has been
  uint64_t rests_until_ = 0;
  bool was_timed_ = false;
  bool all_are_counted_ = false;
  uint64_t untouched_ns_ = 0;  // of its latest such launch
  std::array<uint32_t, 3> cluster_{};
};

// One launch, as CUPTI timed it.
struct TimedLaunch {
  uint64_t ns = 0;
  bool probed = false;
  bool sampled = false;
  std::array<uint32_t, 3> cluster{};
};

// Safe for concurrent use, and under any other lock: it calls nothing.
class Schedule {
 public:
  static constexpr size_t most_series = 64;
  static constexpr size_t most_tallies = 128;
  static constexpr uint64_t spacing = 32;

  // What a launch can do for the counts.
  struct Need {
    bool is_new = false;         // it is the first of its series
    bool wants_counts = false;   // if they can be had without losing its time
    bool may_be_probed = false;  // other launches give the time, or nothing else would ever give the counts
    bool has_none = false;       // of any launch

    // Where the time of a series' first launch is given up.
    bool is_due_eagerly() const { return may_be_probed || (is_new && wants_counts); }
  };

  // `arguments` is null if they are not known.
  std::shared_ptr<Series> series_of(const profile::Shape& shape, uint64_t scalars, const wire::Blob* arguments);
  void rehash(const std::function<uint64_t(const wire::Blob&)>& hash_of_scalars);

  // Counts so many more launches, and tells of the last. A need lasts until one of the next three calls.
  Need on_launch(Series& series, uint64_t launches = 1);
  void on_probed(Series& series);
  void on_echoed(Series& series, bool is_of_all_in_series);
  // The need was not worth meeting: that of a series or, for null, of any. It comes back after half as many launches
  // again.
  void on_declined(Series* series);
  // The twin could not take the launch, for want of an idle GPU. Tries then grow ever rarer, until a twin is loaded.
  void on_missed();
  void on_twin_loaded();
  // True for the first launch of each of the first few series.
  bool on_timed(const std::shared_ptr<Series>& series, const TimedLaunch& launch);

  struct Latest {
    uint64_t ns = 0;  // 0 if no untouched launch of the series has been timed
    std::array<uint32_t, 3> cluster{};
    bool lacks_counts = false;
  };
  Latest latest_of(const Series& series);
  // One series of each tally that has some of the time and no counts, the longest first.
  std::vector<std::shared_ptr<Series>> uncounted();
  uint64_t launches();
  uint64_t total_ns();
  // With the launches that have not ended, each taken as the mean of those that have.
  uint64_t expected_total_ns();
  // True once for each tally that has come to hold much of the time, and none of whose launches was sampled for stalls.
  bool take_need_for_stalls();

  // That its kernel may wait for another is learnt with its twin, when launches may be under way already.
  std::atomic<bool> polls = false;

 private:
  struct Kind {
    profile::Shape shape;
    uint64_t ns = 0;

    bool is_like(const Kind& other, double ratio) const {
      return profile::have_like_times(ns, other.ns, ratio) && profile::have_like_shapes(shape, other.shape, ratio);
    }
  };
  struct Tally : Kind {
    uint64_t total_ns = 0;
    bool has_counts = false;
    bool has_stalls = false;
    std::shared_ptr<Series> example;
  };

  // Between two launches a framework's own work empties the caches, so the search must not visit each series.
  struct Place {
    uint64_t key = 0;
    uint64_t last_use = 0;
  };

  Tally& tally_of(const Kind& kind);
  bool has_counts(const Kind& kind) const;
  void note_counts(const Kind& kind);
  void on_probed_time(const Series& series, uint64_t ns);
  bool may_be_new_work(const Series& series) const;
  bool may_hold_missed_time(const Series& series) const;

  BriefLock mutex_;
  std::vector<std::shared_ptr<Series>> series_;
  std::vector<Place> places_;  // one for each of those
  uint64_t uses_ = 0;
  uint32_t series_so_far_ = 0;
  std::vector<Tally> tallies_;
  std::vector<Kind> counted_;
  uint64_t launches_ = 0;
  profile::Shape last_shape_;
  uint64_t like_shapes_in_a_row_ = 0;
  uint64_t total_ns_ = 0;
  uint64_t timed_launches_ = 0;
  uint64_t probes_ = 0;
  uint64_t misses_ = 0;
  uint64_t rests_until_ = 0;
  bool awaits_probed_time_ = false;
  Kind last_probed_;
  uint64_t longest_ns_ = 0;
  bool is_growing_ = false;  // the last probed launch was far the longest yet
  std::atomic<bool> needs_stalls_ = false;
};

}  // namespace warpsight::agent
