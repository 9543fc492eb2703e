// ptxas notes each file's size and time, and no checksum. The time alone says little, since a checkout or a copy
// changes it. So a file whose stamp differs is still taken to match if its size can be explained without moving a line,
// and if no instruction falls on a line that has no code.
#include "profile/load/source_match.h"

#include <sys/stat.h>

#include "base/text.h"

namespace warpsight::load {
namespace {

constexpr size_t most_explained_sizes = 1 << 16;

// The sizes that it had with other line ends, or before some comments for warpsight were put at the ends of lines.
std::set<uint64_t> sizes_with_the_same_lines(std::string_view text, const std::vector<std::string_view>& lines) {
  const auto returns = static_cast<size_t>(std::ranges::count(text, '\r'));
  std::set<uint64_t> sizes = {text.size(), text.size() - returns, text.size() - returns + lines.size() - 1};
  for (const std::string_view line : lines) {
    const size_t mark = line.find("warpsight:");
    const size_t opener = mark == line.npos ? mark : line.find_last_not_of("/*# \t", mark - 1);
    if (mark == 0 || opener == line.npos || sizes.size() > most_explained_sizes) continue;
    const size_t comment = line.find_last_not_of('\r') - opener;
    for (const uint64_t size : std::vector(sizes.begin(), sizes.end())) sizes.insert(size - comment);
  }
  return sizes;
}

}  // namespace

bool matches_the_build(const std::string& file, std::string_view text, const SourceUse& use) {
  struct stat status{};
  stat(file.c_str(), &status);
  const binary::FileStamp now{text.size(), static_cast<uint64_t>(status.st_mtime)};
  if (!use.has_unstamped_code && use.stamps == std::set{now}) return true;
  const std::vector<std::string_view> lines = split(without_byte_order_mark(text), '\n');
  const std::set<uint64_t> sizes = sizes_with_the_same_lines(text, lines);
  const auto has_code = [&](uint32_t line) {
    const std::string_view code = line >= 1 && line <= lines.size() ? trim(lines[line - 1]) : "";
    return !code.empty() && !code.starts_with("//");
  };
  return std::ranges::all_of(use.stamps, [&](const binary::FileStamp& then) { return sizes.contains(then.bytes); }) &&
         std::ranges::all_of(use.lines, has_code);
}

}  // namespace warpsight::load
