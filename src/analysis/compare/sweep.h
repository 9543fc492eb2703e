// From the commands, set-ups and parameters of `bench` to its variants.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace warpsight::compare {

struct Sweep {
  std::vector<std::string> commands;
  std::vector<std::string> setups;  // none, one for all commands, or one for each
  std::string check;
  std::vector<std::string> names;                               // none, or one for each
  std::vector<std::pair<std::string, std::string>> parameters;  // a name, and its values between commas
};

// With the parameters filled in; {dir} is left.
struct Plan {
  std::string name;
  std::string command;
  std::string setup;
  std::map<std::string, std::string> parameters;
  std::string check;
};

// A command gets a variant for each combination of the parameters that it, or its set-up, mentions.
std::vector<Plan> plan_variants(const Sweep& sweep);

// Replaces each {NAME}. The shell's own ${NAME} is left.
std::string fill_in(std::string_view text, const std::map<std::string, std::string>& values);
// `name` or, if that is taken, "name #2". It is added to `taken`.
std::string unique_name(const std::string& name, std::map<std::string, size_t>& taken);

}  // namespace warpsight::compare
