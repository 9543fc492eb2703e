#include "formats/view.h"

#include <algorithm>

#include "base/text.h"

namespace warpsight::formats {

LineRange LineRange::parse(const std::string& text) {
  const size_t colon = text.rfind(':');
  const std::vector<std::string_view> ends = split(std::string_view(text).substr(colon + 1), '-');
  const auto line = [](std::string_view digits) {
    const bool is_number = digits.find_first_not_of("0123456789") == std::string_view::npos && digits.size() < 10;
    return static_cast<uint32_t>(is_number ? leading_number(digits).value_or(0) : 0);
  };
  LineRange range{text.substr(0, colon), line(ends.front()), line(ends.back())};
  if (colon == std::string::npos || colon == 0 || ends.size() > 2 || range.first == 0 || range.last < range.first) {
    throw Error("--lines takes FILE:FIRST-LAST, such as kernel.cu:40-60, not '{}'", text);
  }
  if (range.file.starts_with("./")) range.file.erase(0, 2);
  return range;
}

std::span<const profile::Kernel> View::kernels_of(const profile::Profile& profile) const {
  return std::span(profile.kernels).first(std::min(top.value_or(profile.kernels.size()), profile.kernels.size()));
}

bool View::lists(const profile::Kernel& kernel, const profile::Instruction& instruction) const {
  if (!lines) return instructions;
  return instruction.location &&
         std::ranges::any_of(kernel.listing.locations[*instruction.location], [&](const binary::SourceFrame& frame) {
           return frame.line >= lines->first && frame.line <= lines->last &&
                  (frame.file == lines->file || frame.file.ends_with("/" + lines->file));
         });
}

}  // namespace warpsight::formats
