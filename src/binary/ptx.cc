#include "binary/ptx.h"

#include "base/files.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "base/toolkit.h"

namespace warpsight::binary {
namespace {

constexpr std::chrono::seconds ptxas_deadline{1800};

// Editors add a byte order mark, and fatbins pad with NULs. ptxas takes neither.
std::string_view without_padding(std::string_view text) {
  return without_byte_order_mark(text.substr(0, text.find('\0')));
}

// The word after each use of `directive` outside a line comment.
std::vector<std::string> operands_of(std::string_view text, std::string_view directive) {
  std::vector<std::string> operands;
  for (size_t at = text.find(directive); at != std::string_view::npos; at = text.find(directive, at + 1)) {
    const size_t line_start = text.rfind('\n', at) + 1;
    const std::string_view rest = text.substr(at + directive.size());
    if (contains(text.substr(line_start, at - line_start), "//") || rest.find_first_of(" \t\r\n") != 0) continue;
    const std::string_view operand = trim(rest);
    operands.emplace_back(operand.substr(0, operand.find_first_of(" \t\r\n(,{")));
  }
  return operands;
}

}  // namespace

std::optional<device::Arch> ptx_target(std::string_view text) {
  constexpr size_t longest_header = 1 << 20;
  const std::string_view header = without_padding(text.substr(0, longest_header));
  const std::vector<std::string> targets = operands_of(header, ".target");
  if (targets.empty() || !contains(header, ".version")) return std::nullopt;
  return device::Arch::parse(targets.front());
}

std::vector<std::string> ptx_kernel_names(std::string_view text) { return operands_of(text, ".entry"); }

Buffer compile_ptx(std::string_view text, device::Arch arch) {
  const std::optional<Path> ptxas = find_cuda_program("ptxas", "WARPSIGHT_PTXAS");
  if (!ptxas) throw Error("PTX needs ptxas, which was not found; set CUDA_HOME or WARPSIGHT_PTXAS");
  const TemporaryFolder folder;
  const Path source = folder.add_file("input.ptx", as_bytes(without_padding(text)));
  const Path cubin = folder.path() / "output.cubin";
  std::vector<std::string> command = {*ptxas, "-arch", arch.name(), "-o", cubin, source};
  if (contains(text, ".loc")) command.emplace_back("-lineinfo");
  Completed completed = run_helper(command, ptxas_deadline);
  if (completed.status != 0 && contains(completed.errors, "Unresolved extern")) {
    command.emplace_back("--compile-only");
    completed = run_helper(command, ptxas_deadline);
  }
  if (completed.status == 0) return read_file(cubin);
  std::string_view complaint = split(trim(completed.errors), '\n').front();
  if (const size_t line = complaint.find(", line "); line != std::string_view::npos) complaint.remove_prefix(line + 2);
  throw Error("ptxas cannot compile its PTX for {}: {}", arch.name(), complaint);
}

}  // namespace warpsight::binary
