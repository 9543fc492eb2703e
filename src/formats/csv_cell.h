// Users' text as one cell of a CSV file.
#pragma once

#include <string>

#include "formats/terminal.h"

namespace warpsight::formats {

inline std::string csv_cell(std::string_view text) {
  // A spreadsheet would run a cell that starts like a formula.
  const std::string_view guard = text.find_first_of("=+-@\t\r") == 0 ? "'" : "";
  const std::string_view quote = text.find_first_of(",\"\r\n") == std::string_view::npos ? "" : "\"";
  std::string cell = std::string(quote).append(guard);
  for (const char character : valid_utf8(text)) cell.append(character == '"' ? 2 : 1, character);
  return cell.append(quote);
}

}  // namespace warpsight::formats
