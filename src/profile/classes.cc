#include "profile/classes.h"

#include <algorithm>

#include "base/text.h"
#include "profile/likeness.h"
#include "target/nvidia/sass/instruction.h"

namespace warpsight::profile {
namespace {

constexpr double least_share_of_stalls = 0.6;

const Collection* counts_of(const Kernel& kernel) {
  const auto found = kernel.measured.collected.find("counts");
  return found == kernel.measured.collected.end() ? nullptr : &found->second;
}

template <class T>
void add_known(const std::optional<T>& more, std::optional<T>& all) {
  if (more && all) *all += *more;
  if (!all) all = more;
}

bool are_alike(const LaunchClass& one, const LaunchClass& other) {
  const auto median_of = [](const LaunchClass& each) {
    return each.launches.best_timing().value_or(Timing()).median_ns;
  };
  return one.multiprocessors == other.multiprocessors && one.doubt == other.doubt &&
         have_like_times(median_of(one), median_of(other), spread_in_a_class) &&
         have_like_shapes(one.shape, other.shape, spread_in_a_class);
}

// The median stays that of the one with more launches.
void add_times(const std::optional<Timing>& more, std::optional<Timing>& all) {
  if (!more) return;
  const Timing before = all.value_or(Timing{0, 0, 0, more->min_ns, more->max_ns});
  all = {before.launches + more->launches, before.total_ns + more->total_ns,
         more->launches > before.launches ? more->median_ns : before.median_ns, std::min(before.min_ns, more->min_ns),
         std::max(before.max_ns, more->max_ns)};
}

// Traffic is scaled to the counts, so it is wrong beside the counts of more launches.
void add_counts(Measured more, Measured& all) {
  if (more.counts.empty() || (more.accesses.empty() && !all.accesses.empty())) return;
  if (all.counts.size() != more.counts.size() || (all.accesses.empty() && !more.accesses.empty())) {
    all = std::move(more);
    return;
  }
  all.launches += more.launches;
  for (size_t index = 0; index < all.counts.size(); ++index) all.counts[index] += more.counts[index];
  for (const auto& [offset, branch] : more.branches) {
    add_known(branch.taken, all.branches[offset].taken);
    add_known(branch.divergent, all.branches[offset].divergent);
  }
  for (const auto& [offset, access] : more.accesses) {
    if (const auto [sum, is_new] = all.accesses.try_emplace(offset, access); !is_new) add_access(access, sum->second);
  }
}

}  // namespace

void add_access(const Access& more, Access& all) {
  all.samples += more.samples;
  for (size_t kind = 0; kind < more.traffic.size(); ++kind) add_known(more.traffic.at(kind), all.traffic.at(kind));
  add_known(more.moved, all.moved);
}

bool has_counts_of_first_class(const Kernel& kernel) {
  const Collection* counts = counts_of(kernel);
  return !kernel.measured.classes.empty() && counts != nullptr && counts->launches != 0 &&
         counts->launches == kernel.measured.classes.front().measured.launches;
}

bool launches_kernels(const Kernel& kernel) {
  return std::ranges::any_of(kernel.listing.instructions, [](const Instruction& one) {
    const std::string_view callee = one.opcode_class == ir::OpcodeClass::control ? sass::symbol_text(one.text) : "";
    return contains(callee, "LaunchDevice") || contains(callee, "GraphLaunch");
  });
}

std::string why_no_verdict(const Kernel& kernel, const LaunchClass& launches) {
  if (launches_kernels(kernel)) return "it launches other kernels, whose work is not seen";
  if (!launches.doubt.empty()) return launches.doubt;
  const auto is_counted = [](const LaunchClass& one) { return one.measured.launches != 0; };
  if (is_counted(launches)) return launches.advice ? launches.advice->why_no_verdict : "";
  if (std::ranges::any_of(kernel.measured.classes, is_counted))
    return "its launches differ, and none of this kind was counted";
  return kernel.listing.is_counted()
             ? "its launches differ, and its counts are not known to be of those that hold the time"
             : "";
}

bool has_time_to_go_by(const Kernel& kernel) {
  if (kernel.measured.classes.empty()) return true;
  return kernel.measured.classes.front().doubt.empty() && !launches_kernels(kernel) &&
         (!kernel.listing.is_counted() || has_counts_of_first_class(kernel));
}

bool has_most_stalls(const Kernel& kernel, const LaunchClass& launches) {
  uint64_t all_ns = 0;
  for (const LaunchClass& one : kernel.measured.classes) all_ns += one.sampled_ns;
  return static_cast<double>(launches.sampled_ns) >= least_share_of_stalls * static_cast<double>(all_ns);
}

void take_counts(const Measured& measured, Kernel& kernel) {
  for (size_t index = 0; index < kernel.listing.instructions.size(); ++index)
    kernel.listing.instructions[index].counts =
        measured.counts.empty() ? std::nullopt : std::optional(measured.counts[index]);
  kernel.measured.branches = measured.branches;
  kernel.measured.accesses = measured.accesses;
  for (const char* name : {"counts", "memory"}) {
    const auto collection = kernel.measured.collected.find(name);
    if (collection != kernel.measured.collected.end() && collection->second.status != "skipped")
      collection->second.launches = measured.launches;
  }
}

Kernel as_launched_in(const Kernel& kernel, const LaunchClass& launches) {
  Kernel alone = kernel;
  alone.measured.classes = {launches};
  alone.measured.configs = {launches};
  alone.measured.launches = launches.launches;
  take_counts(launches.measured, alone);
  if (!has_most_stalls(kernel, launches)) alone.measured.stalls.clear();
  // These are of one launch, of the shape that has most time.
  if (&launches != &kernel.measured.classes.front()) {
    alone.measured.counters.clear();
    alone.measured.spread.reset();
  }
  return alone;
}

void add_classes(std::vector<LaunchClass> more, std::vector<LaunchClass>& all) {
  const size_t earlier = all.size();
  for (LaunchClass& one : more) {
    const std::span before = std::span(all).first(earlier);
    const auto same = std::ranges::find_if(before, [&](const LaunchClass& other) { return are_alike(one, other); });
    if (same == before.end()) {
      all.push_back(std::move(one));
      continue;
    }
    same->launches.count += one.launches.count;
    add_times(one.launches.untouched, same->launches.untouched);
    add_times(one.launches.probed, same->launches.probed);
    same->sampled_ns += one.sampled_ns;
    add_counts(std::move(one.measured), same->measured);
  }
  std::ranges::stable_sort(all, std::greater(), &LaunchClass::estimated_total_ns);
}

}  // namespace warpsight::profile
