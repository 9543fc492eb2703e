#include "record/doctor.h"

#include "cli/shared.h"

namespace warpsight::cli {

int run_doctor(const ShowOptions& show) {
  const std::vector<profile::Check> checks = record::examine_machine();
  write_output(show.output, show.format == "json" ? report::json_checkup(checks) : report::text_checkup(checks));
  return 0;
}

}  // namespace warpsight::cli
