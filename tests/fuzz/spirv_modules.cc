// SPIR-V, through to each kernel's listing and twin.
#include "fuzz/fuzz.h"
#include "profile/load/spirv_listing.h"
#include "target/spirv/editor.h"
#include "target/spirv/twin.h"

namespace warpsight::fuzz {
namespace {

void read_spirv(Bytes bytes) {
  const auto module = std::make_shared<const spirv::Module>(bytes);
  const auto entry = std::ranges::find(module->preamble(), spv::OpEntryPoint, &spirv::Instruction::opcode);
  if (entry == module->preamble().end()) return;
  const spirv::Kernel code({module}, entry->text(3));
  profile::Kernel kernel;
  attempt([&] { spirv::add_listing(code, kernel); });
  attempt([&] { spirv::uses_sub_groups(code); });
  spirv::make_twin(code, {.counts_sub_groups = bytes.size() % 8 == 0, .sub_group_size = 16});
}

// Changes one instruction, and keeps its length right.
void mutate_spirv(Buffer& bytes, Random& random) {
  const spirv::Module module(bytes);
  const std::span<const spirv::Instruction> all = module.instructions();
  const spirv::Instruction& chosen = any_of(all, random);
  const spirv::Instruction& other = any_of(all, random);
  uint32_t opcode = chosen.opcode();
  spirv::Words operands(chosen.words.begin() + 1, chosen.words.end());
  spirv::Words changed;
  const size_t how = random() % 8;
  if (how == 0) changed.assign(other.words.begin(), other.words.end());
  if (how == 1) opcode = random() % 2 == 0 ? other.opcode() : random() % 420;
  if (how == 2) operands.resize(random() % (operands.size() + 3), other.result);
  if (how == 3 || how == 4) any_of(operands, random) = any_of(other.words, random);
  if (how == 5) any_of(operands, random) = other.result;
  if (how == 6) {
    uint32_t& word = any_of(operands, random);
    word = other_number(word, random);
  }
  if (how != 7) spirv::emit(changed, opcode, operands);
  const auto start = bytes.begin() + 4 * (spirv::header_words + (chosen.words.data() - all.front().words.data()));
  const auto* words = reinterpret_cast<const uint8_t*>(changed.data());
  bytes.insert(bytes.erase(start, start + chosen.words.size_bytes()), words, words + 4 * changed.size());
}

}  // namespace

const Reader spirv_modules = {read_spirv, mutate_spirv};

}  // namespace warpsight::fuzz
