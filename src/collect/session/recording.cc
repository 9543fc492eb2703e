#include "collect/session/recording.h"

#include <cstring>

#include "base/subprocess.h"
#include "base/text.h"
#include "base/toolkit.h"
#include "collect/measure/stalls/stalls.h"
#include "collect/session/assemble.h"
#include "collect/session/gpu_check.h"
#include "collect/session/opencl/results.h"
#include "collect/session/ranks.h"
#include "collect/session/repeated_input.h"
#include "collect/session/server.h"
#include "collect/session/timelines.h"

namespace warpsight::session {
namespace {

// Past this, twins are made while the program runs on, and serve later launches.
constexpr uint32_t default_wait_budget_ms = 10'000;
constexpr size_t launches_matched_between_runs = 1 << 15;
// A kernel of one block and one microsecond gets a few samples.
constexpr uint32_t brief_stall_period_exponent = 9;

// What one run of the program measures, beside times.
struct Measurements {
  bool stalls = false;
  bool counts = false;
  bool warps = false;
  bool counters = false;
};

struct RunResult {
  std::vector<ProcessRecords> processes;
  int status = 0;
  int fatal_signal = 0;
  int interruption = 0;  // a signal that warpsight got meanwhile
  std::vector<std::string> device_marks;
  size_t device_marks_left_out = 0;
};

// What the runs of one recording share.
struct Stage {
  std::optional<RunningProgram>* still_running;
  std::optional<RepeatedInput> input;  // only if there are two
};

RunResult run_to_its_end(const Recording& recording, Server& server, Stage& stage) {
  if (recording.host) {
    recording.host(server.socket_path());
    return {server.finish()};
  }
  std::optional<RunningProgram> own;
  std::optional<RunningProgram>& running = stage.still_running != nullptr ? *stage.still_running : own;
  RunningProgram& program =
      running.emplace(recording.command, server.environment(), stage.input ? stage.input->begin_run() : STDIN_FILENO);
  const Ending ending{[&] { return server.window_has_closed(); }, [&](int signal) { server.signal_processes(signal); }};
  const wire::Window& window = recording.window;
  const bool may_run_on = stage.still_running != nullptr && !window.kill && !stage.input;
  if (may_run_on && window.closes_ns != wire::Window::unlimited && program.runs_until(ending.is_due))
    return {server.finish()};
  const int status = program.wait(window.kill ? &ending : nullptr);
  RunResult result{{}, status, program.fatal_signal(), SignalShield::interruption()};
  running.reset();
  if (stage.input) stage.input->end_run();
  server.wait_for_stragglers();
  result.processes = server.finish();
  return result;
}

// These ask for the figures of particular launches, or for sums that other figures must add up to.
bool counts_real_launches(const Recording& recording) {
  return recording.every_launch || recording.slicing.per_sm || !recording.twins.tools.empty();
}

wire::Probing probing_of(const Recording& recording) {
  if (recording.every_launch) return wire::Probing::always;
  return recording.rerun || recording.warps || counts_real_launches(recording) ? wire::Probing::eager
                                                                               : wire::Probing::sparing;
}

RunResult run_once(const Recording& recording, Measurements measurements, const sass::Disassembler* disassembler,
                   const std::set<std::string>* hottest, Stage& stage) {
  std::optional<TwinMaker> twins;
  Service service{{}, recording.filter, nullptr, recording.journal, disassembler, hottest};
  if (recording.rerun) service.launches_kept_in_order = launches_matched_between_runs;
  // These take a kernel's launches in order, or plan its probes once.
  service.refines_twins = !recording.rerun && !recording.slicing.per_launch && recording.twins.tools.empty();
  service.is_focused = recording.host || recording.window != wire::Window() || recording.filter.names_kernels();
  wire::Settings& settings = service.settings;
  for (const Path& library : find_cupti_libraries()) settings.cupti_libraries.push_back(library);
  settings.cupti_is_chosen = !environment_variable("WARPSIGHT_CUPTI").empty();
  settings.spans = true;
  if (measurements.counts || measurements.warps) {
    if (disassembler != nullptr) service.twins = &twins.emplace(*disassembler, recording.twins);
    settings.probing = probing_of(recording);
    settings.wait_budget_ms =
        recording.every_launch || recording.rerun || measurements.warps ? ~0U : default_wait_budget_ms;
    settings.launches_apart = recording.slicing.per_launch && measurements.counts ? Slicing::most_launches : 0;
    settings.counts = measurements.counts;
    settings.tries_fixes = recording.adviser && measurements.counts && disassembler != nullptr;
    if (settings.tries_fixes) service.adviser = &*recording.adviser;
    service.samples_addresses = recording.twins.samples_addresses;
    settings.timeline_bytes = measurements.warps ? recording.timeline_bytes : 0;
  }
  if (disassembler != nullptr && measurements.stalls && settings.probing != wire::Probing::always) {
    settings.stall_period_exponent = recording.stall_period_exponent;
    if (recording.stall_period_exponent == usual_stall_period_exponent)
      settings.brief_stall_period_exponent = brief_stall_period_exponent;
  }
  if (measurements.counters)
    std::tie(settings.usual_metrics, settings.named_metrics) = std::pair(usual_metrics(), recording.metrics);
  wire::Window& window = settings.window = recording.window;
  const uint64_t start_ns = wire::monotonic_ns();
  window.opens_ns += start_ns;
  if (window.closes_ns != wire::Window::unlimited) window.closes_ns += start_ns;
  if (recording.journal != nullptr) recording.journal->clear();
  Server server(service);
  RunResult result = run_to_its_end(recording, server, stage);
  result.device_marks = read_device_marks(server.folder(), result.device_marks_left_out);
  return result;
}

bool has_launches(const RunResult& run) {
  return std::ranges::any_of(run.processes, [](const ProcessRecords& process) {
    return std::ranges::any_of(process.functions, [](const auto& entry) { return !entry.second.shapes.empty(); });
  });
}

constexpr const char* stopped_message = "warpsight was stopped for a while, and a process went on without it";

bool went_on_while_stopped(const RunResult& run) {
  return SignalShield::was_stopped() && run.interruption == 0 && run.fatal_signal == 0 &&
         !std::ranges::all_of(run.processes, &ProcessRecords::said_goodbye);
}

void note_how_it_ended(const RunResult& run, profile::Profile& profile) {
  const auto named = [](int signal) { return fmt::format("signal {} ({})", signal, strsignal(signal)); };
  if (run.interruption != 0) {
    profile.note_gap("interrupted", "the run was interrupted by " + named(run.interruption));
  } else if (run.fatal_signal != 0) {
    profile.note_gap("interrupted", "the program was ended by " + named(run.fatal_signal));
  }
  if (went_on_while_stopped(run)) profile.note_gap("recorder-stopped", stopped_message);
}

void require_launches(const Recording& recording, const RunResult& run) {
  if (has_launches(run)) return;
  const std::string& program = recording.command.front();
  std::string cause =
      fmt::format("{} launched no kernel{}", program, recording.window == wire::Window() ? "" : " inside the window");
  for (const ProcessRecords& process : run.processes) {
    if (!process.said_goodbye && !process.functions.empty())
      cause = fmt::format("{} ended before any record was sent", program);
    if (!process.troubles.empty()) cause = process.troubles.front().message;
  }
  if (went_on_while_stopped(run)) throw NothingMeasured(stopped_message, run.status);
  // Without a GPU, that is the cause, whatever else was seen.
  if (run.interruption == 0 && !recording.host &&
      std::ranges::all_of(run.processes, [](const ProcessRecords& process) { return process.devices.empty(); })) {
    const CheckResult devices = check_gpu({"devices"});
    if (!devices.passed)
      cause = fmt::format("{} launched no kernel, and there is no usable GPU: {}", program, devices.text);
    cause += hint_for_unseen_launches(program) + hint_for_unseen_ranks(recording.command);
  }
  throw NothingMeasured(cause, run.status);
}

// A metric that does not exist must not cost a run. Other failures show again in the run itself.
std::optional<profile::Diagnostic> ask_for_counters(const Recording& recording) {
  const CheckResult counters = check_counters(recording.metrics);
  if (counters.passed && !counters.text.empty()) throw Error("--metric: {}", counters.text);
  if (counters.passed || !contains(counters.text, "cannot read counters")) return std::nullopt;
  return explain_denial(counters_name, counters.text);
}

std::set<std::string> hottest_of(const Recording& recording, const RunResult& run) {
  std::set<std::string> ids;
  for (const profile::Kernel& kernel :
       assemble({run.processes, {}, recording.filter, recording.user_code, nullptr}).kernels) {
    if (ids.size() < ReplayChooser::hottest_kernels) ids.insert(kernel.id);
  }
  return ids;
}

// Its twins need no nvdisasm.
bool has_opencl(const RunResult& run) {
  return std::ranges::any_of(run.processes, [](const ProcessRecords& process) {
    return !process.functions.empty() && process.functions.begin()->second.opencl;
  });
}

profile::Profile run_and_assemble(const Recording& recording, std::optional<RunningProgram>* still_running) {
  const std::optional<sass::Disassembler> found = sass::Disassembler::find();
  const sass::Disassembler* disassembler = found ? &*found : nullptr;
  const bool has_twins = recording.counts || recording.warps;
  const bool has_two_runs = recording.rerun && (has_twins || recording.counters);
  Measurements of_first{recording.stall_period_exponent != 0, recording.counts, recording.warps, recording.counters};
  Measurements of_second;
  if (has_two_runs) {
    // Timelines hardly change a launch's time, so they give way to the counts.
    if (!recording.counts) std::swap(of_first.warps, of_second.warps);
    std::swap(of_first.counts, of_second.counts);
    std::swap(of_first.counters, of_second.counters);
  }
  Stage stage{still_running};
  if (has_two_runs) stage.input.emplace();
  RunResult first = run_once(recording, of_first, disassembler, nullptr, stage);
  // Ranks wait for each other, so all run again, whatever each has seen.
  const bool keeps_step = is_one_of_several_ranks();
  if (!keeps_step) require_launches(recording, first);

  // After a signal, such as Ctrl-C, nobody wants the program to start again.
  const bool runs_again = has_two_runs && first.status <= 128 && SignalShield::interruption() == 0 &&
                          stage.input->is_whole() &&
                          (disassembler != nullptr || recording.counters || has_opencl(first) || keeps_step);
  const std::set<std::string> hottest = of_second.counters ? hottest_of(recording, first) : std::set<std::string>();
  RunResult second = runs_again ? run_once(recording, of_second, disassembler, &hottest, stage) : RunResult();
  require_launches(recording, first);
  const auto run_with = [&](bool Measurements::* wanted) -> Assembly::Processes {
    if (!(of_first.*wanted) && !(of_second.*wanted)) return std::nullopt;
    return of_first.*wanted ? first.processes : second.processes;
  };
  const std::span<const ProcessRecords> counted =
      run_with(&Measurements::counts).value_or(std::span<const ProcessRecords>());
  RunResult& traced = of_second.warps ? second : first;
  Assembly assembly{first.processes,
                    counted,
                    recording.filter,
                    recording.user_code,
                    disassembler,
                    recording.twins.samples_addresses,
                    recording.slicing,
                    run_with(&Measurements::stalls),
                    run_with(&Measurements::warps),
                    run_with(&Measurements::counters),
                    {},
                    std::move(traced.device_marks)};
  for (const measure::MarkRequest& mark : recording.twins.marks) assembly.marks.push_back(mark.label);
  assembly.tools = recording.twins.tools;
  assembly.sums_all_classes = counts_real_launches(recording);
  profile::Profile profile = assemble(assembly);
  if (profile.run && recording.stall_period_exponent != 0)
    profile.run->stall_period = 1U << recording.stall_period_exponent;
  if (traced.device_marks_left_out != 0)
    profile.note_gap("dropped-marks", fmt::format("{} of the program's marks did not fit in 512 MB",
                                                  warpsight::counted(traced.device_marks_left_out, "collection")));
  profile::Run& run = profile.run ? *profile.run : profile.run.emplace();
  run.command = recording.command;
  run.exit_status = first.status != 0 ? first.status : second.status;
  note_how_it_ended(first, profile);
  note_how_it_ended(second, profile);
  note_unseen_ranks(first.processes, profile);
  if (stage.input && !stage.input->is_whole())
    profile.note_gap("long-input", "the program read over 1 GiB from a pipe, which cannot be repeated; give it a file");
  if (recording.counts && counted.empty() && (disassembler != nullptr || has_opencl(first)))
    profile.note_gap("no-rerun", "no counts: there was no second run that used the GPU");
  if (runs_again && first.status != second.status) {
    profile.note("rerun-differs",
                 fmt::format("the first run exited with status {}, the second with {}", first.status, second.status));
  }
  return profile;
}

}  // namespace

profile::Profile record(const Recording& recording, std::optional<RunningProgram>* still_running) {
  const std::optional<profile::Diagnostic> denial = recording.counters ? ask_for_counters(recording) : std::nullopt;
  if (!denial) return run_and_assemble(recording, still_running);
  Recording instead = recording;
  instead.counters = false;
  instead.counts = instead.twins.samples_addresses = true;
  profile::Profile profile = run_and_assemble(instead, still_running);
  profile.note_gap(denial->code, denial->message + " Counts and memory were collected instead.");
  for (profile::Kernel& kernel : profile.kernels)
    kernel.measured.collected[counters_name] = {"skipped", 0, denial->message};
  return profile;
}

}  // namespace warpsight::session
