#include "collect/session/gpu_check.h"

#include "base/subprocess.h"
#include "base/text.h"
#include "base/toolkit.h"

namespace warpsight::session {

Path gpu_check_program() { return own_library("gpu_check"); }

CheckResult check_gpu(std::vector<std::string> question) {
  question.insert(question.begin(), gpu_check_program());
  try {
    const Completed completed = run_helper(question, std::chrono::seconds(120));
    if (completed.status > 1) return {false, fmt::format("the check ended with status {}", completed.status)};
    return {completed.status == 0, std::string(trim(completed.status == 0 ? completed.output : completed.errors))};
  } catch (const Error& error) {
    return {false, error.what()};
  }
}

CheckResult check_counters(const std::vector<std::string>& metrics) {
  std::vector<std::string> question = {"counters"};
  for (const Path& library : find_cupti_libraries()) question.push_back(library);
  question.emplace_back("--");
  question.insert(question.end(), metrics.begin(), metrics.end());
  return check_gpu(question);
}

}  // namespace warpsight::session
