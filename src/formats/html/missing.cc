#include "formats/html/missing.h"

#include "base/text.h"
#include "collect/session/recording.h"
#include "formats/terminal.h"
#include "profile/classes.h"

namespace warpsight::formats {
namespace {

constexpr uint32_t shortest_stall_period = 32;

// The code that gives a reason names in it the option that helps, if any does.
std::optional<std::string> options_named_in(const std::string& reason, const profile::Run& run) {
  const uint32_t period = run.stall_period != 0 ? run.stall_period : 1U << session::usual_stall_period_exponent;
  if (contains(reason, "--kernel")) return "";
  if (contains(reason, "--rerun")) return " --rerun";
  if (contains(reason, "--stall-period") && period > shortest_stall_period)
    return fmt::format(" --stall-period {}", std::max(period / 64, shortest_stall_period));
  if (contains(reason, "--timeline-mb")) return fmt::format(" --timeline-mb {}", 8 * session::usual_timeline_megabytes);
  return std::nullopt;
}

Json lack_of(const profile::Profile& profile, const profile::Kernel& kernel, const std::string& what) {
  const bool is_usual = what != "warps" && what != "counters";
  const std::string collect = is_usual ? "" : " --collect " + what;
  if (!profile.run) return {{"command", profile_command(profile, collect)}};
  if (!kernel.is_cuda() && what != "counts") return {{"reason", "only CUDA kernels have them"}};
  const std::string options = fmt::format("{} --kernel id:{}", collect, kernel.id);
  const auto asked = kernel.measured.collected.find(what);
  if (asked == kernel.measured.collected.end()) return {{"command", profile_command(profile, options)}};
  const std::string& reason = asked->second.reason;
  if (asked->second.status != "skipped") return {};
  Json lack = {{"reason", reason}};
  if (const std::optional<std::string> more = options_named_in(reason, *profile.run))
    lack["command"] = profile_command(profile, options + *more);
  return lack;
}

}  // namespace

std::string profile_command(const profile::Profile& profile, const std::string& options) {
  std::string command = "warpsight profile" + options + " --";
  if (!profile.run || profile.run->command.empty()) return command + " ./your-program";
  for (const std::string& word : profile.run->command) command += " " + quoted_for_shell(word);
  return command;
}

Json html_missing(const profile::Profile& profile, const profile::Kernel& kernel) {
  Json missing = Json::object();
  for (const char* what : {"counts", "memory", "stalls", "warps", "counters"}) {
    if (Json lack = lack_of(profile, kernel, what); !lack.is_null()) missing[what] = std::move(lack);
  }
  if (kernel.measured.classes.empty()) return missing;
  if (const std::string why = profile::why_no_verdict(kernel, kernel.measured.classes.front()); !why.empty())
    missing["verdict"] = {{"reason", why}};
  return missing;
}

}  // namespace warpsight::formats
