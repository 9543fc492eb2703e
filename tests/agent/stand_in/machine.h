// A machine with two GPUs, as far as the driver shows it: what is behind each handle, and work that takes time.
//
// It is stricter than the real driver. What that would survive, or fail in silence, is reported as misuse. All here is
// used under `Lock`. That is made of an atomic in code that no sanitizer instruments, so TSan does not take it for an
// ordering of the agent's threads.
#pragma once

#include <cuda.h>

#include <algorithm>
#include <array>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace stand_in {

inline constexpr int device_count = 2;
inline constexpr size_t device_bytes = size_t{16} << 30;
inline constexpr size_t context_bytes = size_t{400} << 20;
inline constexpr size_t page_bytes = size_t{64} << 10;
inline constexpr int multiprocessors = 132;
inline constexpr int threads_per_multiprocessor = 2048;

// Ends a call of the driver with this result.
struct Failure {
  CUresult result;
};

class Lock {
 public:
  Lock();
  Lock(const Lock&) = delete;
  ~Lock();
};

// Lets go of the lock for as long as it lives.
class Unlock {
 public:
  Unlock();
  Unlock(const Unlock&) = delete;
  ~Unlock();
};

void report_misuse(const std::string& what);
[[noreturn]] void refuse_misuse(const std::string& what, CUresult result);
uint64_t now_ns();
// As cuDriverGetVersion gives it. STAND_IN_RELEASE chooses it, and CUPTI's with it.
int release();

struct Context;

struct Object {
  virtual ~Object() = default;
  void* handle = nullptr;      // null once it is destroyed
  Context* context = nullptr;  // with which it goes
  bool is_agents = false;
  size_t gpu_bytes = 0;  // given back as it is destroyed
};

// A kernel, a copy or an event's record.
struct Work {
  Context* context = nullptr;
  std::vector<std::shared_ptr<Work>> after;
  std::function<uint64_t()> begin;  // gives its duration
  std::function<bool()> may_end;
  std::function<void()> effect;
  uint64_t start_ns = 0;
  uint64_t end_ns = 0;
  bool has_begun = false;
  bool is_done = false;
};

struct Graph;

struct Stream : Object {
  using Handle = CUstream;
  uint32_t id = 0;
  bool is_blocking = true;
  void* green_context = nullptr;
  std::shared_ptr<Work> last;
  std::shared_ptr<Graph> capture;
  CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  const void* capturing_thread = nullptr;
  bool capture_is_spoilt = false;
};

struct Context : Object {
  using Handle = CUcontext;
  int device = 0;
  uint32_t id = 0;
  CUresult error = CUDA_SUCCESS;  // of a kernel, after which nothing works
  size_t stack_bytes = 0;         // of each thread
  std::shared_ptr<Stream> legacy_stream;
};

struct Memory : Object {
  using Handle = void*;
  CUdeviceptr address = 0;
  size_t size = 0;
  std::vector<uint8_t> bytes;  // as far as they have been used
};

struct Thread {
  std::vector<CUcontext> contexts;
  CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  bool is_agent_calling = false;
  const char* call = "";
  uint32_t correlation = 0;
};
Thread& this_thread();

class Machine {
 public:
  // It is never destroyed, since threads go on calling while the process exits.
  static Machine& get();

  // The handle that was last given up for one of this kind comes back first.
  template <class T>
  std::shared_ptr<T> create(Context* context, size_t gpu_bytes = 0) {
    auto object = std::make_shared<T>();
    object->context = context;
    add(object, gpu_bytes);
    return object;
  }
  void add(const std::shared_ptr<Object>& object, size_t gpu_bytes, void* handle = nullptr);
  void destroy(Object& object);
  // Grows or shrinks what it has of the GPU's memory.
  void resize(Object& object, size_t gpu_bytes);

  template <class T>
  std::shared_ptr<T> find(const void* handle) const {
    const auto found = objects.find(handle);
    return found == objects.end() ? nullptr : std::dynamic_pointer_cast<T>(found->second);
  }
  template <class T>
  std::shared_ptr<T> use(typename T::Handle handle) const {
    std::shared_ptr<T> object = find<T>(handle);
    if (!object) refuse_misuse("a dead handle", CUDA_ERROR_INVALID_HANDLE);
    return object;
  }
  template <class T>
  std::vector<std::shared_ptr<T>> all(const Context* context = nullptr) const {
    std::vector<std::shared_ptr<T>> found;
    for (const auto& [handle, object] : objects) {
      if (context != nullptr && object->context != context) continue;
      if (auto one = std::dynamic_pointer_cast<T>(object)) found.push_back(std::move(one));
    }
    return found;
  }

  Context& current_context() const;
  std::shared_ptr<Stream> stream(CUstream handle) const;

  std::shared_ptr<Memory> allocate(Context& context, size_t size, size_t gpu_bytes);
  std::shared_ptr<Memory> memory_at(CUdeviceptr address) const;
  // Null unless all of them are in one allocation.
  uint8_t* bytes_at(CUdeviceptr address, size_t size) const;

  std::shared_ptr<Work> submit(Stream& stream, Work work);
  // Begins and ends the work whose time has come.
  void advance();
  // These let go of the lock meanwhile.
  void wait_until(const std::function<bool()>& holds);
  void wait_for(const std::shared_ptr<Work>& work);
  void wait_for_context(const Context& context);

  // For the calls that a capture in another stream forbids.
  void require_no_capture();
  // In whatever mode, as a wait for the whole context does. Null stands for all contexts.
  void spoil_captures(const Context* context);

  std::map<const void*, std::shared_ptr<Object>> objects;
  std::array<size_t, device_count> used_bytes{};
  std::map<std::string, uint64_t> tallies;  // for the report

 private:
  std::map<std::string, std::vector<void*>> spare_handles_;
  std::map<CUdeviceptr, std::shared_ptr<Memory>> memory_;
  std::list<std::shared_ptr<Work>> pending_;
};

template <class T>
typename T::Handle handle_of(const std::shared_ptr<T>& object) {
  return static_cast<typename T::Handle>(object->handle);
}

inline Machine& machine() { return Machine::get(); }

}  // namespace stand_in
