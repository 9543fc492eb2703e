// An entry is a checksum of its key and value, then the value as a zstd frame. It is written under a random name and
// renamed, so processes on any number of machines can share the folder without a lock.
#include "base/cache.h"

#include "base/compression.h"
#include "base/hash.h"
#include "base/subprocess.h"

namespace warpsight {
namespace {

std::string checksum_of(std::string_view key, Bytes value) {
  return content_hash(as_bytes(content_hash(value).append(key)));
}

}  // namespace

Path Cache::default_folder() {
  if (Path chosen = environment_variable("WARPSIGHT_CACHE_DIR"); !chosen.empty()) return chosen;
  if (const Path caches = environment_variable("XDG_CACHE_HOME"); !caches.empty()) return caches / "warpsight";
  if (const Path home = environment_variable("HOME"); !home.empty()) return home / ".cache" / "warpsight";
  return {};
}

Path Cache::entry_path(std::string_view key) const {
  const std::string name = content_hash(as_bytes(key));
  return folder_ / name.substr(0, 2) / name.substr(2);
}

std::optional<Buffer> Cache::get(std::string_view key) const {
  if (folder_.empty()) return std::nullopt;
  try {
    const Buffer entry = read_file(entry_path(key));
    const Bytes checksum = slice(entry, 0, content_hash({}).size());
    Buffer value = decompress_zstd(Bytes(entry).subspan(checksum.size()));
    if (checksum_of(key, value) != as_text(checksum)) return std::nullopt;
    return value;
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

void Cache::put(std::string_view key, Bytes value) const {
  if (folder_.empty()) return;
  const Path path = entry_path(key);
  std::error_code ignored;
  std::filesystem::create_directories(path.parent_path(), ignored);
  try {
    PendingFile entry(path);
    entry.write(as_bytes(checksum_of(key, value)));
    entry.write(compress_zstd(value));
    // No sync: the checksum catches an entry that a crash cut short.
    std::filesystem::rename(entry.temporary_path(), path, ignored);
  } catch (const Error&) {
    // A read-only home or a full disk costs time only.
  }
}

}  // namespace warpsight
