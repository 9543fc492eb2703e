// The HTML file itself: the bundled script and style, and the data as chunks of compressed JSON that the page unpacks
// one at a time, when they are first shown. web/src/data/model.ts has their shapes.
#pragma once

#include "formats/json.h"

namespace warpsight::formats {

// An element that holds one chunk. It is encoded, so nothing that a user wrote is ever read as markup.
std::string html_chunk(std::string_view id, Json content);
std::string html_page(std::span<const std::string> chunks);

}  // namespace warpsight::formats
