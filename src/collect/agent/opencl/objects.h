// What the layer remembers of the program's objects: enough to have a twin built as the original was, and to give
// it the same arguments.
#pragma once

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <utility>

#include "collect/agent/opencl/driver.h"
#include "collect/agent/opencl/schedule.h"
#include "collect/wire/messages.h"

namespace warpsight::layer {

// One text or module, as it was compiled.
struct Unit {
  std::map<cl_device_id, uint32_t> numbers;  // under which the recorder has it
  std::string options;
  bool is_il = false;
};

struct Twin {
  wire::OpenClTwin plan;
  Held<cl_program> program;
};

// One kernel of one build, on one device.
struct Function {
  uint32_t number = 0;
  bool is_chosen = false;
  bool is_wanted = false;
  uint32_t local_bytes = 0;
  std::atomic<uint64_t> seen = 0;
  std::once_flag announced;

  std::mutex mutex;  // over these
  Schedule schedule;
  std::shared_ptr<const Twin> twin;
};

// The result of one call that builds, compiles or links.
struct Build {
  std::vector<Unit> units;  // none if there is no code to be had
  std::string why_no_code = "its program was loaded as a binary, or is built into the driver";
  uint64_t hash = 0;
  bool is_linked = false;
  std::string link_options;

  std::mutex mutex;
  std::map<std::pair<cl_device_id, std::string>, std::shared_ptr<Function>> functions;
};

struct Program {
  enum class Form : uint8_t { source, il, other };
  Form form = Form::other;
  wire::Blob code;
  std::map<cl_uint, wire::Blob> constants;
  std::shared_ptr<Build> build = std::make_shared<Build>();
};

struct Argument {
  enum class Form : uint8_t { value, size_only, svm_pointer, usm_pointer };
  Form form = Form::value;
  size_t size = 0;
  wire::Blob bytes;
  const void* pointer = nullptr;
};

struct Kernel {
  std::string name;
  std::shared_ptr<Build> build;
  std::map<cl_uint, Argument> arguments;
  std::map<cl_kernel_exec_info, wire::Blob> settings;
};

// Follows the program's own references, so that what is kept for an object goes when the program lets go of it.
template <class Handle, class State>
class Registry {
 public:
  void add(Handle handle, State state) {
    Entry entry{std::make_shared<State>(std::move(state))};
    const std::lock_guard lock(mutex_);
    std::swap(entries_[handle], entry);
  }

  std::shared_ptr<State> find(Handle handle) {
    const std::lock_guard lock(mutex_);
    const auto found = entries_.find(handle);
    return found == entries_.end() ? nullptr : found->second.state;
  }

  void count_reference(Handle handle, int change) {
    std::shared_ptr<State> last;  // goes after the lock, since that calls the driver
    const std::lock_guard lock(mutex_);
    const auto found = entries_.find(handle);
    if (found == entries_.end()) return;
    found->second.references += change;
    if (found->second.references > 0) return;
    last = std::move(found->second.state);
    entries_.erase(found);
  }

 private:
  struct Entry {
    std::shared_ptr<State> state;
    int64_t references = 1;
  };

  std::mutex mutex_;
  std::map<Handle, Entry> entries_;
};

}  // namespace warpsight::layer
