// The report for a terminal: a table of kernels, then each kernel in turn, then notes.
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "formats/findings.h"
#include "formats/pipeline.h"
#include "formats/program.h"
#include "formats/text/classes.h"
#include "formats/text/counters.h"
#include "formats/text/kernel.h"
#include "formats/text/ranks.h"
#include "formats/text/timelines.h"
#include "formats/tool_figures.h"

namespace warpsight::formats {
namespace {

using profile::Kernel;
using profile::Profile;

constexpr size_t kernels_with_hot_spots = 3;
constexpr size_t classes_in_summary = 4;
constexpr size_t tool_rows_in_summary = 10;
constexpr size_t ops_in_summary = 6;
constexpr size_t longest_command = 60;

std::string unless_zero(std::optional<uint32_t> bytes) { return !bytes ? "?" : *bytes == 0 ? "" : grouped(*bytes); }

// cuBLAS has names of 130 letters. Their ends tell them apart, as an id does.
std::string name_in_table(const Kernel& kernel) {
  constexpr size_t start = 56;
  constexpr size_t end = 24;
  const std::string& name = kernel.display_name;
  if (name.size() <= start + end + 3) return name;
  return shortened(name, start) + valid_utf8(name.substr(name.size() - end));
}

std::string measured_table(const Profile& profile, const profile::Run& run, const View& view,
                           const std::string& before) {
  uint64_t total_ns = 0;
  uint64_t launches = 0;
  for (const Kernel& kernel : profile.kernels) {
    total_ns += kernel.estimated_total_ns();
    launches += kernel.measured.launches.value_or(profile::Launches()).count;
  }
  Table table({"kernel", ">launches", ">time", ">share", ">regs", ">shared", ">stack", ">occupancy", ">counted",
               ">lanes busy", "bound by"});
  for (const Kernel& kernel : view.kernels_of(profile)) {
    const std::optional<device::Occupancy> occupancy =
        kernel.main_launches() == nullptr ? std::nullopt : kernel.main_launches()->occupancy;
    const auto counts = kernel.measured.collected.find("counts");
    const profile::Launches all = kernel.measured.launches.value_or(profile::Launches());
    table.add_row(
        {name_in_table(kernel), grouped(all.count),
         all.best_timing() ? (has_probed_time(kernel) ? "<" : "") + duration(kernel.estimated_total_ns()) : "?",
         percent(static_cast<double>(kernel.estimated_total_ns()), static_cast<double>(total_ns)),
         unless_zero(kernel.resources.registers), unless_zero(kernel.resources.static_shared_bytes),
         unless_zero(kernel.resources.stack_bytes), occupancy ? percent(occupancy->theoretical, 1) : "",
         counts == kernel.measured.collected.end() ? "" : grouped(counts->second.launches),
         lanes_busy(kernel, profile::roll_up(kernel, view.user_code).total.counts),
         kernel.advice ? kernel.advice->bound : ""});
  }
  std::vector<std::string> devices(run.devices.size());
  std::ranges::transform(run.devices, devices.begin(),
                         [](auto& device) { return fmt::format(" on {} ({})", device.name, device.arch); });
  const std::string command = shortened(fmt::format("{}", fmt::join(run.command, " ")), longest_command);
  return printable(fmt::format("{}{}: {}, {}, {}", command, fmt::join(devices, ","),
                               counted(profile.kernels.size(), "kernel"), counted(launches, "launch"),
                               duration(total_ns))) +
         "\n\n" + before + table.render(0);
}

std::string resource_table(const Profile& profile, const View& view) {
  std::set<std::string_view> origins;
  for (const Kernel& kernel : profile.kernels) origins.insert(kernel.origin);
  Table table(
      {"kernel", "arch", ">regs", ">shared", ">stack", ">spill stores", ">spill loads", ">instructions", "from"});
  for (const Kernel& kernel : view.kernels_of(profile)) {
    const binary::Resources& has = kernel.resources;
    table.add_row({kernel.display_name, kernel.arch + (kernel.compiled_from_ptx ? " (from PTX)" : ""),
                   grouped(has.registers), grouped(has.static_shared_bytes),
                   has.stack_bytes ? grouped(*has.stack_bytes) : "?", unless_zero(has.spill_store_bytes),
                   unless_zero(has.spill_load_bytes), grouped(kernel.instruction_count.value_or(0)),
                   origins.size() > 1 ? kernel.origin : ""});
  }
  return table.render(0);
}

std::string kernel_table(const Profile& profile, const View& view, const std::string& before) {
  std::string text = profile.run ? measured_table(profile, *profile.run, view, before) : resource_table(profile, view);
  const size_t omitted = profile.kernels.size() - view.kernels_of(profile).size();
  if (omitted != 0)
    text += fmt::format("and {}; --top {} shows all\n", counted(omitted, "more kernel"), profile.kernels.size());
  return text;
}

// With `brief`, a step is taken apart only where that is the answer.
std::string program_text(const Profile& profile, const SourceLines& sources, bool brief) {
  const std::string headline = program_headline(profile);
  if (headline.empty()) return "";
  std::vector<Passage> passages = {{Passage::Kind::list, {headline}}};
  if (!brief || program_comes_first(profile) || !profile.program->ranks.empty())
    std::ranges::move(program_tables(*profile.program), std::back_inserter(passages));
  const std::string findings = text_program_findings(*profile.program, sources, brief);
  return text_of(passages) + (findings.empty() ? "" : "\n" + findings);
}

// The larger answer first.
std::string overview(const Profile& profile, const View& view, const SourceLines& sources, bool brief) {
  const std::string program = program_text(profile, sources, brief);
  const bool is_first = program_comes_first(profile);
  std::string before = is_first ? program + "\n" : "";
  const bool has_ops =
      std::ranges::any_of(profile.timeline.callers, [](const profile::Caller& one) { return !one.op.empty(); });
  if (view.groups_kernels() || has_ops) {
    const Passage table = view.groups_kernels() ? time_groups_table(profile, view.by, view, ~size_t{0})
                                                : time_groups_table(profile, Grouping::op, view, ops_in_summary);
    before += text_of({&table, 1}) + "\n";
  }
  if (profile.program && profile.program->ranks_kernels)
    before += "Kernels are ranked by their time after start-up and autotuning.\n";
  const std::string variants = text_of(variant_passages(profile.kernels));
  return kernel_table(profile, view, before) + (variants.empty() ? "" : "\n" + variants) + ranks_text(profile, view) +
         text_findings(profile, view, sources, brief) + (is_first || program.empty() ? "" : "\n" + program);
}

std::string notes(const Profile& profile, const View& view, bool with_reasons) {
  std::vector<std::string> lines;
  if (std::ranges::any_of(view.kernels_of(profile), has_probed_time)) {
    lines.emplace_back(
        "note: a time marked < is from probed code, and an upper bound; --rerun times every launch untouched");
  }
  std::map<std::string, std::vector<const Kernel*>> uncounted;
  for (const Kernel& kernel : profile.kernels) {
    const auto counts = kernel.measured.collected.find("counts");
    if (with_reasons && counts != kernel.measured.collected.end() && counts->second.status == "skipped")
      uncounted[counts->second.reason].push_back(&kernel);
  }
  for (const auto& [reason, kernels] : uncounted) {
    const auto explains = [&reason = reason](const profile::Diagnostic& diagnostic) {
      return contains(diagnostic.message, reason);
    };
    if (std::ranges::any_of(profile.diagnostics, explains)) continue;
    lines.push_back(fmt::format("note: no counts for {}{}: {}", kernels.front()->display_name,
                                kernels.size() == 1 ? "" : fmt::format(" and {} more", kernels.size() - 1), reason));
  }
  std::map<std::string, size_t> ptx_kernels;
  for (const profile::PtxModule& ptx : profile.ptx) ptx_kernels[ptx.arch] += ptx.kernels.size();
  for (const auto& [arch, count] : ptx_kernels)
    lines.push_back(fmt::format("note: embedded PTX for {}: {}", arch, counted(count, "kernel")));
  for (const profile::Diagnostic& diagnostic : profile.diagnostics) lines.push_back("note: " + diagnostic.message);
  std::string text = lines.empty() ? "" : "\n";
  for (const std::string& line : lines) text += printable(line) + "\n";
  return text;
}

}  // namespace

std::string text_summary(const Profile& profile, const View& view) {
  const SourceLines sources(profile);
  std::string text = overview(profile, view, sources, true);
  for (const Kernel& kernel :
       std::span(profile.kernels).first(std::min(kernels_with_hot_spots, profile.kernels.size()))) {
    const bool has_warning =
        kernel.advice && std::ranges::count(kernel.advice->findings, "warning", &profile::Finding::severity) != 0;
    if (!has_warning) text += KernelText(kernel, view, sources).hot_spots();
    const std::string more =
        classes_text(kernel, classes_in_summary) + timeline_text(kernel, 0) + counters_text(kernel);
    if (!more.empty()) text += fmt::format("\n{}\n{}", printable(kernel.display_name), more);
  }
  for (const Kernel& kernel : view.kernels_of(profile)) {
    const std::string figures = tools_text(kernel, view, sources, tool_rows_in_summary);
    if (!figures.empty()) text += fmt::format("\n{}\n{}", printable(kernel.display_name), figures);
  }
  return text + notes(profile, view, true);
}

std::string text_report(const Profile& profile, const View& view) {
  const SourceLines sources(profile);
  std::string text = overview(profile, view, sources, false);
  for (const Kernel& kernel : view.kernels_of(profile)) {
    if (!view.groups_kernels() && (kernel.measured.launches || !kernel.listing.instructions.empty()))
      text += KernelText(kernel, view, sources).details();
  }
  return text + notes(profile, view, false);
}

std::string text_checkup(std::span<const profile::Check> checks) {
  Table table({"check", "status", "detail"});
  for (const profile::Check& check : checks) {
    table.add_row({check.name, check.status, check.detail});
    if (!check.remedy.empty()) table.add_row({"", "", check.remedy});
  }
  return table.render(0);
}

}  // namespace warpsight::formats
