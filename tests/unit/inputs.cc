#include "unit/inputs.h"

#include <algorithm>
#include <random>

#include "base/subprocess.h"
#include "base/text.h"
#include "target/nvidia/binary/containers.h"

namespace warpsight::test {

namespace {

const binary::Cubin& built_cubin(std::string_view program, std::string_view arch) {
  static std::map<Path, binary::Cubin> cubins;
  const Path path = fmt::format("{}/{}.{}.cubin", PROGRAMS_FOLDER, program, arch);
  return cubins.try_emplace(path, read_file(path)).first->second;
}

}  // namespace

const binary::Cubin& shapes_of_code(const std::string& arch) { return built_cubin("shapes_of_code", arch); }
const binary::Cubin& late_results(const std::string& arch) { return built_cubin("late_results", arch); }
const binary::Cubin& tensor_memory() { return built_cubin("tensor_memory", "sm_100a"); }
const binary::Cubin& steering(const std::string& arch) { return built_cubin("steering", arch); }
const binary::Cubin& faults(const std::string& arch) { return built_cubin("faults", arch); }

const sass::Disassembler& disassembler() {
  static const sass::Disassembler found(NVDISASM_PROGRAM, Cache(CACHE_FOLDER));
  return found;
}

sass::Program decode_kernel(const binary::Cubin& cubin, std::string_view name) {
  return sass::decode(binary::read_kernel_code(cubin, *cubin.find_kernel(name)), disassembler());
}

std::vector<Buffer> library_sample() {
  constexpr size_t largest_module = 400'000;
  const size_t per_architecture = leading_number(environment_variable("WARPSIGHT_SAMPLE")).value_or(2);
  std::vector<Buffer> sample;
  for (const char* name : {"libcublasLt.so", "libcusparse.so", "libcudnn_engines_precompiled.so"}) {
    const Path path = Path(CUDA_LIBRARY_FOLDER) / name;
    if (!std::filesystem::exists(path)) continue;
    const MappedFile library(path);
    std::vector<binary::Module> modules = binary::find_modules(library.bytes());
    std::ranges::shuffle(modules, std::mt19937(1));
    std::map<device::Arch, size_t> taken;
    for (const binary::Module& module : modules) {
      if (module.kind != binary::Module::Kind::cubin || !module.arch || !device::limits_of(*module.arch)) continue;
      if (taken[*module.arch] == per_architecture || module.unpacked_size > largest_module) continue;
      Buffer image = module.unpack();
      if (binary::Cubin(image).functions().empty()) continue;
      sample.push_back(std::move(image));
      ++taken[*module.arch];
    }
  }
  return sample;
}

std::vector<std::string> disassemble(device::Arch arch, const std::vector<sass::Word>& words) {
  Buffer code;
  for (const sass::Word& word : words) append(code, bytes_of(word));
  sass::Disassembly result = disassembler().disassemble(arch, {code}).front();
  if (!result.failure.empty()) throw Error("{}", result.failure);
  return std::move(result.lines);
}

}  // namespace warpsight::test
