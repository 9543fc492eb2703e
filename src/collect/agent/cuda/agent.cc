#include "collect/agent/cuda/agent.h"

#include <unistd.h>

#include <algorithm>

#include "collect/agent/common/thinning.h"
#include "collect/agent/cuda/images.h"
#include "collect/agent/cuda/own_thread.h"
#include "collect/wire/launcher.h"

namespace warpsight::agent {
namespace {

// A kernel that is still running after this long is taken to be one that never ends.
constexpr std::chrono::seconds patience_at_the_end{10};
constexpr std::chrono::seconds patience_for_samples{2};
// After the window has closed. A record that is forced out before its launch ends has no time.
constexpr uint64_t time_for_last_launches_ns = 900'000'000;
// What a launch's entry leaves for its exit, if not an OpenLaunch. Most are untouched, and allocate nothing.
constexpr uint64_t ignored_launch = 0;
constexpr uint64_t untouched_launch = 1;
constexpr uint64_t blind_launch = 2;
thread_local Handling handling_of_blind_launch;
thread_local std::optional<Echoes::Offer> offer_of_launch;

constexpr std::array launching_calls = {CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel,
                                        CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel_ptsz,
                                        CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx,
                                        CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz,
                                        CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel,
                                        CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel_ptsz};
constexpr std::array loading_calls = {
    CUPTI_DRIVER_TRACE_CBID_cuModuleLoad,        CUPTI_DRIVER_TRACE_CBID_cuModuleLoadData,
    CUPTI_DRIVER_TRACE_CBID_cuModuleLoadDataEx,  CUPTI_DRIVER_TRACE_CBID_cuModuleLoadFatBinary,
    CUPTI_DRIVER_TRACE_CBID_cuLibraryLoadData,   CUPTI_DRIVER_TRACE_CBID_cuLibraryLoadFromFile,
    CUPTI_DRIVER_TRACE_CBID_cuLibraryGetModule,  CUPTI_DRIVER_TRACE_CBID_cuLibraryGetGlobal,
    CUPTI_DRIVER_TRACE_CBID_cuKernelGetFunction, CUPTI_DRIVER_TRACE_CBID_cuKernelGetAttribute,
    CUPTI_DRIVER_TRACE_CBID_cuKernelSetAttribute};
constexpr std::array context_ending_calls = {CUPTI_DRIVER_TRACE_CBID_cuCtxDestroy,
                                             CUPTI_DRIVER_TRACE_CBID_cuCtxDestroy_v2,
                                             CUPTI_DRIVER_TRACE_CBID_cuDevicePrimaryCtxRelease,
                                             CUPTI_DRIVER_TRACE_CBID_cuDevicePrimaryCtxRelease_v2,
                                             CUPTI_DRIVER_TRACE_CBID_cuDevicePrimaryCtxReset,
                                             CUPTI_DRIVER_TRACE_CBID_cuDevicePrimaryCtxReset_v2};
constexpr std::array releasing_calls = {CUPTI_DRIVER_TRACE_CBID_cuDevicePrimaryCtxRelease,
                                        CUPTI_DRIVER_TRACE_CBID_cuDevicePrimaryCtxRelease_v2};
constexpr CUpti_CallbackId retaining_call = CUPTI_DRIVER_TRACE_CBID_cuDevicePrimaryCtxRetain;
constexpr CUpti_CallbackId memory_question = CUPTI_DRIVER_TRACE_CBID_cuMemGetInfo_v2;
constexpr std::array own_copying_calls = {
    CUPTI_DRIVER_TRACE_CBID_cuMemcpyDtoDAsync_v2, CUPTI_DRIVER_TRACE_CBID_cuMemcpyDtoHAsync_v2,
    CUPTI_DRIVER_TRACE_CBID_cuMemcpyHtoDAsync_v2, CUPTI_DRIVER_TRACE_CBID_cuMemsetD32Async};
constexpr std::array profiler_calls = {CUPTI_DRIVER_TRACE_CBID_cuProfilerStart, CUPTI_DRIVER_TRACE_CBID_cuProfilerStop};
constexpr std::array resource_events = {CUPTI_CBID_RESOURCE_MODULE_LOADED, CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING,
                                        CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING};

// A kernel has failed, and its context is of no more use.
constexpr std::array gpu_errors = {CUDA_ERROR_ECC_UNCORRECTABLE,    CUDA_ERROR_ILLEGAL_ADDRESS,
                                   CUDA_ERROR_LAUNCH_TIMEOUT,       CUDA_ERROR_ASSERT,
                                   CUDA_ERROR_HARDWARE_STACK_ERROR, CUDA_ERROR_ILLEGAL_INSTRUCTION,
                                   CUDA_ERROR_MISALIGNED_ADDRESS,   CUDA_ERROR_INVALID_ADDRESS_SPACE,
                                   CUDA_ERROR_INVALID_PC,           CUDA_ERROR_LAUNCH_FAILED};

bool is_among(CUpti_CallbackId id, const auto& ids) { return std::ranges::find(ids, id) != ids.end(); }

bool is_cooperative(const CUlaunchConfig& config) {
  return std::ranges::any_of(
      std::span(config.attrs, config.attrs != nullptr ? config.numAttrs : 0), [](const CUlaunchAttribute& attribute) {
        return attribute.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE && attribute.value.cooperative != 0;
      });
}

std::array<uint32_t, 3> cluster_of(const CUlaunchConfig& config) {
  for (const CUlaunchAttribute& attribute : std::span(config.attrs, config.attrs != nullptr ? config.numAttrs : 0)) {
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
      return {attribute.value.clusterDim.x, attribute.value.clusterDim.y, attribute.value.clusterDim.z};
  }
  return {};
}

CUmodule module_of(CUlibrary library) {
  CUmodule module = nullptr;
  Driver::get().library_module(&module, library);
  return module;
}

CUmodule module_of(CUkernel kernel) {
  CUfunction function = nullptr;
  CUmodule module = nullptr;
  if (Driver::get().kernel_function(&function, kernel) == CUDA_SUCCESS)
    Driver::get().function_module(&module, function);
  return module;
}

}  // namespace

Agent::Agent(Link& link, const wire::Settings& settings, bool is_late)
    : link_(link),
      cupti_(Cupti::load(settings.cupti_libraries, !settings.cupti_is_chosen)),
      host_calls_(link, cupti_, settings),
      modules_(link, cupti_, settings.stall_period_exponent != 0),
      supply_(link, cupti_, settings),
      functions_(link, modules_, idle_, supply_, settings),
      launch_log_(link, cupti_, functions_, supply_, settings),
      window_(settings.window, Ranges::get()),
      sampler_(link, cupti_, launch_log_, gate_, idle_, captures_, settings),
      replayer_(link, cupti_, launch_log_, gate_, settings),
      preparation_(link, sampler_, settings),
      echoes_(link, cupti_, functions_, supply_, idle_),
      prober_(cupti_, functions_, echoes_, settings.probing),
      graph_calls_(cupti_, functions_, launch_log_, window_, sampler_, gate_, contexts_, host_calls_, captures_,
                   graph_copies_, !is_late && settings.probing == wire::Probing::sparing),
      watched_calls_(cupti_),
      room_(cupti_, functions_, sampler_, graph_copies_, gate_, settings.tries_fixes),
      is_late_(is_late),
      has_echoes_(settings.probing == wire::Probing::sparing),
      with_spans_(settings.spans) {
  if (settings.tries_fixes) trials_.emplace(link, functions_, launch_log_, idle_, captures_);
}

void Agent::start(CUpti_SubscriberHandle subscriber) {
  const auto enable = [&](CUpti_CallbackDomain domain, const auto& ids) {
    for (const auto id : ids)
      cupti_.check(cupti_.enable_callback(1, subscriber, domain, id), "follow the driver's calls");
  };
  enable(CUPTI_CB_DOMAIN_RESOURCE, resource_events);
  if (is_late_) enable(CUPTI_CB_DOMAIN_RESOURCE, std::array{CUPTI_CBID_RESOURCE_MODULE_PROFILED});
  // An older CUPTI refuses this, and then fails in silence.
  cupti_.enable_callback(1, subscriber, state_domain, fatal_error_id);
  enable(CUPTI_CB_DOMAIN_DRIVER_API, launching_calls);
  enable(CUPTI_CB_DOMAIN_DRIVER_API, loading_calls);
  enable(CUPTI_CB_DOMAIN_DRIVER_API, context_ending_calls);
  enable(CUPTI_CB_DOMAIN_DRIVER_API, profiler_calls);
  enable(CUPTI_CB_DOMAIN_DRIVER_API, std::array{retaining_call, memory_question});
  enable(CUPTI_CB_DOMAIN_DRIVER_API, room_.ids());
  enable(CUPTI_CB_DOMAIN_DRIVER_API, image_making_calls);
  for (const auto& [id, name] : graph_calls_.names()) enable(CUPTI_CB_DOMAIN_DRIVER_API, std::array{id});
  cupti_.check(cupti_.enable_activity(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL), "time kernels");
  enable(CUPTI_CB_DOMAIN_DRIVER_API, watched_calls_.ids());
  if (with_spans_) {
    for (const auto kind : {CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_KIND_MEMSET})
      cupti_.check(cupti_.enable_activity(kind), "time copies");
  }

  wire::Started started;
  started.process = getpid();
  if (const std::optional<wire::Place> place = wire::place_in()) started.rank = place->rank;
  int driver_version = 0;
  Driver::get().get_version(&driver_version);
  started.driver_version = driver_version;
  cupti_.get_version(&started.cupti_version);
  link_.send(started);

  heartbeat_.start([this] { return ship(); });
}

// False if that was the last.
bool Agent::ship() {
  try {
    const uint64_t now_ns = wire::monotonic_ns();
    if (!window_.has_closed(now_ns)) {
      window_closed_ns_ = 0;
    } else if (window_closed_ns_ == 0) {
      window_closed_ns_ = now_ns;
    } else if (now_ns >= window_closed_ns_ + time_for_last_launches_ns) {
      sampler_.stop(patience_for_samples);
      if (has_echoes_) echoes_.finish();
      functions_.give_back(boundless_bytes);
      finished_ = true;
      graph_copies_.drop_all();
      ship_the_rest();
      link_.send(wire::WindowClosed());
      return false;
    }
    if (has_echoes_) echoes_.on_beat();
    sampler_.stop_if_unused();
    functions_.ship_counters({});
    cupti_.flush_activity(0);
    sampler_.ship();
    launch_log_.ship_ranges(false);
    host_calls_.ship();
  } catch (const std::exception& error) {
    link_.send(wire::Trouble{"agent-error", error.what()});
  }
  return true;
}

bool Agent::launches(CUpti_CallbackId id) const {
  return is_among(id, launching_calls) || id == CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch ||
         id == CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch_ptsz;
}

void Agent::before_exit() {
  if (!has_echoes_ || is_exiting_.exchange(true)) return;
  if (is_measuring() && !has_gpu_error_) run_on_own_thread([this] { echoes_.finish(); });
  echoes_.pause();
}

void Agent::finish() {
  echoes_.pause();
  sampler_.stop(patience_for_samples);
  heartbeat_.stop();
  if (!finished_.exchange(true)) ship_the_rest();
}

void Agent::wait_for_current_context() {
  CUcontext context = nullptr;
  if (Driver::get().current_context(&context) != CUDA_SUCCESS || context == nullptr) return;
  const ContextScope scope(context);
  note_gpu_error(Driver::get().wait_for_context());
}

void Agent::catch_up() {
  CUcontext context = nullptr;
  if (Driver::get().current_context(&context) != CUDA_SUCCESS || context == nullptr) return;
  wait_for_current_context();
  preparation_.after_allocation(context, Preparation::unknown_size);
}

void Agent::leave() {
  // CUPTI can be taken down only when no work of its records is under way.
  wait_for_current_context();
  launch_log_.wait_until_idle(patience_at_the_end);
  sampler_.stop(patience_for_samples);
  before_exit();
  finish();
  if (has_gpu_error_) return;
  functions_.give_back(boundless_bytes);
  graph_calls_.release();
  functions_.destroy_own_streams();
  replayer_.release();
}

void Agent::ship_the_rest() {
  functions_.ship_counters(patience_at_the_end);
  cupti_.flush_activity(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  launch_log_.ship_ranges(true);
  host_calls_.stop();
  host_calls_.ship();
  if (const size_t missing = launch_log_.outstanding(); missing != 0) {
    link_.send(
        wire::Trouble{"dropped-records", "CUPTI gave no record for " + std::to_string(missing) + " of the launches"});
  }
  link_.send(wire::Goodbye());
}

void Agent::on_fatal_error(const void* data) {
  // CUpti_StateData, which headers have from CUDA 12.3.
  struct State {
    CUptiResult result;
    const char* message;
  };
  const char* text = "an unknown error";
  cupti_.result_string(static_cast<const State*>(data)->result, &text);
  link_.send(wire::Trouble{
      "cupti-stopped",
      std::string("CUPTI shut down with ") + text +
          ", so later launches are missing; if another tool took the GPU's counters, leave stalls out of --collect"});
}

void Agent::on_resource(CUpti_CallbackId id, const CUpti_ResourceData& data) {
  const auto* module = static_cast<const CUpti_ModuleResourceData*>(data.resourceDescriptor);
  if (finished_) return;
  if (id == CUPTI_CBID_RESOURCE_MODULE_LOADED) modules_.loaded(data.context, *module);
  if (id == CUPTI_CBID_RESOURCE_MODULE_PROFILED) modules_.shown(data.context, *module);
  if (id == CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING) {
    // Another module may get its addresses.
    sampler_.ship();
    modules_.unloading(*module);
  }
  if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING) {
    primaries_.on_destroyed(data.context);
    contexts_.forget();
    sampler_.forget(data.context);
    modules_.destroying(data.context);
  }
}

// Nothing else that the agent does for a call may be inside the gate.
void Agent::on_driver_call(CUpti_CallbackId id, const CUpti_CallbackData& call) {
  static thread_local std::optional<uint64_t> promised_bytes;
  if (promised_bytes) room_.leave(*std::exchange(promised_bytes, std::nullopt));
  follow_call(id, call);
  const Room::Need need = room_.need_of(id);
  if (need == nullptr || call.callbackSite != CUPTI_API_ENTER || finished_) return;
  room_.enter(promised_bytes.emplace(need(call.functionParams)));
}

void Agent::follow_call(CUpti_CallbackId id, const CUpti_CallbackData& call) {
  const bool entering = call.callbackSite == CUPTI_API_ENTER;
  // The driver is still starting when the agent does, and cannot be asked then.
  if (!devices_described_ && !devices_described_.exchange(true)) describe_devices();
  if (!entering && !succeeded(call)) note_gpu_error(*static_cast<const CUresult*>(call.functionReturnValue));
  if (const std::optional<LaunchCall> launch = read_launch(id, call.functionParams)) {
    entering ? enter_launch(*launch, call) : exit_launch(*launch, call);
  } else if (const auto graph_call = graph_calls_.names().find(id); graph_call != graph_calls_.names().end()) {
    on_graph_call(graph_call->second, call);
  } else if (finished_) {
    return;
  } else if (is_among(id, image_making_calls)) {
    if (!entering && succeeded(call)) link_.send(image_made_by(id, call.functionParams));
  } else if (const WatchedCalls::Call& watched = watched_calls_[id]; watched.kind != CallKind::other) {
    entering ? enter_watched_call(watched, call) : exit_watched_call(watched, call);
  } else if (is_among(id, profiler_calls)) {
    window_.set_profiling(id == CUPTI_DRIVER_TRACE_CBID_cuProfilerStart);
  } else if (is_among(id, context_ending_calls)) {
    on_context_ending_call(id, call);
  } else if (id == retaining_call) {
    on_retain(call);
  } else if (id == memory_question) {
    size_t* free = arguments_as<cuMemGetInfo_v2_params>(call.functionParams).free;
    // The driver may keep pages of a module that is given back, so on a full GPU only what is really free is promised.
    if (entering) room_.make(bytes_for_anything);
    if (!entering && succeeded(call) && free != nullptr) *free += room_.held_bytes();
  } else if (entering) {
    ModuleWatch::begin_call();
  } else if (succeeded(call) && is_among(id, loading_calls) && ModuleWatch::call_loaded_module()) {
    exit_loading_call(id, call.functionParams);
  }
}

void Agent::on_graph_call(const std::string& name, const CUpti_CallbackData& call) {
  const std::shared_ptr<void> afterwards(nullptr, [&](void*) {
    if (call.callbackSite == CUPTI_API_ENTER) graph_calls_.take_turn();
  });
  const bool launches = call.callbackSite == CUPTI_API_ENTER && name.starts_with("cuGraphLaunch") && is_measuring();
  const uint64_t paused_ns = launches ? start_event_.begin_pause() : 0;
  if (launches) preparation_.on_launch();
  if (launches && has_echoes_) echoes_.before_launch(nullptr, false);
  if (launches && graph_calls_.next_replay_may_take_memory(arguments_as<CUgraphExec>(call.functionParams)))
    room_.make(bytes_for_anything);
  graph_calls_.on_call(name, call, is_measuring());
  if (launches) start_event_.end_pause(paused_ns, stream_of_replay(name, call));
}

void Agent::enter_watched_call(const WatchedCalls::Call& watched, const CUpti_CallbackData& call) {
  const CallKind kind = watched.kind;
  if (kind == CallKind::allocation) return;
  if (kind == CallKind::change || kind == CallKind::release || kind == CallKind::unload) {
    echoes_.before_change(kind != CallKind::change);
  } else if (kind != CallKind::wait || watched.name.starts_with("cuMemcpy")) {
    echoes_.before_harmless_call();
  }
  if (kind == CallKind::unload) echoes_.pause();
  if (kind != CallKind::record) return start_event_.forget();
  // Every form starts with these two.
  const auto& [event, stream] = arguments_as<cuEventRecord_params>(call.functionParams);
  host_calls_.on_event_recorded(event);
  start_event_.on_record(event, stream == nullptr && watched.name.ends_with("_ptsz") ? CU_STREAM_PER_THREAD : stream);
}

void Agent::exit_watched_call(const WatchedCalls::Call& watched, const CUpti_CallbackData& call) {
  if (watched.kind == CallKind::wait) after_wait(call.context);
  if (watched.kind == CallKind::unload) echoes_.resume();
  if (watched.kind == CallKind::harmless && watched.name.starts_with("cuEventElapsedTime") && succeeded(call)) {
    const auto& [milliseconds, start, end] = arguments_as<cuEventElapsedTime_params>(call.functionParams);
    host_calls_.on_time_read(start, end, *milliseconds);
  }
  if (watched.kind == CallKind::green_ending) {
    contexts_.forget();
    primaries_.forget_unseen_holders();
  }
  if (watched.kind != CallKind::allocation || !succeeded(call)) return;
  const bool has_size = watched.name == "cuMemAlloc_v2" || watched.name == "cuMemHostAlloc";
  const bool may_be_captured = watched.name.find("Async") != std::string::npos;
  preparation_.after_allocation(
      may_be_captured ? nullptr : contexts_.of(nullptr, call.context).home,
      has_size ? arguments_as<cuMemAlloc_v2_params>(call.functionParams).bytesize : Preparation::unknown_size);
}

void Agent::after_wait(CUcontext current) {
  constexpr uint64_t waits_that_may_be_the_last = 8;
  start_event_.on_program_waited();
  prober_.on_program_waited();
  echoes_.on_program_waited();
  functions_.load_postponed_twins(current);
  sampler_.on_program_waited();
  if (has_echoes_ && heartbeat_.is_forked() && !has_gpu_error_) {
    if (is_early_or_a_power_of_two(++waits_, waits_that_may_be_the_last)) echoes_.finish();
  }
  heartbeat_.on_program_waited();
}

// The arguments of a call and of its per-thread form are laid out alike, and so are the first of the plain and the
// cooperative launch.
std::optional<LaunchCall> Agent::read_launch(CUpti_CallbackId id, const void* arguments) {
  if (!is_among(id, launching_calls)) return std::nullopt;
  LaunchCall launch{};
  if (id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx || id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz) {
    auto& call = arguments_as<cuLaunchKernelEx_params>(arguments);
    if (call.config != nullptr)
      launch = {
          &call.f,    shape_of(*call.config),  call.config->hStream, is_cooperative(*call.config), call.kernelParams,
          call.extra, cluster_of(*call.config)};
  } else {
    auto& call = arguments_as<cuLaunchCooperativeKernel_params>(arguments);
    launch = {&call.f, shape_of(call), call.hStream,
              id == CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel ||
                  id == CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel_ptsz,
              call.kernelParams};
    if (!launch.cooperative) launch.extra = arguments_as<cuLaunchKernel_params>(arguments).extra;
  }
  const bool per_thread = id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel_ptsz ||
                          id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz ||
                          id == CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel_ptsz;
  if (per_thread && launch.stream == nullptr) launch.stream = CU_STREAM_PER_THREAD;
  return launch;
}

void Agent::enter_launch(const LaunchCall& launch, const CUpti_CallbackData& call) {
  *call.correlationData = ignored_launch;
  if (!is_measuring() || launch.function == nullptr || *launch.function == nullptr) return;
  preparation_.on_launch();
  const uint64_t paused_ns = start_event_.begin_pause();
  // A CUkernel runs in its stream's context, which need not be the current one.
  const auto [context, multiprocessors] = contexts_.of(launch.stream, call.context);
  if (context == nullptr) {
    captures_.add_launch(call.symbolName, launch.shape, host_calls_.caller());
    return start_event_.forget();
  }
  std::shared_ptr<Function> function = functions_.find(context, *launch.function, call.symbolName);
  if (!function) {
    // Its module may not have fitted.
    room_.make(bytes_for_code);
    function = functions_.find(context, *launch.function, call.symbolName);
  }
  if (is_late_ && function && !function->known.module_found && functions_.forget_for_now(context, *launch.function)) {
    enter_blind_launch(context, call);
    handling_of_blind_launch.kind.multiprocessors = multiprocessors;
    return start_event_.end_pause(paused_ns, launch.stream);
  }
  const bool has_room = !function || function->was_launched || room_.make_for_first_launch(*function);
  if (function && !function->was_launched) function->was_launched = true;
  Handling handling{.context = context, .kind = {.multiprocessors = multiprocessors}};
  handling.in_window = function && window_.admits_now(function->seen_by_window, function->known.chosen);
  if (handling.in_window) handling.origin.caller = host_calls_.caller_in_window();
  const bool is_of_interest = handling.in_window && function->known.chosen && has_room;
  if (!is_of_interest && has_echoes_) echoes_.before_launch(nullptr, false);
  if (!function) return start_event_.forget();
  if (trials_ && is_of_interest) trials_->before_launch(*function, launch);
  if (function->schedule->take_need_for_stalls()) function->sampled_launches = 0;
  handling.sampled = sampler_.before_launch(context, is_of_interest ? &function->sampled_launches : nullptr);
  Prober::Choice choice;
  if (is_of_interest) {
    choice = prober_.choose(function, launch, handling);
    handling.replayed = replayer_.begin(*function, launch.cooperative);
  }
  if (!handling.replayed) gate_.enter();
  handling.probed = choice.twin != nullptr || handling.replayed;
  handling.polls = function->polls() || function->known.is_own;

  if (choice.twin != nullptr) {
    *launch.function = choice.twin;
    function = std::move(choice.owner);
  }
  const uint32_t id = function->id;
  *call.correlationData = handling.probed
                              ? reinterpret_cast<uint64_t>(new OpenLaunch{std::move(function), handling.replayed})
                              : untouched_launch;
  launch_log_.announce(call.correlationId, id, std::move(handling));
  offer_of_launch = std::move(choice.offer);
  start_event_.end_pause(paused_ns, launch.stream);
}

// Its module is older than the agent, and CUPTI shows that only inside the launch. So the kernel is looked up
// afterwards.
void Agent::enter_blind_launch(CUcontext context, const CUpti_CallbackData& call) {
  if (has_echoes_) echoes_.before_launch(nullptr, true);
  std::atomic<uint32_t> earlier_launches = 0;
  handling_of_blind_launch = {.sampled = sampler_.before_launch(context, &earlier_launches),
                              .context = context,
                              .origin = {.caller = host_calls_.caller()}};
  launch_log_.hold_back(call.correlationId);
  gate_.enter();
  *call.correlationData = blind_launch;
}

void Agent::exit_blind_launch(LaunchCall launch, const CUpti_CallbackData& call) {
  gate_.leave();
  const std::shared_ptr<void> afterwards(nullptr, [&](void*) { launch_log_.let_go(call.correlationId); });
  Handling handling = std::move(handling_of_blind_launch);
  const std::shared_ptr<Function> function =
      succeeded(call) ? functions_.find(handling.context, *launch.function, call.symbolName) : nullptr;
  if (!function) return;
  function->was_launched = launch.is_made = true;
  handling.in_window = window_.admits_now(function->seen_by_window, function->known.chosen);
  if (handling.in_window) host_calls_.caller_in_window();
  Prober::Choice choice;
  if (handling.in_window && function->known.chosen) choice = prober_.choose(function, launch, handling);
  launch_log_.announce(call.correlationId, function->id, std::move(handling));
  if (choice.offer) echoes_.offer(std::move(*choice.offer));
}

void Agent::exit_launch(const LaunchCall& launch, const CUpti_CallbackData& call) {
  if (*call.correlationData == ignored_launch) return;
  if (*call.correlationData == blind_launch) return exit_blind_launch(launch, call);
  if (!succeeded(call)) launch_log_.withdraw(call.correlationId);
  if (*call.correlationData == untouched_launch) {
    gate_.leave();
    if (offer_of_launch && succeeded(call)) echoes_.offer(std::move(*offer_of_launch));
    return offer_of_launch.reset();
  }
  // NOLINTNEXTLINE(performance-no-int-to-ptr): CUPTI carries only a number from the entry to the exit.
  const std::unique_ptr<OpenLaunch> open(reinterpret_cast<OpenLaunch*>(*call.correlationData));
  if (open->is_replayed) return replayer_.end(*open->function, launch.shape);
  gate_.leave();
  const Twin::Totals launched = succeeded(call) ? Twin::Totals{1, launch.shape.threads()} : Twin::Totals();
  functions_.end_probed_launch(*open->function, launched, launch.stream);
}

void Agent::note_gpu_error(CUresult result) {
  if (!finished_ && is_among(result, gpu_errors) && !has_gpu_error_.exchange(true))
    link_.send(wire::Trouble{"gpu-error", "the program got an error from the GPU: " + describe(result)});
}

void Agent::on_retain(const CUpti_CallbackData& call) {
  const auto& [context, device] = arguments_as<cuDevicePrimaryCtxRetain_params>(call.functionParams);
  if (call.callbackSite == CUPTI_API_EXIT) return primaries_.after_retain(device, succeeded(call) ? *context : nullptr);
  if (primaries_.before_retain(device)) room_.make(bytes_for_anything);
}

void Agent::on_context_ending_call(CUpti_CallbackId id, const CUpti_CallbackData& call) {
  // Null for a primary context whose making was not seen, which stands for all.
  static thread_local std::optional<CUcontext> ending;
  const bool is_primary = id != CUPTI_DRIVER_TRACE_CBID_cuCtxDestroy && id != CUPTI_DRIVER_TRACE_CBID_cuCtxDestroy_v2;
  const CUdevice device = is_primary ? arguments_as<CUdevice>(call.functionParams) : 0;
  if (call.callbackSite == CUPTI_API_ENTER) {
    if (is_among(id, releasing_calls) && !primaries_.before_release(device)) return;
    CUcontext context = is_primary ? primaries_.context_of(device) : arguments_as<CUcontext>(call.functionParams);
    // Whatever fails in that, the context is left alone afterwards.
    const std::shared_ptr<void> afterwards(nullptr, [&](void*) {
      echoes_.pause();
      functions_.leave_alone(ending.emplace(context));
    });
    before_context_ends(context);
  } else if (ending) {
    if (is_among(id, releasing_calls)) primaries_.after_last_release(device);
    functions_.resume(*std::exchange(ending, std::nullopt));
    echoes_.resume();
  }
}

void Agent::before_context_ends(CUcontext context) {
  start_event_.forget();
  graph_copies_.drop_all();
  if (has_echoes_ && !has_gpu_error_) echoes_.finish(context);
  functions_.ship_counters(patience_at_the_end, context);
  sampler_.stop(patience_for_samples, context);
  replayer_.release();
}

void Agent::on_own_call(CUpti_CallbackId id, const CUpti_CallbackData& call) {
  if (call.callbackSite == CUPTI_API_ENTER && is_among(id, own_copying_calls))
    launch_log_.ignore_copy(call.correlationId);
  if (graph_calls_.names().contains(id)) graph_calls_.on_own_call(call);
  if (!is_among(id, launching_calls)) return;
  if (call.callbackSite == CUPTI_API_ENTER) {
    launch_log_.announce(call.correlationId, 0, {.in_window = false, .context = call.context});
  } else if (!succeeded(call)) {
    launch_log_.withdraw(call.correlationId);
  }
}

void Agent::exit_loading_call(CUpti_CallbackId id, const void* arguments) {
  switch (id) {
    case CUPTI_DRIVER_TRACE_CBID_cuLibraryLoadData:
    case CUPTI_DRIVER_TRACE_CBID_cuLibraryLoadFromFile:
      return modules_.end_call(module_of(*arguments_as<CUlibrary*>(arguments)));
    case CUPTI_DRIVER_TRACE_CBID_cuLibraryGetGlobal:
      return modules_.end_call(module_of(arguments_as<cuLibraryGetGlobal_params>(arguments).library));
    case CUPTI_DRIVER_TRACE_CBID_cuKernelGetFunction:
      return modules_.end_call(module_of(arguments_as<cuKernelGetFunction_params>(arguments).kernel));
    case CUPTI_DRIVER_TRACE_CBID_cuKernelGetAttribute:
      return modules_.end_call(module_of(arguments_as<cuKernelGetAttribute_params>(arguments).kernel));
    case CUPTI_DRIVER_TRACE_CBID_cuKernelSetAttribute:
      return modules_.end_call(module_of(arguments_as<cuKernelSetAttribute_params>(arguments).kernel));
    default:  // the rest return the module through their first argument
      return modules_.end_call(*arguments_as<CUmodule*>(arguments));
  }
}

void Agent::describe_devices() {
  for (wire::Device& device : list_devices()) link_.send(std::move(device));
}

}  // namespace warpsight::agent
