#include "base/hash.h"

#include <xxhash.h>

namespace warpsight {

std::string content_hash(Bytes bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace warpsight
