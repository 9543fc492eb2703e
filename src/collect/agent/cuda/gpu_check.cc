// A small program that warpsight runs to learn what this machine can do, so that its own process never holds the
// GPU. It prints its answer, or why it failed and exits with 1.
//
//   driver             the CUDA version that the driver supports
//   devices            a line for each GPU: its architecture's number, then its name
//   launch             runs a kernel many times, and checks its results
//   echo FILE          runs the wire::EchoRequests in the file, and prints a wire::Echo for each launch
//   counters CUPTI... [-- METRIC...]
//                      asks for access to the hardware counters; prints nothing unless a metric is unknown
#include <fcntl.h>
#include <algorithm>

#include <cstdio>

#include "collect/agent/cuda/metrics.h"
#include "collect/agent/cuda/silent_launch.h"
#include "collect/wire/socket.h"

namespace warpsight::agent {
namespace {

// Each thread adds the numbers up to its own, so the lanes of a warp leave the loop one by one.
constexpr const char* kernel = R"(
.version 7.0
.target sm_75
.address_size 64
.visible .global .align 4 .u32 total;
.visible .entry sum_to_own_number() {
  .reg .pred %more;
  .reg .u32 %left;
  mov.u32 %left, %tid.x;
again:
  red.global.add.u32 [total], %left;
  setp.gt.u32 %more, %left, 0;
  sub.u32 %left, %left, 1;
  @%more bra again;
  ret;
}
)";

CUcontext first_context() {
  CUcontext context = nullptr;
  check(Driver::get().retain_primary_context(&context, 0), "use the first GPU");
  return context;
}

void launch() {
  constexpr unsigned threads = 100;
  constexpr unsigned launches = 64;
  const Driver& driver = Driver::get();
  const ContextScope scope(first_context());
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  CUdeviceptr total = 0;
  check(driver.load_module(&module, kernel), "load a kernel");
  check(driver.module_function(&function, module, "sum_to_own_number"), "load a kernel");
  check(driver.module_variable(&total, nullptr, module, "total"), "load a kernel");
  for (unsigned count = 0; count < launches; ++count) {
    check(driver.launch(function, 1, 1, 1, threads, 1, 1, 0, nullptr, nullptr, nullptr), "launch a kernel");
  }
  unsigned result = 0;
  check(driver.copy_to_host(&result, total, sizeof result, nullptr), "run a kernel");
  check(driver.wait_for_stream(nullptr), "run a kernel");
  if (result != launches * (threads - 1) * threads * (threads + 1) / 6)
    throw std::runtime_error("a kernel gave a wrong result");
}

void ask_for_counters(const std::vector<std::string>& arguments) {
  const auto divider = std::ranges::find(arguments, "--");
  const std::vector<std::string> libraries(arguments.begin(), divider);
  const Cupti cupti = Cupti::load(libraries, libraries.size() != 1);
  CUcontext context = first_context();
  const ContextScope scope(context);
  try {
    MetricReader reader(cupti, context, std::array{std::string("gpu__time_duration.sum")},
                        {divider == arguments.end() ? divider : divider + 1, arguments.end()});
    // Only this shows whether another program holds them.
    reader.begin();
    reader.end();
    reader.release();
  } catch (const BadMetric& error) {
    std::printf("%s\n", error.what());
  }
}

// For a program that ended abruptly. These echoes need none of its memory.
void echo(wire::EchoRequest& request) {
  const Driver& driver = Driver::get();
  const std::vector<wire::Device> devices = list_devices();
  const auto device = std::ranges::find(devices, request.device_name, &wire::Device::name);
  if (device == devices.end()) throw std::runtime_error("the program's GPU is not to be found");
  CUcontext context = nullptr;
  check(driver.retain_primary_context(&context, static_cast<int>(device->ordinal)), "use the program's GPU");
  const ContextScope scope(context);
  CUmodule module = nullptr;
  CUfunction twin = nullptr;
  CUdeviceptr counters = 0;
  size_t bytes = 0;
  check(driver.load_module(&module, request.image.data()), "load a twin");
  check(driver.module_function(&twin, module, request.name.c_str()), "load a twin");
  check(driver.module_variable(&counters, &bytes, module, request.counter_symbol.c_str()), "load a twin");
  for (wire::SeriesSeen& launch : request.launches) {
    check(driver.fill(counters, 0, bytes / sizeof(uint32_t), nullptr), "clear a twin's counters");
    launch_silently(twin, launch.shape, launch.cluster, launch.arguments, nullptr);
    wire::Message answer = wire::Echo{
        launch.shape,
        launch.series,
        0,
        true,
        {launch.function, 1, launch.shape.threads(), read_memory(counters, bytes, nullptr), launch.arguments}};
    const wire::Blob encoded = wire::encode(answer);
    std::fwrite(encoded.data(), 1, encoded.size(), stdout);
  }
}

void echo_all(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  while (std::optional<wire::Message> request = wire::receive_message(file))
    echo(std::get<wire::EchoRequest>(*request));
}

void run(const std::string& task, const std::vector<std::string>& arguments) {
  if (task == "driver") {
    int version = 0;
    check(Driver::get().get_version(&version), "ask the driver");
    std::printf("%d.%d\n", version / 1000, version % 1000 / 10);
    return;
  }
  check(Driver::get().init(0), "start the driver");
  if (task == "launch") return launch();
  if (task == "echo") return echo_all(arguments.at(0));
  if (task == "counters") return ask_for_counters(arguments);
  for (const wire::Device& device : list_devices()) std::printf("%u %s\n", device.sm, device.name.c_str());
}

}  // namespace
}  // namespace warpsight::agent

int main(int count, char** arguments) {
  try {
    if (count < 2) throw std::runtime_error("warpsight runs this program; try 'warpsight doctor'");
    warpsight::agent::run(arguments[1], {arguments + 2, arguments + count});
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
