#include "analysis/idle_waits.h"

namespace warpsight::analysis {
namespace {

// The model is often off by a factor of two or three. Far more than that has another cause.
constexpr double most_time_past_the_model = 5;

// One that retries an atomic, goes through an array or waits for its own copies is at work.
bool polls_the_outside(const Analysis& analysis, uint32_t loop) {
  const Code& code = analysis.code;
  const auto is_own_work = [&](uint32_t at) {
    return code[at].opcode_class == ir::OpcodeClass::atomic || code.native(at).opcode == sass::Op::SYNCS ||
           code.is_barrier(at);
  };
  const auto moves_data = [&](uint32_t at) {
    const Access* access = analysis.access_at(at);
    return access != nullptr && (!access->reads() || (!access->per_trip.empty() && access->per_trip.front() != 0));
  };
  const Indices& body = code.body_of(loop);
  return code.depends_on_timing(loop) && std::ranges::none_of(body, is_own_work) &&
         std::ranges::none_of(body, moves_data);
}

}  // namespace

double share_waiting_for_others(const Analysis& analysis) {
  const Code& code = analysis.code;
  std::vector<bool> polls(code.nest.loops.size());
  for (uint32_t loop = 0; loop < polls.size(); ++loop) polls[loop] = polls_the_outside(analysis, loop);
  std::vector<bool> waits(code.size() + 1);
  bool has_open_wait = false;  // of a length that no count shows
  for (uint32_t at = 0; at < code.size(); ++at) {
    const std::optional<uint32_t> loop = code.loop_of(at);
    const bool is_polling = loop && polls[*loop];
    const bool sleeps = code.native(at).opcode == sass::Op::NANOSLEEP && (is_polling || !loop);
    const bool is_open = analysis.runs(at) && (sleeps || code.native(at).opcode == sass::Op::ACQBULK);
    if (is_polling) waits[at] = true;
    // A warp that is held is found at its next instruction.
    if (is_open) has_open_wait = waits[at] = waits[at + 1] = true;
  }
  const Cost& total = analysis.costs.total();
  double waited = 0;
  if (total.samples > 0) {
    for (const profile::Blame& blame : analysis.blames)
      waited += waits[blame.stalled / binary::instruction_bytes] ? blame.samples : 0;
    return waited / total.samples;
  }
  if (has_open_wait && analysis.model.share_foreseen() < 1 / most_time_past_the_model)
    return 1 - analysis.model.share_foreseen();
  for (uint32_t at = 0; at < code.size(); ++at) waited += waits[at] ? analysis.costs.of(at).waiting : 0;
  return total.waiting > 0 ? waited / total.waiting : 0;
}

}  // namespace warpsight::analysis
