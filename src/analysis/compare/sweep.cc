#include "analysis/compare/sweep.h"

#include <set>

#include "base/text.h"

namespace warpsight::compare {
namespace {

constexpr size_t most_variants = 1000;

bool mentions(std::string_view text, const std::string& parameter) { return fill_in(text, {{parameter, ""}}) != text; }

void check_sweep(const Sweep& sweep) {
  const size_t commands = sweep.commands.size();
  if (sweep.setups.size() > 1 && sweep.setups.size() != commands)
    throw Error("give --setup once, or once for each of the {}", counted(commands, "command"));
  if (!sweep.names.empty() && sweep.names.size() != commands)
    throw Error("give --name once for each of the {}", counted(commands, "command"));
  if (std::ranges::any_of(sweep.commands, [](const std::string& command) { return trim(command).empty(); }))
    throw Error("a command is empty");
  std::set<std::string> seen = {"dir"};
  for (const auto& [name, values] : sweep.parameters) {
    const auto uses = [&name = name](const std::string& text) { return mentions(text, name); };
    if (!seen.insert(name).second) throw Error("-L {0}: {{{0}}} already has a meaning", name);
    if (std::ranges::none_of(sweep.commands, uses) && std::ranges::none_of(sweep.setups, uses))
      throw Error("-L {0}: no command or set-up has {{{0}}} in it", name);
  }
}

}  // namespace

std::string fill_in(std::string_view text, const std::map<std::string, std::string>& values) {
  std::string filled;
  for (size_t at = 0; at < text.size(); ++at) {
    const size_t end = text[at] == '{' && (at == 0 || text[at - 1] != '$') ? text.find('}', at) : text.npos;
    const auto value = end == text.npos ? values.end() : values.find(std::string(text.substr(at + 1, end - at - 1)));
    if (value == values.end()) {
      filled += text[at];
    } else {
      filled += value->second;
      at = end;
    }
  }
  return filled;
}

std::string unique_name(const std::string& name, std::map<std::string, size_t>& taken) {
  const size_t uses = ++taken[name];
  return uses == 1 ? name : unique_name(fmt::format("{} #{}", name, uses), taken);
}

std::vector<Plan> plan_variants(const Sweep& sweep) {
  check_sweep(sweep);
  std::vector<Plan> plans;
  std::map<std::string, size_t> names;
  for (size_t index = 0; index < sweep.commands.size(); ++index) {
    const std::string& command = sweep.commands[index];
    const std::string setup = sweep.setups.empty() ? "" : sweep.setups[std::min(index, sweep.setups.size() - 1)];
    std::string name = sweep.names.empty() ? command : sweep.names[index];
    if (name.starts_with("{dir}/")) name.erase(0, name.find('/') + 1);
    std::vector<std::map<std::string, std::string>> combinations(1);
    for (const auto& [parameter, values] : sweep.parameters) {
      if (!mentions(command, parameter) && !mentions(setup, parameter)) continue;
      if (!mentions(name, parameter)) name += fmt::format(" {0}={{{0}}}", parameter);
      for (const std::map<std::string, std::string>& shorter : std::exchange(combinations, {})) {
        for (const std::string_view value : split(values, ','))
          combinations.emplace_back(shorter)[parameter] = trim(value);
        if (plans.size() + combinations.size() > most_variants) throw Error("that is more than 1,000 variants");
      }
    }
    for (const std::map<std::string, std::string>& values : combinations)
      plans.push_back({unique_name(fill_in(name, values), names), fill_in(command, values), fill_in(setup, values),
                       values, fill_in(sweep.check, values)});
  }
  return plans;
}

}  // namespace warpsight::compare
