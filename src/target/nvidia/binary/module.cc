#include "target/nvidia/binary/module.h"

#include "base/compression.h"

namespace warpsight::binary {

Buffer Module::unpack() const {
  if (!refusal.empty()) throw Error("{}", refusal);
  switch (packing) {
    case Packing::lz4: return decompress_lz4(stored, unpacked_size);
    case Packing::zstd: return decompress_zstd(stored, unpacked_size);
    case Packing::none: break;
  }
  return {stored.begin(), stored.end()};
}

}  // namespace warpsight::binary
