#include "base/pipes.h"

#include <fcntl.h>
#include <unistd.h>

#include <map>

#include "base/files.h"

namespace warpsight {
namespace {

constexpr uint64_t most_piped_gibibytes = 4;

struct KeptPipes {
  std::optional<TemporaryFolder> folder;
  std::map<Path, Path> copies;
};

KeptPipes& kept_pipes() {
  static KeptPipes kept;
  return kept;
}

}  // namespace

void keep_if_piped(const Path& input) {
  auto& [folder, copies] = kept_pipes();
  if (std::error_code missing; !std::filesystem::is_fifo(input, missing) || copies.contains(input)) return;
  const Descriptor pipe(open(input.c_str(), O_RDONLY | O_CLOEXEC));
  if (pipe.number() < 0) throw Error("cannot read {}: {}", input.string(), system_error_text());
  if (!folder) folder.emplace();
  const Path copy = folder->path() / fmt::format("pipe-{}", copies.size());
  PendingFile file(copy);
  Buffer chunk(1 << 20);
  for (uint64_t total = 0;;) {
    const ssize_t got = TEMP_FAILURE_RETRY(read(pipe.number(), chunk.data(), chunk.size()));
    if (got < 0) throw Error("cannot read {}: {}", input.string(), system_error_text());
    if (got == 0) break;
    total += got;
    if (total > most_piped_gibibytes << 30)
      throw Error("{} gives more than {} GiB, the limit for a pipe; name a file", input.string(), most_piped_gibibytes);
    file.write(Bytes(chunk).first(got));
  }
  file.commit();
  copies[input] = copy;
}

Path path_to_read(const Path& path) {
  const auto copy = kept_pipes().copies.find(path);
  return copy == kept_pipes().copies.end() ? path : copy->second;
}

}  // namespace warpsight
