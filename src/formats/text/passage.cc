#include "formats/text/passage.h"

#include <algorithm>

#include <utility>
#include "formats/terminal.h"

namespace warpsight::formats {
namespace {

// Names, commands and messages are users' text, and must not become markup.
std::string literal_markdown(std::string_view text) {
  std::string escaped;
  for (const char character : printable(text)) {
    if (std::string_view("\\`*_[]<>|&~#$@!").find(character) != std::string_view::npos) escaped += '\\';
    escaped += character;
  }
  return escaped;
}

std::string markdown_table_of(const Passage& table) {
  std::vector<std::string> lines(table.rows.size() + 2, "|");
  for (size_t column = 0; column < table.lines.size(); ++column) {
    if (std::ranges::all_of(table.rows, [&](const auto& row) { return row[column].empty(); })) continue;
    const bool is_right = table.lines[column].starts_with('>');
    lines[0] += " " + literal_markdown(table.lines[column].substr(is_right ? 1 : 0)) + " |";
    lines[1] += is_right ? "---:|" : "---|";
    for (size_t row = 0; row < table.rows.size(); ++row)
      lines[row + 2] += " " + literal_markdown(table.rows[row][column]) + " |";
  }
  std::string text;
  for (const std::string& line : lines) text += line + "\n";
  return text;
}

std::string fenced_lines(const Passage& passage) {
  std::string body;
  for (const std::string& line : passage.lines) body += printable(line) + "\n";
  std::string fence = "```";
  while (body.find(fence) != std::string::npos) fence += '`';
  return fmt::format("{0}{1}\n{2}{0}\n", fence, passage.kind == Passage::Kind::diff ? "diff" : "text", body);
}

}  // namespace

std::string markdown_of(std::string_view title, std::span<const Passage> passages) {
  std::string text = fmt::format("## {}\n", literal_markdown(title));
  for (const Passage& passage : passages) {
    text += "\n";
    switch (passage.kind) {
      case Passage::Kind::heading: text += "### " + literal_markdown(passage.lines.front()) + "\n"; break;
      case Passage::Kind::table: text += markdown_table_of(passage); break;
      case Passage::Kind::list:
        for (const std::string& line : passage.lines) text += "- " + literal_markdown(line) + "\n";
        break;
      default: text += fenced_lines(passage);
    }
  }
  return text;
}

std::string text_of(std::span<const Passage> passages) {
  std::string text;
  bool follows_heading = false;
  for (const Passage& passage : passages) {
    if (!std::exchange(follows_heading, passage.kind == Passage::Kind::heading) && !text.empty()) text += "\n";
    if (passage.kind == Passage::Kind::table) {
      Table table(passage.lines);
      for (const std::vector<std::string>& row : passage.rows) table.add_row(row);
      text += table.render(0);
      continue;
    }
    const bool is_indented = passage.kind == Passage::Kind::diff || passage.kind == Passage::Kind::verbatim;
    for (const std::string& line : passage.lines)
      text += (is_indented ? "  " : "") + printable(line.substr(0, line.find_last_not_of(' ') + 1)) + "\n";
  }
  return text;
}

}  // namespace warpsight::formats
