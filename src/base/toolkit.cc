#include "base/toolkit.h"

#include <unistd.h>

#include <algorithm>

#include "base/subprocess.h"
#include "base/text.h"

namespace warpsight {
namespace {

bool is_program(const Path& path) {
  std::error_code missing;
  return std::filesystem::is_regular_file(path, missing) && access(path.c_str(), X_OK) == 0;
}

std::optional<Path> find_on_path(const std::string& name) {
  const std::string search_path = environment_variable("PATH");
  for (const std::string_view folder : split(search_path, ':')) {
    if (Path path = Path(folder) / name; !folder.empty() && is_program(path)) return path;
  }
  return std::nullopt;
}

// The user's toolkit first; then the parts that the set-up script fetched, which the build links beside the agent.
std::vector<Path> toolkit_roots() {
  std::vector<Path> roots;
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    if (Path root = environment_variable(variable); !root.empty()) roots.push_back(std::move(root));
  }
  if (const std::optional<Path> nvcc = find_on_path("nvcc")) {
    roots.push_back(std::filesystem::canonical(*nvcc).parent_path().parent_path());
  }
  if (Path root = environment_variable("CONDA_PREFIX"); !root.empty()) roots.push_back(std::move(root));
  roots.emplace_back("/usr/local/cuda");
  roots.emplace_back("/opt/cuda");
  roots.push_back(own_library("cuda"));
  return roots;
}

}  // namespace

std::optional<Path> find_cuda_program(const std::string& name, const char* override_name) {
  if (const std::string chosen = environment_variable(override_name); !chosen.empty()) {
    if (!contains(chosen, "/")) return find_on_path(chosen);
    return is_program(chosen) ? std::optional<Path>(chosen) : std::nullopt;
  }
  for (const Path& root : toolkit_roots()) {
    if (Path path = root / "bin" / name; is_program(path)) return path;
  }
  return find_on_path(name);
}

std::vector<Path> find_cupti_libraries() {
  const std::vector<std::string> names = {"libcupti.so.13", "libcupti.so.12"};
  std::vector<Path> folders;
  std::error_code missing;
  if (const Path chosen = environment_variable("WARPSIGHT_CUPTI"); !chosen.empty()) {
    if (std::filesystem::is_regular_file(chosen, missing)) return {std::filesystem::absolute(chosen)};
    folders.push_back(std::filesystem::absolute(chosen));
  } else {
    for (const Path& root : toolkit_roots()) {
      for (const char* folder : {"lib64", "extras/CUPTI/lib64", "lib", "lib/x86_64-linux-gnu"}) {
        folders.push_back(root / folder);
      }
    }
  }
  std::vector<Path> libraries;
  for (const Path& folder : folders) {
    for (const std::string& name : names) {
      const Path library = folder / name;
      const auto is_same = [&](const Path& other) { return std::filesystem::equivalent(library, other, missing); };
      if (std::filesystem::exists(library, missing) && std::ranges::none_of(libraries, is_same))
        libraries.push_back(library);
    }
  }
  return libraries;
}

Path own_library(const std::string& name) {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() / "lib" / "warpsight" / name;
}

}  // namespace warpsight
