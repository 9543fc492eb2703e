// The scheduler interleaves lines afresh after any edit, so a diff of the listings in order is mostly noise. Here each
// source line, at each depth of loops, is a bag of instructions. Line numbers shift, and the old source is rarely at
// hand, so the two sequences of bags are aligned by what they hold: the order-keeping matching that has the most
// instructions in common. Loops are aligned in the same way.
#include "analysis/compare/code_diff.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "target/nvidia/sass/instruction.h"

namespace warpsight::compare {
namespace {

// Past this many pairs of bags, only those near the diagonal are weighed.
constexpr size_t most_weighed_pairs = 1'000'000;
constexpr size_t band_half_width = 64;

using Tally = std::map<std::string_view, uint32_t>;

struct Bag {
  std::string_view file;
  uint32_t line = 0;
  uint32_t depth = 0;
  uint32_t size = 0;
  Tally texts;
  Tally opcodes;

  void add(std::string_view text) {
    ++size;
    ++texts[text];
    ++opcodes[sass::opcode_text(text)];
  }
};

class Listing {
 public:
  Listing(const profile::Kernel& kernel, bool by_line) : texts(kernel.listing.instructions.size()) {
    for (const profile::Loop& loop : kernel.listing.loops)
      loops.push_back({.depth = loop.parent ? loops[*loop.parent].depth + 1 : 1});
    std::map<std::string_view, size_t> file_order;
    std::map<std::array<size_t, 3>, Bag> bags;
    for (size_t index = 0; index < texts.size(); ++index) {
      const profile::Instruction& instruction = kernel.listing.instructions[index];
      const sass::Instruction native = sass::parse(instruction.text);
      if (native.is(sass::Op::NOP)) continue;
      texts[index] = sass::without_names(instruction.text);
      if (native.is(sass::Op::MOV) && !native.guard && native.modifiers().empty() &&
          is_return_address(kernel, index, native.last_number()))
        texts[index] = "MOV R, label";
      Bag place{.depth = instruction.loop ? loops[*instruction.loop].depth : 0};
      std::array<size_t, 3> key = {0, 0, instruction.loop ? *instruction.loop + 1 : 0};
      if (by_line && instruction.location) {
        const binary::SourceFrame& frame = kernel.listing.locations[*instruction.location].front();
        std::tie(place.file, place.line) = std::tie(frame.file, frame.line);
        key = {file_order.try_emplace(frame.file, file_order.size() + 1).first->second, frame.line, place.depth};
      }
      bags.try_emplace(key, place).first->second.add(texts[index]);
      if (!instruction.loop) continue;
      Bag& loop = loops[*instruction.loop];
      loop.add(texts[index]);
      std::tie(loop.file, loop.line) = std::tie(place.file, place.line);  // in the end, of the branch that closes it
    }
    for (auto& [key, bag] : bags) lines.push_back(std::move(bag));
  }
  Listing(const Listing&) = delete;

  std::vector<std::string_view> sequence() const {
    std::vector<std::string_view> all(texts.begin(), texts.end());
    std::erase(all, "");
    return all;
  }

  std::vector<std::string> texts;  // empty for padding; the bags point into these
  std::vector<Bag> lines;
  std::vector<Bag> loops;

 private:
  // A caller puts the offset after the call into a register, as a plain number.
  static bool is_return_address(const profile::Kernel& kernel, size_t index, std::optional<uint64_t> value) {
    constexpr size_t farthest_call = 32;
    const std::vector<profile::Instruction>& all = kernel.listing.instructions;
    for (size_t call = index + 1; call + 1 < all.size() && call < index + farthest_call; ++call) {
      if (all[call + 1].offset == value) return sass::parse(all[call].text).is(sass::Op::CALL);
    }
    return false;
  }
};

uint32_t in_common(const Tally& one, const Tally& other) {
  uint32_t common = 0;
  for (const auto& [text, count] : one) {
    if (const auto found = other.find(text); found != other.end()) common += std::min(count, found->second);
  }
  return common;
}

using Matching = std::vector<std::pair<const Bag*, const Bag*>>;  // null on the side that has nothing

Matching align(const std::vector<Bag>& old_bags, const std::vector<Bag>& new_bags) {
  const size_t rows = old_bags.size();
  const size_t columns = new_bags.size();
  const size_t reach = rows * columns <= most_weighed_pairs ? columns : band_half_width;
  // The best chain of matches that ends in each column, or before it.
  struct Link {
    uint64_t score = 0;
    size_t row = 0;
    size_t column = 0;
    size_t before = 0;
  };
  std::vector<Link> links(1);
  std::vector<size_t> best(columns + 1);
  size_t filled = 0;  // `best` beyond this is as it is here
  for (size_t row = 0; row < rows; ++row) {
    const size_t middle = row * columns / rows;
    const size_t first = middle - std::min(middle, reach);
    const size_t end = std::min(columns, middle + reach + 1);
    for (; filled < end; ++filled) best[filled + 1] = best[filled];
    size_t diagonal = best[first];
    for (size_t column = first; column < end; ++column) {
      const Bag& one = old_bags[row];
      const Bag& other = new_bags[column];
      const uint32_t alike = one.depth == other.depth ? in_common(one.opcodes, other.opcodes) : 0;
      const uint32_t equal = alike == 0 ? 0 : in_common(one.texts, other.texts);
      const bool is_unchanged = equal == one.size && equal == other.size;
      const uint64_t worth = one.line == other.line ? 3 : 2;
      const Link link{links[diagonal].score + worth * (alike + equal) + (is_unchanged ? 2 * equal : 0), row, column,
                      diagonal};
      diagonal = best[column + 1];
      if (links[best[column]].score > links[diagonal].score) best[column + 1] = best[column];
      if (alike == 0 || link.score <= links[best[column + 1]].score) continue;
      best[column + 1] = links.size();
      links.push_back(link);
    }
  }
  Matching matching;
  size_t row = rows;
  size_t column = columns;
  for (size_t link = best[filled];; link = links[link].before) {
    while (column > (link == 0 ? 0 : links[link].column + 1)) matching.emplace_back(nullptr, &new_bags[--column]);
    while (row > (link == 0 ? 0 : links[link].row + 1)) matching.emplace_back(&old_bags[--row], nullptr);
    if (link == 0) break;
    matching.emplace_back(&old_bags[--row], &new_bags[--column]);
  }
  std::ranges::reverse(matching);
  return matching;
}

std::vector<Repeated> only_in(const Bag& bag, const Bag& other) {
  std::vector<Repeated> rest;
  for (const auto& [text, count] : bag.texts) {
    const auto found = other.texts.find(text);
    const uint32_t there = found == other.texts.end() ? 0 : found->second;
    if (count > there) rest.push_back({std::string(text), count - there});
  }
  return rest;
}

// An instruction that is only credited to another line, at the same depth of loops, is no change.
void cancel_moves(std::vector<Hunk>& hunks) {
  std::map<std::pair<uint32_t, std::string_view>, std::vector<uint32_t*>> removed;
  for (Hunk& hunk : hunks) {
    for (Repeated& one : hunk.removed) removed[{hunk.loop_depth, one.text}].push_back(&one.count);
  }
  for (Hunk& hunk : hunks) {
    for (Repeated& one : hunk.added) {
      for (uint32_t* count : removed[{hunk.loop_depth, one.text}]) {
        const uint32_t moved = std::min(*count, one.count);
        *count -= moved;
        one.count -= moved;
      }
    }
  }
  for (Hunk& hunk : hunks) {
    for (auto* side : {&hunk.removed, &hunk.added}) std::erase_if(*side, [](auto& one) { return one.count == 0; });
  }
  std::erase_if(hunks, [](const Hunk& hunk) { return hunk.removed.empty() && hunk.added.empty(); });
}

}  // namespace

CodeDiff diff_code(const profile::Kernel& old_kernel, const profile::Kernel& new_kernel) {
  const bool by_line = !old_kernel.listing.locations.empty() && !new_kernel.listing.locations.empty();
  const Listing old_listing(old_kernel, by_line);
  const Listing new_listing(new_kernel, by_line);
  if (old_listing.sequence() == new_listing.sequence()) return {true};

  CodeDiff diff;
  const Bag nothing;
  for (const auto& [one, other] : align(old_listing.loops, new_listing.loops)) {
    const Bag& old_loop = one != nullptr ? *one : nothing;
    const Bag& new_loop = other != nullptr ? *other : nothing;
    const Bag& either = other != nullptr ? new_loop : old_loop;
    if (old_loop.texts == new_loop.texts) continue;
    diff.loops.push_back(
        {std::string(either.file), old_loop.line, new_loop.line, either.depth, old_loop.size, new_loop.size});
  }
  for (const auto& [one, other] : align(old_listing.lines, new_listing.lines)) {
    const Bag& old_line = one != nullptr ? *one : nothing;
    const Bag& new_line = other != nullptr ? *other : nothing;
    const Bag& either = other != nullptr ? new_line : old_line;
    diff.hunks.push_back({std::string(either.file), old_line.line, new_line.line, either.depth,
                          only_in(old_line, new_line), only_in(new_line, old_line)});
  }
  cancel_moves(diff.hunks);
  return diff;
}

}  // namespace warpsight::compare
