#include "collect/agent/opencl/table.h"

namespace warpsight::layer {
namespace {

// A table that needs no read leaves the program's queue with the program's commands alone. That matters on Intel's CPU
// runtime, which can deadlock when threads wait on out-of-order queues, and does so more often with a read behind each
// kernel. A GPU would count across its bus in such memory.
bool counts_in_host_memory(cl_device_id device) {
  const auto& ask = driver.clGetDeviceInfo;
  return (query<cl_device_type>(ask, device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU) != 0 &&
         (query<cl_device_svm_capabilities>(ask, device, CL_DEVICE_SVM_CAPABILITIES) &
          CL_DEVICE_SVM_FINE_GRAIN_BUFFER) != 0;
}

}  // namespace

Table::Table(std::shared_ptr<const Twin> twin, uint64_t rows, cl_context context, cl_device_id device)
    : twin_(std::move(twin)) {
  const size_t count = rows * twin_->plan.row_words;
  const size_t bytes = count * sizeof(uint64_t);
  // It fails in a context that also has a device without such memory.
  void* shared = counts_in_host_memory(device)
                     ? driver.clSVMAlloc(context, CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER, bytes, 0)
                     : nullptr;
  if (shared != nullptr) {
    driver.clRetainContext(context);
    shared_.reset(static_cast<uint64_t*>(shared), [context](void* memory) {
      driver.clSVMFree(context, memory);
      driver.clReleaseContext(context);
    });
    words_ = {shared_.get(), count};
    std::ranges::fill(words_, 0);
    return;
  }
  copy_.resize(count);
  words_ = copy_;
  cl_int status = CL_SUCCESS;
  buffer_ = hold(driver.clCreateBuffer(context, CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR, bytes, copy_.data(), &status),
                 driver.clReleaseMemObject);
  require(status, "give room for its counts");
}

cl_int Table::give_to(cl_kernel kernel, cl_uint index) const {
  if (shared_) return driver.clSetKernelArgSVMPointer(kernel, index, shared_.get());
  cl_mem buffer = buffer_.get();
  return driver.clSetKernelArg(kernel, index, sizeof(cl_mem), static_cast<const void*>(&buffer));
}

void Table::fetch_after(cl_event launch, cl_command_queue queue) {
  if (shared_) return;
  cl_event read = nullptr;
  if (driver.clEnqueueReadBuffer(queue, buffer_.get(), CL_FALSE, 0, words_.size_bytes(), words_.data(), 1, &launch,
                                 &read) == CL_SUCCESS)
    read_ = hold(read, driver.clReleaseEvent);
}

void Table::wait() const {
  if (cl_event read = read_.get()) driver.clWaitForEvents(1, &read);
}

void Table::add_to(std::vector<uint64_t>& totals) const {
  const wire::OpenClTwin& plan = twin_->plan;
  const size_t packed_numbers = size_t{plan.packed_words} * 4;
  totals.resize(packed_numbers + plan.wide_words);
  for (size_t row = 0; row < words_.size(); row += plan.row_words) {
    for (size_t index = 0; index < packed_numbers; ++index)
      totals[index] += words_[row + index / 4] >> (index % 4 * 16) & 0xffff;
    for (size_t index = 0; index < plan.wide_words; ++index)
      totals[packed_numbers + index] += words_[row + plan.packed_words + index];
  }
}

}  // namespace warpsight::layer
