#include "cli/profile_file.h"

#include <fcntl.h>
#include <fmt/ranges.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/text.h"
#include "collect/session/ranks.h"
#include "profile/ranks.h"
#include "profile/store.h"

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

// "run.3.wsp" or "run-3.wsp" for "run.wsp".
Path with_number(Path name, char separator, uint64_t number) {
  return name.replace_filename(
      fmt::format("{}{}{}{}", name.stem().string(), separator, number, name.extension().string()));
}

// What tells a process from its siblings, under a launcher that is not known: its variables that look like a rank's or
// a task's number. Where the user says that there are ranks, any difference in how it was started will do.
std::string seat_of(const profile::Run& run, bool is_rank) {
  std::set<std::string_view> telling;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    const std::string_view name = variable.substr(0, variable.find('='));
    const auto ends_so = [&](std::string_view end) { return name.ends_with(end); };
    constexpr std::array endings = {"TASK_ID",   "TASKID",  "PROC_ID", "PROCID", "PROCESS_ID",
                                    "WORKER_ID", "NODE_ID", "NODENUM", "INDEX",  "_SEQ"};
    if (is_rank || contains(name, "RANK") || std::ranges::any_of(endings, ends_so)) telling.insert(variable);
  }
  const std::string whereabouts = is_rank ? fmt::format("{} {}", host_name(), run.command) : "";
  return telling.empty() && !is_rank ? "" : content_hash(as_bytes(fmt::format("{} {}", telling, whereabouts)));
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

// NFS shows another machine's changes when a file is opened. A link that leads nowhere still takes its name.
std::optional<FileIdentity> FileIdentity::of(const Path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  struct stat status{};
  if (fstat(file.number(), &status) != 0 && lstat(path.c_str(), &status) != 0) return std::nullopt;
  return FileIdentity{status.st_ino, status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec, status.st_size};
}

ProfileFile::ProfileFile(const std::string& pattern, pid_t process) {
  if (!pattern.empty()) refuse_other_files(chosen_.emplace(expand(pattern, place_ ? place_->rank : 0, process)));
  const PendingFile trial(chosen_.value_or(numbered(1)));
  if (!chosen_) return;
  const bool has_rank = expand(pattern, 0, 0) != expand(pattern, 1, 0);
  asks_for_unknown_rank_ = has_rank && !place_;
  if (place_ && place_->ranks != 1 && !has_rank) claim_.emplace(*chosen_, session::job_in());
  // A file with this process's number in its name is another's, as in containers, where numbers repeat.
  if (expand(pattern, 0, 0) == expand(pattern, 0, 1)) note_earlier_files();
}

// Under the chosen name, and under those that keep_off_other_ranks() can make of it.
void ProfileFile::note_earlier_files() {
  const auto note = [&](const Path& name) { replaceable_[name] = FileIdentity::of(name); };
  note(*chosen_);
  if (place_ && place_->ranks != 1) return note(with_number(*chosen_, '.', place_->rank));
  const std::string start = chosen_->stem().string() + ".";
  std::error_code unreadable;
  for (const auto& entry :
       std::filesystem::directory_iterator(std::filesystem::absolute(*chosen_).parent_path(), unreadable)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(start)) continue;
    if (const auto rank = leading_number(name.substr(start.size()))) note(with_number(*chosen_, '.', *rank));
  }
}

bool ProfileFile::commit_as_chosen(PendingFile& file, const profile::Profile& profile) const {
  const std::optional<FileIdentity> found = FileIdentity::of(*chosen_);
  if (!found) return file.commit_as_new(*chosen_);
  const auto earlier = replaceable_.find(*chosen_);
  if (earlier == replaceable_.end() || earlier->second != found) return false;
  const auto own = profile::Membership::of(profile);
  const auto other = profile::Membership::of(*chosen_);
  if (own.ranks.empty() && other.ranks.empty() && !own.job.empty() && !other.job.empty() && own.job != other.job)
    return false;
  // Of all that found this file, one gets the claim. One that gets it afterwards finds another file.
  const Path claim =
      file.temporary_path().parent_path() / fmt::format(".warpsight-{:x}-{:x}.claim", found->inode, found->modified_ns);
  if (Descriptor(open(claim.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR)).number() < 0)
    return false;
  const Remover release(claim);
  if (FileIdentity::of(*chosen_) != found) return false;
  file.commit();
  return true;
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
  if (!claim_->is_shared() && !own.goes_with(profile::Membership::of(*chosen_))) return;
  why_renamed_ = ", with its rank in the name since other ranks were given the same";
  const uint32_t rank = place_ && (place_->ranks != 1 || own.ranks.empty()) ? place_->rank : *own.ranks.begin();
  chosen_ = with_number(*chosen_, '.', rank);
}

void ProfileFile::write(const profile::Profile& profile) {
  if (chosen_ && !is_saved_) keep_off_other_ranks(profile);
  size_t number = chosen_ ? 0 : first_free_number(profile.run ? profile.run->job : "");
  const Path name = chosen_.value_or(numbered(number));
  PendingFile file(name);
  const Remover if_killed(file.temporary_path());
  try {
    profile::write_profile(profile, file.temporary_path());
  } catch (const Error& error) {
    throw Error("cannot write {}: {}", name.string(), error.what());
  }
  const std::optional<FileIdentity> written = FileIdentity::of(file.temporary_path());
  if (!chosen_) {
    while (!file.commit_as_new(numbered(number))) ++number;
    chosen_ = numbered(number);
  } else if (refuse_other_files(name); !commit_as_chosen(file, profile)) {
    for (number = 2; !file.commit_as_new(with_number(name, '-', number));) ++number;
    chosen_ = with_number(name, '-', number);
    why_renamed_ = fmt::format(", since {} is another run's", name.string());
  }
  replaceable_[*chosen_] = written;
}

void ProfileFile::sign(profile::Profile& profile) const {
  if (profile.run && profile::Membership::of(profile).ranks.empty())
    profile.run->job = seat_of(*profile.run, asks_for_unknown_rank_);
}

Path ProfileFile::save(const profile::Profile& profile) {
  try {
    write(profile);
  } catch (const Error& error) {
    const std::optional<Path> elsewhere = save_among_temporary_files(profile);
    if (!elsewhere) throw;
    throw Error("{}; the profile is in {} instead", error.what(), elsewhere->string());
  }
  is_saved_ = true;
  claim_.reset();
  return *chosen_;
}

bool ProfileFile::is_still_there() const { return replaceable_.at(*chosen_) == FileIdentity::of(*chosen_); }

}  // namespace warpsight::cli
