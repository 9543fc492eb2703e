#include "collect/agent/cuda/counter_claim.h"

#include <cupti_profiler_target.h>

#include <array>
#include <climits>

#include "collect/wire/socket.h"

namespace warpsight::agent {
namespace {

// CUPTI asks for this by name alone, so it does not find it beside itself, where Python's packages have it.
void load_library_beside(void* cupti) {
  std::array<char, PATH_MAX> folder{};
  if (dlinfo(cupti, RTLD_DI_ORIGIN, folder.data()) == 0)
    dlopen((folder.data() + std::string("/libnvperf_host.so")).c_str(), RTLD_NOW);
}

}  // namespace

// The claim is a name in Linux's abstract space of sockets: it needs no folder that all users share, and goes with its
// process. Nothing listens there.
CounterClaim::CounterClaim() : socket_(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  CUdevice device = 0;
  CUuuid id{};
  Driver::get().context_device(&device);
  Driver::get().device_id(&id, device);
  const sockaddr_un address =
      wire::socket_address('\0' + ("warpsight-counters-" + std::string(id.bytes, sizeof id.bytes)));
  holds_ = bind(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 || errno != EADDRINUSE;
}

CounterClaim::~CounterClaim() { close(socket_); }

std::vector<uint8_t> available_counters(const Cupti& cupti, CUcontext context, const std::string& action) {
  void* library = cupti.library;
  load_library_beside(library);
  const WARPSIGHT_IMPORT(initialize, cuptiProfilerInitialize);
  const WARPSIGHT_IMPORT(availability, cuptiProfilerGetCounterAvailability);
  CUpti_Profiler_Initialize_Params start{CUpti_Profiler_Initialize_Params_STRUCT_SIZE};
  cupti.check(initialize(&start), action);
  // Only the second call, with room for the answer, goes to the hardware.
  CUpti_Profiler_GetCounterAvailability_Params question{CUpti_Profiler_GetCounterAvailability_Params_STRUCT_SIZE,
                                                        nullptr, context};
  cupti.check(availability(&question), action);
  std::vector<uint8_t> answer(question.counterAvailabilityImageSize);
  question.pCounterAvailabilityImage = answer.data();
  cupti.check(availability(&question), action);
  return answer;
}

void end_profiler(const Cupti& cupti) {
  void* library = cupti.library;
  const WARPSIGHT_IMPORT(deinitialize, cuptiProfilerDeInitialize);
  CUpti_Profiler_DeInitialize_Params end{CUpti_Profiler_DeInitialize_Params_STRUCT_SIZE};
  deinitialize(&end);
}

}  // namespace warpsight::agent
