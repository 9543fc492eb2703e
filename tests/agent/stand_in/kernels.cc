// Launches.
#include "kernels.h"

#include <algorithm>
#include <cstring>

#include "activity.h"
#include "calls.h"

namespace stand_in {
namespace {

constexpr uint64_t warp_size = 32;
constexpr uint64_t ns_per_us = 1000;
constexpr uint64_t ns_per_us_of_a_twin = 1300;  // as is usual on a GPU

constexpr uint64_t global_load = 0x981;
constexpr uint64_t global_store = 0x986;

// With a guard other than "never".
bool has_instruction(const Function& function, uint64_t opcode) {
  return std::ranges::any_of(function.code,
                             [&](uint64_t word) { return (word & 0xfff) == opcode && (word >> 12 & 0xf) != 0xf; });
}

class Running {
 public:
  explicit Running(const Launch& launch) : launch_(launch), is_agents_(this_thread().is_agent_calling) {
    const auto& variables = launch.function->module->variables;
    const auto found = variables.find("warpsight_counters_" + launch.function->name);
    if (found != variables.end()) counters_ = found->second->address;
    if (counters_ != 0) ++machine().tallies[is_agents_ ? "echoes" : "twins in place"];
  }

  uint64_t begin() {
    static auto* last_read = new std::map<CUdeviceptr, uint32_t>;
    const auto& [totals, more, work] = launch_.arguments;
    amount_ = work;
    if (has_instruction(*launch_.function, global_load)) {
      amount_ += number_at(more);
      if (is_agents_ && (*last_read)[more] != number_at(more)) report_misuse("an echo has found other data");
      (*last_read)[more] = number_at(more);
    }
    if (launch_.function->name == "meet") ++number_at(totals);
    return std::max<uint64_t>(amount_, 1) * (counters_ != 0 ? ns_per_us_of_a_twin : ns_per_us);
  }

  bool has_met() { return number_at(launch_.arguments.totals) >= 2; }

  void end() {
    const Function& function = *launch_.function;
    if (function.handle == nullptr) return report_misuse(function.name + " ran after its module was unloaded");
    if (function.name == "add_bias") amount_ += number_at(function.module->variables.at("bias")->address);
    if (has_instruction(function, global_store)) number_at(launch_.arguments.totals) += amount_;
    if (counters_ == 0) return;
    // A kernel without branches has two probes: of its lanes, and of its warps.
    const uint64_t blocks = uint64_t{launch_.grid[0]} * launch_.grid[1] * launch_.grid[2];
    const uint64_t threads = uint64_t{launch_.block[0]} * launch_.block[1] * launch_.block[2];
    auto* counts = reinterpret_cast<uint64_t*>(machine().bytes_at(counters_, 2 * sizeof(uint64_t)));
    counts[0] += blocks * threads;
    counts[1] += blocks * ((threads + warp_size - 1) / warp_size);
  }

 private:
  uint32_t& number_at(CUdeviceptr address) {
    if (uint8_t* bytes = machine().bytes_at(address, sizeof(uint32_t))) return *reinterpret_cast<uint32_t*>(bytes);
    if (is_agents_) report_misuse("a launch of the agent's own has used memory that was freed");
    launch_.function->context->error = CUDA_ERROR_ILLEGAL_ADDRESS;
    return nowhere_ = 0;
  }

  Launch launch_;
  bool is_agents_;
  CUdeviceptr counters_ = 0;
  uint32_t amount_ = 0;
  uint32_t nowhere_ = 0;
};

void launch(CUfunction function, const auto& shape, void** pointers, void** extra) {
  const std::shared_ptr<Stream> stream = machine().stream(shape.hStream);
  const Launch launch{function_in(*stream->context, function),
                      {shape.gridDimX, shape.gridDimY, shape.gridDimZ},
                      {shape.blockDimX, shape.blockDimY, shape.blockDimZ},
                      shape.sharedMemBytes,
                      read_arguments(pointers, extra)};
  constexpr unsigned usual_shared_bytes = 48 << 10;
  const unsigned allowed = launch.function->attributes[CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES];
  if (launch.grid[0] == 0 || launch.shared_bytes > std::max(allowed, usual_shared_bytes))
    throw Failure{CUDA_ERROR_INVALID_VALUE};
  if (!stream->capture) tell_of_module(CUPTI_CBID_RESOURCE_MODULE_PROFILED, *launch.function->module);
  if (!stream->capture || this_thread().is_agent_calling) return run(launch, *stream);
  if (launch.function->is_agents) report_misuse("a twin was captured");
  add_node(*stream->capture, launch);
}

}  // namespace

void make_room_for_stack(Context& context, size_t stack_bytes) {
  if (stack_bytes <= context.stack_bytes) return;
  machine().resize(context, context_bytes + stack_bytes * multiprocessors * threads_per_multiprocessor);
  context.stack_bytes = stack_bytes;
}

Arguments read_arguments(void** pointers, void** extra) {
  Arguments arguments;
  for (size_t index = 0; index < argument_places.size() && (pointers != nullptr || extra != nullptr); ++index) {
    const auto [offset, size] = argument_places.at(index);
    // In `extra`, the buffer is taken to come before its size.
    std::memcpy(reinterpret_cast<char*>(&arguments) + offset,
                pointers != nullptr ? pointers[index] : static_cast<char*>(extra[1]) + offset, size);
  }
  return arguments;
}

void run(const Launch& launch, Stream& stream) {
  if (launch.function->handle == nullptr) refuse_misuse("its function is gone", CUDA_ERROR_INVALID_HANDLE);
  if (launch.function->context != stream.context)
    refuse_misuse("its function is of another context than its stream", CUDA_ERROR_INVALID_HANDLE);
  make_room_for_stack(*stream.context, launch.function->attributes[CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES]);
  const auto running = std::make_shared<Running>(launch);
  Work work{.begin = [running] { return running->begin(); }, .effect = [running] { running->end(); }};
  if (launch.function->name == "meet") work.may_end = [running] { return running->has_met(); };
  record_launch(launch, stream, machine().submit(stream, std::move(work)));
}

std::shared_ptr<const Function> function_launched_by(CUpti_CallbackId id, const void* arguments) {
  if (id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel)
    return machine().find<Function>(static_cast<const cuLaunchKernel_params*>(arguments)->f);
  if (id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx)
    return machine().find<Function>(static_cast<const cuLaunchKernelEx_params*>(arguments)->f);
  return nullptr;
}

void check_stand_in_for(const Function& original, const Function& launched) {
  auto next = launched.code.begin();
  const auto comes_next = [&](uint64_t instruction) {
    return (next = std::find(next, launched.code.end(), instruction)) != launched.code.end();
  };
  // Branches change, and only "meet" has any.
  if (launched.name != original.name || (original.name != "meet" && !std::ranges::all_of(original.code, comes_next)))
    report_misuse("other code was launched in the place of " + original.name);
}

}  // namespace stand_in

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): cuda.h has its own style.
CUresult cuLaunchKernel(CUfunction function, unsigned x, unsigned y, unsigned z, unsigned width, unsigned height,
                        unsigned depth, unsigned shared_bytes, CUstream stream, void** arguments, void** extra) {
  STAND_IN_CALL(cuLaunchKernel, function, x, y, z, width, height, depth, shared_bytes, stream, arguments, extra) {
    stand_in::launch(call.f, call, arguments, extra);
  };
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** arguments, void** extra) {
  STAND_IN_CALL(cuLaunchKernelEx, config, function, arguments, extra) {
    stand_in::launch(call.f, *call.config, arguments, extra);
  };
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
