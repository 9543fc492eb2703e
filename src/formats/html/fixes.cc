#include "formats/html/fixes.h"

#include "formats/findings.h"

namespace warpsight::formats {

Json html_fixes(std::span<const profile::Kernel> kernels) {
  struct Fix {
    bool is_warning;
    uint64_t saved_ns;
    size_t kernel;
    size_t finding;
    std::set<size_t> others;
  };
  const auto rank = [](std::vector<Fix>& fixes) {
    std::ranges::stable_sort(fixes, std::greater(),
                             [](const Fix& one) { return std::pair(one.is_warning, one.saved_ns); });
  };
  std::vector<Fix> all;
  std::map<std::pair<size_t, size_t>, Cause> causes;
  for (size_t number = 0; const profile::Kernel& kernel : kernels) {
    for (size_t index = 0; kernel.advice && index < kernel.advice->findings.size(); ++index) {
      const profile::Finding& finding = kernel.advice->findings[index];
      all.push_back({finding.severity == "warning", saved_ns(kernel, finding).value_or(0), number, index});
      causes[{number, index}] = cause_of(finding);
    }
    ++number;
  }
  rank(all);
  std::vector<Fix> fixes;
  std::map<Cause, size_t> places;
  for (const Fix& one : all) {
    const auto [place, is_new] = places.try_emplace(causes.at({one.kernel, one.finding}), fixes.size());
    Fix& first = is_new ? fixes.emplace_back(one) : fixes[place->second];
    if (first.kernel != one.kernel && first.others.insert(one.kernel).second) first.saved_ns += one.saved_ns;
  }
  rank(fixes);
  Json rows = Json::array();
  for (const Fix& fix : fixes)
    rows.push_back(
        {{"kernel", fix.kernel}, {"finding", fix.finding}, {"saved", fix.saved_ns}, {"others", fix.others.size()}});
  return rows;
}

}  // namespace warpsight::formats
