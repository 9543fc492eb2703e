#include "profile/load/kernels.h"

#include <algorithm>
#include <set>

#include "base/hash.h"
#include "base/parallel.h"
#include "base/text.h"
#include "profile/libraries.h"
#include "profile/load/ptx_listing.h"
#include "profile/load/source_match.h"
#include "profile/rollup.h"
#include "target/object/names.h"

namespace warpsight::load {
namespace {

constexpr uintmax_t largest_source_bytes = 16 << 20;

bool waits_for_something(const ir::Instruction& instruction, const sass::Instruction& native) {
  using enum sass::Mod;
  const bool is_load = instruction.writes.any() && !native.is(sass::Op::SUATOM) &&
                       instruction.opcode_class != ir::OpcodeClass::atomic && !native.has(sass::asynchronous);
  return (is_load && native.has(STRONG)) || native.has(TRYWAIT, TRY_ALLOC, PHASECHK, CAS, CAST, EXCH) ||
         native.is(sass::Op::NANOSLEEP) || native.special() == sass::Special::clock;
}

// ptxas calls a kernel's own copy of a function "$kernel$function".
std::string readable_function(std::string_view name) {
  if (name.starts_with('$')) name.remove_prefix(name.find('$', 1) + 1);
  const binary::NameParts parts = binary::split_name(binary::demangle(name));
  return parts.scope + parts.base;
}

void read_declarations(const binary::Cubin& cubin, const binary::Function& function, profile::Declarations& declared) {
  namespace id = binary::attribute;
  std::set<uint32_t> parameters;
  uint32_t bank = 0;  // where they start, and in the upper half their size
  for (const binary::Attribute& attribute : cubin.attributes(function)) {
    const bool has_three = attribute.word_count() == 3;
    if (attribute.id == id::required_threads && has_three)
      declared.required_block = {attribute.word(0), attribute.word(1), attribute.word(2)};
    if (attribute.id == id::max_threads && has_three)
      declared.max_threads = attribute.word(0) * attribute.word(1) * attribute.word(2);
    if (attribute.id == id::max_register_count) declared.max_registers = attribute.value;
    if (attribute.id == id::parameter && has_three) parameters.insert(attribute.word(1) >> 16);
    if (attribute.id == id::parameter_bank && attribute.word_count() == 2) bank = attribute.word(1);
  }
  if (parameters.empty()) return;
  parameters.insert(bank >> 16);
  for (const uint32_t offset : parameters) declared.parameter_offsets.push_back((bank & 0xffff) + offset);
}

// What the text of a listing does not tell.
void add_declarations(const binary::Cubin& cubin, const binary::KernelCode& code, profile::Declarations& declared) {
  read_declarations(cubin, code.parts.front().function, declared);
  for (const binary::CodePart& part : code.parts) {
    for (const binary::Attribute& attribute : cubin.attributes(part.function)) {
      if (attribute.id != binary::attribute::annotations) continue;
      for (const uint32_t offset : binary::read_spill_offsets(attribute)) declared.spills.insert(part.base + offset);
    }
  }
  for (const auto& [offset, targets] : code.branch_tables) {
    for (const uint32_t target : targets) declared.jumps.emplace(offset, target);
  }
  // A call that never returns is kept as a jump to itself.
  for (const uint32_t offset : code.failed_asserts) declared.jumps.emplace(offset, offset);
  for (const auto& [offset, reference] : code.references) {
    if (reference.offset) declared.jumps.emplace(offset, *reference.offset);
  }
}

void add_listing(const sass::Program& program, const binary::LineTable& lines, profile::Kernel& kernel) {
  for (const auto& [offset, name] : program.code.routines) kernel.listing.routines[offset] = readable_function(name);
  for (const ir::Loop& loop : program.nest.loops) {
    kernel.listing.loops.push_back({program.instructions[program.graph.blocks[loop.header].first].offset, loop.parent});
  }
  std::map<binary::InlineChain, uint32_t> locations;
  kernel.listing.instructions.reserve(program.instructions.size());
  for (const ir::Instruction& decoded : program.instructions) {
    const uint32_t block = program.graph.block_of[kernel.listing.instructions.size()];
    profile::Instruction& instruction = kernel.listing.instructions.emplace_back(
        profile::Instruction{decoded.offset, decoded.text, decoded.opcode_class, block, program.nest.loop_of[block]});
    instruction.control = program.details[kernel.listing.instructions.size() - 1].word.get(sass::field::control);
    if (instruction.loop && waits_for_something(decoded, program.native[kernel.listing.instructions.size() - 1]))
      kernel.listing.loops[*instruction.loop].timing_dependent = true;
    const binary::CodePart& part = program.code.part_at(decoded.offset);
    const binary::InlineChain* chain = lines.find(part.function.section, decoded.offset - part.base);
    if (chain == nullptr) continue;
    const auto [entry, is_new] = locations.try_emplace(*chain, locations.size());
    instruction.location = entry->second;
    if (!is_new) continue;
    const auto routine = program.code.routines.upper_bound(decoded.offset);
    const std::string& outermost = routine == program.code.routines.begin() ? kernel.name : std::prev(routine)->second;
    for (binary::SourceFrame& frame : kernel.listing.locations.emplace_back(*chain)) {
      frame.function = readable_function(frame.function.empty() ? outermost : frame.function);
    }
  }
  profile::mark_padding(kernel);
}

// NOPs fill the last cache lines of each function.
size_t instructions_before_padding(Bytes code) {
  constexpr uint16_t opcode_bits = 0xfff;
  constexpr uint16_t nop = 0x918;
  size_t count = code.size() / binary::instruction_bytes;
  while (count != 0 && (read_at<uint16_t>(code, (count - 1) * binary::instruction_bytes) & opcode_bits) == nop) --count;
  return count;
}

template <class Table>
std::map<const binary::Cubin*, std::optional<Table>> read_for_each_cubin(std::vector<ListingJob>& jobs) {
  std::map<const binary::Cubin*, std::optional<Table>> tables;
  std::vector<const binary::Cubin*> cubins;
  for (const ListingJob& job : jobs) {
    if (tables.try_emplace(job.cubin).second) cubins.push_back(job.cubin);
  }
  parallel_for(cubins.size(), [&](size_t index) {
    try {
      tables.at(cubins[index]).emplace(*cubins[index]);
    } catch (const Error& error) {
      for (ListingJob& job : jobs) {
        if (job.cubin == cubins[index]) job.failure = fmt::format("its line table cannot be read: {}", error.what());
      }
    }
  });
  return tables;
}

// One call of the disassembler for each architecture. The result has each job's parts, in order.
std::vector<std::vector<sass::Disassembly>> disassemble_all(const std::vector<binary::KernelCode>& codes,
                                                            const sass::Disassembler& disassembler) {
  std::map<uint32_t, std::vector<size_t>> by_architecture;
  for (size_t index = 0; index < codes.size(); ++index) by_architecture[codes[index].arch.sm].push_back(index);
  std::vector<std::vector<sass::Disassembly>> parts(codes.size());
  for (const auto& [sm, members] : by_architecture) {
    std::vector<Bytes> pieces;
    std::vector<size_t> owners;
    for (const size_t index : members) {
      for (const binary::CodePart& part : codes[index].parts) pieces.push_back(part.bytes);
      owners.resize(pieces.size(), index);
    }
    for (size_t piece = 0; sass::Disassembly & result : disassembler.disassemble({sm}, pieces)) {
      parts[owners[piece++]].push_back(std::move(result));
    }
  }
  return parts;
}

}  // namespace

std::string kernel_id(std::string_view identity) { return short_hash(identity); }

profile::Kernel describe_kernel(const binary::Cubin& cubin, const binary::Function& function, device::Arch arch) {
  profile::Kernel kernel;
  kernel.name = function.name;
  kernel.arch = arch.name();
  kernel.resources = cubin.resources(function);
  std::string identity = fmt::format("{} {} {} {} {}", kernel.name, kernel.arch, kernel.resources.registers,
                                     kernel.resources.static_shared_bytes, kernel.resources.stack_bytes.value_or(0));
  size_t instructions = 0;
  for (const binary::Function& part : binary::reachable_functions(cubin, function)) {
    identity += content_hash(cubin.code(part));
    instructions += instructions_before_padding(cubin.code(part));
  }
  kernel.id = kernel_id(identity);
  kernel.instruction_count = instructions;
  return kernel;
}

void add_listings(std::vector<ListingJob>& jobs, const sass::Disassembler& disassembler,
                  const std::function<void(size_t, const sass::Program&)>& then) {
  std::vector<binary::KernelCode> codes(jobs.size());
  parallel_for(jobs.size(), [&](size_t index) {
    try {
      if (const device::Arch arch = jobs[index].cubin->arch(); !device::limits_of(arch)) {
        throw Error("{} is not among the supported architectures, sm_75 to sm_121", arch.name());
      }
      codes[index] = binary::read_kernel_code(*jobs[index].cubin, jobs[index].function);
    } catch (const Error& error) {
      jobs[index].failure = error.what();
    }
  });
  std::vector<std::vector<sass::Disassembly>> parts = disassemble_all(codes, disassembler);
  const auto line_tables = read_for_each_cubin<binary::LineTable>(jobs);
  const auto ptx = read_for_each_cubin<EmbeddedPtx>(jobs);
  parallel_for(jobs.size(), [&](size_t index) {
    ListingJob& job = jobs[index];
    if (!job.failure.empty()) return;
    try {
      const sass::Program program = sass::decode(std::move(codes[index]), std::move(parts[index]));
      add_listing(program, line_tables.at(job.cubin).value(), *job.kernel);
      job.kernel->listing.ptx = ptx.at(job.cubin).value().listing_of(program);
      add_declarations(*job.cubin, program.code, job.kernel->listing.declared);
      if (then) then(index, program);
    } catch (const Error& error) {
      job.failure = error.what();
    }
  });
}

void add_listing(const sass::Program& program, const binary::Cubin& cubin, profile::Kernel& kernel) {
  add_listing(program, binary::LineTable(cubin), kernel);
}

void add_sources(profile::Profile& profile, const profile::UserCode& user_code) {
  std::map<std::string, SourceUse> files;
  size_t without_lines = 0;
  for (const profile::Kernel& kernel : profile.kernels) {
    const bool has_no_lines =
        (kernel.advice || !kernel.listing.instructions.empty()) && kernel.listing.locations.empty();
    without_lines +=
        has_no_lines && kernel.is_cuda() && profile::library_of(kernel, profile, user_code).empty() ? 1 : 0;
    if (has_no_lines && !kernel.is_cuda())
      profile.note("no-line-info", "no source lines for some OpenCL or SYCL kernels; compiling them with -g adds them");
    for (const binary::InlineChain& chain : kernel.listing.locations) {
      for (const binary::SourceFrame& frame : chain) {
        SourceUse& use = files[frame.file];
        use.lines.insert(frame.line);
        // PTX that was compiled just now is stamped with the file as it is now.
        if (frame.stamp.bytes == 0 || kernel.compiled_from_ptx) {
          use.has_unstamped_code = true;
        } else {
          use.stamps.insert(frame.stamp);
        }
      }
    }
  }
  for (const profile::Caller& caller : profile.timeline.callers) {
    const binary::SourceFrame* frame = user_code.place_of(&caller);
    std::error_code missing;
    if (frame != nullptr && frame->line != 0 && !files.contains(frame->file) &&
        std::filesystem::is_regular_file(frame->file, missing))
      files[frame->file].has_unstamped_code = true;
  }
  if (without_lines != 0) {
    profile.note("no-line-info", fmt::format("no source lines for {}; building with -lineinfo adds the file, line and "
                                             "inline chain of each instruction, and does not change the code",
                                             counted(without_lines, "kernel")));
  }
  for (const auto& [file, use] : files) {
    if (profile.sources.contains(file)) continue;
    try {
      const MappedFile source(file);
      if (source.bytes().size() > largest_source_bytes) throw Error("{} is larger than 16 MiB", file);
      std::string text(as_text(source.bytes()));
      if (!contains(text, "\n")) std::ranges::replace(text, '\r', '\n');  // nvcc takes those for line ends too
      if (matches_the_build(file, text, use)) {
        profile.sources[file] = std::move(text);
      } else if (user_code.contains(file)) {
        profile.note("source-changed", fmt::format("{} has changed since it was compiled, so its lines are not quoted "
                                                   "and its 'warpsight: ignore' comments are not read; build again",
                                                   file));
      }
    } catch (const Error& error) {
      if (user_code.contains(file)) profile.note("no-source-text", fmt::format("no source text: {}", error.what()));
    }
  }
}

}  // namespace warpsight::load
