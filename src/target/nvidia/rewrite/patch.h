// How to take a fault out of a kernel's code, so that its fix can be timed before it is made. The patched kernel
// computes nonsense. All numbers are indices of instructions.
#pragma once

#include <cstdint>
#include <map>
#include <set>

namespace warpsight::rewrite {

struct Patch {
  // A global access whose lanes are `bytes` apart. Accesses with one `array` share their data.
  struct Stride {
    int32_t bytes = 0;
    uint32_t array = 0;

    friend bool operator==(const Stride&, const Stride&) = default;
  };

  std::set<uint32_t> removed;            // arithmetic, and calls of it
  std::set<uint32_t> cheapened;          // arithmetic that is left to take only its turn to issue
  std::map<uint32_t, bool> forced;       // branches inside such arithmetic, and whether they are then taken
  std::set<uint32_t> silenced;           // accesses that no lane makes
  std::set<uint32_t> broadcast;          // accesses of shared or constant memory that take the fewest turns
  std::map<uint32_t, Stride> coalesced;  // accesses that move as many bytes, side by side, in memory of the twin's

  void add(Patch more) {
    for (const auto part : {&Patch::removed, &Patch::cheapened, &Patch::silenced, &Patch::broadcast})
      (this->*part).merge(more.*part);
    forced.merge(more.forced);
    coalesced.merge(more.coalesced);
  }

  // All but the branches.
  std::set<uint32_t> instructions() const {
    std::set<uint32_t> all = removed;
    for (const auto* part : {&cheapened, &silenced, &broadcast}) all.insert(part->begin(), part->end());
    for (const auto& [at, stride] : coalesced) all.insert(at);
    return all;
  }

  void leave_alone(uint32_t at) {
    for (auto* part : {&removed, &cheapened, &silenced, &broadcast}) part->erase(at);
    coalesced.erase(at);
  }

  friend bool operator==(const Patch&, const Patch&) = default;
};

}  // namespace warpsight::rewrite
