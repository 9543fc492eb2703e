#include "record/twin_maker.h"

#include "base/parallel.h"
#include "rewrite/twin_module.h"

namespace warpsight::record {
namespace {

// nvdisasm reads about this much in the time that it takes to start.
constexpr size_t small_module_bytes = size_t{40'000} * binary::instruction_bytes;

// A small module's other kernels are likely to be launched next, and will then be in the cache.
void disassemble_if_small(const binary::Cubin& cubin, const sass::Disassembler& disassembler) {
  std::vector<Bytes> pieces;
  size_t bytes = 0;
  for (const binary::Function& function : cubin.functions()) bytes += pieces.emplace_back(cubin.code(function)).size();
  if (bytes <= small_module_bytes && pieces.size() > 1) disassembler.disassemble(cubin.arch(), pieces);
}

wire::Patch to_patch(const rewrite::Binding& binding) {
  using Part = rewrite::Binding::Part;
  return {binding.symbol, binding.addend, binding.image_offset,
          static_cast<uint8_t>(binding.part == Part::high_half ? 32 : 0),
          static_cast<uint8_t>(binding.part == Part::whole ? sizeof(uint64_t) : sizeof(uint32_t))};
}

}  // namespace

TwinMaker::TwinMaker(sass::Disassembler disassembler, TwinOptions options)
    : disassembler_(std::move(disassembler)), options_(options), free_cores_(static_cast<ptrdiff_t>(usable_cores())) {}

std::future<MadeTwin> TwinMaker::start(std::shared_ptr<const binary::Cubin> cubin, const binary::Function& function) {
  return std::async(std::launch::async, [this, cubin = std::move(cubin), function] {
    free_cores_.acquire();
    MadeTwin made;
    try {
      if (!stopped_) made = make(*cubin, function);
    } catch (const std::exception& error) {
      made.refusal = error.what();
    }
    free_cores_.release();
    return made;
  });
}

MadeTwin TwinMaker::make(const binary::Cubin& cubin, const binary::Function& function) const {
  disassemble_if_small(cubin, disassembler_);
  const sass::Program program = sass::decode(binary::read_kernel_code(cubin, function), disassembler_);
  const std::vector<rewrite::Probe> probes = tools::plan_counts(program, options_.coverage);
  const rewrite::RewrittenKernel kernel =
      rewrite::rewrite_kernel(program, cubin.resources(function).registers, probes, options_.means);
  rewrite::TwinModule module = rewrite::build_twin_module(cubin, program, kernel);

  MadeTwin made{{wire::Twin::State::ready,
                 std::move(module.image),
                 {},
                 std::move(module.constants),
                 rewrite::counter_symbol(function.name)}};
  std::ranges::transform(module.bindings, std::back_inserter(made.twin.patches), to_patch);
  for (size_t index = 0; index < probes.size(); ++index) {
    made.probes.probes.push_back(
        {probes[index].instruction, static_cast<uint32_t>(probes[index].kind), kernel.counters.column_of[index]});
  }
  return made;
}

}  // namespace warpsight::record
