#include "collect/agent/cuda/cuda_api.h"

namespace warpsight::agent {

namespace {

thread_local unsigned open_scopes = 0;

}  // namespace

const Driver& Driver::get() {
  static const Driver driver = [] {
    void* library = dlopen("libcuda.so.1", RTLD_NOW);
    if (library == nullptr) throw std::runtime_error("no NVIDIA driver is installed (libcuda.so.1 does not load)");
    const Driver found{library};
    if (found.kernel_function == nullptr) throw std::runtime_error("the NVIDIA driver is older than CUDA 12");
    return found;
  }();
  return driver;
}

Cupti Cupti::load(const std::vector<std::string>& candidates, bool prefer_loaded) {
  int driver_version = 0;
  Driver::get().get_version(&driver_version);
  // An older CUPTI works with a newer driver, but not the other way round, and may not know a newer GPU.
  constexpr int oldest_major = 12;
  for (int major = driver_version / 1000; major >= oldest_major && prefer_loaded; --major) {
    if (void* library = dlopen(("libcupti.so." + std::to_string(major)).c_str(), RTLD_NOW | RTLD_NOLOAD))
      return {library};
  }
  std::string failure = "none for this driver was found; install the CUDA toolkit's, or name it in WARPSIGHT_CUPTI";
  for (int major = driver_version / 1000; major >= oldest_major; --major) {
    for (const std::string& path : candidates) {
      if (prefer_loaded && !path.ends_with(".so." + std::to_string(major))) continue;
      void* library = dlopen(path.c_str(), RTLD_NOW);
      if (library != nullptr && Cupti{library}.subscribe != nullptr) return {library};
      failure = path + " does not load, or is not CUPTI";
    }
  }
  throw std::runtime_error("cannot load CUPTI: " + failure);
}

void Cupti::check(CUptiResult result, const std::string& action) const {
  if (result == CUPTI_SUCCESS) return;
  const char* text = "an unknown CUPTI error";
  result_string(result, &text);
  if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
    text = "another profiler or debugger is using CUPTI in this process";
  throw std::runtime_error("cannot " + action + ": " + text);
}

std::map<CUpti_CallbackId, std::string> Cupti::calls_named(bool (*accepts)(std::string_view name)) const {
  constexpr CUpti_CallbackId highest_call_id = 4096;
  std::map<CUpti_CallbackId, std::string> calls;
  for (CUpti_CallbackId id = 1; id <= highest_call_id; ++id) {
    const char* name = nullptr;
    if (callback_name(CUPTI_CB_DOMAIN_DRIVER_API, id, &name) == CUPTI_SUCCESS && name != nullptr && accepts(name))
      calls[id] = name;
  }
  return calls;
}

CUcontext context_of_live_stream(CUstream stream, CUcontext current) {
  // Most launches are on this one, which cannot be captured.
  if ((stream == nullptr || stream == CU_STREAM_LEGACY) && current != nullptr) return current;
  CUcontext context = nullptr;
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
  const bool known = Driver::get().stream_context(stream, &context) == CUDA_SUCCESS &&
                     Driver::get().is_capturing(stream, &capture) == CUDA_SUCCESS;
  return known && capture == CU_STREAM_CAPTURE_STATUS_NONE ? context : nullptr;
}

std::vector<wire::Device> list_devices() {
  const Driver& driver = Driver::get();
  int count = 0;
  check(driver.device_count(&count), "count the GPUs");
  std::vector<wire::Device> devices;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    const auto attribute = [&](CUdevice_attribute which) {
      int value = 0;
      driver.device_attribute(&value, which, ordinal);
      return static_cast<uint32_t>(value);
    };
    std::array<char, 256> name{};
    driver.device_name(name.data(), name.size(), ordinal);
    size_t memory_bytes = 0;
    driver.device_memory(&memory_bytes, ordinal);
    // The clock is in kHz, and data moves on both of its edges.
    const uint64_t transfers_per_second = uint64_t{2000} * attribute(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE);
    devices.push_back({static_cast<uint32_t>(ordinal), name.data(),
                       10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                           attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
                       attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT), memory_bytes,
                       attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE),
                       transfers_per_second * attribute(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 8,
                       attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)});
  }
  return devices;
}

wire::Blob read_memory(CUdeviceptr address, size_t size, CUstream stream) {
  wire::Blob memory(size);
  CUresult result = Driver::get().copy_to_host(memory.data(), address, size, stream);
  if (result == CUDA_SUCCESS) result = Driver::get().wait_for_stream(stream);
  if (result != CUDA_SUCCESS) throw std::runtime_error(describe(result));
  return memory;
}

std::string describe(CUresult result) {
  const char* text = nullptr;
  Driver::get().get_error_string(result, &text);
  return text != nullptr ? text : "CUDA error " + std::to_string(result);
}

void check(CUresult result, const std::string& action) {
  if (result == CUDA_ERROR_OUT_OF_MEMORY)
    throw NoRoom("cannot " + action + ": the program has filled the GPU's memory");
  if (result != CUDA_SUCCESS) throw std::runtime_error("cannot " + action + ": " + describe(result));
}

ContextScope::ContextScope(CUcontext context) {
  check(Driver::get().push_context(context), "use the program's context");
  Driver::get().exchange_capture_mode(&mode_);
  ++open_scopes;
}

bool ContextScope::is_open() { return open_scopes != 0; }

ContextScope::~ContextScope() {
  --open_scopes;
  CUcontext popped = nullptr;
  Driver::get().exchange_capture_mode(&mode_);
  Driver::get().pop_context(&popped);
}

}  // namespace warpsight::agent
