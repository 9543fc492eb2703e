#include "target/nvidia/device/speeds.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace warpsight::device {
namespace {

struct Board {
  uint32_t sm;
  Stated figures;
};

// By architecture, and the one that stands in for it last. They also serve profiles that hold only the GPU's name.
constexpr double mebibyte = 1 << 20;
constexpr auto boards = std::to_array<Board>({
    {75, {"Tesla T4", 40, 1.59e9, 320e9, 4 * mebibyte}},
    {80, {"NVIDIA A100-SXM4-40GB", 108, 1.41e9, 1555e9, 40 * mebibyte}},
    {86, {"NVIDIA A40", 84, 1.74e9, 696e9, 6 * mebibyte}},
    {89, {"NVIDIA L40S", 142, 2.52e9, 864e9, 96 * mebibyte}},
    {90, {"NVIDIA H200", 132, 1.98e9, 4814e9, 60 * mebibyte}},
    {90, {"NVIDIA H100 80GB HBM3", 132, 1.98e9, 3352e9, 50 * mebibyte}},
    {100, {"NVIDIA B200", 148, 1.965e9, 7672e9, 126 * mebibyte}},
    {103, {"NVIDIA B300", 148, 1.965e9, 7672e9, 126 * mebibyte}},
    {120, {"NVIDIA GeForce RTX 5090", 170, 2.407e9, 1792e9, 96 * mebibyte}},
});

const Board& board_for(Arch arch, std::string_view name) {
  const Board* nearest = &boards.front();
  for (const Board& board : boards) {
    if (board.sm == arch.sm && board.figures.name == name) return board;
    if (board.sm <= arch.sm) nearest = &board;
  }
  return *nearest;
}

}  // namespace

Tuning tuning_of(Arch arch) {
  if (arch.sm != 90) return {};
  return {.slice_bytes = 640 << 10,
          .shared_reads_joined = 0.45,
          .warp_product_pace = 0.65,
          .small_double_product_pace = 0.5};
}

double Speeds::peak_flops(Pace pace) const {
  const double dense = (knows(pace) ? own : stand_in).operations_per_cycle(pace.precision);
  return (dense > 0 ? dense : stand_in.tensor.fp16) * (pace.sparse ? 2 : 1);
}

Speeds speeds_of(Arch arch, const std::optional<Stated>& gpu) {
  const Board& board = board_for(arch, gpu ? gpu->name : "");
  const Stated stated = gpu.value_or(board.figures);
  const auto either = [&](auto Stated::* figure) {
    return stated.*figure != 0 ? stated.*figure : board.figures.*figure;
  };
  Speeds speeds{.multiprocessors = either(&Stated::multiprocessors),
                .cycles_per_second = either(&Stated::cycles_per_second),
                .dram_bytes_per_second = either(&Stated::dram_bytes_per_second),
                .l2_bytes = either(&Stated::l2_bytes),
                .own = detail::chip_of(static_cast<int>(arch.sm), stated.name),
                .stand_in = detail::chip_of(static_cast<int>(board.sm), board.figures.name)};
  speeds.fp32 = speeds.peak_flops(Pace{Precision::fp32}) / 2;
  speeds.fp64 = speeds.peak_flops(Pace{Precision::fp64}) / 2;
  speeds.fp64_conversions = std::min(speeds.fp64, Speeds::special);
  const bool is_stated = stated.multiprocessors != 0 && stated.cycles_per_second != 0 &&
                         stated.dram_bytes_per_second != 0 && stated.l2_bytes != 0;
  if (!speeds.knows({})) {
    speeds.why_undescribed = fmt::format("warpsight has no description of {} ({})", stated.name, arch.name());
  } else if (!is_stated && stated.name != board.figures.name) {
    speeds.why_undescribed = fmt::format("the profile lacks the clock or the memory's speed of {}", stated.name);
  }
  return speeds;
}

}  // namespace warpsight::device
