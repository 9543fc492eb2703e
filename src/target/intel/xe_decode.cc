// Decodes Xe machine code with Intel's library IGA, which comes with the driver and is found when it is needed. This
// is a program of its own, so that code that makes the library crash or hang costs only a listing.
//
//   xe_decode LIBRARY PLATFORM FILE...
//
// For each file it prints a line "#", and then a line for each instruction: its offset, a space and its text.
#include <dlfcn.h>

#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <span>
#include <string>

namespace {

constexpr int missing_status = 3;

// Of the "kernel view" interface, in IGA's kv.h.
struct View;
using Create = View*(int platform, const void* code, size_t size, int* status, char* errors, size_t room,
                     uint32_t mode);
using Delete = void(View*);
using SizeAt = int32_t(const View*, int32_t offset);
using TextAt = size_t(const View*, int32_t offset, char* text, size_t room, uint32_t options, void* labeller,
                      void* data);

template <class Function>
Function* find(void* library, const char* name) {
  void* found = library == nullptr ? nullptr : dlsym(library, name);
  if (found != nullptr) return reinterpret_cast<Function*>(found);
  std::fprintf(stderr, "%s\n", dlerror());
  std::exit(missing_status);
}

}  // namespace

int main(int count, char** arguments) {
  if (count < 3) return EXIT_FAILURE;
  void* library = dlopen(arguments[1], RTLD_NOW);
  auto* create = find<Create>(library, "kv_create");
  auto* destroy = find<Delete>(library, "kv_delete");
  auto* size_at = find<SizeAt>(library, "kv_get_inst_size");
  auto* text_at = find<TextAt>(library, "kv_get_inst_syntax");
  for (const char* path : std::span(arguments, count).subspan(3)) {
    std::ifstream file(path, std::ios::binary);
    const std::string code(std::istreambuf_iterator<char>(file), {});
    std::array<char, 1024> text{};
    int status = 0;
    View* view = create(std::atoi(arguments[2]), code.data(), code.size(), &status, text.data(), text.size() - 1, 0);
    if (view == nullptr || status != 0) {
      std::fprintf(stderr, "%s\n", text[0] != 0 ? text.data() : "it does not know this GPU");
      return EXIT_FAILURE;
    }
    std::puts("#");
    for (int32_t offset = 0, size = 0; (size = size_at(view, offset)) > 0; offset += size) {
      text_at(view, offset, text.data(), text.size() - 1, 0, nullptr, nullptr);
      std::printf("%d %s\n", offset, text.data());
    }
    destroy(view);
  }
}
