// The Pythons that a user has, and where each keeps its packages.
#pragma once

#include <string>
#include <vector>

#include "base/files.h"

namespace warpsight {

// Those that `command` would run, by name or through a script; then the active environment's, and those on PATH.
std::vector<Path> find_pythons(const std::vector<std::string>& command);

struct PythonFolders {
  Path prefix;
  std::vector<Path> packages;
};

// Runs the interpreter, once: only it knows of shims, .pth files and the user's own folder. Empty if it gives no
// answer.
const PythonFolders& folders_of_python(const Path& python);

}  // namespace warpsight
