#include "target/nvidia/binary/kernel_code.h"

#include <algorithm>

namespace warpsight::binary {
namespace {

// Far above real use: the largest kernel in CUDA's own libraries has about 100,000 instructions.
constexpr uint64_t max_instructions = 2'000'000;
constexpr std::string_view assert_function = "__assertfail";

std::optional<uint32_t> base_of(const KernelCode& code, uint32_t section) {
  const auto found = std::ranges::find(code.parts, section, [](auto& part) { return part.function.section; });
  return found == code.parts.end() ? std::nullopt : std::optional(found->base);
}

void read_part_attributes(const Cubin& cubin, const CodePart& part, KernelCode& code) {
  // The calls of the driver's functions are listed, and so are those functions, but not which call is which.
  bool only_asserts = false;
  std::set<uint32_t> driver_calls;
  for (const Attribute& attribute : cubin.attributes(part.function)) {
    if (attribute.id == attribute::indirect_branch_targets) {
      for (BranchTable& table : read_branch_tables(attribute)) {
        for (uint32_t& target : table.targets) target += part.base;
        code.branch_tables[part.base + attribute.word(table.branch_word)] = std::move(table.targets);
      }
    } else if (attribute.id == attribute::externs) {
      only_asserts = attribute.word_count() == 1 && cubin.symbol(attribute.word(0)).name == assert_function;
    } else if (attribute.id == attribute::syscall_offsets) {
      for (size_t word = 0; word < attribute.word_count(); ++word)
        driver_calls.insert(part.base + attribute.word(word));
    }
  }
  if (only_asserts) code.failed_asserts.merge(driver_calls);
}

void read_references(const Cubin& cubin, const CodePart& part, KernelCode& code) {
  for (const Relocation& relocation : cubin.relocations(part.function.section)) {
    const Symbol& symbol = cubin.symbol(relocation.symbol);
    if (symbol.type() != STT_FUNC) continue;
    if (relocation.offset >= cubin.code(part.function).size()) throw Error("it has a relocation outside its code");
    if (symbol.name == assert_function) code.failed_asserts.insert(part.base + relocation.offset);
    std::optional<uint32_t> offset = base_of(code, symbol.section);
    if (offset) *offset += symbol.entry.st_value + relocation.addend;
    code.references[part.base + relocation.offset] = {std::string(symbol.name), offset};
  }
}

}  // namespace

const CodePart& KernelCode::part_at(uint32_t offset) const {
  return *std::prev(std::ranges::upper_bound(parts, offset, {}, &CodePart::base));
}

std::vector<Function> reachable_functions(const Cubin& cubin, const Function& kernel) {
  std::vector<Function> functions = {kernel};
  for (size_t next = 0; next < functions.size(); ++next) {
    std::vector<Relocation> relocations = cubin.relocations(functions[next].section);
    std::ranges::sort(relocations, {}, &Relocation::offset);
    for (const Relocation& relocation : relocations) {
      const Function* callee = cubin.function_in_section(cubin.symbol(relocation.symbol).section);
      if (callee != nullptr && !callee->is_kernel &&
          std::ranges::find(functions, callee->section, &Function::section) == functions.end()) {
        functions.push_back(*callee);
      }
    }
  }
  return functions;
}

KernelCode read_kernel_code(const Cubin& cubin, const Function& kernel, Callees callees) {
  KernelCode code;
  code.arch = cubin.arch();
  uint64_t base = 0;
  for (const Function& function :
       callees == Callees::follow ? reachable_functions(cubin, kernel) : std::vector{kernel}) {
    const Bytes bytes = cubin.code(function);
    if (bytes.empty() || bytes.size() % instruction_bytes != 0) {
      throw Error("corrupt: the code of {} is not a whole number of instructions", function.name);
    }
    code.parts.push_back({function, static_cast<uint32_t>(base), bytes});
    base += bytes.size();
    if (base / instruction_bytes > max_instructions) {
      throw Error("{} has more than {} instructions, which is the limit", kernel.name, max_instructions);
    }
  }
  for (const CodePart& part : code.parts) {
    read_part_attributes(cubin, part, code);
    read_references(cubin, part, code);
  }
  for (const Symbol& symbol : cubin.symbols()) {
    if (symbol.type() != STT_FUNC) continue;
    const std::optional<uint32_t> start = base_of(code, symbol.section);
    if (start && *start + symbol.entry.st_value != 0) code.routines[*start + symbol.entry.st_value] = symbol.name;
  }
  return code;
}

}  // namespace warpsight::binary
