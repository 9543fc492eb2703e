#include "analysis/facts/slice.h"

namespace warpsight::analysis {

Slice::Slice(const Code& code)
    : code(code),
      constants(code),
      origins(trace_origins(code, constants)),
      site_of(code.size(), no_slot),
      conditions(code.graph.blocks.size()),
      slot_of(code.values.size(), no_slot) {
  std::vector<bool> wanted(code.values.size());
  std::vector<ValueId> work;
  const auto want = [&](ValueId value) {
    if (!wanted[value]) work.push_back(value);
    wanted[value] = true;
  };
  const auto want_read = [&](uint32_t at, const ir::RegisterSet& registers) {
    for (const ir::Use& link : code.values.uses_of(at)) {
      if (registers[link.through]) want(link.value);
    }
  };
  want(ir::Values::unset);
  for (const uint32_t block : code.order) {
    const uint32_t last = code.graph.blocks[block].last();
    for (uint32_t at = code.graph.blocks[block].first; at <= last; ++at) {
      if (code[at].guard) want(code.values.read(at, code[at].guard->reg));
      if (code.function(at) != sass::Function::unknown) continue;
      for (const sass::MemoryAccess& form : sass::memory_accesses(code.native(at))) {
        if (form.registers.condition.never()) continue;
        site_of[at] = std::min<uint32_t>(site_of[at], sites.size());
        std::ranges::for_each(address_terms(sites.emplace_back(Site{at, form})), want);
        want_read(at, form.registers.condition.reads());
      }
    }
    if (!code[last].conditional) continue;
    conditions[block] = sass::transfer_condition(code.native(last));
    if (conditions[block]) want_read(last, conditions[block]->reads());
  }
  while (!work.empty()) {
    const ir::Value& value = code.values[work.back()];
    work.pop_back();
    if (value.kind == ir::Value::Kind::result && code.function(value.at) == sass::Function::unknown) continue;
    for (const ir::Use& input : code.values.inputs(value)) want(input.value);
  }
  for (ValueId value = 0; value < wanted.size(); ++value) {
    if (!wanted[value]) continue;
    slot_of[value] = members.size();
    members.push_back(value);
  }
  bases = trace_bases(code, constants, wanted);
}

std::array<ValueId, 2> Slice::address_terms(const Site& site) const {
  const sass::AddressRegisters& registers = site.form.registers;
  return {code.values.read(site.at, registers.base.number),
          registers.uniform ? code.values.read(site.at, sass::uniform[registers.uniform->number]) : ir::Values::unset};
}

Origins Slice::origins_of(const Site& site) const {
  const auto [first, second] = address_terms(site);
  return origins[first] | origins[second];
}

Origins Slice::origins_of_inputs(uint32_t at) const {
  Origins found = 0;
  for (const ir::Use& link : code.values.uses_of(at)) found |= origins[link.value];
  return found;
}

}  // namespace warpsight::analysis
