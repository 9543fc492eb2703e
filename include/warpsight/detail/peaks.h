// What a GPU can do at best, and what share of that some work reached.
#pragma once

#include <cstdint>
#include <string>

#include "chips.h"
#include "output.h"

namespace warpsight {

// A peak is 0 where it is not known.
struct DeviceSummary {
  std::string name;
  int sm = 0;  // 90 for sm_90
  int sm_count = 0;
  int slots_per_sm = 0;  // for warps
  double clock_hz = 0;   // the highest that the driver states
  double memory_clock_hz = 0;
  int memory_bus_bits = 0;
  int fp32_per_fp64 = 0;  // from the driver, for a product that the table of chips lacks
  uint64_t memory_bytes = 0;
  uint64_t l2_bytes = 0;

  double peak_flops_per_second(Precision precision = Precision::fp32) const {
    const detail::Chip chip = detail::chip_of(sm, name);
    double per_cycle = chip.operations_per_cycle(precision);
    if (per_cycle == 0 && precision == Precision::fp64 && fp32_per_fp64 > 0)
      per_cycle = chip.plain.fp32 / fp32_per_fp64;
    return per_cycle * clock_hz * sm_count;
  }

  // The driver states the clock of a bus that moves data on both edges.
  double peak_bytes_per_second() const { return 2 * memory_clock_hz * memory_bus_bits / 8; }

  std::string text() const {
    constexpr double mebibyte = 1 << 20;
    std::string peaks;
    const auto add = [&](const std::string& rate, const char* what) {
      if (!rate.empty()) peaks += (peaks.empty() ? "peak: " : ", ") + rate + what;
    };
    add(detail::flops_text(peak_flops_per_second(Precision::fp32)), " FP32");
    add(detail::flops_text(peak_flops_per_second(Precision::fp64)), " FP64");
    add(detail::flops_text(peak_flops_per_second(Precision::tensor_fp16)), " tensor FP16");
    add(detail::bandwidth_text(peak_bytes_per_second()), "");
    return name + ": sm_" + std::to_string(sm) + ", " + std::to_string(sm_count) + " SMs at " +
           detail::clock_text(clock_hz) + ", " + detail::fixed(static_cast<double>(memory_bytes) / mebibyte / 1024, 1) +
           " GiB, " + detail::fixed(static_cast<double>(l2_bytes) / mebibyte, 1) + " MiB of L2\n" +
           (peaks.empty() ? "" : peaks + "\n");
  }
};

// The caller's counts for one run.
struct WorkCounts {
  double bytes = 0;
  double flops = 0;
  Precision precision = Precision::fp32;
};

// Each is 0 where the count or the peak is not known.
struct Throughput {
  double bytes_per_second = 0;
  double flops_per_second = 0;
  double share_of_peak_bytes = 0;
  double share_of_peak_flops = 0;
};

namespace detail {

inline double ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }

inline Throughput throughput_of(const WorkCounts& work, double ns, const DeviceSummary& device) {
  const double bytes = ratio(work.bytes * 1e9, ns), flops = ratio(work.flops * 1e9, ns);
  return {bytes, flops, ratio(bytes, device.peak_bytes_per_second()),
          ratio(flops, device.peak_flops_per_second(work.precision))};
}

inline std::string with_share(const std::string& rate, double share) {
  return share > 0 ? rate + " (" + percent_text(share) + ")" : rate;
}
inline std::string bandwidth_text(const Throughput& reached) {
  return with_share(bandwidth_text(reached.bytes_per_second), reached.share_of_peak_bytes);
}
inline std::string flops_text(const Throughput& reached) {
  return with_share(flops_text(reached.flops_per_second), reached.share_of_peak_flops);
}

}  // namespace detail
}  // namespace warpsight
