#include "target/nvidia/binary/ptx.h"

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

// ptxas takes only ASCII, even in a comment. In a path, other bytes are written as nvcc writes them.
std::string as_ascii(std::string_view text) {
  std::string plain;
  bool in_quotes = false;
  for (const char letter : text) {
    in_quotes = letter != '\n' && in_quotes != (letter == '"');
    if ((letter & 0x80) == 0) {
      plain += letter;
    } else {
      plain += in_quotes ? fmt::format("\\{:o}", static_cast<uint8_t>(letter)) : " ";
    }
  }
  return plain;
}

// The word after each use of `directive` outside a line comment.
std::vector<std::string> operands_of(std::string_view text, std::string_view directive) {
  std::vector<std::string> operands;
  bool in_comment = false;
  text = trim(text);
  for (size_t at = 0; (at = text.find(directive)) != std::string_view::npos;) {
    const size_t line_start = text.rfind('\n', at) + 1;
    in_comment = (in_comment && line_start == 0) || contains(text.substr(line_start, at - line_start), "//");
    text.remove_prefix(at + directive.size());
    const std::string_view operand = trim(text);
    if (in_comment || operand.size() == text.size()) continue;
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
  const Path source = folder.add_file("input.ptx", as_bytes(as_ascii(without_padding(text))));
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
