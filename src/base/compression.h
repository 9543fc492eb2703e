// zstd and LZ4, with a cap on what a few bytes of input may claim to hold.
#pragma once

#include <optional>

#include "base/bytes.h"

namespace warpsight {

// The largest module in CUDA's own libraries is under 100 MB.
inline constexpr uint64_t max_decompressed_bytes = uint64_t{1} << 30;

// What the compressed parts of one file may hold, so that time and memory stay in proportion to its size.
class Allowance {
 public:
  // Code shrinks far less than this. What goes beyond it, such as an array of zeros, draws on the spare bytes.
  static constexpr uint64_t usual_ratio = 100;
  static constexpr uint64_t spare_bytes = uint64_t{256} << 20;

  // An Error, which takes nothing, if the part holds too much.
  void take(uint64_t packed, uint64_t unpacked);

 private:
  uint64_t left_ = spare_bytes;
};

Buffer compress_zstd(Bytes bytes, int level = 3);

// The frame at the start of `bytes`, without what follows it. Empty if there is no whole frame.
Bytes leading_zstd_frame(Bytes bytes);
// Up to `size` bytes from the start of a frame's content: cheap enough to ask what a frame holds.
Buffer peek_zstd(Bytes frame, size_t size);
// A frame need not state it.
std::optional<uint64_t> zstd_content_size(Bytes frame);
// An Error if it holds more than `most` bytes.
Buffer decompress_zstd(Bytes bytes, uint64_t most = max_decompressed_bytes);
Buffer decompress_lz4(Bytes block, uint64_t size);

}  // namespace warpsight
