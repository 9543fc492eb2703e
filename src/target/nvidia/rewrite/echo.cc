#include "target/nvidia/rewrite/echo.h"

#include "target/nvidia/rewrite/steering.h"

namespace warpsight::rewrite {

EchoPlan plan_echo(const binary::Cubin& cubin, const sass::Program& program, std::span<const Probe> probes) {
  return find_steering(cubin, program, probes).plan;
}

Buffer silence(Buffer twin_image, const RewrittenKernel& twin, std::span<const uint32_t> instructions) {
  const binary::Cubin image(twin_image);
  size_t first = 0;
  for (const RewrittenPart& part : twin.parts) {
    const auto function = std::ranges::find(image.functions(), part.function.name, &binary::Function::name);
    if (function == image.functions().end()) throw Error("its twin lacks {}", part.function.name);
    const uint64_t code = image.elf().section(function->section).header.sh_offset;
    for (const uint32_t at : instructions) {
      if (at < first || at >= first + part.position.size()) continue;
      const uint64_t place = code + uint64_t{part.position[at - first]} * binary::instruction_bytes;
      write_at(twin_image, place,
               read_at<sass::Word>(twin_image, place).set(sass::field::guard, sass::always | sass::negated));
    }
    first += part.position.size();
  }
  return twin_image;
}

}  // namespace warpsight::rewrite
