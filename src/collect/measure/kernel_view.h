// A kernel's code as a tool sees it, built in or a user's.
#pragma once

#include <warpsight/tool_abi.h>

#include <unordered_set>

#include "profile/user_code.h"
#include "target/nvidia/sass/memory_access.h"
#include "target/nvidia/sass/program.h"

namespace warpsight::measure {

// Owns all that it points to.
class KernelView {
 public:
  // `kernel` gives the names and, if it has its instructions, their source lines.
  explicit KernelView(const sass::Program& program, const profile::Kernel& kernel = {},
                      const profile::UserCode& user_code = {});
  KernelView(const KernelView&) = delete;
  KernelView& operator=(const KernelView&) = delete;

  const WarpsightKernel& get() const { return kernel_; }

 private:
  struct InstructionData {
    std::string text;
    std::vector<WarpsightRegister> reads;
    std::vector<WarpsightRegister> writes;
    std::vector<WarpsightAccess> accesses;
    std::vector<WarpsightAddress> addresses;
    std::vector<uint32_t> targets;
    WarpsightInstruction view{};
  };
  struct BlockData {
    std::vector<uint32_t> successors;
    std::vector<uint32_t> local_successors;
    WarpsightBlock view{};
  };

  void add_instructions(const sass::Program& program);
  void add_blocks(const sass::Program& program);
  void add_places(const profile::Kernel& kernel, const profile::UserCode& user_code);
  const char* keep(std::string_view text) { return texts_.insert(std::string(text)).first->c_str(); }

  std::unordered_set<std::string> texts_;
  std::vector<InstructionData> instruction_data_;
  std::vector<BlockData> block_data_;
  std::vector<std::vector<WarpsightFrame>> chains_;
  std::vector<const WarpsightInstruction*> instructions_;
  std::vector<const WarpsightBlock*> blocks_;
  WarpsightKernel kernel_{};
};

uint8_t public_space(sass::Space space);
uint32_t public_form(sass::AccessKind kind);

}  // namespace warpsight::measure
