#include "base/pipes.h"
#include "cli/compare_shared.h"
#include "formats/instcount/reader.h"
#include "profile/ranks.h"
#include "profile/selection.h"
#include "profile/store.h"

namespace warpsight::cli {
namespace {

struct ReportOptions {
  std::vector<std::string> profiles;
  KernelOptions kernels;
  ShowOptions show;
  RuleOptions rules;
};

// The newest profile and, if it is one rank's, those of its job's other ranks, in the order of the ranks.
std::vector<std::string> newest_job_here() {
  const std::vector<std::string> names = profiles_here();
  if (names.empty())
    throw Error(
        "there is no profile (*.wsp) in this folder; name one, or make one with 'warpsight profile -- PROGRAM'");
  auto whole = profile::Membership::of(Path(names.front()));
  if (whole.job.empty() || whole.ranks.empty()) return {names.front()};
  std::map<uint32_t, std::string> by_rank = {{*whole.ranks.begin(), names.front()}};
  for (const std::string& name : names) {
    auto part = profile::Membership::of(Path(name));
    if (!whole.goes_with(part)) continue;
    by_rank[*part.ranks.begin()] = name;
    whole.ranks.merge(part.ranks);
  }
  std::vector<std::string> files(by_rank.size());
  std::ranges::transform(by_rank, files.begin(), [](const auto& entry) { return entry.second; });
  return files;
}

profile::Profile read_ranks(const std::vector<std::string>& paths) {
  profile::RankMerger merger(paths.size());
  for (const std::string& path : paths) merger.add(profile::read_profile(path), path);
  return merger.finish();
}

profile::Profile read_one(const Path& path) {
  return instcount::is_report(MappedFile(path).bytes()) ? instcount::read_report(path) : profile::read_profile(path);
}

int run_report(const ReportOptions& options) {
  const auto& [profiles, kernels, show, rules] = options;
  formats::View view = make_view("report", kernels, show);
  const profile::KernelFilter filter(kernels.kernels, kernels.excluded_kernels);
  const std::vector<std::string> paths = profiles.empty() ? newest_job_here() : profiles;
  view.inputs = paths;
  refuse_to_overwrite(show.output, paths);
  std::ranges::for_each(paths, keep_if_piped);
  profile::Profile profile = paths.size() == 1 ? read_one(paths.front()) : read_ranks(paths);
  filter.apply(profile.kernels);
  analysis::advise(profile, advice_request(rules, view, show));
  const std::string failures = gate_failures(show.fail_on, profile, view.user_code);
  show_profile(std::move(profile), view, show);
  return gate_status(failures);
}

}  // namespace

Command add_report(CLI::App& app) {
  const auto options = std::make_shared<ReportOptions>();
  CLI::App& command = *app.add_subcommand("report", "Show a profile again");
  command.add_option("PROFILE", options->profiles, "One, or the ranks of one job; default: the newest here");
  add_show_options(command, options->show);
  add_rule_options(command, options->rules);
  add_kernel_options(command, options->kernels);
  return {&command, [options] { return run_report(*options); }};
}

}  // namespace warpsight::cli
