// libFuzzer's entry points, for the reader that the build names in READER.
#include "fuzz/fuzz.h"

#include <algorithm>

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

namespace warpsight::fuzz {

uint64_t other_number(uint64_t old, Random& random) {
  constexpr std::array edges = {7, 8, 15, 16, 31, 32, 53, 63};
  switch (random() % 6) {
    case 0: return random() % 3 - 1;
    case 1: return random() % 64;
    case 2: return old + (random() % 2 == 0 ? 1 : 16) * (random() % 9 - 4);
    case 3: return old ^ uint64_t { 1 } << random() % 64;
    case 4: return (uint64_t{1} << any_of(edges, random)) - random() % 2;
    default: return random() >> random() % 64;
  }
}

void change_bytes(Buffer& bytes, size_t growth) {
  const size_t size = bytes.size();
  bytes.resize(std::max<size_t>(size + growth, 1));
  bytes.resize(LLVMFuzzerMutate(bytes.data(), size, bytes.size()));
}

void change_in_place(Buffer& whole, Bytes part, Random& random) {
  const size_t start = part.data() - whole.data();
  const size_t at = (&any_of(part, random) - part.data()) / 4 * 4;
  const size_t width = size_t{1} << random() % 4;
  if (random() % 2 == 0 && at + width <= part.size()) {
    uint64_t number = 0;
    std::memcpy(&number, &part[at], width);
    number = other_number(number, random);
    std::memcpy(&whole[start + at], &number, width);
    return;
  }
  Buffer stretch(part.begin() + at, part.begin() + std::min(at + 16 * width, part.size()));
  change_bytes(stretch, 0);
  std::ranges::copy(stretch, whole.begin() + start + at);
}

Path as_file(Bytes content) {
  static const TemporaryFolder folder;
  return folder.add_file("input", content);
}

// NOLINTBEGIN(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  attempt([&] { READER.read({data, size}); });
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  Random random(seed);
  Buffer changed;
  if (READER.runs_nvdisasm || random() % 16 != 0) {
    attempt([&] {
      Buffer input(data, data + size);
      READER.mutate(input, random);
      changed = std::move(input);
    });
  }
  if (changed.empty() || changed.size() > most) return READER.runs_nvdisasm ? size : LLVMFuzzerMutate(data, size, most);
  std::ranges::copy(changed, data);
  return changed.size();
}
// NOLINTEND(readability-identifier-naming)

}  // namespace warpsight::fuzz
