// Where `warpsight profile` puts its result. The ranks of a job may share the folder, on a file system without locks
// and with processes of one number, so all that they rely on is that only one of them can create a name.
#pragma once

#include <unistd.h>

#include "base/files.h"
#include "profile/profile.h"
#include "wire/launcher.h"

namespace warpsight::cli {

// Tells the ranks of one job that they were given the same name for their files.
class NameClaim {
 public:
  NameClaim(const Path& name, const std::string& job);

  bool is_shared() const;

 private:
  Path path_;
  bool is_first_ = false;
  std::optional<Remover> remover_;
};

class ProfileFile {
 public:
  // `pattern` is the value of -o, or empty; `process` is for %p. Throws at once if the profile could not be written
  // there, or would replace something that is not a profile.
  explicit ProfileFile(const std::string& pattern, pid_t process = getpid());

  // Returns the name that it got, which a second call keeps. Where it cannot be written, the Error says where it was
  // put instead.
  Path save(const profile::Profile& profile);
  // After `save`: whether nothing has moved or replaced the file.
  bool is_still_there() const;
  // After `save`: whether the name was changed, because other ranks were given it too.
  bool was_renamed() const { return was_renamed_; }

 private:
  Path numbered(size_t number) const;
  size_t first_free_number(const std::string& job) const;
  void keep_off_other_ranks(const profile::Profile& profile);
  void write(const profile::Profile& profile);

  std::optional<wire::Place> place_ = wire::place_in();
  std::optional<Path> chosen_;
  std::optional<NameClaim> claim_;
  std::optional<std::filesystem::file_time_type> saved_at_;
  bool was_renamed_ = false;
};

}  // namespace warpsight::cli
