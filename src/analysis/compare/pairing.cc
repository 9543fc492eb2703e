// Kernels are paired by ever looser keys. A key pairs two kernels only if no third shares it. What is left under one
// name on both sides is ambiguous, and is reported so.
#include "analysis/compare/pairing.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <functional>

#include "analysis/compare/renumbering.h"
#include "profile/selection.h"
#include "target/object/names.h"

namespace warpsight::compare {
namespace {

struct Unpaired {
  const KernelFacts* kernel;
  std::string arch;  // empty where architectures are to be ignored
  binary::NameParts parts;

  std::string without_parameters() const { return parts.scope + parts.base + parts.arguments; }
};
using Key = std::function<std::string(const Unpaired&)>;  // empty for a kernel that it does not apply to

// Code for sm_90a stands in for code for sm_90, if that is all there is.
std::string chip_of(const KernelFacts& kernel) {
  const std::optional<device::Arch> arch = device::Arch::parse(kernel.arch);
  return arch ? std::to_string(arch->sm) : kernel.arch;
}

// A label such as "gemm(1024)" has no parameters.
binary::NameParts parts_of(const std::string& name) {
  // With separate compilation, a static kernel's name starts with a hash of its file.
  const size_t start = name.starts_with("__nv_static_") ? name.find("_Z") : 0;
  if (start == std::string::npos || name.compare(start, 2, "_Z") != 0) return {.base = name};
  return binary::split_name(binary::demangle(name.substr(start)));
}

std::string shapes_of(const KernelFacts& kernel) {
  std::set<std::string> shapes;
  for (const Launched& launched : kernel.launched) {
    if (const std::optional<profile::Shape>& shape = launched.shape)
      shapes.insert(fmt::format("{} {} {}", shape->grid, shape->block, shape->dynamic_shared_bytes));
  }
  return fmt::format("{}", shapes);
}

class Matchmaker {
 public:
  Matchmaker(const Variant& old_variant, const Variant& new_variant) {
    std::set<std::string> old_chips;
    for (const KernelFacts& kernel : old_variant.kernels) old_chips.insert(chip_of(kernel));
    const bool share_a_chip =
        std::ranges::any_of(new_variant.kernels, [&](auto& kernel) { return old_chips.contains(chip_of(kernel)); });
    for (const auto& [variant, side] : {std::pair(&old_variant, &old_), {&new_variant, &new_}}) {
      for (const KernelFacts& kernel : variant->kernels)
        side->push_back({&kernel, share_a_chip ? chip_of(kernel) : "", parts_of(kernel.name)});
    }
  }

  // Whether it matched on both sides.
  bool pair_named(const NamedPair& named) {
    const auto matching = [](const std::vector<Unpaired>& side, const std::string& pattern) {
      const profile::KernelFilter filter({pattern}, {});
      std::set<const KernelFacts*> found;
      for (const Unpaired& one : side) {
        if (one.kernel->name == pattern || filter.may_accept(one.kernel->name, one.kernel->id))
          found.insert(one.kernel);
      }
      return found;
    };
    std::set<const KernelFacts*> chosen = matching(old_, named.old_pattern);
    std::set<const KernelFacts*> chosen_new = matching(new_, named.new_pattern);
    if (chosen.empty() || chosen_new.empty()) return false;
    chosen.merge(chosen_new);
    const Key key = [&](const Unpaired& one) { return chosen.contains(one.kernel) ? "named" : ""; };
    pair_by([&](const Unpaired& one) { return chosen.contains(one.kernel) ? "named" + one.parts.arguments : ""; });
    pair_by(key);
    set_aside_ambiguous(key);
    return true;
  }

  // Across architectures no code is the same, so the numbers are all there is to go by.
  void pair_renumbered() {
    std::map<const KernelFacts*, SerialName> names;
    for (const auto* side : {&old_, &new_}) {
      for (const Unpaired& one : *side)
        names[one.kernel] = serial_name_of(one.without_parameters() + one.parts.parameters);
    }
    const auto family_of = [&](const Unpaired& one) {
      return one.arch.empty() || names.at(one.kernel).numbers.empty() ? "" : names.at(one.kernel).family;
    };
    const auto order = [&](const KernelFacts* kernel) { return std::tie(names.at(kernel).numbers, kernel->arch); };
    for (auto& [family, group] : groups_by(family_of)) {
      auto& [olds, news] = group;
      if (olds.empty() || news.empty()) continue;
      std::ranges::stable_sort(olds, {}, order);
      std::ranges::stable_sort(news, {}, order);
      for (KernelPair& pair : pair_family(olds, news)) take(std::move(pair));
    }
    drop_taken();
  }

  void pair_by(const Key& key) {
    for (const auto& [name, group] : groups_by(key)) {
      if (group.first.size() == 1 && group.second.size() == 1) take({group.first.front(), group.second.front()});
    }
    drop_taken();
  }

  void set_aside_ambiguous(const Key& key) {
    for (const auto& [name, group] : groups_by(key)) {
      if (group.first.empty()) continue;
      for (const KernelFacts* kernel : group.second) take({nullptr, kernel, group.first});
    }
    drop_taken();
  }

  std::vector<KernelPair> finish() {
    for (const Unpaired& one : new_) pairs_.push_back({nullptr, one.kernel});
    for (const Unpaired& one : old_) pairs_.push_back({one.kernel, nullptr});
    return std::move(pairs_);
  }

 private:
  using Group = std::pair<std::vector<const KernelFacts*>, std::vector<const KernelFacts*>>;

  std::map<std::pair<std::string, std::string>, Group> groups_by(const Key& key) const {
    std::map<std::pair<std::string, std::string>, Group> groups;
    for (const Unpaired& one : old_) groups[{key(one), one.arch}].first.push_back(one.kernel);
    for (const Unpaired& one : new_) groups[{key(one), one.arch}].second.push_back(one.kernel);
    std::erase_if(groups, [](const auto& entry) { return entry.first.first.empty(); });
    return groups;
  }

  void take(KernelPair pair) {
    taken_.insert({pair.old_kernel, pair.new_kernel});
    taken_.insert(pair.candidates.begin(), pair.candidates.end());
    pairs_.push_back(std::move(pair));
  }

  void drop_taken() {
    for (auto* side : {&old_, &new_}) std::erase_if(*side, [&](auto& one) { return taken_.contains(one.kernel); });
  }

  std::vector<Unpaired> old_;
  std::vector<Unpaired> new_;
  std::set<const KernelFacts*> taken_;
  std::vector<KernelPair> pairs_;
};

}  // namespace

NamedPair NamedPair::parse(const std::string& text) {
  const size_t equals = text.find('=');
  if (equals == 0 || equals == std::string::npos || equals + 1 == text.size())
    throw Error("--pair takes OLD=NEW, such as gemm_naive=gemm_tiled, not '{}'", text);
  return {text.substr(0, equals), text.substr(equals + 1)};
}

Pairing pair_kernels(const Variant& old_variant, const Variant& new_variant, std::span<const NamedPair> named,
                     bool are_alternatives) {
  Matchmaker matchmaker(old_variant, new_variant);
  Pairing pairing;
  for (const NamedPair& pair : named) {
    if (matchmaker.pair_named(pair)) pairing.named_pairs_used.push_back(&pair);
  }

  matchmaker.pair_renumbered();
  // Not the mangled name, which holds a hash of the file for a kernel in an anonymous namespace.
  const Key signature = [](const Unpaired& one) { return one.without_parameters() + one.parts.parameters; };
  matchmaker.pair_by([](const Unpaired& one) { return one.kernel->name + " " + one.kernel->arch; });
  matchmaker.pair_by([](const Unpaired& one) { return one.kernel->id; });
  matchmaker.pair_by(signature);
  matchmaker.pair_by([&](const Unpaired& one) { return signature(one) + shapes_of(*one.kernel); });
  matchmaker.pair_by(signature);
  matchmaker.set_aside_ambiguous(signature);
  // Adding an argument, or `const`, does not make another kernel.
  matchmaker.pair_by(&Unpaired::without_parameters);
  matchmaker.set_aside_ambiguous(&Unpaired::without_parameters);
  if (are_alternatives) {
    matchmaker.pair_by([](const Unpaired& one) { return one.parts.base; });
    matchmaker.pair_by([](const Unpaired&) { return "any"; });
  }
  pairing.pairs = matchmaker.finish();
  return pairing;
}

}  // namespace warpsight::compare
