#include "profile/profile.h"

#include <algorithm>

#include "profile/likeness.h"
#include "target/object/names.h"

namespace warpsight::profile {

// Probed launches that cannot have been like the others keep their own times.
uint64_t Launches::estimated_total_ns() const {
  const std::optional<Timing>& timing = best_timing();
  if (!timing) return 0;
  const bool are_apart = untouched && probed && probed->launches != 0 && untouched->launches < 8 * probed->launches &&
                         !may_be_its_probed_time(probed->total_ns / probed->launches, untouched->median_ns);
  const uint64_t timed = timing->launches + (are_apart ? probed->launches : 0);
  return timing->total_ns + (are_apart ? probed->total_ns : 0) + (count - std::min(timed, count)) * timing->median_ns;
}

uint64_t Kernel::estimated_total_ns() const {
  const auto total_of = [](const auto& all) {
    uint64_t total = 0;
    for (const Config& one : all) total += one.estimated_total_ns();
    return total;
  };
  return measured.classes.empty() ? total_of(measured.configs) : total_of(measured.classes);
}

const Config* Kernel::main_launches() const {
  return !measured.classes.empty()   ? &measured.classes.front()
         : !measured.configs.empty() ? &measured.configs.front()
                                     : nullptr;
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
