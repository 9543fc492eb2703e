#include "tools/work.h"

#include "sass/arithmetic.h"
#include "sass/memory_access.h"

namespace warpsight::tools {

std::multimap<uint32_t, profile::Work> describe_work(const sass::Program& program) {
  constexpr std::array space_names = {"global", "shared", "local", "generic", "constant"};
  std::multimap<uint32_t, profile::Work> work;
  for (const flow::Instruction& instruction : program.instructions) {
    const sass::Syntax syntax = sass::parse_instruction(instruction.text);
    if (const std::optional<sass::Arithmetic> arithmetic = sass::arithmetic_of(syntax)) {
      const char* unit = arithmetic->precision.ends_with("integer") ? "integer_ops" : "flops";
      work.insert({instruction.offset, {unit, arithmetic->precision, arithmetic->per_lane}});
    }
    for (const sass::MemoryAccess& access : sass::memory_accesses(syntax)) {
      work.insert({instruction.offset,
                   {"bytes", space_names.at(static_cast<size_t>(access.space)),
                    access.bytes * access.lanes / device::warp_size}});
    }
  }
  return work;
}

}  // namespace warpsight::tools
