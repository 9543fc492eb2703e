#include "analysis/rules/shared/patterns.h"

#include <cmath>

#include "base/text.h"

namespace warpsight::analysis {

Indices running_instructions(const Analysis& analysis) {
  Indices running;
  for (uint32_t at = 0; at < analysis.code.size(); ++at) {
    if (analysis.runs(at)) running.push_back(at);
  }
  return running;
}

Indices instructions_of(const Accesses& accesses) {
  Indices instructions(accesses.size());
  std::ranges::transform(accesses, instructions.begin(), &Access::at);
  return instructions;
}

const Access& busiest_access(const Analysis& analysis, const Accesses& accesses) {
  return **std::ranges::max_element(accesses, {},
                                    [&](const Access* one) { return analysis.workload.warps[one->at] * one->actual; });
}

std::vector<Accesses> adjacent_accesses(const Analysis& analysis, sass::Space space) {
  using Key = std::tuple<std::optional<uint32_t>, Access::Kind, Base, LaneMask, uint32_t>;
  std::map<Key, Accesses> alike;
  for (const Access* access :
       accesses_where(analysis, [&](const Access& one) { return one.space == space && one.lanes != 0; }))
    alike[{analysis.code.loop_of(access->at), access->kind, access->base, access->lanes,
           access->span() - access->bytes}]
        .push_back(access);
  std::vector<Accesses> stretches;
  for (auto& [key, accesses] : alike) {
    std::ranges::stable_sort(accesses, {}, &Access::address);
    Accesses stretch;
    const auto close = [&] {
      if (stretch.size() > 1) stretches.push_back(stretch);
      stretch.clear();
    };
    for (const Access* access : accesses) {
      const std::optional<int32_t> distance = stretch.empty() ? std::nullopt : access->distance_from(*stretch.back());
      if (distance == 0) continue;
      if (!distance || std::cmp_not_equal(*distance, stretch.back()->bytes)) close();
      stretch.push_back(access);
    }
    close();
  }
  return stretches;
}

std::vector<Accesses> by_cause(const Analysis& analysis, const Accesses& accesses) {
  std::vector<Accesses> causes;
  std::map<uint32_t, size_t> of_line;
  std::map<std::pair<int32_t, Base>, size_t> of_array;
  std::map<std::pair<int32_t, uint32_t>, size_t> of_loop;
  for (const Access* access : accesses) {
    const uint32_t line = analysis.line_of(access->at);
    const std::optional<uint32_t> loop = analysis.code.outermost_loop_of(access->at);
    const std::pair array(access->lane_stride.value_or(0), access->base);
    const std::pair walk(array.first, loop.value_or(0));
    size_t cause = causes.size();
    if (loop && of_loop.contains(walk)) cause = of_loop[walk];
    if (of_array.contains(array)) cause = of_array[array];
    if (of_line.contains(line)) cause = of_line[line];
    of_line.try_emplace(line, cause);
    if (access->lane_stride) of_array.try_emplace(array, cause);
    if (access->lane_stride && loop) of_loop.try_emplace(walk, cause);
    causes.resize(std::max(causes.size(), cause + 1));
    causes[cause].push_back(access);
  }
  return causes;
}

Claim claim_of_excess(const Analysis& analysis, const Accesses& accesses, const std::string& unit) {
  Claim claim{instructions_of(accesses), Strength::proof};
  for (const Access* access : accesses) claim.change.saved += analysis.costs.of_excess(*access);
  const Access& worst = busiest_access(analysis, accesses);
  claim.anchor = worst.at;
  claim.from_samples = worst.measured;
  claim.identity = fmt::format("{} {}", noun_of(worst), describe_base(worst.base, analysis.slice.constants));
  claim.metrics = {{unit + "_per_request", worst.actual}, {"ideal_" + unit + "_per_request", worst.ideal}};
  if (worst.lane_stride && (worst.measured || !worst.hangs_on_arguments))
    claim.metrics["lane_stride"] = *worst.lane_stride;
  if (worst.measured) return claim;
  if ((analysis.warps.indices_used() & origin::thread_y) != 0) claim.depends_on = assumed_block(analysis);
  if (worst.hangs_on_arguments)
    claim.depends_on += std::string(claim.depends_on.empty() ? "" : ", and ") + "sizes given at run time being large";
  return claim;
}

bool is_spill(const Analysis& analysis, const Access& access) {
  if (access.space != sass::Space::local) return false;
  const profile::Kernel& kernel = analysis.code.kernel;
  if (!kernel.listing.declared.spills.empty())
    return kernel.listing.declared.spills.contains(analysis.code[access.at].offset);
  // Compilers before CUDA 13 leave spills unmarked. Theirs are at fixed places, in a kernel that has run out of
  // registers.
  const bool unmarked = !kernel.resources.spill_store_bytes || *kernel.resources.spill_store_bytes != 0;
  if (!unmarked || access.origins != 0 || kernel.resources.registers < 24) return false;
  uint32_t peak = 0;
  for (uint32_t at = access.at - std::min(access.at, 64U); at < std::min(access.at + 64, analysis.code.size()); ++at)
    peak = std::max(peak, analysis.code.live_registers(at));
  const uint32_t registers = kernel.resources.registers;
  return (registers % 8 == 0 || registers == 255) && peak + 6 >= registers;
}

bool is_invariant(const Analysis& analysis, uint32_t loop, const Access& access) {
  constexpr size_t most_values = 64;
  const Code& code = analysis.code;
  const auto terms = analysis.slice.address_terms(analysis.slice.sites[&access - analysis.accesses.data()]);
  std::vector<ValueId> met(terms.begin(), terms.end());
  for (size_t next = 0; next < met.size(); ++next) {
    const ir::Value& value = code.values[met[next]];
    const bool is_merge = value.kind == ir::Value::Kind::phi;
    if (met[next] == ir::Values::unset || !code.nest.contains(loop, is_merge ? value.at : code.block_of(value.at)))
      continue;
    if (is_merge || met.size() > most_values || (analysis.slice.origins[met[next]] & origin::own) != 0) return false;
    for (const ir::Use& input : code.values.inputs(value)) {
      if (std::ranges::count(met, input.value) == 0) met.push_back(input.value);
    }
  }
  return true;
}

bool is_stored_to(const Analysis& analysis, Base base) {
  return std::ranges::any_of(analysis.accesses,
                             [&](const Access& one) { return one.base == base && one.is_global() && !one.reads(); });
}

Indices with_their_feeders(const Analysis& analysis, const Indices& instructions) {
  const Code& code = analysis.code;
  std::set<uint32_t> going(instructions.begin(), instructions.end());
  Indices all(going.begin(), going.end());
  for (size_t next = 0; next < all.size(); ++next) {
    const Access* access = analysis.access_at(all[next]);
    for (const ir::Use& input : code.values.uses_of(all[next])) {
      const ir::Value& value = code.values[input.value];
      // What is stored would still have to be computed.
      if (access != nullptr &&
          input.through != analysis.slice.sites[analysis.slice.site_of[all[next]]].form.registers.base.number)
        continue;
      if (value.kind != ir::Value::Kind::result || code.function(value.at) == sass::Function::unknown ||
          going.contains(value.at))
        continue;
      const bool serves_only_them =
          code.values.carriers(input.value).empty() &&
          std::ranges::all_of(code.values.users(input.value), [&](uint32_t reader) { return going.contains(reader); });
      if (serves_only_them && going.insert(value.at).second) all.push_back(value.at);
    }
  }
  return all;
}

bool has_integer(const sass::Instruction& native, uint64_t number) {
  return std::ranges::any_of(native.operands, [&](const sass::Operand& one) {
    return one.kind == sass::Operand::Kind::integer && one.integer == number;
  });
}

std::string_view routine_called_by(const Code& code, uint32_t call) {
  if (code[call].transfer != ir::Transfer::call || code[call].targets.size() != 1) return {};
  const auto routine = code.kernel.listing.routines.find(code[code[call].targets.front()].offset);
  return routine == code.kernel.listing.routines.end() ? std::string_view() : routine->second;
}

Indices instructions_called_by(const Code& code, uint32_t call) {
  Indices called;
  for (const uint32_t block : code.blocks_until(code.block_of(code[call].targets.front()), std::nullopt)) {
    for (uint32_t at = code.graph.blocks[block].first; at < code.graph.blocks[block].end; ++at) called.push_back(at);
  }
  return called;
}

bool any_in_loop(const Analysis& analysis, const Indices& instructions) {
  return std::ranges::any_of(instructions, [&](uint32_t at) { return analysis.code.loop_of(at).has_value(); });
}

double share_of_samples(const Analysis& analysis, const Indices& causes,
                        std::initializer_list<std::string_view> reasons) {
  const std::set<uint32_t> chosen(causes.begin(), causes.end());
  double samples = 0;
  for (const profile::Blame& blame : analysis.blames) {
    if (chosen.contains(blame.cause / binary::instruction_bytes) &&
        (reasons.size() == 0 || std::ranges::count(reasons, blame.reason) != 0))
      samples += blame.samples;
  }
  return samples / std::max(analysis.costs.total().samples, 1.0);
}

std::optional<double> cycles_without(const Analysis& analysis, double share, const Cost& saved) {
  if (!analysis.launch.cycles) return std::nullopt;
  double left = 1 - share;
  for (size_t unit = 0; unit < unit_count; ++unit) {
    const double busy = analysis.costs.total().busy[unit];
    if (busy > 0)
      left = std::max(left, analysis.model.utilization(static_cast<Unit>(unit)) * (1 - saved.busy[unit] / busy) /
                                busiest_in_practice);
  }
  return std::min(left, 1.0) * *analysis.launch.cycles;
}

std::string_view noun_of(const Access& access) {
  if (access.kind == Access::Kind::atomic || access.kind == Access::Kind::count) return "atomic";
  const bool fills_shared = access.kind == Access::Kind::copy && access.space == sass::Space::shared;
  return access.kind == Access::Kind::store || fills_shared ? "store" : "load";
}

std::string how_often(const Analysis& analysis, const Indices& instructions, std::string_view noun) {
  if (analysis.workload.counted)
    return "each warp runs " + counted(std::max<uint64_t>(std::llround(analysis.per_warp(instructions)), 1), noun);
  return fmt::format("{} has {}", any_in_loop(analysis, instructions) ? "a loop" : "the code",
                     counted(instructions.size(), noun));
}

std::string figure(double number) {
  const double tenths = std::round(10 * number);
  return number >= 99.95 || std::fmod(tenths, 10) == 0 ? fmt::format("{:.0f}", number) : fmt::format("{:.1f}", number);
}

std::string assumed_block(const Analysis& analysis) {
  const Shape3& block = analysis.warps.block();
  if (!analysis.warps.block_is_assumed()) return "";
  return block[1] == 1 ? fmt::format("blocks of {} threads (see --block)", block[0])
                       : fmt::format("blocks of {}x{} threads (see --block)", block[0], block[1]);
}

}  // namespace warpsight::analysis
