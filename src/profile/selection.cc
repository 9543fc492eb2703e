#include "profile/selection.h"

#include <fmt/ranges.h>
#include <fnmatch.h>
#include <regex.h>

#include <algorithm>
#include <memory>
#include <numeric>
#include <set>

#include "target/object/names.h"

namespace warpsight::profile {
namespace {

constexpr size_t near_names_shown = 5;
constexpr size_t compared_length = 100;

size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char character : from) {
    size_t diagonal = row[0]++;
    for (size_t at = 1; at < row.size(); ++at) {
      const size_t best = std::min({row[at] + 1, row[at - 1] + 1, diagonal + (character == to[at - 1] ? 0 : 1)});
      diagonal = std::exchange(row[at], best);
    }
  }
  return row.back();
}

std::set<std::string> base_names(const std::vector<Kernel>& kernels) {
  std::set<std::string> bases;
  for (const Kernel& kernel : kernels) bases.insert(binary::split_shown_name(binary::demangle(kernel.name)).base);
  return bases;
}

std::set<std::string> range_names(const std::vector<Kernel>& kernels) {
  std::set<std::string> names;
  for (const Kernel& kernel : kernels) {
    for (const Range& range : kernel.measured.ranges) {
      for (const std::string& name : range.names) names.insert("range:" + name);
    }
  }
  return names;
}

std::vector<std::string> near_names(std::string_view pattern, const std::set<std::string>& bases) {
  std::set<std::pair<size_t, std::string>> ranked;
  for (const std::string& base : bases) {
    const bool inside = base.find(pattern) != std::string::npos;
    ranked.emplace(inside ? 0 : edit_distance(pattern.substr(0, compared_length), base.substr(0, compared_length)),
                   base);
  }
  std::vector<std::string> names;
  for (const auto& [distance, base] : ranked) {
    if (names.size() < near_names_shown) names.push_back(base);
  }
  return names;
}

}  // namespace

struct KernelFilter::Name {
  Name(std::string_view name, std::string_view kernel_id, const std::vector<Range>* known_ranges)
      : mangled(name),
        id(kernel_id),
        demangled(binary::demangle(name)),
        parts(binary::split_name(demangled)),
        shown(binary::split_shown_name(demangled)),
        ranges(known_ranges) {}

  std::string_view mangled;
  std::string_view id;
  std::string demangled;
  binary::NameParts parts;
  binary::NameParts shown;
  const std::vector<Range>* ranges;  // null if they are not known yet
};

KernelFilter::Pattern KernelFilter::compile(const std::string& text) {
  const std::string rest = text.substr(text.find(':') + 1);
  if (text.starts_with("id:") && !rest.empty())
    return {text, [rest](const Name& name) { return name.id.starts_with(rest); }};
  if (text.starts_with("range:") && !rest.starts_with(':')) {
    const auto matches = [rest](const Range& range) {
      return std::ranges::any_of(range.names, [&](const std::string& name) {
        return name == rest || fnmatch(rest.c_str(), name.c_str(), 0) == 0;
      });
    };
    return {
        text,
        [matches](const Name& name) { return name.ranges != nullptr && std::ranges::any_of(*name.ranges, matches); },
        true};
  }
  if (text.starts_with("regex:")) {
    // Not std::regex, whose stack overflows on names of CUTLASS's length.
    auto compiled = std::make_unique<regex_t>();
    if (const int status = regcomp(compiled.get(), rest.c_str(), REG_EXTENDED | REG_NOSUB); status != 0) {
      std::array<char, 128> complaint{};
      regerror(status, compiled.get(), complaint.data(), complaint.size());
      throw Error("'{}' is not a valid regular expression: {}", rest, complaint.data());
    }
    const std::shared_ptr<regex_t> regex(compiled.release(), [](regex_t* owned) {
      regfree(owned);
      delete owned;
    });
    return {text,
            [regex](const Name& name) { return regexec(regex.get(), name.demangled.c_str(), 0, nullptr, 0) == 0; }};
  }
  // A pattern reaches into the scope or the template arguments only if it spells them.
  return {text, [text](const Name& name) {
            std::string subject = name.parts.base;
            if (text.substr(0, text.find('<')).find("::") != std::string::npos) subject.insert(0, name.parts.scope);
            if (text.find('<') != std::string::npos) subject += name.parts.arguments;
            const bool is_as_shown = text == name.shown.base || text == name.shown.scope + name.shown.base;
            return name.mangled == text || is_as_shown || fnmatch(text.c_str(), subject.c_str(), 0) == 0;
          }};
}

KernelFilter::KernelFilter(const std::vector<std::string>& included, const std::vector<std::string>& excluded) {
  std::ranges::transform(included, std::back_inserter(included_), compile);
  std::ranges::transform(excluded, std::back_inserter(excluded_), compile);
}

bool KernelFilter::accepts(const Name& name) const {
  const auto matches = [&](const Pattern& pattern) { return pattern.matches(name); };
  const auto may_match = [&](const Pattern& pattern) {
    return (pattern.is_of_range && name.ranges == nullptr) || matches(pattern);
  };
  return (included_.empty() || std::ranges::any_of(included_, may_match)) && std::ranges::none_of(excluded_, matches);
}

bool KernelFilter::may_accept(std::string_view name, std::string_view id) const {
  return (included_.empty() && excluded_.empty()) || accepts({name, id, nullptr});
}

void KernelFilter::apply(std::vector<Kernel>& kernels) const {
  if (included_.empty() && excluded_.empty()) return;
  for (const Pattern& pattern : included_) {
    const auto matches = [&](const Kernel& kernel) {
      return pattern.matches({kernel.name, kernel.id, &kernel.measured.ranges});
    };
    if (std::ranges::any_of(kernels, matches)) continue;
    const std::set<std::string> names = pattern.is_of_range ? range_names(kernels) : base_names(kernels);
    if (names.empty() && pattern.is_of_range)
      throw Error("no kernel matches '{}': none was launched in an NVTX range", pattern.text);
    throw Error("no kernel matches '{}'; the nearest names are: {}", pattern.text,
                fmt::join(near_names(pattern.text, names), ", "));
  }
  std::erase_if(kernels,
                [&](const Kernel& kernel) { return !accepts({kernel.name, kernel.id, &kernel.measured.ranges}); });
  if (kernels.empty() && !excluded_.empty()) throw Error("--exclude-kernel leaves no kernel");
}

}  // namespace warpsight::profile
