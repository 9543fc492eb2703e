// The part of Functions that gives the twins' GPU memory back to the program. collect/agent/cuda/room.h says when.
#include <thread>

#include "collect/agent/cuda/functions.h"

namespace warpsight::agent {

std::vector<std::shared_ptr<Function>> Functions::with_loaded_twins() {
  forget_unloaded();
  std::vector<std::shared_ptr<Function>> loaded;
  const std::lock_guard hold(tables_);
  std::ranges::copy_if(with_twins_, std::back_inserter(loaded), [](auto& one) { return one->has_loaded_twin.load(); });
  return loaded;
}

uint64_t Functions::held_bytes(CUdevice device) {
  uint64_t bytes = 0;
  for (const std::shared_ptr<Function>& function : with_loaded_twins()) bytes += function->holding.bytes_on(device);
  return bytes;
}

// Once its counters have been shipped, and no launch of it can begin.
bool Functions::put_away(Function& function) {
  const std::lock_guard hold(function.mutex);
  try {
    idle_.run(function.context, true, [&] {
      const ContextScope scope(function.context);
      const ModuleWatch::OwnLoad ignored;
      function.twin->put_away(own_stream(function.context));
    });
  } catch (const std::exception& error) {
    give_up(function, error.what());
  }
  if (function.twin->is_loaded()) return false;
  function.has_loaded_twin = false;
  function.holding.clear();
  ++function.times_put_away;
  return true;
}

// Another thread may have begun a twin's launch, and must be let through to end it.
void Functions::put_all_away(CUcontext context, std::vector<std::shared_ptr<Function>> functions) {
  constexpr int most_tries = 1000;
  is_giving_back_ = true;
  for (int tries = 0; !functions.empty() && tries < most_tries && idle_.run(context, true, [] {}); ++tries) {
    if (tries != 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    std::erase_if(functions, [&](auto& function) { return ship(*function) && put_away(*function); });
  }
  is_giving_back_ = false;
}

uint64_t Functions::give_back(uint64_t wanted) {
  if (with_loaded_twins().empty()) return boundless_bytes;
  const std::lock_guard one_at_a_time(shipping_);
  std::map<CUcontext, std::vector<std::shared_ptr<Function>>> by_context;
  for (std::shared_ptr<Function>& function : with_loaded_twins()) {
    if (!left_alone_.contains(function->context)) by_context[function->context].push_back(std::move(function));
  }
  uint64_t least_free = boundless_bytes;
  for (auto& [context, functions] : by_context) {
    const ContextScope scope(context);
    if (const uint64_t free = free_gpu_bytes(); free >= wanted) {
      least_free = std::min(least_free, free);
    } else {
      put_all_away(context, std::move(functions));
    }
  }
  return least_free;
}

}  // namespace warpsight::agent
