// What bulk copies, tensor maps, textures and surfaces move, from samples of the words that steer them.
#pragma once

#include "collect/measure/memory/footprints.h"
#include "collect/wire/messages.h"
#include "profile/profile.h"
#include "target/nvidia/sass/indirect_access.h"

namespace warpsight::measure {

using wire::Image;

// For each part of an instruction, its values in the issues that were sampled.
using PartSamples = std::vector<std::vector<uint32_t>>;

class IndirectTraffic {
 public:
  struct Moved {
    uint32_t samples = 0;
    uint64_t bytes = 0;      // of global memory
    uint64_t delivered = 0;  // with each receiver's copy of a multicast
  };

  explicit IndirectTraffic(std::span<const Image> images) : images_(images) {}

  // Over the launches that `counts` are of. Nothing if the samples do not say.
  std::optional<Moved> add(uint32_t key, const sass::IndirectAccess& access, const PartSamples& samples,
                           const profile::Counts& counts);
  // What each of those that were added touches, under its key.
  std::map<uint32_t, std::vector<Stretch>> stretches() const;

 private:
  struct Range {
    int64_t begin = 0;
    int64_t end = 0;
  };
  // The box around all of a tensor that is read, or written.
  struct Tensor {
    uint32_t element_bytes = 0;
    std::vector<Range> axes;
    std::set<uint32_t> users;
  };
  class Issue;

  std::optional<double> add_box(uint32_t key, const sass::IndirectAccess& access, const Issue& issue);
  std::optional<double> add_texels(uint32_t key, const sass::IndirectAccess& access, std::optional<uint32_t> handle);

  std::span<const Image> images_;
  std::map<uint32_t, std::vector<Stretch>> stretches_;
  std::map<std::tuple<uint32_t, bool, size_t>, Tensor> tensors_;  // by address, whether it is written, and rank
};

}  // namespace warpsight::measure
