#include "collect/session/timelines.h"

#include <warpsight/detail/mark_data.h>

#include <numeric>

#include <unordered_map>
#include "base/text.h"
#include "collect/measure/warps/warps.h"

namespace warpsight::session {
namespace {

using profile::Span;

constexpr uint64_t most_bytes_of_device_marks = uint64_t{512} << 20;

std::string copy_name(uint8_t kind) {
  if (kind == wire::Copy::memset) return "memset";
  // By CUpti_ActivityMemcpyKind, in which an array is device memory.
  constexpr std::array directions = {"",           " to device", " to host",          " to device",
                                     " to host",   " on device", " on device",        " on device",
                                     " on device", " on host",   " to another device"};
  return fmt::format("copy{}", kind < directions.size() ? directions.at(kind) : "");
}

profile::Collection describe_timelines(const profile::Kernel& kernel) {
  uint64_t launched = 0;
  uint64_t recorded = 0;
  uint64_t dropped_passes = 0;
  for (const profile::WarpTimeline& launch : kernel.measured.timelines) {
    launched += launch.warps_launched;
    recorded += launch.warps.size();
    dropped_passes += launch.dropped_passes;
  }
  if (launched == recorded && dropped_passes == 0) return {"exact", kernel.measured.timelines.size()};
  return {
      "sampled", kernel.measured.timelines.size(),
      fmt::format("dropped {} of {}{}; --timeline-mb gives more room", launched - recorded, counted(launched, "warp"),
                  dropped_passes == 0 ? "" : fmt::format(" and {} of marks", counted(dropped_passes, "pass")))};
}

// A later launch is the warmer.
void put_most_telling_first(profile::Kernel& kernel) {
  std::ranges::stable_sort(kernel.measured.timelines, {}, [&](const profile::WarpTimeline& launch) {
    const auto config = std::ranges::find_if(kernel.measured.configs, [&](const profile::Config& one) {
      return one.shape.grid == launch.grid && one.shape.block == launch.block;
    });
    return std::tuple(!launch.is_whole(), config - kernel.measured.configs.begin(), ~launch.start_ns);
  });
  if (kernel.measured.timelines.front().is_whole()) kernel.measured.spread = kernel.measured.timelines.front().spread;
}

}  // namespace

uint32_t TimelineBuilder::name_of(const std::string& text) {
  const auto [entry, is_new] = names_.try_emplace(text, names_.size());
  if (is_new) profile_.timeline.names.push_back(text);
  return entry->second;
}

void TimelineBuilder::add(const ProcessRecords& process, const std::map<uint32_t, profile::Kernel*>& kernels) {
  std::vector<Span>& spans = profile_.timeline.spans;
  std::unordered_map<uint32_t, uint32_t> callers_of_calls;
  const size_t first_call = profile_.timeline.calls.size();
  for (profile::Call call : process.calls) {
    call.process = process.id();
    call.caller = callers_.number_of(process, call.caller);
    if (call.kind != profile::CallKind::timed) callers_of_calls[call.number] = call.caller;
    profile_.timeline.calls.push_back(call);
  }
  std::ranges::stable_sort(std::span(profile_.timeline.calls).subspan(first_call), {}, &profile::Call::start_ns);
  for (const PlacedLaunch& launch : process.launches) {
    const auto kernel = kernels.find(launch.function);
    if (kernel == kernels.end()) continue;
    spans.push_back({launch.probed ? Span::Kind::probed_kernel : Span::Kind::kernel, process.id(), launch.device,
                     launch.detail.stream, name_of(kernel->second->id), launch.start_ns, launch.end_ns, 0,
                     launch.origin});
    spans.back().origin.caller = callers_.number_of(process, launch.origin.caller);
  }
  for (const auto& [copy, origin] : process.copies) {
    spans.push_back({copy.kind == wire::Copy::memset ? Span::Kind::memset : Span::Kind::copy, process.id(), copy.device,
                     copy.stream, name_of(copy_name(copy.kind)), copy.start_ns, copy.end_ns, copy.bytes, origin});
    if (origin.call != 0) spans.back().origin.caller = callers_of_calls[origin.call];
  }
  add_ranges(process);
  profile_.timeline.dropped_spans += process.dropped_spans;
  for (const auto& [id, kernel] : kernels) {
    add_warps(process, process.functions.at(id), *kernel);
    add_callers(process, process.functions.at(id), *kernel);
  }
}

void TimelineBuilder::add_callers(const ProcessRecords& process, const FunctionRecord& record,
                                  profile::Kernel& kernel) {
  std::map<uint32_t, profile::CallerShare> shares;
  for (const profile::CallerShare& share : kernel.measured.callers) shares[share.caller] = share;
  for (const profile::Config& config : kernel.measured.configs) {
    if (!record.shapes.contains(config.shape)) continue;
    for (const auto& [caller, tally] : record.shapes.at(config.shape).callers) {
      const uint32_t number = callers_.number_of(process, caller);
      if (number == 0) continue;
      profile::CallerShare& share = shares[number];
      share = {number, share.launches + tally.launches, share.total_ns + tally.estimated_ns(config.launches)};
    }
  }
  kernel.measured.callers.clear();
  for (const auto& [number, share] : shares) kernel.measured.callers.push_back(share);
}

void TimelineBuilder::add_ranges(const ProcessRecords& process) {
  std::vector<const PlacedLaunch*> by_call;
  for (const PlacedLaunch& launch : process.launches) {
    if (launch.detail.called_ns != 0) by_call.push_back(&launch);
  }
  const auto called_ns = [](const PlacedLaunch* launch) { return launch->detail.called_ns; };
  std::ranges::sort(by_call, {}, called_ns);
  for (const wire::HostRange& range : process.ranges) {
    const uint32_t name = name_of(range.name);
    profile_.timeline.spans.push_back(
        {Span::Kind::range, process.id(), 0, range.thread, name, range.start_ns, range.end_ns});
    std::map<std::pair<uint32_t, uint32_t>, Span> on_streams;
    for (auto next = std::ranges::lower_bound(by_call, range.start_ns, {}, called_ns);
         next != by_call.end() && called_ns(*next) <= range.end_ns; ++next) {
      const PlacedLaunch& launch = **next;
      if (range.thread != 0 && range.thread != launch.detail.thread) continue;
      const Span alone{Span::Kind::range_on_stream,
                       process.id(),
                       launch.device,
                       launch.detail.stream,
                       name,
                       launch.start_ns,
                       launch.end_ns};
      Span& span = on_streams.try_emplace({launch.device, launch.detail.stream}, alone).first->second;
      span.start_ns = std::min(span.start_ns, launch.start_ns);
      span.end_ns = std::max(span.end_ns, launch.end_ns);
    }
    for (const auto& [stream, span] : on_streams) profile_.timeline.spans.push_back(span);
  }
}

void TimelineBuilder::add_warps(const ProcessRecords& process, const FunctionRecord& record, profile::Kernel& kernel) {
  if (!record.why_not_probed.empty() && (record.is_for_timelines || !why_no_warps_.contains(kernel.id)))
    why_no_warps_[kernel.id] = record.why_not_probed;
  if (!record.probes || record.warp_records.empty()) return;
  kernel.measured.marks.clear();
  for (const wire::Mark& mark : record.probes->marks) kernel.measured.marks.push_back({mark.label, mark.offset});
  // A twin's launches never overlap, so they come in one order in both lists.
  std::vector<PlacedLaunch> launches = record.timeline_launches;
  std::ranges::stable_sort(launches, {}, &PlacedLaunch::start_ns);
  for (size_t index = 0; index < record.warp_records.size(); ++index) {
    const wire::WarpRecords& records = record.warp_records[index];
    PlacedLaunch timed = launches.empty() ? PlacedLaunch() : launches[std::min(index, launches.size() - 1)];
    if (launches.size() < record.warp_records.size()) timed.start_ns = timed.end_ns = 0;
    const auto found = process.devices.find(timed.device);
    const wire::Device gpu = found != process.devices.end() ? found->second : wire::Device();
    measure::WarpLimits limits{device::limits_of({gpu.sm}).value_or(device::Limits()).warps_per_sm};
    for (const profile::Config& config : kernel.measured.configs) {
      if (config.occupancy && config.shape == profile::Shape{records.grid, records.block, timed.dynamic_shared_bytes})
        limits.blocks_per_sm = config.occupancy->blocks_per_sm;
    }
    profile::WarpTimeline launch{process.id(), timed.device,  timed.detail.stream, gpu.multiprocessors,
                                 records.grid, records.block, timed.start_ns,      timed.end_ns};
    const int64_t shift_ns = measure::fold_warps(
        rewrite::read_times(records.memory, records.record_bytes, kernel.measured.marks.size()), limits, launch);
    if (launch.warps.empty()) {
      why_no_warps_[kernel.id] = "its probes recorded nothing";
      continue;
    }
    timer_shifts_[timed.device] = shift_ns;
    kernel.measured.timelines.push_back(std::move(launch));
  }
}

// Their times are of the GPU's timer, which the driver sets to the time of day but which drifts from it. So their
// first launch is put in the middle of the nearest kernel that is long enough to hold it.
void TimelineBuilder::add_device_marks(std::string file) {
  MarkData data;
  try {
    data = detail::decode_marks(file);
  } catch (const std::runtime_error& error) {
    return profile_.note_gap("bad-marks", fmt::format("some of the program's marks are left out: {}", error.what()));
  }
  if (data.warps.empty()) return;
  uint64_t end_ns = 0;
  for (const MarkedWarp& warp : data.warps)
    end_ns = warp.launch == data.warps.front().launch ? std::max(end_ns, warp.end_ns) : end_ns;
  const uint64_t start_ns = std::min(data.warps.front().start_ns, end_ns);
  const int64_t expected_ns = timer_shifts_[data.device];
  std::optional<int64_t> shift_ns;
  for (const Span& span : profile_.timeline.spans) {
    if (!span.is_kernel() || span.process != data.pid || span.end_ns - span.start_ns < (end_ns - start_ns) / 10 * 9)
      continue;
    const auto to_it =
        static_cast<int64_t>(std::midpoint(span.start_ns, span.end_ns) - std::midpoint(start_ns, end_ns));
    if (!shift_ns || std::abs(to_it - expected_ns) < std::abs(*shift_ns - expected_ns)) shift_ns = to_it;
  }
  profile_.timeline.device_marks.push_back({std::move(file), shift_ns.value_or(expected_ns)});
}

void TimelineBuilder::finish(bool with_warps, std::span<const std::string> marks) {
  std::ranges::stable_sort(profile_.timeline.spans, {},
                           [](const Span& span) { return std::pair(span.start_ns, ~span.end_ns); });
  if (!with_warps) return;
  std::set<std::string> placed;
  for (profile::Kernel& kernel : profile_.kernels) {
    for (const profile::Mark& mark : kernel.measured.marks) placed.insert(mark.label);
    if (kernel.measured.timelines.empty()) {
      const std::string& reason = why_no_warps_[kernel.id];
      kernel.measured.collected[warps_name] = {"skipped", 0, reason.empty() ? "no launch of it was recorded" : reason};
      continue;
    }
    put_most_telling_first(kernel);
    const profile::Collection& collection = kernel.measured.collected[warps_name] = describe_timelines(kernel);
    if (!collection.reason.empty())
      profile_.note_gap(
          "dropped-warps",
          "the memory for timelines was too small, so some warps or marks are missing; --timeline-mb gives more");
  }
  for (const std::string& label : marks) {
    if (placed.contains(label)) continue;
    profile_.note_gap("mark-not-found",
                      fmt::format("--mark {} is in no kernel that has a timeline{}", label,
                                  contains(label, ":") ? "; a line needs -lineinfo, and code of its own" : ""));
  }
}

std::vector<std::string> read_device_marks(const Path& folder, size_t& left_out) {
  std::set<Path> paths;
  std::error_code removed;
  for (const std::filesystem::directory_entry& entry : std::filesystem::directory_iterator(folder, removed)) {
    if (entry.path().extension() == detail::marks_extension && entry.is_regular_file(removed) &&
        entry.file_size(removed) != 0)
      paths.insert(entry.path());
  }
  std::vector<std::string> files;
  uint64_t bytes = 0;
  for (const Path& path : paths) {
    const MappedFile file(path);
    if (bytes + file.bytes().size() > most_bytes_of_device_marks) {
      ++left_out;
      continue;
    }
    bytes += files.emplace_back(as_text(file.bytes())).size();
  }
  return files;
}

}  // namespace warpsight::session
