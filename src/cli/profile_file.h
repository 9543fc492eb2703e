// Where `warpsight profile` puts its result.
#pragma once

#include "base/files.h"
#include "profile/profile.h"

namespace warpsight::cli {

class ProfileFile {
 public:
  // `pattern` is the value of -o, or empty. Throws at once if the profile could not be written there, or would
  // replace something that is not a profile.
  explicit ProfileFile(const std::string& pattern);

  // Returns the name that it got.
  Path save(const profile::Profile& profile) const;

 private:
  static Path numbered(size_t number);

  std::optional<Path> chosen_;
};

}  // namespace warpsight::cli
