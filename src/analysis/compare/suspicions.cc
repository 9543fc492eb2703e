#include "analysis/compare/suspicions.h"

#include <algorithm>
#include <functional>

#include "base/figures.h"

namespace warpsight::compare {
namespace {

constexpr double least_gain = 1.02;
constexpr double least_share_of_a_kernel = 0.02;
constexpr double least_share_counted = 0.9;
constexpr double least_unawaited_share = 0.3;
// Of the baseline's work: little enough where both bytes and FLOPs fall, where bytes alone do, and where FLOPs do.
constexpr double about_half = 0.6;
constexpr double few_bytes = 0.2;
constexpr double few_flops = 0.26;

double total_ns(const Variant& variant) {
  double ns = 0;
  for (const KernelFacts& kernel : variant.kernels) ns += kernel.effort.ns;
  return ns;
}

// Nothing unless nearly all of the time has the figure.
std::optional<double> sum_of(const Variant& variant, const auto& figure_of) {
  double sum = 0;
  double ns = 0;
  for (const KernelFacts& kernel : variant.kernels) {
    const std::optional<double> figure = std::invoke(figure_of, kernel.effort);
    sum += figure.value_or(0);
    ns += figure ? kernel.effort.ns : 0;
  }
  return ns >= least_share_counted * total_ns(variant) ? std::optional(sum) : std::nullopt;
}

double most_of(const Variant& variant, std::optional<double> Effort::* figure) {
  double most = 0;
  for (const KernelFacts& kernel : variant.kernels) most = std::max(most, (kernel.effort.*figure).value_or(0));
  return most;
}

std::optional<double> flops_of(const Effort& effort) {
  return effort.instructions ? std::optional(effort.flops) : std::nullopt;
}

std::optional<double> ratio_of(std::optional<double> part, std::optional<double> whole) {
  return part && whole && *whole > 0 ? std::optional(*part / *whole) : std::nullopt;
}

std::string share_text(double share) { return significant(100 * share, 2) + "%"; }

std::vector<const KernelFacts*> major_kernels(const Variant& variant) {
  std::vector<const KernelFacts*> major;
  const double least_ns = least_share_of_a_kernel * total_ns(variant);
  for (const KernelFacts& kernel : variant.kernels) {
    if (kernel.effort.ns > least_ns) major.push_back(&kernel);
  }
  return major;
}

const KernelFacts* same_code_in(const Variant& variant, const KernelFacts& kernel) {
  const auto found = std::ranges::find(variant.kernels, std::tie(kernel.name, kernel.id),
                                       [](const KernelFacts& one) { return std::tie(one.name, one.id); });
  return found == variant.kernels.end() ? nullptr : &*found;
}

// Fewer launches of more work each are no loss.
double work_kept(const Effort& old_effort, const Effort& new_effort) {
  return ratio_of(new_effort.instructions, old_effort.instructions).value_or(new_effort.ns / old_effort.ns);
}

std::string dropped_kernel(const Variant& baseline, const Variant& other) {
  const auto takes_over = [&](const KernelFacts* kernel) {
    const KernelFacts* before = same_code_in(baseline, *kernel);
    return before == nullptr || work_kept(before->effort, kernel->effort) > 1 / about_half;
  };
  if (std::ranges::any_of(major_kernels(other), takes_over)) return "";
  for (const KernelFacts* kernel : major_kernels(baseline)) {
    const KernelFacts* after = same_code_in(other, *kernel);
    if (after == nullptr && std::ranges::count(other.kernels, kernel->name, &KernelFacts::name) == 0)
      return fmt::format("no longer runs {}, and no other kernel has taken its work over", kernel->display_name);
    if (after != nullptr && after->effort.launches < about_half * kernel->effort.launches &&
        work_kept(kernel->effort, after->effort) < about_half)
      return fmt::format("runs {} in {:.0f} of {:.0f} launches, and no other kernel has taken its work over",
                         kernel->display_name, after->effort.launches, kernel->effort.launches);
  }
  return "";
}

bool had_costly_arithmetic(const Variant& variant) {
  return std::ranges::any_of(major_kernels(variant), [](const KernelFacts* kernel) {
    return kernel->findings && std::ranges::any_of(*kernel->findings, [](const profile::Finding& finding) {
             return finding.rule == "precise-math" || finding.rule == "accidental-fp64";
           });
  });
}

std::string missing_work(const Variant& baseline, const Variant& other) {
  const std::vector<const KernelFacts*> major = major_kernels(baseline);
  if (major.empty()) return "";
  const KernelFacts* first = std::ranges::min(major, {}, [](auto* one) { return one->effort.first_start_ns; });
  const KernelFacts* last = std::ranges::max(major, {}, [](auto* one) { return one->effort.last_start_ns; });
  const std::optional<double> flops = ratio_of(sum_of(other, flops_of), sum_of(baseline, flops_of));
  const double least_bytes = flops.value_or(1) < about_half ? about_half : flops ? few_bytes : 2 * few_bytes;
  // One that is launched in a chain of its own reads what it wrote, and that too can be fused away.
  const bool may_be_fused = flops.value_or(1) >= about_half &&
                            sum_of(other, &Effort::launches) < about_half * *sum_of(baseline, &Effort::launches);
  for (const auto& [verb, kernel, bytes] :
       {std::tuple("writes", last, &Effort::bytes_written), {"reads", first, &Effort::bytes_read}}) {
    // Arrays between its kernels add to the sum. Where FLOPs have fallen too, one kernel is taken to have all the data.
    std::optional<double> moved = sum_of(other, bytes);
    if (moved && flops.value_or(1) < about_half) moved = most_of(other, bytes);
    const std::optional<double> share = ratio_of(moved, kernel->effort.*bytes);
    if (share && *share < least_bytes && !may_be_fused)
      return fmt::format("{0} {1} of the bytes that {2} {0} in {3}", verb, share_text(*share), kernel->display_name,
                         baseline.name);
  }
  if (flops && *flops < few_flops && !had_costly_arithmetic(baseline))
    return fmt::format("does {} of the FLOPs of {}", share_text(*flops), baseline.name);
  return "";
}

}  // namespace

std::vector<profile::Diagnostic> suspicions_of(const Variant& baseline, const Variant& other) {
  std::vector<profile::Diagnostic> suspicions;
  const auto suspect = [&](const char* code, const std::string& what) {
    suspicions.push_back({code, fmt::format("{} {}; check its output", other.name, what)});
  };
  if (other.unawaited_share > baseline.unawaited_share + least_unawaited_share)
    suspect("suspect-unawaited", fmt::format("runs {} of its work on a stream that its timers and waits leave out",
                                             share_text(other.unawaited_share)));
  if (total_ns(other) == 0 || total_ns(baseline) < least_gain * total_ns(other)) return suspicions;
  if (const std::string dropped = dropped_kernel(baseline, other); !dropped.empty()) {
    suspect("suspect-dropped-kernel", dropped);
  } else if (const std::string missing = missing_work(baseline, other); !missing.empty()) {
    suspect("suspect-less-work", missing);
  }
  return suspicions;
}

}  // namespace warpsight::compare
