#include "collect/agent/cuda/functions.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "collect/agent/common/thinning.h"

namespace warpsight::agent {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

constexpr uint64_t largest_twin_bytes = 16 * mib;
constexpr uint64_t launches_before_refining = 8;
// A wait for an event need not leave the GPU idle, and each look flushes CUPTI's records.
constexpr uint64_t waits_that_all_get_a_look = 32;

std::shared_ptr<Function> second_for(const Function& first) {
  auto second = std::make_shared<Function>();
  std::tie(second->context, second->module, second->function, second->name) =
      std::tie(first.context, first.module, first.function, first.name);
  return second;
}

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
    function->for_timelines = second_for(*function);
    function->for_timelines->is_for_timelines = true;
    announce(*function->for_timelines);
  }
  const std::lock_guard hold(tables_);
  const auto [entry, is_new] = by_handle_.try_emplace({context, handle}, function);
  if (is_new && function->is_wanted) wanted_.push_back(function);
  return entry->second;
}

bool Functions::forget_for_now(CUcontext context, CUfunction handle) {
  const std::lock_guard hold(tables_);
  if (!forgotten_.emplace(context, handle).second) return false;
  by_handle_.erase({context, handle});
  return true;
}

void Functions::announce(Function& function) {
  const Driver& driver = Driver::get();
  function.id = new_id();
  wire::FunctionSeen seen{function.id, reinterpret_cast<uint64_t>(function.context),
                          reinterpret_cast<uint64_t>(function.module), function.name};
  int registers = 0;
  driver.function_attribute(&registers, CU_FUNC_ATTRIBUTE_NUM_REGS, function.function);
  seen.registers = registers;
  int stack_bytes = 0;
  driver.function_attribute(&stack_bytes, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, function.function);
  function.stack_bytes = stack_bytes;
  if (driver.module_function_count != nullptr) driver.module_function_count(&seen.kernels_in_module, function.module);
  seen.is_for_timelines = function.is_for_timelines;
  function.known = link_.ask<wire::FunctionKnown>(std::move(seen)).value_or(wire::FunctionKnown());
  function.is_wanted = function.known.wanted;
  function.argument_reader = ArgumentReader(function.known);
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
    for (const std::shared_ptr<Function>& each : {entry.second, function.for_timelines, function.refined}) {
      if (unloaded && with_twins_.contains(each)) retired_.push_back(each);
      if (each) each->is_gone = is_gone;
    }
    return is_gone;
  });
  const auto lost = [&](const std::shared_ptr<Function>& function) {
    return gone.contexts.contains(function->context);
  };
  std::erase_if(wanted_, lost);
  std::erase_if(with_twins_, lost);
  std::erase_if(retired_, lost);
  for (CUcontext context : gone.contexts) own_streams_.erase(context);
}

void Functions::give_up(Function& function, const std::string& reason) {
  function.is_wanted = false;
  link_.send(wire::NotProbed{function.id, reason});
}

std::vector<std::shared_ptr<Function>> Functions::wanted() {
  forget_unloaded();
  const std::lock_guard hold(tables_);
  std::erase_if(wanted_, [](const std::shared_ptr<Function>& function) { return !function->is_wanted; });
  return wanted_;
}

std::shared_ptr<Series> Functions::series_of(Function& function, const Shape& shape, void** parameters, void** extra,
                                             wire::Blob& arguments) {
  ArgumentReader& reader = function.argument_reader;
  if (!reader.read(parameters, extra, arguments)) return function.schedule->series_of(shape, 0, nullptr);
  const std::lock_guard hold(function.reading);
  return function.schedule->series_of(shape, reader.hash_of_scalars(arguments), &arguments);
}

bool Functions::describe(Function& function, TwinSupply::Wait wait) {
  if (function.is_described()) return true;
  const std::lock_guard hold(function.mutex);
  return supply_.describe(function, wait);
}

bool Functions::describe_within(Function& function, milliseconds patience) {
  if (function.is_described()) return true;
  const std::lock_guard hold(function.mutex);
  return supply_.describe_within(function, patience);
}

std::shared_ptr<Function> Functions::refinement_of(Function& function) {
  if (!function.has_refined) {
    if (function.schedule->launches() < launches_before_refining) return nullptr;
    const std::lock_guard hold(function.mutex);
    if (function.shipped_generation == 0 || function.has_refined) return nullptr;
    const std::shared_ptr<Function> refined = second_for(function);
    refined->id = new_id();
    refined->is_refined = true;
    refined->schedule = function.schedule;
    refined->known =
        link_.ask<wire::FunctionKnown>(wire::Refinement{refined->id, function.id}).value_or(wire::FunctionKnown());
    refined->is_wanted = refined->known.wanted;
    const std::lock_guard tables(tables_);
    refined->is_gone = function.is_gone.load();
    function.refined = refined;
    function.has_refined = true;
  }
  const std::shared_ptr<Function>& refined = function.refined;
  return refined->is_wanted && describe(*refined, TwinSupply::Wait::never) ? refined : nullptr;
}

// The GPU is waited for only once for a function.
void Functions::load_twin(const std::shared_ptr<Function>& function) {
  const bool is_loaded = idle_.run(function->context, !function->was_postponed, [&] {
    const ModuleWatch::OwnLoad ignored;
    if (!function->twin) {
      function->twin =
          std::make_unique<Twin>(function->description, function->module, function->function, function->name,
                                 launches_apart_, function->is_for_timelines ? &timeline_bytes_left_ : nullptr);
    }
    CUstream stream = own_stream(function->context);
    function->holding.measure(largest_twin_bytes, [&] { function->twin->load(stream); });
    function->has_loaded_twin = true;
    function->schedule->on_twin_loaded();
    const std::lock_guard hold(tables_);
    with_twins_.insert(function);
    Holding::note_taking();
  });
  if (!is_loaded && !function->was_postponed.exchange(true) && !function->is_refined) {
    link_.send(wire::NotProbed{
        function->id,
        "a launch was left untouched, since other kernels kept running, and a twin can be loaded only when none does"});
  }
  const std::lock_guard hold(tables_);
  if (!is_loaded) postponed_.insert(function);
}

void Functions::load_postponed_twins(CUcontext current) {
  forget_unloaded();
  std::vector<std::shared_ptr<Function>> postponed;
  std::unique_lock hold(tables_);
  std::erase_if(postponed_, [&](const std::shared_ptr<Function>& function) {
    const bool is_tried = function->context == current &&
                          is_early_or_a_power_of_two(++function->waits_while_postponed, waits_that_all_get_a_look);
    if (is_tried) postponed.push_back(function);
    return is_tried || function->is_gone;
  });
  hold.unlock();
  for (const std::shared_ptr<Function>& function : postponed) twin_of(function);
}

bool Functions::may_fit(Function& function) {
  // The driver may not give back all that a twin took, so the last of the memory is the program's.
  constexpr uint64_t bytes_left_alone = 64 * mib;
  const ContextScope scope(function.context);
  const bool fits = free_gpu_bytes() >= std::max<uint64_t>(function.least_free_bytes, bytes_left_alone);
  if (!fits && function.least_free_bytes == 0)
    throw NoRoom("cannot load its twin: the program has filled the GPU's memory");
  return fits;
}

void Functions::note_no_room(Function& function, const NoRoom& error) {
  const ContextScope scope(function.context);
  if (function.least_free_bytes.exchange(free_gpu_bytes() + 1) == 0 && !function.is_refined)
    link_.send(wire::NotProbed{function.id, error.what()});
}

CUfunction Functions::twin_of(const std::shared_ptr<Function>& function) {
  forget_unloaded();
  if (!function->is_wanted || function->is_gone || !link_.is_open() || !describe(*function, TwinSupply::Wait::always))
    return nullptr;
  std::unique_lock hold(function->mutex);
  try {
    if (!function->has_loaded_twin) {
      if (is_giving_back_ || !may_fit(*function)) return nullptr;
      hold.unlock();
      release_retired_twins(function->context);
      hold.lock();
    }
    const ContextScope scope(function->context);
    if (!function->has_loaded_twin && function->is_wanted) load_twin(function);
    return function->has_loaded_twin && function->is_wanted ? function->twin->function() : nullptr;
  } catch (const NoRoom& error) {
    note_no_room(*function, error);
    return nullptr;
  } catch (const std::exception& error) {
    if (!hold) hold.lock();
    give_up(*function, error.what());
    return nullptr;
  }
}

// False if the twin's launches so far could not be seen to end.
bool Functions::close_reading(Function& function) {
  bool is_closed = false;
  idle_.run(function.context, !function.polls(), [&] {
    function.twin->settle();
    const std::optional<Twin::Totals> totals = function.twin->totals_if_idle();
    if (!totals) return;
    CUstream stream = own_stream(function.context);
    ship_snapshots(function);
    const bool was_shipped = function.shipped_generation == function.twin->generation();
    link_.send(
        wire::Reading{{function.id, totals->launches, totals->threads,
                       was_shipped ? wire::Blob() : function.twin->read_counters(stream), function.last_arguments}});
    ++function.readings;
    function.shipped_generation = function.read_generation = function.twin->generation();
    function.twin->clear_samples(stream);
    is_closed = true;
  });
  return is_closed;
}

bool Functions::begin_probed_launch(Function& function, Probed& launch) {
  if (launches_apart_ != 0) function.turn.lock();
  const std::lock_guard hold(function.mutex);
  try {
    const ContextScope scope(function.context);
    const bool needs_reading = !function.is_for_timelines && (launch.is_apart || function.last_launch_is_apart) &&
                               function.twin->generation() != function.read_generation;
    bool may_go = !is_giving_back_ && launch.times_put_away == function.times_put_away &&
                  (!needs_reading || close_reading(function) || probing_ == wire::Probing::always);
    const auto begin = [&] { may_go = function.twin->begin_launch(launch.stream, launch.series->shape); };
    if (may_go) function.is_for_timelines ? function.holding.measure(timeline_bytes_left_ + 2 * mib, begin) : begin();
    if (may_go && function.is_for_timelines) Holding::note_taking();
    if (!may_go) {
      if (launches_apart_ != 0) function.turn.unlock();
      return false;
    }
    if (launch.is_apart || function.is_for_timelines) function.schedule->on_probed(*launch.series);
    function.last_launch_is_apart = launch.is_apart;
    function.last_arguments = launch.arguments;
    launch.reading = function.readings;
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

void Functions::destroy_own_streams() {
  forget_unloaded();
  std::unique_lock hold(tables_);
  const std::map<CUcontext, CUstream> streams = std::exchange(own_streams_, {});
  hold.unlock();
  for (const auto& [context, stream] : streams) {
    const ContextScope scope(context);
    Driver::get().destroy_stream(stream);
  }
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
    if (function.twin->generation() != generation || function.shipped_generation == generation) return false;
    link_.send(
        wire::Counters{function.id, totals->launches, totals->threads, std::move(memory), function.last_arguments});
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

void Functions::ship_counters(milliseconds patience, CUcontext context) {
  const std::lock_guard one_at_a_time(shipping_);
  forget_unloaded();
  std::unique_lock hold(tables_);
  std::vector<std::shared_ptr<Function>> waiting(with_twins_.begin(), with_twins_.end());
  hold.unlock();
  std::erase_if(waiting, [&](const std::shared_ptr<Function>& function) {
    return left_alone_.contains(function->context) || (context != nullptr && function->context != context);
  });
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

void Functions::leave_alone(CUcontext context) {
  const std::lock_guard one_at_a_time(shipping_);
  left_alone_.insert(context);
}

void Functions::resume(CUcontext context) {
  const std::lock_guard one_at_a_time(shipping_);
  left_alone_.extract(context);
}

void Functions::release_retired_twins(CUcontext context) {
  std::unique_lock hold(tables_);
  const auto here = std::ranges::partition(retired_, [&](auto& function) { return function->context != context; });
  const std::vector<std::shared_ptr<Function>> retired(here.begin(), here.end());
  retired_.erase(here.begin(), here.end());
  hold.unlock();
  if (retired.empty()) return;
  const std::lock_guard one_at_a_time(shipping_);
  for (const std::shared_ptr<Function>& function : retired) {
    const bool is_released = ship(*function) && idle_.run(function->context, false, [&] {
      const ContextScope scope(function->context);
      const ModuleWatch::OwnLoad ignored;
      function->twin->unload();
      function->has_loaded_twin = false;
    });
    const std::lock_guard tables(tables_);
    if (is_released) with_twins_.erase(function);
    if (!is_released) retired_.push_back(function);
  }
}

}  // namespace warpsight::agent
