#include "agent/agent.h"

#include <unistd.h>

#include <algorithm>

#include "wire/launcher.h"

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
constexpr std::array own_copying_calls = {CUPTI_DRIVER_TRACE_CBID_cuMemcpyDtoDAsync_v2,
                                          CUPTI_DRIVER_TRACE_CBID_cuMemcpyDtoHAsync_v2,
                                          CUPTI_DRIVER_TRACE_CBID_cuMemcpyHtoDAsync_v2};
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

// After one of these, the GPU may well be idle.
bool waits_for_the_gpu(std::string_view call) {
  return call.starts_with("cuCtxSynchronize") || call.starts_with("cuStreamSynchronize") ||
         call.starts_with("cuEventSynchronize") || call.starts_with("cuMemcpyDtoH_");
}

bool is_cooperative(const CUlaunchConfig& config) {
  return std::ranges::any_of(
      std::span(config.attrs, config.attrs != nullptr ? config.numAttrs : 0), [](const CUlaunchAttribute& attribute) {
        return attribute.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE && attribute.value.cooperative != 0;
      });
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

Agent::Agent(Link& link, const wire::Settings& settings)
    : link_(link),
      cupti_(Cupti::load(settings.cupti_libraries, !settings.cupti_is_chosen)),
      modules_(link, cupti_, settings.stall_period_exponent != 0),
      functions_(link, modules_, idle_, settings),
      launch_log_(link, cupti_, functions_, settings),
      window_(settings.window, Ranges::get()),
      sampler_(link, cupti_, launch_log_, gate_, idle_, settings.stall_period_exponent),
      replayer_(link, cupti_, launch_log_, gate_, settings),
      graph_calls_(cupti_, functions_, launch_log_, window_, sampler_, gate_),
      waiting_calls_(cupti_.calls_named(waits_for_the_gpu)),
      with_spans_(settings.spans) {}

void Agent::start(CUpti_SubscriberHandle subscriber) {
  const auto enable = [&](CUpti_CallbackDomain domain, const auto& ids) {
    for (const auto id : ids)
      cupti_.check(cupti_.enable_callback(1, subscriber, domain, id), "follow the driver's calls");
  };
  enable(CUPTI_CB_DOMAIN_RESOURCE, resource_events);
  // An older CUPTI refuses this, and then fails in silence.
  cupti_.enable_callback(1, subscriber, state_domain, fatal_error_id);
  enable(CUPTI_CB_DOMAIN_DRIVER_API, launching_calls);
  enable(CUPTI_CB_DOMAIN_DRIVER_API, loading_calls);
  enable(CUPTI_CB_DOMAIN_DRIVER_API, context_ending_calls);
  enable(CUPTI_CB_DOMAIN_DRIVER_API, profiler_calls);
  for (const auto& [id, name] : graph_calls_.names()) enable(CUPTI_CB_DOMAIN_DRIVER_API, std::array{id});
  cupti_.check(cupti_.enable_activity(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL), "time kernels");
  for (const auto& [id, name] : waiting_calls_) enable(CUPTI_CB_DOMAIN_DRIVER_API, std::array{id});
  if (with_spans_) {
    enable(CUPTI_CB_DOMAIN_DRIVER_API, own_copying_calls);
    for (const auto kind : {CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2})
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
      finished_ = true;
      ship_the_rest();
      link_.send(wire::WindowClosed());
      return false;
    }
    functions_.ship_counters({});
    cupti_.flush_activity(0);
    sampler_.ship();
    launch_log_.ship_ranges(false);
  } catch (const std::exception& error) {
    link_.send(wire::Trouble{"agent-error", error.what()});
  }
  return true;
}

void Agent::finish() {
  sampler_.stop(patience_for_samples);
  heartbeat_.stop();
  if (!finished_.exchange(true)) ship_the_rest();
}

void Agent::ship_the_rest() {
  functions_.ship_counters(patience_at_the_end);
  cupti_.flush_activity(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  launch_log_.ship_ranges(true);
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
  if (id == CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING) {
    // Another module may get its addresses.
    sampler_.ship();
    modules_.unloading(*module);
  }
  if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING) {
    sampler_.forget(data.context);
    modules_.destroying(data.context);
  }
}

void Agent::on_driver_call(CUpti_CallbackId id, const CUpti_CallbackData& call) {
  const bool entering = call.callbackSite == CUPTI_API_ENTER;
  // The driver is still starting when the agent does, and cannot be asked then.
  if (!devices_described_ && !devices_described_.exchange(true)) describe_devices();
  if (!entering && !succeeded(call)) note_gpu_error(*static_cast<const CUresult*>(call.functionReturnValue));
  if (const std::optional<LaunchCall> launch = read_launch(id, call.functionParams)) {
    entering ? enter_launch(*launch, call) : exit_launch(*launch, call);
  } else if (const auto graph_call = graph_calls_.names().find(id); graph_call != graph_calls_.names().end()) {
    graph_calls_.on_call(graph_call->second, call, is_measuring());
  } else if (finished_ || is_among(id, own_copying_calls)) {
    return;
  } else if (waiting_calls_.contains(id)) {
    if (entering) return;
    functions_.load_postponed_twins();
    sampler_.stop_if_sated();
    heartbeat_.on_program_waited();
  } else if (is_among(id, profiler_calls)) {
    window_.set_profiling(id == CUPTI_DRIVER_TRACE_CBID_cuProfilerStart);
  } else if (is_among(id, context_ending_calls)) {
    if (entering) before_context_ends();
  } else if (entering) {
    ModuleWatch::begin_call();
  } else if (succeeded(call) && ModuleWatch::call_loaded_module()) {
    exit_loading_call(id, call.functionParams);
  }
}

// The arguments of a call and of its per-thread form are laid out alike, and so are the first of the plain and the
// cooperative launch.
std::optional<Agent::LaunchCall> Agent::read_launch(CUpti_CallbackId id, const void* arguments) {
  if (!is_among(id, launching_calls)) return std::nullopt;
  LaunchCall launch{};
  if (id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx || id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz) {
    auto& call = arguments_as<cuLaunchKernelEx_params>(arguments);
    if (call.config != nullptr)
      launch = {&call.f, shape_of(*call.config), call.config->hStream, is_cooperative(*call.config)};
  } else {
    auto& call = arguments_as<cuLaunchCooperativeKernel_params>(arguments);
    launch = {&call.f, shape_of(call), call.hStream,
              id == CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel ||
                  id == CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel_ptsz};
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
  // A CUkernel runs in its stream's context, which need not be the current one.
  CUcontext context = context_of_live_stream(launch.stream, call.context);
  std::shared_ptr<Function> function =
      context != nullptr ? functions_.find(context, *launch.function, call.symbolName) : nullptr;
  if (!function) return;
  Handling handling{.context = context};
  handling.in_window = window_.admits_now(function->seen_by_window, function->known.chosen);
  CUfunction twin = nullptr;
  const bool is_of_interest = handling.in_window && function->known.chosen;
  handling.sampled = sampler_.before_launch(context, is_of_interest ? &function->sampled_launches : nullptr);
  if (is_of_interest) {
    twin = choose_twin(function, launch);
    handling.replayed = replayer_.begin(*function, launch.cooperative);
  }
  if (!handling.replayed) gate_.enter();
  handling.probed = twin != nullptr || handling.replayed;

  const uint32_t id = function->id;
  *call.correlationData =
      handling.probed ? reinterpret_cast<uint64_t>(new OpenLaunch{std::move(function), handling}) : untouched_launch;
  if (twin != nullptr) *launch.function = twin;
  launch_log_.announce(call.correlationId, id, handling);
}

// Null if the launch is to be untouched. Otherwise `function` becomes the one whose twin that is. If both are due,
// the counts have the next launch.
CUfunction Agent::choose_twin(std::shared_ptr<Function>& function, const LaunchCall& launch) {
  const std::array is_due = {function->for_timelines && functions_.is_due(*function->for_timelines, launch.shape),
                             functions_.is_due(*function, launch.shape)};
  for (size_t index = 0; index < is_due.size(); ++index) {
    if (!is_due.at(index)) continue;
    std::shared_ptr<Function> candidate = index == 0 ? function->for_timelines : function;
    CUfunction twin = functions_.twin_of(candidate, true);
    if (twin == nullptr || !functions_.begin_probed_launch(*candidate, launch.shape, launch.stream)) continue;
    function = std::move(candidate);
    return twin;
  }
  return nullptr;
}

void Agent::exit_launch(const LaunchCall& launch, const CUpti_CallbackData& call) {
  if (*call.correlationData == ignored_launch) return;
  if (!succeeded(call)) launch_log_.withdraw(call.correlationId);
  if (*call.correlationData == untouched_launch) return gate_.leave();
  // NOLINTNEXTLINE(performance-no-int-to-ptr): CUPTI carries only a number from the entry to the exit.
  const std::unique_ptr<OpenLaunch> open(reinterpret_cast<OpenLaunch*>(*call.correlationData));
  if (open->handling.replayed) return replayer_.end(*open->function, launch.shape);
  gate_.leave();
  const Twin::Totals launched = succeeded(call) ? Twin::Totals{1, launch.shape.threads()} : Twin::Totals();
  functions_.end_probed_launch(*open->function, launched, launch.stream);
}

void Agent::note_gpu_error(CUresult result) {
  if (!finished_ && is_among(result, gpu_errors) && !has_gpu_error_.exchange(true))
    link_.send(wire::Trouble{"gpu-error", "the program got an error from the GPU: " + describe(result)});
}

void Agent::before_context_ends() {
  functions_.ship_counters(patience_at_the_end);
  sampler_.stop(patience_for_samples);
  replayer_.release();
}

void Agent::on_own_call(CUpti_CallbackId id, const CUpti_CallbackData& call) {
  if (call.callbackSite == CUPTI_API_ENTER && is_among(id, own_copying_calls))
    launch_log_.ignore_copy(call.correlationId);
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
