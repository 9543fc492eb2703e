// Builds a twin with the driver of the user's program, and writes its binary. This is a program of its own, since a
// driver's compiler may abort on code that it did not expect, and the user's program must outlive that.
//
//   opencl_build JOB BINARY
#include <dlfcn.h>
#include <unistd.h>

#include <cstdio>
#include <fstream>
#include <iterator>

#include "collect/agent/opencl/driver.h"
#include "collect/wire/codec.h"
#include "collect/wire/opencl_job.h"

namespace warpsight::layer {
namespace {

// It finds the driver as the user's program did, but without any layer or agent.
void open_loader(const wire::OpenClTwinRequest& request) {
  for (const char* name : {"OPENCL_LAYERS", "CUDA_INJECTION64_PATH", wire::socket_variable}) unsetenv(name);
  [[maybe_unused]] const int may_be_gone = chdir(request.folder.c_str());
  void* loader = dlopen(request.loader.c_str(), RTLD_NOW);
  if (loader == nullptr) throw std::runtime_error(dlerror());
#define LOAD(name) driver.name = reinterpret_cast<decltype(driver.name)>(dlsym(loader, #name))
  LOAD(clGetPlatformIDs), LOAD(clGetDeviceIDs), LOAD(clGetDeviceInfo), LOAD(clCreateContext);
  LOAD(clCreateProgramWithIL), LOAD(clSetProgramSpecializationConstant), LOAD(clBuildProgram), LOAD(clCompileProgram);
  LOAD(clLinkProgram), LOAD(clGetProgramBuildInfo), LOAD(clGetProgramInfo), LOAD(clCreateKernel);
  LOAD(clGetKernelWorkGroupInfo), LOAD(clGetKernelSubGroupInfo);
#undef LOAD
}

cl_device_id find_device(const std::string& identity) {
  constexpr cl_uint most = 64;
  std::array<cl_platform_id, most> platforms{};
  driver.clGetPlatformIDs(most, platforms.data(), nullptr);
  for (cl_platform_id platform : platforms) {
    std::array<cl_device_id, most> devices{};
    if (platform != nullptr) driver.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, most, devices.data(), nullptr);
    for (cl_device_id device : devices) {
      if (device != nullptr && identity_of(device) == identity) return device;
    }
  }
  throw std::runtime_error("a second process does not find its device");
}

cl_program build(const wire::OpenClJob& job, cl_device_id device) {
  cl_int status = CL_SUCCESS;
  cl_context context = driver.clCreateContext(nullptr, 1, &device, nullptr, nullptr, &status);
  require(status, "let a second process use its device");
  std::vector<cl_program> parts;
  for (const auto& [module, options, constants] : job.parts) {
    cl_program part = parts.emplace_back(driver.clCreateProgramWithIL(context, module.data(), module.size(), &status));
    require(status, "read its twin");
    for (const auto& [id, value] : constants)
      require(driver.clSetProgramSpecializationConstant(part, id, value.size(), value.data()), "specialize its twin");
    require_built(job.request.is_linked ? driver.clCompileProgram(part, 1, &device, options.c_str(), 0, nullptr,
                                                                  nullptr, nullptr, nullptr)
                                        : driver.clBuildProgram(part, 1, &device, options.c_str(), nullptr, nullptr),
                  part, device);
  }
  if (!job.request.is_linked) return parts.at(0);
  cl_program linked = driver.clLinkProgram(context, 1, &device, job.request.link_options.c_str(), parts.size(),
                                           parts.data(), nullptr, nullptr, &status);
  require_built(status, linked, device);
  return linked;
}

void run(const char* job_path, const char* binary_path) {
  std::ifstream input(job_path, std::ios::binary);
  const wire::Blob bytes(std::istreambuf_iterator<char>(input), {});
  wire::OpenClJob job;
  wire::Decoder(bytes).get(job);
  open_loader(job.request);
  cl_device_id device = find_device(job.request.device);
  cl_program program = build(job, device);
  cl_int status = CL_SUCCESS;
  cl_kernel kernel = driver.clCreateKernel(program, job.kernel.c_str(), &status);
  require(status, "find its twin");
  if (const uint32_t width = sub_group_size(kernel, device); job.sub_group_size != 0 && width != job.sub_group_size)
    throw std::runtime_error("the driver gave its twin sub-groups of " + std::to_string(width) + ", not " +
                             std::to_string(job.sub_group_size));
  std::string binary(query<size_t>(driver.clGetProgramInfo, program, CL_PROGRAM_BINARY_SIZES), '\0');
  char* start = binary.data();
  require(driver.clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof start, static_cast<void*>(&start), nullptr),
          "give its twin's binary");
  if (!(std::ofstream(binary_path, std::ios::binary) << binary << std::flush))
    throw std::runtime_error("its twin could not be written to a temporary file");
}

}  // namespace
}  // namespace warpsight::layer

// The last line of stderr says why it failed.
int main(int count, char** arguments) {
  try {
    if (count == 3) warpsight::layer::run(arguments[1], arguments[2]);
    _exit(count == 3 ? EXIT_SUCCESS : EXIT_FAILURE);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "\n%s\n", error.what());
    _exit(EXIT_FAILURE);
  }
}
