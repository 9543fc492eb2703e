// Runs the built-in tools, which know nothing but <warpsight/tool.h>. What is theirs alone is where their figures are
// kept: in tables of the profile that have a fixed form, since advice and comparisons read them.
#pragma once

#include <functional>

#include "collect/measure/kernel_view.h"
#include "collect/measure/memory/reaches.h"
#include "collect/measure/memory/tool.h"
#include "target/nvidia/rewrite/probe.h"

namespace warpsight::measure {

using builtin::Coverage;

using Totals = std::map<std::string, double, std::less<>>;
using ColumnKeeper = std::function<void(std::string_view name, uint32_t instruction, double value)>;

std::vector<tool::Probe> plan_built_in(tool::Tool& tool, const tool::Kernel& code);
// What the tool throws becomes an Error.
Totals fold_built_in(tool::Tool& tool, const tool::Kernel& code, const std::vector<tool::Result>& results,
                     const ColumnKeeper& keep);

struct KernelCounts {
  std::vector<profile::Counts> instructions;
  std::map<uint32_t, profile::Branch> branches;  // by offset

  KernelCounts& operator+=(const KernelCounts& more);
};

// The counts and memory tools, on one kernel.
class BuiltIns {
 public:
  explicit BuiltIns(const sass::Program& program)
      : program_(program), view_(program), code_(tool::detail::kernel_from(view_.get())) {}

  std::vector<rewrite::Probe> plan_counts(Coverage coverage) const;
  std::vector<rewrite::Probe> plan_memory() const;

  // From one twin's results, over launches of `threads` threads in all. Those that fail their check are an Error.
  KernelCounts fold_counts(std::span<const rewrite::Probe> probes, std::span<const uint64_t> values,
                           std::optional<uint64_t> threads) const;
  // Adds one twin's samples to those so far. `counts` are its own, over so many launches.
  void fold_memory(std::span<const rewrite::Probe> probes, const SampleReader& samples_of, const KernelCounts& counts,
                   uint64_t launches, std::span<const Image> images);

  // By offset.
  const std::map<uint32_t, profile::Access>& accesses() const { return accesses_; }
  // How many instructions ran and gave no sample.
  size_t unsampled() const { return unsampled_; }
  // What one lane does in each instruction, by offset.
  std::multimap<uint32_t, profile::Work> work() const;

 private:
  const sass::Program& program_;
  KernelView view_;
  tool::Kernel code_;
  builtin::MemoryTool memory_;
  Reaches reaches_;
  std::map<uint32_t, profile::Access> accesses_;
  size_t unsampled_ = 0;
};

}  // namespace warpsight::measure
