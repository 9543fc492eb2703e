// replay_agent RECORDS [--cut-short | --ask-for-twins]
// Stands in for a CUDA program and its agent: sends warpsight the records of a run that was made on a GPU.
#include "base/compression.h"
#include "base/files.h"
#include "base/subprocess.h"
#include "collect/wire/socket.h"

namespace warpsight {
namespace {

void replay(const Path& path, std::string_view option) {
  const Buffer records = decompress_zstd(read_file(path));
  Descriptor socket;
  for (size_t at = 0; at < records.size();) {
    const auto size = read_at<uint32_t>(records, at);
    const wire::Message message = wire::decode(slice(records, at + sizeof size, size));
    at += sizeof size + size;
    const bool greets = std::holds_alternative<wire::Hello>(message);
    if (greets) socket = Descriptor(wire::connect_to(environment_variable(wire::socket_variable)));
    if (option == "--cut-short" && std::holds_alternative<wire::Goodbye>(message)) return;
    if (!wire::send_message(socket.number(), greets ? wire::Hello() : message))
      throw Error("warpsight is not listening");
    if (greets || std::holds_alternative<wire::FunctionSeen>(message) ||
        std::holds_alternative<wire::Refinement>(message))
      wire::receive_message(socket.number());
    if (const auto* seen = std::get_if<wire::FunctionSeen>(&message); seen != nullptr && option == "--ask-for-twins") {
      wire::send_message(socket.number(), wire::TwinRequest{seen->function, ~uint32_t{0}});
      wire::receive_message(socket.number());
    }
  }
}

}  // namespace
}  // namespace warpsight

int main(int count, char** arguments) {
  try {
    warpsight::replay(arguments[1], count > 2 ? arguments[2] : "");
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
