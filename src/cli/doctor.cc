#include "collect/session/doctor.h"

#include "cli/shared.h"

namespace warpsight::cli {

Command add_doctor(CLI::App& app) {
  const auto show = std::make_shared<ShowOptions>();
  CLI::App& command = *app.add_subcommand("doctor", "Show what works on this machine, and how to get the rest");
  add_output_options(command, *show, {"text", "json"});
  return {&command, [show] {
            const std::vector<profile::Check> checks = session::examine_machine();
            write_output(show->output,
                         show->format == "json" ? formats::json_checkup(checks) : formats::text_checkup(checks));
            return 0;
          }};
}

}  // namespace warpsight::cli
