// The calling thread's Python frames, in a process that has an interpreter.
//
// Frameworks let go of the interpreter's lock before they call CUDA, and taking it here could deadlock. None is needed:
// a thread's own frames stand still while it is in a call, and keep their code alive. So they are read where they lie,
// by the layouts of CPython 3.9 to 3.14. Any other interpreter has no frames.
#pragma once

#include "collect/wire/messages.h"

namespace warpsight::agent {

class PythonStack {
 public:
  static constexpr size_t deepest = 256;

  PythonStack();

  bool is_present() const { return layout_ != nullptr; }
  // Equal for equal frames; 0 if there are none.
  uint64_t hash() const;
  std::vector<wire::Frame> frames() const;
  // Has the main thread call `action` before its next bytecode. From any thread.
  bool interrupt(int (*action)(void*), void* argument) const;

  struct Layout;

 private:
  template <class Visit>
  void walk(const Visit& visit) const;
  std::string text_of(const char* string) const;

  const Layout* layout_ = nullptr;
  const char* (*thread_state_)() = nullptr;
  int (*line_of_)(const char* code, int offset) = nullptr;
  int (*is_initialized_)() = nullptr;
  int (*add_pending_call_)(int (*)(void*), void*) = nullptr;
  const char* code_type_ = nullptr;
};

}  // namespace warpsight::agent
