#include "collect/agent/opencl/layer.h"

#include <pthread.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "collect/wire/launcher.h"

namespace warpsight::layer {
namespace {

uint32_t narrowed(uint64_t value) { return std::min<uint64_t>(value, ~uint32_t{0}); }

std::string working_folder() {
  std::error_code vanished;
  return std::filesystem::current_path(vanished);
}

uint32_t dynamic_local_bytes(cl_kernel handle, const Kernel& kernel, const Function& function, cl_device_id device) {
  const auto has_no_value = [](const auto& entry) { return entry.second.form == Argument::Form::size_only; };
  if (std::ranges::none_of(kernel.arguments, has_no_value)) return 0;
  const auto bytes = query<cl_ulong>(driver.clGetKernelWorkGroupInfo, handle, device, CL_KERNEL_LOCAL_MEM_SIZE);
  return narrowed(bytes - std::min<cl_ulong>(bytes, function.local_bytes));
}

}  // namespace

Layer::Layer(std::unique_ptr<agent::Link> link, wire::Settings settings)
    : link_(std::move(link)),
      settings_(std::move(settings)),
      window_(settings_.window, agent::Ranges::get()),
      journal_(*link_, settings_.launches_apart) {}

Layer* Layer::get() {
  [[maybe_unused]] static const bool started = (start(), true);
  return the_layer;
}

void Layer::stop_at_exit() {
  std::atexit([] {
    if (Layer* layer = the_layer) layer->stop();
  });
}

void Layer::start() {
  const char* socket = std::getenv(wire::socket_variable);
  if (socket == nullptr) return;
  auto link = std::make_unique<agent::Link>(socket);
  std::optional<wire::Settings> settings = link->ask<wire::Settings>(wire::Hello{});
  if (!settings) return;
  const std::optional<wire::Place> place = wire::place_in();
  link->send(
      wire::Started{.process = static_cast<uint32_t>(getpid()), .rank = place ? place->rank : wire::Started::no_rank});
  the_layer = new Layer(std::move(link), std::move(*settings));
  stop_at_exit();
  pthread_atfork(nullptr, nullptr, [] {
    if (Layer* layer = the_layer.exchange(nullptr)) layer->link_->abandon();
  });
}

// The last round is this thread's too: the one that exits has lost its thread-local objects, which a driver may use.
void Layer::send_regularly() {
  for (bool is_last = false; !is_last;) {
    std::unique_lock lock(mutex_);
    is_last = wake_.wait_for(lock, std::chrono::seconds(1), [&] { return stopping_; });
    lock.unlock();
    try {
      const bool has_closed = window_.has_closed(wire::monotonic_ns());
      journal_.send(is_last);
      if (has_closed && journal_.is_idle()) {
        link_->send(wire::Goodbye{});
        link_->send(wire::WindowClosed{});
      }
    } catch (const std::exception&) {
      // Out of memory: the next round may do better.
    }
  }
}

// A worker that Python forked ends with _exit as soon as it has its results, and often before the first regular round.
void Layer::after_waiting() {
  constexpr uint64_t pause_ns = 10'000'000;
  constexpr uint64_t burst = 1000;
  const uint64_t now_ns = wire::monotonic_ns();
  const uint64_t paid_until_ns = std::max(early_sends_paid_until_ns_.load(), now_ns);
  if (paid_until_ns > now_ns + burst * pause_ns) return journal_.collect();
  early_sends_paid_until_ns_ = paid_until_ns + pause_ns;
  journal_.send();
}

void Layer::stop() try {
  {
    const std::lock_guard lock(mutex_);
    if (std::exchange(stopping_, true)) return;
  }
  wake_.notify_all();
  if (sender_.joinable()) sender_.join();
  link_->send(wire::Goodbye{});
} catch (const std::exception&) {
  // The recorder will say that the process was cut short.
}

void Layer::compile(cl_program handle, std::vector<cl_device_id> devices, const char* options,
                    const std::vector<wire::OpenClHeader>& headers) {
  const std::shared_ptr<Program> program = programs.find(handle);
  if (!program || program->form == Program::Form::other) return;
  Unit unit{{}, options == nullptr ? "" : options, program->form == Program::Form::il};
  const auto build = program->build = std::make_shared<Build>();
  build->why_no_code = "its program's code did not reach warpsight";
  build->hash = std::hash<std::string>()(std::string(program->code.begin(), program->code.end()) + unit.options);
  if (devices.empty()) devices = query_list<cl_device_id>(driver.clGetProgramInfo, handle, CL_PROGRAM_DEVICES);
  std::vector<wire::OpenClConstant> constants;
  for (const auto& [id, value] : program->constants) constants.push_back({id, value});
  for (cl_device_id device : devices) {
    const uint32_t number = unit.numbers[device] = next_number();
    if (!link_->ask<wire::OpenClUnitRead>(wire::OpenClUnit{number, unit.is_il, program->code, unit.options,
                                                           working_folder(), headers, describe_device(device),
                                                           constants}))
      return;
  }
  build->units.push_back(std::move(unit));
}

uint32_t Layer::announce(cl_device_id device) {
  const std::lock_guard lock(mutex_);
  const auto [entry, is_new] = devices_.try_emplace(device, devices_.size());
  if (!is_new) return entry->second;
  const auto& ask = driver.clGetDeviceInfo;
  std::string name = query_text(ask, device, CL_DEVICE_NAME);
  name.erase(name.find_last_not_of(' ') + 1);
  link_->send(wire::Device{entry->second, name, 0, query<cl_uint>(ask, device, CL_DEVICE_MAX_COMPUTE_UNITS),
                           query<cl_ulong>(ask, device, CL_DEVICE_GLOBAL_MEM_SIZE),
                           query<cl_uint>(ask, device, CL_DEVICE_MAX_CLOCK_FREQUENCY) * 1000});
  return entry->second;
}

void Layer::announce(Function& function, cl_kernel handle, const Kernel& kernel, cl_device_id device) {
  const Build& build = *kernel.build;
  wire::OpenClKernel message{next_number(),     kernel.name, {},
                             build.why_no_code, build.hash,  sub_group_size(handle, device)};
  for (const Unit& unit : build.units) {
    if (unit.numbers.contains(device)) message.units.push_back(unit.numbers.at(device));
  }
  if (message.units.size() != build.units.size()) message.units.clear();
  // The program's own kernel object would count its arguments in local memory too.
  const auto fresh = hold(driver.clCreateKernel(query<cl_program>(driver.clGetKernelInfo, handle, CL_KERNEL_PROGRAM),
                                                kernel.name.c_str(), nullptr),
                          driver.clReleaseKernel);
  message.local_bytes = function.local_bytes = narrowed(
      query<cl_ulong>(driver.clGetKernelWorkGroupInfo, fresh ? fresh.get() : handle, device, CL_KERNEL_LOCAL_MEM_SIZE));
  message.private_bytes =
      narrowed(query<cl_ulong>(driver.clGetKernelWorkGroupInfo, handle, device, CL_KERNEL_PRIVATE_MEM_SIZE));
  function.number = message.function;
  const auto known = link_->ask<wire::FunctionKnown>(std::move(message)).value_or(wire::FunctionKnown());
  std::tie(function.is_chosen, function.is_wanted) = std::pair(known.chosen, known.wanted);
}

std::shared_ptr<Function> Layer::function_of(cl_kernel handle, const Kernel& kernel, cl_device_id device) {
  std::unique_lock lock(kernel.build->mutex);
  std::shared_ptr<Function>& entry = kernel.build->functions[{device, kernel.name}];
  const std::shared_ptr<Function> function = entry ? entry : entry = std::make_shared<Function>();
  lock.unlock();
  std::call_once(function->announced, [&] { announce(*function, handle, kernel, device); });
  return function;
}

std::shared_ptr<const Twin> Layer::twin_if_due(Function& function, const Build& build, const wire::Launch& launch,
                                               const Call& call, cl_device_id device) {
  const std::lock_guard lock(function.mutex);
  const Shape shape{launch.grid, launch.block, launch.dynamic_shared_bytes};
  if (!function.is_wanted || (settings_.probing != wire::Probing::always && !function.schedule.is_due(shape)))
    return nullptr;
  if (function.twin) return function.twin;
  function.is_wanted = false;
  if (waited_ns_ / 1'000'000 >= settings_.wait_budget_ms)
    throw std::runtime_error("the time for making twins was spent; --every-launch and --rerun wait for every twin");
  const uint64_t start_ns = wire::monotonic_ns();
  wire::OpenClTwinRequest request{function.number,     build.is_linked, build.link_options,
                                  identity_of(device), loader_path(),   working_folder()};
  for (char** variable = environ; variable != nullptr && *variable != nullptr; ++variable)
    request.environment.emplace_back(*variable);
  auto plan = link_->ask<wire::OpenClTwin>(std::move(request), 2 * wire::opencl_build_seconds * 1000);
  waited_ns_ += wire::monotonic_ns() - start_ns;
  if (!plan || plan->binary.empty()) return nullptr;
  function.twin = std::make_shared<Twin>(load_twin(
      std::move(*plan), query<cl_context>(driver.clGetCommandQueueInfo, call.queue, CL_QUEUE_CONTEXT), device));
  function.is_wanted = true;
  return function.twin;
}

std::optional<cl_int> Layer::launch(const Call& call, cl_event* event) {
  const std::shared_ptr<Kernel> kernel = kernels.find(call.kernel);
  const std::shared_ptr<Queue> queue = queues.find(call.queue);
  if (!kernel || !queue || call.global == nullptr || call.dimensions < 1 || call.dimensions > 3 || !link_->is_open())
    return std::nullopt;
  auto* device = query<cl_device_id>(driver.clGetCommandQueueInfo, call.queue, CL_QUEUE_DEVICE);
  const Sizes sizes(call, device);
  if (sizes.items() == 0) return std::nullopt;
  // Exit handlers run in reverse, so one that is added now comes before all of the driver's.
  std::call_once(first_launch_, [&] {
    stop_at_exit();
    // Signals are for the program's own threads.
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const std::shared_ptr<void> restore(nullptr, [&](void*) { pthread_sigmask(SIG_SETMASK, &before, nullptr); });
    sender_ = std::thread([this] { send_regularly(); });
  });
  const std::shared_ptr<Function> function = function_of(call.kernel, *kernel, device);
  if (!window_.admits(function->seen, function->is_chosen, wire::monotonic_ns())) return std::nullopt;

  Pending pending{{function->number, announce(device)}, queue->number, sizes.items()};
  for (size_t axis = 0; axis < 3; ++axis) {
    pending.launch.grid.at(axis) = narrowed(sizes.groups(axis));
    pending.launch.block.at(axis) = narrowed(sizes.local.at(axis));
  }
  pending.launch.dynamic_shared_bytes = dynamic_local_bytes(call.kernel, *kernel, *function, device);
  if (!sizes.local_is_known && !said_size_is_unknown_.exchange(true))
    link_->send(wire::Remark{"unknown-work-group", "where the driver chose the work-group size, it is shown as 1"});
  cl_event done = nullptr;
  std::string trouble;
  try {
    if (auto twin = twin_if_due(*function, *kernel->build, pending.launch, call, device)) {
      if (misses_arguments)
        throw std::runtime_error("the program uses an extension for arguments that warpsight does not know");
      pending.called_ns = wire::time_of_day_ns();
      pending.table = launch_twin(twin, *kernel, call, sizes, device, done);
    }
  } catch (const std::exception& error) {
    trouble = error.what();
  }
  if (!pending.table) {
    pending.called_ns = wire::time_of_day_ns();
    if (const cl_int status = call.enqueue(&done); status != CL_SUCCESS) return status;
  }
  if (event != nullptr) driver.clRetainEvent(*event = done);
  // The kernel is on its way, so nothing may now send the caller to launch it again.
  try {
    if (pending.table || !trouble.empty()) {
      const std::lock_guard lock(function->mutex);
      function->schedule.probed({pending.launch.grid, pending.launch.block, pending.launch.dynamic_shared_bytes});
    }
    if (!trouble.empty()) link_->send(wire::NotProbed{function->number, trouble});
    pending.launch.probed = pending.table != nullptr;
    pending.event = hold(done, driver.clReleaseEvent);
    journal_.add(std::move(pending));
  } catch (const std::exception&) {
    // Out of memory: the launch goes unrecorded.
  }
  return CL_SUCCESS;
}

}  // namespace warpsight::layer
