#include "base/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <random>
#include <system_error>

#include "base/pipes.h"
#include "base/subprocess.h"

namespace warpsight {
namespace {

constexpr mode_t ordinary_file_mode = 0666;

void write_all(const Descriptor& file, Bytes bytes, const Path& name) {
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(::write(file.number(), bytes.data(), bytes.size()));
    if (written < 0) throw Error("cannot write {}: {}", name.string(), system_error_text());
    bytes = bytes.subspan(written);
  }
}

void write_in_place(const Path& path, Bytes bytes) {
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, ordinary_file_mode));
  if (file.number() < 0) throw Error("cannot write {}: {}", path.string(), system_error_text());
  write_all(file, bytes, path);
}

// Gives its size too.
std::pair<Descriptor, size_t> open_to_read(const Path& path) {
  // O_NONBLOCK, so that a named pipe is refused below and not waited for.
  Descriptor file(open(path_to_read(path).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (file.number() < 0 || fstat(file.number(), &status) != 0) {
    throw Error("cannot read {}: {}", path.string(), system_error_text());
  }
  if (S_ISDIR(status.st_mode)) throw Error("{} is a folder, not a file", path.string());
  if (!S_ISREG(status.st_mode)) throw Error("{} is not a regular file", path.string());
  if (status.st_size == 0) throw Error("{} is empty", path.string());
  return {std::move(file), status.st_size};
}

Path make_private_folder(const Path& parent) {
  std::string name = std::filesystem::absolute(parent) / "warpsight-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) {
    throw Error("cannot make a temporary folder in {}: {}", parent.string(), system_error_text());
  }
  return name;
}

}  // namespace

std::string system_error_text() { return std::generic_category().message(errno); }

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

MappedFile::MappedFile(const Path& path) {
  const auto [file, size] = open_to_read(path);
  const void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.number(), 0);
  if (start == MAP_FAILED) throw Error("cannot read {}: {}", path.string(), system_error_text());
  bytes_ = {static_cast<const uint8_t*>(start), size};
}

MappedFile::~MappedFile() { munmap(const_cast<uint8_t*>(bytes_.data()), bytes_.size()); }

void MappedFile::release(Bytes part) const {
  const size_t into_page = (part.data() - bytes_.data()) % getpagesize();
  madvise(const_cast<uint8_t*>(part.data() - into_page), part.size() + into_page, MADV_DONTNEED);
}

Buffer read_file(const Path& path) {
  const auto [file, size] = open_to_read(path);
  Buffer bytes(size);
  for (size_t done = 0; done < size;) {
    const ssize_t got = TEMP_FAILURE_RETRY(read(file.number(), &bytes[done], size - done));
    if (got <= 0) throw Error("cannot read {}: {}", path.string(), got < 0 ? system_error_text() : "it has shrunk");
    done += got;
  }
  return bytes;
}

PendingFile::PendingFile(const Path& destination) : destination_(destination) {
  std::error_code missing;
  // Writing through a symbolic link keeps the link.
  if (Path target = std::filesystem::canonical(destination, missing); !missing) destination_ = std::move(target);
  if (std::filesystem::is_directory(destination_, missing)) {
    throw Error("cannot write {}: it is a folder", destination.string());
  }
  std::random_device random;
  temporary_ = destination_.parent_path() / fmt::format(".warpsight-{:08x}{:08x}.tmp", random(), random());
  descriptor_ = Descriptor(open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, ordinary_file_mode));
  if (descriptor_.number() < 0) throw Error("cannot write {}: {}", destination.string(), system_error_text());
  if (struct stat old{}; stat(destination_.c_str(), &old) == 0) fchmod(descriptor_.number(), old.st_mode);
}

PendingFile::~PendingFile() { unlink(temporary_.c_str()); }

void PendingFile::write(Bytes bytes) { write_all(descriptor_, bytes, destination_); }

void PendingFile::sync() const {
  if (fsync(descriptor_.number()) != 0) throw Error("cannot write {}: {}", destination_.string(), system_error_text());
}

void PendingFile::commit() {
  sync();
  if (rename(temporary_.c_str(), destination_.c_str()) != 0) {
    throw Error("cannot write {}: {}", destination_.string(), system_error_text());
  }
}

bool PendingFile::commit_as_new(const Path& name) {
  sync();
  // Creating the name claims it against other processes, on file systems without hard links too.
  const Descriptor claim(open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, ordinary_file_mode));
  if (claim.number() < 0 && errno == EEXIST) return false;
  if (claim.number() < 0) throw Error("cannot write {}: {}", name.string(), system_error_text());
  destination_ = name;
  commit();
  return true;
}

void write_file(const Path& path, Bytes bytes) {
  // A device or a pipe, such as /dev/stdout, must be written to and not replaced.
  if (std::error_code missing; std::filesystem::is_other(path, missing)) return write_in_place(path, bytes);
  PendingFile file(path);
  file.write(bytes);
  file.commit();
}

Remover::Remover(Path path)
    : path_(std::move(path)), companion_(Companion::on_death(R"(command -p rm -rf -- "$1")", path_)) {}

Remover::~Remover() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

Path temporary_parent(size_t longest) {
  constexpr uintmax_t enough_room = 16 << 20;
  for (const Path& folder : {Path(environment_variable("TMPDIR")), Path("/tmp"), Path("/dev/shm")}) {
    std::error_code unusable;
    Path parent = std::filesystem::absolute(folder, unusable);
    if (!unusable && parent.native().size() <= longest && access((parent / ".").c_str(), W_OK | X_OK) == 0 &&
        std::filesystem::space(parent, unusable).available >= enough_room)
      return parent;
  }
  return "/tmp";
}

TemporaryFolder::TemporaryFolder(const Path& parent) : remover_(make_private_folder(parent)) {}

Path TemporaryFolder::add_file(const std::string& name, Bytes bytes) const {
  Path path = remover_.path() / name;
  write_in_place(path, bytes);
  return path;
}

}  // namespace warpsight
