#include "target/nvidia/rewrite/added_word.h"

namespace warpsight::rewrite {

std::optional<AddedWord> decode_added_word(sass::Word word, device::Arch arch) {
  namespace field = sass::field;
  using Role = AddedWord::Role;
  const auto r = [&](sass::Field at, unsigned width = 1) { return sass::general.range(word.get(at), width); };
  const auto ur = [&](sass::Field at, unsigned width = 1) {
    const bool is_zero = word.get(at) == (arch.sm >= 100 ? 255U : 63U);
    return is_zero ? ir::RegisterSet() : sass::uniform.range(word.get(at), width);
  };
  const auto p = [&](sass::Field at) { return sass::predicates.range(word.get(at) % sass::negated, 1); };
  const auto up = [&](sass::Field at) { return sass::uniform_predicates.range(word.get(at) % sass::negated, 1); };
  const ir::RegisterSet selected =
      (ir::RegisterSet(word.get(field::immediate)) << sass::predicates.first) & sass::predicates.all();
  const auto decoded = [&](Role role, const ir::RegisterSet& reads, const ir::RegisterSet& writes) {
    const bool is_uniform = (writes & sass::uniform.all()).any() && word.get(field::opcode) != 0x886;
    return AddedWord{role, reads | (is_uniform ? up(field::guard) : p(field::guard)), writes};
  };
  const auto computes = [&](const ir::RegisterSet& reads, const ir::RegisterSet& writes) {
    return decoded(Role::compute, reads, writes);
  };
  constexpr sass::Field to = field::destination;
  constexpr sass::Field a = field::source_a;
  constexpr sass::Field b = field::source_b;
  constexpr sass::Field c = field::source_c;
  constexpr sass::Field p_to = field::predicate_destination;
  constexpr sass::Field p_from = field::predicate_source;
  const unsigned moved = 1U << word.get({73, 2});  // the registers of a load or store
  switch (word.get(field::opcode)) {
    case 0x886: return computes(p(p_from), ur(to) | up(p_to));                    // VOTEU
    case 0x806: return computes(p(p_from), r(to) | p(p_to));                      // VOTE
    case 0x82f: return computes(p(p_from), ur(to) | p(p_to));                     // ELECT
    case 0x2bf: return computes(ur(b), ur(to));                                   // UPOPC
    case 0x882: return computes({}, ur(to));                                      // UMOV
    case 0x890:                                                                   // UIADD3
    case 0x8a4: return computes(ur(a) | ur(c), ur(to));                           // UIMAD
    case 0x8a5: return computes(ur(a) | ur(c, 2), ur(to, 2));                     // UIMAD.WIDE
    case 0x2a4: return computes(ur(a) | ur(b) | ur(c), ur(to));                   // UIMAD of registers
    case 0x2a5: return computes(ur(a) | ur(b) | ur(c, 2), ur(to, 2));             // UIMAD.WIDE of registers
    case 0xab9: return computes({}, ur(to));                                      // ULDC
    case 0x802: return computes({}, r(to));                                       // MOV
    case 0xc02: return computes(ur(b), r(to));                                    // MOV from a uniform register
    case 0x824:                                                                   // IMAD
    case 0x816: return computes(r(a) | r(c), r(to));                              // PRMT
    case 0x219: return computes(r(a) | r(b) | r(c), r(to));                       // SHF
    case 0xc0c: return computes(r(a) | ur(b), p(p_to));                           // ISETP with a uniform register
    case 0x80c: return computes(r(a) | p(p_from), p(p_to));                       // ISETP
    case 0x212: return computes(r(a) | r(b) | r(c), r(to) | p(p_to));             // LOP3
    case 0x81c: return computes(p(p_from) | p({77, 4}), p(p_to));                 // PLOP3
    case 0x805: return computes({}, r(to, 2));                                    // CS2R
    case 0x224: return computes(r(a) | r(b) | r(c), r(to));                       // IMAD of registers
    case 0x225: return computes(r(a) | r(b) | r(c, 2), r(to, 2));                 // IMAD.WIDE
    case 0x217:                                                                   // IMNMX
    case 0x248: return computes(r(a) | r(b), r(to));                              // VIMNMX
    case 0x2ca: return computes(r(a), ur(to));                                    // R2UR from sm_90
    case 0x3c2: return decoded(Role::late_result, r(a), ur(to));                  // and before
    case 0x981: return decoded(Role::late_result, ur(b, 2), r(to, moved));        // LDG
    case 0x986: return decoded(Role::reduce, r(a) | r(b, moved) | ur(c, 2), {});  // STG
    case 0x918: return computes({}, {});                                          // NOP
    case 0x9c3:                                                                   // S2UR
    case 0x7ac: return decoded(Role::late_result, {}, ur(to));                    // LDCU
    case 0x3aa: return decoded(Role::late_result, r(a, 2), p(p_to));              // QSPC
    case 0x3a1: return decoded(Role::late_result, r(a), r(to) | p(p_to));         // MATCH
    case 0x919: return decoded(Role::late_result, {}, r(to));                     // S2R
    case 0x309: return decoded(Role::late_result, r(b), r(to));                   // POPC
    case 0x803: return decoded(Role::save_predicates, selected, r(to));           // P2R
    case 0x804: return decoded(Role::restore_predicates, r(a), selected);         // R2P
    case 0x387: return decoded(Role::stack_store, r(a) | r(b), {});               // STL
    case 0x983: return decoded(Role::stack_load, r(a), r(to));                    // LDL
    case 0x98e: return decoded(Role::reduce, r(a) | r(b, 2) | ur(c, 2), {});      // RED
    case 0x947: return decoded(Role::branch, {}, {});
    case 0x94d: return decoded(Role::exit, {}, {});
    default: return std::nullopt;
  }
}

}  // namespace warpsight::rewrite
