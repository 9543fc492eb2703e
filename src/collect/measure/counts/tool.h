// The counting tool: which probes give every instruction's counts, and folding their results.
#pragma once

#include <warpsight/tool.h>

namespace warpsight::builtin {

enum class Coverage : uint8_t {
  fewest_probes,  // the rest follows from the flow
  every_block,    // dearer, and checks that it does
};

// Its columns are warps, lanes and lanes_on, and at branches taken and divergent. It throws if the results do not
// prove themselves: as many lanes must enter, and leave, as were launched.
class CountsTool : public tool::Tool {
 public:
  explicit CountsTool(Coverage coverage = Coverage::fewest_probes) : coverage_(coverage) {}

  void plan(const tool::Kernel& kernel, tool::Plan& plan) override;
  void fold(const tool::Kernel& kernel, const std::vector<tool::Result>& results, tool::Report& report) override;

 private:
  Coverage coverage_;
};

struct Counts {
  uint64_t warps = 0;
  uint64_t lanes = 0;
  uint64_t lanes_on = 0;
};

// A figure is a double, so a count that has too many bits for one goes in two parts, which add up.
void add_count(tool::Report& report, const std::string& column, uint32_t instruction, uint64_t count);

}  // namespace warpsight::builtin
