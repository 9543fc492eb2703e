// An entry is the hash of its value, then the value as a zstd frame.
#include "base/cache.h"

#include "base/compression.h"
#include "base/hash.h"
#include "base/subprocess.h"

namespace warpsight {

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
    const MappedFile entry(entry_path(key));
    const Bytes checksum = slice(entry.bytes(), 0, content_hash({}).size());
    Buffer value = decompress_zstd(entry.bytes().subspan(checksum.size()));
    if (content_hash(value) != as_text(checksum)) return std::nullopt;
    return value;
  } catch (const Error&) {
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
    entry.write(as_bytes(content_hash(value)));
    entry.write(compress_zstd(value));
    // No sync: the checksum catches an entry that a crash cut short.
    std::filesystem::rename(entry.temporary_path(), path, ignored);
  } catch (const Error&) {
    // A read-only home or a full disk costs time only.
  }
}

}  // namespace warpsight
