#include "collect/agent/common/schedule.h"

#include <bit>
#include <utility>

#include "collect/agent/common/mixing.h"

namespace warpsight::agent {
namespace {

// Each probe drains the GPU once, so a function whose launches never repeat gets only so many, and a few more each
// time that their number doubles.
constexpr uint64_t first_probes = 48;
constexpr uint64_t probes_for_each_doubling = 4;
// A solver's or a search's steps can all differ, in ways that show only in their times.
constexpr uint64_t launches_taken_one_by_one = 32;
constexpr uint64_t launches_that_show_a_loop = 6;
// Each look for an idle GPU flushes CUPTI's records, which takes half a millisecond.
constexpr uint64_t free_misses = 32;
constexpr uint64_t uncounted_percent_that_matters = 10;
constexpr uint64_t unsampled_percent_that_matters = 30;
constexpr size_t most_echoes_at_once = 32;

uint64_t key_of(const profile::Shape& shape, uint64_t scalars) {
  uint64_t key = mixed(scalars, shape.dynamic_shared_bytes);
  for (size_t axis = 0; axis < shape.grid.size(); ++axis)
    key = mixed(key, uint64_t{shape.grid.at(axis)} << 32 | shape.block.at(axis));
  return key;
}

}  // namespace

std::shared_ptr<Series> Schedule::series_of(const profile::Shape& shape, uint64_t scalars,
                                            const wire::Blob* arguments) {
  const uint64_t key = key_of(shape, scalars);
  const std::lock_guard hold(mutex_);
  for (size_t at = 0; at < places_.size(); ++at) {
    if (places_[at].key != key || series_[at]->shape != shape || series_[at]->has_arguments != (arguments != nullptr))
      continue;
    places_[at].last_use = ++uses_;
    return series_[at];
  }
  auto series = std::make_shared<Series>(++series_so_far_, shape, arguments);
  series_.resize(std::min<size_t>(series_.size() + 1, most_series));
  places_.resize(series_.size());
  const auto oldest = std::ranges::min_element(places_, {}, &Place::last_use);
  *oldest = {key, ++uses_};
  return series_[oldest - places_.begin()] = std::move(series);
}

void Schedule::rehash(const std::function<uint64_t(const wire::Blob&)>& hash_of_scalars) {
  const std::lock_guard hold(mutex_);
  for (size_t at = 0; at < places_.size(); ++at) {
    const Series& series = *series_[at];
    if (series.has_arguments) places_[at].key = key_of(series.shape, hash_of_scalars(series.arguments));
  }
}

Schedule::Need Schedule::on_launch(Series& series, uint64_t launches) {
  const std::lock_guard hold(mutex_);
  Need need{.is_new = series.launches_ == 0, .has_none = probes_ == 0};
  series.launches_ += launches;
  launches_ += launches;
  if (series.all_are_counted_ || series.launches_ < series.rests_until_ || launches_ < rests_until_) return need;
  const bool is_like_last =
      profile::have_like_shapes(series.shape, std::exchange(last_shape_, series.shape), profile::spread_in_the_agent);
  like_shapes_in_a_row_ = is_like_last ? like_shapes_in_a_row_ + 1 : 1;
  const bool is_due_again = series.next_probed_ != 0 && series.launches_ >= series.next_probed_;
  if (!is_due_again && probes_ >= first_probes + probes_for_each_doubling * std::bit_width(launches_)) return need;
  const bool is_uncounted = series.next_probed_ == 0 && !need.is_new && may_be_new_work(series);
  // Without waiting for the GPU, a program can make all of its launches before the first time comes in.
  const bool may_be_a_loop = need.has_none && like_shapes_in_a_row_ >= launches_that_show_a_loop;
  const bool grows = is_growing_ && series.shape == last_probed_.shape;
  need.may_be_probed = is_due_again || is_uncounted || may_be_a_loop ||
                       (!awaits_probed_time_ && (grows || may_hold_missed_time(series)));
  need.wants_counts =
      need.may_be_probed || launches_ <= launches_taken_one_by_one || (need.is_new && series_so_far_ <= most_series);
  return need;
}

bool Schedule::may_be_new_work(const Series& series) const {
  if (series.untouched_ns_ != 0) return !has_counts({series.shape, series.untouched_ns_});
  // So many series mean a step's number, or the unset bytes of a struct. One more is no reason to hurry.
  return series_so_far_ <= most_series || std::ranges::none_of(tallies_, [&](const Tally& tally) {
           return tally.has_counts &&
                  profile::have_like_shapes(series.shape, tally.shape, profile::spread_in_the_agent);
         });
}

// A series whose time is known answers only for itself: a library's GEMMs of all sizes have one shape.
bool Schedule::may_hold_missed_time(const Series& series) const {
  const bool is_known = series.untouched_ns_ != 0 || series.next_probed_ != 0;
  uint64_t missed_ns = 0;
  for (const Tally& tally : tallies_) {
    if (tally.has_counts || (is_known && tally.example.get() != &series)) continue;
    if (profile::have_like_shapes(series.shape, tally.shape, profile::spread_in_a_class)) missed_ns += tally.total_ns;
  }
  return missed_ns != 0 && 100 * missed_ns >= uncounted_percent_that_matters * total_ns_;
}

void Schedule::on_probed(Series& series) {
  const std::lock_guard hold(mutex_);
  ++probes_;
  awaits_probed_time_ = true;
  series.next_probed_ = std::max<uint64_t>(series.launches_, 1) * spacing;
}

void Schedule::on_echoed(Series& series, bool is_of_all_in_series) {
  const std::lock_guard hold(mutex_);
  ++probes_;
  series.next_probed_ = std::max<uint64_t>(series.launches_, 1) * spacing;
  series.all_are_counted_ = is_of_all_in_series;
  note_counts({series.shape, series.untouched_ns_});
  for (Tally& tally : tallies_) tally.has_counts |= tally.example->all_are_counted_;
}

void Schedule::on_declined(Series* series) {
  const std::lock_guard hold(mutex_);
  if (launches_ <= launches_taken_one_by_one) return;
  if (series == nullptr) {
    rests_until_ = launches_ + launches_ / 2;
  } else {
    series->rests_until_ = series->launches_ + series->launches_ / 2;
  }
}

void Schedule::on_missed() {
  const std::lock_guard hold(mutex_);
  if (++misses_ > free_misses) rests_until_ = launches_ + launches_ / 8;
}

void Schedule::on_twin_loaded() {
  const std::lock_guard hold(mutex_);
  misses_ = rests_until_ = 0;
}

bool Schedule::has_counts(const Kind& kind) const {
  return std::ranges::any_of(counted_,
                             [&](const Kind& one) { return one.is_like(kind, profile::spread_in_the_agent); });
}

void Schedule::note_counts(const Kind& kind) {
  counted_.push_back(kind);
  for (Tally& tally : tallies_) tally.has_counts |= tally.is_like(kind, profile::spread_in_the_agent);
  if (counted_.size() > most_tallies) counted_.erase(counted_.begin());
}

Schedule::Tally& Schedule::tally_of(const Kind& kind) {
  for (Tally& tally : tallies_) {
    if (tally.is_like(kind, profile::spread_in_the_agent)) return tally;
  }
  const Tally tally{kind, 0, has_counts(kind)};
  if (tallies_.size() < most_tallies) return tallies_.emplace_back(tally);
  return *std::ranges::min_element(tallies_, {}, &Tally::total_ns) = tally;
}

bool Schedule::on_timed(const std::shared_ptr<Series>& series, const TimedLaunch& launch) {
  const std::lock_guard hold(mutex_);
  total_ns_ += launch.ns;
  ++timed_launches_;
  series->cluster_ = launch.cluster;
  if (launch.probed) {
    on_probed_time(*series, launch.ns);
  } else {
    series->untouched_ns_ = launch.ns;
    Tally& tally = tally_of({series->shape, launch.ns});
    tally.total_ns += launch.ns;
    tally.example = series;
    tally.has_counts |= series->all_are_counted_;
    const bool lacks_stalls = !tally.has_stalls && !launch.sampled && tally.total_ns > launch.ns &&
                              100 * tally.total_ns >= unsampled_percent_that_matters * total_ns_;
    if (lacks_stalls) needs_stalls_ = true;
    tally.has_stalls |= launch.sampled || lacks_stalls;
  }
  longest_ns_ = std::max(longest_ns_, launch.ns);
  return !std::exchange(series->was_timed_, true) && series->id <= most_series;
}

// Probes slow a launch by an unknown amount. It stands for the untouched ones of its series that may have been the
// same work or, if it took as long as the probed one before it, for the nearest of any series.
void Schedule::on_probed_time(const Series& series, uint64_t ns) {
  const Kind probed{series.shape, ns};
  const bool repeats = probed.is_like(std::exchange(last_probed_, probed), profile::spread_in_the_agent);
  const bool is_as_before = series.untouched_ns_ != 0 && profile::may_be_its_probed_time(ns, series.untouched_ns_);
  awaits_probed_time_ = false;
  is_growing_ = !is_as_before && longest_ns_ != 0 && ns > longest_ns_ &&
                !profile::have_like_times(ns, longest_ns_, profile::spread_in_a_class);
  note_counts(probed);
  if (is_as_before) return note_counts({series.shape, series.untouched_ns_});
  const Tally* nearest = nullptr;
  for (const Tally& tally : tallies_) {
    if (repeats && profile::have_like_shapes(series.shape, tally.shape, profile::spread_in_a_class) &&
        profile::may_be_its_probed_time(ns, tally.ns) && (nearest == nullptr || tally.total_ns > nearest->total_ns))
      nearest = &tally;
  }
  if (nearest != nullptr) note_counts(*nearest);
}

Schedule::Latest Schedule::latest_of(const Series& series) {
  const std::lock_guard hold(mutex_);
  return {series.untouched_ns_, series.cluster_,
          !series.all_are_counted_ && !has_counts({series.shape, series.untouched_ns_})};
}

std::vector<std::shared_ptr<Series>> Schedule::uncounted() {
  const std::lock_guard hold(mutex_);
  std::ranges::stable_sort(tallies_, std::greater(), &Tally::total_ns);
  std::vector<std::shared_ptr<Series>> examples;
  for (const Tally& tally : tallies_) {
    const bool matters = tallies_.size() <= most_echoes_at_once || 100 * tally.total_ns >= total_ns_;
    if (!tally.has_counts && matters && tally.example->has_arguments && examples.size() < most_echoes_at_once &&
        std::ranges::count(examples, tally.example) == 0)
      examples.push_back(tally.example);
  }
  return examples;
}

uint64_t Schedule::launches() {
  const std::lock_guard hold(mutex_);
  return launches_;
}

uint64_t Schedule::total_ns() {
  const std::lock_guard hold(mutex_);
  return total_ns_;
}

uint64_t Schedule::expected_total_ns() {
  const std::lock_guard hold(mutex_);
  return timed_launches_ == 0 ? 0 : std::max(total_ns_, total_ns_ / timed_launches_ * launches_);
}

bool Schedule::take_need_for_stalls() { return needs_stalls_ && needs_stalls_.exchange(false); }

}  // namespace warpsight::agent
