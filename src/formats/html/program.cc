#include "formats/html/program.h"

#include "formats/json_advice.h"
#include "formats/program.h"
#include "formats/terminal.h"

namespace warpsight::formats {
namespace {

constexpr size_t most_spans_in_a_row = 100'000;
constexpr size_t most_groups = 500;

class HostRows {
 public:
  explicit HostRows(uint64_t origin_ns) : origin_ns_(origin_ns) {}

  void add(const std::string& label, const std::string& name, const char* colour, uint64_t start_ns, uint64_t end_ns) {
    if (end_ns <= origin_ns_) return;
    start_ns = std::max(start_ns, origin_ns_);
    auto row = std::ranges::find(rows_, label, &Row::label);
    if (row == rows_.end()) row = rows_.insert(row, {label});
    if (row->spans.size() < most_spans_in_a_row)
      row->spans.push_back({start_ns, end_ns, names_.try_emplace({name, colour}, names_.size()).first->second});
  }

  Json finish() {
    Json object = {{"names", Json::array()}, {"rows", Json::array()}};
    for (const auto& [name, number] : names_) object["names"][number] = {name.first, name.second};
    for (auto& [label, spans] : rows_) {
      std::ranges::sort(spans);
      Json& row = object["rows"].emplace_back(Json{{"label", label}});
      for (uint64_t last_ns = origin_ns_; const auto& [start_ns, end_ns, name] : spans) {
        row["start_steps"].push_back(start_ns - std::exchange(last_ns, start_ns));
        row["lengths"].push_back(end_ns - start_ns);
        row["names"].push_back(name);
      }
    }
    return object;
  }

 private:
  struct Row {
    std::string label;
    std::vector<std::array<uint64_t, 3>> spans;
  };
  uint64_t origin_ns_;
  std::vector<Row> rows_;
  std::map<std::pair<std::string, std::string>, size_t> names_;
};

Json html_groups(const profile::Profile& profile, Grouping by, const View& view) {
  const std::vector<TimeGroup> groups = time_groups(profile, by, view.user_code);
  double total_ns = 0;
  for (const TimeGroup& group : groups) total_ns += static_cast<double>(group.total_ns);
  Json rows = Json::array();
  for (const TimeGroup& group : std::span(groups).first(std::min(groups.size(), most_groups))) {
    Json& row = rows.emplace_back(Json{{"name", group.name},
                                       {"place", host_place(group.frame)},
                                       {"count", group.launches},
                                       {"total", group.total_ns},
                                       {"share", static_cast<double>(group.total_ns) / std::max(total_ns, 1.0)}});
    if (group.kernel != nullptr) row["kernel"] = group.kernel->id;
    for (const auto& [kernel, ns] : group.kernels_ns) row["kernels"].push_back({kernel - profile.kernels.data(), ns});
  }
  return rows;
}

}  // namespace

Json html_passages(std::span<const Passage> passages) {
  Json all = Json::array();
  for (const Passage& one : passages) {
    all.push_back(one.kind == Passage::Kind::table ? Json{{"titles", one.lines}, {"rows", one.rows}}
                                                   : Json{{"lines", one.lines}});
  }
  return all;
}

void add_html_callers(Json& object, const profile::Kernel& kernel, const profile::Profile& profile, const View& view,
                      const SourceLines& sources) {
  Json& callers = object["callers"] = Json::array();
  for (const TimeGroup& piece : callers_of(kernel, profile, view.user_code)) {
    if (callers.size() == most_groups || (piece.name.empty() && piece.frame.file.empty())) continue;
    callers.push_back({{"name", piece.name},
                       {"place", host_place(piece.frame)},
                       {"source", sources.text_at({piece.frame.file, piece.frame.line})},
                       {"count", piece.launches},
                       {"total", piece.total_ns}});
  }
}

Json html_gaps(const profile::Profile& profile, uint64_t origin_ns) {
  if (!profile.program) return {};
  const profile::Program& program = *profile.program;
  const auto since = [](uint64_t from_ns, uint64_t ns) { return static_cast<int64_t>(ns - from_ns); };
  std::map<std::string, std::vector<int64_t>> columns = {{"start_steps", {}}, {"lengths", {}}, {"own", {}}};
  for (uint64_t last_ns = origin_ns; const profile::Gap& gap : program.gaps) {
    columns["start_steps"].push_back(since(std::exchange(last_ns, gap.start_ns), gap.start_ns));
    columns["lengths"].push_back(since(gap.start_ns, gap.end_ns));
    columns["own"].push_back(static_cast<int64_t>(gap.own_ns));
  }
  Json object = columns;
  object.update({{"from", since(origin_ns, program.whole.start_ns)},
                 {"to", since(origin_ns, program.whole.end_ns)},
                 {"has_own", !profile.timeline.calls.empty()}});
  return object;
}

void add_html_program(const profile::Profile& profile, const View& view, Json& index) {
  for (const auto& [by, name, key] : {std::tuple(Grouping::op, "op", "name"),
                                      {Grouping::caller, "caller", "place"},
                                      {Grouping::range, "range", "name"}}) {
    Json rows = html_groups(profile, by, view);
    if (std::ranges::all_of(rows, [&, key = key](const Json& row) { return row[key].get<std::string>().empty(); }))
      continue;
    Json& groups = index["groups"];
    if (groups.is_null()) groups = Json::array();
    groups.insert(by == view.by ? groups.begin() : groups.end(), Json{{"by", name}, {"rows", std::move(rows)}});
  }
  const std::string headline = program_headline(profile);
  if (headline.empty()) return;
  Json& program = index["program"] = {{"headline", headline},
                                      {"comes_first", program_comes_first(profile)},
                                      {"ranks_kernels", profile.program->ranks_kernels},
                                      {"tables", html_passages(program_tables(*profile.program))},
                                      {"findings", Json::array()}};
  const profile::Phase& steady = *profile.program->steady();
  for (const auto& [name, ns, share, is_idle] : parts_of_a_step(steady))
    program["parts"].push_back({{"name", name}, {"total", ns}, {"share", share}, {"idle", is_idle}});
  for (const profile::Finding& finding : profile.program->findings)
    program["findings"].push_back(describe_finding(finding));
}

Json html_host_rows(const profile::Profile& profile, const profile::UserCode& user_code, uint64_t origin_ns) {
  HostRows rows(origin_ns);
  const profile::Program none;
  const profile::Program& program = profile.program ? *profile.program : none;
  for (const profile::Phase& phase : program.phases) {
    const std::vector<uint64_t>& starts = phase.step_starts_ns;
    if (starts.empty()) rows.add("Steps", phase.name, "range", phase.start_ns, phase.end_ns);
    for (size_t step = 0; step < starts.size(); ++step)
      rows.add("Steps", "step", "step", starts[step], step + 1 < starts.size() ? starts[step + 1] : phase.end_ns);
  }
  for (const auto& [start_ns, end_ns, cause, own_ns] : program.gaps) {
    if (cause == profile::IdleCause::own) {
      rows.add("GPU idle", "warpsight's own pause", "own", start_ns, end_ns);
    } else if (cause != profile::IdleCause::queue && cause != profile::IdleCause::unknown) {
      rows.add("GPU idle", fmt::format("waits for {}", awaited_in_words(cause)), "idle", start_ns, end_ns);
    }
  }
  const std::vector<std::string> origins = origins_in_words(profile.timeline, user_code);
  for (const profile::Call& call : profile.timeline.calls) {
    using enum profile::CallKind;
    rows.add(fmt::format("{}, thread {}", call.kind == timed ? "Timers" : "Host", call.thread),
             profile::call_names.at(static_cast<size_t>(call.kind)) + origins[call.caller],
             call.kind == pause        ? "own"
             : call.kind == timed      ? "range"
             : call.kind >= allocation ? "idle"
             : call.kind >= copy       ? "copy"
                                       : "step",
             call.start_ns, call.end_ns);
  }
  return rows.finish();
}

}  // namespace warpsight::formats
