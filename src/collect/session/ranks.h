// Which rank of a parallel job each process is, and each rank's share of a kernel.
#pragma once

#include "collect/session/process_records.h"
#include "profile/ranks.h"

namespace warpsight::session {

// The same for all ranks of one job, and a hash, since the environment is never stored. Empty if nothing tells.
std::string job_in(const wire::Environment& environment = wire::own_variable);
// Whether warpsight itself was started as one of several ranks, as far as its launcher says.
bool is_one_of_several_ranks();

// Sets the rank and the job, from the environment that the process at the other end was started with.
void identify_peer(int socket, ProcessRecords& process);

// What to add where nothing was measured, if `command` is a launcher that may have started its ranks elsewhere.
std::string hint_for_unseen_ranks(const std::vector<std::string>& command);
// Says so if the job has ranks on other machines, where no agent can reach this warpsight.
void note_unseen_ranks(std::span<const ProcessRecords> processes, profile::Profile& profile);

// Adds the process's own shares too. `kernels` has the profile's kernel for each of its functions that has one.
void add_rank_shares(const ProcessRecords& process, const std::map<uint32_t, profile::Kernel*>& kernels);

}  // namespace warpsight::session
