// Inputs that are pipes, such as <(git show main:app.cubin) and /dev/stdin.
//
// A pipe can be read once, from its start, but an input is mapped, opened by SQLite and handed to other programs. So a
// pipe that the user names is copied to a temporary file, which readers then get in its place. Other pipes, such as one
// that a binary names as its source, are never waited for.
#pragma once

#include <filesystem>

namespace warpsight {

// Reads `input` to its end, if it is a pipe. Call it before any thread reads files.
void keep_if_piped(const std::filesystem::path& input);
// The copy of a pipe that was kept, and else `path` itself.
std::filesystem::path path_to_read(const std::filesystem::path& path);

}  // namespace warpsight
