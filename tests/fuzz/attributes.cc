// A cubin's attributes, symbols and relocations, through to a twin, in which they must move with the code.
#include "collect/measure/built_in.h"
#include "fuzz/fuzz.h"
#include "profile/load/kernels.h"
#include "target/nvidia/rewrite/twin_module.h"

namespace warpsight::fuzz {
namespace {

void read_attributes(Bytes image) {
  const binary::Cubin cubin(Buffer(image.begin(), image.end()));
  for (const binary::Section& section : cubin.elf().sections()) {
    if (!binary::holds_attributes(section)) continue;
    const std::vector<binary::Attribute> all = binary::read_attributes(section.bytes);
    const Buffer written = binary::write_attributes(all);
    if (binary::write_attributes(binary::read_attributes(written)) != written) std::abort();
    for (const binary::Attribute& one : all) attempt([&] { binary::instruction_offset_words(one); });
  }
  static const sass::Disassembler disassembler = sass::Disassembler::find().value();
  const auto function = std::ranges::find_if(cubin.functions(), &binary::Function::is_kernel);
  if (function == cubin.functions().end()) return;
  profile::Kernel kernel = load::describe_kernel(cubin, *function, cubin.arch());
  std::vector<load::ListingJob> jobs = {{&cubin, *function, &kernel}};
  load::add_listings(jobs, disassembler, [&](size_t /*job*/, const sass::Program& program) {
    const std::vector<rewrite::Probe> probes = measure::BuiltIns(program).plan_counts(measure::Coverage::fewest_probes);
    const rewrite::RewrittenKernel rewritten = rewrite::rewrite_kernel(program, kernel.resources.registers, probes);
    attempt([&] { rewrite::build_twin_module(cubin, program, rewritten); });
    rewrite::build_instrumented_module(cubin, std::span(&rewritten, 1));
  });
}

// The code stays as it is, so that its text is in the cache.
void mutate_attributes(Buffer& image, Random& random) {
  const binary::ElfFile elf(image);
  std::vector<Bytes> tables;
  for (const binary::Section& section : elf.sections()) {
    if (section.bytes.empty()) continue;
    if (binary::holds_attributes(section)) tables.insert(tables.end(), 4, section.bytes);
    if (binary::holds_relocations(section) || section.header.sh_type == SHT_SYMTAB || section.name == ".nv.callgraph")
      tables.push_back(section.bytes);
  }
  change_in_place(image, any_of(tables, random), random);
}

}  // namespace

const Reader attributes = {read_attributes, mutate_attributes, true};

}  // namespace warpsight::fuzz
