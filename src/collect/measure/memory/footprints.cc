// The gaps between n even draws from F bytes are about F / n, and the widest about ln n times that. One that is far
// wider is a hole between arrays. Taking the holes out makes F smaller, and may show more of them.
#include "collect/measure/memory/footprints.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace warpsight::measure {
namespace {

constexpr uint64_t address_space = uint64_t{1} << 32;
constexpr uint64_t least_hole_that_shows_an_end = address_space / 16;
// A gap is taken for a hole by mistake in one sample of e to this power.
constexpr double doubt_of_a_hole = 4;

// Sorts them, and joins those that are no more than `gap` apart.
std::vector<Stretch> joined(std::vector<Stretch> stretches, uint64_t gap) {
  std::ranges::sort(stretches);
  std::vector<Stretch> result;
  for (const Stretch& one : stretches) {
    if (!result.empty() && result.back().object == one.object && one.begin <= result.back().end + gap) {
      result.back().end = std::max(result.back().end, one.end);
    } else {
      result.push_back(one);
    }
  }
  return result;
}

uint64_t bytes_in(std::span<const Stretch> stretches) {
  uint64_t bytes = 0;
  for (const Stretch& one : stretches) bytes += one.end - one.begin;
  return bytes;
}

// Addresses wrap, so an array may have its start at the top. This moves what is below the widest gap up past that.
uint64_t unwrap(std::vector<Stretch>& sorted) {
  size_t first = 0;
  uint64_t widest = sorted.front().begin + address_space - std::min(sorted.back().end, address_space);
  for (size_t index = 1; index < sorted.size(); ++index) {
    const uint64_t gap = sorted[index].begin - sorted[index - 1].end;
    if (gap > widest) std::tie(first, widest) = std::pair(index, gap);
  }
  for (Stretch& one : std::span(sorted).first(first)) {
    one.begin += address_space;
    one.end += address_space;
  }
  return widest;
}

class Groups {
 public:
  explicit Groups(size_t size) : parents_(size) { std::iota(parents_.begin(), parents_.end(), 0); }

  size_t leader_of(size_t member) {
    while (parents_[member] != member) member = parents_[member] = parents_[parents_[member]];
    return member;
  }
  void join(size_t one, size_t other) { parents_[leader_of(one)] = leader_of(other); }

 private:
  std::vector<size_t> parents_;
};

// The ends of a stretch are estimates, so arrays that lie side by side overlap a little.
bool are_of_one_array(const Stretch& one, const Stretch& other) {
  const uint64_t begin = std::max(one.begin, other.begin);
  const uint64_t end = std::min(one.end, other.end);
  return begin < end && 2 * (end - begin) >= std::min(one.end - one.begin, other.end - other.begin);
}

Groups group_overlapping(std::span<const Reach* const> reaches) {
  struct Member {
    bool writes;
    Stretch stretch;
    size_t index;
  };
  std::vector<Member> all;
  for (size_t index = 0; index < reaches.size(); ++index) {
    for (const Stretch& one : reaches[index]->stretches) all.push_back({reaches[index]->writes, one, index});
  }
  std::ranges::sort(all, {}, [](const Member& one) { return std::tie(one.writes, one.stretch); });
  Groups groups(reaches.size());
  std::vector<Member> open;  // hulls of those so far that reach this one
  for (Member next : all) {
    std::erase_if(open, [&](const Member& one) {
      return one.writes != next.writes || one.stretch.object != next.stretch.object ||
             one.stretch.end <= next.stretch.begin;
    });
    const Stretch own = next.stretch;
    std::erase_if(open, [&](const Member& one) {
      if (!are_of_one_array(one.stretch, own)) return false;
      groups.join(one.index, next.index);
      next.stretch = {own.object, std::min(next.stretch.begin, one.stretch.begin),
                      std::max(next.stretch.end, one.stretch.end)};
      return true;
    });
    open.push_back(next);
  }
  return groups;
}

}  // namespace

std::vector<Stretch> stretches_behind(std::vector<Stretch> seen, size_t draws) {
  if (seen.empty() || draws == 0) return {};
  seen = joined(std::move(seen), 0);
  if (unwrap(seen) < least_hole_that_shows_an_end) return {};
  const auto count = static_cast<double>(draws);
  std::vector<Stretch> found = joined(seen, address_space);
  for (size_t before = 0; before != found.size();) {
    before = found.size();
    const double mean_gap = static_cast<double>(bytes_in(found)) / count;
    found = joined(seen, static_cast<uint64_t>(mean_gap * (std::log(count) + doubt_of_a_hole)));
  }
  // Each end lies about one gap past the last draw. Where draws fall on each other, there are no gaps.
  const uint64_t margin = (bytes_in(found) - bytes_in(seen)) / draws;
  std::vector<Stretch> wrapped;
  for (const Stretch& one : found) {
    const uint64_t begin = (one.begin - margin) % address_space;
    const uint64_t end = begin + (one.end - one.begin) + 2 * margin;
    wrapped.push_back({one.object, begin, std::min(end, address_space)});
    if (end > address_space) wrapped.push_back({one.object, 0, end - address_space});
  }
  return joined(std::move(wrapped), 0);
}

std::map<uint32_t, profile::Array> find_arrays(const std::map<uint32_t, Reach>& reaches) {
  std::vector<const Reach*> members;
  members.reserve(reaches.size());
  for (const auto& [key, reach] : reaches) members.push_back(&reach);
  Groups groups = group_overlapping(members);
  struct Whole {
    uint32_t number;
    uint64_t most_bytes = 0;
    std::vector<Stretch> stretches;
  };
  std::map<size_t, Whole> wholes;
  for (size_t index = 0; index < members.size(); ++index) {
    const Reach& reach = *members[index];
    if (reach.stretches.empty()) continue;
    Whole& whole =
        wholes.try_emplace(groups.leader_of(index), Whole{static_cast<uint32_t>(wholes.size())}).first->second;
    whole.most_bytes += std::min(reach.bytes_asked, bytes_in(reach.stretches));
    whole.stretches.insert(whole.stretches.end(), reach.stretches.begin(), reach.stretches.end());
  }
  for (auto& [leader, whole] : wholes)
    whole.most_bytes = std::min(whole.most_bytes, bytes_in(joined(std::move(whole.stretches), 0)));
  std::map<uint32_t, profile::Array> arrays;
  for (size_t index = 0; const auto& [key, reach] : reaches) {
    const size_t leader = groups.leader_of(index++);
    if (!reach.stretches.empty()) arrays[key] = {wholes.at(leader).number, wholes.at(leader).most_bytes};
  }
  return arrays;
}

}  // namespace warpsight::measure
