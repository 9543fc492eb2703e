#include "cli/profile_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/text.h"
#include "profile/ranks.h"
#include "profile/store.h"
#include "record/ranks.h"

namespace warpsight::cli {
namespace {

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::string expand(std::string_view pattern, uint32_t rank, pid_t process) {
  std::string name;
  for (size_t at = 0; at < pattern.size(); ++at) {
    const std::string_view pair = pattern.substr(at, 2);
    std::string value = pair == "%%" ? "%" : "";
    if (pair == "%r") value = std::to_string(rank);
    if (pair == "%h") value = host_name();
    if (pair == "%p") value = std::to_string(process);
    name += value.empty() ? pair.substr(0, 1) : value;
    at += value.empty() ? 0 : 1;
  }
  return name;
}

// A mistyped -o must not cost the user their program or its data.
void refuse_other_files(const Path& path) {
  std::error_code missing;
  if (!std::filesystem::exists(path, missing) || std::filesystem::is_directory(path, missing)) return;
  if (!std::filesystem::is_regular_file(path) ||
      (!std::filesystem::is_empty(path) && !profile::is_profile(MappedFile(path).bytes()))) {
    throw Error("{} exists and is not a profile, so it will not be replaced; give -o another name", path.string());
  }
}

// Returns where, or nothing if there was no room there either.
std::optional<Path> save_among_temporary_files(const profile::Profile& profile) {
  constexpr std::string_view extension = ".wsp";
  std::string name = temporary_parent() / fmt::format("warpsight-XXXXXX{}", extension);
  if (Descriptor(mkstemps(name.data(), extension.size())).number() < 0) return std::nullopt;
  try {
    profile::write_profile(profile, name);
    return name;
  } catch (const Error&) {
    unlink(name.c_str());
    return std::nullopt;
  }
}

}  // namespace

// The first rank creates a file, and each later one adds a byte to it.
NameClaim::NameClaim(const Path& name, const std::string& job)
    : path_(name.parent_path() /
            fmt::format(".warpsight-{}.claim", content_hash(as_bytes(job + name.filename().string())))) {
  const Descriptor created(open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
  is_first_ = created.number() >= 0 || errno != EEXIST;
  if (created.number() >= 0) remover_.emplace(path_);
  if (is_first_) return;
  const Descriptor first(open(path_.c_str(), O_WRONLY | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  // If this fails the first keeps the name, which loses nothing.
  [[maybe_unused]] const ssize_t written = ::write(first.number(), "+", 1);
}

// NFS shows another machine's changes when a file is opened.
bool NameClaim::is_shared() const {
  const Descriptor file(open(path_.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  return !is_first_ || lseek(file.number(), 0, SEEK_END) > 0;
}

ProfileFile::ProfileFile(const std::string& pattern, pid_t process) {
  if (!pattern.empty()) refuse_other_files(chosen_.emplace(expand(pattern, place_ ? place_->rank : 0, process)));
  const PendingFile trial(chosen_.value_or(numbered(1)));
  if (chosen_ && place_ && place_->ranks != 1 && expand(pattern, 0, process) == expand(pattern, 1, process))
    claim_.emplace(*chosen_, record::job_in());
}

Path ProfileFile::numbered(size_t number) const {
  return place_ ? fmt::format("warpsight.{}.{}.wsp", number, place_->rank) : fmt::format("warpsight.{}.wsp", number);
}

// The ranks of a job come to the same number, also after a job with fewer ranks.
size_t ProfileFile::first_free_number(const std::string& job) const {
  std::map<uint64_t, bool> is_other_jobs;
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator(place_ ? "." : "", unreadable)) {
    const std::string name = entry.path().filename();
    const std::vector<std::string_view> parts = split(name, '.');
    if (parts.size() != 4 || parts[0] != "warpsight" || parts[3] != "wsp") continue;
    const std::optional<uint64_t> number = leading_number(parts[1]);
    if (!number || is_other_jobs.contains(*number)) continue;
    const auto other = profile::Membership::of(entry.path());
    if (!other.ranks.empty()) is_other_jobs[*number] = other.job != job;
  }
  size_t number = 1;
  while (is_other_jobs[number] || std::filesystem::exists(std::filesystem::symlink_status(numbered(number)))) ++number;
  return number;
}

// A name that only one rank was given stays as it is, since a script may have put the rank into it.
void ProfileFile::keep_off_other_ranks(const profile::Profile& profile) {
  const auto own = profile::Membership::of(profile);
  if (own.ranks.empty() && !claim_) return;
  if (!claim_) claim_.emplace(*chosen_, own.job);
  was_renamed_ = claim_->is_shared() || own.goes_with(profile::Membership::of(*chosen_));
  if (!was_renamed_) return;
  const uint32_t rank = place_ && (place_->ranks != 1 || own.ranks.empty()) ? place_->rank : *own.ranks.begin();
  chosen_->replace_extension(fmt::format(".{}{}", rank, chosen_->extension().string()));
}

void ProfileFile::write(const profile::Profile& profile) {
  if (chosen_ && !saved_at_) keep_off_other_ranks(profile);
  size_t number = chosen_ ? 0 : first_free_number(profile.run ? profile.run->job : "");
  const Path name = chosen_.value_or(numbered(number));
  PendingFile file(name);
  const Remover if_killed(file.temporary_path());
  try {
    profile::write_profile(profile, file.temporary_path());
  } catch (const Error& error) {
    throw Error("cannot write {}: {}", name.string(), error.what());
  }
  if (chosen_) {
    refuse_other_files(name);
    return file.commit();
  }
  while (!file.commit_as_new(numbered(number))) ++number;
  chosen_ = numbered(number);
}

Path ProfileFile::save(const profile::Profile& profile) {
  try {
    write(profile);
  } catch (const Error& error) {
    const std::optional<Path> elsewhere = save_among_temporary_files(profile);
    if (!elsewhere) throw;
    throw Error("{}; the profile is in {} instead", error.what(), elsewhere->string());
  }
  std::error_code missing;
  saved_at_ = std::filesystem::last_write_time(*chosen_, missing);
  claim_.reset();
  return *chosen_;
}

bool ProfileFile::is_still_there() const {
  std::error_code missing;
  return saved_at_ == std::filesystem::last_write_time(*chosen_, missing);
}

}  // namespace warpsight::cli
