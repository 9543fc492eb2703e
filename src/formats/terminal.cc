#include "formats/terminal.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"

namespace warpsight::formats {
namespace {

constexpr size_t column_gap = 2;
constexpr size_t longest_source_line = 80;

size_t characters_in(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

}  // namespace

std::string valid_utf8(std::string_view text) {
  if (std::ranges::none_of(text, [](char byte) { return (byte & 0x80) != 0; })) return std::string(text);
  return nlohmann::json::parse(nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
}

std::string printable(std::string_view text) {
  std::string result = valid_utf8(text);
  for (char& character : result) {
    if (character == '\t') character = ' ';
    if (static_cast<unsigned char>(character) < ' ' || character == '\x7f') character = '?';
  }
  return result;
}

std::string quoted_for_shell(const std::string& word) {
  const auto is_plain = [](unsigned char one) {
    return one >= 0x80 || std::isalnum(one) != 0 || contains("%+,-./:=@_", std::string(1, one));
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return word;
  std::string quoted = "'";
  for (const char character : word) quoted += character == '\'' ? R"('\'')" : std::string(1, character);
  return quoted + "'";
}

std::string grouped(uint64_t number) {
  return number < 1000 ? std::to_string(number) : fmt::format("{},{:03}", grouped(number / 1000), number % 1000);
}

std::string duration(uint64_t nanoseconds) {
  auto value = static_cast<double>(nanoseconds) / 1000;
  for (const char* unit : {"us", "ms"}) {
    if (value < 999.5) return fmt::format("{:.{}f} {}", value, value < 9.995 ? 2 : value < 99.95 ? 1 : 0, unit);
    value /= 1000;
  }
  return fmt::format("{:.2f} s", value);
}

std::string percent(double part, double whole) {
  if (whole == 0) return "";
  // Rounding must not say "all" or "none" of what is not.
  const double share = 100 * part / whole;
  if (share > 0 && share < 1) return "<1%";
  return fmt::format("{:.0f}%", share < 100 ? std::min(share, 99.0) : share);
}

std::string lanes_busy(const profile::Kernel& kernel, const std::optional<profile::Counts>& counts) {
  return counts && kernel.simd_width > 1
             ? percent(static_cast<double>(counts->lanes), static_cast<double>(counts->warps) * kernel.simd_width)
             : "";
}

std::string short_place(profile::Place place) {
  return fmt::format("{}:{}", place.file.substr(place.file.rfind('/') + 1), place.line);
}

Table::Table(std::vector<std::string> headings) {
  for (std::string& heading : headings) {
    aligned_right_.push_back(heading.starts_with('>'));
    heading.erase(0, aligned_right_.back() ? 1 : 0);
  }
  add_row(std::move(headings));
}

void Table::add_row(std::vector<std::string> cells) {
  for (std::string& cell : cells) cell = printable(cell);
  cells.resize(aligned_right_.size());
  rows_.push_back({std::move(cells)});
}

void Table::add_line(std::string line) { rows_.push_back({{}, std::move(line)}); }

std::string Table::render(size_t indent) const {
  std::vector<size_t> widths(aligned_right_.size());
  for (auto row = rows_.rbegin(); row != rows_.rend(); ++row) {
    const bool is_heading = &*row == &rows_.front();
    for (size_t column = 0; column < row->cells.size(); ++column) {
      if (!is_heading || widths[column] != 0)
        widths[column] = std::max(widths[column], characters_in(row->cells[column]));
    }
  }
  std::string text;
  for (const Row& row : rows_) {
    std::string line = std::string(indent, ' ') + printable(row.line);
    for (size_t column = 0; column < row.cells.size(); ++column) {
      if (widths[column] == 0) continue;
      const size_t padding = widths[column] - characters_in(row.cells[column]);
      line.append(aligned_right_[column] ? padding : 0, ' ').append(row.cells[column]);
      line.append((aligned_right_[column] ? 0 : padding) + column_gap, ' ');
    }
    text.append(line, 0, line.find_last_not_of(' ') + 1).append("\n");
  }
  return text;
}

SourceLines::SourceLines(const profile::Profile& profile) {
  for (const auto& [file, text] : profile.sources) files_[file] = split(without_byte_order_mark(text), '\n');
}

std::string SourceLines::text_at(profile::Place place) const {
  const auto file = files_.find(place.file);
  if (file == files_.end() || place.line == 0 || place.line > file->second.size()) return "";
  return shortened(trim(file->second[place.line - 1]), longest_source_line);
}

}  // namespace warpsight::formats
