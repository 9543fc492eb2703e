// One pass in reverse postorder. Where an edge that closes a loop is still to come, each live register that the loop
// writes gets a phi, whose inputs are filled in at the end.
#include "ir/ssa.h"

#include <algorithm>
#include <array>
#include <map>
#include <numeric>

namespace warpsight::ir {

class ValueBuilder {
 public:
  ValueBuilder(Values& values, std::span<const Instruction> instructions, const Cfg& graph, const LoopNest& nest,
               std::span<const RegisterSet> live)
      : out_(values),
        instructions_(instructions),
        graph_(graph),
        nest_(nest),
        live_(live),
        sources_(graph.blocks.size()),
        at_end_(graph.blocks.size()),
        written_in_loop_(nest.loops.size()) {}

  void build() {
    out_.values_.reserve(2 * instructions_.size());
    out_.links_.reserve(4 * instructions_.size());
    out_.values_.emplace_back();
    out_.steps_.resize(instructions_.size());
    const std::vector<uint32_t> order = reverse_postorder(graph_);
    summarise_callees(order);
    for (const uint32_t block : order) note_edges_and_writes(block);
    for (const uint32_t block : order) {
      enter(block);
      for (uint32_t index = graph_.blocks[block].first; index < graph_.blocks[block].end; ++index) step(index);
      leave(block);
    }
    for (Value& value : out_.values_) {
      if (value.kind == Value::Kind::phi) link_merge(value);
    }
    index_uses();
  }

 private:
  using State = std::array<ValueId, RegisterSet().size()>;
  struct Effects {
    RegisterSet reads;
    RegisterSet writes;
    bool calls = false;
  };

  void summarise_callees(const std::vector<uint32_t>& order) {
    Effects all;
    Effects* current = nullptr;
    for (const uint32_t index : order) {
      if (index != 0 && std::ranges::count(graph_.roots, index) != 0) current = &callees_[index];
      if (current == nullptr) continue;
      for (uint32_t at = graph_.blocks[index].first; at < graph_.blocks[index].end; ++at) {
        all.reads |= current->reads |= instructions_[at].reads;
        all.writes |= current->writes |= instructions_[at].writes;
        current->calls |= instructions_[at].transfer == Transfer::call;
      }
    }
    for (auto& [entry, effects] : callees_) {
      if (effects.calls) effects = all;
      effects.reads &= live_[graph_.blocks[entry].first];
    }
  }

  Effects effects_of(uint32_t index) const {
    Effects effects{instructions_[index].reads, instructions_[index].writes};
    if (instructions_[index].transfer != Transfer::call || index + 1 == instructions_.size()) return effects;
    for (const uint32_t target : instructions_[index].targets) {
      const auto callee = callees_.find(graph_.block_of[target]);
      if (callee == callees_.end()) continue;
      effects.reads |= callee->second.reads;
      effects.writes |= callee->second.writes & live_[index + 1];
    }
    return effects;
  }

  void note_edges_and_writes(uint32_t index) {
    const Block& block = graph_.blocks[index];
    for (const uint32_t next : block.local_successors) {
      sources_[next].push_back(index);
      // By a second way into a loop, any register can bring another value round to its header.
      for (auto loop = nest_.loop_of[next]; loop && !nest_.contains(*loop, index); loop = nest_.loops[*loop].parent) {
        if (nest_.loops[*loop].header != next) written_in_loop_[*loop].set();
      }
    }
    for (const uint32_t next : block.successors) {
      if (callees_.contains(next) && instructions_[block.last()].transfer == Transfer::call)
        sources_[next].push_back(index);
    }
    if (!nest_.loop_of[index]) return;
    RegisterSet written = effects_of(block.last()).writes;
    for (uint32_t at = block.first; at < block.last(); ++at) written |= instructions_[at].writes;
    for (std::optional<uint32_t> loop = nest_.loop_of[index]; loop; loop = nest_.loops[*loop].parent)
      written_in_loop_[*loop] |= written;
  }

  RegisterSet written_on_way_round(uint32_t block, uint32_t source) const {
    std::optional<uint32_t> loop = nest_.loop_of[block];
    while (loop && !nest_.contains(*loop, source)) loop = nest_.loops[*loop].parent;
    return loop ? written_in_loop_[*loop] : ~RegisterSet();
  }

  // What a callee sees is what its call read, not what the call left.
  ValueId arriving(uint32_t source, uint32_t block, unsigned reg) const {
    const uint32_t last = graph_.blocks[source].last();
    if (callees_.contains(block) && instructions_[last].transfer == Transfer::call) return out_.read(last, reg);
    const std::vector<Use>& live = *at_end_[source];
    const auto found = std::ranges::lower_bound(live, reg, {}, &Use::through);
    return found != live.end() && found->through == reg ? found->value : Values::unset;
  }

  void enter(uint32_t block) {
    const std::vector<uint32_t>& sources = sources_[block];
    const auto callee = callees_.find(block);
    if (callee == callees_.end() && sources.size() == 1 && sources.front() == previous_) return;
    state_.fill(Values::unset);
    RegisterSet merged;
    bool first = true;
    for (const uint32_t source : sources) {
      if (callee != callees_.end()) {
        merged = callee->second.reads;
      } else if (!at_end_[source]) {
        merged |= written_on_way_round(block, source);
      } else {
        for (const auto [value, reg] : *at_end_[source]) {
          if (!first && state_[reg] != value) merged.set(reg);
          state_[reg] = value;
        }
        first = false;
      }
    }
    for_each_register(merged & live_[graph_.blocks[block].first],
                      [&](unsigned reg) { state_[reg] = add({Value::Kind::phi, static_cast<uint16_t>(reg), block}); });
  }

  void leave(uint32_t block) {
    previous_ = block;
    RegisterSet live;
    for (const uint32_t next : graph_.blocks[block].local_successors) live |= live_[graph_.blocks[next].first];
    std::vector<Use>& kept = at_end_[block].emplace();
    kept.reserve(live.count());
    for_each_register(live, [&](unsigned reg) { kept.push_back({state_[reg], reg}); });
  }

  ValueId add(const Value& value) {
    out_.values_.push_back(value);
    return out_.values_.size() - 1;
  }

  // In lanes where `predicate` is known to be `holds`.
  ValueId seen_under(ValueId id, ValueId predicate, bool holds) const {
    while (out_[id].kind == Value::Kind::choice && out_.inputs(out_[id])[0].value == predicate)
      id = out_.inputs(out_[id])[holds ? 1 : 2].value;
    return id;
  }

  void step(uint32_t index) {
    const std::optional<Guard>& guard = instructions_[index].guard;
    const ValueId predicate = guard ? state_[guard->reg] : Values::unset;
    const Effects effects = effects_of(index);
    Values::Step& step = out_.steps_[index];
    step.first_read = out_.links_.size();
    for_each_register(effects.reads, [&](unsigned reg) {
      out_.links_.push_back({guard ? seen_under(state_[reg], predicate, !guard->negated) : state_[reg], reg});
    });
    step.reads = out_.links_.size() - step.first_read;
    step.first_result = out_.size();
    for_each_register(effects.writes, [&](unsigned reg) {
      add({Value::Kind::result, static_cast<uint16_t>(reg), index, step.first_read, step.reads});
    });
    step.results = out_.size() - step.first_result;
    for (ValueId result = step.first_result; result < step.first_result + step.results; ++result) {
      const uint16_t reg = out_[result].reg;
      const ValueId old = guard ? seen_under(state_[reg], predicate, guard->negated) : Values::unset;
      state_[reg] = result;
      if (old == Values::unset) continue;
      state_[reg] = add({Value::Kind::choice, reg, index, static_cast<uint32_t>(out_.links_.size()), 3});
      out_.links_.insert(out_.links_.end(),
                         {{predicate}, {guard->negated ? old : result}, {guard->negated ? result : old}});
    }
  }

  void link_merge(Value& merge) {
    merge.first_input = out_.links_.size();
    merge.input_count = sources_[merge.at].size();
    for (const uint32_t source : sources_[merge.at])
      out_.links_.push_back({arriving(source, merge.at, merge.reg), source});
  }

  // `visit` calls its argument with each value and a member of that value's list.
  template <class Visit>
  void fill(Values::Lists& lists, const Visit& visit) {
    lists.starts.assign(out_.size() + 2, 0);
    visit([&](ValueId value, uint32_t) { ++lists.starts[value + 2]; });
    std::partial_sum(lists.starts.begin(), lists.starts.end(), lists.starts.begin());
    lists.members.resize(lists.starts.back());
    visit([&](ValueId value, uint32_t member) { lists.members[lists.starts[value + 1]++] = member; });
  }

  void index_uses() {
    fill(out_.users_, [&](const auto& note) {
      for (uint32_t index = 0; index < instructions_.size(); ++index) {
        for (const Use& link : out_.uses_of(index)) note(link.value, index);
      }
    });
    fill(out_.carriers_, [&](const auto& note) {
      for (ValueId id = 0; id < out_.size(); ++id) {
        if (out_[id].kind == Value::Kind::result) continue;
        for (const Use& link : out_.inputs(out_[id]).subspan(out_[id].kind == Value::Kind::choice ? 1 : 0))
          note(link.value, id);
      }
    });
  }

  Values& out_;
  std::span<const Instruction> instructions_;
  const Cfg& graph_;
  const LoopNest& nest_;
  std::span<const RegisterSet> live_;
  std::vector<std::vector<uint32_t>> sources_;           // of each block, calls included
  std::vector<std::optional<std::vector<Use>>> at_end_;  // the live values of each block that is done
  std::vector<RegisterSet> written_in_loop_;
  std::map<uint32_t, Effects> callees_;  // by first block
  State state_{};
  std::optional<uint32_t> previous_;
};

Values::Values(std::span<const Instruction> instructions, const Cfg& graph, const LoopNest& nest,
               std::span<const RegisterSet> live) {
  ValueBuilder(*this, instructions, graph, nest, live).build();
}

ValueId Values::read(uint32_t instruction, unsigned reg) const {
  for (const Use& link : uses_of(instruction)) {
    if (link.through == reg) return link.value;
  }
  return unset;
}

}  // namespace warpsight::ir
