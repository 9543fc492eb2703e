#include "collect/measure/memory/indirect.h"

#include <bit>
#include <cmath>

namespace warpsight::measure {
namespace {

using sass::Direction;
using sass::Form;
using sass::IndirectAccess;
using Meaning = IndirectAccess::Meaning;

constexpr uint32_t bulk_unit_bytes = 16;
// By the type's number in a tensor map. The later ones pack several elements into a byte.
constexpr auto element_bytes_by_type = std::to_array<uint32_t>({1, 2, 4, 4, 8, 8, 2, 4, 4, 8, 2});
constexpr uint64_t first_image = uint64_t{1} << 32;  // as an object of a Stretch; tensors come before

constexpr uint32_t bits_of(uint32_t word, unsigned first, unsigned count) {
  return word >> first & ((1U << count) - 1);
}

}  // namespace

// One sample of each part.
class IndirectTraffic::Issue {
 public:
  Issue(const IndirectAccess& access, const PartSamples& samples, size_t index) {
    for (size_t part = 0; part < access.parts.size(); ++part)
      words_[access.parts[part].meaning].push_back(samples[part][index]);
  }

  uint32_t operator[](Meaning meaning) const { return words_.at(meaning).front(); }
  const std::vector<uint32_t>& by_axis(Meaning meaning) const { return words_.at(meaning); }
  // The high half has a bit for each block of the cluster that gets a copy.
  uint32_t receivers() const {
    const Meaning holder = words_.contains(Meaning::length) ? Meaning::length : Meaning::receivers;
    return words_.contains(holder) ? std::max(std::popcount((*this)[holder] >> 16), 1) : 1;
  }

 private:
  std::map<Meaning, std::vector<uint32_t>> words_;
};

// What lies outside the tensor is filled in, and not fetched.
std::optional<double> IndirectTraffic::add_box(uint32_t key, const IndirectAccess& access, const Issue& issue) {
  const uint32_t type = bits_of(issue[Meaning::format], 7, 4);
  if (type >= element_bytes_by_type.size()) return std::nullopt;
  const std::vector<uint32_t>& last = issue.by_axis(Meaning::size);
  const uint32_t first_size = bits_of(issue[Meaning::first_box_size], 24, 8) + 1;
  double elements = 1;
  std::vector<Range> box;
  for (size_t axis = 0; axis < last.size(); ++axis) {
    const int64_t size = int64_t{last[axis]} + 1;
    // An im2col box is a run of pixels that goes on from row to row, and from image to image.
    if (access.is_im2col && axis != 0) {
      box.push_back({0, size});
      continue;
    }
    const int64_t corner = static_cast<int32_t>(issue.by_axis(Meaning::corner)[axis]);
    const int64_t length = axis == 0 ? first_size : bits_of(issue[Meaning::other_box_sizes], 8 * (axis - 1), 8) + 1;
    box.push_back({std::clamp<int64_t>(corner, 0, size), std::clamp<int64_t>(corner + length, 0, size)});
    const uint32_t step = bits_of(issue[Meaning::first_box_size], 3 * axis, 3) + 1;
    elements *= std::ceil(static_cast<double>(box.back().end - box.back().begin) / step);
  }
  if (access.is_im2col) elements *= bits_of(issue[Meaning::pixels], 0, 10) + 1;
  if (elements == 0) return 0;
  const bool writes = access.direction != Direction::load;
  Tensor& tensor =
      tensors_.try_emplace({issue[Meaning::address], writes, box.size()}, Tensor{element_bytes_by_type.at(type), box})
          .first->second;
  for (size_t axis = 0; axis < box.size(); ++axis) {
    Range& range = tensor.axes[axis];
    range = {std::min(range.begin, box[axis].begin), std::max(range.end, box[axis].end)};
  }
  tensor.users.insert(key);
  return elements * element_bytes_by_type.at(type);
}

// For each lane. A handle is given out again once its object is destroyed, and without a handle any image may be meant,
// so all that could be must have texels of one size.
std::optional<double> IndirectTraffic::add_texels(uint32_t key, const IndirectAccess& access,
                                                  std::optional<uint32_t> handle) {
  std::set<uint32_t> texel_sizes;
  uint64_t largest = 0;
  for (const Image& image : images_) {
    if (image.is_surface != (access.form == Form::surface) || image.handle != handle.value_or(image.handle)) continue;
    texel_sizes.insert(image.texel_bytes);
    largest = std::max(largest, image.bytes);
  }
  if (largest != 0) stretches_[key].push_back({first_image + handle.value_or(0), 0, largest});
  if (access.lane_bytes != 0) return access.lane_bytes;
  if (texel_sizes.size() != 1 || *texel_sizes.begin() == 0) return std::nullopt;
  return *texel_sizes.begin();
}

std::optional<IndirectTraffic::Moved> IndirectTraffic::add(uint32_t key, const IndirectAccess& access,
                                                           const PartSamples& samples, const profile::Counts& counts) {
  using enum Form;
  const bool is_copy = access.form == bulk || access.form == tensor;
  const size_t draws = samples.empty() ? 0 : samples.front().size();
  const auto is_of_the_same_issues = [&](const std::vector<uint32_t>& part) { return part.size() == draws; };
  if (counts.lanes_on == 0) return Moved();
  if (!std::ranges::all_of(samples, is_of_the_same_issues) || (is_copy && draws == 0)) return std::nullopt;
  double bytes = 0;
  double delivered = 0;
  for (size_t index = 0; index < std::max<size_t>(draws, 1); ++index) {
    const std::optional<Issue> issue = draws == 0 ? std::nullopt : std::optional(Issue(access, samples, index));
    std::optional<double> moved;
    if (access.form == bulk) {
      const uint32_t length = bits_of((*issue)[Meaning::length], 0, 16) * bulk_unit_bytes;
      const uint64_t address = (*issue)[Meaning::address];
      stretches_[key].push_back({Stretch::plain_memory, address, address + length});
      moved = length;
    } else if (access.form == tensor) {
      moved = add_box(key, access, *issue);
    } else {
      moved = add_texels(key, access, issue ? std::optional((*issue)[Meaning::handle]) : std::nullopt);
    }
    if (!moved) return std::nullopt;
    bytes += *moved;
    delivered += *moved * (access.is_multicast ? issue->receivers() : 1);
  }
  if (access.form == bulk) stretches_[key] = stretches_behind(std::move(stretches_[key]), draws);
  // A copy is made once for the warp, and its guard is the same in all lanes.
  const auto lanes_on = static_cast<double>(counts.lanes_on);
  const double times =
      is_copy ? static_cast<double>(counts.warps) * lanes_on / static_cast<double>(counts.lanes) : lanes_on;
  const double scale = times / static_cast<double>(std::max<size_t>(draws, 1));
  return Moved{static_cast<uint32_t>(draws), static_cast<uint64_t>(std::llround(scale * bytes)),
               static_cast<uint64_t>(std::llround(scale * delivered))};
}

std::map<uint32_t, std::vector<Stretch>> IndirectTraffic::stretches() const {
  constexpr double most_bytes = 0x1p48;
  std::map<uint32_t, std::vector<Stretch>> all = stretches_;
  uint64_t object = Stretch::plain_memory;
  for (const auto& [identity, tensor] : tensors_) {
    double bytes = tensor.element_bytes;
    for (const Range& range : tensor.axes) bytes *= static_cast<double>(range.end - range.begin);
    ++object;
    for (const uint32_t user : tensor.users)
      all[user].push_back({object, 0, static_cast<uint64_t>(std::min(bytes, most_bytes))});
  }
  return all;
}

}  // namespace warpsight::measure
