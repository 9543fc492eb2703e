#include "analysis/rules/shared/double_webs.h"

#include "base/text.h"

namespace warpsight::analysis {
namespace {

class WebWalk {
 public:
  WebWalk(const Analysis& analysis, std::vector<bool>& taken)
      : analysis_(analysis), code_(analysis.code), taken_(taken) {}

  std::optional<DoubleWeb> from(uint32_t widening) {
    add(widening);
    for (size_t next = 0; next < web_.instructions.size();) spread_from(web_.instructions[next++]);
    const bool computes = std::ranges::any_of(
        web_.instructions, [&](uint32_t at) { return code_[at].opcode_class == ir::OpcodeClass::fp64; });
    return computes && !meets_memory_ ? std::optional(web_) : std::nullopt;
  }

 private:
  bool converts(uint32_t at) const {
    return code_[at].opcode_class == ir::OpcodeClass::conversion && code_.native(at).has(sass::Mod::F64);
  }
  bool makes_double(uint32_t at) const {
    return converts(at) && code_[at].writes.count() == 2 && code_.native(at).opcode != sass::Op::F2I;
  }

  void add(uint32_t at) {
    if (!taken_[at]) web_.instructions.push_back(at);
    taken_[at] = true;
  }

  void spread_from(uint32_t at) {
    if (code_[at].opcode_class == ir::OpcodeClass::fp64 || (converts(at) && !makes_double(at))) look_at_inputs(at);
    if ((converts(at) && !makes_double(at)) || code_.native(at).is(sass::Op::DSETP)) return;
    for (const uint32_t user : code_.consumers(at)) {
      const ir::OpcodeClass kind = code_[user].opcode_class;
      const bool stores = (is_load_or_store(kind) && code_[user].writes.none()) || kind == ir::OpcodeClass::atomic;
      meets_memory_ |= stores && kind != ir::OpcodeClass::local_memory && analysis_.access_at(user) != nullptr &&
                       analysis_.access_at(user)->bytes >= 8;
      // The library's routines take doubles apart with integer and select instructions.
      const bool may_carry = kind == ir::OpcodeClass::fp64 || kind == ir::OpcodeClass::special_function ||
                             kind == ir::OpcodeClass::warp ||
                             code_.native(user).is(sass::Op::FSEL, sass::Op::SEL, sass::Op::CALL);
      const bool edits_exponent = kind == ir::OpcodeClass::integer && code_[at].opcode_class == ir::OpcodeClass::fp64 &&
                                  !code_.native(user).is(sass::Op::ISETP);
      if (may_carry || edits_exponent || converts(user)) add(user);
    }
  }

  void look_at_inputs(uint32_t at) {
    for (const ir::Use& input : code_.values.uses_of(at)) {
      if (input.through >= sass::predicates.first) continue;
      for (const uint32_t maker : code_.producers(input.value)) {
        const Access* load = analysis_.access_at(maker);
        meets_memory_ |= load != nullptr && load->bytes >= 8 && load->base.kind != Base::Kind::variable &&
                         (load->is_global() || load->space == sass::Space::shared);
        if (code_[maker].opcode_class != ir::OpcodeClass::fp64 && !makes_double(maker)) continue;
        web_.accumulates |= code_[maker].opcode_class == ir::OpcodeClass::fp64 && code_.loop_of(at) &&
                            code_.loop_of(maker) == code_.loop_of(at) && maker >= at;
        add(maker);
      }
    }
  }

  const Analysis& analysis_;
  const Code& code_;
  std::vector<bool>& taken_;
  DoubleWeb web_;
  bool meets_memory_ = false;
};

}  // namespace

std::vector<DoubleWeb> find_double_webs(const Analysis& analysis) {
  std::vector<DoubleWeb> webs;
  std::vector<bool> taken(analysis.code.size());
  for (uint32_t at = 0; at < analysis.code.size(); ++at) {
    using enum sass::Mod;
    const sass::Instruction& native = analysis.code.native(at);
    if (taken[at] || !analysis.runs(at) || !native.is(sass::Op::F2F) ||
        !(native.starts_with(F64, F32) || native.starts_with(F32, F64)))
      continue;
    if (std::optional<DoubleWeb> web = WebWalk(analysis, taken).from(at)) webs.push_back(std::move(*web));
  }
  return webs;
}

}  // namespace warpsight::analysis
