// What the OpenCL layer says beside the messages that it shares with the CUDA agent.
#pragma once

#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

namespace warpsight::wire {

// For the driver to build one twin.
inline constexpr uint32_t opencl_build_seconds = 300;

struct OpenClDevice {
  std::string features;  // its extensions and OpenCL C features, with spaces between
  std::string il_versions;
  uint32_t version = 0;  // 300 for OpenCL 3.0
  uint32_t address_bits = 0;
  bool has_images = false;
  std::vector<uint32_t> sub_group_sizes;  // that a kernel may ask for
  auto fields() { return std::tie(features, il_versions, version, address_bits, has_images, sub_group_sizes); }
};

struct OpenClHeader {
  std::string name;
  std::string text;
  auto fields() { return std::tie(name, text); }
};

struct OpenClConstant {
  uint32_t id = 0;
  std::vector<uint8_t> value;
  auto fields() { return std::tie(id, value); }
};

// Source or IL, as it is built or compiled for one device. Answered by OpenClUnitRead, once the files that it
// includes have been read, since the program may then change them.
struct OpenClUnit {
  uint32_t unit = 0;
  bool is_il = false;
  std::vector<uint8_t> code;
  std::string options;
  std::string folder;  // the process's working folder
  std::vector<OpenClHeader> headers;
  OpenClDevice device;
  std::vector<OpenClConstant> constants;
  auto fields() { return std::tie(unit, is_il, code, options, folder, headers, device, constants); }
};

struct OpenClUnitRead {
  auto fields() { return std::tie(); }
};

// A kernel's first launch on a device. Answered by FunctionKnown.
struct OpenClKernel {
  uint32_t function = 0;
  std::string name;
  std::vector<uint32_t> units;  // that its program is linked from
  std::string why_no_code;
  uint64_t binary_hash = 0;     // tells programs apart where there is no code
  uint32_t sub_group_size = 0;  // as the driver compiled it; 0 if it will not say
  uint32_t local_bytes = 0;
  uint32_t private_bytes = 0;
  auto fields() {
    return std::tie(function, name, units, why_no_code, binary_hash, sub_group_size, local_bytes, private_bytes);
  }
};

// With what another process needs to build for the same device. Answered by OpenClTwin, and never saved.
struct OpenClTwinRequest {
  uint32_t function = 0;
  bool is_linked = false;
  std::string link_options;
  std::string device;
  std::string loader;
  std::string folder;
  std::vector<std::string> environment;
  auto fields() { return std::tie(function, is_linked, link_options, device, loader, folder, environment); }
};

// target/spirv/twin.h has the layout of its table. Counters hold the sum of the rows, with four numbers for a packed
// word.
struct OpenClTwin {
  std::vector<uint8_t> binary;  // empty if there is no twin
  std::string name;
  uint32_t items_per_row = 0;
  uint32_t packed_words = 0;
  uint32_t wide_words = 0;
  uint32_t row_words = 0;
  auto fields() { return std::tie(binary, name, items_per_row, packed_words, wide_words, row_words); }
};

}  // namespace warpsight::wire
