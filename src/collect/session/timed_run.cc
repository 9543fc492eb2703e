#include "collect/session/timed_run.h"

#include "base/subprocess.h"
#include "base/toolkit.h"
#include "collect/session/assemble.h"
#include "collect/session/server.h"

namespace warpsight::session {

TimedRun time_run(const std::vector<std::string>& command, std::optional<double> timeout_seconds) {
  const profile::KernelFilter all_kernels;
  Service service{.filter = all_kernels, .launches_kept_in_order = SIZE_MAX};
  for (const Path& library : find_cupti_libraries()) service.settings.cupti_libraries.push_back(library);
  service.settings.cupti_is_chosen = !environment_variable("WARPSIGHT_CUPTI").empty();
  Server server(service);

  TimedRun run;
  const uint64_t start_ns = wire::monotonic_ns();
  const Ending ending{[&] { return run.timed_out = (wire::monotonic_ns() - start_ns) / 1e9 > *timeout_seconds; },
                      [&](int signal) { server.signal_processes(signal); }};
  run.status = run_program(command, server.environment(), timeout_seconds ? &ending : nullptr);
  const std::vector<ProcessRecords> processes = server.finish();
  for (const ProcessRecords& process : processes) {
    for (const auto& [id, function] : process.functions) {
      for (const auto& [shape, samples] : function.shapes)
        run.launches_ns.emplace(function.name, samples.untouched_in_order);
    }
  }
  run.profile = assemble({.timed = processes, .filter = all_kernels, .user_code = profile::UserCode()});
  // No listing was wanted, so none is missing.
  std::erase_if(run.profile.diagnostics, [](const profile::Diagnostic& one) { return one.code == "no-nvdisasm"; });
  run.profile.complete = run.profile.diagnostics.empty();
  return run;
}

}  // namespace warpsight::session
