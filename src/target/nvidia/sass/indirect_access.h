// Instructions that reach global memory with no address in their lanes: bulk copies, copies through a tensor map,
// textures and surfaces. What they move follows from a few words, which are the same for the whole warp.
#pragma once

#include "target/nvidia/sass/condition.h"

namespace warpsight::sass {

struct IndirectAccess {
  enum class Meaning : uint8_t {
    address,  // the low half: of a bulk copy's global side, or of a tensor
    length,   // of a bulk copy, in units of 16 bytes in the low half, with its receivers in the high half
    receivers,
    format,
    first_box_size,
    other_box_sizes,
    pixels,  // in place of those, for im2col
    size,    // along one axis of the tensor, less one; there is one for each axis, in order
    corner,  // likewise, where the box starts
    handle,
  };
  // A uniform register or, with an offset, a word of the tensor map whose address is in a pair of them.
  struct Part {
    Meaning meaning;
    UR reg;
    std::optional<uint32_t> offset;
  };

  Form form = Form::bulk;
  Direction direction = Direction::load;
  bool is_multicast = false;
  bool is_im2col = false;
  uint32_t lane_bytes = 0;  // of a surface's access, if the instruction states it
  std::vector<Part> parts;  // none if they are not in uniform registers, or the form is one that we cannot read
};

// Nothing for a prefetch, which only brings another instruction's traffic forward, or a copy within shared memory.
std::optional<IndirectAccess> indirect_access(const Instruction& native);

}  // namespace warpsight::sass
