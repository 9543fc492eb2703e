// The ways into the agent. The driver loads this library because CUDA_INJECTION64_PATH names it, and calls
// InitializeInjection; or else Python's package does, and attaches it for one block after another.
// Every callback passes through `guarded`, so no exception reaches the program.
#include <cstdlib>

#include "collect/agent/cuda/agent.h"
#include "collect/agent/cuda/exit_hook.h"

namespace warpsight::agent {
namespace {

constexpr size_t record_buffer_bytes = size_t{256} << 10;

struct Attachment {
  explicit Attachment(const char* socket_path) : link(socket_path) {}

  Link link;
  std::optional<Agent> agent;
  CUpti_SubscriberHandle subscriber = nullptr;
};

// Not destroyed at the exit: the driver goes on calling back while the process's destructors run.
std::atomic<Attachment*> current = nullptr;

template <class Action>
void guarded(const Action& action) noexcept {
  Attachment* attachment = current;
  try {
    try {
      if (attachment != nullptr) action(*attachment->agent);
    } catch (const std::exception& error) {
      attachment->link.send(wire::Trouble{"agent-error", error.what()});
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

void subscribe(Attachment& attachment, bool may_take_over) {
  const Cupti& cupti = attachment.agent->cupti();
  // Also if nobody is subscribed: torch.profiler leaves CUPTI stamping its records with another clock.
  if (may_take_over) cupti.finalize();
  cupti.check(cupti.subscribe(&attachment.subscriber, on_callback, nullptr), "start CUPTI");
  cupti.check(cupti.register_buffers(on_buffer_wanted, on_buffer_filled), "time kernels");
}

void follow_process() {
  pthread_atfork(nullptr, nullptr, [] {
    if (Attachment* parents = current.exchange(nullptr)) parents->link.abandon();
  });
  std::atexit([] { guarded([](Agent& running) { running.finish(); }); });
}

void unsubscribe(Attachment& attachment) {
  if (attachment.subscriber == nullptr) return;
  attachment.agent->cupti().unsubscribe(attachment.subscriber);
  // Only this gives the program its speed back.
  attachment.agent->cupti().finalize();
}

// Throws why it could not, which the recorder is told too.
void start(const char* socket_path, bool is_late, bool may_take_over) {
  auto* attachment = new Attachment(socket_path);
  const std::optional<wire::Settings> settings = attachment->link.ask<wire::Settings>(wire::Hello());
  if (!settings) throw std::runtime_error("warpsight's recorder does not answer");
  try {
    attachment->agent.emplace(attachment->link, *settings, is_late);
    current = attachment;
    subscribe(*attachment, may_take_over);
    attachment->agent->start(attachment->subscriber);
  } catch (const std::exception& error) {
    current = nullptr;
    if (is_late) unsubscribe(*attachment);
    attachment->link.send(wire::Trouble{"agent-not-started", error.what()});
    attachment->link.send(wire::Goodbye());
    attachment->link.abandon();
    throw;
  }
  static std::once_flag once;
  std::call_once(once, follow_process);
}

void detach() {
  // Another thread may be in a callback just now, so each is destroyed only when the next has ended.
  static Attachment* previous = nullptr;
  guarded([](Agent& running) { running.leave(); });
  // In case that has failed.
  guarded([](Agent& running) { running.finish(); });
  Attachment* attachment = current;
  if (attachment == nullptr) return;
  unsubscribe(*attachment);
  current = nullptr;
  attachment->link.abandon();
  if (previous != nullptr && !previous->agent->host_calls().is_awaited()) delete previous;
  previous = attachment;
}

}  // namespace
}  // namespace warpsight::agent

// NOLINTNEXTLINE(readability-identifier-naming): the driver looks for this name.
extern "C" __attribute__((visibility("default"))) int InitializeInjection() {
  static bool was_called = false;
  try {
    const char* socket_path = std::getenv(warpsight::wire::socket_variable);
    if (socket_path != nullptr && !std::exchange(was_called, true)) warpsight::agent::start(socket_path, false, false);
  } catch (...) {
    // The program runs on unprofiled, and the recorder reports what it heard.
  }
  return 1;
}

// Returns null, or why it failed. With `may_take_over`, all that an earlier client has left in CUPTI goes.
extern "C" __attribute__((visibility("default"))) const char* warpsight_attach(const char* socket_path,
                                                                               int may_take_over) {
  static std::string failure;
  try {
    warpsight::agent::start(socket_path, true, may_take_over != 0);
  } catch (const std::exception& error) {
    return (failure = error.what()).c_str();
  }
  warpsight::agent::guarded([](warpsight::agent::Agent& running) { running.catch_up(); });
  return nullptr;
}

extern "C" __attribute__((visibility("default"))) void warpsight_detach() { warpsight::agent::detach(); }
