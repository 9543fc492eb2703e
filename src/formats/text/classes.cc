#include "formats/text/classes.h"

#include "base/text.h"
#include "formats/terminal.h"

namespace warpsight::formats {
namespace {

constexpr uint64_t percent_worth_a_second_run = 5;

}  // namespace

std::string rerun_advice(const profile::Profile& profile, std::span<const std::string> command_line) {
  uint64_t total_ns = 0;
  for (const profile::Kernel& kernel : profile.kernels) total_ns += kernel.estimated_total_ns();
  for (const profile::Kernel& kernel : profile.kernels) {
    if (100 * kernel.estimated_total_ns() < percent_worth_a_second_run * total_ns) break;
    const auto counts = kernel.measured.collected.find("counts");
    const bool lacks_counts = counts != kernel.measured.collected.end() && counts->second.status == "skipped" &&
                              contains(counts->second.reason, "--rerun");
    if (!lacks_counts && !has_probed_time(kernel)) continue;
    std::string text = fmt::format("for the {} of {}, run it twice: warpsight profile --rerun",
                                   lacks_counts ? "counts" : "true time and the stalls", kernel.display_name);
    for (const std::string& word : command_line.subspan(1)) text += " " + quoted_for_shell(word);
    return text;
  }
  return "";
}

bool has_probed_time(const profile::Kernel& kernel) {
  const auto is_probed = [&](const profile::Config& one) {
    return !one.launches.untouched && one.launches.probed &&
           100 * one.estimated_total_ns() >= kernel.estimated_total_ns();
  };
  return kernel.measured.classes.empty() ? std::ranges::any_of(kernel.measured.configs, is_probed)
                                         : std::ranges::any_of(kernel.measured.classes, is_probed);
}

std::string dimensions(const std::array<uint32_t, 3>& sizes) {
  if (sizes[2] != 1) return fmt::format("{}x{}x{}", sizes[0], sizes[1], sizes[2]);
  return sizes[1] != 1 ? fmt::format("{}x{}", sizes[0], sizes[1]) : std::to_string(sizes[0]);
}

std::string classes_text(const profile::Kernel& kernel, size_t most_rows) {
  if (kernel.measured.classes.size() < 2) return "";
  Table table({">launches", ">share", ">each", "grid", "block", ">SMs", ">counted", ">issued in each", ">lanes busy",
               "bound by"});
  for (const profile::LaunchClass& one :
       std::span(kernel.measured.classes).first(std::min(most_rows, kernel.measured.classes.size()))) {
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
  if (kernel.measured.classes.size() > most_rows)
    table.add_line(fmt::format("and {} more", kernel.measured.classes.size() - most_rows));
  return "  its launches differ; the kernel's verdict and findings are those of the first kind\n" + table.render(2);
}

}  // namespace warpsight::formats
