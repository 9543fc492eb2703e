// The whole program's answer, and time by op, caller or range: for people, and as data.
#pragma once

#include "formats/json.h"
#include "formats/text/passage.h"
#include "formats/view.h"

namespace warpsight::formats {

// "60 steps of 7.4 ms, after 3.1 s of start-up. The GPU is idle for 88% of a step: it waits for launches."
// Empty for a program without steps that say more than the table of kernels does.
std::string program_headline(const profile::Profile& profile);
// Whether there is more to gain there than in the kernels.
bool program_comes_first(const profile::Profile& profile);
struct PartOfStep {
  std::string name;
  uint64_t ns = 0;
  double share = 0;
  bool is_idle = false;
};
// On average, without those that are next to nothing, and without warpsight's own.
std::vector<PartOfStep> parts_of_a_step(const profile::Phase& steady);
// What a step's time goes to, and the ranks' communication.
std::vector<Passage> program_tables(const profile::Program& program);
Json program_json(const profile::Program& program);

// The GPU's time for one op, one line of the user's or one nest of ranges.
struct TimeGroup {
  std::string name;           // the op, or the nest. For a line, the op that has most of its time
  binary::SourceFrame frame;  // for an op, the line that has most of its time
  uint64_t launches = 0;      // copies too
  uint64_t total_ns = 0;
  const profile::Kernel* kernel = nullptr;  // that has most of it; null if copies have
  std::map<const profile::Kernel*, uint64_t> kernels_ns;
};
// The longest first. `by` is op, caller or range.
std::vector<TimeGroup> time_groups(const profile::Profile& profile, Grouping by, const profile::UserCode& user_code);
std::vector<TimeGroup> callers_of(const profile::Kernel& kernel, const profile::Profile& profile,
                                  const profile::UserCode& user_code);
Passage time_groups_table(const profile::Profile& profile, Grouping by, const View& view, size_t most_rows);
Json time_groups_json(const profile::Profile& profile, Grouping by, const View& view);
void add_callers_json(Json& object, const profile::Kernel& kernel, const profile::Profile& profile, const View& view);

const char* awaited_in_words(profile::IdleCause cause);
// For each caller's number, such as " aten::mm at train.py:18".
std::vector<std::string> origins_in_words(const profile::Timeline& timeline, const profile::UserCode& user_code);
// "train.py:18" or, without lines, "main in app".
std::string host_place(const binary::SourceFrame& frame);

}  // namespace warpsight::formats
