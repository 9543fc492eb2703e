// Content hashes, for cache keys and for telling whether two kernels are the same code.
#pragma once

#include <string>

#include "base/bytes.h"

namespace warpsight {

// 128 bits, as 32 hexadecimal digits.
std::string content_hash(Bytes bytes);
// The first 16 of them: a kernel's id, or a finding's fingerprint. Profiles and baselines hold these.
std::string short_hash(std::string_view identity);

}  // namespace warpsight
