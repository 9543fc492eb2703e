// The GPU's time by op, by the user's line and by NVTX range, for program.h.
#include "base/text.h"
#include "formats/program.h"
#include "formats/terminal.h"

namespace warpsight::formats {
namespace {

// Inductor's kernels are launched outside any op, and are named after those that they do: triton_poi_fused_add_relu_0.
std::string op_of(const profile::Caller* caller, const profile::Kernel* kernel) {
  constexpr std::string_view mark = "_fused_";
  constexpr size_t place_of_mark = std::string_view("triton_poi").size();
  const std::string_view name = kernel != nullptr ? kernel->name : std::string_view();
  if (!name.starts_with("triton_") || name.find(mark) != place_of_mark || name.rfind('_') < place_of_mark + mark.size())
    return caller == nullptr ? "" : caller->op;
  return fmt::format("fused {}", name.substr(0, name.rfind('_')).substr(place_of_mark + mark.size()));
}

// One kernel's launches, or some copies, with one op and one line.
std::vector<TimeGroup> pieces_of(std::span<const profile::CallerShare> shares, const profile::Kernel* kernel,
                                 const profile::Timeline& timeline, const profile::UserCode& user_code) {
  std::map<std::pair<std::string, binary::SourceFrame>, TimeGroup> pieces;
  for (const auto& [number, launches, total_ns] : shares) {
    const profile::Caller* caller = timeline.caller(number);
    const binary::SourceFrame* frame = user_code.place_of(caller);
    const TimeGroup key{op_of(caller, kernel), frame == nullptr ? binary::SourceFrame() : *frame, 0, 0, kernel};
    TimeGroup& piece = pieces.try_emplace({key.name, key.frame}, key).first->second;
    piece.launches += launches;
    piece.total_ns += total_ns;
  }
  std::vector<TimeGroup> all;
  all.reserve(pieces.size());
  for (auto& [key, piece] : pieces) all.push_back(std::move(piece));
  std::ranges::stable_sort(all, std::greater(), &TimeGroup::total_ns);
  return all;
}

std::vector<TimeGroup> all_pieces(const profile::Profile& profile, Grouping by, const profile::UserCode& user_code) {
  std::vector<TimeGroup> pieces;
  for (const profile::Kernel& kernel : profile.kernels) {
    const size_t first = pieces.size();
    if (by != Grouping::range)
      std::ranges::move(pieces_of(kernel.measured.callers, &kernel, profile.timeline, user_code),
                        std::back_inserter(pieces));
    for (const profile::Range& range : by == Grouping::range ? kernel.measured.ranges : std::vector<profile::Range>())
      pieces.push_back({fmt::format("{}", fmt::join(range.names, " / ")), {}, range.launches, range.total_ns, &kernel});
    TimeGroup rest{.launches = kernel.measured.launches.value_or(profile::Launches()).count,
                   .total_ns = kernel.estimated_total_ns(),
                   .kernel = &kernel};
    for (const TimeGroup& piece : std::span(pieces).subspan(first)) {
      rest.launches -= std::min(piece.launches, rest.launches);
      rest.total_ns -= std::min(piece.total_ns, rest.total_ns);
    }
    if (rest.launches != 0) pieces.push_back(rest);
  }
  std::map<uint32_t, profile::CallerShare> copies;
  // Loading a model's weights would head the table.
  const profile::Phase* steady = profile.program ? profile.program->steady() : nullptr;
  for (const profile::Span& span : profile.timeline.spans) {
    if (by == Grouping::range || span.is_kernel() || !span.is_gpu_work() ||
        (steady != nullptr && span.start_ns < steady->start_ns))
      continue;
    profile::CallerShare& share = copies[span.origin.caller];
    share = {span.origin.caller, share.launches + 1, share.total_ns + span.end_ns - span.start_ns};
  }
  for (const auto& [caller, share] : copies)
    pieces.push_back(pieces_of({&share, 1}, nullptr, profile.timeline, user_code).front());
  return pieces;
}

void set_origin(Json& object, const char* key, const TimeGroup& group) {
  if (!group.name.empty()) object[key] = group.name;
  if (!group.frame.file.empty()) object["file"] = group.frame.file;
  if (group.frame.line != 0) object["line"] = group.frame.line;
  if (!group.frame.function.empty()) object["function"] = group.frame.function;
  object["launches"] = group.launches;
  object["total_ns"] = group.total_ns;
}

}  // namespace

std::string host_place(const binary::SourceFrame& frame) {
  if (frame.line != 0) return short_place({frame.file, frame.line});
  const std::string file = frame.file.substr(frame.file.rfind('/') + 1);
  return frame.function.empty() ? file : fmt::format("{} in {}", frame.function, file);
}

std::vector<std::string> origins_in_words(const profile::Timeline& timeline, const profile::UserCode& user_code) {
  std::vector<std::string> origins = {""};
  for (const profile::Caller& caller : timeline.callers) {
    const binary::SourceFrame* frame = user_code.place_of(&caller);
    origins.push_back((caller.op.empty() ? "" : " " + caller.op) +
                      (frame == nullptr ? "" : " at " + host_place(*frame)));
  }
  return origins;
}

std::vector<TimeGroup> time_groups(const profile::Profile& profile, Grouping by, const profile::UserCode& user_code) {
  std::vector<TimeGroup> pieces = all_pieces(profile, by, user_code);
  std::ranges::stable_sort(pieces, std::greater(), &TimeGroup::total_ns);
  std::vector<TimeGroup> groups;
  std::map<std::pair<std::string, binary::SourceFrame>, size_t> places;
  for (const TimeGroup& piece : pieces) {
    const auto key =
        by == Grouping::caller ? std::pair(std::string(), piece.frame) : std::pair(piece.name, binary::SourceFrame());
    const auto [place, is_new] = places.try_emplace(key, groups.size());
    TimeGroup& group = is_new ? groups.emplace_back(piece) : groups[place->second];
    group.launches += is_new ? 0 : piece.launches;
    group.total_ns += is_new ? 0 : piece.total_ns;
    if (piece.kernel != nullptr) group.kernels_ns[piece.kernel] += piece.total_ns;
  }
  std::ranges::stable_sort(groups, std::greater(), &TimeGroup::total_ns);
  return groups;
}

std::vector<TimeGroup> callers_of(const profile::Kernel& kernel, const profile::Profile& profile,
                                  const profile::UserCode& user_code) {
  return pieces_of(kernel.measured.callers, &kernel, profile.timeline, user_code);
}

Passage time_groups_table(const profile::Profile& profile, Grouping by, const View& view, size_t most_rows) {
  constexpr size_t longest_name = 60;
  const std::vector<TimeGroup> groups = time_groups(profile, by, view.user_code);
  double total_ns = 0;
  for (const TimeGroup& group : groups) total_ns += static_cast<double>(group.total_ns);
  const bool by_line = by == Grouping::caller;
  Passage table{Passage::Kind::table,
                {by_line              ? "called from"
                 : by == Grouping::op ? "op"
                                      : "range",
                 by_line ? "mostly for" : "mostly from", ">launches", ">time", ">share", "mostly in", "bound by"}};
  for (const TimeGroup& group : std::span(groups).first(std::min(most_rows, groups.size()))) {
    const std::string own = by_line ? host_place(group.frame) : group.name;
    table.rows.push_back({own.empty() ? "(none)" : own, by_line ? group.name : host_place(group.frame),
                          grouped(group.launches), duration(group.total_ns),
                          percent(static_cast<double>(group.total_ns), total_ns),
                          group.kernel == nullptr ? "copies" : shortened(group.kernel->display_name, longest_name),
                          group.kernel != nullptr && group.kernel->advice ? group.kernel->advice->bound : ""});
  }
  return table;
}

Json time_groups_json(const profile::Profile& profile, Grouping by, const View& view) {
  Json groups = Json::array();
  for (const TimeGroup& group : time_groups(profile, by, view.user_code)) {
    Json& object = groups.emplace_back(Json::object());
    set_origin(object, by == Grouping::range ? "range" : "op", group);
    if (group.kernel != nullptr) object["kernel"] = group.kernel->id;
  }
  return groups;
}

void add_callers_json(Json& object, const profile::Kernel& kernel, const profile::Profile& profile, const View& view) {
  for (const TimeGroup& piece : callers_of(kernel, profile, view.user_code))
    set_origin(object["callers"].emplace_back(Json::object()), "op", piece);
}

}  // namespace warpsight::formats
