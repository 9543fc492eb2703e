// Intel's container for GPU code: an ELF file with a text section for each kernel, described in YAML.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>

#include "target/object/elf_file.h"

namespace warpsight::xe {

struct Target {
  std::string name;
  uint32_t iga_platform = 0;  // 0 if it is not known
  uint32_t register_bytes = 32;
};

struct KernelInfo {
  std::string name;
  uint32_t section = 0;
  uint32_t simd_width = 0;
  uint32_t registers = 0;
  uint32_t local_bytes = 0;
  uint32_t private_bytes = 0;
  uint32_t scratch_bytes = 0;
  std::optional<uint32_t> spill_bytes;  // older compilers do not say
  std::optional<std::array<uint32_t, 3>> required_group;
};

// The image must outlive it.
struct Zebin {
  explicit Zebin(Bytes image);

  binary::ElfFile elf;
  Target target;
  std::vector<KernelInfo> kernels;
};

bool is_zebin(Bytes bytes);
// The format before it, which is not read.
bool is_older_binary(Bytes bytes);
// Those that are in a file as they are: in one of ocloc's archives, or in a program that was compiled ahead of time.
std::vector<Bytes> find_zebins(Bytes file);

}  // namespace warpsight::xe
