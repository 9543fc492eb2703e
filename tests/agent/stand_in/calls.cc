#include "calls.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <utility>

#include "kernels.h"

namespace stand_in {
namespace {

std::atomic<bool> has_started = false;
std::atomic<bool> is_forked_child = false;

Dl_info file_of(const void* address) {
  Dl_info found{.dli_fname = ""};
  dladdr(address, &found);
  return found;
}

bool is_in_program(const void* address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives it as a number.
  static const void* program = file_of(reinterpret_cast<const void*>(getauxval(AT_ENTRY))).dli_fbase;
  static auto* known = new std::map<const void*, bool>;
  const auto [entry, is_new] = known->try_emplace(address);
  // Python calls through libffi.
  if (is_new)
    entry->second = file_of(address).dli_fbase == program || std::strstr(file_of(address).dli_fname, "ffi") != nullptr;
  return entry->second;
}

void call_back(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  const Thread before = this_thread();
  {
    const Unlock meanwhile;
    subscriber().callback(subscriber().user, domain, id, data);
  }
  if (this_thread().contexts != before.contexts || this_thread().capture_mode != before.capture_mode)
    report_misuse("a callback has changed the thread's context or its mode of capture");
  this_thread() = before;
}

__attribute__((destructor)) void write_report() {
  const char* path = std::getenv("STAND_IN_REPORT");
  if (path == nullptr || is_forked_child) return;
  const Lock lock;
  std::map<std::string, uint64_t> tallies = machine().tallies;
  for (const auto& [handle, object] : machine().objects) tallies["agent's objects"] += object->is_agents ? 1 : 0;
  std::string line = "{\"process\": " + std::to_string(getpid());
  for (const auto& [name, count] : tallies) line += ", \"" + name + "\": " + std::to_string(count);
  const int file = open(path, O_WRONLY | O_CREAT | O_APPEND, 0600);
  dprintf(file, "%s}\n", line.c_str());
  close(file);
}

}  // namespace

Subscriber& subscriber() {
  static auto* one = new Subscriber;
  return *one;
}

bool is_to_fail(const std::string& name) {
  const uint64_t count = ++machine().tallies[name];
  const char* chosen = std::getenv("STAND_IN_FAIL");
  const std::string fault = chosen != nullptr ? chosen : "";
  if (!fault.starts_with(name + ":")) return false;
  const uint64_t first = std::stoul(fault.substr(name.size() + 1));
  const bool fails = count == first || (count > first && fault.ends_with('+'));
  machine().tallies["faults"] += fails ? 1 : 0;
  return fails;
}

void tell_of_resource(CUpti_CallbackId id, const Context& context, void* descriptor) {
  CUpti_ResourceData data{};
  data.context = static_cast<CUcontext>(context.handle);
  data.resourceDescriptor = descriptor;
  if (subscriber().enabled[{CUPTI_CB_DOMAIN_RESOURCE, id}]) call_back(CUPTI_CB_DOMAIN_RESOURCE, id, &data);
}

CUresult Call::operator<<(const std::function<void()>& body) const {
  if (!has_started || is_forked_child) return CUDA_ERROR_NOT_INITIALIZED;
  static uint32_t last_correlation = 0;
  const Lock lock;
  Thread& thread = this_thread();
  thread.is_agent_calling = !is_in_program(caller);
  thread.call = name;
  thread.correlation = ++last_correlation;
  CUresult result = CUDA_SUCCESS;
  uint64_t carried = 0;
  const std::shared_ptr<const Function> launched = function_launched_by(id, arguments);
  const auto tell = [&, is_followed = subscriber().enabled[{CUPTI_CB_DOMAIN_DRIVER_API, id}]](auto site) {
    CUpti_CallbackData data{site, name, arguments, &result, launched ? launched->name.c_str() : nullptr};
    data.context = thread.contexts.empty() ? nullptr : thread.contexts.back();
    data.correlationData = &carried;
    data.correlationId = thread.correlation;
    if (is_followed) call_back(CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
  };
  tell(CUPTI_API_ENTER);
  try {
    if (thread.is_agent_calling && is_to_fail(name)) throw Failure{CUDA_ERROR_UNKNOWN};
    machine().advance();
    if (launched) check_stand_in_for(*launched, *function_launched_by(id, arguments));
    body();
  } catch (const Failure& failure) {
    result = failure.result;
  }
  tell(CUPTI_API_EXIT);
  return result;
}

void start_driver() {
  if (has_started.exchange(true)) return;
  pthread_atfork(nullptr, nullptr, [] { is_forked_child = true; });
  const char* path = std::getenv("CUDA_INJECTION64_PATH");
  if (path == nullptr) return;
  void* agent = dlopen(path, RTLD_NOW);
  if (agent == nullptr) return report_misuse(dlerror());
  reinterpret_cast<int (*)()>(dlsym(agent, "InitializeInjection"))();
}

}  // namespace stand_in
