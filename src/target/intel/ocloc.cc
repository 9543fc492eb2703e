#include "target/intel/ocloc.h"

#include "base/parallel.h"
#include "base/pipes.h"
#include "base/search_path.h"
#include "target/intel/zebin.h"
#include "target/spirv/module.h"

namespace warpsight::xe {
namespace {

constexpr std::chrono::minutes ocloc_deadline(30);

std::string complaint_of(const Completed& done) {
  const std::string all = done.output + done.errors;
  const std::vector<std::string_view> lines = split(trim(all), '\n');
  const auto error = std::ranges::find_if(lines, [](std::string_view line) { return contains(line, "rror"); });
  if (error == lines.end() && done.status > 128 && done.status < 160)
    return fmt::format("it crashed with signal {}", done.status - 128);
  return shortened(error != lines.end() ? *error : lines.front(), 300);
}

Buffer run_ocloc(const Path& file, const std::string& target, const std::string& options) {
  const std::optional<Path> ocloc = find_on_path("ocloc", "WARPSIGHT_OCLOC");
  if (!ocloc) {
    throw Error(
        "compiling it needs Intel's ocloc, from the package intel-ocloc or intel-opencl-icd; WARPSIGHT_OCLOC names it "
        "if it is not on PATH");
  }
  const TemporaryFolder folder;
  const Path input = std::filesystem::absolute(path_to_read(file)).lexically_normal();
  std::vector<std::string> command = {
      *ocloc,     "compile",     "-file",   input,    "-device",           target,    "--format", "zebin",
      "-out_dir", folder.path(), "-output", "result", "-output_no_suffix", "-options"};
  if (spirv::is_spirv(MappedFile(file).bytes())) {
    command.insert(command.end(), {"-g " + options, "-spirv_input"});
  } else {
    command.push_back(fmt::format("-g -I \"{}\" {}", input.parent_path().string(), options));
  }
  const Completed done = run_helper(command, ocloc_deadline);
  for (const char* name : {"result", "result.bin"}) {
    if (done.status == 0 && std::filesystem::exists(folder.path() / name)) return read_file(folder.path() / name);
  }
  throw Error("ocloc cannot compile it for {}: {}", target, complaint_of(done));
}

// The same module, in which the other kernels are functions that nothing calls.
Buffer with_one_kernel(Bytes bytes, const spirv::Module& module, const std::string& name) {
  const spirv::Instruction* entry = module.entry_point(name);
  if (entry == nullptr) throw Error("its SPIR-V has no kernel '{}'", name);
  Buffer result(bytes.begin(), bytes.begin() + spirv::header_words * 4);
  for (const spirv::Instruction& one : module.instructions()) {
    if ((one.opcode() == spv::OpEntryPoint && &one != entry) ||
        (one.opcode() == spv::OpExecutionMode && one.word(1) != entry->word(2)))
      continue;
    append(result, {reinterpret_cast<const uint8_t*>(one.words.data()), one.words.size_bytes()});
  }
  return result;
}

// Older compilers leave the lines out if there is more than one kernel, so each is then compiled alone.
std::vector<Buffer> compile_with_lines(const Path& file, const std::string& target, const std::string& options) {
  const Buffer whole = run_ocloc(file, target, options);
  if (!is_zebin(whole)) return {whole};
  const Zebin zebin(whole);
  const binary::Section* code = zebin.elf.find_section(".spv");
  if (zebin.kernels.size() < 2 || zebin.elf.find_section(".debug_line") != nullptr || code == nullptr) return {whole};
  try {
    const spirv::Module module(code->bytes);
    if (std::ranges::count(module.instructions(), spv::OpLine, &spirv::Instruction::opcode) == 0) return {whole};
    const TemporaryFolder folder;
    std::vector<Buffer> parts(zebin.kernels.size());
    parallel_for(parts.size(), [&](size_t index) {
      const Buffer one = with_one_kernel(code->bytes, module, zebin.kernels[index].name);
      parts[index] = run_ocloc(folder.add_file(fmt::format("{}.spv", index), one), target, options);
    });
    return parts;
  } catch (const Error&) {
    return {whole};
  }
}

}  // namespace

const std::vector<Buffer>& compile(const Path& file, const std::string& target, const std::string& options) {
  static std::map<std::tuple<Path, std::string, std::string>, std::vector<Buffer>> compiled;
  std::vector<Buffer>& result = compiled[{file, target, options}];
  if (result.empty()) result = compile_with_lines(file, target, options);
  return result;
}

}  // namespace warpsight::xe
