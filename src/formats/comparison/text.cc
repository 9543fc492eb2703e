// A laid-out comparison, for a terminal and as Markdown.
#include "formats/comparison/layout.h"
#include "formats/terminal.h"

namespace warpsight::formats {

std::string text_comparison(const compare::Result& result, const ComparisonView& view) {
  std::string text;
  bool follows_heading = false;
  for (const Passage& passage : lay_out(result, view)) {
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

std::string markdown_comparison(const compare::Result& result, const ComparisonView& view) {
  return markdown_of("warpsight " + result.kind, lay_out(result, view));
}

std::string text_gate(const compare::Gate& gate) {
  std::string text;
  for (const compare::Failure& failure : gate.failures) text += printable(failure_line(failure, false)) + "\n";
  return text;
}

}  // namespace warpsight::formats
