// Each launch shape becomes a class. The kernel's counts become one's only where the times show that they can be
// nothing else; otherwise they are still shown, and no rate is worked out from them.
#include "profile/migrate.h"

#include <algorithm>

#include "base/text.h"
#include "profile/likeness.h"
#include "profile/rollup.h"
#include "target/nvidia/sass/instruction.h"

namespace warpsight::profile {
namespace {

// The longest launch is left out, since the first is often cold. Of two, it is half of the median.
bool are_all_alike(const Timing& time) {
  if (time.launches <= 2) return have_like_times(time.max_ns, time.min_ns, spread_in_a_class);
  const uint64_t mean_ns = (time.total_ns - time.max_ns) / (time.launches - 1);
  return have_like_times(mean_ns, time.median_ns, spread_in_a_class) &&
         (2 * time.max_ns < time.total_ns || may_be_its_probed_time(time.max_ns, time.median_ns));
}

bool stands_for_its_launches(const Launches& launches) {
  if (!launches.best_timing() || !are_all_alike(*launches.best_timing())) return false;
  if (!launches.untouched || !launches.probed) return true;
  return may_be_its_probed_time(launches.probed->min_ns, launches.untouched->median_ns) &&
         may_be_its_probed_time(launches.probed->median_ns, launches.untouched->median_ns);
}

// The ids of kernels that began while the one before them in their stream still ran.
std::set<std::string_view> find_early_starters(const Timeline& timeline) {
  std::set<std::string_view> ids;
  std::map<std::tuple<uint32_t, uint32_t, uint32_t>, uint64_t> ends_ns;
  for (const Span& span : timeline.spans) {
    if (!span.is_kernel()) continue;
    if (std::exchange(ends_ns[{span.process, span.device, span.track}], span.end_ns) > span.start_ns)
      ids.insert(timeline.names[span.name]);
  }
  return ids;
}

void add_classes_of_shapes(Kernel& kernel, bool starts_early) {
  const auto waits = [](const Instruction& one) { return sass::parse(one.text).is(sass::Op::ACQBULK); };
  for (const Config& config : kernel.measured.configs) {
    LaunchClass& added = kernel.measured.classes.emplace_back(LaunchClass{config});
    added.sampled_ns = config.launches.untouched.value_or(Timing()).total_ns;
    if (starts_early && std::ranges::any_of(kernel.listing.instructions, waits))
      added.doubt = "its time includes its wait for the kernel before it; profile it again";
  }
  const auto counts = kernel.measured.collected.find("counts");
  if (counts == kernel.measured.collected.end() || !kernel.listing.is_counted()) return;
  // Every shape's first launch was probed, in this run or in a second.
  if (kernel.measured.classes.size() != 1 || !stands_for_its_launches(kernel.measured.classes.front().launches)) return;
  Measured& measured = kernel.measured.classes.front().measured = {
      counts->second.launches, {}, kernel.measured.branches, kernel.measured.accesses};
  for (const Instruction& instruction : kernel.listing.instructions)
    measured.counts.push_back(instruction.counts.value_or(Counts()));
}

}  // namespace

void migrate_from_format_3(Profile& profile) {
  const std::set<std::string_view> early_starters = find_early_starters(profile.timeline);
  for (Kernel& kernel : profile.kernels) {
    mark_padding(kernel);
    if (kernel.is_cuda()) add_classes_of_shapes(kernel, early_starters.contains(kernel.id));
  }
}

}  // namespace warpsight::profile
