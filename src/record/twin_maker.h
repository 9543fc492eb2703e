// Makes twins, in the background and on all cores.
#pragma once

#include <future>
#include <semaphore>

#include "rewrite/rewrite.h"
#include "tools/built_in.h"
#include "tools/user_tool.h"
#include "tools/warps.h"
#include "wire/messages.h"

namespace warpsight::record {

struct TwinOptions {
  tools::Coverage coverage = tools::Coverage::fewest_probes;
  rewrite::Means means = rewrite::Means::uniform_registers;
  bool samples_addresses = false;
  std::vector<tools::MarkRequest> marks;
  tools::UserTools tools;
};

struct MadeTwin {
  wire::Twin twin;
  wire::Probes probes;
  std::string refusal;
};

class TwinMaker {
 public:
  TwinMaker(sass::Disassembler disassembler, TwinOptions options);

  enum class Purpose : uint8_t { counts, counts_and_addresses, timelines };

  // The maker must outlive the result.
  std::future<MadeTwin> start(std::shared_ptr<const binary::Cubin> cubin, const binary::Function& function,
                              Purpose purpose);
  // Twins that have not been begun are refused from now on.
  void stop() { stopped_ = true; }

 private:
  MadeTwin make(const binary::Cubin& cubin, const binary::Function& function, Purpose purpose) const;
  MadeTwin make_counting(const binary::Cubin& cubin, const sass::Program& program, bool has_room_for_samples,
                         const std::set<rewrite::Probe>& for_tools) const;
  MadeTwin make_with(const binary::Cubin& cubin, const sass::Program& program,
                     std::span<const rewrite::Probe> probes) const;

  sass::Disassembler disassembler_;
  TwinOptions options_;
  std::counting_semaphore<> free_cores_;
  std::atomic<bool> stopped_ = false;
};

}  // namespace warpsight::record
