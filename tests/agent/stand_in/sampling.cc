// CUPTI's sampling of stalls. A launch gives one sample for each microsecond that it takes, all at its first
// instruction but for one at its second.
#include <cupti_pcsampling.h>
#include <cupti_profiler_target.h>

#include <cstring>

#include "activity.h"

namespace stand_in {
namespace {

constexpr size_t sampling_bytes = size_t{2} << 20;
constexpr std::array<const char*, 2> reasons = {"smsp__pcsamp_sample_count",
                                                "smsp__pcsamp_warps_issue_stalled_long_scoreboard"};

struct Sampled {
  std::shared_ptr<Work> work;
  uint64_t checksum = 0;
  std::string name;
};

struct Sampling : Object {
  CUpti_PCSamplingData* data = nullptr;
  std::list<Sampled> launches;
};

std::shared_ptr<Sampling> sampling_in(CUcontext context) {
  const auto found = machine().all<Sampling>(machine().use<Context>(context).get());
  if (found.empty()) refuse_misuse("sampling is not on", CUDA_ERROR_INVALID_VALUE);
  return found.front();
}

void write_row(CUpti_PCSamplingData& data, const Sampled& launch, uint64_t offset, uint32_t samples) {
  // The last member came with CUDA 12.4.
  const size_t row_bytes = release() < 12040 ? 56 : 64;
  auto* row =
      reinterpret_cast<CUpti_PCSamplingPCData*>(reinterpret_cast<char*>(data.pPcData) + data.totalNumPcs * row_bytes);
  if (row->size != row_bytes) refuse_misuse("its rows are of another release's size", CUDA_ERROR_INVALID_VALUE);
  ++data.totalNumPcs;
  row->cubinCrc = launch.checksum;
  row->pcOffset = offset;
  row->functionName = strdup(launch.name.c_str());
  row->stallReasonCount = reasons.size();
  for (uint32_t reason = 0; reason < reasons.size(); ++reason) row->stallReason[reason] = {reason, samples};
}

void deliver(Sampling& sampling, CUpti_PCSamplingData& data) {
  machine().advance();
  data.totalNumPcs = 0;
  sampling.launches.remove_if([&](const Sampled& launch) {
    if (!launch.work->is_done || data.totalNumPcs + 2 > data.collectNumPcs) return false;
    write_row(data, launch, 0, (launch.work->end_ns - launch.work->start_ns) / 1000 - 1);
    write_row(data, launch, 16, 1);
    return true;
  });
}

}  // namespace

uint64_t checksum_of(std::span<const uint8_t> image) {
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(image.data()), image.size()});
}

bool is_sampling() { return !machine().all<Sampling>().empty(); }

void sample_launch(const Launch& launch, const std::shared_ptr<Work>& work) {
  for (const std::shared_ptr<Sampling>& sampling : machine().all<Sampling>(work->context))
    sampling->launches.push_back({work, checksum_of(launch.function->module->image), launch.function->name});
}

}  // namespace stand_in

using namespace stand_in;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): CUPTI's headers have their own style.
CUptiResult cuptiGetCubinCrc(CUpti_GetCubinCrcParams* call) {
  STAND_IN_CUPTI_CALL {
    call->cubinCrc = checksum_of({static_cast<const uint8_t*>(call->cubin), call->cubinSize});
    return CUPTI_SUCCESS;
  };
}

CUptiResult cuptiProfilerInitialize(CUpti_Profiler_Initialize_Params* /*call*/) {
  STAND_IN_CUPTI_CALL { return CUPTI_SUCCESS; };
}

CUptiResult cuptiProfilerDeInitialize(CUpti_Profiler_DeInitialize_Params* /*call*/) {
  STAND_IN_CUPTI_CALL {
    machine().spoil_captures(nullptr);
    return CUPTI_SUCCESS;
  };
}

CUptiResult cuptiProfilerGetCounterAvailability(CUpti_Profiler_GetCounterAvailability_Params* call) {
  STAND_IN_CUPTI_CALL {
    if (call->pCounterAvailabilityImage != nullptr) machine().wait_for_context(*machine().use<Context>(call->ctx));
    call->counterAvailabilityImageSize = 1;
    return CUPTI_SUCCESS;
  };
}

CUptiResult cuptiPCSamplingEnable(CUpti_PCSamplingEnableParams* call) {
  STAND_IN_CUPTI_CALL {
    const std::shared_ptr<Context> context = machine().use<Context>(call->ctx);
    machine().spoil_captures(context.get());
    machine().wait_for_context(*context);
    for (const std::shared_ptr<Sampling>& other : machine().all<Sampling>()) {
      if (other->context->device == context->device) return CUPTI_ERROR_HARDWARE_BUSY;
    }
    machine().create<Sampling>(context.get(), sampling_bytes);
    return CUPTI_SUCCESS;
  };
}

CUptiResult cuptiPCSamplingDisable(CUpti_PCSamplingDisableParams* call) {
  STAND_IN_CUPTI_CALL {
    const std::shared_ptr<Sampling> sampling = sampling_in(call->ctx);
    machine().spoil_captures(machine().use<Context>(call->ctx).get());
    machine().wait_for_context(*machine().use<Context>(call->ctx));
    machine().destroy(*sampling);
    if (sampling->data != nullptr) deliver(*sampling, *sampling->data);
    return CUPTI_SUCCESS;
  };
}

CUptiResult cuptiPCSamplingGetNumStallReasons(CUpti_PCSamplingGetNumStallReasonsParams* call) {
  STAND_IN_CUPTI_CALL {
    *call->numStallReasons = reasons.size();
    return CUPTI_SUCCESS;
  };
}

CUptiResult cuptiPCSamplingGetStallReasons(CUpti_PCSamplingGetStallReasonsParams* call) {
  STAND_IN_CUPTI_CALL {
    for (uint32_t reason = 0; reason < reasons.size(); ++reason) {
      call->stallReasonIndex[reason] = reason;
      std::snprintf(call->stallReasons[reason], CUPTI_STALL_REASON_STRING_SIZE, "%s", reasons.at(reason));
    }
    return CUPTI_SUCCESS;
  };
}

CUptiResult cuptiPCSamplingSetConfigurationAttribute(CUpti_PCSamplingConfigurationInfoParams* call) {
  STAND_IN_CUPTI_CALL {
    for (const auto& setting : std::span(call->pPCSamplingConfigurationInfo, call->numAttributes)) {
      if (setting.attributeType != CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_DATA_BUFFER) continue;
      sampling_in(call->ctx)->data =
          static_cast<CUpti_PCSamplingData*>(setting.attributeData.samplingDataBufferData.samplingDataBuffer);
    }
    return CUPTI_SUCCESS;
  };
}

CUptiResult cuptiPCSamplingGetData(CUpti_PCSamplingGetDataParams* call) {
  STAND_IN_CUPTI_CALL {
    deliver(*sampling_in(call->ctx), *static_cast<CUpti_PCSamplingData*>(call->pcSamplingData));
    return CUPTI_SUCCESS;
  };
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
