// A launch's arguments: their bytes, and a number that is equal for launches that differ only in where their data is.
#pragma once

#include "collect/wire/messages.h"

namespace warpsight::agent {

// From a launch call's arguments, or a graph's node.
profile::Shape shape_of(const auto& call) {
  return {{call.gridDimX, call.gridDimY, call.gridDimZ},
          {call.blockDimX, call.blockDimY, call.blockDimZ},
          call.sharedMemBytes};
}

// Of one function. Only `read` is safe for concurrent use.
class ArgumentReader {
 public:
  static constexpr size_t slot_bytes = 8;

  ArgumentReader() = default;
  explicit ArgumentReader(const wire::FunctionKnown& known);

  // From a launch's `kernelParams` or `extra`, laid out as in the constant bank. False if they cannot be read.
  bool read(void** parameters, void** extra, wire::Blob& arguments) const;

  // From now on only these bytes count. A step's number, a seed and a struct's padding are seldom among them.
  void keep_only(const wire::Blob& steering);
  // It learns which slots hold pointers, by asking the driver about the first large number in each. So for
  // arguments that it has seen it asks nothing, and may run under the schedule's lock.
  uint64_t hash_of_scalars(const wire::Blob& arguments);

 private:
  struct Slot {
    enum class Kind : uint8_t { unknown, pointer, scalar };

    uint32_t index = 0;
    Kind kind = Kind::unknown;
    uint64_t steering = ~uint64_t{0};
  };

  bool is_known_ = false;
  std::vector<std::array<uint32_t, 2>> places_;
  size_t bytes_ = 0;
  std::vector<Slot> slots_;  // only those that count
};

// Sets `pointers` and `handed_on`, from these arguments and those that this thread gave its last few launches.
void follow_pointers(const wire::Blob& arguments, profile::Origin& origin);

// Zero past the end.
uint64_t slot_of(const wire::Blob& arguments, size_t slot);

}  // namespace warpsight::agent
