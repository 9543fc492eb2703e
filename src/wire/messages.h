// What the agent in the user's process and the recorder in warpsight's say to each other.
//
// Each message lists its fields in `fields`, which serves for both writing and reading. Both ends come from one
// build; the version only catches an agent left over from another.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

namespace warpsight::wire {

inline constexpr uint32_t version = 1;
inline constexpr const char* socket_variable = "WARPSIGHT_SOCKET";

using Blob = std::vector<uint8_t>;

// The first message. Answered by Settings.
struct Hello {
  uint32_t version = wire::version;
  auto fields() { return std::tie(version); }
};

enum class Probing : uint8_t { never, ever_fewer, always };

struct Settings {
  Probing probing = Probing::never;
  uint32_t wait_budget_ms = 0;  // for twins, over the whole run
  std::vector<std::string> cupti_libraries;
  bool cupti_is_chosen = false;  // by the user, so one that the program has loaded does not go first
  auto fields() { return std::tie(probing, wait_budget_ms, cupti_libraries, cupti_is_chosen); }
};

struct Started {
  uint32_t driver_version = 0;
  uint32_t cupti_version = 0;
  auto fields() { return std::tie(driver_version, cupti_version); }
};

// Something went wrong that leaves a gap in the profile.
struct Trouble {
  std::string code;
  std::string message;
  auto fields() { return std::tie(code, message); }
};

struct Device {
  uint32_t ordinal = 0;
  std::string name;
  uint32_t sm = 0;
  uint32_t multiprocessors = 0;
  auto fields() { return std::tie(ordinal, name, sm, multiprocessors); }
};

// `module` is CUPTI's number for it, which is not the program's handle.
struct ModuleLoaded {
  uint32_t module = 0;
  uint64_t context = 0;
  Blob cubin;
  auto fields() { return std::tie(module, context, cubin); }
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
  auto fields() { return std::tie(function, context, module_handle, name, registers, kernels_in_module); }
};

struct FunctionKnown {
  bool module_found = false;
  uint32_t module = 0;
  bool wanted = false;  // worth asking for its twin
  auto fields() { return std::tie(module_found, module, wanted); }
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

struct Twin {
  enum class State : uint8_t { ready, pending, refused };
  State state = State::refused;
  Blob image;
  std::vector<Patch> patches;
  std::vector<std::string> constants;
  std::string counter_symbol;
  auto fields() { return std::tie(state, image, patches, constants, counter_symbol); }
};

// From the recorder to itself, so that saved records can be read without making the twin again.
struct Probes {
  uint32_t function = 0;
  std::vector<std::array<uint32_t, 3>> probes;  // instruction, kind and column
  auto fields() { return std::tie(function, probes); }
};

struct NotProbed {
  uint32_t function = 0;
  std::string reason;
  auto fields() { return std::tie(function, reason); }
};

// A kernel that ran without a launch call of its own, as a graph's do. Only its name is known.
struct UnannouncedFunction {
  uint32_t function = 0;
  std::string name;
  auto fields() { return std::tie(function, name); }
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
  auto fields() {
    return std::tie(function, device, probed, start_ns, end_ns, grid, block, static_shared_bytes, dynamic_shared_bytes,
                    registers);
  }
};

struct Launches {
  std::vector<Launch> launches;
  auto fields() { return std::tie(launches); }
};

// A twin's counters after so many launches, with none under way. Each replaces the one before.
struct Counters {
  uint32_t function = 0;
  uint64_t launches = 0;
  uint64_t threads = 0;
  Blob memory;
  auto fields() { return std::tie(function, launches, threads, memory); }
};

// The last message, unless the process was cut short.
struct Goodbye {
  auto fields() { return std::tie(); }
};

// Saved records number the messages in this order: add to the end.
using Message =
    std::variant<Hello, Settings, Started, Trouble, Device, ModuleLoaded, ModuleHandle, ModuleUnloaded, FunctionSeen,
                 FunctionKnown, TwinRequest, Twin, Probes, NotProbed, UnannouncedFunction, Launches, Counters, Goodbye>;

}  // namespace warpsight::wire
