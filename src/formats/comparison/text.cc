// A laid-out comparison, for a terminal and as Markdown.
#include "formats/brief.h"
#include "formats/comparison/layout.h"
#include "formats/terminal.h"

namespace warpsight::formats {

std::string text_comparison(const compare::Result& result, const ComparisonView& view) {
  return text_of(lay_out(result, view));
}

std::string brief_comparison(const compare::Result& result, const ComparisonView& view) {
  constexpr size_t most_kernels = 3;
  // A long table of variants is cut, and its winner must not go with the rest.
  const compare::Comparison* fastest = nullptr;
  for (const compare::Comparison& one : result.comparisons) {
    if (one.is_total && one.verdict == compare::Verdict::faster && (!fastest || one.time->ratio < fastest->time->ratio))
      fastest = &one;
  }
  std::vector<Passage> passages;
  if (fastest != nullptr && result.variants.size() > 2)
    passages.push_back({Passage::Kind::list,
                        {fmt::format("fastest: {}, {:.2f}x", fastest->new_variant->name, 1 / fastest->time->ratio)}});
  for (Passage& passage : lay_out(result, {std::min(view.top, most_kernels)})) {
    if (passage.kind != Passage::Kind::diff) passages.push_back(std::move(passage));
  }
  return brief_text(std::move(passages), "More: the same command with --format text, or json.");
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
