#include <algorithm>

#include "base/compression.h"
#include "cli/profile_file.h"
#include "cli/shared.h"
#include "record/recording.h"
#include "report/terminal.h"

namespace warpsight::cli {

int run_profile(const ProfileOptions& options, const KernelOptions& kernels, const ProbeOptions& probes) {
  for (const std::string& measurement : options.collect) {
    if (measurement != "time" && measurement != "counts")
      throw Error("--collect: this version has time and counts, not '{}'", measurement);
  }
  Buffer journal;
  const record::Recording recording{options.command,
                                    {kernels.kernels, kernels.excluded_kernels},
                                    profile::UserCode(kernels.library_paths),
                                    std::ranges::count(options.collect, "counts") != 0,
                                    options.every_launch,
                                    options.rerun,
                                    twin_options(probes),
                                    options.save_records.empty() ? nullptr : &journal};
  const ProfileFile file(options.output);
  const profile::Profile profile = record::record(recording);
  const Path name = file.save(profile);
  if (recording.journal != nullptr) write_file(options.save_records, compress_zstd(journal));

  fmt::print(stderr, "\n{}\nwrote {}{}; 'warpsight report' shows more\n",
             report::text_summary(profile, make_view("report", kernels, {})), report::printable(name.string()),
             profile.complete ? "" : ", which is partial");
  return profile.run.value_or(profile::Run()).exit_status;
}

}  // namespace warpsight::cli
