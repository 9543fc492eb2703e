// Each process has a track for each thread's NVTX ranges, and one for each GPU. Under that are its streams, and
// then a track for each multiprocessor with one for each of its warp slots.
#include "formats/trace.h"

#include <warpsight/detail/mark_trace.h>

#include <numeric>

#include "base/error.h"
#include "formats/program.h"

namespace warpsight::formats {
namespace {

using detail::TraceWriter;
using profile::Span;

class TraceExport {
 public:
  TraceExport(const profile::Profile& profile, TraceWriter& trace) : profile_(profile), trace_(trace) {}

  void write_spans() {
    std::map<std::string_view, std::string_view> kernel_names;
    for (const profile::Kernel& kernel : profile_.kernels) kernel_names[kernel.id] = kernel.display_name;
    std::vector<Span> spans = profile_.timeline.spans;
    // Ranges on the host come first, and then the streams by number. A range goes before the one kernel that fills it.
    std::ranges::stable_sort(spans, {}, [](const Span& span) {
      return std::tuple(span.process, span.kind != Span::Kind::range, span.device, span.track, span.start_ns,
                        ~span.end_ns, span.kind != Span::Kind::range_on_stream);
    });
    for (const Span& span : spans) {
      std::string_view name = profile_.timeline.names[span.name];
      detail::TraceArguments arguments;
      if (span.is_kernel()) {
        const auto kernel = kernel_names.find(name);
        if (kernel == kernel_names.end()) continue;
        name = kernel->second;
      }
      if (span.kind == Span::Kind::probed_kernel) arguments.emplace_back("probed", 1);
      if (span.kind == Span::Kind::copy || span.kind == Span::Kind::memset) arguments.emplace_back("bytes", span.bytes);
      trace_.slice(track_of(span), name, span.start_ns, span.end_ns, arguments);
    }
    if (profile_.timeline.dropped_spans == 0 || spans.empty()) return;
    const Span& last = profile_.timeline.spans.back();
    trace_.instant(child(process(last.process), "dropped"), "later launches, copies and ranges were dropped",
                   last.end_ns, {{"count", profile_.timeline.dropped_spans}});
  }

  void write_host(const profile::UserCode& user_code) {
    const std::vector<std::string> origins = origins_in_words(profile_.timeline, user_code);
    for (const profile::Call& call : profile_.timeline.calls) {
      const char* row = call.kind == profile::CallKind::pause    ? "warpsight"
                        : call.kind == profile::CallKind::sample ? "Python"
                        : call.kind == profile::CallKind::timed  ? "timers"
                                                                 : "calls";
      trace_.slice(child(process(call.process), fmt::format("{}, thread {}", row, call.thread)),
                   profile::call_names.at(static_cast<size_t>(call.kind)) + origins[call.caller], call.start_ns,
                   call.end_ns);
    }
  }

  void write_program(const profile::Program& program) {
    for (const profile::Phase& phase : program.phases) {
      const Track track = child(gpu(program.process, program.device), "steps");
      trace_.slice(track, phase.name, phase.start_ns, phase.end_ns);
      for (size_t step = 0; step < phase.step_starts_ns.size(); ++step) {
        trace_.slice(track, "step", phase.step_starts_ns[step],
                     step + 1 < phase.step_starts_ns.size() ? phase.step_starts_ns[step + 1] : phase.end_ns,
                     {{"number", step + 1}});
      }
    }
    for (const auto& [start_ns, end_ns, cause, own_ns] : program.gaps) {
      if (cause != profile::IdleCause::queue && cause != profile::IdleCause::unknown)
        trace_.slice(child(gpu(program.process, program.device), "idle"),
                     profile::idle_cause_names.at(static_cast<size_t>(cause)), start_ns, end_ns);
    }
  }

  // All launches on one GPU share its tracks, whose slices must come in order.
  void write_warps() {
    std::vector<Launch> launches;
    for (const profile::Kernel& kernel : profile_.kernels) {
      for (const profile::WarpTimeline& timeline : kernel.measured.timelines) launches.emplace_back(&kernel, &timeline);
    }
    std::ranges::stable_sort(launches, {}, [](const Launch& launch) { return launch.second->start_ns; });
    std::set<SlotKey> slots;
    for (const auto& [kernel, timeline] : launches) {
      for (const profile::Warp& warp : timeline->warps) slots.insert(key_of(*timeline, warp));
    }
    for (const SlotKey& key : slots) {
      const auto& [id, device, sm, slot] = key;
      slots_[key] =
          child(child(child(gpu(id, device), "warps"), fmt::format("SM {}", sm)), fmt::format("slot {}", slot));
    }
    for (const auto& [kernel, timeline] : launches) write_launch(*kernel, *timeline);
  }

  void write_device_marks(const MarkData& data, int64_t shift_ns) {
    const std::string title = data.label.empty() ? "marks" : "marks: " + data.label;
    detail::write_marks(trace_, trace_.add_track(gpu(data.pid, data.device), title), data, shift_ns);
  }

 private:
  using Track = TraceWriter::Track;
  using Launch = std::pair<const profile::Kernel*, const profile::WarpTimeline*>;
  using SlotKey = std::array<uint32_t, 4>;

  static SlotKey key_of(const profile::WarpTimeline& timeline, const profile::Warp& warp) {
    return {timeline.process, timeline.device, warp.sm, warp.slot};
  }

  Track process(uint32_t id) {
    const auto [entry, is_new] = processes_.try_emplace(id);
    const std::vector<std::string> command = profile_.run ? profile_.run->command : std::vector<std::string>();
    if (is_new) entry->second = trace_.add_process(command.empty() ? "process" : command.front(), id);
    return entry->second;
  }

  Track child(Track parent, const std::string& name) {
    const auto [entry, is_new] = children_.try_emplace({parent, name});
    if (is_new) entry->second = trace_.add_track(parent, name);
    return entry->second;
  }

  Track gpu(uint32_t id, uint32_t device) { return child(process(id), fmt::format("GPU {}", device)); }

  Track track_of(const Span& span) {
    if (span.kind != Span::Kind::range)
      return child(gpu(span.process, span.device), fmt::format("stream {}", span.track));
    return child(process(span.process), span.track == 0 ? "NVTX" : fmt::format("NVTX, thread {}", span.track));
  }

  // From each mark to the next is a slice inside the warp's, named for the first.
  void write_launch(const profile::Kernel& kernel, const profile::WarpTimeline& timeline) {
    if (!timeline.is_whole() || timeline.dropped_passes != 0) {
      trace_.instant(
          child(gpu(timeline.process, timeline.device), "warps"), "dropped: the buffer was full", timeline.start_ns,
          {{"warps", timeline.warps_launched - timeline.warps.size()}, {"passes of marks", timeline.dropped_passes}});
    }
    std::vector<uint32_t> order(timeline.warps.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](uint32_t index) { return timeline.warps[index].start_ns; });
    detail::TraceArguments arguments;
    for (const uint32_t index : order) {
      const profile::Warp& warp = timeline.warps[index];
      const Track track = slots_.at(key_of(timeline, warp));
      arguments = {{"block", warp.block}, {"warp", warp.number}};
      trace_.slice(track, kernel.display_name, warp.start_ns, warp.end_ns, arguments);
      const auto passes = std::ranges::equal_range(timeline.passes, index, {}, &profile::MarkPass::warp);
      for (auto pass = passes.begin(); pass != passes.end(); ++pass) {
        const uint64_t end_ns = std::next(pass) != passes.end() ? std::next(pass)->time_ns : warp.end_ns;
        trace_.slice(track, kernel.measured.marks[pass->mark].label, pass->time_ns, end_ns);
      }
    }
  }

  const profile::Profile& profile_;
  TraceWriter& trace_;
  std::map<uint32_t, Track> processes_;
  std::map<std::pair<Track, std::string>, Track> children_;
  std::map<SlotKey, Track> slots_;
};

MarkData decoded(const profile::DeviceMarks& marks) {
  try {
    return detail::decode_marks(marks.file);
  } catch (const std::runtime_error& error) {
    throw Error("the profile's marks are corrupt: {}", error.what());
  }
}

}  // namespace

void write_trace(const profile::Profile& profile, const profile::UserCode& user_code, bool as_chrome,
                 const std::function<void(std::string_view)>& sink) {
  uint64_t origin_ns = ~uint64_t{0};
  for (const Span& span : profile.timeline.spans) origin_ns = std::min(origin_ns, span.start_ns);
  for (const profile::Kernel& kernel : profile.kernels) {
    for (const profile::WarpTimeline& timeline : kernel.measured.timelines) {
      for (const profile::SmUse& use : timeline.sms) origin_ns = std::min(origin_ns, use.start_ns);
    }
  }
  for (const profile::DeviceMarks& marks : profile.timeline.device_marks)
    origin_ns = std::min(origin_ns, detail::earliest_ns(decoded(marks)) + marks.shift_ns);
  for (const profile::Call& call : profile.timeline.calls) origin_ns = std::min(origin_ns, call.start_ns);
  if (origin_ns == ~uint64_t{0}) throw Error("this profile has no timeline; one from a newer 'warpsight profile' does");
  TraceWriter trace(as_chrome ? TraceFormat::chrome : TraceFormat::perfetto, sink, origin_ns);
  TraceExport contents(profile, trace);
  contents.write_host(user_code);
  contents.write_spans();
  if (profile.program) contents.write_program(*profile.program);
  contents.write_warps();
  for (const profile::DeviceMarks& marks : profile.timeline.device_marks)
    contents.write_device_marks(decoded(marks), marks.shift_ns);
  trace.finish();
}

}  // namespace warpsight::formats
