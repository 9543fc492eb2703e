// One line of `warpsight doctor`.
#pragma once

#include <string>

namespace warpsight::profile {

struct Check {
  std::string name;
  std::string status;  // "ok", "failed", or "skipped" if something that it needs has failed
  std::string detail;
  std::string remedy;  // empty unless it failed
};

}  // namespace warpsight::profile
