#include "base/toolkit.h"

#include <unistd.h>

#include <algorithm>

#include "base/python.h"
#include "base/search_path.h"
#include "base/subprocess.h"
#include "base/text.h"

namespace warpsight {
namespace {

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

std::vector<std::string>& command_to_run() {
  static std::vector<std::string> command;
  return command;
}

// The folders of a Python that are laid out more or less as a toolkit is. NVIDIA's own packages come first.
std::vector<Path> roots_in(const PythonFolders& folders) {
  std::vector<Path> roots;
  for (const char* package : {"nvidia/cu13", "nvidia/cuda_cupti", "nvidia/cuda_nvdisasm", "nvidia/cuda_nvcc", "torch",
                              "triton/backends/nvidia", "triton/third_party/cuda"}) {
    for (const Path& folder : folders.packages) roots.push_back(folder / package);
  }
  if (!folders.prefix.empty()) roots.push_back(folders.prefix);
  return roots;
}

// Where a wheel has put warpsight, its neighbours are what the program will load.
std::vector<Path> roots_beside_wheel() {
  const Path package = own_library("").parent_path().parent_path().parent_path();
  PythonFolders folders;
  if (std::filesystem::exists(package / "__init__.py")) folders.packages = {package.parent_path()};
  return roots_in(folders);
}

std::optional<Path> program_under(const std::vector<Path>& roots, const std::string& name) {
  for (const Path& root : roots) {
    if (Path path = root / "bin" / name; is_program(path)) return path;
  }
  return std::nullopt;
}

std::vector<Path> cupti_under(const std::vector<Path>& roots,
                              std::initializer_list<const char*> folders = {"lib64", "extras/CUPTI/lib64", "lib",
                                                                            "lib/x86_64-linux-gnu", "lib/cupti"}) {
  std::vector<Path> libraries;
  std::error_code missing;
  for (const Path& root : roots) {
    for (const char* folder : folders) {
      for (const char* name : {"libcupti.so.13", "libcupti.so.12"}) {
        const Path library = root / folder / name;
        const auto is_same = [&](const Path& other) { return std::filesystem::equivalent(library, other, missing); };
        if (std::filesystem::exists(library, missing) && std::ranges::none_of(libraries, is_same))
          libraries.push_back(library);
      }
    }
  }
  return libraries;
}

}  // namespace

void prefer_pythons_of(std::vector<std::string> command) { command_to_run() = std::move(command); }

std::optional<Path> find_cuda_program(const std::string& name, const char* override_name) {
  if (const std::string chosen = environment_variable(override_name); !chosen.empty()) {
    if (!contains(chosen, "/")) return find_on_path(chosen);
    return is_program(chosen) ? std::optional<Path>(chosen) : std::nullopt;
  }
  if (std::optional<Path> path = program_under(toolkit_roots(), name)) return path;
  if (std::optional<Path> path = find_on_path(name)) return path;
  if (std::optional<Path> path = program_under(roots_beside_wheel(), name)) return path;
  for (const Path& python : find_pythons(command_to_run())) {
    if (std::optional<Path> path = program_under(roots_in(folders_of_python(python)), name)) return path;
  }
  return std::nullopt;
}

std::vector<Path> find_cupti_libraries() {
  if (const Path chosen = environment_variable("WARPSIGHT_CUPTI"); !chosen.empty()) {
    const Path path = std::filesystem::absolute(chosen);
    std::error_code missing;
    return std::filesystem::is_regular_file(path, missing) ? std::vector{path} : cupti_under({path}, {""});
  }
  std::vector<Path> roots = roots_beside_wheel();
  std::ranges::move(toolkit_roots(), std::back_inserter(roots));
  if (std::vector<Path> libraries = cupti_under(roots); !libraries.empty()) return libraries;
  for (const Path& python : find_pythons(command_to_run())) {
    if (std::vector<Path> libraries = cupti_under(roots_in(folders_of_python(python))); !libraries.empty())
      return libraries;
  }
  return {};
}

Path own_library(const std::string& name) {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() / "lib" / "warpsight" / name;
}

}  // namespace warpsight
