// What the agent in the user's process and the recorder in warpsight's say to each other.
//
// Each message lists its fields in `fields`, which serves for both writing and reading. Both ends come from one
// build; the version only catches an agent left over from another. The records in tests/fixtures outlive a build, so
// a change to a message's fields converts them, or records them again.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

#include "collect/wire/opencl.h"
#include "profile/host.h"
#include "profile/likeness.h"
#include "profile/trial.h"

namespace warpsight::wire {

inline constexpr uint32_t version = 5;
inline constexpr const char* socket_variable = "WARPSIGHT_SOCKET";

using Blob = std::vector<uint8_t>;

// The first message. Answered by Settings.
struct Hello {
  uint32_t version = wire::version;
  auto fields() { return std::tie(version); }
};

// `sparing` keeps the true time of every kind of launch, and counts by echoes where it can. `eager` gives up the time
// of the first launch of each kind.
enum class Probing : uint8_t { never, sparing, eager, always };

inline uint64_t monotonic_ns() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// Which launches are measured at all. Times are of the monotonic clock, which all processes on a machine share.
struct Window {
  static constexpr uint64_t unlimited = ~uint64_t{0};

  uint64_t launch_skip = 0;
  uint64_t launch_count = unlimited;
  std::string range;
  bool profiler_api = false;
  uint64_t opens_ns = 0;
  uint64_t closes_ns = unlimited;
  bool kill = false;

  // `opens_ns` is the run's start unless there is a delay.
  bool is_open_from_the_start() const {
    return launch_skip == 0 && range.empty() && !profiler_api && opens_ns <= monotonic_ns();
  }
  auto fields() { return std::tie(launch_skip, launch_count, range, profiler_api, opens_ns, closes_ns, kill); }
  friend bool operator==(const Window&, const Window&) = default;
};

// The clock of CUPTI's records.
inline uint64_t time_of_day_ns() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

// Of each of launches, copies and NVTX ranges, the timeline of one process has at most so many.
inline constexpr size_t most_spans = 100'000;

struct Settings {
  Probing probing = Probing::never;
  uint32_t wait_budget_ms = 0;  // for twins, over the whole run
  uint32_t launches_apart = 0;  // so many of each function's first probed launches are sent as LaunchCounters
  Window window;
  std::vector<std::string> cupti_libraries;
  bool cupti_is_chosen = false;  // by the user, so one that the program has loaded does not go first
  bool counts = false;
  uint64_t timeline_bytes = 0;               // of GPU memory for warps' times; 0 if there are to be none
  bool spans = false;                        // copies and NVTX ranges
  uint32_t stall_period_exponent = 0;        // a sample in every 2 to the power of this many cycles; 0 for none
  uint32_t brief_stall_period_exponent = 0;  // in its place, for a program whose kernels are likely to be brief
  std::vector<std::string> usual_metrics;    // empty unless counters are to be read
  std::vector<std::string> named_metrics;
  bool tries_fixes = false;
  auto fields() {
    return std::tie(probing, wait_budget_ms, launches_apart, window, cupti_libraries, cupti_is_chosen, counts,
                    timeline_bytes, spans, stall_period_exponent, brief_stall_period_exponent, usual_metrics,
                    named_metrics, tries_fixes);
  }
};

struct Started {
  static constexpr uint32_t no_rank = ~uint32_t{0};

  uint32_t driver_version = 0;
  uint32_t cupti_version = 0;
  uint32_t process = 0;
  // As the environment is now: a worker may have set its own RANK, or written its title over what it was started with.
  uint32_t rank = no_rank;
  auto fields() { return std::tie(driver_version, cupti_version, process, rank); }
};

// Something went wrong that leaves a gap in the profile.
struct Trouble {
  std::string code;
  std::string message;
  auto fields() { return std::tie(code, message); }
};

// Something that the user should know, and that leaves none.
struct Remark {
  std::string code;
  std::string message;
  auto fields() { return std::tie(code, message); }
};

// CUPTI would not give "stalls" or "counters".
struct Denied {
  std::string measurement;
  std::string failure;
  auto fields() { return std::tie(measurement, failure); }
};

struct Device {
  uint32_t ordinal = 0;
  std::string name;
  uint32_t sm = 0;
  uint32_t multiprocessors = 0;
  uint64_t memory_bytes = 0;
  uint32_t clock_khz = 0;
  uint64_t dram_bytes_per_second = 0;
  uint64_t l2_bytes = 0;
  auto fields() {
    return std::tie(ordinal, name, sm, multiprocessors, memory_bytes, clock_khz, dram_bytes_per_second, l2_bytes);
  }
};

// `module` is CUPTI's number for it, which is not the program's handle.
struct ModuleLoaded {
  uint32_t module = 0;
  uint64_t context = 0;
  Blob cubin;
  uint64_t checksum = 0;  // by which samples of stalls name it
  auto fields() { return std::tie(module, context, cubin, checksum); }
};

struct ModuleHandle {
  uint32_t module = 0;
  uint64_t handle = 0;
  auto fields() { return std::tie(module, handle); }
};

struct ModuleUnloaded {
  uint32_t module = 0;
  auto fields() { return std::tie(module); }
};

// A function's first launch. Answered by FunctionKnown.
struct FunctionSeen {
  uint32_t function = 0;  // the agent's number for it, from 1
  uint64_t context = 0;
  uint64_t module_handle = 0;
  std::string name;
  uint32_t registers = 0;
  uint32_t kernels_in_module = 0;  // 0 if the driver cannot tell
  bool is_for_timelines = false;   // a function is seen a second time, under another number, for that twin
  auto fields() {
    return std::tie(function, context, module_handle, name, registers, kernels_in_module, is_for_timelines);
  }
};

struct FunctionKnown {
  bool module_found = false;
  uint32_t module = 0;
  bool chosen = false;  // by --kernel
  bool wanted = false;  // worth asking for its twin
  bool is_own = false;  // a kernel of warpsight's headers, which may hold its stream until the host lets go
  bool has_parameters = false;
  std::vector<std::array<uint32_t, 2>> parameters;  // the offset and the size of each
  bool is_of_a_library = false;                     // by its name
  auto fields() {
    return std::tie(module_found, module, chosen, wanted, is_own, has_parameters, parameters, is_of_a_library);
  }
};

// Asks for a second twin of a function whose counters have been sent, with its probes placed by those counts. It has a
// number of its own. Answered by FunctionKnown.
struct Refinement {
  uint32_t function = 0;
  uint32_t of = 0;
  auto fields() { return std::tie(function, of); }
};

// Before the first launch, and before the program times anything: the recorder makes the twins of the program's own
// kernels, and answers with the same message.
struct Prepare {
  auto fields() { return std::tie(); }
};

// Answered by Twin.
struct TwinRequest {
  uint32_t function = 0;
  uint32_t wait_ms = 0;
  auto fields() { return std::tie(function, wait_ms); }
};

// The address of `symbol` in the original module, plus `addend`, is shifted right and written into the image.
struct Patch {
  std::string symbol;
  int64_t addend = 0;
  uint64_t image_offset = 0;
  uint8_t shift = 0;
  uint8_t size = 0;
  auto fields() { return std::tie(symbol, addend, image_offset, shift, size); }
};

// target/nvidia/rewrite/echo.h explains these.
struct EchoPlan {
  static constexpr uint32_t module_variables = ~0U;

  Blob image;  // empty if there can be no echo
  bool needs_memory = false;
  std::vector<std::vector<uint32_t>> steering_reads;
  std::vector<std::vector<uint32_t>> writes;
  Blob steering_arguments;  // 0xff for each byte that can steer
  auto fields() { return std::tie(image, needs_memory, steering_reads, writes, steering_arguments); }
};

struct Twin {
  enum class State : uint8_t { ready, pending, refused };
  State state = State::refused;
  Blob image;
  std::vector<Patch> patches;
  std::vector<std::string> constants;
  std::string counter_symbol;
  uint32_t count_bytes = 0;  // at the start of that variable; samples follow
  bool has_marks = false;
  bool communicates = false;  // so one of its launches may be waiting for another
  EchoPlan echo;
  auto fields() {
    return std::tie(state, image, patches, constants, counter_symbol, count_bytes, has_marks, communicates, echo);
  }
};

struct Mark {
  std::string label;
  uint32_t offset = 0;
  auto fields() { return std::tie(label, offset); }
};

// From the recorder to itself, so that saved records can be read without making the twin again.
struct Probes {
  uint32_t function = 0;
  std::vector<std::array<uint32_t, 4>> probes;  // instruction, kind, operand and place
  uint32_t columns = 0;
  uint32_t tables = 0;
  uint32_t samples_per_table = 0;
  std::string why_no_addresses;
  std::vector<Mark> marks;
  std::vector<std::array<uint32_t, 5>> readings;  // for a probe of a register: its index, after, and its test
  std::string why_no_tool_probes;
  std::string why_no_echo;
  std::vector<uint32_t> misplaced_in_echoes;  // instructions
  uint32_t rows_per_sm = 1;
  auto fields() {
    return std::tie(function, probes, columns, tables, samples_per_table, why_no_addresses, marks, readings,
                    why_no_tool_probes, why_no_echo, misplaced_in_echoes, rows_per_sm);
  }
};

struct NotProbed {
  uint32_t function = 0;
  std::string reason;
  auto fields() { return std::tie(function, reason); }
};

// A kernel that ran without a launch call of its own. Only its name is known.
struct UnannouncedFunction {
  uint32_t function = 0;
  std::string name;
  std::string why_not_probed;
  auto fields() { return std::tie(function, name, why_not_probed); }
};

// The NVTX ranges around some launch, the outermost first.
struct RangeNest {
  uint32_t nest = 0;  // the agent's number for it, from 1
  std::vector<std::string> names;
  auto fields() { return std::tie(nest, names); }
};

struct Launch {
  uint32_t function = 0;
  uint32_t device = 0;
  bool probed = false;
  uint64_t start_ns = 0;  // both 0 if CUPTI could not time it
  uint64_t end_ns = 0;
  std::array<uint32_t, 3> grid{};
  std::array<uint32_t, 3> block{};
  uint32_t static_shared_bytes = 0;
  uint32_t dynamic_shared_bytes = 0;
  uint32_t registers = 0;
  uint32_t nest = 0;  // 0 outside any range
  auto fields() {
    return std::tie(function, device, probed, start_ns, end_ns, grid, block, static_shared_bytes, dynamic_shared_bytes,
                    registers, nest);
  }
};

struct LaunchDetail {
  uint32_t stream = 0;
  bool sampled = false;  // for stalls
  // These two only inside an NVTX range.
  uint32_t thread = 0;
  uint64_t called_ns = 0;
  auto fields() { return std::tie(stream, sampled, thread, called_ns); }
};

// What tells a launch from the function's others, beside its shape and its time.
struct LaunchKind {
  uint32_t series = 0;           // launches with the same scalar arguments have the same; 0 if those are not known
  uint32_t reading = 0;          // for a probed one: how many of its twin's Readings come before its counts
  uint32_t multiprocessors = 0;  // that its context has, if those are not all of the device's
  uint32_t carveout_bytes = 0;
  auto fields() { return std::tie(series, reading, multiprocessors, carveout_bytes); }
};

struct Launches {
  std::vector<Launch> launches;
  std::vector<LaunchDetail> details;  // one for each
  std::vector<LaunchKind> kinds;      // likewise
  std::vector<profile::Origin> origins;
  auto fields() { return std::tie(launches, details, kinds, origins); }
};

struct Copy {
  static constexpr uint8_t memset = 0xff;

  uint32_t device = 0;
  uint32_t stream = 0;
  uint8_t kind = 0;  // a CUpti_ActivityMemcpyKind, or `memset`
  uint64_t bytes = 0;
  uint64_t start_ns = 0;
  uint64_t end_ns = 0;
  auto fields() { return std::tie(device, stream, kind, bytes, start_ns, end_ns); }
};

struct HostRange {
  std::string name;
  uint32_t thread = 0;  // 0 for one that belongs to the process
  uint64_t start_ns = 0;
  uint64_t end_ns = 0;
  auto fields() { return std::tie(name, thread, start_ns, end_ns); }
};

struct Spans {
  std::vector<Copy> copies;
  std::vector<HostRange> ranges;
  uint64_t dropped = 0;
  std::vector<profile::Origin> origins;  // one for each copy
  std::vector<profile::Call> calls;
  auto fields() { return std::tie(copies, ranges, dropped, origins, calls); }
};

struct Frame {
  std::string file;      // Python's source, or the program or library that native code is in
  std::string function;  // Python's only
  uint64_t place = 0;    // a line, or the address that the call returns to as it is in the file
  auto fields() { return std::tie(file, function, place); }
};

// The innermost frame first. Numbered from 1.
struct Stack {
  uint32_t stack = 0;
  std::vector<Frame> frames;
  auto fields() { return std::tie(stack, frames); }
};

// Each of its stacks may be 0. `forward` is Python's at the call that a backward kernel comes from.
struct CallerSeen {
  uint32_t caller = 0;
  uint32_t python = 0;
  uint32_t forward = 0;
  uint32_t native = 0;
  auto fields() { return std::tie(caller, python, forward, native); }
};

// What one launch's warps recorded. target/nvidia/rewrite/stamps.h has the layout.
struct WarpRecords {
  uint32_t function = 0;
  std::array<uint32_t, 3> grid{};
  std::array<uint32_t, 3> block{};
  uint32_t record_bytes = 0;
  Blob memory;
  auto fields() { return std::tie(function, grid, block, record_bytes, memory); }
};

// Samples that have not been sent before.
struct Stalls {
  struct Function {
    uint64_t module_checksum = 0;
    std::string name;
    std::vector<std::array<uint32_t, 3>> rows;  // offset, reason and samples
    auto fields() { return std::tie(module_checksum, name, rows); }
  };
  std::vector<std::string> reasons;  // as CUPTI names them
  std::vector<Function> functions;
  auto fields() { return std::tie(reasons, functions); }
};

// Whether to replay the launch at hand, for its hardware counters. Answered by ReplayAnswer.
struct ReplayQuestion {
  uint32_t function = 0;
  uint64_t launch = 0;  // among the function's, from 1
  bool cooperative = false;
  bool gpu_is_idle = false;
  auto fields() { return std::tie(function, launch, cooperative, gpu_is_idle); }
};

struct ReplayAnswer {
  bool now = false;
  bool ask_again = false;
  auto fields() { return std::tie(now, ask_again); }
};

// From the recorder to itself.
struct NotReplayed {
  uint32_t function = 0;
  std::string reason;
  auto fields() { return std::tie(function, reason); }
};

struct Metric {
  std::string name;
  double value = 0;
  auto fields() { return std::tie(name, value); }
};

// Of one launch that was replayed.
struct Metrics {
  uint32_t function = 0;
  std::array<uint32_t, 3> grid{};
  std::array<uint32_t, 3> block{};
  uint32_t dynamic_shared_bytes = 0;
  std::vector<Metric> values;
  auto fields() { return std::tie(function, grid, block, dynamic_shared_bytes, values); }
};

// A twin's counters after so many launches, with none under way. Each replaces the one before.
struct Counters {
  uint32_t function = 0;
  uint64_t launches = 0;
  uint64_t threads = 0;
  Blob memory;
  Blob arguments;  // of the last of those launches, as they lie in the constant bank
  auto fields() { return std::tie(function, launches, threads, memory, arguments); }
};

// The same, when the twin's next launch is to be kept apart from those so far. Its counts go on from these, and its
// samples start afresh. Its memory is empty if the latest Counters had the same.
struct Reading {
  Counters counters;
  auto fields() { return std::tie(counters); }
};

// The first timed launch of a series, in case the program should end before it has had an echo.
struct SeriesSeen {
  uint32_t function = 0;
  uint32_t series = 0;
  profile::Shape shape;
  std::array<uint32_t, 3> cluster{};
  Blob arguments;
  auto fields() { return std::tie(function, series, shape, cluster, arguments); }
};

// From the recorder to `gpu_check echo`, which answers with an Echo for each launch.
struct EchoRequest {
  std::string device_name;
  std::string name;
  Blob image;
  std::string counter_symbol;
  std::vector<SeriesSeen> launches;
  auto fields() { return std::tie(device_name, name, image, counter_symbol, launches); }
};

// The counters of one echo, and the launch that it repeated.
struct Echo {
  profile::Shape shape;
  uint32_t series = 0;
  uint64_t launch_ns = 0;
  bool is_of_all_in_series = false;  // no data steers the kernel
  Counters counters;
  auto fields() { return std::tie(shape, series, launch_ns, is_of_all_in_series, counters); }
};

// The same, without the samples, as they were when one launch ended.
struct LaunchCounters {
  Counters counters;
  auto fields() { return std::tie(counters); }
};

// Before a launch on which fixes are to be tried. Answered by the Twin of its untouched code, whose `echo` says what it
// writes and which loads steer it.
struct TrialStart {
  uint32_t function = 0;
  profile::Shape shape;
  auto fields() { return std::tie(function, shape); }
};

// What that launch takes and does. Answered by TrialTwins.
struct TrialQuestion {
  Launch launch;
  Counters counters;
  auto fields() { return std::tie(launch, counters); }
};

struct TrialTwins {
  std::vector<Twin> patched;
  auto fields() { return std::tie(patched); }
};

struct TrialTimes {
  std::vector<uint64_t> ns;  // the untouched code's, and then each patched twin's; empty if it failed
  std::string failure;
  auto fields() { return std::tie(ns, failure); }
};

// From the recorder to itself.
struct Tried {
  uint32_t function = 0;
  std::vector<profile::Trial> trials;
  auto fields() { return std::tie(function, trials); }
};

// A texture or surface object that the program has made. Its sizes are 0 if they are not known.
struct Image {
  uint32_t handle = 0;
  bool is_surface = false;
  uint32_t texel_bytes = 0;
  uint64_t bytes = 0;
  auto fields() { return std::tie(handle, is_surface, texel_bytes, bytes); }
};

// All that was in the window has been sent.
struct WindowClosed {
  auto fields() { return std::tie(); }
};

// The last message, unless the process was cut short.
struct Goodbye {
  auto fields() { return std::tie(); }
};

// Saved records number the messages in this order: add to the end.
using Message =
    std::variant<Hello, Settings, Started, Trouble, Device, ModuleLoaded, ModuleHandle, ModuleUnloaded, FunctionSeen,
                 FunctionKnown, TwinRequest, Twin, Probes, NotProbed, UnannouncedFunction, Launches, Counters, Goodbye,
                 RangeNest, LaunchCounters, WindowClosed, Remark, Denied, Spans, WarpRecords, Stalls, ReplayQuestion,
                 ReplayAnswer, NotReplayed, Metrics, OpenClUnit, OpenClUnitRead, OpenClKernel, OpenClTwinRequest,
                 OpenClTwin, Prepare, Reading, Echo, SeriesSeen, EchoRequest, Image, Stack, CallerSeen, TrialStart,
                 TrialQuestion, TrialTwins, TrialTimes, Tried, Refinement>;

}  // namespace warpsight::wire
