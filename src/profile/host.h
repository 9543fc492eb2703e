// The host's side of a run: its calls of the driver, and who made them.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

#include "target/object/source_frame.h"

namespace warpsight::profile {

// Stored by number: add to the end.
enum class CallKind : uint8_t {
  launch,
  graph_launch,
  copy,
  blocking_copy,
  memset,
  allocation,
  release,
  wait,
  timer,   // it reads the time between two events
  sample,  // no call: where Python was found, in a long stretch without one
  pause,   // no call: warpsight's own work
  timed,   // no call: from one event's record to another's. Its number is the nanoseconds that the program read
};
inline constexpr std::array call_names = {"launch", "graph launch", "copy",      "blocking copy",
                                          "memset", "allocation",   "free",      "wait",
                                          "timer",  "host code",    "warpsight", "timed by events"};

// Callers and calls are numbered from 1, and 0 is one that is not known.
struct Call {
  CallKind kind = CallKind::launch;
  uint32_t process = 0;
  uint32_t thread = 0;
  uint32_t number = 0;  // in its process; the work that it asked for has the same
  uint32_t caller = 0;
  uint32_t own_ns = 0;  // warpsight's brief doings since the thread's last call
  uint64_t start_ns = 0;
  uint64_t end_ns = 0;

  auto fields() { return std::tie(kind, thread, number, caller, own_ns, start_ns, end_ns); }
  friend bool operator==(const Call&, const Call&) = default;
};

// What asked for a kernel, a copy or a memset.
struct Origin {
  uint32_t call = 0;
  uint32_t caller = 0;  // for a graph's work, that of its capture
  bool is_pageable = false;
  // Of a kernel's arguments: the pointers, and those that the launches just before it had too.
  uint8_t pointers = 0;
  uint8_t handed_on = 0;

  auto fields() { return std::tie(call, caller, is_pageable, pointers, handed_on); }
  friend bool operator==(const Origin&, const Origin&) = default;
};

struct Caller {
  std::string framework;  // "PyTorch", "JAX" or "CuPy"
  std::string op;         // "aten::mm"
  std::string backward;   // "MmBackward0". Then the frames go on with those of the forward call
  // The innermost first. Without debug information a frame has its program's path, and line 0.
  binary::InlineChain frames;

  friend auto operator<=>(const Caller&, const Caller&) = default;
};

// One caller's part in a kernel's launches.
struct CallerShare {
  uint32_t caller = 0;
  uint64_t launches = 0;
  uint64_t total_ns = 0;

  friend bool operator==(const CallerShare&, const CallerShare&) = default;
};

}  // namespace warpsight::profile
