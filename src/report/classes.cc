#include "report/classes.h"

#include "base/text.h"
#include "report/terminal.h"

namespace warpsight::report {

bool has_probed_time(const profile::Kernel& kernel) {
  const auto is_probed = [&](const profile::Config& one) {
    return !one.launches.untouched && one.launches.probed &&
           100 * one.estimated_total_ns() >= kernel.estimated_total_ns();
  };
  return kernel.classes.empty() ? std::ranges::any_of(kernel.configs, is_probed)
                                : std::ranges::any_of(kernel.classes, is_probed);
}

std::string dimensions(const std::array<uint32_t, 3>& sizes) {
  if (sizes[2] != 1) return fmt::format("{}x{}x{}", sizes[0], sizes[1], sizes[2]);
  return sizes[1] != 1 ? fmt::format("{}x{}", sizes[0], sizes[1]) : std::to_string(sizes[0]);
}

std::string classes_text(const profile::Kernel& kernel, size_t most_rows) {
  if (kernel.classes.size() < 2) return "";
  Table table({">launches", ">share", ">each", "grid", "block", ">SMs", ">counted", ">issued in each", ">lanes busy",
               "bound by"});
  for (const profile::LaunchClass& one : std::span(kernel.classes).first(std::min(most_rows, kernel.classes.size()))) {
    const std::optional<profile::Timing>& time = one.launches.best_timing();
    const uint64_t counted = one.measured.launches;
    profile::Counts total;
    for (const profile::Counts& counts : one.measured.counts) total += counts;
    table.add_row(
        {grouped(one.launches.count),
         percent(static_cast<double>(one.estimated_total_ns()), static_cast<double>(kernel.estimated_total_ns())),
         time ? (one.launches.untouched ? "" : "<") + duration(time->median_ns) : "", dimensions(one.shape.grid),
         dimensions(one.shape.block), one.multiprocessors == 0 ? "" : grouped(one.multiprocessors),
         counted == 0 ? "" : grouped(counted), counted == 0 ? "" : grouped(total.warps / counted),
         counted == 0 ? "" : lanes_busy(kernel, total), one.advice ? one.advice->bound : ""});
  }
  if (kernel.classes.size() > most_rows) table.add_line(fmt::format("and {} more", kernel.classes.size() - most_rows));
  return "  its launches differ; the kernel's verdict and findings are those of the first kind\n" + table.render(2);
}

}  // namespace warpsight::report
