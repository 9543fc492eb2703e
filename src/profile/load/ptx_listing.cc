#include "profile/load/ptx_listing.h"

#include <algorithm>

#include "base/text.h"

namespace warpsight::load {
namespace {

// A linked cubin has one such section for each object, with a number after this name.
constexpr std::string_view ptx_section = ".nv_debug_ptx_txt";

bool opens_ptx_function(std::string_view line) {
  return line.starts_with('.') && (contains(line, ".entry") || contains(line, ".func"));
}

}  // namespace

EmbeddedPtx::EmbeddedPtx(const binary::Cubin& cubin) : table_(cubin, binary::LineTable::Of::ptx) {
  for (const binary::Section& section : cubin.elf().sections()) {
    if (section.name.starts_with(ptx_section)) positions_[section.name] = read_functions(as_text(section.bytes));
  }
}

// Each line ends in a NUL. ptxas has blanked the comments and the .loc directives, and those lines are dropped here.
std::vector<EmbeddedPtx::Position> EmbeddedPtx::read_functions(std::string_view text) {
  std::vector<Position> positions;
  bool inside = false;
  int64_t depth = 0;
  for (std::string_view line : split(text, '\0')) {
    line = trim(line);
    if (!inside && opens_ptx_function(line)) {
      functions_.emplace_back();
      inside = true;
      depth = 0;
    }
    Position& position = positions.emplace_back();
    if (!inside) continue;
    if (!line.empty() && !contains(line, "\n")) functions_.back().push_back(line);
    position = {static_cast<uint32_t>(functions_.size() - 1), static_cast<uint32_t>(functions_.back().size())};
    depth += std::ranges::count(line, '{') - std::ranges::count(line, '}');
    inside = depth > 0 || !(line.ends_with('}') || line.ends_with(';'));
  }
  return positions;
}

EmbeddedPtx::Position EmbeddedPtx::position_of(const binary::SourceFrame& frame) const {
  const auto section =
      positions_.size() == 1 ? positions_.begin() : positions_.find(frame.file.substr(frame.file.rfind('/') + 1));
  if (section == positions_.end() || frame.line > section->second.size()) return {};
  return section->second[frame.line - 1];
}

std::optional<profile::PtxListing> EmbeddedPtx::listing_of(const sass::Program& program) const {
  profile::PtxListing listing;
  std::map<uint32_t, uint32_t> lines_before;  // each function that is in the listing so far
  uint32_t line_count = 0;
  for (const ir::Instruction& instruction : program.instructions) {
    const binary::CodePart& part = program.code.part_at(instruction.offset);
    const binary::InlineChain* chain = table_.find(part.function.section, instruction.offset - part.base);
    const Position position = chain == nullptr ? Position() : position_of(chain->front());
    if (position.line != 0 && lines_before.try_emplace(position.function, line_count).second) {
      for (const std::string_view line : functions_[position.function]) listing.text.append(line).push_back('\n');
      line_count += functions_[position.function].size();
    }
    listing.lines.push_back(position.line == 0 ? 0 : lines_before[position.function] + position.line);
  }
  return line_count == 0 ? std::nullopt : std::optional(std::move(listing));
}

}  // namespace warpsight::load
