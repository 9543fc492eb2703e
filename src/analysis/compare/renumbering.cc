// As in a diff: kernels that have not changed are paired first, and the rest by their places between those.
#include "analysis/compare/renumbering.h"

#include <algorithm>

#include "base/text.h"

namespace warpsight::compare {
namespace {

bool is_serial_number(std::string_view name, std::string_view before, std::string_view after) {
  // "{lambda(int)#2}", "{unnamed type#1}", and clang's "$_0".
  if (before.ends_with('#') || before.ends_with("$_")) return true;
  // These hold a line of the source: "__omp_offloading_803_2a_main_l12", "nvkernel_main_F1L12_2", "main_12_gpu".
  if (name.starts_with("__omp_offloading_")) return before.ends_with("_l");
  if (name.starts_with("nvkernel_")) return contains(before, "_F");
  if (before.ends_with('_') && (after == "_gpu" || after.starts_with("_gpu_"))) return true;
  // "triton_poi_fused_add_3", "loop_add_fusion_2".
  return after.empty() && before.ends_with('_') &&
         ((name.starts_with("triton_") && contains(name, "_fused")) || before.ends_with("fusion_"));
}

bool have_the_same_figures(const KernelFacts& one, const KernelFacts& other, bool with_length) {
  const auto agree = [&](const char* name) { return value_of(one.metrics, name) == value_of(other.metrics, name); };
  const auto faults = [](const KernelFacts& kernel) {
    std::multiset<std::string_view> rules;
    for (const profile::Finding& finding : *kernel.findings) rules.insert(finding.rule);
    return rules;
  };
  return agree("registers") && agree("static_shared_bytes") && agree("stack_bytes") &&
         (!with_length || agree("instruction_count")) &&
         (!one.findings || !other.findings || faults(one) == faults(other));
}

// A baseline has no code, so its figures must do.
bool look_unchanged(const KernelFacts& one, const KernelFacts& other, bool strictly) {
  if (!one.code || !other.code) return have_the_same_figures(one, other, strictly);
  return std::ranges::equal(one.code->listing.instructions, other.code->listing.instructions, {},
                            &profile::Instruction::text, &profile::Instruction::text);
}

}  // namespace

SerialName serial_name_of(std::string_view name) {
  constexpr std::string_view digits = "0123456789";
  SerialName serial;
  size_t done = 0;
  for (size_t start = 0, end = 0; (start = name.find_first_of(digits, end)) != name.npos;) {
    end = std::min(name.find_first_not_of(digits, start), name.size());
    if (!is_serial_number(name, name.substr(0, start), name.substr(end))) continue;
    serial.family += name.substr(done, start - done);
    serial.numbers.push_back(leading_number(name.substr(start)).value_or(0));
    done = end;
  }
  serial.family += name.substr(done);
  return serial;
}

std::vector<KernelPair> pair_family(std::span<const KernelFacts* const> olds,
                                    std::span<const KernelFacts* const> news) {
  std::map<const KernelFacts*, const KernelFacts*> old_of;  // for paired kernels of both sides
  for (const bool strictly : {true, false}) {
    for (const bool by_name : {true, false}) {
      for (const KernelFacts* kernel : news) {
        if (old_of.contains(kernel)) continue;
        const auto match = std::ranges::find_if(olds, [&](const KernelFacts* old) {
          return (!by_name || old->name == kernel->name) && !old_of.contains(old) &&
                 look_unchanged(*old, *kernel, strictly);
        });
        if (match != olds.end()) old_of[kernel] = old_of[*match] = *match;
      }
    }
  }

  std::vector<KernelPair> pairs;
  // The old and the new kernels that follow each unchanged one.
  std::map<const KernelFacts*, std::array<std::vector<const KernelFacts*>, 2>> gaps;
  for (const size_t side : {0, 1}) {
    const KernelFacts* unchanged = nullptr;
    for (const KernelFacts* kernel : side == 0 ? olds : news) {
      if (!old_of.contains(kernel)) {
        gaps[unchanged].at(side).push_back(kernel);
        continue;
      }
      unchanged = old_of.at(kernel);
      if (side == 1) pairs.push_back({unchanged, kernel});
    }
  }
  // The last one that is left on each side was changed and moved.
  const bool one_is_left = olds.size() == pairs.size() + 1 && news.size() == olds.size();
  const auto is_left = [&](const KernelFacts* kernel) { return !old_of.contains(kernel); };
  for (const auto& [unchanged, gap] : gaps) {
    for (size_t index = 0; const KernelFacts* kernel : gap[1]) {
      if (one_is_left) {
        pairs.push_back({*std::ranges::find_if(olds, is_left), kernel});
      } else {
        pairs.push_back(gap[0].size() == gap[1].size() ? KernelPair{gap[0][index++], kernel}
                                                       : KernelPair{nullptr, kernel, gap[0]});
      }
    }
  }
  return pairs;
}

}  // namespace warpsight::compare
