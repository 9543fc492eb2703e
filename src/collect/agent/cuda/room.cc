#include "collect/agent/cuda/room.h"
#include "collect/agent/cuda/watched_calls.h"

namespace warpsight::agent {
namespace {

// Sizes are rounded up to pages, pools grow in chunks, and page tables take memory too.
constexpr uint64_t margin_bytes = 64 * mib;
constexpr uint64_t more_than_any_gpu_has = uint64_t{1} << 44;
// Other processes allocate too.
constexpr uint64_t life_of_an_answer_ns = 20'000'000;
// Asking takes a tenth of a millisecond, and cuDNN looks its kernel up again before each launch.
constexpr uint64_t life_of_an_ample_answer_ns = 500'000'000;
constexpr uint64_t times_that_are_ample = 16;
constexpr int most_rounds_of_giving_back = 1000;
constexpr uint64_t widest_element_bytes = 16;

uint64_t size_after_pointer(const void* arguments) { return arguments_as<cuMemAlloc_v2_params>(arguments).bytesize; }

uint64_t size_with_pitch(const void* arguments) {
  constexpr uint64_t widest_padding = 512;
  const auto& call = arguments_as<cuMemAllocPitch_v2_params>(arguments);
  return (call.WidthInBytes + widest_padding) * call.Height;
}

// Twice its elements leave room for padding, and for a mipmap's other levels.
uint64_t size_of_array(const void* arguments) {
  const CUDA_ARRAY_DESCRIPTOR* array = arguments_as<cuArrayCreate_v2_params>(arguments).pAllocateArray;
  return array == nullptr ? 0 : 2 * widest_element_bytes * array->Width * std::max<size_t>(array->Height, 1);
}

uint64_t size_of_3d_array(const void* arguments) {
  const CUDA_ARRAY3D_DESCRIPTOR* array = arguments_as<cuArray3DCreate_v2_params>(arguments).pAllocateArray;
  return array == nullptr ? 0 : size_of_array(arguments) * std::max<size_t>(array->Depth, 1);
}

uint64_t size_of_limit(const void* arguments) {
  const auto& call = arguments_as<cuCtxSetLimit_params>(arguments);
  return call.limit == CU_LIMIT_STACK_SIZE ? call.value * most_resident_threads : call.value + bytes_for_anything;
}

Room::Need need_by_name(std::string_view name) {
  const auto is_any = [&](std::initializer_list<std::string_view> stems) {
    return std::ranges::any_of(stems, [&](std::string_view stem) { return name.starts_with(stem); });
  };
  if (is_any({"cuMemAlloc_v2", "cuMemAllocAsync", "cuMemAllocFromPoolAsync", "cuMemCreate"})) return size_after_pointer;
  if (is_any({"cuMemAllocPitch_v2"})) return size_with_pitch;
  if (is_any({"cuArrayCreate_v2"})) return size_of_array;
  if (is_any({"cuArray3DCreate_v2", "cuMipmappedArrayCreate"})) return size_of_3d_array;
  if (is_any({"cuCtxSetLimit"})) return size_of_limit;
  if (is_any({"cuCtxCreate", "cuGreenCtxCreate", "cuGraphInstantiate", "cuGraphUpload", "cuMulticastBind"}))
    return [](const void*) { return bytes_for_anything; };
  if (is_any({"cuModuleLoad", "cuModuleGetFunction", "cuModuleGetGlobal", "cuLibraryLoad", "cuLibraryGetModule",
              "cuLibraryGetGlobal", "cuKernelGetFunction", "cuFuncLoad"}))
    return [](const void*) { return bytes_for_code; };
  if (is_any({"cuStreamCreate", "cuMemSetAccess", "cuMemHostAlloc", "cuMemAllocHost", "cuMemHostRegister",
              "cuMemAllocManaged", "cuIpcOpenMemHandle", "cuCtxEnablePeerAccess", "cuStreamBeginCapture"}))
    return [](const void*) { return uint64_t{0}; };
  return nullptr;
}

bool touches_memory(std::string_view name) {
  const CallKind kind = kind_of_call(name);
  return name.starts_with("cuMemcpy") || kind == CallKind::change || kind == CallKind::release;
}

uint64_t with_margin(uint64_t bytes) {
  constexpr uint64_t bytes_for_each_of_its_tables = 256;
  return bytes + bytes / bytes_for_each_of_its_tables + margin_bytes;
}

}  // namespace

Room::Room(const Cupti& cupti, Functions& functions, StallSampler& sampler, GraphCopies& copies, LaunchGate& gate,
           bool holds_back_copies)
    : functions_(functions), sampler_(sampler), copies_(copies), gate_(gate) {
  for (const auto& [id, name] : cupti.calls_named(touches_memory)) {
    if (!holds_back_copies) break;
    needs_.resize(id + 1);
    needs_[id] = [](const void*) { return uint64_t{0}; };
  }
  for (const auto& [id, name] : cupti.calls_named([](std::string_view one) { return need_by_name(one) != nullptr; })) {
    needs_.resize(std::max<size_t>(needs_.size(), id + 1));
    needs_[id] = need_by_name(name);
  }
}

std::vector<CUpti_CallbackId> Room::ids() const {
  std::vector<CUpti_CallbackId> ids;
  for (CUpti_CallbackId id = 0; id < needs_.size(); ++id) {
    if (needs_[id] != nullptr) ids.push_back(id);
  }
  return ids;
}

void Room::make(uint64_t bytes) {
  const uint64_t wanted = with_margin(std::min(bytes, more_than_any_gpu_has));
  const uint64_t now_ns = wire::monotonic_ns();
  const uint64_t takings = Holding::takings();
  const std::lock_guard hold(mutex_);
  const bool is_ample = surely_free_bytes_ / times_that_are_ample >= wanted;
  const uint64_t life_ns = is_ample ? life_of_an_ample_answer_ns : life_of_an_answer_ns;
  if (takings != takings_then_ || now_ns > asked_ns_ + life_ns || surely_free_bytes_ < wanted) {
    // The calls of other threads may not have taken theirs yet.
    const uint64_t in_all = std::max(wanted, with_margin(promised_bytes_));
    const uint64_t free =
        std::min({copies_.give_back(in_all), functions_.give_back(in_all), sampler_.give_back(in_all)});
    surely_free_bytes_ = free - std::min(free, in_all - wanted);
    std::tie(takings_then_, asked_ns_) = std::pair(takings, now_ns);
  }
  surely_free_bytes_ -= std::min(surely_free_bytes_, wanted);
}

bool Room::make_for_first_launch(const Function& function) {
  const uint64_t bytes = function.stack_bytes * most_resident_threads;
  make(bytes);
  if (bytes == 0) return true;
  const ContextScope scope(function.context);
  return free_gpu_bytes() >= with_margin(bytes);
}

void Room::enter(uint64_t bytes) {
  promised_bytes_ += std::min(bytes, more_than_any_gpu_has);
  for (int round = 1;; ++round) {
    const uint64_t takings = Holding::takings();
    try {
      make(bytes);
    } catch (const std::exception&) {
      // The call may fit all the same, and its exit will leave the gate.
    }
    gate_.enter();
    if (takings == Holding::takings() || round == most_rounds_of_giving_back) return;
    gate_.leave();
  }
}

void Room::leave(uint64_t bytes) {
  gate_.leave();
  promised_bytes_ -= std::min(bytes, more_than_any_gpu_has);
}

uint64_t Room::held_bytes() {
  CUdevice device = 0;
  if (Driver::get().context_device(&device) != CUDA_SUCCESS) return 0;
  return functions_.held_bytes(device) + sampler_.held_bytes(device) + copies_.held_bytes(device);
}

}  // namespace warpsight::agent
