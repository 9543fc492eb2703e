#include "agent/functions.h"

#include <algorithm>
#include <thread>
#include <utility>

namespace warpsight::agent {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

constexpr milliseconds between_requests{50};
constexpr int64_t longest_wait_for_one_twin_ms = 120'000;

}  // namespace

std::shared_ptr<Function> Functions::find(CUcontext context, CUfunction handle, const char* symbol_name) {
  forget_unloaded();
  {
    const std::lock_guard hold(tables_);
    if (const auto found = by_handle_.find({context, handle}); found != by_handle_.end()) return found->second;
  }
  const Driver& driver = Driver::get();
  const ContextScope scope(context);
  auto function = std::make_shared<Function>();
  function->context = context;
  // With lazy loading, this is often what loads the module.
  ModuleWatch::begin_call();
  if (driver.kernel_function(&function->function, reinterpret_cast<CUkernel>(handle)) != CUDA_SUCCESS)
    function->function = handle;
  if (driver.function_module(&function->module, function->function) != CUDA_SUCCESS) return nullptr;
  modules_.end_call(function->module);

  if (driver.function_name != nullptr) driver.function_name(&symbol_name, function->function);
  function->name = symbol_name != nullptr ? symbol_name : "";
  announce(*function);
  if (timelines_) {
    Function& second = *(function->for_timelines = std::make_shared<Function>());
    std::tie(second.context, second.module, second.function, second.name) =
        std::tie(context, function->module, function->function, function->name);
    second.is_for_timelines = true;
    announce(second);
  }
  const std::lock_guard hold(tables_);
  return by_handle_.try_emplace({context, handle}, function).first->second;
}

void Functions::announce(Function& function) {
  const Driver& driver = Driver::get();
  function.id = new_id();
  wire::FunctionSeen seen{function.id, reinterpret_cast<uint64_t>(function.context),
                          reinterpret_cast<uint64_t>(function.module), function.name};
  int registers = 0;
  driver.function_attribute(&registers, CU_FUNC_ATTRIBUTE_NUM_REGS, function.function);
  seen.registers = registers;
  if (driver.module_function_count != nullptr) driver.module_function_count(&seen.kernels_in_module, function.module);
  seen.is_for_timelines = function.is_for_timelines;
  function.known = link_.ask<wire::FunctionKnown>(std::move(seen)).value_or(wire::FunctionKnown());
}

// The driver gives the handles of unloaded modules and destroyed contexts to new ones.
void Functions::forget_unloaded() {
  if (!modules_.has_news()) return;
  const std::lock_guard hold(tables_);
  const ModuleWatch::Gone gone = modules_.take_gone();
  std::erase_if(by_handle_, [&](const auto& entry) {
    const Function& function = *entry.second;
    const bool unloaded = !function.known.module_found || gone.modules.contains(function.known.module);
    const bool is_gone = unloaded || gone.contexts.contains(function.context);
    for (const std::shared_ptr<Function>& each : {entry.second, function.for_timelines}) {
      if (unloaded && with_twins_.contains(each)) retired_.push_back(each);
      if (each) each->is_gone = is_gone;
    }
    return is_gone;
  });
  const auto lost = [&](const std::shared_ptr<Function>& function) {
    return gone.contexts.contains(function->context);
  };
  std::erase_if(with_twins_, lost);
  std::erase_if(retired_, lost);
  for (CUcontext context : gone.contexts) own_streams_.erase(context);
}

void Functions::give_up(Function& function, const std::string& reason) {
  function.known.wanted = false;
  link_.send(wire::NotProbed{function.id, reason});
}

std::optional<wire::Twin> Functions::ask_for_twin(Function& function, bool may_wait) {
  const Clock::time_point start = Clock::now();
  const auto wait_ms =
      static_cast<uint32_t>(may_wait ? std::clamp<int64_t>(wait_left_ms_, 0, longest_wait_for_one_twin_ms) : 0);
  if (wait_ms == 0 && start < function.next_request) return std::nullopt;
  std::optional<wire::Twin> reply = link_.ask<wire::Twin>(wire::TwinRequest{function.id, wait_ms}, wait_ms);
  wait_left_ms_ -= std::chrono::duration_cast<milliseconds>(Clock::now() - start).count();
  function.next_request = Clock::now() + between_requests;
  function.known.wanted = reply && reply->state != wire::Twin::State::refused;
  if (!reply || reply->state != wire::Twin::State::ready) return std::nullopt;
  return reply;
}

// The GPU is waited for only once for a function.
void Functions::load_twin(const std::shared_ptr<Function>& function, bool may_wait) {
  std::optional<wire::Twin>& description = function->unloaded_twin;
  const bool is_first_try = !description;
  if (is_first_try) description = ask_for_twin(*function, may_wait);
  if (!description) return;
  const bool is_loaded = idle_.run(function->context, is_first_try, [&] {
    const ModuleWatch::OwnLoad ignored;
    function->twin = std::make_unique<Twin>(*std::exchange(description, std::nullopt), function->module,
                                            function->function, function->name, launches_apart_,
                                            function->is_for_timelines ? &timeline_bytes_left_ : nullptr);
    own_stream(function->context);
  });
  if (!is_loaded && is_first_try) {
    link_.send(wire::NotProbed{
        function->id,
        "a launch was left untouched, since other kernels kept running, and a twin can be loaded only when none does"});
  }
  const std::lock_guard hold(tables_);
  (is_loaded ? with_twins_ : postponed_).insert(function);
}

void Functions::load_postponed_twins() {
  forget_unloaded();
  std::unique_lock hold(tables_);
  const std::set<std::shared_ptr<Function>> postponed = std::exchange(postponed_, {});
  hold.unlock();
  for (const std::shared_ptr<Function>& function : postponed) {
    if (!function->is_gone) twin_of(function, false);
  }
}

bool Functions::is_due(Function& function, const LaunchShape& shape) {
  forget_unloaded();
  const std::lock_guard hold(function.mutex);
  return function.known.wanted && !function.is_gone && link_.is_open() &&
         (probing_ == wire::Probing::always || function.schedule.is_due(shape));
}

CUfunction Functions::twin_of(const std::shared_ptr<Function>& function, bool may_wait) {
  std::unique_lock hold(function->mutex);
  try {
    if (!function->twin) {
      hold.unlock();
      release_retired_twins();
      hold.lock();
    }
    const ContextScope scope(function->context);
    if (!function->twin && function->known.wanted) load_twin(function, may_wait);
    return function->twin && function->known.wanted ? function->twin->function() : nullptr;
  } catch (const std::exception& error) {
    if (!hold) hold.lock();
    give_up(*function, error.what());
    return nullptr;
  }
}

bool Functions::begin_probed_launch(Function& function, const LaunchShape& shape, CUstream stream) {
  if (launches_apart_ != 0) function.turn.lock();
  const std::lock_guard hold(function.mutex);
  try {
    const ContextScope scope(function.context);
    if (!function.twin->begin_launch(stream, shape)) {
      if (launches_apart_ != 0) function.turn.unlock();
      return false;
    }
    function.schedule.probed(shape);
    ship_snapshots(function);
    return true;
  } catch (const std::exception& error) {
    give_up(function, error.what());
    if (launches_apart_ != 0) function.turn.unlock();
    return false;
  }
}

void Functions::end_probed_launch(Function& function, Twin::Totals launched, CUstream stream) {
  const std::lock_guard hold(function.mutex);
  if (launches_apart_ != 0) function.turn.unlock();
  try {
    const ContextScope scope(function.context);
    function.twin->end_launch(stream, launched);
  } catch (const std::exception& error) {
    give_up(function, error.what());
  }
}

void Functions::ship_snapshots(Function& function) {
  for (wire::Counters& counters : function.twin->take_snapshots()) {
    counters.function = function.id;
    link_.send(wire::LaunchCounters{std::move(counters)});
  }
}

CUstream Functions::own_stream(CUcontext context) {
  {
    const std::lock_guard hold(tables_);
    if (const auto found = own_streams_.find(context); found != own_streams_.end()) return found->second;
  }
  CUstream stream = nullptr;
  check(Driver::get().create_stream(&stream, CU_STREAM_NON_BLOCKING), "create a stream");
  const std::lock_guard hold(tables_);
  return own_streams_.try_emplace(context, stream).first->second;
}

void Functions::ship_warps(Function& function, std::vector<WarpLog::Filled> launches) {
  for (WarpLog::Filled& launch : launches) {
    launch.message.function = function.id;
    launch.message.memory = read_memory(launch.address, launch.bytes, own_stream(function.context));
    link_.send(std::move(launch.message));
  }
}

// False if there is more to send later. The lock is let go for the copy, which may queue behind the program's work.
bool Functions::ship(Function& function) {
  std::unique_lock hold(function.mutex);
  const uint64_t generation = function.twin->generation();
  if (generation == function.shipped_generation) return true;
  bool finished_cleanly = false;
  try {
    const ContextScope scope(function.context);
    const std::optional<Twin::Totals> totals = function.twin->totals_if_idle();
    ship_snapshots(function);
    if (!totals) return false;
    finished_cleanly = true;
    if (function.is_for_timelines) {
      std::vector<WarpLog::Filled> launches = function.twin->take_warps();
      function.shipped_generation = generation;
      hold.unlock();
      ship_warps(function, std::move(launches));
      return true;
    }
    hold.unlock();
    wire::Blob memory = function.twin->read_counters(own_stream(function.context));
    hold.lock();
    if (function.twin->generation() != generation) return false;
    link_.send(wire::Counters{function.id, totals->launches, totals->threads, std::move(memory)});
  } catch (const std::exception& error) {
    if (!hold) hold.lock();
    give_up(function, std::string("what its probes found was lost to a GPU error: ") + error.what());
    const char* blame = finished_cleanly ? ""
                                         : "; a probed launch had not been seen to finish, so warpsight's probes may "
                                           "be the cause: --collect time runs the program without them";
    link_.send(wire::Trouble{"gpu-error", std::string("the GPU reported an error: ") + error.what() + blame});
  }
  function.shipped_generation = generation;
  return true;
}

void Functions::ship_counters(milliseconds patience) {
  const std::lock_guard one_at_a_time(shipping_);
  forget_unloaded();
  std::unique_lock hold(tables_);
  std::vector<std::shared_ptr<Function>> waiting(with_twins_.begin(), with_twins_.end());
  hold.unlock();
  const Clock::time_point deadline = Clock::now() + patience;
  for (;; std::this_thread::sleep_for(milliseconds(1))) {
    std::erase_if(waiting, [&](const std::shared_ptr<Function>& function) { return ship(*function); });
    if (waiting.empty() || Clock::now() >= deadline) break;
  }
  if (patience == milliseconds::zero()) return;
  for (const std::shared_ptr<Function>& function : waiting) {
    link_.send(wire::NotProbed{function->id, "a launch was still running when the program or its context ended"});
  }
}

void Functions::release_retired_twins() {
  std::unique_lock hold(tables_);
  std::vector<std::shared_ptr<Function>> retired = std::exchange(retired_, {});
  hold.unlock();
  if (retired.empty()) return;
  const std::lock_guard one_at_a_time(shipping_);
  for (const std::shared_ptr<Function>& function : retired) {
    const bool is_released = ship(*function) && idle_.run(function->context, false, [&] {
      const ContextScope scope(function->context);
      const ModuleWatch::OwnLoad ignored;
      function->twin->unload();
    });
    const std::lock_guard tables(tables_);
    if (is_released) with_twins_.erase(function);
    if (!is_released) retired_.push_back(function);
  }
}

}  // namespace warpsight::agent
