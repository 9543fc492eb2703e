// The OpenCL calls that the layer watches. Each passes on what the program gave, and gives back what the driver said.
#include <dlfcn.h>

#include <cstring>
#include <span>

#include "collect/agent/opencl/layer.h"

namespace warpsight::layer {
namespace {

// No exception may reach the program.
void observe(const auto& action) noexcept {
  Layer* layer = nullptr;
  try {
    layer = Layer::get();
    if (layer != nullptr) action(*layer);
  } catch (const std::exception&) {
    // What was not noted may have been an argument.
    if (layer != nullptr) layer->misses_arguments = true;
  }
}

wire::Blob copy_of(const void* data, size_t size) {
  const auto* bytes = static_cast<const uint8_t*>(data);
  return bytes == nullptr ? wire::Blob() : wire::Blob(bytes, bytes + size);
}

template <class T>
std::vector<T> list_of(cl_uint count, const T* values) {
  return values == nullptr ? std::vector<T>() : std::vector<T>(values, values + count);
}

cl_int answer(const void* value, size_t size, size_t room, void* into, size_t* size_given) {
  if (into != nullptr && room < size) return CL_INVALID_VALUE;
  if (into != nullptr && size != 0) std::memcpy(into, value, size);
  if (size_given != nullptr) *size_given = size;
  return CL_SUCCESS;
}

// Queues. Each gets profiling, which stays hidden from a program that did not ask for it.

cl_command_queue note_queue(cl_command_queue handle, Queue queue) {
  observe([&](Layer& layer) {
    queue.number = layer.next_number();
    if (handle != nullptr) layer.queues.add(handle, std::move(queue));
  });
  return handle;
}

cl_command_queue create_queue(cl_context context, cl_device_id device, cl_command_queue_properties flags,
                              cl_int* status) {
  cl_command_queue timed = driver.clCreateCommandQueue(context, device, flags | CL_QUEUE_PROFILING_ENABLE, status);
  if (timed != nullptr) return note_queue(timed, {(flags & CL_QUEUE_PROFILING_ENABLE) == 0});
  return note_queue(driver.clCreateCommandQueue(context, device, flags, status), {});
}

using CreateQueue = decltype(driver.clCreateCommandQueueWithProperties);

cl_command_queue create_queue_by(CreateQueue create, cl_context context, cl_device_id device,
                                 const cl_queue_properties* given, cl_int* status) {
  cl_command_queue handle = nullptr;
  Queue queue;
  observe([&](Layer& /*layer*/) {
    std::vector<cl_queue_properties> changed = {CL_QUEUE_PROPERTIES, 0};
    for (const cl_queue_properties* next = given; next != nullptr && *next != 0; next += 2) {
      queue.properties.insert(queue.properties.end(), next, next + 2);
      if (*next == CL_QUEUE_PROPERTIES) changed[1] = next[1];
      if (*next != CL_QUEUE_PROPERTIES) changed.insert(changed.end(), next, next + 2);
    }
    if (given != nullptr) queue.properties.push_back(0);
    if ((changed[1] & (CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_ON_DEVICE)) != 0) return;
    changed[1] |= CL_QUEUE_PROFILING_ENABLE;
    changed.push_back(0);
    handle = create(context, device, changed.data(), status);
  });
  queue.hides_times = handle != nullptr;
  return note_queue(handle != nullptr ? handle : create(context, device, given, status), std::move(queue));
}

cl_command_queue create_queue_with_properties(cl_context context, cl_device_id device, const cl_queue_properties* given,
                                              cl_int* status) {
  return create_queue_by(driver.clCreateCommandQueueWithProperties, context, device, given, status);
}

cl_command_queue create_queue_by_extension(cl_context context, cl_device_id device, const cl_queue_properties* given,
                                           cl_int* status) {
  return create_queue_by(
      reinterpret_cast<CreateQueue>(extension_function(device, "clCreateCommandQueueWithPropertiesKHR")), context,
      device, given, status);
}

std::shared_ptr<Queue> if_it_hides_times(cl_command_queue handle) {
  std::shared_ptr<Queue> queue;
  observe([&](Layer& layer) { queue = layer.queues.find(handle); });
  return queue && queue->hides_times ? queue : nullptr;
}

cl_int get_queue_info(cl_command_queue handle, cl_command_queue_info name, size_t room, void* into, size_t* size) {
  const std::shared_ptr<Queue> queue = if_it_hides_times(handle);
  if (queue && name == CL_QUEUE_PROPERTIES_ARRAY)
    return answer(queue->properties.data(), std::span(queue->properties).size_bytes(), room, into, size);
  const cl_int status = driver.clGetCommandQueueInfo(handle, name, room, into, size);
  if (queue && name == CL_QUEUE_PROPERTIES && status == CL_SUCCESS && into != nullptr)
    *static_cast<cl_command_queue_properties*>(into) &= ~cl_command_queue_properties{CL_QUEUE_PROFILING_ENABLE};
  return status;
}

cl_int get_event_times(cl_event event, cl_profiling_info name, size_t room, void* into, size_t* size) {
  if (if_it_hides_times(query<cl_command_queue>(driver.clGetEventInfo, event, CL_EVENT_COMMAND_QUEUE)))
    return CL_PROFILING_INFO_NOT_AVAILABLE;
  return driver.clGetEventProfilingInfo(event, name, room, into, size);
}

// Programs.

cl_program create_from_source(cl_context context, cl_uint count, const char** texts, const size_t* lengths,
                              cl_int* status) {
  cl_program handle = driver.clCreateProgramWithSource(context, count, texts, lengths, status);
  observe([&](Layer& layer) {
    if (handle == nullptr) return;
    Program program{Program::Form::source};
    for (cl_uint index = 0; index < count; ++index) {
      const size_t length =
          strnlen(texts[index], lengths != nullptr && lengths[index] != 0 ? lengths[index] : ~size_t{0} / 2);
      program.code.insert(program.code.end(), texts[index], texts[index] + length);
    }
    layer.programs.add(handle, std::move(program));
  });
  return handle;
}

cl_program note_il(cl_program handle, const void* code, size_t size) {
  observe([&](Layer& layer) {
    if (handle != nullptr) layer.programs.add(handle, {Program::Form::il, copy_of(code, size)});
  });
  return handle;
}

cl_program create_from_il(cl_context context, const void* code, size_t size, cl_int* status) {
  return note_il(driver.clCreateProgramWithIL(context, code, size, status), code, size);
}

// The function of that name on the platform of `context`.
template <class Function>
Function extension_of(cl_context context, const char* name) {
  void* found = nullptr;
  observe([&](Layer& /*layer*/) {
    const auto devices = query_list<cl_device_id>(driver.clGetContextInfo, context, CL_CONTEXT_DEVICES);
    if (!devices.empty()) found = extension_function(devices.front(), name);
  });
  return reinterpret_cast<Function>(found);
}

cl_program create_from_il_by_extension(cl_context context, const void* code, size_t size, cl_int* status) {
  const auto create = extension_of<decltype(&create_from_il)>(context, "clCreateProgramWithILKHR");
  return create == nullptr ? create_from_il(context, code, size, status)
                           : note_il(create(context, code, size, status), code, size);
}

cl_program create_from_binary(cl_context context, cl_uint count, const cl_device_id* devices, const size_t* sizes,
                              const unsigned char** binaries, cl_int* each_status, cl_int* status) {
  cl_program handle = driver.clCreateProgramWithBinary(context, count, devices, sizes, binaries, each_status, status);
  observe([&](Layer& layer) {
    if (handle == nullptr) return;
    Program program;
    program.build->hash = std::hash<std::string_view>()({reinterpret_cast<const char*>(binaries[0]), sizes[0]});
    layer.programs.add(handle, std::move(program));
  });
  return handle;
}

cl_int set_constant(cl_program handle, cl_uint id, size_t size, const void* value) {
  const cl_int status = driver.clSetProgramSpecializationConstant(handle, id, size, value);
  observe([&](Layer& layer) {
    if (const auto program = layer.programs.find(handle); program && status == CL_SUCCESS)
      program->constants[id] = copy_of(value, size);
  });
  return status;
}

using Notify = void(CL_CALLBACK*)(cl_program, void*);

// A call that the driver turns down, as it does while there are kernels, leaves the earlier build in place.
cl_int compile_by(cl_program handle, const auto& note, const auto& call) {
  std::shared_ptr<Program> program;
  std::shared_ptr<Build> earlier;
  observe([&](Layer& layer) {
    program = layer.programs.find(handle);
    if (program) earlier = program->build;
    note(layer);
  });
  const cl_int status = call();
  if (program && status != CL_SUCCESS) program->build = earlier;
  return status;
}

cl_int build_program(cl_program handle, cl_uint count, const cl_device_id* devices, const char* options, Notify notify,
                     void* data) {
  return compile_by(
      handle, [&](Layer& layer) { layer.compile(handle, list_of(count, devices), options, {}); },
      [&] { return driver.clBuildProgram(handle, count, devices, options, notify, data); });
}

cl_int compile_program(cl_program handle, cl_uint count, const cl_device_id* devices, const char* options,
                       cl_uint header_count, const cl_program* header_programs, const char** names, Notify notify,
                       void* data) {
  const auto note = [&](Layer& layer) {
    std::vector<wire::OpenClHeader> headers;
    for (cl_uint index = 0; header_programs != nullptr && names != nullptr && index < header_count; ++index) {
      if (const auto header = layer.programs.find(header_programs[index]); header && names[index] != nullptr)
        headers.push_back({names[index], {header->code.begin(), header->code.end()}});
    }
    layer.compile(handle, list_of(count, devices), options, headers);
  };
  return compile_by(handle, note, [&] {
    return driver.clCompileProgram(handle, count, devices, options, header_count, header_programs, names, notify, data);
  });
}

cl_program link_programs(cl_context context, cl_uint count, const cl_device_id* devices, const char* options,
                         cl_uint part_count, const cl_program* parts, Notify notify, void* data, cl_int* status) {
  cl_program handle = driver.clLinkProgram(context, count, devices, options, part_count, parts, notify, data, status);
  observe([&](Layer& layer) {
    if (handle == nullptr) return;
    Program linked;
    Build& build = *linked.build;
    build.is_linked = true;
    build.link_options = options == nullptr ? "" : options;
    bool is_whole = true;
    for (cl_program one : list_of(part_count, parts)) {
      const std::shared_ptr<Program> part = layer.programs.find(one);
      is_whole &= part && !part->build->units.empty();
      if (!part) continue;
      build.units.insert(build.units.end(), part->build->units.begin(), part->build->units.end());
      build.hash = build.hash * 31 + part->build->hash;
    }
    if (!is_whole) build.units.clear();
    layer.programs.add(handle, std::move(linked));
  });
  return handle;
}

// Kernels.

void note_kernel(cl_program program_handle, cl_kernel handle) {
  observe([&](Layer& layer) {
    if (handle == nullptr) return;
    const std::shared_ptr<Program> program = layer.programs.find(program_handle);
    layer.kernels.add(handle, {query_text(driver.clGetKernelInfo, handle, CL_KERNEL_FUNCTION_NAME),
                               program ? program->build : std::make_shared<Build>()});
  });
}

cl_kernel create_one_kernel(cl_program program, const char* name, cl_int* status) {
  cl_kernel handle = driver.clCreateKernel(program, name, status);
  note_kernel(program, handle);
  return handle;
}

cl_int create_all_kernels(cl_program program, cl_uint room, cl_kernel* handles, cl_uint* count) {
  cl_uint made = 0;
  const cl_int status = driver.clCreateKernelsInProgram(program, room, handles, count != nullptr ? count : &made);
  if (status != CL_SUCCESS || handles == nullptr) return status;
  for (cl_kernel handle : std::span(handles, count != nullptr ? *count : made)) note_kernel(program, handle);
  return status;
}

cl_kernel clone_kernel(cl_kernel original, cl_int* status) {
  cl_kernel handle = driver.clCloneKernel(original, status);
  observe([&](Layer& layer) {
    if (const auto kernel = layer.kernels.find(original); kernel && handle != nullptr)
      layer.kernels.add(handle, *kernel);
  });
  return handle;
}

cl_int change_kernel(cl_int status, cl_kernel handle, const auto& change) {
  observe([&](Layer& layer) {
    if (const auto kernel = layer.kernels.find(handle); kernel && status == CL_SUCCESS) change(*kernel);
  });
  return status;
}

cl_int set_value(cl_kernel handle, cl_uint index, size_t size, const void* value) {
  return change_kernel(driver.clSetKernelArg(handle, index, size, value), handle, [&](Kernel& kernel) {
    kernel.arguments[index] = {value != nullptr ? Argument::Form::value : Argument::Form::size_only, size,
                               copy_of(value, size)};
  });
}

cl_int set_svm_pointer(cl_kernel handle, cl_uint index, const void* pointer) {
  return change_kernel(driver.clSetKernelArgSVMPointer(handle, index, pointer), handle, [&](Kernel& kernel) {
    kernel.arguments[index] = {Argument::Form::svm_pointer, 0, {}, pointer};
  });
}

cl_int set_usm_pointer(cl_kernel handle, cl_uint index, const void* pointer) {
  auto* context = query<cl_context>(driver.clGetKernelInfo, handle, CL_KERNEL_CONTEXT);
  const auto set = extension_of<decltype(&set_svm_pointer)>(context, "clSetKernelArgMemPointerINTEL");
  return change_kernel(set == nullptr ? CL_INVALID_KERNEL : set(handle, index, pointer), handle, [&](Kernel& kernel) {
    kernel.arguments[index] = {Argument::Form::usm_pointer, 0, {}, pointer};
  });
}

cl_int set_setting(cl_kernel handle, cl_kernel_exec_info name, size_t size, const void* value) {
  return change_kernel(driver.clSetKernelExecInfo(handle, name, size, value), handle,
                       [&](Kernel& kernel) { kernel.settings[name] = copy_of(value, size); });
}

// Launches.

cl_int enqueue_range(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t* offset,
                     const size_t* global, const size_t* local, cl_uint waits, const cl_event* wait_list,
                     cl_event* event) {
  const Call call{queue, kernel, dimensions, offset, global, local, waits, wait_list};
  std::optional<cl_int> status;
  observe([&](Layer& layer) { status = layer.launch(call, event); });
  return status ? *status : call.enqueue(event);
}

cl_int enqueue_task(cl_command_queue queue, cl_kernel kernel, cl_uint waits, const cl_event* wait_list,
                    cl_event* event) {
  const size_t one = 1;
  return enqueue_range(queue, kernel, 1, nullptr, &one, &one, waits, wait_list, event);
}

// For the calls with which programs wait for their kernels.
template <auto call, class... Arguments>
cl_int wait_through(Arguments... arguments) {
  const cl_int status = (driver.*call)(arguments...);
  observe([](Layer& layer) { layer.after_waiting(); });
  return status;
}

template <class... Rest>
cl_int read_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, Rest... rest) {
  return blocks != CL_FALSE ? wait_through<&cl_icd_dispatch::clEnqueueReadBuffer>(queue, buffer, blocks, rest...)
                            : driver.clEnqueueReadBuffer(queue, buffer, blocks, rest...);
}

// The events that the layer still holds would keep the context alive.
cl_int release_context(cl_context context) {
  observe([](Layer& layer) { layer.collect(); });
  return driver.clReleaseContext(context);
}

// Before the driver's call, after which the handle may be another object's.
template <auto call, auto registry, int change, class Handle>
cl_int count_reference(Handle handle) {
  observe([&](Layer& layer) { (layer.*registry).count_reference(handle, change); });
  return (driver.*call)(handle);
}

// Functions that the program gets by name do not pass through the loader.
void* watched(const char* name, void* function) {
  if (function == nullptr) return nullptr;
  const std::string_view asked = name;
  if (asked == "clCreateProgramWithILKHR") return reinterpret_cast<void*>(create_from_il_by_extension);
  if (asked == "clCreateCommandQueueWithPropertiesKHR") return reinterpret_cast<void*>(create_queue_by_extension);
  if (asked == "clSetKernelArgMemPointerINTEL") return reinterpret_cast<void*>(set_usm_pointer);
  if (asked == "clSetProgramSpecializationConstant") return reinterpret_cast<void*>(set_constant);
  if (asked.starts_with("clSetKernel")) observe([](Layer& layer) { layer.misses_arguments = true; });
  return function;
}

cl_icd_dispatch make_table() {
  using Table = cl_icd_dispatch;
  Table table = driver;
  table.clCreateCommandQueue = create_queue;
  table.clCreateCommandQueueWithProperties = create_queue_with_properties;
  table.clGetCommandQueueInfo = get_queue_info;
  table.clGetEventProfilingInfo = get_event_times;
  table.clCreateProgramWithSource = create_from_source;
  table.clCreateProgramWithIL = create_from_il;
  table.clCreateProgramWithBinary = create_from_binary;
  table.clSetProgramSpecializationConstant = set_constant;
  table.clBuildProgram = build_program;
  table.clCompileProgram = compile_program;
  table.clLinkProgram = link_programs;
  table.clCreateKernel = create_one_kernel;
  table.clCreateKernelsInProgram = create_all_kernels;
  table.clCloneKernel = clone_kernel;
  table.clSetKernelArg = set_value;
  table.clSetKernelArgSVMPointer = set_svm_pointer;
  table.clSetKernelExecInfo = set_setting;
  table.clEnqueueNDRangeKernel = enqueue_range;
  table.clEnqueueTask = enqueue_task;
  table.clFinish = wait_through<&Table::clFinish>;
  table.clWaitForEvents = wait_through<&Table::clWaitForEvents>;
  table.clEnqueueReadBuffer = read_buffer;
  table.clReleaseContext = release_context;
  table.clRetainProgram = count_reference<&Table::clRetainProgram, &Layer::programs, 1>;
  table.clReleaseProgram = count_reference<&Table::clReleaseProgram, &Layer::programs, -1>;
  table.clRetainKernel = count_reference<&Table::clRetainKernel, &Layer::kernels, 1>;
  table.clReleaseKernel = count_reference<&Table::clReleaseKernel, &Layer::kernels, -1>;
  table.clRetainCommandQueue = count_reference<&Table::clRetainCommandQueue, &Layer::queues, 1>;
  table.clReleaseCommandQueue = count_reference<&Table::clReleaseCommandQueue, &Layer::queues, -1>;
  table.clGetExtensionFunctionAddress = [](const char* name) {
    return watched(name, driver.clGetExtensionFunctionAddress(name));
  };
  table.clGetExtensionFunctionAddressForPlatform = [](cl_platform_id platform, const char* name) {
    return watched(name, driver.clGetExtensionFunctionAddressForPlatform(platform, name));
  };
  return table;
}

// The layer calls through the loader until the process ends, also if the program unloads it.
void pin_loader() { dlopen(loader_path().c_str(), RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE); }

}  // namespace
}  // namespace warpsight::layer

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name): the loader's names
extern "C" cl_int clGetLayerInfo(cl_layer_info name, size_t room, void* into, size_t* size) {
  constexpr cl_layer_api_version version = CL_LAYER_API_VERSION_100;
  return name == CL_LAYER_API_VERSION ? warpsight::layer::answer(&version, sizeof version, room, into, size)
                                      : CL_INVALID_VALUE;
}

extern "C" cl_int clInitLayer(cl_uint entries, const cl_icd_dispatch* below, cl_uint* own_entries,
                              const cl_icd_dispatch** own) {
  using namespace warpsight::layer;
  static cl_icd_dispatch table{};
  // A second loader in the process, or this layer named twice, is left without it.
  if (table.clFinish != nullptr) return CL_INVALID_OPERATION;
  *own_entries = std::min<size_t>(entries, sizeof table / sizeof(void*));
  std::memcpy(&driver, below, *own_entries * sizeof(void*));
  table = std::getenv(warpsight::wire::socket_variable) != nullptr ? make_table() : driver;
  pin_loader();
  *own = &table;
  return CL_SUCCESS;
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
