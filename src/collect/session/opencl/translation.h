// OpenCL C to SPIR-V with source lines, by the user's clang and llvm-spirv.
#pragma once

#include <optional>

#include "base/files.h"
#include "collect/wire/opencl.h"

namespace warpsight::opencl {

// The folder in which the lines of a program's own text, which is in no file, are said to be.
inline constexpr std::string_view own_files_folder = "/opencl";

struct Translator {
  static constexpr const char* missing_message =
      "counting OpenCL C needs clang and llvm-spirv of one version, 14 or later, such as the packages clang-15 and "
      "llvm-spirv-15; WARPSIGHT_CLANG and WARPSIGHT_LLVM_SPIRV name them if they are not on PATH";

  static std::optional<Translator> find();
  // The source's lines are said to be in `file_name`, and those of its headers under their own names.
  Buffer translate(const wire::OpenClUnit& unit, const std::string& file_name) const;

  Path clang;
  Path llvm_spirv;
};

// The words of a string of build options, in which quotes keep spaces.
std::vector<std::string> split_options(std::string_view options);

}  // namespace warpsight::opencl
