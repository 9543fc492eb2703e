#include "target/nvidia/binary/cubin.h"

#include <algorithm>
#include <array>

namespace warpsight::binary {
namespace {

constexpr uint8_t kernel_symbol_flag = 0x10;
constexpr uint32_t unknown_stack = 0xffffffff;

// Two ELF ABIs are in use, even within one library, and they keep the architecture in different places.
device::Arch read_arch(const ElfFile& elf) {
  const uint32_t flags = elf.header().e_flags;
  if (elf.header().e_ident[EI_ABIVERSION] < 8) return {flags & 0xff, (flags & 0x800) != 0 ? 'a' : '\0'};
  bool chip_specific = (flags & 0x8) != 0;
  if (const Section* compatibility = elf.find_section(".nv.compat")) {
    constexpr uint8_t accelerator_target = 0x09;
    chip_specific |= std::ranges::any_of(read_attributes(compatibility->bytes), [](const Attribute& attribute) {
      return attribute.id == accelerator_target && attribute.value == 1;
    });
  }
  return {(flags >> 8) & 0xff, chip_specific ? 'a' : '\0'};
}

bool names_an_owner(const Section& section) {
  return (section.header.sh_flags & SHF_EXECINSTR) == 0 && section.header.sh_info != 0 &&
         (holds_relocations(section) || section.name.starts_with(".nv."));
}

}  // namespace

bool is_cubin(Bytes bytes) {
  return is_elf(bytes) && bytes.size() >= offsetof(Elf64_Ehdr, e_version) &&
         read_at<uint16_t>(bytes, offsetof(Elf64_Ehdr, e_machine)) == EM_CUDA;
}

bool holds_attributes(const Section& section) { return section.header.sh_type == SHT_LOPROC; }

Cubin::Cubin(Buffer image)
    : image_(std::move(image)),
      elf_(image_),
      arch_(read_arch(elf_)),
      symbols_(elf_.read_symbols()),
      dependents_(elf_.sections().size()) {
  if (!is_cubin(image_)) throw Error("not a cubin: it is an ELF file for another processor");
  for (uint32_t index = 0; index < elf_.sections().size(); ++index) {
    const Section& section = elf_.sections()[index];
    if (names_an_owner(section) && section.header.sh_info < dependents_.size()) {
      dependents_[section.header.sh_info].push_back(index);
    }
    if (section.name == ".nv.info") {
      for (const Attribute& attribute : read_attributes(section.bytes)) {
        if (attribute.word_count() == 2) module_attributes_[{attribute.word(0), attribute.id}] = attribute.word(1);
      }
    }
  }
  for (uint32_t index = 0; index < symbols_.size(); ++index) {
    const Symbol& symbol = symbols_[index];
    if (symbol.type() != STT_FUNC || symbol.section == 0 || symbol.entry.st_value != 0) continue;
    functions_.push_back({symbol.name, index, symbol.section, (symbol.entry.st_other & kernel_symbol_flag) != 0});
  }
  std::ranges::stable_sort(functions_, {}, &Function::section);
  for (size_t index = 0; index < functions_.size(); ++index) {
    if (functions_[index].is_kernel) kernels_.emplace(functions_[index].name, index);
  }
}

const Symbol& Cubin::symbol(size_t index) const {
  if (index >= symbols_.size()) throw Error("corrupt: there is no symbol {}", index);
  return symbols_[index];
}

const Function* Cubin::function_in_section(uint32_t section) const {
  const auto found = std::ranges::lower_bound(functions_, section, {}, &Function::section);
  return found != functions_.end() && found->section == section ? &*found : nullptr;
}

const Function* Cubin::find_kernel(std::string_view name) const {
  const auto found = kernels_.find(name);
  return found != kernels_.end() ? &functions_[found->second] : nullptr;
}

std::vector<Attribute> Cubin::attributes(const Function& function) const {
  for (const uint32_t index : dependents(function.section)) {
    if (holds_attributes(elf_.section(index))) return read_attributes(elf_.section(index).bytes);
  }
  return {};
}

std::vector<Relocation> Cubin::relocations(uint32_t section) const {
  std::vector<Relocation> all;
  for (const uint32_t index : dependents(section)) {
    if (!holds_relocations(elf_.section(index))) continue;
    const std::vector<Relocation> some = read_relocations(elf_.section(index));
    all.insert(all.end(), some.begin(), some.end());
  }
  return all;
}

std::optional<uint32_t> Cubin::module_attribute(const Function& function, uint8_t id) const {
  const auto found = module_attributes_.find({function.symbol, id});
  return found == module_attributes_.end() ? std::nullopt : std::optional(found->second);
}

Resources Cubin::resources(const Function& function) const {
  Resources resources;
  // Before sm_90 the count is also in the text section's header, and hand-assembled kernels have it only there.
  resources.registers = module_attribute(function, attribute::register_count)
                            .value_or(elf_.section(function.section).header.sh_info >> 24);
  for (const uint32_t index : dependents(function.section)) {
    const Section& section = elf_.section(index);
    if (section.name.starts_with(".nv.shared.")) resources.static_shared_bytes = section.header.sh_size;
  }
  if (const auto limits = device::limits_of(arch_); limits && arch_.sm >= 90 && is_linked()) {
    resources.reserved_shared_bytes = std::min(resources.static_shared_bytes, limits->reserved_shared_bytes);
  }
  const uint32_t stack = module_attribute(function, attribute::min_stack_size)
                             .value_or(module_attribute(function, attribute::frame_size).value_or(0));
  if (stack != unknown_stack) resources.stack_bytes = stack;
  // Older compilers put the number in the text section's flags.
  resources.barriers = elf_.section(function.section).header.sh_flags >> 20 & 0x1f;
  for (const Attribute& one : attributes(function)) {
    if (one.id == attribute::barrier_count) resources.barriers = one.value & 0x1f;
  }
  count_spills(function, resources);
  return resources;
}

void Cubin::count_spills(const Function& function, Resources& resources) const {
  constexpr uint32_t first_version_that_marks_spills = 130;
  constexpr uint16_t store_local = 0x387;
  constexpr uint16_t load_local = 0x983;
  constexpr std::array<uint32_t, 8> access_bytes = {1, 1, 2, 2, 4, 8, 16, 16};
  bool known = resources.stack_bytes == 0U;
  uint32_t stored = 0;
  uint32_t loaded = 0;
  for (const Attribute& attribute : attributes(function)) {
    known |= attribute.id == attribute::cuda_api_version && attribute.word_count() == 1 &&
             attribute.word(0) >= first_version_that_marks_spills;
    if (attribute.id != attribute::annotations) continue;
    for (const uint32_t offset : read_spill_offsets(attribute)) {
      known = true;
      const Bytes instruction = slice(code(function), offset, instruction_bytes);
      const uint16_t opcode = read_at<uint16_t>(instruction, 0) & 0xfff;
      const uint32_t bytes = access_bytes[(instruction[9] >> 1) & 7];
      if (opcode == store_local) stored += bytes;
      if (opcode == load_local) loaded += bytes;
    }
  }
  if (!known) return;
  resources.spill_store_bytes = stored;
  resources.spill_load_bytes = loaded;
}

}  // namespace warpsight::binary
