#include "collect/session/durations.h"

#include <algorithm>
#include <bit>
#include <numeric>

namespace warpsight::session {

Durations::Bin& Durations::Bin::operator+=(const Bin& more) {
  return *this = {launches + more.launches, total_ns + more.total_ns, sampled_ns + more.sampled_ns,
                  std::min(least_ns, more.least_ns), std::max(most_ns, more.most_ns)};
}

void Durations::add(const Bin& bin) {
  constexpr uint64_t launches_kept_exactly = 1024;
  constexpr int bits_kept = 9;
  const int bits_lost = all_.launches < launches_kept_exactly
                            ? 0
                            : std::max<int>(static_cast<int>(std::bit_width(bin.ns())) - bits_kept, 0);
  bins_[bin.ns() >> bits_lost << bits_lost] += bin;
  all_ += bin;
}

void Durations::add(const Durations& more) {
  for (const auto& [ns, bin] : more.bins_) add(bin);
}

std::vector<Durations::Bin> Durations::bins() const {
  std::vector<Bin> sorted;
  sorted.reserve(bins_.size());
  for (const auto& [ns, bin] : bins_) sorted.push_back(bin);
  std::ranges::stable_sort(sorted, {}, &Bin::ns);
  return sorted;
}

std::optional<profile::Timing> Durations::summary() const {
  if (empty()) return std::nullopt;
  const std::vector<Bin> sorted = bins();
  return profile::Timing{all_.launches, all_.total_ns,
                         std::midpoint(time_at(sorted, (all_.launches - 1) / 2), time_at(sorted, all_.launches / 2)),
                         all_.least_ns, all_.most_ns};
}

uint64_t time_at(std::span<const Durations::Bin> bins, uint64_t rank) {
  auto bin = bins.begin();
  for (; rank >= bin->launches; ++bin) rank -= bin->launches;
  return bin->ns();
}

}  // namespace warpsight::session
