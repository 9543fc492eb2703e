// Which launches of one function to probe: the first of each launch shape, then ever fewer.
#pragma once

#include <vector>

#include "collect/wire/messages.h"

namespace warpsight::layer {

using profile::Shape;

class Schedule {
 public:
  // A function whose shape changes with each launch would otherwise never run untouched.
  static constexpr size_t most_shapes = 16;
  static constexpr uint64_t spacing = 32;

  // Counts a launch. A probe that is due stays due until `probed` is called.
  bool is_due(const Shape& shape) {
    Series& series = series_of(shape);
    return ++series.launches >= series.next_probed;
  }

  void probed(const Shape& shape) {
    Series& series = series_of(shape);
    series.next_probed = series.launches * spacing;
  }

 private:
  struct Series {
    Shape shape;
    uint64_t launches = 0;
    uint64_t next_probed = 1;
  };

  Series& series_of(const Shape& shape) {
    for (Series& series : shapes_) {
      if (series.shape == shape) return series;
    }
    return shapes_.size() < most_shapes ? shapes_.emplace_back(Series{shape}) : other_shapes_;
  }

  std::vector<Series> shapes_;
  Series other_shapes_;
};

}  // namespace warpsight::layer
