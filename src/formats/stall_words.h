// CUPTI's stall reasons, in plain words.
#pragma once

#include <map>
#include <string_view>

namespace warpsight::formats {

inline std::string_view stall_in_words(std::string_view reason) {
  static const std::map<std::string_view, std::string_view> words = {
      {"barrier", "waiting for other warps at a barrier"},
      {"branch_resolving", "waiting for a branch"},
      {"dispatch_stall", "held by a conflict for the register file"},
      {"drain", "waiting for stores to finish, at exit"},
      {"gmma", "waiting for a warpgroup's matrix product"},
      {"imc_miss", "waiting for a constant that missed its cache"},
      {"lg_throttle", "the queue to global and local memory is full"},
      {"long_scoreboard", "waiting for global or local memory"},
      {"math_pipe_throttle", "its arithmetic unit is busy"},
      {"membar", "waiting at a memory fence"},
      {"mio_throttle", "the queue to shared memory and special functions is full"},
      {"misc", "stalled for another reason"},
      {"no_instruction", "waiting for the instruction cache"},
      {"no_instructions", "waiting for the instruction cache"},
      {"not_selected", "ready, but another warp was issued"},
      {"selected", "issuing"},
      {"short_scoreboard", "waiting for shared memory or a special function"},
      {"sleeping", "asleep"},
      {"tex_throttle", "the queue to the texture unit is full"},
      {"wait", "waiting out an arithmetic latency"},
      {"warpgroup_arrive", "waiting for the other warps of a warpgroup"}};
  const auto found = words.find(reason);
  return found == words.end() ? reason : found->second;
}

}  // namespace warpsight::formats
