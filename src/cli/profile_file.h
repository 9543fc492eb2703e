// Where `warpsight profile` puts its result. The ranks of a job may share the folder, on a file system without locks
// and with processes of one number, so all that they rely on is that only one of them can create a name.
//
// A profile replaces only the file that had its name when the run began, and only if that can be an earlier run of the
// same command. Whatever else has the name is another run's, of a launcher that may be unknown, and both are kept.
#pragma once

#include <unistd.h>

#include "base/files.h"
#include "collect/wire/launcher.h"
#include "profile/profile.h"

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

// Differs once a file has been replaced or written to.
struct FileIdentity {
  uint64_t inode = 0;
  int64_t modified_ns = 0;
  int64_t bytes = 0;

  // Nothing if there is no such file.
  static std::optional<FileIdentity> of(const Path& path);
  friend bool operator==(const FileIdentity&, const FileIdentity&) = default;
};

class ProfileFile {
 public:
  // `pattern` is the value of -o, or empty; `process` is for %p. Throws at once if the profile could not be written
  // there, or would replace something that is not a profile.
  explicit ProfileFile(const std::string& pattern, pid_t process = getpid());

  // Gives a profile without ranks a job, by which `save` tells a rerun from a sibling.
  void sign(profile::Profile& profile) const;
  // Returns the name that it got, which a second call keeps. Where it cannot be written, the Error says where it was
  // put instead.
  Path save(const profile::Profile& profile);
  // After `save`: whether nothing has moved or replaced the file.
  bool is_still_there() const;
  // After `save`: empty, or words to follow a name that is not the one asked for.
  const std::string& why_renamed() const { return why_renamed_; }

 private:
  Path numbered(size_t number) const;
  size_t first_free_number(const std::string& job) const;
  void note_earlier_files();
  bool commit_as_chosen(PendingFile& file, const profile::Profile& profile) const;
  void keep_off_other_ranks(const profile::Profile& profile);
  void write(const profile::Profile& profile);

  std::optional<wire::Place> place_ = wire::place_in();
  std::optional<Path> chosen_;
  std::optional<NameClaim> claim_;
  std::map<Path, std::optional<FileIdentity>> replaceable_;
  bool asks_for_unknown_rank_ = false;
  bool is_saved_ = false;
  std::string why_renamed_;
};

}  // namespace warpsight::cli
