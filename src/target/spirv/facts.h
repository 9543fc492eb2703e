// A line of a SPIR-V listing, read back.
#pragma once

#include "base/text.h"
#include "ir/listed_facts.h"

namespace warpsight::spirv {

inline ir::ListedFacts facts_of(std::string_view text, uint32_t sub_group_size) {
  const auto names = [&](auto... words) { return (contains(text, words) || ...); };
  const uint8_t converts_to = !names("OpFConvert") ? 0 : names(" f64") ? 64 : names(" f32") ? 32 : 0;
  return {.lanes = sub_group_size,
          .to_float_bits = converts_to,
          .from_float_bits = static_cast<uint8_t>(converts_to == 0    ? 0
                                                  : converts_to == 64 ? 32
                                                                      : 64),
          .is_global_atomic = names("OpAtomic") && !names("Workgroup", "OpAtomicLoad"),
          .divides_by_variable = names("OpSDiv", "OpUDiv", "OpSRem", "OpSMod", "OpUMod") &&
                                 text.substr(text.rfind(' ') + 1).starts_with('%')};
}

}  // namespace warpsight::spirv
