// All the machine code that one kernel can run, in one space of offsets.
//
// Usually that is one text section, callees included. In separately compiled and -G builds each callee has a
// section of its own; those follow the kernel's, in the order in which they are first called.
#pragma once

#include <map>
#include <set>
#include <string>

#include "target/nvidia/binary/cubin.h"

namespace warpsight::binary {

struct CodePart {
  Function function;
  uint32_t base = 0;
  Bytes bytes;
};

struct KernelCode {
  device::Arch arch;
  std::vector<CodePart> parts;
  std::map<uint32_t, std::string> routines;                 // where each callee starts, and its name
  std::map<uint32_t, std::vector<uint32_t>> branch_tables;  // the targets of each indirect branch
  // For each instruction that the loader patches with a function's address: that function's name and, if it is
  // among `parts`, the offset meant.
  struct Reference {
    std::string name;
    std::optional<uint32_t> offset;
  };
  std::map<uint32_t, Reference> references;
  std::set<uint32_t> failed_asserts;  // calls that end the kernel

  uint32_t size() const { return parts.back().base + parts.back().bytes.size(); }
  const CodePart& part_at(uint32_t offset) const;
};

enum class Callees { follow, leave_out };

KernelCode read_kernel_code(const Cubin& cubin, const Function& kernel, Callees callees = Callees::follow);

// The kernel's function, then those with a section of their own that it can reach.
std::vector<Function> reachable_functions(const Cubin& cubin, const Function& kernel);

}  // namespace warpsight::binary
