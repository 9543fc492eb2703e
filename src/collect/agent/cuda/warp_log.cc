#include "collect/agent/cuda/warp_log.h"

#include <algorithm>

#include "collect/wire/codec.h"
#include "target/nvidia/rewrite/stamps.h"

namespace warpsight::agent {
namespace {

constexpr uint64_t warp_size = 32;
constexpr uint64_t largest_buffer_bytes = wire::max_message_bytes / 2;
// A record is a whole number of sectors, so that no two warps write to one.
constexpr uint64_t sector_bytes = 32;
constexpr uint64_t most_bytes_with_marks = 16'384;
constexpr uint64_t launches_with_marks_to_leave_room_for = 8;

}  // namespace

void WarpLog::begin_launch(CUdeviceptr twins_header, CUstream stream, const Shape& shape) {
  const uint64_t warps_per_block =
      (uint64_t{shape.block[0]} * shape.block[1] * shape.block[2] + warp_size - 1) / warp_size;
  const uint64_t blocks = uint64_t{shape.grid[0]} * shape.grid[1] * shape.grid[2];
  const uint64_t warps = std::max<uint64_t>(blocks * warps_per_block, 1);
  if (blocks > UINT32_MAX || warps > UINT32_MAX) throw std::runtime_error("a launch of it has more than 2^32 warps");
  const uint64_t left = std::clamp<int64_t>(bytes_left_, 0, largest_buffer_bytes);
  uint64_t record_bytes = sizeof(rewrite::WarpStamps);
  if (has_marks_) {
    record_bytes = std::clamp(left / launches_with_marks_to_leave_room_for / warps / sector_bytes * sector_bytes,
                              sizeof(rewrite::WarpStamps) + sector_bytes, most_bytes_with_marks);
  }
  // One that does not fit leaves half of the room to others.
  const uint64_t records = warps < left / record_bytes
                               ? warps
                               : left / 2 / record_bytes / std::max<uint64_t>(warps_per_block, 1) * warps_per_block;
  if (records == 0) throw std::runtime_error("the memory for timelines was used up; --timeline-mb gives more");

  const Driver& driver = Driver::get();
  Filled buffer{0, records * record_bytes, {0, shape.grid, shape.block, static_cast<uint32_t>(record_bytes)}};
  check(driver.allocate(&buffer.address, buffer.bytes + record_bytes), "make room for its warps' times");
  buffers_.push_back(buffer.address);
  bytes_left_ -= static_cast<int64_t>(buffer.bytes + record_bytes);
  const rewrite::StampHeader header{
      buffer.address,
      static_cast<uint32_t>(records),
      static_cast<uint32_t>(warps_per_block),
      buffer.message.record_bytes,
      static_cast<uint32_t>(has_marks_ ? (record_bytes - rewrite::passes_offset) / sizeof(rewrite::TaggedClock) : 0),
      shape.block[0],
      shape.block[1],
      shape.grid[0],
      shape.grid[1]};
  check(driver.fill(buffer.address, 0, buffer.bytes / sizeof(uint32_t), stream), "clear its warps' times");
  check(driver.copy_to_device(twins_header, &header, sizeof header, stream), "tell its twin where to record");
  filled_.push_back(std::move(buffer));
}

void WarpLog::free_buffers() {
  for (const CUdeviceptr buffer : std::exchange(buffers_, {})) Driver::get().free_on_device(buffer);
}

void WarpLog::end_launch(bool was_launched) {
  if (!was_launched) filled_.pop_back();
}

}  // namespace warpsight::agent
