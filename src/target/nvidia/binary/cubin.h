// A cubin: the ELF file that holds the kernels of one module, for one architecture.
#pragma once

#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "target/nvidia/binary/attributes.h"
#include "target/nvidia/device/arch.h"
#include "target/object/elf_file.h"

namespace warpsight::binary {

inline constexpr uint32_t instruction_bytes = 16;

// Relocation types, as cuobjdump names them after R_CUDA_.
namespace relocation {
inline constexpr uint32_t address_32 = 1;
inline constexpr uint32_t address_64 = 2;
inline constexpr uint32_t generic_address_64 = 4;
inline constexpr uint32_t immediate_low = 56;   // ABS32_LO_32
inline constexpr uint32_t immediate_high = 57;  // ABS32_HI_32
}  // namespace relocation

struct Resources {
  uint32_t registers = 0;
  uint32_t static_shared_bytes = 0;     // as cuobjdump gives it
  uint32_t reserved_shared_bytes = 0;   // the part of that which is the driver's, from sm_90 on
  std::optional<uint32_t> stack_bytes;  // unknown where the kernel recurses
  // Known if the compiler marks its spills, or there is no stack to spill to.
  std::optional<uint32_t> spill_store_bytes;
  std::optional<uint32_t> spill_load_bytes;
  std::optional<uint32_t> spill_bytes;  // on an Intel GPU, the room that one thread has for spills; never stored
  uint32_t barriers = 0;                // the named ones that a block takes

  friend bool operator==(const Resources&, const Resources&) = default;
};

// A kernel, or a device function that has a text section to itself.
struct Function {
  std::string_view name;
  uint32_t symbol = 0;
  uint32_t section = 0;
  bool is_kernel = false;
};

bool is_cubin(Bytes bytes);

class Cubin {
 public:
  explicit Cubin(Buffer image);
  // The views into the image survive a move, but not a copy.
  Cubin(Cubin&&) = default;
  Cubin(const Cubin&) = delete;

  const ElfFile& elf() const { return elf_; }
  device::Arch arch() const { return arch_; }
  bool is_linked() const { return elf_.header().e_type == ET_EXEC; }
  const std::vector<Symbol>& symbols() const { return symbols_; }
  const Symbol& symbol(size_t index) const;
  const std::vector<Function>& functions() const { return functions_; }
  const Function* function_in_section(uint32_t section) const;
  const Function* find_kernel(std::string_view name) const;

  Bytes code(const Function& function) const { return elf_.section(function.section).bytes; }
  std::vector<Attribute> attributes(const Function& function) const;
  Resources resources(const Function& function) const;
  // The sections that belong to `section`: a function's attributes, constants and shared memory, or relocations.
  const std::vector<uint32_t>& dependents(uint32_t section) const { return dependents_.at(section); }
  std::vector<Relocation> relocations(uint32_t section) const;

 private:
  std::optional<uint32_t> module_attribute(const Function& function, uint8_t id) const;
  void count_spills(const Function& function, Resources& resources) const;

  Buffer image_;
  ElfFile elf_;
  device::Arch arch_;
  std::vector<Symbol> symbols_;
  std::vector<Function> functions_;
  std::unordered_map<std::string_view, size_t>
      kernels_;  // by name, the index among the functions  // in the order of their sections
  std::vector<std::vector<uint32_t>> dependents_;
  std::map<std::pair<uint32_t, uint8_t>, uint32_t> module_attributes_;  // by symbol and id
};

bool holds_attributes(const Section& section);

}  // namespace warpsight::binary
