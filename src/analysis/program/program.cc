#include "analysis/program/program.h"

#include "analysis/program/account.h"
#include "analysis/program/findings.h"
#include "base/figures.h"

namespace warpsight::analysis {
namespace {

using profile::IdleCause;
using profile::Phase;

constexpr uint64_t slowness_of_warm_up = 2;

std::optional<std::pair<uint32_t, uint32_t>> busiest_process_and_device(const profile::Timeline& timeline) {
  std::map<std::pair<uint32_t, uint32_t>, uint64_t> times;
  for (const profile::Span& span : timeline.spans) {
    if (span.is_kernel()) times[{span.process, span.device}] += span.end_ns - span.start_ns;
  }
  if (times.empty()) return std::nullopt;
  return std::ranges::max_element(times, {}, [](auto& one) { return one.second; })->first;
}

std::string bound_of(const profile::Account& account) {
  const auto idle = [&](auto... causes) { return (account.gaps_of(causes) + ...); };
  const std::array<std::pair<uint64_t, const char*>, 6> parts = {
      {{account.kernels_ns, "kernels"},
       {account.copies_ns + idle(IdleCause::copies), "copies"},
       {account.communication_ns, "communication"},
       {idle(IdleCause::launches, IdleCause::queue, IdleCause::waits), "launches"},
       {idle(IdleCause::host, IdleCause::allocations), "host"},
       {idle(IdleCause::unknown), ""}}};
  return std::ranges::max_element(parts, {}, [](auto& one) { return one.first; })->second;
}

// Loading a model is a loop too, and may take longer than a short trial of it. So loops are weighed by their GPU work.
double weight_of(const Phase& phase) {
  constexpr uint64_t ns_for_a_launch = 50'000;
  return phase.step_starts_ns.empty() ? 0
                                      : static_cast<double>(phase.account.kernels_ns + phase.account.communication_ns +
                                                            ns_for_a_launch * phase.launches);
}

class PhaseFinder {
 public:
  PhaseFinder(const Events& events, profile::Program& program)
      : events_(events), accountant_(events), program_(program) {
    const std::vector<Work>& works = events.works;
    // Streams do not keep to the order of the calls, so a boundary is the first start of anything after it.
    starts_ns_.assign(works.size() + 1, std::ranges::max(works, {}, &Work::end_ns).end_ns);
    for (size_t at = works.size(); at-- > 0;) starts_ns_[at] = std::min(starts_ns_[at + 1], works[at].start_ns);
    for (const Work& work : works) ends_ns_.push_back(std::max(work.end_ns, ends_ns_.empty() ? 0 : ends_ns_.back()));
    program.gaps = accountant_.gaps();
    program.whole = phase_of("all", starts_ns_.front(), starts_ns_.back(), 0, works.size());
    now_ns_ = starts_ns_.front();
    for (Steps& steps : find_loops_of_steps(events)) add_loop(std::move(steps));
    if (!program.phases.empty()) add_until(works.size(), "other");
  }

  Steps main_steps;
  std::vector<bool> is_steady;  // for each work

 private:
  Phase phase_of(std::string name, uint64_t start_ns, uint64_t end_ns, uint32_t first, uint32_t end) const {
    Phase phase{std::move(name), start_ns, end_ns, accountant_.between(start_ns, end_ns)};
    phase.bound = bound_of(phase.account);
    phase.launches = std::ranges::count_if(std::span(events_.works).subspan(first, end - first), &Work::is_kernel);
    return phase;
  }

  void add_phase(std::string name, uint32_t end, uint64_t end_ns) {
    end_ns = std::max(end_ns, now_ns_);
    if (end > next_ || end_ns > now_ns_)
      program_.phases.push_back(phase_of(std::move(name), now_ns_, end_ns, next_, end));
    std::tie(next_, now_ns_) = std::pair(end, end_ns);
  }

  void add_until(uint32_t end, const char* name) {
    uint32_t first_tuned = end;
    uint32_t end_tuned = next_;
    for (uint32_t at = next_; at < end; ++at) {
      if (events_.is_autotuning(events_.works[at]))
        std::tie(first_tuned, end_tuned) = std::pair(std::min(first_tuned, at), at + 1);
    }
    if (first_tuned < end_tuned) {
      add_phase(name, first_tuned, starts_ns_[first_tuned]);
      add_phase("autotuning", end_tuned, starts_ns_[end_tuned]);
    }
    add_phase(name, end, starts_ns_[end]);
  }

  uint64_t time_of(uint32_t first, uint32_t end) const {
    return starts_ns_[end] - starts_ns_[first] - accountant_.own_between(starts_ns_[first], starts_ns_[end]);
  }

  void add_loop(Steps steps) {
    std::vector<uint64_t> times;
    for (size_t step = 0; step + 2 < steps.size(); ++step) times.push_back(time_of(steps[step], steps[step + 1]));
    const uint64_t step_ns = middle_of(times);
    add_until(steps.front(), program_.main_phase ? "other" : "start-up");
    while (steps.size() > 4 && time_of(steps[0], steps[1]) > slowness_of_warm_up * step_ns) steps.erase(steps.begin());
    add_phase("warm-up", steps.front(), starts_ns_[steps.front()]);
    add_phase("steady", steps.back(), std::min(ends_ns_[steps.back() - 1], starts_ns_[steps.back()]));
    Phase& phase = program_.phases.back();
    phase.step_ns = step_ns;
    for (const uint32_t first : std::span(steps).first(steps.size() - 1))
      phase.step_starts_ns.push_back(starts_ns_[first]);
    is_steady.resize(events_.works.size());
    std::fill(is_steady.begin() + steps.front(), is_steady.begin() + steps.back(), true);
    if (program_.main_phase && weight_of(*program_.steady()) > weight_of(phase)) return;
    program_.main_phase = program_.phases.size() - 1;
    main_steps = std::move(steps);
  }

  const Events& events_;
  const Accountant accountant_;
  profile::Program& program_;
  std::vector<uint64_t> starts_ns_;
  std::vector<uint64_t> ends_ns_;
  uint32_t next_ = 0;
  uint64_t now_ns_ = 0;
};

// Each kernel's time without what comes before the steps. Empty where that is most of the GPU's work, tuning aside.
std::map<std::string, uint64_t> steady_times(const Events& events, const std::vector<bool>& is_steady) {
  std::map<std::string, uint64_t> times;
  for (const profile::Kernel& kernel : events.profile.kernels) times[kernel.id] = kernel.estimated_total_ns();
  const size_t first_steady = std::ranges::find(is_steady, true) - is_steady.begin();
  int64_t lead_ns = 0;
  for (const auto& [id, ns] : times) lead_ns += static_cast<int64_t>(ns);
  for (size_t at = 0; at < is_steady.size(); ++at) {
    const Work& work = events.works[at];
    if (work.kernel == nullptr || (at >= first_steady && !events.is_autotuning(work))) continue;
    const uint64_t ns = std::min(work.ns(), times[work.kernel->id]);
    times[work.kernel->id] -= ns;
    lead_ns -= static_cast<int64_t>(ns) * (events.is_autotuning(work) ? 1 : 2);
  }
  return is_steady.empty() || lead_ns <= 0 ? decltype(times)() : times;
}

// All ranks leave a collective together, so the one that spends least time in it came last.
void add_ranks(const profile::Profile& profile, profile::Program& program) {
  std::map<std::string_view, bool> communicates;
  std::map<uint32_t, uint32_t> ranks;  // by process
  for (const profile::Kernel& kernel : profile.kernels) {
    communicates[kernel.id] = is_communication(kernel);
    for (const auto& [process, share] : kernel.measured.processes) {
      const auto is_its = [&share = share](const profile::RankShare& one) {
        return one.launches == share.launches && one.total_ns == share.total_ns;
      };
      if (std::ranges::count_if(kernel.measured.ranks, is_its) == 1)
        ranks[process] = std::ranges::find_if(kernel.measured.ranks, is_its)->rank;
    }
  }
  std::map<uint32_t, std::vector<const profile::Span*>> spans;
  for (const profile::Span& span : profile.timeline.spans) {
    if (span.is_kernel() && ranks.contains(span.process)) spans[ranks[span.process]].push_back(&span);
  }
  for (const auto& [rank, own] : spans) {
    const auto time_of = [&, &own = own](auto counts) {
      return covered_ns(own, 0, UINT64_MAX, [&](const profile::Span& one) {
        return counts(communicates[profile.timeline.names[one.name]]);
      });
    };
    const uint64_t talking_ns = time_of(std::identity());
    if (talking_ns != 0)
      program.ranks.push_back(
          {rank, talking_ns, talking_ns + time_of(std::logical_not()) - time_of([](bool) { return true; })});
  }
  if (program.ranks.size() < 2) return;
  const auto [least, most] = std::ranges::minmax(program.ranks, {}, &profile::RankTime::communication_ns);
  if (most.communication_ns > least.communication_ns / 10 * 11) program.awaited_rank = least.rank;
}

}  // namespace

void explain_program(profile::Profile& profile, const std::vector<std::string>& rules,
                     const profile::UserCode& user_code) {
  const auto busiest = busiest_process_and_device(profile.timeline);
  if (!busiest) return;
  const Events events(profile, user_code, busiest->first, busiest->second);
  if (events.has_unseen_work || events.works.empty()) return;
  profile::Program program{busiest->first, busiest->second};
  const PhaseFinder phases(events, program);
  if (const Phase* steady = program.steady(); steady != nullptr && !events.calls.empty()) {
    const auto steps_ns = static_cast<double>(steady->step_ns * steady->step_starts_ns.size());
    // A short trial of a long job is mostly start-up.
    double weights = 1;
    for (const Phase& phase : program.phases) weights += weight_of(phase);
    program.findings =
        find_program_faults(Replay(events, phases.main_steps), rules, steps_ns, weight_of(*steady) / weights);
  }
  add_ranks(profile, program);
  std::map<std::string, uint64_t> times = steady_times(events, phases.is_steady);
  const auto steady_time = [&](const profile::Kernel& kernel) { return times[kernel.id]; };
  program.ranks_kernels = !times.empty() && !std::ranges::is_sorted(profile.kernels, std::greater(), steady_time);
  if (program.ranks_kernels) std::ranges::stable_sort(profile.kernels, std::greater(), steady_time);
  profile.program = std::move(program);
}

}  // namespace warpsight::analysis
