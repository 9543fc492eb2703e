// What all JSON documents share.
#pragma once

#include <cmath>
#include <nlohmann/json.hpp>
#include <span>

#include "profile/profile.h"

namespace warpsight::formats {

using Json = nlohmann::ordered_json;

template <class T>
void set_if_known(Json& object, const char* key, const std::optional<T>& value) {
  if (value) object[key] = *value;
}

inline double to_a_thousandth(double number) { return std::round(1000 * number) / 1000; }

Json new_document(std::string_view kind, bool complete, std::span<const profile::Diagnostic> diagnostics);
// Names and paths are bytes, and need not be UTF-8.
std::string dump(const Json& value);

}  // namespace warpsight::formats
