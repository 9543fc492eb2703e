// Register reads, writes and liveness against nvdisasm's own life ranges, on real code for every architecture.
#include <gtest/gtest.h>

#include "base/parallel.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "ir/liveness.h"
#include "target/nvidia/sass/instruction.h"
#include "target/nvidia/sass/operands.h"
#include "unit/inputs.h"

namespace warpsight::test {
namespace {

struct Marks {
  ir::RegisterSet reads;
  ir::RegisterSet writes;
  ir::RegisterSet live_through;
};

// nvdisasm draws a column for each register, headed by the digits of its number, one above the other.
class LifeRangeTable {
 public:
  std::map<std::string, std::vector<Marks>> functions;

  explicit LifeRangeTable(std::string_view output) {
    std::vector<Marks>* function = nullptr;
    for (const std::string_view line : split(output, '\n')) {
      const size_t start = line.find("// |");
      if (line.starts_with("\t.section")) header_.clear();
      if (start == std::string_view::npos) continue;
      const std::string_view code = trim(line.substr(0, start));
      const std::string_view table = line.substr(start);
      if (code.empty() && header_.size() < 8 && (contains(table, "GPR") || !header_.empty()) &&
          !contains(last_header(), "#")) {
        header_.push_back(table);
      }
      if (code.starts_with(".text.")) function = &functions[std::string(code.substr(6, code.size() - 7))];
      if (code.starts_with("/*") && function != nullptr) function->push_back(read_row(table));
    }
  }

 private:
  std::string_view last_header() const { return header_.empty() ? "" : header_.back(); }

  unsigned register_at(size_t column) const {
    const std::string_view titles = header_.front();
    const std::string_view title = trim(split(titles.substr(titles.rfind('|', column) + 1), '|').front());
    std::string digits;
    for (const std::string_view row : std::span(header_).subspan(1)) digits += row[column] == ' ' ? '0' : row[column];
    const std::map<std::string_view, sass::RegisterFile> files = {{"GPR", sass::general},
                                                                  {"PRED", sass::predicates},
                                                                  {"UGPR", sass::uniform},
                                                                  {"UPRED", sass::uniform_predicates}};
    return files.at(title)[std::stoul(digits)];
  }

  Marks read_row(std::string_view row) const {
    Marks marks;
    for (size_t column = row.find_first_of("^vx:"); column != std::string_view::npos;
         column = row.find_first_of("^vx:", column + 1)) {
      const char mark = row[column];
      if (mark == 'v' || mark == 'x') marks.reads.set(register_at(column));
      if (mark == '^' || mark == 'x') marks.writes.set(register_at(column));
      if (mark == ':') marks.live_through.set(register_at(column));
    }
    return marks;
  }

  std::vector<std::string_view> header_;
};

// One example of each kind of fault.
using Faults = std::map<std::string, std::string>;

void compare_kernel(const sass::Program& program, const std::vector<Marks>& marks, Faults& faults) {
  const std::vector<ir::RegisterSet> live = ir::live_registers(program.instructions, program.graph);
  // nvdisasm assumes a calling convention at calls, where we follow the callee itself.
  const bool has_calls =
      std::ranges::any_of(program.instructions, [](auto& one) { return contains(one.text, "CALL"); });
  const ir::RegisterSet stack_pointer = sass::general.range(sass::stack_pointer, 1);
  for (size_t index = 0; index < std::min(marks.size(), program.instructions.size()); ++index) {
    const ir::Instruction& ours = program.instructions[index];
    if (!program.graph.blocks[program.graph.block_of[index]].reachable || contains(ours.text, "CALL") ||
        contains(ours.text, "RET"))
      continue;
    const auto expect_none = [&](const ir::RegisterSet& registers, std::string_view fault) {
      if (registers.none()) return;
      faults[fmt::format("{} {} {}", program.code.arch.name(), sass::opcode_text(ours.text), fault)] = ours.text;
    };
    // A write that may not happen shows as a read too, and sm_80 does not print the descriptors of its accesses.
    const ir::RegisterSet unprinted = program.code.arch.sm / 10 == 8 ? sass::uniform.all() : ir::RegisterSet();
    expect_none(marks[index].reads & ~ours.reads & ~(ours.writes & ~ours.overwrites) & ~unprinted & ~stack_pointer,
                "misses a read");
    // nvdisasm marks LDGSTS's condition as written. It shows neither R2P's results nor uniform registers past UR62.
    const ir::RegisterSet condition = contains(ours.text, "LDGSTS") ? sass::predicates.all() : ir::RegisterSet();
    const ir::RegisterSet unshown = contains(ours.text, "R2P") ? sass::predicates.all() : sass::uniform.range(63, 17);
    expect_none(marks[index].writes & ~ours.writes & ~condition, "misses a write");
    expect_none(ours.overwrites & ~marks[index].writes & ~unshown, "claims a write");
    if (!has_calls)
      expect_none(marks[index].live_through & ~live[index] & sass::general.all() & ~stack_pointer,
                  "misses a live register");
  }
}

Faults compare_with_nvdisasm(const Buffer& image) {
  const TemporaryFolder folder;
  const Completed oracle =
      run_helper({NVDISASM_PROGRAM, "--print-code", "--life-range-mode", "narrow", folder.add_file("cubin", image)},
                 std::chrono::seconds(300));
  const LifeRangeTable table(oracle.output);
  const binary::Cubin cubin(image);
  std::vector<Bytes> pieces(cubin.functions().size());
  std::ranges::transform(cubin.functions(), pieces.begin(), [&](auto& function) { return cubin.code(function); });
  disassembler().disassemble(cubin.arch(), pieces);
  Faults faults;
  for (const auto& [name, marks] : table.functions) {
    if (cubin.find_kernel(name) != nullptr) compare_kernel(decode_kernel(cubin, name), marks, faults);
  }
  if (table.functions.empty() && oracle.status == 0 && contains(oracle.output, "GPR"))
    faults["the table was not understood"];
  return faults;
}

TEST(LifeRanges, AgreeWithNvdisasmOnTheTestKernels) {
  for (const char* arch : {"sm_75", "sm_80", "sm_90", "sm_120"}) {
    const Bytes image = shapes_of_code(arch).elf().image();
    EXPECT_EQ(compare_with_nvdisasm({image.begin(), image.end()}), Faults()) << arch;
  }
}

TEST(LifeRanges, AgreeWithNvdisasmOnTexturesAndSurfaces) {
  for (const char* arch : {"sm_75", "sm_90", "sm_120"}) {
    const Bytes image = late_results(arch).elf().image();
    EXPECT_EQ(compare_with_nvdisasm({image.begin(), image.end()}), Faults()) << arch;
  }
}

TEST(LifeRanges, AgreeWithNvdisasmOnTensorMemory) {
  const Bytes image = tensor_memory().elf().image();
  EXPECT_EQ(compare_with_nvdisasm({image.begin(), image.end()}), Faults());
}

// The PTX manual gives 1, 2 and 4 registers for each repeat of 16x64b, 16x128b and 16x256b.
TEST(LifeRanges, TensorMemoryLoadsWriteNoMoreThanTheirShape) {
  for (const auto& [text, registers] : {std::pair("LDTM.x8 R12, tmem[UR6]", 8),
                                        {"LDTM.16dp256bit.x2 R4, tmem[UR6]", 8},
                                        {"LDTM.16dp128bit.x2 R28, tmem[UR6]", 4},
                                        {"LDTM R33, tmem[UR6]", 1}})
    EXPECT_EQ(sass::register_access(sass::parse(text), {100}).writes.count(), registers) << text;
}

TEST(LifeRanges, AgreeWithNvdisasmOnCudasLibraries) {
  const std::vector<Buffer> sample = library_sample();
  if (sample.empty()) GTEST_SKIP() << "cuBLAS, cuSPARSE and cuDNN are not installed";
  std::vector<Faults> found(sample.size());
  parallel_for(sample.size(), [&](size_t index) { found[index] = compare_with_nvdisasm(sample[index]); });
  Faults all;
  for (Faults& faults : found) all.merge(faults);
  for (const auto& [fault, example] : all) ADD_FAILURE() << fault << ": " << example;
}

}  // namespace
}  // namespace warpsight::test
