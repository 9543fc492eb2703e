// A program that crashes, is killed or meets a GPU error takes with it the echoes that the agent had put off to its
// end. They need none of its memory, so a process of our own runs them.
#pragma once

#include "collect/session/process_records.h"
#include "collect/session/twin_maker.h"

namespace warpsight::session {

// What the agent would have sent. Nothing for a process that ended well, or where the GPU cannot be had.
std::vector<wire::Message> run_last_echoes(const ProcessRecords& process, TwinMaker& twins);

}  // namespace warpsight::session
