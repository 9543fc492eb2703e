// nvdisasm is given bare code, not cubins. Then only the kernels that are needed are read, however large their
// module is, and many share the 0.4 s that it takes to start.
#include "target/nvidia/sass/disassembler.h"

#include <fmt/ranges.h>

#include "base/hash.h"
#include "base/parallel.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "base/toolkit.h"
#include "target/nvidia/binary/cubin.h"
#include "target/nvidia/sass/early_start.h"

namespace warpsight::sass {
namespace {

constexpr std::chrono::seconds deadline_of_early_starts{300};
constexpr size_t smallest_batch_bytes = size_t{20'000} * binary::instruction_bytes;
constexpr size_t largest_batch_bytes = size_t{200'000} * binary::instruction_bytes;

// It reads some 100,000 instructions a second, so this leaves room for a machine that is fifty times slower.
std::chrono::seconds deadline_for(Bytes code) {
  constexpr uint64_t usual_seconds = 20;
  constexpr uint64_t most_seconds = 86'400;
  const uint64_t seconds = leading_number(environment_variable("WARPSIGHT_NVDISASM_TIMEOUT"))
                               .value_or(usual_seconds + code.size() / binary::instruction_bytes / 2000);
  return std::chrono::seconds(std::clamp<uint64_t>(seconds, 1, most_seconds));
}

size_t threads_for_files(size_t files) {
  constexpr size_t files_worth_a_thread = 16;
  return std::min(files / files_worth_a_thread + 1, usable_cores());
}

std::string single_spaced(std::string_view text) {
  std::string result;
  for (const char character : text) {
    if (character == ',' && result.ends_with(' ')) result.pop_back();
    if (character != ' ' || !result.ends_with(' ')) result += character;
  }
  return result;
}

}  // namespace

std::vector<std::string> parse_listing(std::string_view output) {
  std::vector<std::string> instructions;
  for (std::string_view line : split(output, '\n')) {
    line = trim(line);
    const size_t offset_end = line.find("*/");
    if (!line.starts_with("/*") || offset_end == std::string_view::npos) continue;
    if (leading_number(line.substr(2), 16) != instructions.size() * binary::instruction_bytes) continue;
    line.remove_prefix(offset_end + 2);
    instructions.push_back(single_spaced(trim(line.substr(0, std::min(line.find(';'), line.find("(*"))))));
  }
  return instructions;
}

Disassembler::Disassembler(Path nvdisasm, Cache cache) : nvdisasm_(std::move(nvdisasm)), cache_(std::move(cache)) {
  // Asking nvdisasm for its version would cost as much as a disassembly.
  std::error_code missing;
  identity_ = fmt::format("{} {}", std::filesystem::file_size(nvdisasm_, missing),
                          std::filesystem::last_write_time(nvdisasm_, missing).time_since_epoch().count());
}

std::optional<Disassembler> Disassembler::find() {
  const std::optional<Path> nvdisasm = find_cuda_program("nvdisasm", "WARPSIGHT_NVDISASM");
  return nvdisasm ? std::optional(Disassembler(*nvdisasm, Cache())) : std::nullopt;
}

std::string Disassembler::cache_key(device::Arch arch, Bytes code) const {
  return fmt::format("disassembly 1 {} {} {}", identity_, arch.sm, content_hash(code));
}

void Disassembler::start_ahead() {
  constexpr size_t most_started = 8;
  early_starts_ = std::make_shared<EarlyStarts>(std::min(usable_cores() / 2, most_started), deadline_of_early_starts);
}

std::vector<std::string> Disassembler::run_nvdisasm(device::Arch arch, Bytes code) const {
  // The chip's own instruction set includes the portable one.
  std::vector<std::string> command = {nvdisasm_, "--binary", fmt::format("SM{}{}", arch.sm, arch.sm >= 90 ? "a" : ""),
                                      "--no-dataflow"};
  const std::chrono::seconds deadline = deadline_for(code);
  if (const std::optional<Completed> early =
          early_starts_ ? early_starts_->run(command, code, std::chrono::milliseconds(deadline) / 4) : std::nullopt) {
    std::vector<std::string> lines = parse_listing(early->output);
    if (early->status == 0 && lines.size() == code.size() / binary::instruction_bytes) return lines;
  }
  const TemporaryFolder folder;
  command.push_back(folder.add_file("code", code));
  const Completed completed = run_helper(command, deadline);
  std::vector<std::string> lines = parse_listing(completed.output);
  // It passes over some instructions of NVIDIA's own libraries without a word.
  if (completed.status == 0 && !lines.empty() && lines.size() != code.size() / binary::instruction_bytes)
    throw Error("{} does not show the {} instruction at address {:#x}", nvdisasm_.string(), arch.name(),
                lines.size() * binary::instruction_bytes);
  if (completed.status != 0 || lines.size() != code.size() / binary::instruction_bytes) {
    const std::string_view complaint = split(trim(completed.errors), '\n').front();
    throw Error("{} cannot read this {} code{}{}", nvdisasm_.string(), arch.name(), complaint.empty() ? "" : ": ",
                single_spaced(complaint));
  }
  return lines;
}

void Disassembler::run_batch(device::Arch arch, const std::vector<Bytes>& pieces, const std::vector<size_t>& batch,
                             std::vector<Disassembly>& results) const {
  Buffer code;
  for (const size_t index : batch) append(code, pieces[index]);
  try {
    if (*has_hung_) throw Error("{} hung on other code, and was not tried again", nvdisasm_.string());
    std::vector<std::string> lines = run_nvdisasm(arch, code);
    auto next = std::make_move_iterator(lines.begin());
    for (const size_t index : batch) {
      const auto count = static_cast<ptrdiff_t>(pieces[index].size() / binary::instruction_bytes);
      results[index].lines.assign(next, next + count);
      next += count;
    }
    const auto keep = [&](size_t place) {
      const size_t index = batch[place];
      cache_.put(cache_key(arch, pieces[index]), as_bytes(fmt::format("{}", fmt::join(results[index].lines, "\n"))));
    };
    parallel_for(batch.size(), keep, threads_for_files(batch.size()));
  } catch (const Error& error) {
    const bool hung = contains(error.what(), "did not finish");
    if (hung) *has_hung_ = true;
    for (const size_t index : batch)
      results[index].failure = error.what() + std::string(hung ? "; WARPSIGHT_NVDISASM_TIMEOUT gives it longer" : "");
    // One bad instruction must not cost the other pieces their text. Any other failure would only come again.
    if (batch.size() == 1 || !(contains(error.what(), "at address") || contains(error.what(), "llegal"))) return;
    const auto middle = batch.begin() + static_cast<ptrdiff_t>(batch.size() / 2);
    for (const size_t index : batch) results[index].failure.clear();
    run_batch(arch, pieces, {batch.begin(), middle}, results);
    run_batch(arch, pieces, {middle, batch.end()}, results);
  }
}

std::vector<Disassembly> Disassembler::disassemble(device::Arch arch, const std::vector<Bytes>& pieces) const {
  std::vector<Disassembly> results(pieces.size());
  std::vector<size_t> missing;
  size_t missing_bytes = 0;
  const auto look_up = [&](size_t index) {
    if (const std::optional<Buffer> cached = cache_.get(cache_key(arch, pieces[index]))) {
      for (const std::string_view line : split(as_text(*cached), '\n')) results[index].lines.emplace_back(line);
    }
  };
  parallel_for(pieces.size(), look_up, threads_for_files(pieces.size()));
  for (size_t index = 0; index < pieces.size(); ++index) {
    if (!results[index].lines.empty()) continue;
    missing.push_back(index);
    missing_bytes += pieces[index].size();
  }
  const size_t batch_bytes = std::clamp(missing_bytes / usable_cores(), smallest_batch_bytes, largest_batch_bytes);
  std::vector<std::vector<size_t>> batches;
  size_t filled = batch_bytes;
  for (const size_t index : missing) {
    if (filled >= batch_bytes) {
      batches.emplace_back();
      filled = 0;
    }
    batches.back().push_back(index);
    filled += pieces[index].size();
  }
  parallel_for(batches.size(), [&](size_t batch) { run_batch(arch, pieces, batches[batch], results); });
  return results;
}

}  // namespace warpsight::sass
