// What every call of the driver passes through: CUPTI's callbacks, the lock, and faults.
//
// STAND_IN_FAIL=NAME:N makes the agent's Nth call of NAME fail, and NAME:N+ every one from then on. At the end of the
// process a line is added to the file STAND_IN_REPORT: a JSON object of the machine's tallies, among which are the
// agent's calls by name.
#pragma once

#include <cupti.h>

#include "machine.h"

// The body of a function of the driver. `body` sees the arguments as `call`, and as the callbacks have left them.
// cuda.h turns many names into versioned ones, which must be expanded before they are pasted.
#define STAND_IN_CALL(name, ...) STAND_IN_VERSIONED_CALL(name, __VA_ARGS__)
#define STAND_IN_VERSIONED_CALL(name, ...) \
  name##_params call{__VA_ARGS__};         \
  return stand_in::Call{CUPTI_DRIVER_TRACE_CBID_##name, #name, &call, __builtin_return_address(0)} << [&]

// A function that the driver has from that release on. Before it, dlsym gives null.
#define STAND_IN_SINCE(first_release, name, implementation)                      \
  extern "C" decltype(&(implementation)) choose_##name() {                       \
    return stand_in::release() >= (first_release) ? &(implementation) : nullptr; \
  }                                                                              \
  extern "C" decltype(implementation) name __attribute__((ifunc("choose_" #name)))

namespace stand_in {

struct Call {
  CUpti_CallbackId id;
  const char* name;
  void* arguments;
  const void* caller;

  CUresult operator<<(const std::function<void()>& body) const;
};

// Under the lock. Counts one of the agent's calls, of the driver or of CUPTI.
bool is_to_fail(const std::string& name);
// Under the lock, which it lets go of meanwhile.
void tell_of_resource(CUpti_CallbackId id, const Context& context, void* descriptor = nullptr);

struct Subscriber {
  CUpti_CallbackFunc callback = nullptr;
  void* user = nullptr;
  std::map<std::pair<CUpti_CallbackDomain, CUpti_CallbackId>, bool> enabled;
};
Subscriber& subscriber();

// Loads the agent, the first time.
void start_driver();

}  // namespace stand_in
