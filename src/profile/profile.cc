#include "profile/profile.h"

#include <algorithm>

#include "binary/names.h"

namespace warpsight::profile {

uint64_t Config::estimated_total_ns() const {
  const std::optional<Timing>& timing = launches.best_timing();
  return timing ? timing->total_ns + (launches.count - timing->launches) * timing->median_ns : 0;
}

uint64_t Kernel::estimated_total_ns() const {
  uint64_t total = 0;
  for (const Config& config : configs) total += config.estimated_total_ns();
  return total;
}

void Profile::note(std::string code, std::string message) {
  Diagnostic diagnostic{std::move(code), std::move(message)};
  if (std::ranges::find(diagnostics, diagnostic) == diagnostics.end()) diagnostics.push_back(std::move(diagnostic));
}

void arrange_kernels(std::vector<Kernel>& kernels) {
  std::ranges::sort(kernels, {}, [](const Kernel& kernel) {
    return std::tuple(~kernel.estimated_total_ns(), ~kernel.instruction_count.value_or(0), std::string_view(kernel.id));
  });
  std::vector<std::string> names(kernels.size());
  std::ranges::transform(kernels, names.begin(), &Kernel::name);
  names = binary::short_names(names);
  // One name can have several bodies, as Triton's variants do.
  std::map<std::pair<std::string_view, std::string_view>, size_t> bodies;
  for (const Kernel& kernel : kernels) ++bodies[{kernel.name, kernel.arch}];
  for (size_t index = 0; index < kernels.size(); ++index) {
    Kernel& kernel = kernels[index];
    kernel.display_name = std::move(names[index]);
    if (bodies[{kernel.name, kernel.arch}] > 1) kernel.display_name += " id:" + kernel.id.substr(0, 8);
  }
}

}  // namespace warpsight::profile
