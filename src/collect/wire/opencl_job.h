// What the recorder gives the program that builds twins, in a file.
#pragma once

#include "collect/wire/opencl.h"

namespace warpsight::wire {

struct OpenClJob {
  struct Part {
    std::vector<uint8_t> module;
    std::string options;
    std::vector<OpenClConstant> constants;
    auto fields() { return std::tie(module, options, constants); }
  };

  OpenClTwinRequest request;
  std::vector<Part> parts;
  std::string kernel;
  uint32_t sub_group_size = 0;  // that it must turn out to have; 0 for any
  auto fields() { return std::tie(request, parts, kernel, sub_group_size); }
};

}  // namespace warpsight::wire
