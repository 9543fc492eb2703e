// Machine code to text, through nvdisasm.
#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "base/cache.h"
#include "target/nvidia/device/arch.h"

namespace warpsight::sass {

class EarlyStarts;

struct Disassembly {
  std::vector<std::string> lines;  // one for each instruction
  std::string failure;             // why there are none
};

class Disassembler {
 public:
  Disassembler(Path nvdisasm, Cache cache);
  // With the nvdisasm of this machine and the user's cache. Nothing if there is no nvdisasm.
  static std::optional<Disassembler> find();
  static constexpr const char* missing_message =
      "nvdisasm was not found; install the CUDA toolkit's, or name it in WARPSIGHT_NVDISASM";

  const Path& program() const { return nvdisasm_; }
  // Differs between releases of nvdisasm.
  const std::string& identity() const { return identity_; }
  // For a caller that will ask for one kernel after another, and wait for each.
  void start_ahead();
  // One result for each piece of code. Branch targets in the text are not meaningful: decode() sets them.
  std::vector<Disassembly> disassemble(device::Arch arch, const std::vector<Bytes>& pieces) const;

 private:
  void run_batch(device::Arch arch, const std::vector<Bytes>& pieces, const std::vector<size_t>& batch,
                 std::vector<Disassembly>& results) const;
  std::vector<std::string> run_nvdisasm(device::Arch arch, Bytes code) const;
  std::string cache_key(device::Arch arch, Bytes code) const;

  Path nvdisasm_;
  std::string identity_;
  Cache cache_;
  std::shared_ptr<EarlyStarts> early_starts_;
  std::shared_ptr<std::atomic<bool>> has_hung_ = std::make_shared<std::atomic<bool>>(false);
};

// The instructions in nvdisasm's output, each with single spaces and without its semicolon.
std::vector<std::string> parse_listing(std::string_view output);

}  // namespace warpsight::sass
