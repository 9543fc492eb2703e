// The profiles of a parallel job's ranks, as one.
#pragma once

#include "base/files.h"
#include "profile/profile.h"

namespace warpsight::profile {

// The code of the note that a launcher's other machines have profiles of their own.
inline constexpr const char* other_nodes_code = "other-nodes";

// Which part of which job a profile is.
struct Membership {
  std::string job;
  std::set<uint32_t> ranks;

  static Membership of(const Profile& profile);
  // Reads nothing else. There are no ranks if the file cannot be read.
  static Membership of(const Path& file);
  // Whether these are other ranks of the same job.
  bool goes_with(const Membership& other) const;
};

// Takes one file at a time, so that it holds little more than the result.
class RankMerger {
 public:
  static constexpr size_t most_spans = 1'000'000;
  static constexpr size_t most_warps = 8'000'000;

  // The room for spans is shared evenly among so many `files`.
  explicit RankMerger(size_t files) : spans_per_file_(most_spans / files) {}

  // That it is not another rank of the same job is an Error, which names the file.
  void add(Profile profile, const std::string& file);
  // After at least one.
  Profile finish();

 private:
  // The medians of the ranks, each with its number of launches: for untouched launches, and for probed ones.
  using Medians = std::array<std::vector<std::pair<uint64_t, uint64_t>>, 2>;
  struct Merged {
    Kernel kernel;
    Medians medians;
    std::map<Shape, Medians> medians_by_shape;
    bool sums_all_classes = false;
  };

  void require_same_job(const Profile& profile, const std::string& file);
  void add_kernel(Kernel kernel);
  void add_timeline(Profile& profile);

  size_t spans_per_file_;
  Profile all_;
  std::map<uint32_t, std::string> files_;  // by rank
  std::map<std::string, Merged> kernels_;  // by id
  std::map<std::string, uint32_t> names_;  // of spans
  std::map<Caller, uint32_t> callers_;
  std::set<uint32_t> processes_;
  size_t warps_ = 0;
};

}  // namespace warpsight::profile
