// Modules, and what their kernels do. No machine code is run: tests/agent/kernels.cu says what stands for it.
#pragma once

#include <cupti.h>

#include <span>

#include "machine.h"

namespace stand_in {

struct Module;

// Without a module, it is a library's CUkernel.
struct Function : Object {
  using Handle = CUfunction;
  std::string name;
  std::vector<uint64_t> code;  // the low half of each instruction
  std::map<CUfunction_attribute, int> attributes;
  std::shared_ptr<Module> module;
  CUlibrary library = nullptr;
};

struct Module : Object {
  using Handle = CUmodule;
  uint32_t id = 0;
  std::vector<uint8_t> image;
  CUlibrary library = nullptr;
  std::map<std::string, std::shared_ptr<Function>> functions;
  std::map<std::string, std::shared_ptr<Memory>> variables;
};

// Those of every kernel.
struct Arguments {
  CUdeviceptr totals = 0;
  CUdeviceptr more = 0;
  uint32_t work = 0;
};
inline constexpr std::array<std::pair<size_t, size_t>, 3> argument_places = {{{0, 8}, {8, 8}, {16, 4}}};

struct Launch {
  std::shared_ptr<Function> function;
  std::array<unsigned, 3> grid{};
  std::array<unsigned, 3> block{};
  unsigned shared_bytes = 0;
  Arguments arguments;
};

struct Node : Object {
  using Handle = CUgraphNode;
  Launch launch;
  std::array<void*, 3> argument_pointers{};
  const void* original = nullptr;  // of which it is a copy
  bool is_enabled = true;
};

// Its nodes run one after another.
struct Graph : Object {
  using Handle = CUgraph;
  std::vector<std::shared_ptr<Node>> nodes;
};

// Loads a library's module if need be.
std::shared_ptr<Function> function_in(Context& context, CUfunction function_or_kernel);
void tell_of_module(CUpti_CallbackId id, const Module& module);
void unload(const std::shared_ptr<Module>& module);
uint64_t checksum_of(std::span<const uint8_t> image);

// Every thread that the GPU can hold gets room for the largest stack so far.
void make_room_for_stack(Context& context, size_t stack_bytes);
Arguments read_arguments(void** pointers, void** extra);
void run(const Launch& launch, Stream& stream);
void add_node(Graph& graph, const Launch& launch, const void* original = nullptr);

// Null unless it is a call that launches a kernel.
std::shared_ptr<const Function> function_launched_by(CUpti_CallbackId id, const void* arguments);
// What is launched in a function's place must have its name, and all of its instructions.
void check_stand_in_for(const Function& original, const Function& launched);

}  // namespace stand_in
