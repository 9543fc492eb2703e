#include "collect/agent/common/python_stack.h"

#include <dlfcn.h>

#include <codecvt>
#include <cstring>
#include <locale>

#include "collect/agent/common/mixing.h"

namespace warpsight::agent {

// Offsets, in bytes, from each release's own headers.
struct PythonStack::Layout {
  std::string_view version;
  std::array<int, 2> to_frame;  // from the thread's state, through one pointer or two
  int previous;                 // these four are of a frame
  int code;
  int instruction;
  int owner;     // 0 where every frame is a function's
  int bytecode;  // these two are of a code object. 0 where a frame has an offset, and not a pointer
  int file;
  int ascii;  // where a string's characters start
  int wide;
};

namespace {

constexpr auto layouts = std::to_array<PythonStack::Layout>({
    {"3.9.", {24, -1}, 24, 32, 104, 0, 0, 104, 48, 72},
    {"3.10.", {24, -1}, 24, 32, 96, 0, 0, 104, 48, 72},
    {"3.11.", {56, 8}, 48, 32, 56, 69, 184, 112, 48, 72},
    {"3.12.", {56, 0}, 8, 0, 56, 70, 192, 112, 40, 56},
    {"3.13.", {72, -1}, 8, 0, 56, 70, 200, 112, 40, 56},
    {"3.14.", {72, -1}, 8, 0, 56, 74, 208, 112, 40, 56},
});
constexpr int type_at = 8;
constexpr int length_at = 16;
constexpr int state_at = 32;
constexpr char first_owner_of_shims = 3;

template <class T = const char*>
T member_at(const char* object, int offset) {
  T value;
  std::memcpy(static_cast<void*>(&value), object + offset, sizeof value);
  return value;
}

template <class T>
bool find_symbol(const char* name, T& symbol) {
  return (symbol = reinterpret_cast<T>(dlsym(RTLD_DEFAULT, name))) != nullptr;
}

}  // namespace

PythonStack::PythonStack() {
  const char* (*version_of)() = nullptr;
  if (!find_symbol("Py_GetVersion", version_of) || !find_symbol("PyGILState_GetThisThreadState", thread_state_) ||
      !find_symbol("PyCode_Addr2Line", line_of_) || !find_symbol("PyCode_Type", code_type_) ||
      !find_symbol("Py_IsInitialized", is_initialized_) || !find_symbol("Py_AddPendingCall", add_pending_call_))
    return;
  // Builds without the lock, and those for debugging, lay their objects out otherwise.
  const std::string_view version = version_of();
  if (version.find("free-threading") != version.npos || dlsym(RTLD_DEFAULT, "_Py_NegativeRefcount") != nullptr) return;
  for (const Layout& layout : layouts) {
    if (version.starts_with(layout.version)) layout_ = &layout;
  }
}

template <class Visit>
void PythonStack::walk(const Visit& visit) const {
  if (layout_ == nullptr || is_initialized_() == 0) return;
  const Layout& at = *layout_;
  const char* frame = thread_state_();
  for (const int offset : at.to_frame) frame = frame == nullptr || offset < 0 ? frame : member_at(frame, offset);
  for (size_t depth = 0; frame != nullptr && depth < deepest; ++depth, frame = member_at(frame, at.previous)) {
    if (at.owner != 0 && frame[at.owner] >= first_owner_of_shims) continue;
    // From 3.14 on the lowest bits are tags.
    const char* code = member_at(frame, at.code);
    code -= reinterpret_cast<uintptr_t>(code) & 3;
    if (code == nullptr || member_at(code, type_at) != code_type_) continue;
    visit(code, at.bytecode != 0 ? static_cast<int>(member_at(frame, at.instruction) - (code + at.bytecode))
                                 : member_at<int>(frame, at.instruction) * (&at == layouts.data() ? 1 : 2));
  }
}

// Code that is freed leaves its address to other code, which seldom has the same file and name.
uint64_t PythonStack::hash() const {
  uint64_t hash = 0;
  walk([&](const char* code, int offset) {
    const uint64_t names = member_at<uint64_t>(code, layout_->file) * 31 + member_at<uint64_t>(code, layout_->file + 8);
    hash = mixed(hash, reinterpret_cast<uint64_t>(code) * 8191 + names + offset);
  });
  return hash;
}

std::string PythonStack::text_of(const char* string) const {
  const auto state = member_at<uint8_t>(string, state_at);
  const auto length = member_at<size_t>(string, length_at);
  const int width = state >> 2 & 7;
  const bool is_compact = (state & 0x20) != 0;
  if (!is_compact) return "?";
  if ((state & 0x40) != 0) return {string + layout_->ascii, length};
  std::u32string characters(length, 0);
  for (size_t index = 0; index < length; ++index)
    std::memcpy(&characters[index], string + layout_->wide + index * width, width);
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
  return std::wstring_convert<std::codecvt_utf8<char32_t>, char32_t>("?").to_bytes(characters);
#pragma GCC diagnostic pop
}

std::vector<wire::Frame> PythonStack::frames() const {
  std::vector<wire::Frame> frames;
  walk([&](const char* code, int offset) {
    frames.push_back({text_of(member_at(code, layout_->file)), text_of(member_at(code, layout_->file + 8)),
                      static_cast<uint64_t>(std::max(line_of_(code, offset), 0))});
  });
  return frames;
}

bool PythonStack::interrupt(int (*action)(void*), void* argument) const {
  return layout_ != nullptr && is_initialized_() != 0 && add_pending_call_(action, argument) == 0;
}

}  // namespace warpsight::agent
