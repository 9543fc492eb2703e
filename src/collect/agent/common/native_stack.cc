#include "collect/agent/common/native_stack.h"

#include <link.h>
#include <unwind.h>

#include <filesystem>
#include <span>

namespace warpsight::agent {
namespace {

// The program's own file has no name in the loader's list.
std::string path_of(std::string_view name) {
  std::error_code gone;
  static const auto* program = new std::string(std::filesystem::canonical("/proc/self/exe", gone));
  if (name.empty()) return *program;
  return name.starts_with('/') ? std::string(name) : std::filesystem::canonical(name, gone).string();
}

}  // namespace

NativeStack NativeStack::unwind(const void* innermost) {
  struct Walk {
    const void* innermost;
    NativeStack stack;
  } walk{innermost};
  walk.stack.returns_.reserve(deepest);
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* data) {
        auto& [first, stack] = *static_cast<Walk*>(data);
        // NOLINTNEXTLINE(performance-no-int-to-ptr): a call pushes its return address just below the frame address.
        const Return found{reinterpret_cast<const uintptr_t*>(_Unwind_GetCFA(context)) - 1, _Unwind_GetIP(context)};
        if (found.slot < first) return _URC_NO_REASON;
        if (found.address == 0 || *found.slot != found.address) return _URC_END_OF_STACK;
        stack.returns_.push_back(found);
        return stack.returns_.size() < deepest ? _URC_NO_REASON : _URC_END_OF_STACK;
      },
      &walk);
  return std::move(walk.stack);
}

std::vector<wire::Frame> NativeStack::frames() const {
  std::vector<wire::Frame> frames;
  frames.reserve(returns_.size());
  for (const Return& one : returns_) frames.push_back({.place = one.address});
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t /*size*/, void* data) {
        for (const ElfW(Phdr) & segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
          if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
          for (wire::Frame& frame : *static_cast<std::vector<wire::Frame>*>(data)) {
            if (!frame.file.empty() || frame.place - object->dlpi_addr - segment.p_vaddr >= segment.p_memsz) continue;
            frame.file = path_of(object->dlpi_name);
            frame.place -= object->dlpi_addr;
          }
        }
        return 0;
      },
      &frames);
  return frames;
}

}  // namespace warpsight::agent
