// Times within a launch are stored from the launch's start, which halves the size of the largest tables.
#include "profile/store_timelines.h"

namespace warpsight::profile {
namespace {

constexpr const char* timeline_schema = R"(
CREATE TABLE span_names(name INTEGER PRIMARY KEY, text TEXT);
CREATE TABLE spans(kind INTEGER, process INTEGER, device INTEGER, track INTEGER, name INTEGER, start_ns INTEGER,
                   duration_ns INTEGER, bytes INTEGER);
CREATE TABLE device_marks(shift_ns INTEGER, file BLOB);
CREATE TABLE marks(kernel INTEGER, mark INTEGER, label TEXT, "offset" INTEGER, PRIMARY KEY(kernel, mark));
CREATE TABLE timelines(timeline INTEGER PRIMARY KEY, kernel INTEGER, process INTEGER, device INTEGER, stream INTEGER,
                       multiprocessors INTEGER, grid_x INTEGER, grid_y INTEGER, grid_z INTEGER, block_x INTEGER,
                       block_y INTEGER, block_z INTEGER, start_ns INTEGER, end_ns INTEGER, warps_launched INTEGER,
                       dropped_passes INTEGER, waves REAL, tail REAL, idle REAL, imbalance REAL,
                       achieved_occupancy REAL, median_block_ns INTEGER, slowest_block_ns INTEGER,
                       slowest_block INTEGER);
CREATE TABLE sms(timeline INTEGER, sm INTEGER, blocks INTEGER, warps INTEGER, start_ns INTEGER, end_ns INTEGER,
                 busy_ns INTEGER, clock_khz INTEGER);
CREATE TABLE warps(timeline INTEGER, block INTEGER, number INTEGER, sm INTEGER, slot INTEGER, start_ns INTEGER,
                   end_ns INTEGER);
CREATE TABLE passes(timeline INTEGER, warp INTEGER, mark INTEGER, time_ns INTEGER);
)";

// In the order of the table's columns, for both writing and reading.
auto columns_of(auto& launch) {
  auto& [waves, tail, idle, imbalance, achieved_occupancy] = launch.spread;
  return std::tie(launch.process, launch.device, launch.stream, launch.multiprocessors, launch.grid[0], launch.grid[1],
                  launch.grid[2], launch.block[0], launch.block[1], launch.block[2], launch.start_ns, launch.end_ns,
                  launch.warps_launched, launch.dropped_passes, waves, tail, idle, imbalance, achieved_occupancy,
                  launch.median_block_ns, launch.slowest_block_ns, launch.slowest_block);
}

void write_spans(Database& database, const Timeline& timeline) {
  Statement names = database.prepare_insert("span_names");
  for (size_t index = 0; const std::string& name : timeline.names) names.run(index++, name);
  Statement spans = database.prepare_insert("spans");
  for (const Span& span : timeline.spans) {
    spans.run(static_cast<int>(span.kind), span.process, span.device, span.track, span.name, span.start_ns,
              span.end_ns - span.start_ns, span.bytes);
  }
  Statement files = database.prepare_insert("device_marks");
  for (const DeviceMarks& marks : timeline.device_marks) files.run(marks.shift_ns, as_bytes(marks.file));
}

void write_warps(Database& database, size_t index, const WarpTimeline& launch) {
  const uint64_t origin = launch.start_ns;
  Statement sms = database.prepare_insert("sms");
  for (const SmUse& use : launch.sms)
    sms.run(index, use.sm, use.blocks, use.warps, use.start_ns - origin, use.end_ns - origin, use.busy_ns,
            use.clock_khz);
  Statement warps = database.prepare_insert("warps");
  for (const Warp& warp : launch.warps)
    warps.run(index, warp.block, warp.number, warp.sm, warp.slot, warp.start_ns - origin, warp.end_ns - origin);
  Statement passes = database.prepare_insert("passes");
  for (const MarkPass& pass : launch.passes) passes.run(index, pass.warp, pass.mark, pass.time_ns - origin);
}

Statement all_rows(Database& database, std::string_view table) {
  return database.prepare(fmt::format("SELECT * FROM {} ORDER BY rowid", table));
}

void read_spans(Database& database, Timeline& timeline) {
  size_t index = 0;
  std::string text;
  for (Statement rows = all_rows(database, "span_names"); rows.next(index, text);) {
    require(index == timeline.names.size(), "span_names");
    timeline.names.push_back(text);
  }
  Span span;
  uint64_t kind = 0;
  uint64_t duration_ns = 0;
  for (Statement rows = all_rows(database, "spans");
       rows.next(kind, span.process, span.device, span.track, span.name, span.start_ns, duration_ns, span.bytes);) {
    require(kind <= static_cast<uint64_t>(Span::Kind::memset) && span.name < timeline.names.size(), "spans");
    span.kind = static_cast<Span::Kind>(kind);
    span.end_ns = span.start_ns + duration_ns;
    timeline.spans.push_back(span);
  }
  DeviceMarks marks;
  for (Statement rows = all_rows(database, "device_marks"); rows.next(marks.shift_ns, marks.file);)
    timeline.device_marks.push_back(marks);
}

class WarpReader {
 public:
  WarpReader(Database& database, std::vector<Kernel>& kernels) : database_(database), kernels_(kernels) {}

  void read() {
    read_launches();
    SmUse use;
    for (Statement rows = all_rows(database_, "sms");
         rows.next(index_, use.sm, use.blocks, use.warps, use.start_ns, use.end_ns, use.busy_ns, use.clock_khz);)
      add_interval(launch_of("sms"), &WarpTimeline::sms, use);
    Warp warp;
    for (Statement rows = all_rows(database_, "warps");
         rows.next(index_, warp.block, warp.number, warp.sm, warp.slot, warp.start_ns, warp.end_ns);)
      add_interval(launch_of("warps"), &WarpTimeline::warps, warp);
    MarkPass pass;
    for (Statement rows = all_rows(database_, "passes"); rows.next(index_, pass.warp, pass.mark, pass.time_ns);) {
      WarpTimeline& launch = launch_of("passes");
      require(pass.warp < launch.warps.size() && pass.mark < kernels_[homes_[index_].first].measured.marks.size(),
              "passes");
      launch.passes.emplace_back(pass).time_ns += launch.start_ns;
    }
    for (Kernel& kernel : kernels_) {
      if (!kernel.measured.timelines.empty() && kernel.measured.timelines.front().is_whole())
        kernel.measured.spread = kernel.measured.timelines.front().spread;
    }
  }

 private:
  template <class Interval>
  static void add_interval(WarpTimeline& launch, std::vector<Interval> WarpTimeline::* list, Interval interval) {
    interval.start_ns += launch.start_ns;
    interval.end_ns += launch.start_ns;
    (launch.*list).push_back(interval);
  }

  WarpTimeline& launch_of(std::string_view table) {
    require(index_ < homes_.size(), table);
    return kernels_[homes_[index_].first].measured.timelines[homes_[index_].second];
  }

  void read_launches() {
    size_t kernel = 0;
    Mark mark;
    for (Statement rows = all_rows(database_, "marks"); rows.next(kernel, index_, mark.label, mark.offset);) {
      require(kernel < kernels_.size() && index_ == kernels_[kernel].measured.marks.size(), "marks");
      kernels_[kernel].measured.marks.push_back(mark);
    }
    WarpTimeline launch;
    for (Statement rows = all_rows(database_, "timelines");
         std::apply([&](auto&... columns) { return rows.next(index_, kernel, columns...); }, columns_of(launch));) {
      require(kernel < kernels_.size() && index_ == homes_.size(), "timelines");
      homes_.emplace_back(kernel, kernels_[kernel].measured.timelines.size());
      kernels_[kernel].measured.timelines.push_back(launch);
    }
  }

  Database& database_;
  std::vector<Kernel>& kernels_;
  std::vector<std::pair<size_t, size_t>> homes_;  // of each timeline: its kernel, and its place there
  size_t index_ = 0;                              // of the row at hand
};

}  // namespace

void write_timelines(Database& database, const Profile& profile) {
  database.execute(timeline_schema);
  write_spans(database, profile.timeline);
  Statement marks = database.prepare_insert("marks");
  Statement timelines = database.prepare_insert("timelines");
  for (size_t kernel = 0, index = 0; kernel < profile.kernels.size(); ++kernel) {
    for (size_t number = 0; const Mark& mark : profile.kernels[kernel].measured.marks)
      marks.run(kernel, number++, mark.label, mark.offset);
    for (const WarpTimeline& launch : profile.kernels[kernel].measured.timelines) {
      std::apply([&](const auto&... columns) { timelines.run(index, kernel, columns...); }, columns_of(launch));
      write_warps(database, index++, launch);
    }
  }
}

void read_timelines(Database& database, Profile& profile) {
  read_spans(database, profile.timeline);
  WarpReader(database, profile.kernels).read();
}

}  // namespace warpsight::profile
