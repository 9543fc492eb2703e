#include "agent/launch_log.h"

namespace warpsight::agent {

void LaunchLog::announce(uint32_t correlation, uint32_t function, bool probed) {
  const std::lock_guard hold(mutex_);
  announced_.insert({correlation, {function, probed}});
}

void LaunchLog::withdraw(uint32_t correlation) {
  const std::lock_guard hold(mutex_);
  const auto [first, end] = announced_.equal_range(correlation);
  if (first != end) announced_.erase(std::prev(end));
}

size_t LaunchLog::outstanding() {
  const std::lock_guard hold(mutex_);
  return announced_.size();
}

wire::Launch LaunchLog::to_launch(const CUpti_ActivityKernel9& record) {
  const auto sizes = [](int32_t x, int32_t y, int32_t z) {
    return std::array{static_cast<uint32_t>(x), static_cast<uint32_t>(y), static_cast<uint32_t>(z)};
  };
  wire::Launch launch{0,
                      record.deviceId,
                      false,
                      record.start,
                      record.end,
                      sizes(record.gridX, record.gridY, record.gridZ),
                      sizes(record.blockX, record.blockY, record.blockZ),
                      static_cast<uint32_t>(record.staticSharedMemory),
                      static_cast<uint32_t>(record.dynamicSharedMemory),
                      record.registersPerThread};
  const std::lock_guard hold(mutex_);
  const auto found = announced_.lower_bound(record.correlationId);
  if (found != announced_.end() && found->first == record.correlationId) {
    launch.function = found->second.function;
    launch.probed = found->second.probed;
    announced_.erase(found);
    return launch;
  }
  const auto [entry, is_new] = unannounced_.try_emplace(record.name != nullptr ? record.name : "");
  if (is_new) {
    entry->second = functions_.new_id();
    link_.send(wire::UnannouncedFunction{entry->second, entry->first});
  }
  launch.function = entry->second;
  return launch;
}

void LaunchLog::take_records(CUcontext context, uint32_t stream, uint8_t* buffer, size_t size) {
  wire::Launches batch;
  for (CUpti_Activity* record = nullptr; cupti_.next_record(buffer, size, &record) == CUPTI_SUCCESS;) {
    // Later versions of the record only add fields at its end.
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
      batch.launches.push_back(to_launch(*reinterpret_cast<const CUpti_ActivityKernel9*>(record)));
    }
  }
  if (!batch.launches.empty()) link_.send(std::move(batch));
  size_t dropped = 0;
  if (cupti_.dropped_records(context, stream, &dropped) == CUPTI_SUCCESS && dropped != 0) {
    link_.send(wire::Trouble{"dropped-records", "CUPTI dropped the records of some launches"});
  }
}

}  // namespace warpsight::agent
