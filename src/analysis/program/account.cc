#include "analysis/program/account.h"

namespace warpsight::analysis {
namespace {

using profile::IdleCause;

constexpr uint64_t longest_turnover_ns = 3000;  // from one kernel to the next, when that is ready
constexpr uint64_t shortest_turnover_ns = 1000;
// The driver holds a launch back while so many are waiting.
constexpr uint32_t works_in_a_full_queue = 1024;

IdleCause cause_during(const Events& events, const HostCall& call) {
  using enum profile::CallKind;
  if (call.kind == wait || call.kind == timer) return IdleCause::waits;
  if (call.kind == allocation || call.kind == release) return IdleCause::allocations;
  const bool stages = call.end_work > call.first_work && events.works[call.first_work].origin.is_pageable;
  return stages || call.kind == blocking_copy ? IdleCause::copies : IdleCause::launches;
}

// How much earlier the host would have been without warpsight's pauses, as against the GPU. A pause while the GPU has
// work empties its queue, and shows only in a later gap.
class HostLead {
 public:
  explicit HostLead(const Events& events) : events_(events) {}

  // At the end of this call.
  uint64_t at(uint32_t last_call) {
    for (; next_ <= last_call; ++next_) {
      const HostCall& call = events_.calls[next_];
      if (next_ != 0) ns_ += events_.own_between(events_.calls[next_ - 1].end_ns, call.end_ns);
      for (uint32_t work = call.first_work; work < call.end_work; ++work)
        all_end_ns_ = std::max(all_end_ns_, events_.works[work].end_ns);
      if (call.blocks) hold_until(all_end_ns_, call);
      if (call.first_work >= works_in_a_full_queue)
        hold_until(events_.works[call.first_work - works_in_a_full_queue].start_ns, call);
    }
    return ns_;
  }
  void spend(uint64_t ns) { ns_ -= std::min(ns_, ns); }

 private:
  void hold_until(uint64_t ns, const HostCall& call) { ns_ = std::min(ns_, call.end_ns - std::min(ns, call.end_ns)); }

  const Events& events_;
  uint32_t next_ = 0;
  uint64_t ns_ = 0;
  uint64_t all_end_ns_ = 0;
};

}  // namespace

Accountant::Accountant(const Events& events) : events_(events) {
  for (const Work& work : events.works) by_start_.push_back(&work);
  std::ranges::stable_sort(by_start_, {}, &Work::start_ns);
  uint64_t busy_until_ns = by_start_.empty() ? 0 : by_start_.front()->start_ns;
  HostLead lead(events);
  for (const Work* work : by_start_) {
    if (work->start_ns > busy_until_ns) {
      Gap& gap = gaps_.emplace_back(Gap{busy_until_ns, work->start_ns});
      explain(gap, *work);
      if (work->call) gap.blame_pauses_for(lead.at(*work->call));
      lead.spend(gap.own_ns());
    }
    busy_until_ns = std::max(busy_until_ns, work->end_ns);
  }
}

// The host's own causes give way alike.
void Accountant::Gap::blame_pauses_for(uint64_t ns) {
  const uint64_t hosts_ns = end_ns - start_ns - own_ns() - causes_ns.at(static_cast<size_t>(IdleCause::queue));
  if (ns <= own_ns() || hosts_ns <= shortest_turnover_ns) return;
  uint64_t left_ns = std::min(ns - own_ns(), hosts_ns - shortest_turnover_ns);
  uint64_t among_ns = hosts_ns;
  causes_ns.at(static_cast<size_t>(IdleCause::own)) += left_ns;
  for (size_t cause = 0; cause < causes_ns.size() && among_ns != 0; ++cause) {
    if (cause == static_cast<size_t>(IdleCause::own) || cause == static_cast<size_t>(IdleCause::queue)) continue;
    uint64_t& its_ns = causes_ns.at(cause);
    const auto part_ns = static_cast<uint64_t>(__uint128_t{left_ns} * its_ns / among_ns);
    among_ns -= its_ns;
    left_ns -= part_ns;
    its_ns -= part_ns;
  }
}

// Until the call for the next work has been made, the GPU waits for whatever the host is doing.
void Accountant::explain(Gap& gap, const Work& next) const {
  uint64_t now_ns = gap.start_ns;
  const auto pass_until = [&](uint64_t until_ns, IdleCause cause) {
    until_ns = std::clamp(until_ns, now_ns, gap.end_ns);
    const uint64_t own_ns = cause == IdleCause::queue && until_ns - now_ns <= longest_turnover_ns
                                ? 0
                                : events_.own_between(now_ns, until_ns);
    gap.causes_ns.at(static_cast<size_t>(IdleCause::own)) += own_ns;
    gap.causes_ns.at(static_cast<size_t>(cause)) += until_ns - std::exchange(now_ns, until_ns) - own_ns;
  };
  if (!next.call)
    return pass_until(gap.end_ns,
                      gap.end_ns - gap.start_ns <= longest_turnover_ns ? IdleCause::queue : IdleCause::unknown);
  const std::span calls = std::span(events_.calls).first(*next.call + 1);
  const auto first = std::ranges::upper_bound(calls, gap.start_ns, {}, &HostCall::end_ns);
  for (const HostCall& call : std::span(first, calls.end())) {
    pass_until(call.start_ns, call.follows_host_code ? IdleCause::host : IdleCause::launches);
    pass_until(call.end_ns, cause_during(events_, call));
  }
  pass_until(gap.end_ns, first == calls.end() ? IdleCause::queue : cause_during(events_, calls.back()));
}

std::span<const Accountant::Gap> Accountant::gaps_in(uint64_t start_ns, uint64_t end_ns) const {
  const auto first = std::ranges::lower_bound(gaps_, start_ns, {}, &Gap::start_ns);
  return {first, std::max(first, std::ranges::upper_bound(gaps_, end_ns, {}, &Gap::end_ns))};
}

uint64_t Accountant::own_between(uint64_t start_ns, uint64_t end_ns) const {
  uint64_t total = 0;
  for (const Gap& gap : gaps_in(start_ns, end_ns)) total += gap.own_ns();
  return total;
}

profile::Account Accountant::between(uint64_t start_ns, uint64_t end_ns) const {
  const auto covered = [&](const auto& counts) { return covered_ns(by_start_, start_ns, end_ns, counts); };
  profile::Account account{covered([](const Work& one) { return one.is_kernel() && !one.is_communication; })};
  account.communication_ns = covered([](const Work& one) { return one.is_kernel(); }) - account.kernels_ns;
  account.copies_ns = covered([](const Work& /*any*/) { return true; }) - account.busy_ns();
  for (const Gap& gap : gaps_in(start_ns, end_ns))
    std::ranges::transform(account.gaps_ns, gap.causes_ns, account.gaps_ns.begin(), std::plus());
  return account;
}

std::vector<profile::Gap> Accountant::gaps() const {
  std::vector<profile::Gap> all;
  all.reserve(gaps_.size());
  for (const Gap& gap : gaps_) {
    const auto main_cause = static_cast<IdleCause>(std::ranges::max_element(gap.causes_ns) - gap.causes_ns.begin());
    all.push_back({gap.start_ns, gap.end_ns, main_cause, gap.own_ns()});
  }
  return all;
}

}  // namespace warpsight::analysis
