// Joins PyTorch's backward calls to their forward ones, by the number that autograd gives each node as it is made.
// Nothing is registered with PyTorch: two of its functions are asked, which only read the thread's own state.
#pragma once

#include <dlfcn.h>

#include <array>
#include <atomic>
#include <optional>
#include <string>
#include <vector>

namespace warpsight::agent {

// Not safe for concurrent use.
class Autograd {
 public:
  // Once PyTorch is loaded.
  void look_for_library() {
    if (next_number_ != nullptr) return;
    void* library = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD);
    if (library == nullptr) return;
    // The type of its pointers to nodes shows in this function's name.
    const auto has = [&](const std::string& pointer) {
      return dlsym(library, ("_ZN5torch8autograd4impl20set_grad_accumulatorERKN2at6TensorE" + pointer).c_str()) !=
             nullptr;
    };
    is_intrusive_ = has("N3c1018weak_intrusive_ptrINS0_4NodeENS6_6detail34intrusive_target_default_null_typeIS8_EEEE");
    if (!is_intrusive_ && !has("St8weak_ptrINS0_4NodeEE")) return;
    current_node_ = reinterpret_cast<decltype(current_node_)>(dlsym(library, "_ZN5torch8autograd16get_current_nodeEv"));
    if (current_node_ != nullptr)
      next_number_ = reinterpret_cast<decltype(next_number_)>(dlsym(library, "_ZN2at15sequence_number4peekEv"));
  }

  // In a backward call, the `stack` that its forward call had. Otherwise 0, and new nodes are put down to this one.
  uint32_t forward_of(uint32_t stack) {
    if (next_number_ == nullptr) return 0;
    stacks_.resize(nodes_kept);
    if (const std::optional<uint64_t> number = running_node()) {
      // A node that adds up gradients has no number, and belongs with the one before it.
      if (*number < known_ && known_ - *number <= nodes_kept) last_forward_ = stacks_[*number % nodes_kept];
      return last_forward_;
    }
    const uint64_t next = next_number_();
    for (known_ = std::max(known_, next - std::min(next, nodes_kept)); known_ < next; ++known_)
      stacks_[known_ % nodes_kept] = stack;
    return 0;
  }

 private:
  static constexpr uint64_t nodes_kept = 1 << 17;

  // The engine holds the node too, so giving this reference back is only a subtraction.
  std::optional<uint64_t> running_node() const {
    std::array<uint64_t*, 2> pointer{};  // a shared_ptr has the node and its counts; an intrusive_ptr's node has them
    current_node_(static_cast<void*>(pointer.data()));
    if (pointer[0] == nullptr) return std::nullopt;
    const uint64_t number = pointer[0][is_intrusive_ ? 2 : 3];
    --std::atomic_ref(*reinterpret_cast<uint32_t*>(pointer[is_intrusive_ ? 0 : 1] + 1));
    return number;
  }

  uint64_t (*next_number_)() = nullptr;
  void (*current_node_)(void* result) = nullptr;
  bool is_intrusive_ = false;
  std::vector<uint32_t> stacks_;
  uint64_t known_ = 0;
  uint32_t last_forward_ = 0;
};

}  // namespace warpsight::agent
