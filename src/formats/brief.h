// `--format brief`: an answer that fits a prompt or a pull request, whatever the input.
#pragma once

#include "formats/text/passage.h"

namespace warpsight::formats {

inline constexpr size_t longest_brief = 6000;

// Cuts long cells and lines, then the rows of every passage, and at last whole passages from the end. `closing` stays.
std::string brief_text(std::vector<Passage> passages, const std::string& closing);

}  // namespace warpsight::formats
