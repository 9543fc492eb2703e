#include "analysis/program/replay.h"
#include "base/figures.h"

namespace warpsight::analysis {
namespace {

using profile::CallKind;

constexpr uint32_t most_works_played = 40'000;
constexpr size_t most_streams_followed = 8;
constexpr double usual_turnover_ns = 1500;
constexpr double longest_replayed_turnover_ns = 10'000;
constexpr double usual_latency_ns = 6000;
// A launch that took far longer than others found the queue full.
constexpr double most_cost_over_the_median = 4;
constexpr double queued_copy_cost_ns = 4000;
// On an H100. A graph also takes away what a framework does between the ops of a large step.
constexpr double graph_launch_ns = 10'000;
constexpr double graph_turnover_ns = 1000;
constexpr double longest_host_code_in_a_graph_ns = 1'000'000;
constexpr double works_of_a_large_step = 50;

double median_of(std::vector<double> all, double otherwise) {
  return all.empty() ? otherwise : middle_of(std::move(all));
}

double ns_from(uint64_t start_ns, uint64_t end_ns) {
  return static_cast<double>(static_cast<int64_t>(end_ns - start_ns));
}

}  // namespace

void Edit::add(const Edit& more) {
  for (const auto members :
       {&Edit::unblocked_calls, &Edit::removed_calls, &Edit::removed_host_code, &Edit::overlapped_works})
    (this->*members).insert((more.*members).begin(), (more.*members).end());
  work_ns.insert(more.work_ns.begin(), more.work_ns.end());
  as_graph |= more.as_graph;
}

Replay::Replay(const Events& all, const Steps& steps) : events(all), starts_(steps) {
  const auto end = std::max(std::ranges::upper_bound(steps, steps.front() + most_works_played) - 1, steps.begin() + 1);
  steps_ = static_cast<double>(end - steps.begin());
  // The calls between two steps go with the earlier.
  const auto call_of = [&](uint32_t work) -> uint32_t {
    return std::ranges::upper_bound(events.calls, work, {}, &HostCall::end_work) - events.calls.begin();
  };
  first_call_ = call_of(steps.front());
  end_call_ = call_of(*end);
  // What comes after the last step is no part of the loop.
  if (end + 1 == steps.end()) std::tie(end_call_, steps_) = std::pair(call_of(*std::prev(end)), steps_ - 1);
  if (first_call_ >= end_call_) {
    end_call_ = first_call_;
    return;
  }
  first_work_ = events.calls[first_call_].first_work;
  end_work_ = events.calls[end_call_ - 1].end_work;
  find_order();
  find_costs();
  std::vector<double> times;
  for (auto step = steps.begin(); step + 2 < steps.end(); ++step) {
    const uint64_t start_ns = events.works[*step].start_ns;
    const uint64_t end_ns = std::max(events.works[step[1]].start_ns, start_ns);
    times.push_back(ns_from(start_ns, end_ns - events.own_between(start_ns, end_ns)));
  }
  unexplained_ns_ = std::max(steps_ * median_of(times, 0) - total_ns({}), 0.0);
}

void Replay::find_order() {
  std::vector<std::vector<uint32_t>> streams;  // the latest used first
  const auto ended_by = [&](uint64_t ns) {
    Follows found;
    for (const std::vector<uint32_t>& stream :
         std::span(streams).first(std::min(streams.size(), most_streams_followed))) {
      const auto after =
          std::ranges::partition_point(stream, [&](uint32_t at) { return events.works[at].end_ns <= ns; });
      // A copy may have a kernel just before it.
      for (auto at = after - std::min<ptrdiff_t>(after - stream.begin(), 4); at != after; ++at) {
        std::optional<uint32_t>& latest = events.works[*at].crosses_bus() ? found.copy : found.kernel;
        if (!latest || events.works[*at].end_ns > events.works[*latest].end_ns) latest = *at;
      }
    }
    return found;
  };
  for (const uint32_t index : calls()) {
    const HostCall& call = events.calls[index];
    for (uint32_t at = call.first_work; at < call.end_work; ++at) {
      const Work& work = events.works[at];
      Follows& follows = follows_.emplace_back(ended_by(work.start_ns));
      auto own =
          std::ranges::find(streams, work.track, [&](auto& stream) { return events.works[stream.front()].track; });
      if (own == streams.end()) own = streams.emplace(streams.end());
      // A graph's branches run side by side.
      if (!own->empty() && events.works[own->back()].end_ns <= work.start_ns) follows.in_stream = own->back();
      if (work.to_device && !follows.in_stream) follows.kernel.reset();
      if (work.to_device && follows.kernel && events.works[*follows.kernel].track != work.track) follows.kernel.reset();
      own->push_back(at);
      std::rotate(streams.begin(), own, own + 1);
    }
    awaited_.push_back(call.blocks ? ended_by(call.end_ns) : Follows());
  }
}

void Replay::find_costs() {
  const auto ready_ns = [&](const Follows& follows) {
    uint64_t latest = 0;
    for (const std::optional<uint32_t> at : {follows.kernel, follows.copy})
      latest = std::max(latest, at ? events.works[*at].end_ns : 0);
    return latest;
  };
  std::map<CallKind, std::vector<double>> costs;
  std::map<CallKind, std::vector<double>> latencies;
  std::map<std::pair<uint32_t, uint32_t>, double> untouched_ns;
  for (const uint32_t index : calls()) {
    const HostCall& call = events.calls[index];
    costs[call.kind].push_back(ns_from(call.start_ns, call.end_ns));
    for (uint32_t at = call.first_work; at < call.end_work; ++at) {
      const Work& work = events.works[at];
      Follows& follows = follows_[at - first_work_];
      const double turnover_ns = ns_from(ready_ns(follows), work.start_ns);
      const bool was_ready = ready_ns(follows) > call.end_ns || at != call.first_work;
      follows.turnover_ns = was_ready && turnover_ns < longest_replayed_turnover_ns ? turnover_ns : usual_turnover_ns;
      // CUPTI's clock can jump, which hides what a work followed. Its wait for that must not pass for a latency.
      const bool follows_idleness = at == 0 || events.works[at - 1].end_ns < call.start_ns;
      if (ready_ns(follows) < call.start_ns && follows_idleness)
        latencies[call.kind].push_back(ns_from(
            call.start_ns, work.start_ns - events.own_between(call.start_ns, std::max(call.start_ns, work.start_ns))));
      if (work.kind != profile::Span::Kind::probed_kernel)
        untouched_ns[{work.name, work.origin.caller}] = static_cast<double>(work.ns());
      work_ns_.push_back(untouched_ns.try_emplace({work.name, work.origin.caller}, work.ns()).first->second);
    }
  }
  std::map<CallKind, std::pair<double, double>> usual;
  for (const auto& [kind, all] : costs)
    usual[kind] = {median_of(all, 0), std::max(median_of(latencies[kind], usual_latency_ns), 0.0)};
  for (const uint32_t index : calls()) {
    const HostCall& call = events.calls[index];
    auto [usual_ns, latency_ns] = usual[call.kind];
    const bool waits_for_own_copy = call.blocks && call.end_work > call.first_work && call.kind <= CallKind::memset;
    // What it cost after what it waited for. That is negative for a copy that returns while its last piece is under
    // way.
    uint64_t from_ns = std::clamp(ready_ns(awaited_[index - first_call_]), call.start_ns, call.end_ns);
    if (waits_for_own_copy) {
      const Work& copy = events.works[call.first_work];
      from_ns = copy.end_ns;
      latency_ns = std::max(
          ns_from(std::max(call.start_ns, ready_ns(follows_[call.first_work - first_work_])), copy.start_ns), 0.0);
    }
    const double cost_ns = ns_from(from_ns, call.end_ns) -
                           static_cast<double>(from_ns < call.end_ns ? events.own_between(from_ns, call.end_ns) : 0);
    cost_ns_.push_back(call.blocks || call.kind == CallKind::allocation
                           ? cost_ns
                           : std::min(cost_ns, most_cost_over_the_median * usual_ns));
    latency_ns_.push_back(latency_ns);
  }
}

// The launches between two things that a graph cannot hold become one.
double Replay::graph_cost_ns(uint32_t index, const Edit& edit, bool& is_in_graph) const {
  const HostCall& call = events.calls[index];
  const bool is_large = per_step(end_work_ - first_work_) >= works_of_a_large_step;
  const auto gap_ns = static_cast<double>(edit.removed_host_code.contains(index) ? 0 : call.gap_ns);
  const bool stays = call.follows_host_code && (!is_large || gap_ns > longest_host_code_in_a_graph_ns);
  const bool was_in_graph =
      std::exchange(is_in_graph, !call.blocks && (call.launches() || call.kind == CallKind::copy));
  if (stays || (!was_in_graph && !is_in_graph)) return gap_ns + (is_in_graph ? graph_launch_ns : 0);
  return was_in_graph ? 0 : std::min(gap_ns, graph_launch_ns) + graph_launch_ns;
}

double Replay::total_ns(const Edit& edit) const {
  std::vector<double> ends(work_ns_.size());
  double host = 0;
  double finish = 0;
  double bus = 0;  // when the overlapped copies are done
  bool is_in_graph = false;
  const auto end_of = [&](std::optional<uint32_t> at) { return at ? ends[*at - first_work_] : 0; };
  const auto ready = [&](const Follows& follows) {
    return std::max({end_of(follows.kernel), end_of(follows.copy), end_of(follows.in_stream)});
  };
  for (const uint32_t index : calls()) {
    const HostCall& call = events.calls[index];
    const auto changed = edit.work_ns.find(call.first_work);
    const bool is_gone = call.end_work == call.first_work + 1 && changed != edit.work_ns.end() && changed->second == 0;
    const bool keeps_gap = !edit.removed_host_code.contains(index) && (!is_gone || call.follows_host_code);
    host += edit.as_graph ? graph_cost_ns(index, edit, is_in_graph) : keeps_gap ? static_cast<double>(call.gap_ns) : 0;
    const bool is_overlapped = call.end_work > call.first_work && edit.overlapped_works.contains(call.first_work);
    const bool is_unblocked = is_overlapped || edit.unblocked_calls.contains(index);
    const double latency_ns = is_unblocked ? usual_latency_ns : latency_ns_[index - first_call_];
    for (uint32_t at = call.first_work; at < call.end_work; ++at) {
      const Follows& follows = follows_[at - first_work_];
      const auto own = edit.work_ns.find(at);
      const double ns = own != edit.work_ns.end() ? static_cast<double>(own->second) : work_ns_[at - first_work_];
      double& end = ends[at - first_work_] = ready(follows);
      if (edit.overlapped_works.contains(at)) bus += ns;
      if (ns == 0 || edit.overlapped_works.contains(at)) continue;
      const double turnover_ns = edit.as_graph ? std::min(follows.turnover_ns, graph_turnover_ns) : follows.turnover_ns;
      end = ns + (call.blocks && !is_unblocked ? std::max(end, host) + latency_ns
                                               : std::max(end + turnover_ns, host + latency_ns));
      finish = std::max(finish, end);
    }
    const double cost_ns = cost_ns_[index - first_call_];
    if (is_gone || is_in_graph || edit.removed_calls.contains(index)) continue;
    if (!call.blocks) {
      host += cost_ns;
    } else if (is_unblocked) {
      host += call.kind == CallKind::wait ? 0 : queued_copy_cost_ns;
    } else if (call.end_work > call.first_work && call.kind <= CallKind::memset) {
      host = std::max(ends[call.first_work - first_work_] + cost_ns, host + queued_copy_cost_ns);
    } else {
      host = std::max(host, ready(awaited_[index - first_call_])) + cost_ns;
    }
  }
  return std::max({host, finish, bus});
}

double Replay::speedup(const Edit& edit, const Edit& already) const {
  Edit both = already;
  both.add(edit);
  return (total_ns(already) + unexplained_ns_ + 1) / (total_ns(both) + unexplained_ns_ + 1);
}

}  // namespace warpsight::analysis
