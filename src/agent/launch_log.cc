#include "agent/launch_log.h"

#include <algorithm>

#include "agent/ranges.h"

namespace warpsight::agent {
namespace {

// How many records a replay will give is not always known, so the latest are kept. Far fewer can be under way.
constexpr size_t replays_kept = 1 << 15;
constexpr size_t most_nests = 100'000;

std::array<uint32_t, 3> sizes(int32_t x, int32_t y, int32_t z) {
  return {static_cast<uint32_t>(x), static_cast<uint32_t>(y), static_cast<uint32_t>(z)};
}

}  // namespace

uint32_t LaunchLog::current_nest() {
  static thread_local uint64_t generation = 0;
  static thread_local uint32_t nest = 0;
  if (const uint64_t now = Ranges::get().generation(); std::exchange(generation, now) == now) return nest;
  std::vector<std::string> names = Ranges::get().enclosing();
  const std::lock_guard hold(mutex_);
  if (const auto known = nests_.find(names); known != nests_.end()) return nest = known->second;
  if (names.empty() || nests_.size() == most_nests) return nest = 0;
  nest = nests_.size() + 1;
  nests_[names] = nest;
  link_.send(wire::RangeNest{nest, std::move(names)});
  if (nest == most_nests)
    link_.send(
        wire::Trouble{"many-ranges", "launches in more than 100,000 different nests of NVTX ranges have no label"});
  return nest;
}

void LaunchLog::announce(uint32_t correlation, uint32_t function, bool probed, bool in_window) {
  const uint32_t nest = in_window ? current_nest() : 0;
  const std::lock_guard hold(mutex_);
  announced_.insert({correlation, {function, nest, probed, in_window}});
}

void LaunchLog::announce_replay(uint32_t correlation, std::shared_ptr<const GraphKernels> kernels, bool probed,
                                bool in_window) {
  const uint32_t nest = in_window ? current_nest() : 0;
  const size_t launches = kernels && in_window ? kernels->launches : 0;
  const std::lock_guard hold(mutex_);
  if (replays_.size() == replays_kept) replays_.erase(replays_.begin());
  replays_[correlation] = {{0, nest, probed, in_window}, std::move(kernels), launches};
}

void LaunchLog::withdraw(uint32_t correlation) {
  const std::lock_guard hold(mutex_);
  const auto [first, end] = announced_.equal_range(correlation);
  if (first != end) announced_.erase(std::prev(end));
  replays_.erase(correlation);
}

size_t LaunchLog::outstanding() {
  const std::lock_guard hold(mutex_);
  size_t launches = std::ranges::count_if(announced_, [](auto& entry) { return entry.second.in_window; });
  for (const auto& [correlation, replay] : replays_) launches += replay.outstanding;
  return launches;
}

uint32_t LaunchLog::unannounced(const std::string& name, const std::string& why_not_probed) {
  const auto [entry, is_new] = unannounced_.try_emplace({name, why_not_probed});
  if (is_new) {
    entry->second = functions_.new_id();
    link_.send(wire::UnannouncedFunction{entry->second, name, why_not_probed});
  }
  return entry->second;
}

LaunchLog::Announcement LaunchLog::announcement_for(const CUpti_ActivityKernel9& record, const LaunchShape& shape) {
  const std::lock_guard hold(mutex_);
  if (const auto found = announced_.lower_bound(record.correlationId);
      found != announced_.end() && found->first == record.correlationId)
    return announced_.extract(found).mapped();
  const std::string name = record.name != nullptr ? record.name : "";
  const auto replay = replays_.find(record.correlationId);
  if (replay == replays_.end())
    return {unannounced(name, "it was launched from the GPU, and such launches are timed only")};
  auto& [common, kernels, outstanding] = replay->second;
  if (!common.in_window) return common;
  if (outstanding != 0) --outstanding;
  if (!kernels) return {unannounced(name, ""), common.nest};
  const auto known = kernels->by_record.find({name, shape});
  const GraphKernels::Kernel kernel = known != kernels->by_record.end() ? known->second : GraphKernels::Kernel();
  uint32_t function = kernel.function;
  if (function == GraphKernels::untouched) function = unannounced(name, kernels->why_not_probed);
  if (function == GraphKernels::ambiguous)
    function = unannounced(name, "its CUDA graph has different kernels of one name and shape");
  return {function, common.nest, common.probed && kernel.has_twin};
}

void LaunchLog::take_records(CUcontext context, uint32_t stream, uint8_t* buffer, size_t size) {
  wire::Launches batch;
  for (CUpti_Activity* any = nullptr; cupti_.next_record(buffer, size, &any) == CUPTI_SUCCESS;) {
    if (any->kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) continue;
    // Later versions of the record only add fields at its end.
    const auto& record = *reinterpret_cast<const CUpti_ActivityKernel9*>(any);
    const LaunchShape shape{sizes(record.gridX, record.gridY, record.gridZ),
                            sizes(record.blockX, record.blockY, record.blockZ),
                            static_cast<uint32_t>(record.dynamicSharedMemory)};
    const Announcement launch = announcement_for(record, shape);
    if (!launch.in_window) continue;
    batch.launches.push_back({launch.function, record.deviceId, launch.probed, record.start, record.end, shape.grid,
                              shape.block, static_cast<uint32_t>(record.staticSharedMemory), shape.dynamic_shared_bytes,
                              record.registersPerThread, launch.nest});
  }
  if (!batch.launches.empty()) link_.send(std::move(batch));
  size_t dropped = 0;
  if (cupti_.dropped_records(context, stream, &dropped) == CUPTI_SUCCESS && dropped != 0) {
    link_.send(wire::Trouble{"dropped-records", "CUPTI dropped the records of some launches"});
  }
}

}  // namespace warpsight::agent
