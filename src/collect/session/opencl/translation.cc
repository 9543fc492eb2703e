#include "collect/session/opencl/translation.h"

#include <fmt/ranges.h>

#include "base/search_path.h"
#include "base/subprocess.h"
#include "base/text.h"

namespace warpsight::opencl {
namespace {

using Arguments = std::vector<std::string>;

// Below the time for which the layer waits.
constexpr std::chrono::seconds compile_deadline(40);
constexpr int oldest_llvm = 14;
constexpr int newest_llvm = 40;

// Those that decide what the program means. The rest are for the driver, which gets them with the twin.
Arguments language_options(std::string_view options) {
  constexpr std::string_view flags =
      " -cl-single-precision-constant -cl-denorms-are-zero -cl-fp32-correctly-rounded-divide-sqrt -cl-mad-enable "
      "-cl-no-signed-zeros -cl-unsafe-math-optimizations -cl-finite-math-only -cl-fast-relaxed-math "
      "-cl-uniform-work-group-size ";
  Arguments kept;
  const Arguments words = split_options(options);
  for (size_t index = 0; index < words.size(); ++index) {
    const std::string& word = words[index];
    if (word.starts_with("-D") || word.starts_with("-U") || word.starts_with("-I")) {
      if (word.size() > 2 || index + 1 < words.size()) kept.push_back(word.size() > 2 ? word : word + words[++index]);
    } else if (word.starts_with("-cl-std=") || contains(flags, " " + word + " ")) {
      kept.push_back(word);
    }
  }
  return kept;
}

// The macros that the device's own compiler would define.
Arguments device_options(const wire::OpenClDevice& device, bool with_features) {
  Arguments options = {fmt::format("-D__OPENCL_VERSION__={}", device.version),
                       device.has_images ? "-D__IMAGE_SUPPORT__=1" : "-U__IMAGE_SUPPORT__"};
  std::string enabled = "-cl-ext=-all";
  for (const std::string_view name : split(device.features, ' ')) {
    if (name.empty()) continue;
    enabled += fmt::format(",+{}", name);
    if (with_features || !name.starts_with("__opencl_c")) options.push_back(fmt::format("-D{}=1", name));
  }
  options.insert(options.end(), {"-Xclang", enabled});
  return options;
}

std::string first_error(const Completed& done) {
  const std::vector<std::string_view> lines = split(trim(done.errors), '\n');
  const auto error = std::ranges::find_if(lines, [](std::string_view line) { return contains(line, "error"); });
  return shortened(error != lines.end() ? *error : lines.front(), 300);
}

void write_headers(const wire::OpenClUnit& unit, const Path& folder) {
  for (const wire::OpenClHeader& header : unit.headers) {
    const Path name = Path(header.name).lexically_normal();
    if (name.empty() || name.is_absolute() || *name.begin() == "..")
      throw Error("the name of its header '{}' leads outside its folder", header.name);
    std::filesystem::create_directories((folder / name).parent_path());
    if (!std::filesystem::exists(folder / name)) write_file(folder / name, as_bytes(header.text));
  }
}

}  // namespace

std::vector<std::string> split_options(std::string_view options) {
  Arguments words(1);
  char quote = 0;
  for (size_t at = 0; at < options.size(); ++at) {
    const char letter = options[at];
    if (letter == '\\' && at + 1 < options.size()) {
      words.back() += options[++at];
    } else if (letter == '"' && (quote == 0 || quote == letter)) {
      quote = quote == 0 ? letter : '\0';
    } else if (quote == 0 && std::isspace(static_cast<unsigned char>(letter)) != 0) {
      words.emplace_back();
    } else {
      words.back() += letter;
    }
  }
  std::erase(words, "");
  return words;
}

std::optional<Translator> Translator::find() {
  for (int version = newest_llvm; version >= oldest_llvm - 1; --version) {
    const std::string suffix = version >= oldest_llvm ? fmt::format("-{}", version) : "";
    const std::optional<Path> clang = find_on_path("clang" + suffix, "WARPSIGHT_CLANG");
    const std::optional<Path> llvm_spirv = find_on_path("llvm-spirv" + suffix, "WARPSIGHT_LLVM_SPIRV");
    if (clang && llvm_spirv) return Translator{*clang, *llvm_spirv};
  }
  return std::nullopt;
}

Buffer Translator::translate(const wire::OpenClUnit& unit, const std::string& file_name) const {
  const TemporaryFolder folder;
  const std::string own = std::filesystem::absolute(folder.path());
  write_headers(unit, folder.path());
  folder.add_file(file_name, unit.code);
  const std::string bitcode = own + "/.bitcode";
  const std::string result = own + "/.result";
  Arguments command = {clang, "-c", "-emit-llvm", "-target", "spir64", "-w", "-x", "cl", "-cl-std=CL1.2", "-o", bitcode,
                       "-gline-tables-only", fmt::format("-fdebug-prefix-map={}={}", own, own_files_folder),
                       fmt::format("-fdebug-compilation-dir={}", own_files_folder),
                       // The driver's compiler does these, in ways that suit its device.
                       "-fno-vectorize", "-fno-slp-vectorize", "-fno-unroll-loops", "-I" + own};
  for (const std::string& option : language_options(unit.options))
    command.push_back(option.starts_with("-I") ? "-I" + (Path(unit.folder) / option.substr(2)).string() : option);
  for (std::string& option : device_options(unit.device, contains(unit.options, "-cl-std=CL3")))
    command.push_back(std::move(option));
  command.insert(command.end(), {"-I" + unit.folder, own + "/" + file_name});
  // The translator of LLVM 15 cannot take the pointers that its clang makes by default.
  if (contains(run_helper({clang, "-dumpversion"}, compile_deadline).output.substr(0, 3), "15."))
    command.insert(command.end(), {"-Xclang", "-no-opaque-pointers"});
  const auto compile = [&](const std::string& level) {
    Arguments whole = command;
    whole.push_back(level);
    return run_helper(whole, compile_deadline);
  };

  // The optimizer can make what SPIR-V has no word for, such as integers of 33 bits.
  Completed done;
  for (const std::string level : {"-O2", "-O0"}) {
    if (level != "-O0" && contains(unit.options, "-cl-opt-disable")) continue;
    done = compile(level);
    if (done.status != 0 && command.back() != "opencl-c.h") {
      // It is slow to read, and declares the vendors' functions too.
      command.insert(command.end(), {"-cl-no-stdinc", "-include", "opencl-c.h"});
      done = compile(level);
    }
    if (done.status != 0) throw Error("clang cannot compile its source: {}", first_error(done));
    done = run_helper({llvm_spirv, bitcode, "-o", result, "--spirv-ext=+SPV_INTEL_subgroups"}, compile_deadline);
    if (done.status == 0) return read_file(result);
  }
  throw Error("llvm-spirv cannot translate its source: {}", first_error(done));
}

}  // namespace warpsight::opencl
