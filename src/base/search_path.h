// Finding a program as a shell would.
#pragma once

#include <unistd.h>

#include <optional>

#include "base/files.h"
#include "base/subprocess.h"
#include "base/text.h"

namespace warpsight {

inline bool is_program(const Path& path) {
  std::error_code missing;
  return std::filesystem::is_regular_file(path, missing) && access(path.c_str(), X_OK) == 0;
}

// If the variable `override_name` is set, only its value is considered.
inline std::optional<Path> find_on_path(const std::string& name, const char* override_name = "") {
  const std::string chosen = environment_variable(override_name);
  const std::string folders = contains(chosen, "/") ? "" : environment_variable("PATH");
  for (const std::string_view folder : split(folders, ':')) {
    const Path path = Path(folder) / (chosen.empty() ? name : chosen);
    if (path.has_parent_path() && is_program(path)) return std::filesystem::absolute(path);
  }
  return std::nullopt;
}

}  // namespace warpsight
