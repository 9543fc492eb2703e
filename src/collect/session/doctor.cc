#include "collect/session/doctor.h"

#include <fmt/ranges.h>

#include "base/text.h"
#include "base/toolkit.h"
#include "collect/measure/stalls/stalls.h"
#include "collect/session/gpu_check.h"
#include "collect/session/recording.h"

namespace warpsight::session {
namespace {

using profile::Check;

bool passed(const Check& check) { return check.status == "ok"; }
Check skipped(std::string name, std::string_view needs) {
  return {std::move(name), "skipped", fmt::format("needs {}", needs)};
}

Check check_driver() {
  const CheckResult driver = check_gpu({"driver"});
  if (driver.passed) return {"driver", "ok", "supports CUDA " + driver.text};
  return {
      "driver", "failed", driver.text,
      "Install NVIDIA's driver, 525 or later; in a container, start it with the GPUs passed in. inspect, report and "
      "instrument work without one."};
}

Check check_devices(const Check& driver) {
  if (!passed(driver)) return skipped("gpu", "the driver");
  const CheckResult devices = check_gpu({"devices"});
  if (!devices.passed || devices.text.empty()) {
    return {"gpu", "failed", devices.text.empty() ? "none was found" : devices.text,
            "See that nvidia-smi lists a GPU, and that CUDA_VISIBLE_DEVICES does not hide it."};
  }
  std::vector<std::string> names;
  bool supported = true;
  for (const std::string_view line : split(devices.text, '\n')) {
    const device::Arch arch{static_cast<uint32_t>(leading_number(line).value_or(0))};
    names.push_back(fmt::format("{} ({})", line.substr(line.find(' ') + 1), arch.name()));
    supported &= device::limits_of(arch).has_value();
  }
  return {"gpu", "ok",
          fmt::format("{}{}", fmt::join(names, ", "), supported ? "" : "; only sm_75 to sm_121 can be counted")};
}

Check check_cupti() {
  const std::vector<Path> libraries = find_cupti_libraries();
  if (!libraries.empty()) return {"cupti", "ok", libraries.front()};
  return {"cupti", "failed", "libcupti was not found",
          "profile needs it, unless the program brings its own. Run 'pip install nvidia-cuda-cupti-cu12', or set "
          "CUDA_HOME to a toolkit, or WARPSIGHT_CUPTI to the library."};
}

Check check_nvdisasm() {
  const char* remedy =
      "Listings and counts need it; times and resources do not. Run 'pip install nvidia-cuda-nvdisasm', or put the "
      "toolkit's or conda-forge's on PATH or in WARPSIGHT_NVDISASM.";
  const std::optional<sass::Disassembler> disassembler = sass::Disassembler::find();
  if (!disassembler) return {"nvdisasm", "failed", "it was not found", remedy};
  const sass::Word exit{0x794d, 0x000fea0003800000};
  const sass::Disassembly trial =
      sass::Disassembler(disassembler->program(), Cache("")).disassemble({90}, {bytes_of(exit)}).front();
  if (!trial.failure.empty()) return {"nvdisasm", "failed", trial.failure, remedy};
  return {"nvdisasm", "ok", disassembler->program()};
}

// Changing a launch's arguments in a callback is not documented, so it is tried on the driver at hand.
Check check_twin_swap(std::optional<profile::Profile>& trial) {
  std::string failure;
  try {
    // Counts by multiprocessor are of the real launch, never of an echo.
    const profile::Profile& profile = trial.emplace(
        record({.command = {gpu_check_program(), "launch"}, .slicing = {.per_sm = true}, .stall_period_exponent = 10}));
    const profile::Collection& counts = profile.kernels.front().measured.collected.at("counts");
    failure = counts.status == "exact" ? "" : counts.reason;
    if (profile.run && profile.run->exit_status != 0) failure = "the test kernel failed, or gave a wrong result";
  } catch (const std::exception& error) {
    failure = error.what();
  }
  if (failure.empty()) return {"twin-swap", "ok", "a test kernel was timed and counted, and its result was right"};
  return {"twin-swap", "failed", failure,
          "If another profiler or debugger is attached, close it. Otherwise use profile --collect time, which swaps "
          "nothing."};
}

Check denied(std::string name, const std::string& failure, const std::string& remedy) {
  return {std::move(name), "failed", failure,
          std::string(trim("Times, counts and timelines do not need it. " + remedy))};
}

Check check_counter_permission() {
  const CheckResult counters = check_counters({});
  if (counters.passed) return {"counter-permission", "ok", "hardware counters can be read"};
  return denied("counter-permission", counters.text, remedy_for_denial(counters.text));
}

Check check_stall_sampling(const std::optional<profile::Profile>& trial) {
  if (!trial) return skipped("stall-sampling", "a test kernel that can be profiled");
  const profile::Collection& stalls = trial->kernels.front().measured.collected.at(stalls_name);
  if (stalls.status != "skipped") return {"stall-sampling", "ok", "a test kernel's stalls were sampled"};
  return denied("stall-sampling", stalls.reason, "");
}

}  // namespace

std::vector<Check> examine_machine() {
  const Check driver = check_driver();
  const Check gpu = check_devices(driver);
  const Check cupti = check_cupti();
  const Check nvdisasm = check_nvdisasm();
  const bool can_time = passed(gpu) && passed(cupti);
  std::optional<profile::Profile> trial;
  const Check twin_swap =
      can_time && passed(nvdisasm) ? check_twin_swap(trial) : skipped("twin-swap", "a GPU, CUPTI and nvdisasm");
  return {driver,
          gpu,
          cupti,
          nvdisasm,
          twin_swap,
          can_time ? check_counter_permission() : skipped("counter-permission", "a GPU and CUPTI"),
          check_stall_sampling(trial)};
}

}  // namespace warpsight::session
