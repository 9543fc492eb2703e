#include "base/compression.h"

#include <lz4.h>
#include <zstd.h>

#include <algorithm>
#include <memory>

namespace warpsight {
namespace {

// For frames that do not state their size. Stops once `limit` bytes are out, or at an error.
Buffer stream_zstd(Bytes frame, size_t limit, bool& ended) {
  const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(), ZSTD_freeDCtx);
  ZSTD_inBuffer input{frame.data(), frame.size(), 0};
  Buffer content;
  content.reserve(limit);  // untouched, it costs nothing; growing would need it twice
  ended = false;
  while (!ended && content.size() < limit) {
    const size_t filled = content.size();
    content.resize(std::min(limit, filled + ZSTD_DStreamOutSize()));
    ZSTD_outBuffer output{content.data(), content.size(), filled};
    const size_t status = ZSTD_decompressStream(context.get(), &output, &input);
    content.resize(output.pos);
    ended = status == 0;
    if (ZSTD_isError(status) || output.pos == filled) break;
  }
  return content;
}

}  // namespace

void Allowance::take(uint64_t packed, uint64_t unpacked) {
  const uint64_t limit = std::min(packed * usual_ratio + left_, max_decompressed_bytes);
  if (unpacked > limit)
    throw Error("{} bytes of compressed data claim to hold {}; the limit is {}", packed, unpacked, limit);
  left_ -= unpacked - std::min(unpacked, packed * usual_ratio);
}

Buffer compress_zstd(Bytes bytes, int level) {
  Buffer packed(ZSTD_compressBound(bytes.size()));
  const size_t size = ZSTD_compress(packed.data(), packed.size(), bytes.data(), bytes.size(), level);
  if (ZSTD_isError(size)) throw Error("cannot compress: {}", ZSTD_getErrorName(size));
  packed.resize(size);
  return packed;
}

Bytes leading_zstd_frame(Bytes bytes) {
  const size_t size = ZSTD_findFrameCompressedSize(bytes.data(), bytes.size());
  return bytes.first(ZSTD_isError(size) ? 0 : size);
}

Buffer peek_zstd(Bytes frame, size_t size) {
  bool ended = false;
  return stream_zstd(frame, size, ended);
}

std::optional<uint64_t> zstd_content_size(Bytes frame) {
  const uint64_t size = ZSTD_getFrameContentSize(frame.data(), frame.size());
  return size == ZSTD_CONTENTSIZE_UNKNOWN || size == ZSTD_CONTENTSIZE_ERROR ? std::nullopt : std::optional(size);
}

Buffer decompress_zstd(Bytes bytes, uint64_t most) {
  const Bytes frame = leading_zstd_frame(bytes);
  if (frame.empty()) throw Error("truncated or corrupt zstd data");
  const std::optional<uint64_t> size = zstd_content_size(frame);
  if (size > most) throw Error("compressed data holds {} bytes; the limit is {}", *size, most);
  if (!size) {
    bool ended = false;
    Buffer content = stream_zstd(frame, most + 1, ended);
    if (content.size() > most) throw Error("compressed data holds more than its limit of {} bytes", most);
    if (!ended) throw Error("truncated or corrupt zstd data");
    return content;
  }
  Buffer content(*size);
  const size_t status = ZSTD_decompress(content.data(), content.size(), frame.data(), frame.size());
  if (ZSTD_isError(status)) throw Error("corrupt zstd data: {}", ZSTD_getErrorName(status));
  return content;
}

Buffer decompress_lz4(Bytes block, uint64_t size) {
  Allowance().take(block.size(), std::max<uint64_t>(size, block.size()));
  Buffer content(size);
  const int produced =
      LZ4_decompress_safe(reinterpret_cast<const char*>(block.data()), reinterpret_cast<char*>(content.data()),
                          static_cast<int>(block.size()), static_cast<int>(size));
  if (produced < 0) throw Error("truncated or corrupt LZ4 data");
  content.resize(produced);
  return content;
}

}  // namespace warpsight
