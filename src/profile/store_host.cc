#include "profile/store_host.h"

namespace warpsight::profile {
namespace {

constexpr const char* host_schema = R"(
CREATE TABLE sampling(period_cycles INTEGER);
CREATE TABLE frames(frame INTEGER PRIMARY KEY, file TEXT, line INTEGER, function TEXT);
CREATE TABLE callers(caller INTEGER PRIMARY KEY, framework TEXT, op TEXT, backward TEXT);
CREATE TABLE caller_frames(caller INTEGER, depth INTEGER, frame INTEGER, PRIMARY KEY(caller, depth)) WITHOUT ROWID;
CREATE TABLE kernel_callers(kernel INTEGER, caller INTEGER, launches INTEGER, total_ns INTEGER,
                            PRIMARY KEY(kernel, caller)) WITHOUT ROWID;
CREATE TABLE calls(kind INTEGER, process INTEGER, thread INTEGER, call INTEGER, caller INTEGER, own_ns INTEGER,
                   start_ns INTEGER, duration_ns INTEGER);
CREATE TABLE origins(span INTEGER PRIMARY KEY, call INTEGER, caller INTEGER, pageable INTEGER, pointers INTEGER,
                     handed_on INTEGER);
)";
// A row of `caller_frames` is a few bytes, and stands for a frame's text.
constexpr size_t most_bytes_of_frames = size_t{1} << 30;

void read_callers(Database& database, std::vector<Caller>& callers) {
  size_t index = 0;
  std::vector<binary::SourceFrame> frames;
  binary::SourceFrame frame;
  for (Statement rows = database.prepare("SELECT * FROM frames ORDER BY frame");
       rows.next(index, frame.file, frame.line, frame.function); frames.push_back(frame))
    require(index == frames.size(), "frames");
  Caller caller;
  for (Statement rows = database.prepare("SELECT * FROM callers ORDER BY caller");
       rows.next(index, caller.framework, caller.op, caller.backward); callers.push_back(caller))
    require(index == callers.size() + 1, "callers");
  size_t number = 0;
  size_t bytes = 0;
  for (Statement rows = database.prepare("SELECT caller, frame FROM caller_frames ORDER BY caller, depth");
       rows.next(index, number);) {
    require(index - 1 < callers.size() && number < frames.size() && bytes < most_bytes_of_frames, "caller_frames");
    bytes += frames[number].file.size() + frames[number].function.size();
    callers[index - 1].frames.push_back(frames[number]);
  }
}

}  // namespace

void write_host(Database& database, const Profile& profile) {
  database.execute(host_schema);
  database.prepare_insert("sampling").run(profile.run.value_or(Run()).stall_period);
  Statement frames = database.prepare_insert("frames");
  Statement callers = database.prepare_insert("callers");
  Statement caller_frames = database.prepare_insert("caller_frames");
  std::map<binary::SourceFrame, size_t> numbers;
  for (size_t index = 0; const Caller& caller : profile.timeline.callers) {
    callers.run(++index, caller.framework, caller.op, caller.backward);
    for (size_t depth = 0; const binary::SourceFrame& frame : caller.frames) {
      const auto [entry, is_new] = numbers.try_emplace(frame, numbers.size());
      if (is_new) frames.run(entry->second, frame.file, frame.line, frame.function);
      caller_frames.run(index, depth++, entry->second);
    }
  }
  Statement shares = database.prepare_insert("kernel_callers");
  for (size_t kernel = 0; kernel < profile.kernels.size(); ++kernel) {
    for (const auto& [caller, launches, total_ns] : profile.kernels[kernel].measured.callers)
      shares.run(kernel, caller, launches, total_ns);
  }
  Statement calls = database.prepare_insert("calls");
  for (const Call& call : profile.timeline.calls)
    calls.run(static_cast<int>(call.kind), call.process, call.thread, call.number, call.caller, call.own_ns,
              call.start_ns, call.end_ns - call.start_ns);
  Statement origins = database.prepare_insert("origins");
  for (size_t span = 0; span < profile.timeline.spans.size(); ++span) {
    const Origin& one = profile.timeline.spans[span].origin;
    if (one != Origin()) origins.run(span, one.call, one.caller, one.is_pageable, one.pointers, one.handed_on);
  }
}

void read_host(Database& database, Profile& profile) {
  Timeline& timeline = profile.timeline;
  read_callers(database, timeline.callers);
  size_t index = 0;
  CallerShare share;
  for (Statement rows = database.prepare("SELECT * FROM kernel_callers ORDER BY kernel, caller");
       rows.next(index, share.caller, share.launches, share.total_ns);) {
    require(index < profile.kernels.size() && share.caller - 1 < timeline.callers.size(), "kernel_callers");
    profile.kernels[index].measured.callers.push_back(share);
  }
  Call call;
  for (Statement rows = database.prepare("SELECT * FROM calls ORDER BY rowid"); rows.next(
           index, call.process, call.thread, call.number, call.caller, call.own_ns, call.start_ns, call.end_ns);) {
    call.end_ns += call.start_ns;
    require(index < call_names.size() && call.caller <= timeline.callers.size() && call.start_ns <= call.end_ns,
            "calls");
    call.kind = static_cast<CallKind>(index);
    timeline.calls.push_back(call);
  }
  Origin one;
  for (Statement rows = database.prepare("SELECT * FROM origins");
       rows.next(index, one.call, one.caller, one.is_pageable, one.pointers, one.handed_on);) {
    require(index < timeline.spans.size() && one.caller <= timeline.callers.size(), "origins");
    timeline.spans[index].origin = one;
  }
}

}  // namespace warpsight::profile
