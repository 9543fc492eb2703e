// Content hashes, for cache keys and for telling whether two kernels are the same code.
#pragma once

#include <string>

#include "base/bytes.h"

namespace warpsight {

// 128 bits, as 32 hexadecimal digits.
std::string content_hash(Bytes bytes);

}  // namespace warpsight
