// Random kernels and their twins are run by a small interpreter, which keeps its own count of each block.
#include "target/spirv/twin.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "base/files.h"
#include "base/subprocess.h"
#include "profile/load/spirv_listing.h"
#include "target/spirv/editor.h"

namespace warpsight::spirv::twin_test {

enum : Id { void_type = 1, bool_type, word_type, pointer_type, signature, zero, one, first_free };

// Each function takes a pointer to a word of fuel. Each block shifts that right, and goes by the bit that fell out,
// so every path ends: a branch back is taken only on a one.
Buffer random_module() {
  const Id functions = *rc::gen::inRange(1, 5);
  Id next = first_free + functions;
  Words code;
  for (Id function = 0; function < functions; ++function) {
    const Id blocks = *rc::gen::inRange(1, function == 0 ? 80 : 8);
    const Id fuel = next++;
    const Id first_label = std::exchange(next, next + blocks);
    emit(code, spv::OpFunction, {void_type, first_free + function, 0, signature});
    emit(code, spv::OpFunctionParameter, {pointer_type, fuel});
    for (Id block = 0; block < blocks; ++block) {
      const Id value = std::exchange(next, next + 5);
      emit(code, spv::OpLabel, {first_label + block});
      if (function + 1 < functions && *rc::gen::inRange(0, 8) == 0)
        emit(code, spv::OpFunctionCall,
             {void_type, value + 4, first_free + *rc::gen::inRange(function + 1, functions), fuel});
      emit(code, spv::OpLoad, {word_type, value, fuel});
      emit(code, spv::OpShiftRightLogical, {word_type, value + 1, value, one});
      emit(code, spv::OpStore, {fuel, value + 1});
      emit(code, spv::OpBitwiseAnd, {word_type, value + 2, value, one});
      emit(code, spv::OpIEqual, {bool_type, value + 3, value + 2, one});
      const int kind = block + 1 == blocks ? 0 : *rc::gen::inRange(block == 0 ? 1 : 0, 12);
      const Id following = first_label + block + 1;
      if (kind == 0) emit(code, spv::OpReturn, {});
      if (kind > 0 && kind < 4) emit(code, spv::OpBranch, {following});
      if (kind >= 4)
        emit(code, spv::OpBranchConditional,
             {value + 3, first_label + *rc::gen::inRange<Id>(kind == 4 ? 1 : block + 1, blocks), following});
    }
    emit(code, spv::OpFunctionEnd, {});
  }
  Words words = {spv::MagicNumber, 0x10000, 0, next, 0};
  for (const uint32_t needed :
       {spv::CapabilityAddresses, spv::CapabilityKernel, spv::CapabilityInt64, spv::CapabilityLinkage})
    emit(words, spv::OpCapability, {needed});
  emit(words, spv::OpMemoryModel, {spv::AddressingModelPhysical64, spv::MemoryModelOpenCL});
  emit(words, spv::OpEntryPoint, {spv::ExecutionModelKernel, first_free, 'k'});
  for (Id id = first_free; id < next; id += 3) {
    if (id < first_free + functions) emit(words, spv::OpName, {id, 'f'});
  }
  emit(words, spv::OpTypeVoid, {void_type});
  emit(words, spv::OpTypeBool, {bool_type});
  emit(words, spv::OpTypeInt, {word_type, 64, 0});
  emit(words, spv::OpTypePointer, {pointer_type, spv::StorageClassCrossWorkgroup, word_type});
  emit(words, spv::OpTypeFunction, {signature, void_type, pointer_type});
  emit(words, spv::OpConstant, {word_type, zero, 0, 0});
  emit(words, spv::OpConstant, {word_type, one, 1, 0});
  words.insert(words.end(), code.begin(), code.end());
  const auto* bytes = reinterpret_cast<const uint8_t*>(words.data());
  return {bytes, bytes + words.size() * 4};
}

// Runs one work-item, alone in its sub-group. A pointer is an index into `memory`, and every built-in is 0.
class Interpreter {
 public:
  explicit Interpreter(const Module& module) : module_(module) {}

  std::vector<uint64_t> memory = {0};
  std::map<Id, uint64_t> entries;  // by label

  void call(Id function, std::vector<uint64_t> arguments) {
    std::map<Id, uint64_t> values;
    size_t next_argument = 0;
    for (const Instruction* at = module_.functions().at(function).code.data() + 1; at->opcode() != spv::OpReturn;) {
      const Instruction& now = *at++;
      const auto in = [&](size_t word) {
        return values.contains(now.word(word)) ? values[now.word(word)] : global(now.word(word));
      };
      uint64_t result = 0;
      switch (now.opcode()) {
        case spv::OpFunctionParameter: result = arguments.at(next_argument++); break;
        case spv::OpLabel: ++entries[now.result]; break;
        case spv::OpBranch: at = &module_.definition(now.word(1)); break;
        case spv::OpBranchConditional: at = &module_.definition(now.word(in(1) != 0 ? 2 : 3)); break;
        case spv::OpVariable:
          result = memory.size();
          memory.resize(result + global(module_.definition(module_.definition(now.type).word(3)).word(3)),
                        ~uint64_t{0});
          break;
        case spv::OpLoad: result = memory.at(in(3)); break;
        case spv::OpStore: memory.at(in(1)) = in(2); break;
        case spv::OpAtomicIAdd: memory.at(in(3)) += in(6); break;
        case spv::OpInBoundsAccessChain:
        case spv::OpInBoundsPtrAccessChain:
        case spv::OpIAdd: result = in(3) + in(4); break;
        case spv::OpIMul: result = in(3) * in(4); break;
        case spv::OpBitwiseAnd: result = in(3) & in(4); break;
        case spv::OpBitwiseOr: result = in(3) | in(4); break;
        case spv::OpShiftRightLogical: result = in(3) >> in(4); break;
        case spv::OpIEqual: result = in(3) == in(4) ? 1 : 0; break;
        case spv::OpULessThan: result = in(3) < in(4) ? 1 : 0; break;
        case spv::OpSelect: result = in(in(3) != 0 ? 4 : 5); break;
        case spv::OpCompositeExtract: result = in(3); break;
        case spv::OpGroupIAdd: result = in(5); break;
        case spv::OpGroupNonUniformBroadcastFirst: result = in(4); break;
        case spv::OpFunctionCall: {
          std::vector<uint64_t> passed;
          for (size_t word = 4; word < now.words.size(); ++word) passed.push_back(in(word));
          call(now.word(3), passed);
          break;
        }
        default: throw Error("opcode {}", now.opcode());
      }
      values[now.result] = result;
    }
  }

 private:
  uint64_t global(Id id) const {
    const Instruction& one = module_.definition(id);
    if (one.opcode() != spv::OpConstant) return 0;
    return one.word(3) | (one.words.size() > 4 ? uint64_t{one.word(4)} << 32 : 0);
  }

  const Module& module_;
};

RC_GTEST_PROP(SpirvTwin, CountsEachBlockAndComputesTheSame, ()) {
  const auto module = std::make_shared<Module>(random_module());
  const Kernel kernel({module}, "k");
  const TableLayout layout(kernel);
  const Module twin(make_twin(kernel, {*rc::gen::arbitrary<bool>()}).at(0));
  Interpreter original(*module);
  Interpreter probed(twin);
  constexpr uint64_t fuel_at = 1;
  constexpr uint64_t table_at = 2;
  original.memory.resize(table_at);
  probed.memory.resize(table_at + layout.row_words);
  for (int item = 0; item < 5; ++item) {
    original.memory[fuel_at] = probed.memory[fuel_at] = *rc::gen::resize(100, rc::gen::arbitrary<uint64_t>());
    original.call(first_free, {fuel_at});
    probed.call(twin.entry_point(twin_name)->word(2), {fuel_at, table_at, 1, 1});
    RC_ASSERT(probed.memory[fuel_at] == original.memory[fuel_at]);
  }
  for (size_t block = 0; block < kernel.blocks.size(); ++block) {
    const uint32_t place = layout.place_of[block];
    const uint64_t counted = place < layout.packed_words * 4
                                 ? probed.memory[table_at + place / 4] >> (place % 4 * 16) & 0xffff
                                 : probed.memory[table_at + place - layout.packed_words * 3];
    RC_ASSERT(counted == original.entries[kernel.blocks[block].label]);
  }
}

RC_GTEST_PROP(SpirvTwin, IsValid, ()) {
  const Buffer original = random_module();
  const TemporaryFolder folder;
  // A random block may come before the one that dominates it, which SPIR-V forbids.
  RC_PRE(run_helper({"spirv-val", folder.add_file("original.spv", original)}, std::chrono::seconds(60)).status == 0);
  const Kernel kernel({std::make_shared<Module>(original)}, "k");
  const Path twin = folder.add_file("twin.spv", make_twin(kernel, {*rc::gen::arbitrary<bool>(), 16}).at(0));
  RC_ASSERT(run_helper({"spirv-val", twin}, std::chrono::seconds(60)).errors == "");
}

RC_GTEST_PROP(SpirvTwin, DamageIsAnErrorOrHarmless, ()) {
  Buffer bytes = random_module();
  for (int change = *rc::gen::inRange(1, 4); change > 0; --change)
    bytes[*rc::gen::resize(100, rc::gen::inRange<size_t>(0, bytes.size() / 2)) * 2] = *rc::gen::arbitrary<uint8_t>();
  try {
    const Kernel kernel({std::make_shared<Module>(bytes)}, "k");
    profile::Kernel listed;
    add_listing(kernel, listed);
    RC_ASSERT(listed.listing.instructions.size() == kernel.steps.size());
    const Module twin(make_twin(kernel, {}).at(0));
    RC_ASSERT(twin.entry_point(twin_name) != nullptr);
  } catch (const Error& error) {
    RC_ASSERT(std::strlen(error.what()) > 0U);
  }
}

}  // namespace warpsight::spirv::twin_test
