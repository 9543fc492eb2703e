#include "collect/agent/cuda/steering_data.h"

#include <algorithm>
#include <optional>
#include <set>

#include "collect/agent/cuda/arguments.h"
#include "collect/agent/cuda/cuda_api.h"

namespace warpsight::agent {
namespace {

// What a launch's arguments point into. Hundreds of accesses share a few of them, so the driver is asked once for each.
class Allocations {
 public:
  explicit Allocations(const wire::Blob& arguments) : arguments_(arguments) {}

  // Those that one access may lead into. Nothing if that is not known, or if the host can write there.
  std::optional<std::set<CUdeviceptr>> of(const std::vector<uint32_t>& sources, bool must_be_on_device) {
    std::set<CUdeviceptr> starts;
    for (const uint32_t source : sources) {
      const Allocation& allocation = find(source);
      if (allocation.start == 0) continue;
      if (must_be_on_device && !allocation.is_on_device) return std::nullopt;
      starts.insert(allocation.start);
    }
    return starts.empty() ? std::nullopt : std::optional(starts);
  }

 private:
  struct Allocation {
    CUdeviceptr start = 0;
    bool is_on_device = false;
  };

  const Allocation& find(uint32_t source) {
    constexpr CUdeviceptr all_variables = 1;
    const auto [entry, is_new] = known_.try_emplace(source);
    if (!is_new) return entry->second;
    if (source == wire::EchoPlan::module_variables) return entry->second = {all_variables, true};
    CUdeviceptr start = 0;
    unsigned kind = 0;
    unsigned is_managed = 0;
    const CUdeviceptr pointer = slot_of(arguments_, source);
    const Driver& driver = Driver::get();
    if (driver.pointer_attribute(&start, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, pointer) != CUDA_SUCCESS)
      return entry->second;
    driver.pointer_attribute(&kind, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, pointer);
    driver.pointer_attribute(&is_managed, CU_POINTER_ATTRIBUTE_IS_MANAGED, pointer);
    return entry->second = {start, kind == CU_MEMORYTYPE_DEVICE && is_managed == 0};
  }

  const wire::Blob& arguments_;
  std::map<uint32_t, Allocation> known_;
};

}  // namespace

bool finds_data_unchanged(const wire::EchoPlan& plan, const wire::Blob& arguments) {
  Allocations allocations(arguments);
  std::set<CUdeviceptr> read;
  for (const std::vector<uint32_t>& sources : plan.steering_reads) {
    std::optional<std::set<CUdeviceptr>> some = allocations.of(sources, true);
    if (!some) return false;
    read.merge(*some);
  }
  return std::ranges::all_of(plan.writes, [&](const std::vector<uint32_t>& sources) {
    const std::optional<std::set<CUdeviceptr>> written = allocations.of(sources, false);
    return written && std::ranges::none_of(*written, [&](CUdeviceptr start) { return read.contains(start); });
  });
}

}  // namespace warpsight::agent
