#include "base/hash.h"

#include <xxhash.h>

namespace warpsight {

std::string content_hash(Bytes bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

std::string short_hash(std::string_view identity) {
  constexpr size_t digits = 16;
  return content_hash(as_bytes(identity)).substr(0, digits);
}

}  // namespace warpsight
