// Numbers, tables and users' text, as they are shown on a terminal.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "profile/rollup.h"

namespace warpsight::formats {

// With U+FFFD for bytes that are not UTF-8, as in a source file or a path in Latin-1.
std::string valid_utf8(std::string_view text);
// With control characters replaced, so that a name or a source line cannot drive the terminal.
std::string printable(std::string_view text);
std::string quoted_for_shell(const std::string& word);

std::string grouped(uint64_t number);  // 1,234,567
std::string duration(uint64_t nanoseconds);
std::string percent(double part, double whole);
// Of the lanes of each issued instruction.
std::string lanes_busy(const profile::Kernel& kernel, const std::optional<profile::Counts>& counts);
std::string short_place(profile::Place place);  // kernel.cu:57

class Table {
 public:
  // A heading that starts with '>' is of a column aligned right. Columns that stay empty are left out.
  explicit Table(std::vector<std::string> headings);

  void add_row(std::vector<std::string> cells);
  // A line across the table, at its own width.
  void add_line(std::string line);
  std::string render(size_t indent) const;

 private:
  struct Row {
    std::vector<std::string> cells;
    std::string line;
  };

  std::vector<bool> aligned_right_;
  std::vector<Row> rows_;
};

// The source text that a profile holds, by line.
class SourceLines {
 public:
  explicit SourceLines(const profile::Profile& profile);
  // Trimmed, and cut to fit a table. Empty if it is not known.
  std::string text_at(profile::Place place) const;

 private:
  std::map<std::string_view, std::vector<std::string_view>> files_;
};

}  // namespace warpsight::formats
