// The driver loads this library because CUDA_INJECTION64_PATH names it, and calls InitializeInjection.
// Every way into the agent passes through `guarded`, so no exception reaches the program.
#include <cstdlib>

#include "collect/agent/cuda/agent.h"
#include "collect/agent/cuda/exit_hook.h"

namespace warpsight::agent {
namespace {

constexpr size_t record_buffer_bytes = size_t{256} << 10;

// Never destroyed: the driver goes on calling back while the process's destructors run.
Link* link = nullptr;
std::atomic<Agent*> agent = nullptr;

template <class Action>
void guarded(const Action& action) noexcept {
  try {
    try {
      if (Agent* running = agent) action(*running);
    } catch (const std::exception& error) {
      link->send(wire::Trouble{"agent-error", error.what()});
    }
  } catch (...) {
    // Not even the report could be sent.
  }
}

void on_exit_beginning() {
  guarded([](Agent& running) { running.before_exit(); });
}

void CUPTIAPI on_callback(void* /*user*/, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  // The agent's own calls of the driver come back here, and only their copies and the loads that they cause matter.
  static thread_local bool inside = false;
  if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
    guarded([&](Agent& running) {
      std::optional<HostCalls::Callback> timed;
      if (!inside && !ContextScope::is_open()) timed.emplace(running.host_calls(), id, nullptr);
      running.on_resource(id, *static_cast<const CUpti_ResourceData*>(data));
    });
  } else if (domain == state_domain) {
    guarded([&](Agent& running) { running.on_fatal_error(data); });
  } else if (inside || ContextScope::is_open()) {
    guarded([&](Agent& running) { running.on_own_call(id, *static_cast<const CUpti_CallbackData*>(data)); });
  } else {
    inside = true;
    const auto& call = *static_cast<const CUpti_CallbackData*>(data);
    guarded([&](Agent& running) {
      const HostCalls::Callback timed(running.host_calls(), id, &call);
      running.on_driver_call(id, call);
      if (call.callbackSite == CUPTI_API_EXIT && running.launches(id)) keep_exit_hook_first<on_exit_beginning>();
    });
    inside = false;
  }
}

void CUPTIAPI on_buffer_wanted(uint8_t** buffer, size_t* size, size_t* most_records) {
  // CUPTI clears it.
  *buffer = static_cast<uint8_t*>(std::malloc(record_buffer_bytes));
  *size = *buffer == nullptr ? 0 : record_buffer_bytes;
  *most_records = 0;
}

void CUPTIAPI on_buffer_filled(CUcontext context, uint32_t stream, uint8_t* buffer, size_t /*size*/, size_t filled) {
  guarded([&](Agent& running) { running.launch_log().take_records(context, stream, buffer, filled); });
  std::free(buffer);
}

void start(const wire::Settings& settings) {
  auto* started = new Agent(*link, settings);
  agent = started;
  const Cupti& cupti = started->cupti();
  CUpti_SubscriberHandle subscriber = nullptr;
  cupti.check(cupti.subscribe(&subscriber, on_callback, nullptr), "start CUPTI");
  cupti.check(cupti.register_buffers(on_buffer_wanted, on_buffer_filled), "time kernels");
  started->start(subscriber);
  std::atexit([] { guarded([](Agent& running) { running.finish(); }); });
}

void initialize() {
  const char* socket_path = std::getenv(wire::socket_variable);
  if (socket_path == nullptr || link != nullptr) return;
  link = new Link(socket_path);
  const std::optional<wire::Settings> settings = link->ask<wire::Settings>(wire::Hello());
  if (!settings) return;
  pthread_atfork(nullptr, nullptr, [] {
    agent = nullptr;
    link->abandon();
  });
  try {
    start(*settings);
  } catch (const std::exception& error) {
    agent = nullptr;
    link->send(wire::Trouble{"agent-not-started", error.what()});
    link->send(wire::Goodbye());
  }
}

}  // namespace
}  // namespace warpsight::agent

// NOLINTNEXTLINE(readability-identifier-naming): the driver looks for this name.
extern "C" __attribute__((visibility("default"))) int InitializeInjection() {
  try {
    warpsight::agent::initialize();
  } catch (...) {
    // The program runs on unprofiled, and the recorder reports that it heard nothing.
  }
  return 1;
}
