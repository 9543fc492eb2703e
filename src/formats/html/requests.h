// What one request of each memory instruction takes and, where its addresses are known, a picture of that.
#pragma once

#include "formats/json.h"

namespace warpsight::formats {

struct PageRequests {
  std::map<uint32_t, Json> by_offset;
  Json pictures = Json::array();  // many instructions share one
};

PageRequests html_requests(const profile::Kernel& kernel);

}  // namespace warpsight::formats
