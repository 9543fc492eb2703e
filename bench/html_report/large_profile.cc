// large_profile CUBIN OUT: a profile of 500 kernels and at least 500,000 instructions, for measure.mjs.
//
// The code, its lines and its PTX are the cubin's, whose smaller kernels are repeated. The measurements are made up,
// at random and for every instruction, which compresses worse than real ones do. A report packs each kernel by itself,
// so it gains nothing from the repeats.
#include <algorithm>
#include <random>

#include "base/text.h"
#include "profile/load/inspection.h"
#include "profile/store.h"

namespace {

using namespace warpsight;

constexpr size_t kernel_count = 500;
constexpr uint64_t launches = 100;
constexpr std::array<const char*, 6> rarer_reasons = {"wait",    "long_scoreboard",    "short_scoreboard",
                                                      "barrier", "math_pipe_throttle", "not_selected"};

uint64_t draw(uint64_t low, uint64_t high) {
  static std::mt19937_64 engine(1);
  return low + engine() % (high - low + 1);
}

void make_up_measurements(profile::Kernel& kernel, uint64_t median_ns) {
  const profile::Launches timed{launches,
                                profile::Timing{launches, launches * median_ns, median_ns, median_ns, median_ns}};
  kernel.measured.launches = timed;
  kernel.measured.configs = {{{{4096, 1, 1}, {256, 1, 1}}, timed}};
  kernel.measured.collected = {{"counts", {"exact", 1}}, {"memory", {"sampled", 1}}, {"stalls", {"sampled", launches}}};
  std::map<uint32_t, profile::Counts> blocks;
  for (profile::Instruction& instruction : kernel.listing.instructions) {
    const uint64_t warps = draw(1, 32768);
    const uint64_t lanes = draw(16 * warps, 32 * warps);
    const profile::Counts counts = blocks.try_emplace(instruction.block, warps, lanes, lanes).first->second;
    instruction.counts = counts;
    if (instruction.text.starts_with('@')) instruction.counts->lanes_on = draw(0, counts.lanes);

    profile::Stalls& stalls = kernel.measured.stalls[instruction.offset];
    stalls["selected"].samples = draw(1, 30);
    for (int more = 0; more < 2; ++more)
      stalls[rarer_reasons[draw(0, rarer_reasons.size() - 1)]].samples = draw(1, 1 << draw(2, 9));

    const bool is_shared = instruction.opcode_class == ir::OpcodeClass::shared_memory;
    if (!is_shared && instruction.opcode_class != ir::OpcodeClass::global_memory) continue;
    const uint64_t ideal = counts.warps * (is_shared ? 1 : 4);
    profile::Access& access = kernel.measured.accesses[instruction.offset] = {512};
    access.traffic[is_shared ? profile::shared_wavefronts : profile::global_sectors] = {draw(ideal, 8 * ideal), ideal};
  }
}

}  // namespace

int main(int count, char** arguments) try {
  if (count != 3) throw Error("usage: large_profile CUBIN OUT");
  load::Inspection request{{arguments[1]}};
  request.listings = ~size_t{0};
  profile::Profile profile = load::inspect(request);
  const size_t distinct = profile.kernels.size();
  if (distinct < 2) throw Error("the cubin needs a large kernel, and some small ones");
  while (profile.kernels.size() < kernel_count) {
    profile::Kernel copy = profile.kernels[1 + profile.kernels.size() % (distinct - 1)];
    copy.name = copy.display_name = fmt::format("{}_{}", copy.name, profile.kernels.size());
    copy.id = fmt::format("{:016x}", profile.kernels.size());
    profile.kernels.push_back(std::move(copy));
  }
  profile.run = {{"./large"}, 0, 0, 0, {{"no real GPU", "sm_90", 132, 1'980'000, 3'350'000'000'000, 50 << 20}}};

  size_t instructions = 0;
  for (profile::Kernel& kernel : profile.kernels) {
    make_up_measurements(kernel, 10'000'000 / (1 + profile.timeline.names.size()));
    profile.timeline.names.push_back(kernel.id);
    instructions += kernel.listing.instructions.size();
  }
  for (uint64_t launch = 0, now = 0; launch < launches * kernel_count; ++launch) {
    const uint32_t kernel = launch % kernel_count;
    const uint64_t start = now + draw(1000, 5000);
    now = start + profile.kernels[kernel].measured.launches->untouched->median_ns + draw(0, 1000);
    profile.timeline.spans.push_back({profile::Span::Kind::kernel, 1, 0, 7, kernel, start, now});
  }
  write_file(arguments[2], {});
  profile::write_profile(profile, arguments[2]);
  fmt::print("{} {} {}\n", profile.kernels.size(), instructions, profile.kernels.front().listing.instructions.size());
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
