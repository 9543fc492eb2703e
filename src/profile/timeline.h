// When things happened: the kernels, copies and NVTX ranges of each process, and the warps of some launches.
// All times are nanoseconds of one clock, the machine's time of day.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>
#include "profile/host.h"

namespace warpsight::profile {

struct Span {
  // Stored by number: add to the end.
  enum class Kind : uint8_t {
    kernel,
    probed_kernel,
    copy,
    range,            // NVTX, on the host
    range_on_stream,  // from the first to the last of the kernels that were launched inside one
    memset,
  };

  Kind kind = Kind::kernel;
  uint32_t process = 0;  // the system's number for it
  uint32_t device = 0;
  uint32_t track = 0;  // the stream or, for a range on the host, the thread; 0 if it belongs to the whole process
  uint32_t name = 0;   // index into the timeline's names. A kernel's is its id
  uint64_t start_ns = 0;
  uint64_t end_ns = 0;
  uint64_t bytes = 0;  // of a copy or a memset
  Origin origin;

  bool is_kernel() const { return kind == Kind::kernel || kind == Kind::probed_kernel; }
  bool is_gpu_work() const { return kind != Kind::range && kind != Kind::range_on_stream; }
  friend bool operator==(const Span&, const Span&) = default;
};

// What a program collected through <warpsight/marks.cuh>.
struct DeviceMarks {
  std::string file;      // for detail::decode_marks
  int64_t shift_ns = 0;  // to be added to its times

  friend bool operator==(const DeviceMarks&, const DeviceMarks&) = default;
};

struct Timeline {
  std::vector<std::string> names;
  std::vector<Span> spans;  // in the order of their starts, the longer first
  uint64_t dropped_spans = 0;
  std::vector<DeviceMarks> device_marks;
  std::vector<Call> calls;  // each process's in the order of their starts
  std::vector<Caller> callers;

  // Null for 0.
  const Caller* caller(uint32_t number) const { return number == 0 ? nullptr : &callers.at(number - 1); }

  friend bool operator==(const Timeline&, const Timeline&) = default;
};

struct Warp {
  uint32_t block = 0;  // x + gridDim.x * (y + gridDim.y * z)
  uint16_t sm = 0;
  uint8_t slot = 0;    // %warpid
  uint8_t number = 0;  // within its block
  uint64_t start_ns = 0;
  uint64_t end_ns = 0;

  friend bool operator==(const Warp&, const Warp&) = default;
};

// A place in a kernel that was asked for with --mark. Several can have one label.
struct Mark {
  std::string label;
  uint32_t offset = 0;

  friend bool operator==(const Mark&, const Mark&) = default;
};

struct MarkPass {
  uint32_t warp = 0;  // index into the launch's warps
  uint32_t mark = 0;  // index into the kernel's marks
  uint64_t time_ns = 0;

  friend bool operator==(const MarkPass&, const MarkPass&) = default;
};

// One multiprocessor's part in one launch.
struct SmUse {
  uint32_t sm = 0;
  uint64_t blocks = 0;
  uint64_t warps = 0;
  uint64_t start_ns = 0;
  uint64_t end_ns = 0;
  uint64_t busy_ns = 0;    // with at least one warp on it
  uint32_t clock_khz = 0;  // as it really ran; 0 if the launch was too short to tell

  friend bool operator==(const SmUse&, const SmUse&) = default;
};

// How a launch's warps were spread over the GPU, from `--collect warps`.
struct Spread {
  double waves = 0;               // blocks launched, over the blocks that the GPU holds at once
  double tail = 0;                // the share of the launch after the first multiprocessor ran out of work
  double idle = 0;                // the share of multiprocessor time with no warp on it
  double imbalance = 0;           // the busiest multiprocessor's busy time, over the mean
  double achieved_occupancy = 0;  // 0 to 1

  friend bool operator==(const Spread&, const Spread&) = default;
};

// The warps of one launch.
struct WarpTimeline {
  uint32_t process = 0;
  uint32_t device = 0;
  uint32_t stream = 0;
  uint32_t multiprocessors = 0;
  std::array<uint32_t, 3> grid{};
  std::array<uint32_t, 3> block{};
  uint64_t start_ns = 0;  // of the whole launch, as CUPTI timed it
  uint64_t end_ns = 0;
  uint64_t warps_launched = 0;  // more than there are warps below, if the buffer was full
  uint64_t dropped_passes = 0;

  Spread spread;
  uint64_t median_block_ns = 0;
  uint64_t slowest_block_ns = 0;
  uint32_t slowest_block = 0;
  std::vector<SmUse> sms;        // those that ran a warp, by number
  std::vector<Warp> warps;       // by block, then number
  std::vector<MarkPass> passes;  // by warp, then time

  // For tools, and never stored: the GPU's limit, and the blocks that fit at once. Each is 0 if it is not known.
  uint32_t warps_per_sm = 0;
  uint32_t blocks_per_sm = 0;

  bool is_whole() const { return warps.size() == warps_launched; }
  friend bool operator==(const WarpTimeline&, const WarpTimeline&) = default;
};

}  // namespace warpsight::profile
