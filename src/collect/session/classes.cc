#include "collect/session/classes.h"

#include <cmath>
#include <deque>
#include <numeric>

namespace warpsight::session {
namespace {

using Bin = Durations::Bin;
using Times = std::span<const Bin>;

constexpr double usual_probed_ratio = 1.2;
// Where a series has several groups, a probed launch must be near to one.
constexpr double most_probed_ratio_among_groups = 1.8;
// Where all of many launches were alike, a probed one that took far longer is more likely slow than different.
constexpr size_t steady_launches = 8;
constexpr uint64_t most_probed_ratio_if_steady = 10;
// A launch that was interrupted, or that found the caches cold, is no class.
constexpr double outliers_share_of_launches = 0.05;
constexpr double outliers_share_of_time = 0.1;
constexpr double cold_ratio = 1.6;
constexpr double most_spread_of_like_work = 2;

struct Group {
  const SeriesKey* key = nullptr;
  const SeriesTimes* series = nullptr;
  uint64_t typical_ns = 0;
  uint64_t shortest_ns = 0;
  uint64_t longest_ns = 0;
  Durations untouched;
  Durations probed;
  uint64_t untimed = 0;
  double issued_in_a_launch = 0;  // 0 if it has no counts
  size_t class_index = 0;

  uint64_t launches() const { return untouched.all().launches + probed.all().launches + untimed; }
  uint64_t total_ns() const {
    const Bin& timed = (untouched.empty() ? probed : untouched).all();
    return timed.total_ns + (launches() - timed.launches) * typical_ns;
  }
};

Bin sum_of(Times times) {
  Bin sum;
  for (const Bin& bin : times) sum += bin;
  return sum;
}

uint64_t launches_in(Times times) { return sum_of(times).launches; }
uint64_t median_ns(Times sorted) { return time_at(sorted, launches_in(sorted) / 2); }

Times::iterator in_the_middle_of_the_time(Times sorted) {
  auto middle = sorted.begin();
  for (uint64_t passed = middle->total_ns, half = sum_of(sorted).total_ns / 2; passed < half;)
    passed += (++middle)->total_ns;
  return middle;
}

// Around the launch in the middle of the time, and then likewise on either side of that. `times` is sorted.
void cut_by_time(Times times, std::vector<Times>& pieces) {
  if (times.empty()) return;
  const auto middle = in_the_middle_of_the_time(times);
  const auto is_like = [&](const Bin& one) {
    return profile::have_like_times(one.ns(), middle->ns(), profile::spread_in_a_class);
  };
  const auto first = std::partition_point(times.begin(), middle, std::not_fn(is_like));
  const auto end = std::partition_point(middle, times.end(), is_like);
  pieces.emplace_back(first, end);
  cut_by_time({times.begin(), first}, pieces);
  cut_by_time({end, times.end()}, pieces);
}

bool is_outlier(Times piece, Times main, Times all) {
  const bool is_rare =
      static_cast<double>(launches_in(piece)) <= outliers_share_of_launches * static_cast<double>(launches_in(all));
  const bool is_cold = launches_in(piece) == 1 && launches_in(main) > 1 && piece[0].ns() > main.back().ns() &&
                       profile::are_within(piece[0].ns(), median_ns(main), cold_ratio, profile::cold_twin_ns);
  return is_cold || (is_rare && static_cast<double>(sum_of(piece).total_ns) <=
                                    outliers_share_of_time * static_cast<double>(sum_of(all).total_ns));
}

bool are_alike(const SeriesKey& one, uint64_t one_ns, const SeriesKey& other, uint64_t other_ns) {
  return one.multiprocessors == other.multiprocessors &&
         profile::have_like_times(one_ns, other_ns, profile::spread_in_a_class) &&
         profile::have_like_shapes(one.shape, other.shape, profile::spread_in_a_class);
}

double distance(double one_ns, double other_ns) { return std::abs(std::log((one_ns + 1) / (other_ns + 1))); }

class Classifier {
 public:
  Classifier(std::span<const FunctionRecord* const> timed, std::span<const FunctionRecord* const> counted)
      : timed_(timed), counted_(counted) {
    for (const FunctionRecord* record : timed) {
      for (const auto& [key, series] : record->history.series) group_untouched(*record, key, series);
      find_launches_between_like_ones(record->history);
      for (const auto& [key, series] : record->history.series) group_probed(key, series);
    }
  }

  // Every group that the source has a launch of. Empty if that is not known.
  std::set<Group*> groups_of(const CountSource& source) {
    if (source.echo != nullptr) return groups_of(*source.record, *source.echo);
    const auto found = source.record->history.readings.find(source.reading);
    if (found == source.record->history.readings.end()) return {};
    const ReadLaunches& read = found->second;
    if (std::ranges::count(timed_, source.record) == 0) return groups_in_first_run(*source.record, read);
    if (read.times.size() > ReadLaunches::most_kept) return {};
    std::set<Group*> groups;
    for (const auto& [key, times] : read.times)
      groups.insert({group_of({key, times.first, true}), group_of({key, times.second, true})});
    return groups;
  }

  // The members of each class, the one with most time first.
  std::vector<std::vector<const Group*>> join() {
    std::multimap<uint64_t, Group*, std::greater<>> by_time;
    for (Group& group : groups_) by_time.emplace(group.total_ns(), &group);
    std::vector<std::vector<const Group*>> classes;
    std::vector<double> issued;
    std::multimap<uint64_t, size_t> by_typical_time;
    for (const auto& [total_ns, group] : by_time) {
      group->class_index = classes.size();
      const double shortest =
          (static_cast<double>(group->typical_ns) - profile::jitter_ns) / profile::spread_in_a_class;
      for (auto near = by_typical_time.lower_bound(static_cast<uint64_t>(std::max(shortest, 0.0)));
           near != by_typical_time.end() &&
           (near->first < group->typical_ns ||
            profile::have_like_times(near->first, group->typical_ns, profile::spread_in_a_class));
           ++near) {
        const size_t index = near->second;
        const bool counts_differ =
            issued[index] != 0 && group->issued_in_a_launch != 0 &&
            !profile::are_within(issued[index], group->issued_in_a_launch, profile::spread_in_a_class);
        if (!counts_differ && are_alike(*classes[index].front()->key, near->first, *group->key, group->typical_ns))
          group->class_index = std::min(group->class_index, index);
      }
      if (group->class_index == classes.size()) {
        by_typical_time.emplace(group->typical_ns, classes.size());
        classes.emplace_back();
        issued.push_back(0);
      }
      classes[group->class_index].push_back(group);
      if (issued[group->class_index] == 0) issued[group->class_index] = group->issued_in_a_launch;
    }
    return classes;
  }

 private:
  Group& add_group(const SeriesKey& key, const SeriesTimes& series, Times piece) {
    Group& group = groups_.emplace_back(Group{&key, &series});
    if (!piece.empty()) {
      group.typical_ns = median_ns(piece);
      group.shortest_ns = sum_of(piece).least_ns;
      group.longest_ns = sum_of(piece).most_ns;
    }
    groups_of_series_[&key].push_back(&group);
    return group;
  }

  // `kind` is the member that takes the times.
  void add_groups(const SeriesKey& key, const SeriesTimes& series, const std::vector<Times>& pieces, Times all,
                  Durations Group::* kind) {
    if (pieces.empty()) return;
    const auto main = std::ranges::max_element(pieces, {}, launches_in);
    Group& main_group = add_group(key, series, *main);
    for (auto piece = pieces.begin(); piece != pieces.end(); ++piece) {
      Group& group = piece == main || is_outlier(*piece, *main, all) ? main_group : add_group(key, series, *piece);
      for (const Bin& bin : *piece) (group.*kind).add(bin);
    }
  }

  void group_untouched(const FunctionRecord& record, const SeriesKey& key, const SeriesTimes& series) {
    const std::vector<Bin> times = series.untouched.bins();
    if (times.empty()) return;
    const bool is_all_alike = key.series != 0 && std::ranges::any_of(record.echoes, [&](const Echo& echo) {
                                return echo.is_of_all_in_series && echo.series == key.series;
                              });
    std::vector<Times> pieces;
    // Like work can still take very unlike times, beside another stream's for one. Then no median stands for it.
    const bool is_one_group =
        is_all_alike && profile::are_within(in_the_middle_of_the_time(times)->ns(), median_ns(times),
                                            most_spread_of_like_work, profile::cold_twin_ns);
    if (is_one_group) {
      pieces.emplace_back(times);
    } else {
      cut_by_time(times, pieces);
    }
    add_groups(key, series, pieces, times, &Group::untouched);
  }

  // With a step's number among its arguments, a probed launch has no series to compare with. Its neighbours serve.
  void find_launches_between_like_ones(const LaunchHistory& history) {
    for (const auto& [number, read] : history.readings) {
      if (read.count != 1 || !read.before || !read.after) continue;
      const auto& [key, times] = *read.times.begin();
      const LaunchOf& before = *read.before;
      if (!groups_of_series_.contains(key) && are_alike(*before.key, before.ns, *read.after->key, read.after->ns) &&
          are_alike(*before.key, before.ns, *key, before.ns) && profile::may_be_its_probed_time(times.first, before.ns))
        stand_ins_[key] = group_of(before);
    }
  }

  Group* untouched_group_for(const SeriesKey* key, uint64_t probed_ns) {
    const auto stand_in = stand_ins_.find(key);
    std::vector<Group*> groups = stand_in != stand_ins_.end() ? std::vector{stand_in->second} : groups_of_series_[key];
    std::erase_if(groups, [](const Group* group) { return group->untouched.empty(); });
    if (groups.empty()) return nullptr;
    Group* nearest = std::ranges::min(groups, {}, [&](const Group* group) {
      return distance(static_cast<double>(probed_ns), usual_probed_ratio * static_cast<double>(group->typical_ns));
    });
    const uint64_t typical_ns = nearest->typical_ns;
    if (groups.size() == 1 && nearest->untouched.all().launches >= steady_launches && probed_ns > typical_ns &&
        probed_ns <= most_probed_ratio_if_steady * typical_ns)
      return nearest;
    const bool is_near =
        groups.size() == 1 || profile::are_within(static_cast<double>(probed_ns), static_cast<double>(typical_ns),
                                                  most_probed_ratio_among_groups, profile::cold_twin_ns);
    return is_near && profile::may_be_its_probed_time(probed_ns, typical_ns) ? nearest : nullptr;
  }

  void group_probed(const SeriesKey& key, const SeriesTimes& series) {
    std::vector<Bin> rest;
    for (const Bin& bin : series.probed.bins()) {
      Group* group = untouched_group_for(&key, bin.ns());
      group != nullptr ? group->probed.add(bin) : rest.push_back(bin);
    }
    std::vector<Times> pieces;
    cut_by_time(rest, pieces);
    add_groups(key, series, pieces, rest, &Group::probed);
    if (series.untimed == 0) return;
    const std::vector<Group*>& groups = groups_of_series_[&key];
    (groups.empty() ? add_group(key, series, {}) : *groups.front()).untimed += series.untimed;
  }

  // Its series' first group of a kind is the one that has the outliers.
  Group* group_of(const LaunchOf& launch) {
    if (Group* group = launch.probed ? untouched_group_for(launch.key, launch.ns) : nullptr) return group;
    Group* first = nullptr;
    for (Group* group : groups_of_series_[launch.key]) {
      if (group->untouched.empty() != launch.probed) continue;
      if (launch.ns >= group->shortest_ns && launch.ns <= group->longest_ns) return group;
      if (first == nullptr) first = group;
    }
    return first;
  }

  std::set<Group*> groups_of(const FunctionRecord& record, const Echo& echo) {
    for (const auto& [key, series] : record.history.series) {
      if (key.series != echo.series || key.shape != echo.shape) continue;
      const std::vector<Group*>& groups = groups_of_series_[&key];
      if (echo.is_of_all_in_series && key.series != 0 && !groups.empty() && !groups.front()->untouched.empty()) {
        const auto untouched_time = [](const Group* one) { return one->untouched.empty() ? 0 : one->total_ns(); };
        return {std::ranges::max(groups, {}, untouched_time)};
      }
      return {group_of({&key, echo.launch_ns})};
    }
    // Its series came past the limit.
    for (const auto& [key, series] : record.history.series) {
      if (key.series == 0 && key.shape == echo.shape) return {group_of({&key, echo.launch_ns})};
    }
    return {};
  }

  // A launch of the second run is taken for the one that had its number in the first, if it has the same shape.
  std::set<Group*> groups_in_first_run(const FunctionRecord& second, const ReadLaunches& read) {
    const size_t place = std::ranges::find(counted_, &second) - counted_.begin();
    const std::vector<LaunchOf>& first = timed_[place < timed_.size() ? place : 0]->history.first_launches;
    const std::vector<LaunchOf>& again = second.history.first_launches;
    std::set<Group*> groups;
    for (const uint64_t number : read.numbers) {
      if (number < first.size() && number < again.size() && first[number].key->shape == again[number].key->shape) {
        groups.insert(group_of(first[number]));
        continue;
      }
      // Where the runs differ, or past the launches that are kept in order, only the shape is left to go by.
      for (Group& group : groups_) {
        const auto has_its_shape = [&](const auto& one) { return one.first->shape == group.key->shape; };
        if (std::ranges::any_of(read.times, has_its_shape)) groups.insert(&group);
      }
      break;
    }
    return groups;
  }

  std::span<const FunctionRecord* const> timed_;
  std::span<const FunctionRecord* const> counted_;
  std::deque<Group> groups_;
  std::map<const SeriesKey*, std::vector<Group*>> groups_of_series_;
  std::map<const SeriesKey*, Group*> stand_ins_;
};

profile::LaunchClass describe_class(const profile::Kernel& kernel, const std::optional<device::Limits>& limits,
                                    std::span<const Group* const> members) {
  const Group& first = *members.front();
  profile::LaunchClass all{
      config_of(kernel, limits, first.key->shape, first.series->static_shared_bytes, first.series->carveout_bytes)};
  all.multiprocessors = first.key->multiprocessors;
  Durations untouched;
  Durations probed;
  for (const Group* group : members) {
    all.launches.count += group->launches();
    untouched.add(group->untouched);
    probed.add(group->probed);
  }
  all.sampled_ns = untouched.all().sampled_ns + probed.all().sampled_ns;
  all.launches.untouched = untouched.summary();
  all.launches.probed = probed.summary();
  return all;
}

}  // namespace

profile::Config config_of(const profile::Kernel& kernel, const std::optional<device::Limits>& limits,
                          const profile::Shape& shape, uint32_t static_shared_bytes, uint32_t carveout_bytes) {
  profile::Config config{shape};
  if (!limits) return config;
  config.occupancy = device::occupancy_of(
      *limits, {shape.block[0] * shape.block[1] * shape.block[2], kernel.resources.registers,
                static_shared_bytes + shape.dynamic_shared_bytes, kernel.resources.barriers, carveout_bytes});
  if (config.occupancy->limiter == "carveout") config.carveout_bytes = carveout_bytes;
  return config;
}

Classes classify(const profile::Kernel& kernel, const std::optional<device::Limits>& limits,
                 std::span<const FunctionRecord* const> timed, std::span<const FunctionRecord* const> counted,
                 std::span<const CountSource> sources) {
  Classifier classifier(timed, counted);
  std::vector<std::set<Group*>> groups_of_sources;
  for (const CountSource& source : sources) {
    std::set<Group*>& groups = groups_of_sources.emplace_back(classifier.groups_of(source));
    if (groups.contains(nullptr)) groups.clear();
    if (groups.size() == 1) (*groups.begin())->issued_in_a_launch = source.issued_in_a_launch;
  }
  std::vector<profile::LaunchClass> joined;
  for (const std::vector<const Group*>& members : classifier.join())
    joined.push_back(describe_class(kernel, limits, members));
  std::vector<size_t> order(joined.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t index) { return joined[index].estimated_total_ns(); });
  Classes classes;
  std::vector<size_t> place_of(order.size());
  for (const size_t index : order) {
    place_of[index] = classes.all.size();
    classes.all.push_back(std::move(joined[index]));
  }
  for (const std::set<Group*>& groups : groups_of_sources) {
    std::set<size_t> places;
    for (const Group* group : groups) places.insert(place_of[group->class_index]);
    if (classes.all.size() == 1) places.insert(0);
    classes.of_sources.push_back(places.size() == 1 ? std::optional(*places.begin()) : std::nullopt);
  }
  return classes;
}

}  // namespace warpsight::session
