// An echo is one more launch of a kernel, for its counts, that the program cannot see: a twin with every store to
// global memory switched off. It runs after the real launch, which so keeps its true time and its stalls.
//
// Its counts are the real launch's if all that steers the kernel is the same: every branch, guard and address. So
// those are followed back to where they come from.
// - If that is only the arguments and the indices, as in most dense kernels, the loads are switched off too. The echo
//   then needs none of the program's memory, and can run at any time.
// - Loads that steer are kept. The echo must run before anything changes their data, and the kernel must not write
//   there itself, which the agent checks by the allocations that the arguments point into.
// - What an atomic, a volatile load or foreign code returns cannot be had again. If that steers, there is no echo,
//   unless an atomic only says where a store goes.
#pragma once

#include <set>

#include "target/nvidia/rewrite/rewrite.h"

namespace warpsight::rewrite {

// Where the pointer behind an access may come from: 8-byte slots of the arguments, or the module's variables.
using PointerSources = std::vector<uint32_t>;
inline constexpr uint32_t module_variables = ~0U;

struct EchoPlan {
  std::string why_not;             // empty if there can be an echo
  std::vector<uint32_t> silenced;  // instructions
  std::set<uint32_t> misplaced;    // stores that run as often as the real ones, but at other addresses
  bool needs_memory = false;
  std::set<PointerSources> steering_reads;
  std::set<PointerSources> writes;
  // For each byte of the arguments, whether it can steer. Launches that agree in those, and in their data, do the
  // same work. This holds also where there is no echo.
  std::vector<bool> steering_arguments;
};

EchoPlan plan_echo(const binary::Cubin& cubin, const sass::Program& program, std::span<const Probe> probes);

// The image of the kernel's twin, with those instructions under a guard that never holds.
Buffer silence(Buffer twin_image, const RewrittenKernel& twin, std::span<const uint32_t> instructions);

}  // namespace warpsight::rewrite
