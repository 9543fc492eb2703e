#include "base/parallel.h"
#include "base/pipes.h"
#include "base/text.h"
#include "cli/shared.h"
#include "formats/terminal.h"
#include "profile/load/kernels.h"
#include "profile/selection.h"
#include "target/nvidia/rewrite/twin_module.h"

namespace warpsight::cli {
namespace {

struct InstrumentOptions {
  std::string cubin;
  std::string output;
  std::string map;
  KernelOptions kernels;
  ProbeOptions probes;
};

struct Outcome {
  std::optional<rewrite::RewrittenKernel> rewritten;
  std::vector<rewrite::Probe> probes;
  std::string refusal;
};

binary::Cubin open_cubin(const std::string& path) {
  keep_if_piped(path);
  Buffer image = read_file(path);
  if (!binary::is_cubin(image))
    throw Error("{} is not a cubin; nvcc -cubin makes one, and cuobjdump -xelf takes one out of a program", path);
  try {
    binary::Cubin cubin(std::move(image));
    if (!cubin.is_linked()) throw Error("its code is not linked yet; link it with nvcc -dlink -cubin");
    if (std::ranges::none_of(cubin.functions(), &binary::Function::is_kernel)) throw Error("it has no kernel");
    return cubin;
  } catch (const Error& error) {
    throw Error("{}: {}", path, error.what());
  }
}

std::vector<Outcome> rewrite_all(const binary::Cubin& cubin, const std::vector<profile::Kernel>& kernels,
                                 session::TwinOptions options) {
  const std::optional<sass::Disassembler> disassembler = sass::Disassembler::find();
  if (!disassembler) throw Error("{}", sass::Disassembler::missing_message);
  std::vector<Bytes> pieces(kernels.size());
  std::ranges::transform(kernels, pieces.begin(),
                         [&](auto& kernel) { return cubin.code(*cubin.find_kernel(kernel.name)); });
  std::vector<sass::Disassembly> texts = disassembler->disassemble(cubin.arch(), pieces);
  std::vector<Outcome> outcomes(kernels.size());
  parallel_for(kernels.size(), [&](size_t index) {
    Outcome& outcome = outcomes[index];
    try {
      // A callee with a section of its own may be shared between kernels, so here it gets no probes.
      const binary::Function& function = *cubin.find_kernel(kernels[index].name);
      const sass::Program program = sass::decode(binary::read_kernel_code(cubin, function, binary::Callees::leave_out),
                                                 {std::move(texts[index])});
      outcome.probes = measure::BuiltIns(program).plan_counts(options.coverage);
      rewrite::RewrittenKernel rewritten =
          rewrite::rewrite_kernel(program, kernels[index].resources.registers, outcome.probes, options.means);
      rewrite::check_metadata(cubin, rewritten);
      outcome.rewritten = std::move(rewritten);
    } catch (const Error& error) {
      outcome.refusal = error.what();
    }
  });
  return outcomes;
}

std::string counter_map(const std::vector<profile::Kernel>& kernels, const std::vector<Outcome>& outcomes) {
  constexpr std::array kind_names = {"warps", "lanes", "lanes_on", "lanes_taken", "divergent"};
  std::string text = "symbol,rows,row_bytes,column,offset,measure\n";
  for (size_t index = 0; index < kernels.size(); ++index) {
    const Outcome& outcome = outcomes[index];
    for (size_t probe = 0; outcome.rewritten && probe < outcome.probes.size(); ++probe) {
      const rewrite::ResultLayout& layout = outcome.rewritten->results;
      text += fmt::format("{},{},{},{},{},{}\n", rewrite::counter_symbol(kernels[index].name),
                          rewrite::ResultLayout::sms, layout.row_bytes(), layout.place_of[probe],
                          outcome.probes[probe].instruction * binary::instruction_bytes,
                          kind_names.at(static_cast<size_t>(outcome.probes[probe].kind)));
    }
  }
  return text;
}

int run_instrument(const InstrumentOptions& options) {
  refuse_to_overwrite(options.output, {options.cubin});
  refuse_to_overwrite(options.map, {options.cubin});
  const binary::Cubin cubin = open_cubin(options.cubin);
  std::vector<profile::Kernel> kernels;
  for (const binary::Function& function : cubin.functions()) {
    if (function.is_kernel) kernels.push_back(load::describe_kernel(cubin, function, cubin.arch()));
  }
  profile::KernelFilter(options.kernels.kernels, options.kernels.excluded_kernels).apply(kernels);
  profile::arrange_kernels(kernels);
  const std::vector<Outcome> outcomes = rewrite_all(cubin, kernels, twin_options(options.probes));

  std::vector<rewrite::RewrittenKernel> rewritten;
  formats::Table table({"kernel", ">probes", ">in registers", ">regs before", ">after", "left untouched because"});
  for (size_t index = 0; index < kernels.size(); ++index) {
    const std::optional<rewrite::RewrittenKernel>& twin = outcomes[index].rewritten;
    if (twin) rewritten.push_back(*twin);
    table.add_row({kernels[index].display_name, twin ? formats::grouped(outcomes[index].probes.size()) : "",
                   twin ? formats::grouped(twin->probes_in_registers) : "",
                   formats::grouped(kernels[index].resources.registers), twin ? formats::grouped(twin->registers) : "",
                   outcomes[index].refusal});
  }
  if (rewritten.empty())
    throw Error("{}: no kernel can be rewritten; {}: {}", options.cubin, kernels.front().display_name,
                outcomes.front().refusal);
  write_file(options.output, rewrite::build_instrumented_module(cubin, rewritten));
  if (!options.map.empty()) write_file(options.map, as_bytes(counter_map(kernels, outcomes)));
  write_output(
      "", fmt::format("{}\nwrote {}, with {} of {} rewritten\n", table.render(0), formats::printable(options.output),
                      rewritten.size(), counted(kernels.size(), "kernel")));
  return 0;
}

}  // namespace

Command add_instrument(CLI::App& app) {
  const auto options = std::make_shared<InstrumentOptions>();
  CLI::App& command = *app.add_subcommand("instrument", "Write the counting twin of a cubin");
  command.add_option("CUBIN", options->cubin)->required();
  command.add_option("-o,--output", options->output, "The cubin to write")->type_name("FILE")->required();
  command.add_option("--map", options->map, "Write what each counter holds, as CSV")->type_name("FILE");
  add_kernel_options(command, options->kernels);
  add_probe_options(command, options->probes);
  return {&command, [options] { return run_instrument(*options); }};
}

}  // namespace warpsight::cli
