// Numbers whoever is calling, and tells the recorder of each new one.
#pragma once

#include <unordered_map>

#include "collect/agent/common/autograd.h"
#include "collect/agent/common/brief_lock.h"
#include "collect/agent/common/link.h"
#include "collect/agent/common/native_stack.h"
#include "collect/agent/common/python_stack.h"

namespace warpsight::agent {

class Callers {
 public:
  static constexpr uint32_t most_stacks = 20'000;
  static constexpr uint32_t most_callers = 50'000;

  explicit Callers(Link& link) : link_(link) {}

  // Of the calling thread, or 0 past the limits. `purpose` is equal for calls that are likely to have one stack.
  [[gnu::noinline]] uint32_t current(uint64_t purpose);
  // The same by Python's frames alone.
  uint32_t current_in_python();
  const PythonStack& python() const { return python_; }

 private:
  using Site = std::tuple<const void*, uint32_t, uint64_t>;  // the innermost frame, the thread and the purpose
  struct HashOfSite {
    size_t operator()(const Site& site) const noexcept {
      return std::hash<const void*>()(std::get<0>(site)) * 31 + std::get<2>(site);
    }
  };

  // A loop makes its calls in the same order, and by then the maps have left the caches. This is one line to fetch.
  struct alignas(64) Recent {
    Site site;
    uint64_t python_hash = 0;
    NativeStack::Returns returns;
    wire::CallerSeen caller;
  };
  static constexpr int bits_of_recent = 12;

  uint32_t python_stack(uint64_t hash);
  std::pair<NativeStack::Returns, uint32_t> native_stack(const Site& site);
  uint32_t add_stack(std::vector<wire::Frame> frames);
  uint32_t number_of(wire::CallerSeen caller);

  Link& link_;
  const PythonStack python_;
  BriefLock mutex_;
  Autograd autograd_;
  uint32_t stacks_ = 0;
  std::unordered_map<uint64_t, uint32_t> python_stacks_;
  std::unordered_map<Site, std::vector<std::pair<NativeStack, uint32_t>>, HashOfSite> native_stacks_;
  std::unordered_map<uint64_t, uint32_t> callers_;
  std::vector<Recent> recent_{1 << bits_of_recent};
};

}  // namespace warpsight::agent
