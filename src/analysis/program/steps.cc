// A piece of work is known by its kernel and its caller, and by those of the piece before it. One that comes back at
// even distances marks steps. A model's layers do so too, but only for the length of one step, so the mark whose even
// stretch lasts longest is the step's. Steps need not be equal: a library may choose other kernels as sizes grow.
#include "analysis/program/steps.h"
#include "base/figures.h"

namespace warpsight::analysis {
namespace {

constexpr size_t fewest_steps = 3;
constexpr size_t most_loops = 8;
constexpr uint32_t length_over_tolerance = 32;
// So long a stretch is of steps, and what it is a part of is an epoch.
constexpr size_t more_than_any_layers = 128;
constexpr double least_share_of_a_loop = 0.02;

struct Stretch {
  Steps marks;
  uint64_t ns = 0;  // its steps, each taken as their median
};

class StepFinder {
 public:
  explicit StepFinder(const Events& events) : events_(events), works_(events.works) {
    for (const Work& work : works_) tokens_.push_back(uint64_t{work.name} << 32 | work.origin.caller);
  }

  Stretch longest_in(uint32_t first, uint32_t end) const {
    std::map<std::pair<uint64_t, uint64_t>, Steps> places;
    for (uint32_t at = first + 1; at < end; ++at) {
      if (!events_.is_autotuning(works_[at])) places[{tokens_[at - 1], tokens_[at]}].push_back(at);
    }
    std::vector<Stretch> all;
    std::vector<uint64_t> in_long_ones;  // for each: the time in all long stretches of its mark
    for (const auto& [mark, its_places] : places) {
      uint64_t long_ns = 0;
      for (Stretch& stretch : even_stretches(its_places)) {
        long_ns += stretch.marks.size() > more_than_any_layers ? stretch.ns : 0;
        all.push_back(std::move(stretch));
      }
      in_long_ones.resize(all.size(), long_ns);
    }
    if (all.empty()) return {};
    const uint64_t most_ns = std::ranges::max_element(all, {}, &Stretch::ns)->ns;
    const auto worth = [&](const Stretch& one) {
      const bool covers = std::max(one.ns, in_long_ones[&one - all.data()]) >= most_ns / 10 * 8;
      return covers ? one.marks.size() : 0;
    };
    Stretch best = *std::ranges::max_element(all, {}, worth);
    align(best.marks, first, end);
    return best;
  }

 private:
  std::vector<Stretch> even_stretches(const Steps& places) const {
    std::vector<Stretch> stretches;
    for (size_t from = 0, to = 0; from + fewest_steps < places.size(); from = to) {
      const uint32_t length = places[from + 1] - places[from];
      std::vector<uint64_t> times;
      for (to = from; to + 1 < places.size() &&
                      std::abs(int64_t{places[to + 1]} - places[to] - length) <= length / length_over_tolerance;
           ++to) {
        const uint64_t start_ns = works_[places[to]].start_ns;
        const uint64_t end_ns = std::max(works_[places[to + 1]].start_ns, start_ns);
        times.push_back(end_ns - start_ns - events_.own_between(start_ns, end_ns));
      }
      const std::span step = std::span(works_).subspan(places[from], length);
      if (times.size() < fewest_steps || std::ranges::none_of(step, &Work::is_kernel) ||
          std::ranges::any_of(step, &Work::checks_a_trial))
        continue;
      stretches.push_back({{&places[from], &places[to] + 1}, middle_of(times) * times.size()});
    }
    return stretches;
  }

  // A mark lies anywhere in its step. The steps start where the repeating does, and go on while it does.
  void align(Steps& marks, uint32_t first, uint32_t end) const {
    const uint32_t length = marks[1] - marks[0];
    uint32_t back = 0;
    while (marks[0] - back > first && tokens_[marks[0] - back - 1] == tokens_[marks[1] - back - 1]) ++back;
    const uint32_t shift = std::min(back % length, marks.back() - marks[marks.size() - 2]);
    for (uint32_t& mark : marks) mark -= shift;
    for (; back >= length; back -= length) marks.insert(marks.begin(), marks.front() - length);
    for (const uint32_t last = marks.back() - marks[marks.size() - 2]; last != 0 && marks.back() + last <= end;) {
      uint32_t unlike = 0;
      for (uint32_t at = marks.back(); at < marks.back() + last; ++at)
        unlike += tokens_[at] != tokens_[at - last] ? 1 : 0;
      if (unlike > last / 8) break;
      marks.push_back(marks.back() + last);
    }
  }

  const Events& events_;
  const std::vector<Work>& works_;
  std::vector<uint64_t> tokens_;
};

}  // namespace

std::vector<Steps> find_loops_of_steps(const Events& events) {
  const StepFinder finder(events);
  std::vector<Steps> loops;
  uint64_t least_ns = 1;
  std::vector<std::pair<uint32_t, uint32_t>> parts = {{0, events.works.size()}};
  for (size_t next = 0; next < parts.size() && loops.size() < most_loops; ++next) {
    const auto [first, end] = parts[next];
    Stretch found = finder.longest_in(first, end);
    if (found.ns < least_ns) continue;
    least_ns = std::max(least_ns, static_cast<uint64_t>(least_share_of_a_loop * static_cast<double>(found.ns)));
    parts.insert(parts.end(), {{first, found.marks.front()}, {found.marks.back(), end}});
    loops.push_back(std::move(found.marks));
  }
  std::ranges::sort(loops);
  return loops;
}

}  // namespace warpsight::analysis
