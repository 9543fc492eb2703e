// A document for people as a list of passages, which can be written as Markdown.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace warpsight::formats {

struct Passage {
  enum class Kind : uint8_t { heading, table, list, diff, verbatim };

  Kind kind;
  std::vector<std::string> lines;  // for a table, its headings, with '>' before those of columns aligned right
  std::vector<std::vector<std::string>> rows;
};

// For a terminal.
std::string text_of(std::span<const Passage> passages);

// All text in it is taken literally.
std::string markdown_of(std::string_view title, std::span<const Passage> passages);

}  // namespace warpsight::formats
