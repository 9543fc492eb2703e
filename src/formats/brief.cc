#include "formats/brief.h"

#include "base/text.h"
#include "formats/terminal.h"

namespace warpsight::formats {
namespace {

constexpr size_t longest_line = 420;
constexpr size_t longest_cell = 110;
constexpr size_t most_rows = 24;
constexpr size_t fewest_rows = 6;

Passage cut_to(Passage passage, size_t rows) {
  const size_t had = passage.kind == Passage::Kind::table ? passage.rows.size() : passage.lines.size();
  if (had <= rows + 1) return passage;
  const std::string rest = fmt::format("and {} more", had - rows);
  if (passage.kind == Passage::Kind::table) {
    passage.rows.resize(rows);
    passage.rows.emplace_back(passage.lines.size()).at(passage.lines.front().empty() ? 1 : 0) = rest;
  } else {
    passage.lines.resize(rows);
    passage.lines.push_back(rest);
  }
  return passage;
}

}  // namespace

std::string brief_text(std::vector<Passage> passages, const std::string& closing) {
  for (Passage& passage : passages) {
    for (std::string& line : passage.lines) line = shortened(printable(line), longest_line);
    for (std::vector<std::string>& row : passage.rows) {
      for (std::string& cell : row) cell = shortened(printable(cell), longest_cell);
    }
  }
  const std::string end = "\n" + shortened(printable(closing), 2 * longest_line) + "\n";
  for (size_t rows = most_rows;; rows > fewest_rows ? void(--rows) : passages.pop_back()) {
    std::vector<Passage> cut(passages.size());
    std::ranges::transform(passages, cut.begin(), [&](const Passage& one) { return cut_to(one, rows); });
    if (const std::string text = text_of(cut) + end; text.size() <= longest_brief) return text;
  }
}

}  // namespace warpsight::formats
