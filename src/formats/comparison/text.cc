// A laid-out comparison, for a terminal and as Markdown.
#include "formats/comparison/layout.h"
#include "formats/terminal.h"

namespace warpsight::formats {

std::string text_comparison(const compare::Result& result, const ComparisonView& view) {
  return text_of(lay_out(result, view));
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
