#include "collect/agent/cuda/launch_log.h"

#include <algorithm>
#include <thread>

#include "collect/agent/common/ranges.h"

namespace warpsight::agent {
namespace {

// How many records a replay will give is not always known, so the latest are kept. Far fewer can be under way.
constexpr size_t replays_kept = 1 << 15;
constexpr size_t most_nests = 100'000;
constexpr size_t own_copies_kept = 1 << 16;
constexpr uint64_t not_yet = ~uint64_t{0};

std::array<uint32_t, 3> sizes(int32_t x, int32_t y, int32_t z) {
  return {static_cast<uint32_t>(x), static_cast<uint32_t>(y), static_cast<uint32_t>(z)};
}

Shape shape_in(const CUpti_ActivityKernel9& record) {
  return {sizes(record.gridX, record.gridY, record.gridZ), sizes(record.blockX, record.blockY, record.blockZ),
          static_cast<uint32_t>(record.dynamicSharedMemory)};
}

}  // namespace

LaunchLog::LaunchLog(Link& link, const Cupti& cupti, Functions& functions, TwinSupply& supply,
                     const wire::Settings& settings)
    : link_(link),
      cupti_(cupti),
      functions_(functions),
      supply_(supply),
      with_spans_(settings.spans),
      spans_from_ns_(settings.window.is_open_from_the_start() ? 0 : not_yet) {}

uint32_t LaunchLog::current_nest() {
  static thread_local uint64_t generation = 0;
  static thread_local uint32_t nest = 0;
  if (const uint64_t now = Ranges::get().generation(); std::exchange(generation, now) == now) return nest;
  std::vector<std::string> names = Ranges::get().enclosing();
  const std::lock_guard hold(mutex_);
  if (const auto known = nests_.find(names); known != nests_.end()) return nest = known->second;
  if (names.empty() || nests_.size() == most_nests) return nest = 0;
  nest = nests_.size() + 1;
  nests_[names] = nest;
  link_.send(wire::RangeNest{nest, std::move(names)});
  if (nest == most_nests)
    link_.send(
        wire::Trouble{"many-ranges", "launches in more than 100,000 different nests of NVTX ranges have no label"});
  return nest;
}

LaunchLog::Announcement LaunchLog::describe_call(uint32_t function, Handling handling) {
  if (!handling.in_window) return {function, std::move(handling)};
  if (spans_from_ns_ == not_yet) spans_from_ns_ = wire::time_of_day_ns();
  const uint32_t nest = current_nest();
  return nest == 0 ? Announcement{function, std::move(handling)}
                   : Announcement{function, std::move(handling), nest, thread_id(), wire::time_of_day_ns()};
}

void LaunchLog::announce(uint32_t correlation, uint32_t function, Handling handling) {
  Announcement announcement = describe_call(function, std::move(handling));
  const std::lock_guard hold(announcing_);
  unfiled_.emplace_back(correlation, std::move(announcement));
}

// Under `mutex_`.
void LaunchLog::file_announcements() {
  std::unique_lock hold(announcing_);
  unfiled_.swap(being_filed_);
  hold.unlock();
  for (auto& entry : being_filed_) announced_.insert(announced_.end(), std::move(entry));
  being_filed_.clear();
}

void LaunchLog::announce_replay(uint32_t correlation, std::shared_ptr<const GraphKernels> kernels,
                                std::shared_ptr<const CapturedCallers> callers, std::shared_ptr<GraphSample> sample,
                                Handling handling) {
  const Announcement common = describe_call(0, std::move(handling));
  const size_t launches = kernels ? kernels->launches : 0;
  const std::lock_guard hold(mutex_);
  if (replays_.size() == replays_kept) replays_.erase(replays_.begin());
  replays_[correlation] = {common, std::move(kernels), launches, {}, std::move(callers), {}, std::move(sample)};
}

void LaunchLog::withdraw(uint32_t correlation) {
  const std::lock_guard hold(mutex_);
  file_announcements();
  const auto [first, end] = announced_.equal_range(correlation);
  if (first != end) announced_.erase(std::prev(end));
  replays_.erase(correlation);
}

void LaunchLog::hold_back(uint32_t correlation) {
  const std::lock_guard hold(mutex_);
  held_back_[correlation];
}

bool LaunchLog::keep_if_held_back(const CUpti_ActivityKernel9& record) {
  const std::lock_guard hold(mutex_);
  const auto held = held_back_.find(record.correlationId);
  // One call of the runtime can make several launches, and those before this one have been announced.
  if (held == held_back_.end() || announced_.contains(record.correlationId)) return false;
  held->second = record;
  return true;
}

void LaunchLog::let_go(uint32_t correlation) {
  const std::lock_guard until_sent(taking_);
  std::unique_lock hold(mutex_);
  file_announcements();
  const std::optional<CUpti_ActivityKernel9> record = held_back_[correlation];
  held_back_.erase(correlation);
  hold.unlock();
  if (!record) return;
  wire::Launches launches;
  take_launch(*record, launches);
  if (!launches.launches.empty()) link_.send(std::move(launches));
}

size_t LaunchLog::outstanding() {
  const std::lock_guard hold(mutex_);
  file_announcements();
  size_t launches = std::ranges::count_if(announced_, [](auto& entry) { return entry.second.handling.in_window; });
  for (const auto& [correlation, replay] : replays_)
    launches += replay.common.handling.in_window ? replay.outstanding : 0;
  return launches;
}

bool LaunchLog::wait_until_idle(std::chrono::milliseconds patience, CUcontext context) {
  const auto matters = [&](const Announcement& one) { return context == nullptr || one.handling.context == context; };
  for (const auto deadline = std::chrono::steady_clock::now() + patience;;
       std::this_thread::sleep_for(std::chrono::microseconds(200))) {
    cupti_.flush_activity(0);
    const std::scoped_lock hold(taking_, mutex_);
    file_announcements();
    if (std::ranges::none_of(announced_, [&](auto& launch) { return matters(launch.second); }) &&
        std::ranges::none_of(
            replays_, [&](auto& replay) { return replay.second.outstanding != 0 && matters(replay.second.common); }))
      return true;
    if (std::chrono::steady_clock::now() >= deadline) return false;
  }
}

bool LaunchLog::has_polling_launch(CUcontext context) {
  const std::lock_guard hold(mutex_);
  return std::ranges::any_of(announced_, [&](auto& launch) {
    const Handling& handling = launch.second.handling;
    return (handling.polls || (handling.schedule && handling.schedule->polls)) && handling.context == context;
  });
}

uint32_t LaunchLog::unannounced(const std::string& name, const std::string& why_not_probed) {
  const auto [entry, is_new] = unannounced_.try_emplace({name, why_not_probed});
  if (is_new) {
    entry->second = functions_.new_id();
    link_.send(wire::UnannouncedFunction{entry->second, name, why_not_probed});
  }
  return entry->second;
}

LaunchLog::Announcement LaunchLog::announcement_for(const CUpti_ActivityKernel9& record) {
  const std::lock_guard hold(mutex_);
  if (const auto found = announced_.lower_bound(record.correlationId);
      found != announced_.end() && found->first == record.correlationId)
    return std::move(announced_.extract(found).mapped());
  const std::string name = record.name != nullptr ? record.name : "";
  const auto replay = replays_.find(record.correlationId);
  if (replay == replays_.end())
    return {unannounced(name, "it was launched from the GPU, and such launches are timed only")};
  Replay& found = replay->second;
  Announcement launch = announcement_in(found, name, shape_in(record));
  if (found.sample) {
    const Handling& handling = launch.handling;
    const uint32_t caller = handling.origin.caller;
    found.parts.kernels.push_back({record, launch.function, caller != found.common.handling.origin.caller ? caller : 0,
                                   handling.series, handling.schedule});
    if (found.parts.kernels.size() == found.kernels->launches) complete_replays_.push_back(replay->first);
  }
  return launch;
}

LaunchLog::Announcement LaunchLog::announcement_in(Replay& replay, const std::string& name, const Shape& shape) {
  auto& [common, kernels, outstanding, seen, callers, callers_used, sample, parts] = replay;
  if (outstanding != 0) --outstanding;
  Announcement launch = common;
  if (!launch.handling.in_window) return launch;
  if (callers) {
    if (const auto alike = callers->find({name, shape}); alike != callers->end())
      launch.handling.origin.caller =
          alike->second[alike->second.size() == 1 ? 0 : callers_used[&alike->second]++ % alike->second.size()];
    if (outstanding == 0) callers_used.clear();
  }
  if (!kernels) {
    launch.function = unannounced(name, "");
    return launch;
  }
  const auto known = kernels->by_record.find({name, shape});
  GraphKernels::Kernel kernel;
  if (known != kernels->by_record.end()) {
    const GraphKernels::Nodes& nodes = known->second;
    kernel = nodes[nodes.size() == 1 ? 0 : seen[&nodes]++ % nodes.size()];
  }
  if (outstanding == 0) seen.clear();
  uint32_t function = kernel.function;
  if (function == GraphKernels::untouched) function = unannounced(name, kernels->why_not_probed);
  if (function == GraphKernels::ambiguous)
    function = unannounced(name, "its CUDA graph has different kernels of one name and shape");
  launch.function = function;
  launch.handling.probed = common.handling.probed && kernel.has_twin;
  launch.handling.kind.reading = kernel.reading;
  if (function == kernel.function) {
    launch.handling.series = std::move(kernel.series);
    launch.handling.schedule = std::move(kernel.schedule);
  }
  return launch;
}

void LaunchLog::take_launch(const CUpti_ActivityKernel9& record, wire::Launches& batch) {
  log_launch(record, announcement_for(record), batch);
}

void LaunchLog::log_launch(const CUpti_ActivityKernel9& record, const Announcement& announcement,
                           wire::Launches& batch) {
  const Shape shape = shape_in(record);
  const auto& [function, handling, nest, thread, called_ns] = announcement;
  const wire::Launch launch{function,
                            record.deviceId,
                            handling.probed,
                            handling.replayed ? 0 : record.start,
                            handling.replayed ? 0 : record.end,
                            shape.grid,
                            shape.block,
                            static_cast<uint32_t>(record.staticSharedMemory),
                            shape.dynamic_shared_bytes,
                            record.registersPerThread,
                            nest};
  if (!handling.in_window && function == 0) last_own_launch_ = launch;
  if (!handling.in_window) return;
  batch.launches.push_back(launch);
  batch.details.push_back({record.streamId, handling.sampled && !handling.probed, thread, called_ns});
  batch.origins.emplace_back(handling.origin).call = record.correlationId;
  wire::LaunchKind& kind = batch.kinds.emplace_back(handling.kind);
  kind.series = handling.series ? handling.series->id : 0;
  kind.carveout_bytes = record.sharedMemoryExecuted;
  if (handling.replayed || record.start == 0 || record.end <= record.start) return;
  const uint64_t ns = record.end - record.start;
  supply_.add_gpu_time(ns);
  const std::array cluster = {record.clusterX, record.clusterY, record.clusterZ};
  if (handling.schedule &&
      handling.schedule->on_timed(handling.series, {ns, handling.probed, handling.sampled, cluster}) &&
      handling.series->has_arguments && functions_.probing() == wire::Probing::sparing)
    link_.send(wire::SeriesSeen{function, kind.series, shape, cluster, handling.series->arguments});
}

// A copy between GPUs has a record of its own kind, which starts alike.
void LaunchLog::take_copy(const CUpti_Activity& any, wire::Spans& batch) {
  wire::Copy copy;
  profile::Origin origin;
  if (any.kind == CUPTI_ACTIVITY_KIND_MEMSET) {
    const auto& record = reinterpret_cast<const CUpti_ActivityMemset4&>(any);
    copy = {record.deviceId, record.streamId, wire::Copy::memset, record.bytes, record.start, record.end};
    origin.call = record.correlationId;
  } else {
    const auto& record = reinterpret_cast<const CUpti_ActivityMemcpy5&>(any);
    copy = {record.deviceId, record.streamId, record.copyKind, record.bytes, record.start, record.end};
    origin.call = any.kind == CUPTI_ACTIVITY_KIND_MEMCPY
                      ? record.correlationId
                      : reinterpret_cast<const CUpti_ActivityMemcpyPtoP4&>(any).correlationId;
    origin.is_pageable =
        record.srcKind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE || record.dstKind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
  }
  const std::lock_guard hold(mutex_);
  if (const auto replay = replays_.find(origin.call); replay != replays_.end() && replay->second.sample)
    replay->second.parts.copies.emplace_back(copy, origin);
  log_copy(copy, origin, batch);
}

// Under `mutex_`.
void LaunchLog::log_copy(const wire::Copy& copy, const profile::Origin& origin, wire::Spans& batch) {
  if (copy.start_ns == 0 || copy.end_ns < std::max<uint64_t>(copy.start_ns, spans_from_ns_) ||
      own_copies_.contains(origin.call))
    return;
  if (copies_sent_ == wire::most_spans) {
    ++batch.dropped;
    return;
  }
  ++copies_sent_;
  batch.copies.push_back(copy);
  batch.origins.push_back(origin);
}

void LaunchLog::learn_from_replays() {
  const std::lock_guard hold(mutex_);
  for (const uint32_t correlation : std::exchange(complete_replays_, {})) {
    const auto replay = replays_.find(correlation);
    if (replay == replays_.end()) continue;
    const std::shared_ptr<GraphSample> sample = std::exchange(replay->second.sample, nullptr);
    GraphSample::Parts parts = std::exchange(replay->second.parts, {});
    std::vector<Interval> times;
    times.reserve(parts.kernels.size() + parts.copies.size());
    for (const GraphSample::Kernel& kernel : parts.kernels) times.push_back({kernel.record.start, kernel.record.end});
    for (const auto& [copy, origin] : parts.copies) times.push_back({copy.start_ns, copy.end_ns});
    if (std::ranges::any_of(times, [](Interval part) { return part.start_ns == 0 || part.end_ns < part.start_ns; }))
      continue;
    if (sample->pattern.learn(times)) sample->parts = std::move(parts);
  }
}

void LaunchLog::take_whole_replay(const CUpti_ActivityGraphTrace& record, wire::Launches& launches,
                                  wire::Spans& copies) {
  std::unique_lock hold(mutex_);
  const auto found = replays_.find(record.correlationId);
  if (found == replays_.end()) return;
  const Replay replay = std::move(replays_.extract(found).mapped());
  hold.unlock();
  if (!replay.sample || replay.sample->parts.kernels.empty())
    return link_.send(
        wire::Trouble{"dropped-records", "CUPTI gave no records for the kernels in a replay of a CUDA graph"});
  if (!std::exchange(has_divided_a_replay_, true))
    link_.send(
        wire::Remark{"graphs-timed-whole",
                     "once the replays of a CUDA graph were alike, most were timed as a whole, and their kernels' "
                     "times taken from the rest; --collect time times every kernel"});
  const GraphSample::Parts& parts = replay.sample->parts;
  const bool has_time = record.start != 0 && record.end > record.start;
  const std::vector<Interval> times = has_time ? replay.sample->pattern.divide({record.start, record.end})
                                               : std::vector<Interval>(parts.kernels.size() + parts.copies.size());
  auto time = times.begin();
  for (const GraphSample::Kernel& kernel : parts.kernels) {
    CUpti_ActivityKernel9 part = kernel.record;
    part.correlationId = record.correlationId;
    part.start = time->start_ns;
    part.end = time++->end_ns;
    Announcement launch = replay.common;
    launch.function = kernel.function;
    launch.handling.series = kernel.series;
    launch.handling.schedule = kernel.schedule;
    if (kernel.captured_caller != 0) launch.handling.origin.caller = kernel.captured_caller;
    log_launch(part, launch, launches);
  }
  hold.lock();
  for (auto [copy, origin] : parts.copies) {
    origin.call = record.correlationId;
    copy.start_ns = time->start_ns;
    copy.end_ns = time++->end_ns;
    log_copy(copy, origin, copies);
  }
}

wire::Launch LaunchLog::last_own_launch() {
  const std::lock_guard hold(taking_);
  return last_own_launch_;
}

void LaunchLog::ignore_copy(uint32_t correlation) {
  const std::lock_guard hold(mutex_);
  if (own_copies_.size() == own_copies_kept) own_copies_.erase(own_copies_.begin());
  own_copies_.insert(correlation);
}

void LaunchLog::ship_ranges(bool is_the_end) {
  if (!with_spans_) return;
  wire::Spans batch;
  for (wire::HostRange& range : Ranges::get().take_ended(batch.dropped, is_the_end)) {
    if (range.end_ns < spans_from_ns_) continue;
    if (ranges_sent_++ < wire::most_spans) {
      batch.ranges.push_back(std::move(range));
    } else {
      ++batch.dropped;
    }
  }
  if (!batch.ranges.empty() || batch.dropped != 0) link_.send(std::move(batch));
}

void LaunchLog::take_records(CUcontext context, uint32_t stream, uint8_t* buffer, size_t size) {
  const std::lock_guard until_sent(taking_);
  {
    const std::lock_guard hold(mutex_);
    file_announcements();
  }
  wire::Launches launches;
  wire::Spans copies;
  // Later versions of the records only add fields at their ends.
  for (CUpti_Activity* any = nullptr; cupti_.next_record(buffer, size, &any) == CUPTI_SUCCESS;) {
    const auto& launch = *reinterpret_cast<const CUpti_ActivityKernel9*>(any);
    if (any->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && !keep_if_held_back(launch)) take_launch(launch, launches);
    if (any->kind == CUPTI_ACTIVITY_KIND_MEMCPY || any->kind == CUPTI_ACTIVITY_KIND_MEMCPY2 ||
        any->kind == CUPTI_ACTIVITY_KIND_MEMSET)
      take_copy(*any, copies);
    if (any->kind == CUPTI_ACTIVITY_KIND_GRAPH_TRACE) {
      learn_from_replays();
      take_whole_replay(*reinterpret_cast<const CUpti_ActivityGraphTrace*>(any), launches, copies);
    }
  }
  learn_from_replays();
  if (!launches.launches.empty()) link_.send(std::move(launches));
  if (!copies.copies.empty() || copies.dropped != 0) link_.send(std::move(copies));
  size_t dropped = 0;
  if (cupti_.dropped_records(context, stream, &dropped) == CUPTI_SUCCESS && dropped != 0) {
    link_.send(wire::Trouble{"dropped-records", "CUPTI dropped the records of some launches"});
  }
}

}  // namespace warpsight::agent
