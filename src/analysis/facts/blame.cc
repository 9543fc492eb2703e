#include "analysis/facts/blame.h"

namespace warpsight::analysis {
namespace {

constexpr size_t longest_search = 4000;

bool goes_through_l1(const Code& code, uint32_t at) {
  const ir::OpcodeClass kind = code[at].opcode_class;
  return kind == ir::OpcodeClass::global_memory || kind == ir::OpcodeClass::local_memory ||
         kind == ir::OpcodeClass::generic_memory || kind == ir::OpcodeClass::texture ||
         kind == ir::OpcodeClass::async_copy ||
         (kind == ir::OpcodeClass::atomic && code.native(at).opcode != sass::Op::ATOMS) ||
         code.native(at).opcode == sass::Op::LDGDEPBAR || code.native(at).has(sass::Mod::TRYWAIT);
}

class Tracer {
 public:
  Tracer(const Code& code, const Workload& workload)
      : code_(code), workload_(workload), sources_(code.graph.blocks.size()) {
    for (const uint32_t block : code.order) {
      for (const uint32_t next : code.graph.blocks[block].successors) sources_[next].push_back(block);
    }
  }

  Indices causes(uint32_t at, std::string_view reason) const {
    if (reason == "long_scoreboard" || reason == "short_scoreboard") return raisers(at, reason == "long_scoreboard");
    if (reason == "wait") return fixed_latency_cause(at);
    if (reason == "barrier")
      return nearest_before(at, [&](uint32_t one) { return code_.native(one).opcode == sass::Op::BAR; });
    if (reason == "membar")
      return nearest_before(at, [&](uint32_t one) { return code_.native(one).opcode == sass::Op::MEMBAR; });
    if (reason == "branch_resolving")
      return nearest_before(at, [&](uint32_t one) { return code_[one].opcode_class == ir::OpcodeClass::control; });
    if (reason == "drain")
      return nearest_before(at, [&](uint32_t one) { return goes_through_l1(code_, one) && code_[one].writes.none(); });
    return {};
  }

 private:
  // Calls `visit` on each way back from `at`, until it returns false on that way.
  template <class Visit>
  void walk_back(uint32_t at, const Visit& visit) const {
    std::vector<uint32_t> seen;
    std::vector<std::pair<uint32_t, uint32_t>> work = {{code_.block_of(at), at}};
    for (size_t steps = 0; !work.empty() && steps < longest_search;) {
      auto [block, end] = work.back();
      work.pop_back();
      bool goes_on = true;
      for (; goes_on && end > code_.graph.blocks[block].first; ++steps) goes_on = visit(--end);
      for (const uint32_t source : sources_[block]) {
        const ir::Block& before = code_.graph.blocks[source];
        if (!goes_on || workload_.warps[before.first] == 0 || std::ranges::count(seen, source) != 0) continue;
        seen.push_back(source);
        work.emplace_back(source, before.end);
      }
    }
  }

  template <class Test>
  Indices nearest_before(uint32_t at, const Test& test) const {
    Indices found;
    walk_back(at, [&](uint32_t one) {
      if (test(one)) found.push_back(one);
      return !test(one);
    });
    return found;
  }

  unsigned waits_of(uint32_t at) const {
    const sass::Instruction& native = code_.native(at);
    const sass::Operand* counted =
        native.is(sass::Op::DEPBAR) ? native.operand_of(sass::Operand::Kind::scoreboard) : nullptr;
    return code_.schedule(at).wait_mask | (counted == nullptr ? 0 : 1U << counted->integer);
  }

  // What has raised the scoreboards that `at` waits for, since they were last waited for.
  Indices raisers(uint32_t at, bool through_l1) const {
    Indices found;
    for (unsigned scoreboard = 0; scoreboard < sass::scoreboard_count; ++scoreboard) {
      if ((waits_of(at) >> scoreboard & 1) == 0) continue;
      walk_back(at, [&](uint32_t one) {
        const bool writes = code_.schedule(one).write_scoreboard == scoreboard;
        if ((writes && goes_through_l1(code_, one) == through_l1) || code_.schedule(one).read_scoreboard == scoreboard)
          found.push_back(one);
        return (waits_of(one) >> scoreboard & 1) == 0;
      });
    }
    // Waiting for a result takes far longer than waiting for operands to be read.
    const auto only_read = [&](uint32_t one) {
      return code_[one].writes.none() || goes_through_l1(code_, one) != through_l1;
    };
    if (!std::ranges::all_of(found, only_read)) std::erase_if(found, only_read);
    // A group of asynchronous copies is waited for through the instruction that closes it.
    if (found.size() == 1 && code_.native(found[0]).opcode == sass::Op::LDGDEPBAR)
      return nearest_before(found[0], [&](uint32_t one) { return code_.native(one).opcode == sass::Op::LDGSTS; });
    return found;
  }

  // The compiler pads for the latest of the results that an instruction reads, through a register or a predicate.
  Indices fixed_latency_cause(uint32_t at) const {
    constexpr uint32_t reach = 6;
    std::optional<uint32_t> latest;
    for (const ir::Use& link : code_.values.uses_of(at)) {
      const ir::Value& value = code_.values[link.value];
      const bool is_made = value.kind == ir::Value::Kind::result || value.kind == ir::Value::Kind::choice;
      if (is_made && at - value.at <= reach && code_.program.details[value.at].fixed_latency)
        latest = std::max(latest.value_or(0), value.at);
    }
    return latest ? Indices{*latest} : nearest_before(at, [](uint32_t) { return true; });
  }

  const Code& code_;
  const Workload& workload_;
  std::vector<std::vector<uint32_t>> sources_;
};

}  // namespace

std::vector<profile::Blame> trace_stalls(const Code& code, const Workload& workload) {
  std::vector<profile::Blame> blames;
  if (code.kernel.measured.stalls.empty()) return blames;
  const Tracer tracer(code, workload);
  for (const auto& [offset, stalls] : code.kernel.measured.stalls) {
    const uint32_t at = offset / binary::instruction_bytes;
    if (at >= code.size()) continue;
    for (const auto& [reason, counted] : stalls) {
      Indices causes = tracer.causes(at, reason);
      std::ranges::sort(causes);
      causes.erase(std::ranges::unique(causes).begin(), causes.end());
      // A cause that runs less often than the wait can be behind only that many of the waits.
      const auto weight = [&](uint32_t cause) { return std::min(workload.warps[cause], workload.warps[at]) + 1e-9; };
      if (causes.empty()) causes = {at};
      double total = 0;
      for (const uint32_t cause : causes) total += weight(cause);
      for (const uint32_t cause : causes)
        blames.push_back(
            {offset, code[cause].offset, reason, static_cast<double>(counted.samples) * weight(cause) / total});
    }
  }
  return blames;
}

}  // namespace warpsight::analysis
