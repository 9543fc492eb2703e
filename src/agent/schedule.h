// Which launches of one function to probe: the first of each launch shape, then ever fewer.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace warpsight::agent {

struct LaunchShape {
  std::array<uint32_t, 3> grid{};
  std::array<uint32_t, 3> block{};
  uint32_t dynamic_shared_bytes = 0;

  uint64_t threads() const { return uint64_t{grid[0]} * grid[1] * grid[2] * block[0] * block[1] * block[2]; }
  friend auto operator<=>(const LaunchShape&, const LaunchShape&) = default;
};

// From a launch call's arguments, or a graph's node.
LaunchShape shape_of(const auto& call) {
  return {{call.gridDimX, call.gridDimY, call.gridDimZ},
          {call.blockDimX, call.blockDimY, call.blockDimZ},
          call.sharedMemBytes};
}

class Schedule {
 public:
  // A function whose shape changes with each launch would otherwise never run untouched.
  static constexpr size_t most_shapes = 16;
  static constexpr uint64_t spacing = 32;

  // Counts a launch. A probe that is due stays due until `probed` is called.
  bool is_due(const LaunchShape& shape) {
    Series& series = series_of(shape);
    return ++series.launches >= series.next_probed;
  }

  void probed(const LaunchShape& shape) {
    Series& series = series_of(shape);
    series.next_probed = series.launches * spacing;
  }

 private:
  struct Series {
    LaunchShape shape;
    uint64_t launches = 0;
    uint64_t next_probed = 1;
  };

  Series& series_of(const LaunchShape& shape) {
    for (Series& series : shapes_) {
      if (series.shape == shape) return series;
    }
    return shapes_.size() < most_shapes ? shapes_.emplace_back(Series{shape}) : other_shapes_;
  }

  std::vector<Series> shapes_;
  Series other_shapes_;
};

}  // namespace warpsight::agent
