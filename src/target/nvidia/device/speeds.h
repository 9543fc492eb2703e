// How fast one GPU is: what its driver stated, joined to its row in the table of chips.
//
// Costs need a figure for everything, so what is not known is taken from a well-known GPU of the architecture. That is
// good enough to rank static advice. A verdict or a gain must first ask whether its figures are this GPU's own.
#pragma once

#include <warpsight/detail/chips.h>

#include "target/nvidia/device/arch.h"

namespace warpsight::device {

// What decides the rate of an instruction's arithmetic.
struct Pace {
  Precision precision = Precision::fp32;
  bool sparse = false;
};

// What a driver says of a GPU. Each figure is 0 if it did not say.
struct Stated {
  std::string_view name;
  uint32_t multiprocessors = 0;
  double cycles_per_second = 0;
  double dram_bytes_per_second = 0;
  double l2_bytes = 0;
};

struct Tuning {
#define FIGURE(name, value) double name = value;
#include "target/nvidia/device/tuning.def"
#undef FIGURE
};
Tuning tuning_of(Arch arch);

struct Speeds {
  // Lanes served in a cycle by one multiprocessor.
  double fp32 = 0;
  double fp64 = 0;
  double fp64_conversions = 0;

  uint32_t multiprocessors = 0;
  double cycles_per_second = 0;
  double dram_bytes_per_second = 0;
  double l2_bytes = 0;

  detail::Chip own;
  detail::Chip stand_in;
  std::string why_undescribed;  // empty if the four figures above and the rate of fp32 are this GPU's own

  static constexpr double issue = 128;
  static constexpr double integer = 64;
  static constexpr double special = 16;  // MUFU, and conversions of 32 bits

  bool knows(Pace pace) const { return own.operations_per_cycle(pace.precision) > 0; }
  // For one multiprocessor in a cycle; never 0.
  double peak_flops(Pace pace) const;
};

// Without a GPU, those of the well-known one.
Speeds speeds_of(Arch arch, const std::optional<Stated>& gpu = std::nullopt);

}  // namespace warpsight::device
