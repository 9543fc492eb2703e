// How the HTML page's data is made small, since a browser can unpack nothing better than deflate. That does far better
// on like things kept together than on JSON's mixture. web/src/data/unpacking.ts undoes all of this.
#pragma once

#include "base/bytes.h"
#include "formats/json.h"

namespace warpsight::formats {

// A zlib stream of one line of JSON, and then its long strings and long lists of integers. In the JSON each of those
// is {"$packed": [kind, start, length]}. The integers are LEB128, and zigzag too if their kind is "signed".
Buffer packed_json(Json content);

// Lines of code as {pattern, numbers}. Without its registers' numbers, code is a few lines over and over.
Json without_sass_registers(std::string_view lines);
// PTX's numbers keep growing, so each is given from that of the last register of its type to begin a line.
Json without_ptx_registers(std::string_view lines);

}  // namespace warpsight::formats
