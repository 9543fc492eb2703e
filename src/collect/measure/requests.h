// The one way to ask the rewriter for a probe, for the built-in tools as for a user's: in the terms of
// <warpsight/tool.h>.
#pragma once

#include <warpsight/tool.h>

#include "target/nvidia/rewrite/probe.h"
#include "target/nvidia/sass/program.h"

namespace warpsight::measure {

class Requests {
 public:
  explicit Requests(const sass::Program& program) : program_(program) {}

  // A request that makes no sense for this code is an Error.
  void ask(const tool::Probe& request);
  const std::vector<rewrite::Probe>& all() const { return probes_; }

 private:
  uint32_t register_of(const tool::Probe& request) const;

  const sass::Program& program_;
  std::vector<rewrite::Probe> probes_;
};

// In the order of their numbers in <warpsight/tool.h>, from 1.
inline constexpr std::array register_files = {sass::general, sass::uniform, sass::predicates, sass::uniform_predicates};

}  // namespace warpsight::measure
