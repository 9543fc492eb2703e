// A peer for the benchmark: the least that a tool which times every kernel can do. In a program that has this library
// in CUDA_INJECTION64_PATH, it takes CUPTI's records of kernels, and only counts them.
#include <cupti.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>

namespace {

std::atomic<size_t> records = 0;

void CUPTIAPI on_buffer_wanted(uint8_t** buffer, size_t* size, size_t* most_records) {
  *size = size_t{256} << 10;
  *buffer = static_cast<uint8_t*>(std::malloc(*size));
  *most_records = 0;
}

void CUPTIAPI on_buffer_filled(CUcontext /*context*/, uint32_t /*stream*/, uint8_t* buffer, size_t /*size*/,
                               size_t filled) {
  for (CUpti_Activity* record = nullptr; cuptiActivityGetNextRecord(buffer, filled, &record) == CUPTI_SUCCESS;)
    ++records;
  std::free(buffer);
}

// The driver says nothing if this library fails to load, so the benchmark looks for this line as proof of work.
void report() {
  if (records != 0) std::fprintf(stderr, "kernel_records: timed\n");
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): the driver looks for this name.
extern "C" int InitializeInjection() {
  return static_cast<int>(cuptiActivityRegisterCallbacks(on_buffer_wanted, on_buffer_filled) == CUPTI_SUCCESS &&
                          cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) == CUPTI_SUCCESS &&
                          std::atexit(report) == 0);
}
