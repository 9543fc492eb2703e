// rewrite_libraries ARCH SAMPLE FILE...
// Makes the twins of kernels in real libraries, with no GPU, and tallies what became of them. Each twin
// has passed the checker, which includes keeping its occupancy. SAMPLE is a number of kernels, drawn with a fixed
// seed, or "all".
#include <algorithm>
#include <deque>
#include <random>

#include "base/parallel.h"
#include "base/text.h"
#include "collect/measure/built_in.h"
#include "collect/measure/warps/warps.h"
#include "target/nvidia/binary/containers.h"
#include "target/nvidia/rewrite/twin_module.h"

namespace warpsight {
namespace {

constexpr size_t batch_bytes = size_t{500'000} * binary::instruction_bytes;

using Choice = std::pair<size_t, size_t>;  // a module, and a function in it

struct Job {
  std::shared_ptr<binary::Cubin> cubin;
  binary::KernelCode code;
};

std::vector<Choice> choose_kernels(const std::vector<binary::Module>& modules, uint32_t sm,
                                   std::optional<uint64_t> sample) {
  std::vector<Choice> choices;
  for (size_t index = 0; index < modules.size(); ++index) {
    const binary::Module& module = modules[index];
    if (module.kind != binary::Module::Kind::cubin || (module.arch && module.arch->sm != sm)) continue;
    const binary::Cubin cubin(module.unpack());
    for (size_t function = 0; cubin.arch().sm == sm && function < cubin.functions().size(); ++function) {
      if (cubin.functions()[function].is_kernel) choices.emplace_back(index, function);
    }
  }
  if (!sample) return choices;
  std::vector<Choice> drawn;
  std::ranges::sample(choices, std::back_inserter(drawn), static_cast<ptrdiff_t>(*sample), std::mt19937(sm));
  return drawn;
}

std::string reason_of(const Error& error) {
  const std::string_view reason = error.what();
  return std::string(trim(reason.substr(0, std::min(reason.find(" at offset"), reason.find(" at address")))));
}

std::string rewrite_for_timelines(const Job& job, const sass::Program& program) {
  try {
    rewrite::rewrite_kernel(program, job.cubin->resources(program.code.parts.front().function).registers,
                            measure::plan_warps(program, {}));
    return "";
  } catch (const Error& error) {
    return "; no timeline: " + reason_of(error);
  }
}

std::string unknown_opcodes(const sass::Program& program) {
  const auto unknown = std::ranges::find(program.native, sass::Op::unknown, &sass::Instruction::opcode);
  return unknown == program.native.end()
             ? ""
             : fmt::format("; unknown opcode {}",
                           sass::opcode_text(program.instructions[unknown - program.native.begin()].text));
}

std::string rewrite_one(Job& job, std::vector<sass::Disassembly> text) {
  try {
    const binary::Function function = job.code.parts.front().function;
    const sass::Program program = sass::decode(std::move(job.code), std::move(text));
    const std::string remarks = rewrite_for_timelines(job, program) + unknown_opcodes(program);
    const measure::BuiltIns built_ins(program);
    std::vector<rewrite::Probe> probes = built_ins.plan_counts(measure::Coverage::fewest_probes);
    const auto make_twin = [&] {
      const rewrite::RewrittenKernel kernel =
          rewrite::rewrite_kernel(program, job.cubin->resources(function).registers, probes);
      if (!job.cubin->is_linked()) return;
      const binary::Cubin twin(rewrite::build_twin_module(*job.cubin, program, kernel).image);
      if (twin.find_kernel(function.name) == nullptr) throw Error("its twin lacks the kernel");
    };
    const size_t for_counts = probes.size();
    std::ranges::copy(built_ins.plan_memory(), std::back_inserter(probes));
    try {
      make_twin();
      return (job.cubin->is_linked() ? "rewritten, for counts and memory"
                                     : "rewritten, but gets its twin only once it is linked") +
             remarks;
    } catch (const Error& error) {
      probes.resize(for_counts);
      make_twin();
      return "rewritten, for counts only: " + reason_of(error) + remarks;
    }
  } catch (const Error& error) {
    return "left untouched: " + reason_of(error);
  }
}

void run_batch(std::vector<Job> jobs, const sass::Disassembler& disassembler, std::map<std::string, size_t>& tally) {
  std::vector<Bytes> pieces;
  std::vector<ptrdiff_t> starts = {0};
  for (const Job& job : jobs) {
    for (const binary::CodePart& part : job.code.parts) pieces.push_back(part.bytes);
    starts.push_back(std::ssize(pieces));
  }
  std::vector<sass::Disassembly> texts = disassembler.disassemble(jobs.front().code.arch, pieces);
  std::vector<std::string> outcomes(jobs.size());
  parallel_for(jobs.size(), [&](size_t index) {
    const auto text = std::make_move_iterator(texts.begin());
    outcomes[index] = rewrite_one(jobs[index], {text + starts[index], text + starts[index + 1]});
  });
  for (const std::string& outcome : outcomes) ++tally[outcome];
}

void run(const std::vector<std::string>& arguments) {
  const std::optional<device::Arch> arch = arguments.size() < 3 ? std::nullopt : device::Arch::parse(arguments[0]);
  if (!arch) throw Error("usage: rewrite_libraries ARCH SAMPLE FILE...");
  const std::optional<sass::Disassembler> disassembler = sass::Disassembler::find();
  if (!disassembler) throw Error("{}", sass::Disassembler::missing_message);
  std::deque<MappedFile> files;
  std::vector<binary::Module> modules;
  for (const std::string& path : std::span(arguments).subspan(2)) {
    std::ranges::move(binary::find_modules(files.emplace_back(path).bytes()), std::back_inserter(modules));
  }
  const std::vector<Choice> choices = choose_kernels(modules, arch->sm, leading_number(arguments[1]));
  std::map<std::string, size_t> tally;
  std::vector<Job> jobs;
  size_t bytes = 0;
  std::shared_ptr<binary::Cubin> cubin;
  for (size_t index = 0; index < choices.size(); ++index) {
    const auto [module, function] = choices[index];
    if (index == 0 || choices[index - 1].first != module)
      cubin = std::make_shared<binary::Cubin>(modules[module].unpack());
    bytes += jobs.emplace_back(Job{cubin, binary::read_kernel_code(*cubin, cubin->functions()[function])}).code.size();
    if (bytes < batch_bytes && index + 1 < choices.size()) continue;
    run_batch(std::exchange(jobs, {}), *disassembler, tally);
    bytes = 0;
  }
  for (const auto& [outcome, count] : tally) fmt::print("{:7} {}\n", count, outcome);
}

}  // namespace
}  // namespace warpsight

int main(int count, char** arguments) {
  try {
    warpsight::run({arguments + 1, arguments + count});
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
  }
}
