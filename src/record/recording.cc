#include "record/recording.h"

#include "base/subprocess.h"
#include "base/toolkit.h"
#include "record/assemble.h"
#include "record/gpu_check.h"
#include "record/program_run.h"
#include "record/server.h"

namespace warpsight::record {
namespace {

// Past this, twins are made while the program runs on, and serve later launches.
constexpr uint32_t default_wait_budget_ms = 10'000;

struct RunResult {
  std::vector<ProcessRecords> processes;
  int status = 0;
};

RunResult run_once(const Recording& recording, const sass::Disassembler* disassembler) {
  std::optional<TwinMaker> twins;
  Service service{{}, recording.filter, nullptr, recording.journal};
  for (const Path& library : find_cupti_libraries()) service.settings.cupti_libraries.push_back(library);
  service.settings.cupti_is_chosen = !environment_variable("WARPSIGHT_CUPTI").empty();
  if (disassembler != nullptr) {
    service.twins = &twins.emplace(*disassembler, recording.twins);
    service.settings.probing = recording.every_launch ? wire::Probing::always : wire::Probing::ever_fewer;
    service.settings.wait_budget_ms = recording.every_launch || recording.rerun ? ~0U : default_wait_budget_ms;
    service.settings.launches_apart = recording.slicing.per_launch ? Slicing::most_launches : 0;
  }
  wire::Window& window = service.settings.window = recording.window;
  const uint64_t start_ns = wire::monotonic_ns();
  window.opens_ns += start_ns;
  if (window.closes_ns != wire::Window::unlimited) window.closes_ns += start_ns;
  if (recording.journal != nullptr) recording.journal->clear();
  Server server(service);
  const Ending ending{[&] { return server.window_has_closed(); }, [&](int signal) { server.signal_processes(signal); }};
  const int status = run_program(recording.command, server.environment(), window.kill ? &ending : nullptr);
  return {server.finish(), status};
}

void require_launches(const Recording& recording, const RunResult& run) {
  for (const ProcessRecords& process : run.processes) {
    if (std::ranges::any_of(process.functions, [](const auto& entry) { return !entry.second.shapes.empty(); })) return;
  }
  const std::string& program = recording.command.front();
  std::string cause =
      fmt::format("{} launched no kernel{}", program, recording.window == wire::Window() ? "" : " inside the window");
  for (const ProcessRecords& process : run.processes) {
    if (!process.said_goodbye && !process.functions.empty())
      cause = fmt::format("{} ended before any record was sent", program);
    if (!process.troubles.empty()) cause = process.troubles.front().message;
  }
  // Without a GPU, that is the cause, whatever else was seen.
  if (std::ranges::all_of(run.processes, [](const ProcessRecords& process) { return process.devices.empty(); })) {
    const CheckResult devices = check_gpu({"devices"});
    if (!devices.passed)
      cause = fmt::format("{} launched no kernel, and there is no usable GPU: {}", program, devices.text);
  }
  throw Error("nothing was measured: {}{}", cause,
              run.status == 0 ? "" : fmt::format(" (it exited with status {})", run.status));
}

}  // namespace

profile::Profile record(const Recording& recording) {
  const std::optional<sass::Disassembler> found = sass::Disassembler::find();
  const sass::Disassembler* disassembler = found ? &*found : nullptr;
  const bool probes = recording.counts && disassembler != nullptr;
  const RunResult first = run_once(recording, probes && !recording.rerun ? disassembler : nullptr);
  require_launches(recording, first);

  // After a signal, such as Ctrl-C, nobody wants the program to start again.
  const bool runs_again = probes && recording.rerun && first.status <= 128;
  const RunResult second = runs_again ? run_once(recording, disassembler) : RunResult();
  std::span<const ProcessRecords> counted;
  if (recording.counts) counted = probes && recording.rerun ? second.processes : first.processes;
  profile::Profile profile = assemble({first.processes, counted, recording.filter, recording.user_code, disassembler,
                                       recording.twins.samples_addresses, recording.slicing});
  profile::Run& run = profile.run ? *profile.run : profile.run.emplace();
  run.command = recording.command;
  run.exit_status = first.status != 0 ? first.status : second.status;
  if (recording.counts && counted.empty())
    profile.note_gap("no-rerun", "no counts: there was no second run that used the GPU");
  if (runs_again && first.status != second.status) {
    profile.note("rerun-differs",
                 fmt::format("the first run exited with status {}, the second with {}", first.status, second.status));
  }
  return profile;
}

}  // namespace warpsight::record
