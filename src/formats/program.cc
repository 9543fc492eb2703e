#include "formats/program.h"

#include "base/text.h"
#include "formats/json_advice.h"
#include "formats/terminal.h"

namespace warpsight::formats {
namespace {

using profile::IdleCause;

constexpr double least_part_of_a_step = 0.005;
constexpr std::array idle_words = {"launches",    "host code",           "a wait on the host to end",
                                   "allocations", "copies to be staged", "its next kernel to start",
                                   "the host"};

Json phase_json(const profile::Phase& phase, uint64_t origin_ns) {
  const profile::Account& account = phase.account;
  Json object = {
      {"name", phase.name}, {"start_ns", phase.start_ns - origin_ns}, {"duration_ns", phase.end_ns - phase.start_ns}};
  if (!phase.step_starts_ns.empty())
    object.update({{"steps", phase.step_starts_ns.size()}, {"step_ns", phase.step_ns}});
  object.update({{"launches", phase.launches},
                 {"gpu_busy_ns", account.busy_ns()},
                 {"kernels_ns", account.kernels_ns},
                 {"copies_ns", account.copies_ns},
                 {"communication_ns", account.communication_ns},
                 {"own_ns", account.own_ns()}});
  if (!phase.bound.empty()) object["bound"] = phase.bound;
  Json& idle = object["idle"] = Json::array();
  for (size_t cause = 0; cause < idle_words.size(); ++cause) {
    if (account.gaps_ns.at(cause) != 0)
      idle.push_back({{"cause", profile::idle_cause_names.at(cause)}, {"total_ns", account.gaps_ns.at(cause)}});
  }
  return object;
}

double share_of(uint64_t ns, const profile::Account& account) {
  return static_cast<double>(ns) / static_cast<double>(std::max<uint64_t>(account.busy_ns() + account.idle_ns(), 1));
}

}  // namespace

const char* awaited_in_words(IdleCause cause) { return idle_words.at(static_cast<size_t>(cause)); }

std::string program_headline(const profile::Profile& profile) {
  const profile::Phase* steady = profile.program ? profile.program->steady() : nullptr;
  if (steady == nullptr) return "";
  const size_t steps = steady->step_starts_ns.size();
  constexpr uint64_t launches_of_a_real_step = 5;
  if (steady->launches < launches_of_a_real_step * steps && profile.program->ranks.empty() &&
      !program_comes_first(profile))
    return "";
  uint64_t before_ns = 0;
  std::vector<std::string_view> before;
  for (const profile::Phase& phase : std::span(profile.program->phases.data(), steady)) {
    before_ns += phase.end_ns - phase.start_ns - phase.account.own_ns();
    const std::string_view name =
        phase.name == "steady" || phase.name == "other" ? "other work" : std::string_view(phase.name);
    if (std::ranges::count(before, name) == 0) before.push_back(name);
  }
  std::string text = fmt::format("{}{} of {}", profile.timeline.dropped_spans != 0 ? "The first " : "",
                                 counted(steps, "step"), duration(steady->step_ns));
  if (before_ns > steady->step_ns) {
    text += fmt::format(", after {} of {}{}{}", duration(before_ns),
                        fmt::join(std::span(before).first(before.size() - 1), ", "), before.size() > 1 ? " and " : "",
                        before.back());
  }
  const profile::Account& account = steady->account;
  const double idle = share_of(account.idle_ns(), account);
  if (steady->bound == "copies" || steady->bound == "communication") {
    const uint64_t ns =
        steady->bound == "copies" ? account.copies_ns + account.gaps_of(IdleCause::copies) : account.communication_ns;
    return text + fmt::format(". For {} of a step the GPU does nothing but {}.", percent(share_of(ns, account), 1),
                              steady->bound);
  }
  if (idle < 0.2)
    return text + fmt::format(". Kernels run for {} of a step.", percent(share_of(account.kernels_ns, account), 1));
  const auto causes = std::span(account.gaps_ns).first(idle_words.size());
  return text + fmt::format(". The GPU is idle for {} of a step: it waits for {}.", percent(idle, 1),
                            idle_words.at(std::ranges::max_element(causes) - causes.begin()));
}

bool program_comes_first(const profile::Profile& profile) {
  if (!profile.program || profile.program->findings.empty() || profile.program->findings.front().severity != "warning")
    return false;
  double saved_ns = 0;  // by the best fix of a kernel
  double total_ns = 1;
  for (const profile::Kernel& kernel : profile.kernels) {
    const auto ns = static_cast<double>(kernel.estimated_total_ns());
    total_ns += ns;
    if (kernel.advice && !kernel.advice->findings.empty())
      saved_ns = std::max(saved_ns, ns * (1 - 1 / kernel.advice->findings.front().estimated_speedup.value_or(1)));
  }
  const profile::Account& account = profile.program->steady()->account;
  return 1 - 1 / profile.program->findings.front().estimated_speedup.value_or(1) >=
         saved_ns / total_ns * share_of(account.kernels_ns, account);
}

std::vector<PartOfStep> parts_of_a_step(const profile::Phase& steady) {
  const profile::Account& account = steady.account;
  std::vector<PartOfStep> parts;
  const auto add = [&](std::string name, uint64_t ns, bool is_idle) {
    if (share_of(ns, account) >= least_part_of_a_step)
      parts.push_back({std::move(name), ns / steady.step_starts_ns.size(), share_of(ns, account), is_idle});
  };
  add("kernels", account.kernels_ns, false);
  add("communication alone", account.communication_ns, false);
  add("copies alone", account.copies_ns, false);
  for (size_t cause = 0; cause < idle_words.size(); ++cause)
    add(fmt::format("idle, waiting for {}", idle_words.at(cause)), account.gaps_ns.at(cause), true);
  return parts;
}

std::vector<Passage> program_tables(const profile::Program& program) {
  std::vector<Passage> tables;
  if (const profile::Phase* steady = program.steady()) {
    const profile::Account& account = steady->account;
    Passage& table = tables.emplace_back(Passage{Passage::Kind::table, {"in a step, on average", ">time", ">share"}});
    for (const PartOfStep& part : parts_of_a_step(*steady))
      table.rows.push_back({part.name, duration(part.ns), percent(part.share, 1)});
    if (share_of(account.own_ns(), account) >= least_part_of_a_step)
      table.rows.push_back(
          {"warpsight's own pauses, left out", duration(account.own_ns() / steady->step_starts_ns.size()), ""});
  }
  if (program.ranks.empty()) return tables;
  Passage& table = tables.emplace_back(
      Passage{Passage::Kind::table, {">rank", ">communication", ">hidden behind kernels", "remark"}});
  for (const auto& [rank, communication_ns, hidden_ns] : program.ranks) {
    table.rows.push_back({std::to_string(rank), duration(communication_ns),
                          percent(static_cast<double>(hidden_ns), static_cast<double>(communication_ns)),
                          program.awaited_rank == rank ? "the others wait for it" : ""});
  }
  return tables;
}

Json program_json(const profile::Program& program) {
  const profile::Phase& whole = program.whole;
  Json object = {{"process", program.process},
                 {"device", program.device},
                 {"wall_ns", whole.end_ns - whole.start_ns},
                 {"gpu_busy_ns", whole.account.busy_ns()},
                 {"own_ns", whole.account.own_ns()},
                 {"phases", Json::array()},
                 {"findings", Json::array()}};
  for (const profile::Phase& phase : program.phases) object["phases"].push_back(phase_json(phase, whole.start_ns));
  if (program.phases.empty()) object["phases"].push_back(phase_json(whole, whole.start_ns));
  set_if_known(object, "main_phase", program.main_phase);
  if (program.ranks_kernels) object["kernels_ranked_by"] = "steady";
  for (const profile::Finding& finding : program.findings) object["findings"].push_back(describe_finding(finding));
  for (const auto& [rank, communication_ns, hidden_ns] : program.ranks)
    object["ranks"].push_back({{"rank", rank}, {"communication_ns", communication_ns}, {"hidden_ns", hidden_ns}});
  set_if_known(object, "awaited_rank", program.awaited_rank);
  return object;
}

}  // namespace warpsight::formats
