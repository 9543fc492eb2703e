// A piece of GPU code found inside a file, still as it is stored there.
#pragma once

#include <optional>
#include <string>

#include "base/bytes.h"
#include "target/nvidia/device/arch.h"

namespace warpsight::binary {

struct Module {
  enum class Kind { cubin, ptx, other };  // other: link-time IR and the like, which has no machine code yet
  enum class Packing { none, lz4, zstd };

  Kind kind = Kind::cubin;
  std::optional<device::Arch> arch;  // if the container states it
  Packing packing = Packing::none;
  Bytes stored;
  uint64_t unpacked_size = 0;  // the most that it may unpack to
  size_t group = 0;            // modules of one group are the same source, built for different targets
  std::string member;          // inside an archive
  std::string refusal;         // why it may not be unpacked

  Buffer unpack() const;
};

}  // namespace warpsight::binary
