// What a tool is told of each probe that it asked for.
//
// The counting tool has plain counts for every instruction, and has checked them, so those cost a user's tool no probe
// of its own. Times come from the kernel's timelines.
#pragma once

#include <warpsight/tool.h>

#include "profile/profile.h"
#include "target/nvidia/rewrite/probe.h"

namespace warpsight::measure {

// What the probes left behind, over all of a kernel's twins.
struct ProbeRecords {
  struct Record {
    uint64_t launches = 0;
    uint64_t count = 0;
    std::vector<rewrite::AddressSample> samples;
  };

  std::map<rewrite::Probe, Record> by_probe;
  uint64_t threads = 0;
  std::string why_left_out;
};

struct Question {
  WarpsightProbe request;
  rewrite::Probe probe;
  std::string refusal;
};

struct Answer {
  std::string missing;
  uint64_t launches = 0;
  uint64_t count = 0;
  uint64_t out_of = 0;
  std::vector<WarpsightSample> samples;
  std::vector<WarpsightPass> passes;
  std::vector<WarpsightSeat> seats;
  std::vector<WarpsightTimedLaunch> timed_launches;
};

// For a probe of an address's base, in that space.
WarpsightSample sample_of_base(const rewrite::AddressSample& recorded, uint32_t space);
// Adds one launch's passes of a mark or, with none, its lifetimes. Returns the time from which they count.
uint64_t add_times(const profile::WarpTimeline& launch, std::optional<size_t> mark, Answer& answer);

// `label` is that of the tool's marks.
Answer answer(const Question& question, const WarpsightKernel& code, const profile::Kernel& kernel,
              const ProbeRecords& records, std::string_view label);

}  // namespace warpsight::measure
