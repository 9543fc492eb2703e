// What the launcher of a parallel job tells each of its processes, through the environment.
#pragma once

#include <array>
#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <optional>
#include <string>

namespace warpsight::wire {

// A process's variable by name, or nothing.
using Environment = std::function<std::string(const char* name)>;

inline std::string own_variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

struct Place {
  uint32_t rank = 0;
  uint32_t ranks = 0;  // in the job; 0 if the launcher does not say
  bool has_other_machines = false;
  bool starts_one_machine = false;  // the launcher does, so the user has started another on each of the rest
};

// Nothing if no launcher has numbered the process.
inline std::optional<Place> place_in(const Environment& environment = own_variable) {
  struct Launcher {
    const char* sign;  // without this variable the others mean something else
    const char* rank;
    const char* ranks;
    const char* local_ranks;
  };
  // Launchers start one another, and their variables are inherited, so the innermost is first. A batch script has a
  // SLURM_PROCID too, but is no rank of a step.
  constexpr std::array<Launcher, 11> launchers = {
      {{"TORCHELASTIC_RUN_ID", "RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE"},
       {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE"},
       {"PMIX_RANK", "PMIX_RANK", "SLURM_STEP_NUM_TASKS", ""},
       {"PMI_RANK", "PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS"},
       {"RANK", "RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE"},
       {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_LOCAL_SIZE"},
       {"JSM_NAMESPACE_RANK", "JSM_NAMESPACE_RANK", "JSM_NAMESPACE_SIZE", "JSM_NAMESPACE_LOCAL_SIZE"},
       {"FLUX_TASK_RANK", "FLUX_TASK_RANK", "FLUX_JOB_SIZE", ""},
       {"PALS_RANKID", "PALS_RANKID", "", ""},
       {"ALPS_APP_PE", "ALPS_APP_PE", "", ""},
       {"SLURM_STEP_ID", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", ""}}};
  const auto number = [&](const char* name) -> std::optional<uint32_t> {
    const std::string text = environment(name);
    uint32_t value = 0;
    const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), value);
    return failure == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
  };
  for (const Launcher& launcher : launchers) {
    const std::optional<uint32_t> rank = number(launcher.rank);
    if (!rank || environment(launcher.sign).empty()) continue;
    const uint32_t ranks = number(launcher.ranks).value_or(0);
    const std::optional<uint32_t> local_ranks = number(launcher.local_ranks);
    const bool starts_one_machine = std::string_view(launcher.rank) == "RANK";
    return Place{*rank, ranks, local_ranks ? *local_ranks < ranks : number("SLURM_STEP_NUM_NODES") > 1U,
                 starts_one_machine};
  }
  return std::nullopt;
}

}  // namespace warpsight::wire
