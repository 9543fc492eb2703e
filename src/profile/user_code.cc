#include "profile/user_code.h"

#include <fnmatch.h>

#include <algorithm>

namespace warpsight::profile {

UserCode::UserCode(std::vector<std::string> library_globs) : library_globs_(std::move(library_globs)) {
  for (const char* glob :
       {"/usr/include/*", "/usr/lib/*", "/usr/local/cuda/*", "/opt/cuda/*", "*/cuda-[0-9]*.[0-9]*/include/*",
        "*/cuda/[0-9]*/include/*", "*/targets/*-linux/include/*", "*/include/cutlass/*", "*/include/cute/*",
        "*/include/cccl/*", "*/include/cub/*", "*/include/thrust/*", "*/_deps/*-src/*", "*/Kokkos_*.hpp",
        "*/include/RAJA/*", "*/include/sycl/*", "*/site-packages/*", "*/dist-packages/*"}) {
    library_globs_.emplace_back(glob);
  }
}

bool UserCode::contains(const std::string& file) const {
  // A folder's name stands for all that is in it.
  return std::ranges::none_of(library_globs_, [&](const std::string& glob) {
    return fnmatch(glob.c_str(), file.c_str(), FNM_LEADING_DIR) == 0;
  });
}

const binary::SourceFrame& UserCode::place_of(const binary::InlineChain& chain) const {
  return *std::find_if(chain.begin(), chain.end() - 1,
                       [&](const binary::SourceFrame& frame) { return contains(frame.file); });
}

const binary::SourceFrame* UserCode::place_of(const Caller* caller) const {
  if (caller == nullptr) return nullptr;
  // Python's own library, and code that a compiler has written.
  constexpr std::array others = {"*/lib/python3.[0-9]*/*", "<frozen *", "<eval_with_key>*", "*/torchinductor_*/*",
                                 "*/tmpxft_*"};
  const auto found = std::ranges::find_if(caller->frames, [&](const binary::SourceFrame& frame) {
    const bool is_generated =
        frame.file == "<string>" && &frame != &caller->frames.back() && caller->frames.back().file != frame.file;
    return !is_generated && contains(frame.file) &&
           std::ranges::none_of(others, [&](const char* glob) { return fnmatch(glob, frame.file.c_str(), 0) == 0; });
  });
  return found == caller->frames.end() ? nullptr : &*found;
}

}  // namespace warpsight::profile
