// Where a kernel's parameters are in constant bank 0.
#pragma once

#include "target/nvidia/binary/cubin.h"

namespace warpsight::binary {

struct Parameters {
  struct Place {
    uint32_t offset = 0;  // from `start`
    uint32_t bytes = 0;
  };

  uint32_t start = 0;
  uint32_t bytes = 0;
  std::vector<Place> places;  // in the order of the signature

  // False if the module does not say where each is.
  bool are_known() const {
    return bytes == 0 || (!places.empty() && places.back().offset + places.back().bytes == bytes);
  }
};

Parameters read_parameters(const Cubin& cubin, const Function& kernel);

}  // namespace warpsight::binary
