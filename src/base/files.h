// Reading users' files with clear errors, and writing so that a failure never leaves half a file.
#pragma once

#include <filesystem>
#include <string>

#include "base/bytes.h"
#include "base/companion.h"

namespace warpsight {

using Path = std::filesystem::path;

// The text of `errno`.
std::string system_error_text();

// An owned file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();
  int number() const { return number_; }

 private:
  int number_;
};

// A whole file, mapped read-only. A missing or empty file, or a folder, is an Error that names it.
class MappedFile {
 public:
  explicit MappedFile(const Path& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  Bytes bytes() const { return bytes_; }
  // Gives back the memory behind a part that was read. It stays readable.
  void release(Bytes part) const;

 private:
  Bytes bytes_;
};

// With no mapping, which would be a crash if another machine replaced the file on a shared file system.
Buffer read_file(const Path& path);

// A file that is written under a temporary name beside its destination, and appears there whole or not at all.
class PendingFile {
 public:
  explicit PendingFile(const Path& destination);
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile();

  const Path& temporary_path() const { return temporary_; }
  void write(Bytes bytes);
  void commit();
  // Commits under another name in the same folder, unless that name is taken.
  bool commit_as_new(const Path& name);

 private:
  void sync() const;

  Path destination_;
  Path temporary_;
  Descriptor descriptor_;
};

void write_file(const Path& path, Bytes bytes);

// Removes a file or a folder when it is destroyed, and also if this process is killed first.
class Remover {
 public:
  explicit Remover(Path path);
  ~Remover();
  const Path& path() const { return path_; }

 private:
  Path path_;
  Companion companion_;
};

// TMPDIR or, if that is missing, full, read-only or longer than `longest`, /tmp or else /dev/shm.
Path temporary_parent(size_t longest = 1024);

// A folder that only this user can enter, removed with all that is in it.
class TemporaryFolder {
 public:
  explicit TemporaryFolder(const Path& parent = temporary_parent());

  const Path& path() const { return remover_.path(); }
  Path add_file(const std::string& name, Bytes bytes) const;

 private:
  Remover remover_;
};

}  // namespace warpsight
