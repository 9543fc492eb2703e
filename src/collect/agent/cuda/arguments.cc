#include "collect/agent/cuda/arguments.h"

#include <cstring>

#include "collect/agent/common/mixing.h"
#include "collect/agent/cuda/cuda_api.h"

namespace warpsight::agent {
namespace {

// The GPU's addresses are above the first. Past the second is where Linux maps the host's memory, and pointers to
// that come along in the arguments of frameworks, though no kernel follows them.
constexpr uint64_t lowest_address = uint64_t{1} << 32;
constexpr uint64_t lowest_host_address = uint64_t{0x55} << 40;
constexpr uint64_t end_of_addresses = uint64_t{1} << 47;

bool is_address(uint64_t value) {
  if (value >= end_of_addresses) return false;
  unsigned kind = 0;
  return value >= lowest_host_address ||
         Driver::get().pointer_attribute(&kind, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, value) == CUDA_SUCCESS;
}

}  // namespace

uint64_t slot_of(const wire::Blob& arguments, size_t slot) {
  const size_t first = slot * ArgumentReader::slot_bytes;
  uint64_t value = 0;
  if (first + sizeof value <= arguments.size()) {
    std::memcpy(&value, &arguments[first], sizeof value);
  } else if (first < arguments.size()) {
    std::memcpy(&value, &arguments[first], arguments.size() - first);
  }
  return value;
}

// Any word in the range where Linux maps the GPU's memory is taken for a pointer, which costs no call of the driver.
// Small kernels have few arguments, and these come first.
void follow_pointers(const wire::Blob& arguments, profile::Origin& origin) {
  constexpr size_t slots_read = 16;
  constexpr uint64_t lowest_mapping = uint64_t{0x60} << 40;
  constexpr uint64_t lowest_stack = uint64_t{0x7ffc} << 32;
  static thread_local std::array<uint64_t, 8> recent{};
  static thread_local size_t next = 0;
  const std::array<uint64_t, 8> before = recent;
  for (size_t slot = 0; slot < std::min(arguments.size() / ArgumentReader::slot_bytes, slots_read); ++slot) {
    const uint64_t value = slot_of(arguments, slot);
    if (value < lowest_mapping || value >= lowest_stack) continue;
    ++origin.pointers;
    if (std::ranges::count(before, value) != 0) ++origin.handed_on;
    recent.at(next++ % recent.size()) = value;
  }
}

ArgumentReader::ArgumentReader(const wire::FunctionKnown& known)
    : is_known_(known.has_parameters),
      places_(known.parameters),
      bytes_(places_.empty() ? 0 : places_.back()[0] + places_.back()[1]) {
  for (uint32_t index = 0; index * slot_bytes < bytes_; ++index) slots_.push_back({index});
}

void ArgumentReader::keep_only(const wire::Blob& steering) {
  for (Slot& slot : slots_) slot.steering = slot_of(steering, slot.index);
  std::erase_if(slots_, [](const Slot& slot) { return slot.steering == 0; });
}

bool ArgumentReader::read(void** parameters, void** extra, wire::Blob& arguments) const {
  arguments.assign(bytes_, 0);
  if (!is_known_ || bytes_ == 0) return is_known_;
  if (parameters != nullptr) {
    for (const auto& [offset, size] : places_) {
      if (*parameters == nullptr) return false;
      std::memcpy(&arguments[offset], *parameters++, size);
    }
    return true;
  }
  const void* buffer = nullptr;
  const size_t* size = nullptr;
  for (; extra != nullptr && *extra != CU_LAUNCH_PARAM_END; extra += 2) {
    const auto key = reinterpret_cast<uintptr_t>(extra[0]);
    if (key == CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT) buffer = extra[1];
    if (key == CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT) size = static_cast<const size_t*>(extra[1]);
  }
  if (buffer == nullptr || size == nullptr) return false;
  std::memcpy(arguments.data(), buffer, std::min(*size, bytes_));
  return true;
}

// Of a pointer, kernels test whether it is null, and whether it is aligned for their widest loads.
uint64_t ArgumentReader::hash_of_scalars(const wire::Blob& arguments) {
  constexpr uint64_t widest_load = 16;
  uint64_t hash = 0;
  for (auto& [index, kind, steering] : slots_) {
    uint64_t value = slot_of(arguments, index);
    if (kind == Slot::Kind::unknown && value >= lowest_address)
      kind = is_address(value) ? Slot::Kind::pointer : Slot::Kind::scalar;
    value = kind == Slot::Kind::pointer && value >= lowest_address ? lowest_address | value % widest_load
                                                                   : value & steering;
    hash = mixed(hash, value);
  }
  return hash;
}

}  // namespace warpsight::agent
