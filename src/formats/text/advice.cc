// The parts of a kernel's text that come from its advice: the verdict, the stalls and the remarks in the listing.
#include <fmt/ranges.h>

#include "base/figures.h"
#include "base/text.h"
#include "formats/stall_words.h"
#include "formats/text/kernel.h"

namespace warpsight::formats {
namespace {

constexpr size_t stall_rows = 5;

std::string rate(double per_second, std::string_view unit) {
  const int step = per_second < 999.5e9 ? 0 : per_second < 999.5e12 ? 1 : 2;
  return fmt::format("{} {}{}", significant(per_second / 1e9 / std::pow(1000, step), 3), "GTP"[step], unit);
}

std::string bandwidth_of(const profile::MemoryTraffic& traffic) {
  if (!traffic.dram_bytes_per_second) return "its data was in L2";
  const std::string rates = fmt::format("{} of {} from DRAM", rate(*traffic.dram_bytes_per_second, "B/s"),
                                        rate(traffic.peak_dram_bytes_per_second, "B/s"));
  if (traffic.fits_in_l2) return fmt::format("at most {}; its data fits in L2", rates);
  return traffic.dram_is_measured ? rates : "about " + rates;
}

std::string bytes_moved(const profile::MemoryTraffic& traffic) {
  const auto size = [](const profile::MemoryTraffic::Bytes& bytes) {
    constexpr std::array units = {"bytes", "kB", "MB", "GB", "TB"};
    auto amount = static_cast<double>(bytes.total());
    size_t unit = 0;
    for (; amount >= 999.5 && unit + 1 < units.size(); ++unit) amount /= 1000;
    return fmt::format("{} {}", unit == 0 ? grouped(bytes.total()) : significant(amount, 3), units.at(unit));
  };
  std::vector<std::string> levels;
  if (traffic.l2) levels.push_back(fmt::format("about {} to and from L2", size(*traffic.l2)));
  if (traffic.dram) {
    const char* hedge = traffic.dram_is_measured ? "" : traffic.fits_in_l2 ? "at most " : "about ";
    levels.push_back(fmt::format("{}{} to and from DRAM", hedge, size(*traffic.dram)));
  }
  return fmt::format("{}", fmt::join(levels, ", and "));
}

template <class Key>
std::vector<std::pair<Key, double>> largest_first(const std::map<Key, double>& amounts) {
  std::vector<std::pair<Key, double>> sorted(amounts.begin(), amounts.end());
  std::ranges::stable_sort(sorted, std::greater(), &std::pair<Key, double>::second);
  return sorted;
}

}  // namespace

std::string KernelText::verdict() const {
  if (!kernel_.advice) return "";
  const profile::Advice& advice = *kernel_.advice;
  std::string text = advice.bound.empty() ? "" : fmt::format("  bound by {}: {}\n", advice.bound, advice.verdict);
  if (const std::optional<profile::Roofline>& place = advice.roofline) {
    text += printable(fmt::format("  roofline: {} of {} ({}), and {}", rate(place->flops_per_second, "FLOP/s"),
                                  rate(place->peak_flops_per_second, "FLOP/s"), place->precision,
                                  bandwidth_of(*advice.traffic))) +
            "\n";
  } else if (advice.traffic && advice.traffic->dram) {
    text += fmt::format("  bandwidth: {}\n", bandwidth_of(*advice.traffic));
  }
  return advice.traffic ? text + fmt::format("  a launch moves {}\n", bytes_moved(*advice.traffic)) : text;
}

std::string KernelText::stalls() const {
  if (!kernel_.advice || kernel_.advice->blames.empty()) return "";
  std::map<std::string_view, double> by_reason;
  std::map<std::string_view, std::map<std::string, double>> causes;
  double total = 0;
  for (const profile::Blame& blame : kernel_.advice->blames) {
    const auto cause =
        std::ranges::lower_bound(kernel_.listing.instructions, blame.cause, {}, &profile::Instruction::offset);
    const std::optional<profile::Place> place = rollup_.place_of(*cause);
    causes[blame.reason][place ? fmt::format("{}  {}", short_place(*place), sources_.text_at(*place))
                               : fmt::format("{:#06x}  {}", cause->offset, cause->text)] += blame.samples;
    by_reason[blame.reason] += blame.samples;
    total += blame.samples;
  }
  Table table({"warps were", ">share", "reason", "mostly because of"});
  const auto reasons = largest_first(by_reason);
  for (const auto& [reason, samples] : std::span(reasons).first(std::min(stall_rows, reasons.size()))) {
    const bool has_cause = reason != "selected" && reason != "not_selected";
    table.add_row({std::string(stall_in_words(reason)), percent(samples, total), std::string(reason),
                   has_cause ? largest_first(causes[reason]).front().first : ""});
  }
  return table.render(2);
}

std::vector<std::string> KernelText::advice_on(const profile::Instruction& instruction) const {
  std::vector<std::string> remarks;
  if (!kernel_.advice) return remarks;
  const profile::Prediction* prediction = profile::entry_at(kernel_.advice->predictions, instruction.offset);
  if (prediction != nullptr && !kernel_.measured.accesses.contains(instruction.offset)) {
    remarks.push_back(fmt::format("{} for {}, at {}",
                                  counted(prediction->actual, prediction->is_shared ? "wavefront" : "sector"),
                                  prediction->ideal, prediction->address));
    if (!prediction->depends_on.empty()) remarks.push_back("rests on " + prediction->depends_on);
  }
  const auto blames =
      std::ranges::equal_range(kernel_.advice->blames, instruction.offset, {}, &profile::Blame::stalled);
  const auto worst = std::ranges::max_element(blames, {}, &profile::Blame::samples);
  if (worst != blames.end() && worst->cause != instruction.offset)
    remarks.push_back(fmt::format("{} on {:#06x}", worst->reason, worst->cause));
  return remarks;
}

}  // namespace warpsight::formats
