// The NVTX ranges that are open. A program can open some before it starts CUDA, so this needs no agent.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "collect/wire/messages.h"

namespace warpsight::agent {

// The system's number for the calling thread.
uint32_t thread_id();

class Ranges {
 public:
  static constexpr size_t deepest_nest = 64;

  // Never destroyed: programs close ranges in their destructors.
  static Ranges& get();

  // A range that is pushed belongs to its thread. These two return its depth in its domain.
  int push(const void* domain, std::string name);
  int pop(const void* domain);
  // One that is started belongs to the process.
  uint64_t start(std::string name);
  void end(uint64_t id);

  // The calling thread's and the process's, the outermost first.
  std::vector<std::string> enclosing();
  // Changes whenever that may have. 0 if the program has opened none yet.
  uint64_t generation() const { return generation_; }

  // Follows the ranges, of any thread, whose name is this or matches it as a glob.
  void watch(std::string pattern);
  bool watched_is_open() const { return watched_open_ != 0; }
  bool watched_has_ended() const { return watched_has_ended_; }

  // Those that have ended since the last call, as many as fit in a timeline. `dropped` is raised by the rest.
  std::vector<wire::HostRange> take_ended(uint64_t& dropped, bool with_open_ones);

 private:
  static constexpr uint64_t whole_process = 0;
  struct Open {
    std::string name;
    const void* domain;
    uint64_t id;
    uint32_t thread;  // the system's number for it, or 0
    uint64_t start_ns;
  };
  using Stack = std::vector<Open>;

  bool is_watched(const std::string& name) const;
  void add(uint64_t owner, const void* domain, std::string name);
  void remove(uint64_t owner, Stack::iterator range);

  std::mutex mutex_;
  std::map<uint64_t, Stack> by_owner_;
  std::atomic<uint64_t> generation_ = 0;
  std::vector<wire::HostRange> ended_;
  uint64_t dropped_ = 0;
  std::string pattern_;
  std::atomic<size_t> watched_open_ = 0;
  std::atomic<bool> watched_has_ended_ = false;
};

}  // namespace warpsight::agent
