#include "collect/session/ranks.h"

#include <sys/socket.h>

#include <fstream>

#include "base/hash.h"
#include "base/text.h"
#include "collect/session/classes.h"

namespace warpsight::session {
namespace {

constexpr const char* command_for_each_rank = "warpsight profile -o run.%r.wsp -- PROGRAM";

}  // namespace

// Open MPI's number for a job has few bits, and repeats where process numbers do; its key for the network does not.
// torchrun's own id differs between the nodes of some jobs, so it is of no use.
std::string job_in(const wire::Environment& environment) {
  std::string identity = environment("PMIX_NAMESPACE");
  if (identity.empty()) identity = environment("OMPI_MCA_ess_base_jobid");
  if (!identity.empty()) identity += environment("OMPI_MCA_orte_precondition_transports");
  if (identity.empty() && !environment("SLURM_STEP_ID").empty())
    identity = environment("SLURM_JOB_ID") + "." + environment("SLURM_STEP_ID");
  for (const char* name : {"FLUX_JOB_ID", "PALS_APID", "ALPS_APP_ID"}) {
    if (identity.empty()) identity = environment(name);
  }
  return identity.empty() ? "" : content_hash(as_bytes(identity));
}

bool is_one_of_several_ranks() { return wire::place_in().value_or(wire::Place()).ranks > 1; }

void identify_peer(int socket, ProcessRecords& process) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return;
  std::map<std::string, std::string> variables;
  std::ifstream file(fmt::format("/proc/{}/environ", peer.pid));
  for (std::string entry; std::getline(file, entry, '\0');) {
    const size_t sign = entry.find('=');
    if (sign != std::string::npos) variables.emplace(entry.substr(0, sign), entry.substr(sign + 1));
  }
  const wire::Environment environment = [&](const char* name) { return variables[name]; };
  process.place = wire::place_in(environment);
  if (process.place) process.rank = process.place->rank;
  // Files are merged by the launcher that started warpsight, if one did.
  process.job = is_one_of_several_ranks() ? job_in() : job_in(environment);
}

std::string hint_for_unseen_ranks(const std::vector<std::string>& command) {
  const std::string program = Path(command.front()).stem();
  if (!contains(" mpirun mpiexec orterun prterun srun jsrun aprun ibrun ", " " + program + " ")) return "";
  return fmt::format("; ranks on other machines are seen only by a warpsight of their own: {} ... {}", program,
                     command_for_each_rank);
}

void note_unseen_ranks(std::span<const ProcessRecords> processes, profile::Profile& profile) {
  std::optional<wire::Place> widest;
  std::set<uint32_t> seen;
  for (const ProcessRecords& process : processes) {
    if (!process.place || !process.place->has_other_machines) continue;
    widest = process.place;
    seen.insert(process.place->rank);
  }
  if (!widest || is_one_of_several_ranks()) return;
  const std::string part = fmt::format("the job has ranks on other machines, and this profile has only {} of its {}",
                                       seen.size(), widest->ranks == 0 ? "ranks" : counted(widest->ranks, "rank"));
  if (widest->starts_one_machine)
    return profile.note(profile::other_nodes_code,
                        part + "; profile each machine's launcher, and report on all the files");
  profile.note_gap("other-machines",
                   fmt::format("{}; to see all, let the launcher start one warpsight a rank: mpirun ... {}", part,
                               command_for_each_rank));
}

void add_rank_shares(const ProcessRecords& process, const std::map<uint32_t, profile::Kernel*>& kernels) {
  for (const auto& [id, kernel] : kernels) {
    for (const auto& [shape, samples] : process.functions.at(id).shapes) {
      const uint64_t total_ns = samples.summary().estimated_total_ns();
      profile::ProcessShare& own = kernel->measured.processes[process.id()];
      own = {own.launches + samples.launches, own.total_ns + total_ns};
      if (!process.rank) continue;
      auto share = std::ranges::lower_bound(kernel->measured.ranks, *process.rank, {}, &profile::RankShare::rank);
      if (share == kernel->measured.ranks.end() || share->rank != *process.rank)
        share = kernel->measured.ranks.insert(share, {*process.rank});
      share->launches += samples.launches;
      share->total_ns += total_ns;
    }
  }
}

}  // namespace warpsight::session
