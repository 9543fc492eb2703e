#include "profile/selection.h"

#include <fmt/ranges.h>
#include <fnmatch.h>
#include <regex.h>

#include <algorithm>
#include <memory>
#include <numeric>
#include <set>

#include "binary/names.h"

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

std::vector<std::string> near_names(std::string_view pattern, const std::vector<Kernel>& kernels) {
  std::set<std::string> bases;
  for (const Kernel& kernel : kernels) bases.insert(binary::split_name(binary::demangle(kernel.name)).base);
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
  Name(std::string_view name, std::string_view kernel_id)
      : mangled(name), id(kernel_id), demangled(binary::demangle(name)), parts(binary::split_name(demangled)) {}

  std::string_view mangled;
  std::string_view id;
  std::string demangled;
  binary::NameParts parts;
};

KernelFilter::Pattern KernelFilter::compile(std::string text) {
  const std::string rest = text.substr(text.find(':') + 1);
  if (text.starts_with("id:") && !rest.empty())
    return {text, [rest](const Name& name) { return name.id.starts_with(rest); }};
  if (text.starts_with("range:") && !rest.starts_with(':')) {
    throw Error("'{}': this version does not record NVTX ranges", text);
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
            return name.mangled == text || fnmatch(text.c_str(), subject.c_str(), 0) == 0;
          }};
}

KernelFilter::KernelFilter(std::vector<std::string> included, std::vector<std::string> excluded) {
  for (std::string& text : included) included_.push_back(compile(std::move(text)));
  for (std::string& text : excluded) excluded_.push_back(compile(std::move(text)));
}

bool KernelFilter::accepts(std::string_view name, std::string_view id) const {
  if (included_.empty() && excluded_.empty()) return true;
  const Name candidate(name, id);
  const auto matches = [&](const Pattern& pattern) { return pattern.matches(candidate); };
  return (included_.empty() || std::ranges::any_of(included_, matches)) && std::ranges::none_of(excluded_, matches);
}

void KernelFilter::apply(std::vector<Kernel>& kernels) const {
  for (const Pattern& pattern : included_) {
    if (std::ranges::none_of(kernels,
                             [&](const Kernel& kernel) { return pattern.matches({kernel.name, kernel.id}); })) {
      throw Error("no kernel matches '{}'; the nearest names are: {}", pattern.text,
                  fmt::join(near_names(pattern.text, kernels), ", "));
    }
  }
  std::erase_if(kernels, [&](const Kernel& kernel) { return !accepts(kernel.name, kernel.id); });
  if (kernels.empty() && !excluded_.empty()) throw Error("--exclude-kernel leaves no kernel");
}

}  // namespace warpsight::profile
