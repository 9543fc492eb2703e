#include "cli/shared.h"
#include "profile/selection.h"
#include "profile/store.h"

namespace warpsight::cli {
namespace {

Path newest_profile_here() {
  std::optional<std::pair<std::filesystem::file_time_type, Path>> newest;
  for (const std::filesystem::directory_entry& entry : std::filesystem::directory_iterator(".")) {
    std::error_code vanished;
    if (entry.path().extension() != ".wsp" || !entry.is_regular_file(vanished)) continue;
    const std::pair candidate(entry.last_write_time(vanished), entry.path().filename());
    if (!newest || candidate > *newest) newest = candidate;
  }
  if (!newest)
    throw Error(
        "there is no profile (*.wsp) in this folder; name one, or make one with 'warpsight profile -- PROGRAM'");
  return newest->second;
}

}  // namespace

int run_report(const std::vector<std::string>& profiles, const KernelOptions& kernels, const ShowOptions& show) {
  const report::View view = make_view("report", kernels, show);
  const profile::KernelFilter filter(kernels.kernels, kernels.excluded_kernels);
  if (profiles.size() > 1) throw Error("this version shows one profile at a time, and {} were given", profiles.size());
  const Path path = profiles.empty() ? newest_profile_here() : Path(profiles.front());
  refuse_to_overwrite(show.output, {path});
  profile::Profile profile = profile::read_profile(path);
  filter.apply(profile.kernels);
  show_profile(std::move(profile), view, show);
  return 0;
}

}  // namespace warpsight::cli
