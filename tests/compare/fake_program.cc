// fake_program CUBIN KERNEL:NANOSECONDS:LAUNCHES[:BLOCK]...
// Stands in for a CUDA program and its agent: tells warpsight of launches that took just so long. FAKE_GPU names the
// GPU.
#include <map>

#include "base/files.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "collect/wire/socket.h"

namespace warpsight {
namespace {

void pretend(const Path& cubin, const std::vector<std::string_view>& batches) {
  const Descriptor socket(wire::connect_to(environment_variable(wire::socket_variable)));
  const auto send = [&](wire::Message message) {
    if (!wire::send_message(socket.number(), std::move(message))) throw Error("warpsight is not listening");
  };
  send(wire::Hello{});
  wire::receive_message(socket.number());
  const std::string gpu = environment_variable("FAKE_GPU");
  send(wire::Device{.name = gpu.empty() ? "Fake GPU" : gpu, .sm = 90, .multiprocessors = 132});
  send(wire::ModuleLoaded{.module = 1, .cubin = read_file(cubin)});

  std::map<std::string_view, uint32_t> functions;
  uint64_t now_ns = 1;
  for (const std::string_view batch : batches) {
    const std::vector<std::string_view> fields = split(batch, ':');
    const auto number = [&](size_t index) { return static_cast<uint32_t>(leading_number(fields.at(index)).value()); };
    const auto [function, is_new] = functions.try_emplace(fields[0], functions.size() + 1);
    if (is_new) {
      send(wire::FunctionSeen{.function = function->second, .name = std::string(fields[0])});
      wire::receive_message(socket.number());
    }
    wire::Launches launches;
    for (uint32_t launch = 0; launch < number(2); ++launch, now_ns += number(1)) {
      launches.launches.push_back({.function = function->second,
                                   .start_ns = now_ns,
                                   .end_ns = now_ns + number(1),
                                   .grid = {1024, 1, 1},
                                   .block = {fields.size() > 3 ? number(3) : 256, 1, 1}});
    }
    send(std::move(launches));
  }
  send(wire::Goodbye{});
}

}  // namespace
}  // namespace warpsight

int main(int count, char** arguments) {
  try {
    warpsight::pretend(arguments[1], {arguments + 2, arguments + count});
    std::puts("the program's own output");
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
