// zstd and LZ4, with a cap on what a few bytes of input may claim to hold.
#pragma once

#include "base/bytes.h"

namespace warpsight {

// The largest module in CUDA's own libraries is under 100 MB.
inline constexpr uint64_t max_decompressed_bytes = uint64_t{1} << 30;

Buffer compress_zstd(Bytes bytes);

// The frame at the start of `bytes`, without what follows it. Empty if there is no whole frame.
Bytes leading_zstd_frame(Bytes bytes);
// Up to `size` bytes from the start of a frame's content: cheap enough to ask what a frame holds.
Buffer peek_zstd(Bytes frame, size_t size);
Buffer decompress_zstd(Bytes bytes);
Buffer decompress_lz4(Bytes block, uint64_t size);

}  // namespace warpsight
