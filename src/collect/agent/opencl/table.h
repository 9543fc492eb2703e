// The memory in which one launch of a twin counts, and how it comes back from the device.
#pragma once

#include <span>

#include "collect/agent/opencl/objects.h"

namespace warpsight::layer {

class Table {
 public:
  // Throws the reason if the driver has no room.
  Table(std::shared_ptr<const Twin> twin, uint64_t rows, cl_context context, cl_device_id device);

  cl_int give_to(cl_kernel kernel, cl_uint index) const;
  void fetch_after(cl_event launch, cl_command_queue queue);

  // These are for after the launch has ended.
  bool is_on_its_way() const { return read_ && status_of(read_) > CL_COMPLETE; }
  void wait() const;
  bool has_arrived() const { return shared_ || (read_ && status_of(read_) == CL_COMPLETE); }
  void add_to(std::vector<uint64_t>& totals) const;

 private:
  std::shared_ptr<const Twin> twin_;
  std::span<uint64_t> words_;
  // Either the device counts in this,
  std::shared_ptr<uint64_t> shared_;
  // or in a buffer, which is read into the copy.
  std::vector<uint64_t> copy_;
  Held<cl_mem> buffer_;
  Held<cl_event> read_;  // null if the driver would not read it
};

}  // namespace warpsight::layer
