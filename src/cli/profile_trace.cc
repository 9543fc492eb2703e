#include "cli/profile_trace.h"

#include <unistd.h>

#include "cli/shared.h"
#include "formats/trace.h"

namespace warpsight::cli {

void show_trace(const profile::Profile& profile, const profile::UserCode& user_code, const ShowOptions& show) {
  const bool as_chrome = show.format == "chrome";
  if (!profile.run) throw Error("--format {} shows a run; make one with 'warpsight profile'", show.format);
  if (show.output.empty() || show.output == "-") {
    if (!as_chrome && isatty(STDOUT_FILENO) != 0)
      throw Error("a Perfetto trace is binary; give -o a file, such as run.pftrace");
    return formats::write_trace(profile, user_code, as_chrome, [](std::string_view piece) { write_output("", piece); });
  }
  // A pipe or a device can be opened only once.
  if (std::error_code missing; std::filesystem::is_other(show.output, missing)) {
    std::string whole;
    formats::write_trace(profile, user_code, as_chrome, [&](std::string_view piece) { whole += piece; });
    return write_output(show.output, whole);
  }
  PendingFile file(show.output);
  formats::write_trace(profile, user_code, as_chrome, [&](std::string_view piece) { file.write(as_bytes(piece)); });
  file.commit();
}

}  // namespace warpsight::cli
