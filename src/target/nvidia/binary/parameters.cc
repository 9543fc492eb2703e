#include "target/nvidia/binary/parameters.h"

#include <algorithm>

namespace warpsight::binary {

// A parameter's second word has its position and its offset. Its size is in the third: in the top 14 bits or, where
// the parameters take over 4 KB, in the low half.
Parameters read_parameters(const Cubin& cubin, const Function& kernel) {
  Parameters parameters;
  for (const Attribute& one : cubin.attributes(kernel)) {
    if (one.id == attribute::parameter && one.word_count() == 3)
      parameters.places.push_back({one.word(1) >> 16, one.word(2) >> 18});
    if (one.id == attribute::large_parameter && one.word_count() == 3)
      parameters.places.push_back({one.word(1) >> 16, one.word(2) & 0xffff});
    if (one.id == attribute::parameter_bank && one.word_count() == 2) {
      parameters.start = one.word(1) & 0xffff;
      parameters.bytes = one.word(1) >> 16;
    }
  }
  std::ranges::sort(parameters.places, {}, &Parameters::Place::offset);
  const auto sticks_out = [&](const Parameters::Place& one) { return one.offset + one.bytes > parameters.bytes; };
  if (std::ranges::any_of(parameters.places, sticks_out)) parameters.places.clear();
  return parameters;
}

}  // namespace warpsight::binary
