// The disk cache. It only saves time: an entry that cannot be read or written is a miss, never an error.
#pragma once

#include <optional>
#include <string>

#include "base/files.h"

namespace warpsight {

class Cache {
 public:
  // An empty `folder` turns the cache off.
  explicit Cache(Path folder = default_folder()) : folder_(std::move(folder)) {}
  static Path default_folder();

  std::optional<Buffer> get(std::string_view key) const;
  void put(std::string_view key, Bytes value) const;

 private:
  Path entry_path(std::string_view key) const;

  Path folder_;
};

}  // namespace warpsight
