#include "machine.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <typeinfo>
#include <utility>

namespace stand_in {
namespace {

constexpr uint64_t longest_wait_ns = 60'000'000'000;
constexpr CUdeviceptr first_address = 0x7000'0000'0000;

std::atomic<bool> is_locked = false;

void lock() {
  while (is_locked.exchange(true)) is_locked.wait(true);
}

void unlock() {
  is_locked = false;
  is_locked.notify_one();
}

size_t in_whole_pages(size_t bytes) { return (bytes + page_bytes - 1) / page_bytes * page_bytes; }

}  // namespace

Lock::Lock() { lock(); }
Lock::~Lock() { unlock(); }
Unlock::Unlock() { unlock(); }
Unlock::~Unlock() { lock(); }

void report_misuse(const std::string& what) {
  const char* fault = std::getenv("STAND_IN_FAIL");
  if (fault != nullptr) std::fprintf(stderr, "with %s failing, ", fault);
  std::fprintf(stderr, "stand-in: misuse by the %s in %s: %s\n", this_thread().is_agent_calling ? "agent" : "program",
               this_thread().call, what.c_str());
}

void refuse_misuse(const std::string& what, CUresult result) {
  report_misuse(what);
  throw Failure{result};
}

uint64_t now_ns() { return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count(); }

int release() {
  const char* chosen = std::getenv("STAND_IN_RELEASE");
  return chosen != nullptr ? std::stoi(chosen) : CUDA_VERSION;
}

// Never destroyed: the main thread calls the driver again after its thread-local objects have gone.
Thread& this_thread() {
  static thread_local auto* thread = new Thread;
  return *thread;
}

Machine& Machine::get() {
  static auto* machine = new Machine;
  return *machine;
}

void Machine::resize(Object& object, size_t gpu_bytes) {
  gpu_bytes = in_whole_pages(gpu_bytes);
  if (gpu_bytes == object.gpu_bytes) return;
  size_t& used = used_bytes.at(object.context->device);
  if (used - object.gpu_bytes + gpu_bytes > device_bytes) throw Failure{CUDA_ERROR_OUT_OF_MEMORY};
  used += gpu_bytes - std::exchange(object.gpu_bytes, gpu_bytes);
}

void Machine::add(const std::shared_ptr<Object>& object, size_t gpu_bytes, void* handle) {
  Object& added = *object;
  resize(added, gpu_bytes);
  std::vector<void*>& spare = spare_handles_[typeid(added).name()];
  std::erase(spare, handle);
  if (handle == nullptr && spare.empty()) spare.push_back(new char);
  if (handle == nullptr) {
    handle = spare.back();
    spare.pop_back();
  }
  added.handle = handle;
  added.is_agents = this_thread().is_agent_calling;
  objects[handle] = object;
}

void Machine::destroy(Object& object) {
  if (object.handle == nullptr) return;
  if (this_thread().is_agent_calling && !object.is_agents) report_misuse("what it destroys is the program's");
  resize(object, 0);
  if (const auto* memory = dynamic_cast<Memory*>(&object)) memory_.erase(memory->address);
  // A primary context's handle is for that alone.
  if (dynamic_cast<Context*>(&object) == nullptr) spare_handles_[typeid(object).name()].push_back(object.handle);
  objects.erase(std::exchange(object.handle, nullptr));
}

Context& Machine::current_context() const {
  const std::vector<CUcontext>& stack = this_thread().contexts;
  if (stack.empty()) throw Failure{CUDA_ERROR_INVALID_CONTEXT};
  Context& context = *use<Context>(stack.back());
  if (context.error != CUDA_SUCCESS) throw Failure{context.error};
  return context;
}

std::shared_ptr<Stream> Machine::stream(CUstream handle) const {
  return handle == nullptr || handle == CU_STREAM_LEGACY ? current_context().legacy_stream : use<Stream>(handle);
}

// The lowest gap is taken, so that addresses come back too.
std::shared_ptr<Memory> Machine::allocate(Context& context, size_t size, size_t gpu_bytes) {
  const std::shared_ptr<Memory> memory = create<Memory>(&context, gpu_bytes);
  memory->size = size;
  memory->address = first_address;
  for (const auto& [address, other] : memory_) {
    if (address >= memory->address + size + page_bytes) break;
    memory->address = address + in_whole_pages(other->size) + page_bytes;
  }
  return memory_[memory->address] = memory;
}

std::shared_ptr<Memory> Machine::memory_at(CUdeviceptr address) const {
  const auto above = memory_.upper_bound(address);
  if (above == memory_.begin()) return nullptr;
  const std::shared_ptr<Memory>& memory = std::prev(above)->second;
  return address < memory->address + memory->size ? memory : nullptr;
}

uint8_t* Machine::bytes_at(CUdeviceptr address, size_t size) const {
  const std::shared_ptr<Memory> memory = memory_at(address);
  if (!memory || address + size > memory->address + memory->size) return nullptr;
  memory->bytes.resize(std::max<size_t>(memory->bytes.size(), address + size - memory->address));
  return memory->bytes.data() + (address - memory->address);
}

std::shared_ptr<Work> Machine::submit(Stream& stream, Work work) {
  if (stream.context->error != CUDA_SUCCESS) throw Failure{stream.context->error};
  if (stream.capture) refuse_misuse("its stream is being captured", CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  const std::shared_ptr<Stream>& legacy = stream.context->legacy_stream;
  work.after.push_back(stream.last);
  if (stream.is_blocking) work.after.push_back(legacy->last);
  for (const auto& other : &stream == legacy.get() ? all<Stream>(stream.context) : decltype(all<Stream>())()) {
    if (!other->is_blocking) continue;
    other->capture_is_spoilt |= other->capture != nullptr;
    if (other->capture) refuse_misuse("the legacy stream, during a capture", CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    work.after.push_back(other->last);
  }
  std::erase(work.after, nullptr);
  work.context = stream.context;
  work.start_ns = now_ns();
  return stream.last = pending_.emplace_back(std::make_shared<Work>(std::move(work)));
}

void Machine::advance() {
  const uint64_t now = now_ns();
  pending_.remove_if([&](const std::shared_ptr<Work>& work) {
    if (!work->has_begun) {
      if (!std::ranges::all_of(work->after, &Work::is_done)) return false;
      for (const auto& earlier : std::exchange(work->after, {}))
        work->start_ns = std::max(work->start_ns, earlier->end_ns);
      work->end_ns = work->start_ns + (work->begin ? work->begin() : 0);
      work->has_begun = true;
    }
    if (now < work->end_ns || (work->may_end && !work->may_end())) return false;
    if (work->may_end) work->end_ns = now;
    if (work->effect) work->effect();
    work->begin = nullptr;
    work->effect = nullptr;
    return work->is_done = true;
  });
}

void Machine::wait_until(const std::function<bool()>& holds) {
  const uint64_t deadline = now_ns() + longest_wait_ns;
  for (advance(); !holds(); advance()) {
    if (now_ns() > deadline) {
      report_misuse("it waits for something that waits for it");
      _exit(EXIT_FAILURE);
    }
    const Unlock meanwhile;
    usleep(100);
  }
}

void Machine::wait_for(const std::shared_ptr<Work>& work) {
  wait_until([work] { return !work || work->is_done; });
}

void Machine::wait_for_context(const Context& context) {
  for (const std::shared_ptr<Work>& work : std::list(pending_)) {
    if (work->context == &context && !work->is_done) wait_for(work);
  }
}

void Machine::spoil_captures(const Context* context) {
  for (const std::shared_ptr<Stream>& stream : all<Stream>(context)) {
    stream->capture_is_spoilt |= stream->capture != nullptr;
    if (stream->capture) refuse_misuse("a stream is being captured", CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  }
}

void Machine::require_no_capture() {
  const Thread& thread = this_thread();
  if (thread.capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return;
  for (const std::shared_ptr<Stream>& stream : all<Stream>()) {
    const bool concerns_all =
        stream->capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL && thread.capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
    if (!stream->capture || stream->capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED ||
        (!concerns_all && stream->capturing_thread != &thread))
      continue;
    stream->capture_is_spoilt = true;
    refuse_misuse("a capture forbids it", CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  }
}

}  // namespace stand_in
