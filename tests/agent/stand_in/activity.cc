// CUPTI's callbacks, and its records of launches and copies.
#include "activity.h"

#include <algorithm>
#include <cstring>
#include <set>

#include "calls.h"

namespace stand_in {
namespace {

struct Record {
  std::shared_ptr<Work> work;
  const Thread* thread = nullptr;
  CUpti_ActivityKernel9 kernel{};
  CUpti_ActivityMemcpy5 copy{};
  CUpti_ActivityGraphTrace graph{};
  std::vector<std::shared_ptr<Work>> of_graph;
};
constexpr size_t record_bytes = std::max(sizeof(CUpti_ActivityKernel9), sizeof(CUpti_ActivityMemcpy5));

struct Activity {
  CUpti_BuffersCallbackRequestFunc request = nullptr;
  CUpti_BuffersCallbackCompleteFunc complete = nullptr;
  std::set<CUpti_ActivityKind> kinds;
  std::list<Record> records;
  std::set<std::string> names;
};

Activity& activity() {
  static auto* one = new Activity;
  return *one;
}

void write_record(Record record, uint8_t* place) {
  const auto write = [&](auto& body) {
    body.start = record.work->is_done ? record.work->start_ns : 0;
    // A real GPU has all the nodes at once, so the host leaves no gaps between them.
    for (const std::shared_ptr<Work>& node : record.of_graph) {
      if (record.work->is_done && node != record.work) body.start -= node->end_ns - node->start_ns;
    }
    body.end = record.work->is_done ? record.work->end_ns : 0;
    std::memcpy(place, &body, sizeof body);
  };
  if (!record.of_graph.empty()) return write(record.graph);
  record.kernel.name != nullptr ? write(record.kernel) : write(record.copy);
}

// One that has not ended holds back the later ones of its thread.
std::list<Record> take_records(bool by_force) {
  machine().advance();
  std::list<Record> taken;
  std::set<const Thread*> held_back;
  activity().records.remove_if([&](const Record& record) {
    if (!record.work->is_done && !by_force) held_back.insert(record.thread);
    if (!held_back.contains(record.thread)) taken.push_back(record);
    return !held_back.contains(record.thread);
  });
  return taken;
}

}  // namespace

CUptiResult CuptiCall::operator<<(const std::function<CUptiResult()>& body) const {
  const Lock lock;
  this_thread().is_agent_calling = true;
  this_thread().call = name;
  try {
    return is_to_fail(name) ? CUPTI_ERROR_UNKNOWN : body();
  } catch (const Failure& failure) {
    return failure.result == CUDA_ERROR_OUT_OF_MEMORY ? CUPTI_ERROR_OUT_OF_MEMORY : CUPTI_ERROR_INVALID_CONTEXT;
  }
}

void record_launch(const Launch& launch, const Stream& stream, const std::shared_ptr<Work>& work) {
  sample_launch(launch, work);
  if (!activity().kinds.contains(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)) return;
  CUpti_ActivityKernel9& record = activity().records.emplace_back(work, &this_thread()).kernel;
  record.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
  record.name = activity().names.insert(launch.function->name).first->c_str();
  record.correlationId = this_thread().correlation;
  record.deviceId = stream.context->device;
  record.contextId = stream.context->id;
  record.streamId = stream.id;
  record.gridX = static_cast<int32_t>(launch.grid[0]);
  record.gridY = static_cast<int32_t>(launch.grid[1]);
  record.gridZ = static_cast<int32_t>(launch.grid[2]);
  record.blockX = static_cast<int32_t>(launch.block[0]);
  record.blockY = static_cast<int32_t>(launch.block[1]);
  record.blockZ = static_cast<int32_t>(launch.block[2]);
  record.dynamicSharedMemory = static_cast<int32_t>(launch.shared_bytes);
  record.registersPerThread = launch.function->attributes[CU_FUNC_ATTRIBUTE_NUM_REGS];
}

void record_copy(CUpti_ActivityMemcpyKind kind, size_t size, const Stream& stream, const std::shared_ptr<Work>& work) {
  if (!activity().kinds.contains(CUPTI_ACTIVITY_KIND_MEMCPY)) return;
  CUpti_ActivityMemcpy5& record = activity().records.emplace_back(work, &this_thread()).copy;
  record.kind = CUPTI_ACTIVITY_KIND_MEMCPY;
  record.copyKind = kind;
  record.bytes = size;
  record.correlationId = this_thread().correlation;
  record.deviceId = stream.context->device;
  record.streamId = stream.id;
}

bool times_whole_graphs() { return activity().kinds.contains(CUPTI_ACTIVITY_KIND_GRAPH_TRACE); }

void record_as_whole_graph() {
  Record whole{.thread = &this_thread()};
  activity().records.remove_if([&](const Record& record) {
    if (record.thread != whole.thread || record.kernel.correlationId != this_thread().correlation) return false;
    whole.of_graph.push_back(record.work);
    whole.work = record.work;
    return true;
  });
  whole.graph.kind = CUPTI_ACTIVITY_KIND_GRAPH_TRACE;
  whole.graph.correlationId = this_thread().correlation;
  if (whole.work) activity().records.push_back(whole);
  ++machine().tallies["graphs timed whole"];
}

}  // namespace stand_in

using namespace stand_in;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): CUPTI's headers have their own style.
CUptiResult cuptiGetVersion(uint32_t* version) {
  // Its own numbers, for CUDA 12.0 to 12.9.
  constexpr std::array<uint32_t, 10> versions = {18, 18, 20, 21, 22, 23, 24, 25, 26, 27};
  STAND_IN_CUPTI_CALL {
    const int minor = release() % 1000 / 10;
    *version = release() < 13000 ? versions.at(minor) : release() / 1000 * 10'000 + minor * 100;
    return CUPTI_SUCCESS;
  };
}

CUptiResult cuptiGetResultString(CUptiResult /*result*/, const char** text) {
  STAND_IN_CUPTI_CALL {
    *text = "an error of the stand-in for CUPTI";
    return CUPTI_SUCCESS;
  };
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback, void* user) {
  STAND_IN_CUPTI_CALL {
    if (subscriber().callback != nullptr) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    subscriber() = {callback, user};
    *handle = reinterpret_cast<CUpti_SubscriberHandle>(&subscriber());
    return CUPTI_SUCCESS;
  };
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle /*handle*/) {
  STAND_IN_CUPTI_CALL {
    subscriber() = {};
    return CUPTI_SUCCESS;
  };
}

CUptiResult cuptiFinalize() {
  STAND_IN_CUPTI_CALL {
    if (std::ranges::any_of(activity().records, [](const Record& record) { return !record.work->is_done; }))
      report_misuse("CUPTI was taken down while it timed some work");
    subscriber() = {};
    activity() = {};
    return CUPTI_SUCCESS;
  };
}

CUptiResult cuptiEnableCallback(uint32_t enables, CUpti_SubscriberHandle /*handle*/, CUpti_CallbackDomain domain,
                                CUpti_CallbackId id) {
  STAND_IN_CUPTI_CALL {
    subscriber().enabled[{domain, id}] = enables != 0;
    return CUPTI_SUCCESS;
  };
}

// It only reads a table, and cannot fail.
CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char** name) {
  static constexpr auto names = std::to_array<std::pair<uint32_t, const char*>>({
#include "call_names.inc"
  });
  const auto* found = std::ranges::lower_bound(names, id, {}, &std::pair<uint32_t, const char*>::first);
  if (domain != CUPTI_CB_DOMAIN_DRIVER_API || found == names.end() || found->first != id)
    return CUPTI_ERROR_INVALID_PARAMETER;
  *name = found->second;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  STAND_IN_CUPTI_CALL {
    activity().request = request;
    activity().complete = complete;
    return CUPTI_SUCCESS;
  };
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  STAND_IN_CUPTI_CALL {
    if (kind == CUPTI_ACTIVITY_KIND_GRAPH_TRACE && is_sampling()) return CUPTI_ERROR_NOT_COMPATIBLE;
    activity().kinds.insert(kind);
    return CUPTI_SUCCESS;
  };
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
  STAND_IN_CUPTI_CALL {
    activity().kinds.erase(kind);
    return CUPTI_SUCCESS;
  };
}

CUptiResult cuptiActivityFlushAll(uint32_t flags) {
  STAND_IN_CUPTI_CALL {
    // A flush returns only when another, which may have taken its records, has delivered them.
    static bool is_flushing = false;
    machine().wait_until([] { return !is_flushing; });
    is_flushing = true;
    for (std::list<Record> records = take_records((flags & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED) != 0); !records.empty();) {
      uint8_t* buffer = nullptr;
      size_t size = 0;
      size_t filled = 0;
      size_t most_records = 0;
      activity().request(&buffer, &size, &most_records);
      for (; !records.empty() && filled + record_bytes <= size; filled += record_bytes) {
        write_record(records.front(), buffer + filled);
        records.pop_front();
      }
      const Unlock meanwhile;
      activity().complete(nullptr, 0, buffer, size, filled);
    }
    is_flushing = false;
    return CUPTI_SUCCESS;
  };
}

CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t filled, CUpti_Activity** record) {
  STAND_IN_CUPTI_CALL {
    uint8_t* next = *record == nullptr ? buffer : reinterpret_cast<uint8_t*>(*record) + record_bytes;
    if (next >= buffer + filled) return CUPTI_ERROR_MAX_LIMIT_REACHED;
    *record = reinterpret_cast<CUpti_Activity*>(next);
    return CUPTI_SUCCESS;
  };
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext /*context*/, uint32_t /*stream*/, size_t* dropped) {
  STAND_IN_CUPTI_CALL {
    *dropped = 0;
    return CUPTI_SUCCESS;
  };
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
