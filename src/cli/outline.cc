#include "cli/outline.h"

#include <fmt/ranges.h>

#include "base/text.h"

namespace warpsight::cli {
namespace {

OptionOutline outline_of_option(const CLI::Option& option) {
  OptionOutline outline{.description = option.get_description()};
  for (const std::string& name : option.get_snames()) outline.names.push_back("-" + name);
  for (const std::string& name : option.get_lnames()) outline.names.push_back("--" + name);
  if (option.get_expected_max() == 0) return outline;
  outline.is_repeatable = option.get_expected_max() > 1;

  // CLI11 tells of choices only here, as in "TEXT:{text,json}".
  const std::string type = option.get_type_name();
  const size_t start = type.find(":{");
  outline.value = outline.names.empty() ? option.get_name() : type.substr(0, start);
  if (start == std::string::npos) return outline;
  for (const std::string_view choice : split(std::string_view(type).substr(start + 2, type.size() - start - 3), ','))
    outline.choices.emplace_back(choice);
  return outline;
}

}  // namespace

std::string OptionOutline::heading() const {
  return fmt::format("{}{}{}", fmt::join(names, ", "), names.empty() || value.empty() ? "" : " ", value);
}

std::string OptionOutline::explanation() const {
  std::vector<std::string> sentences;
  if (!description.empty()) sentences.push_back(description);
  const auto is_told = [&](const std::string& choice) { return contains(description, choice); };
  if (!std::ranges::all_of(choices, is_told)) sentences.push_back(fmt::format("Choices: {}", fmt::join(choices, ", ")));
  if (is_repeatable && !names.empty() && value != "X,Y,Z") sentences.emplace_back("Repeatable");
  return fmt::format("{}", fmt::join(sentences, ". "));
}

bool OptionOutline::takes_path() const {
  return names.empty() ? choices.empty() : value == "FILE" || value == "DIR" || value == "LIB.so";
}

std::vector<OptionOutline> CommandOutline::options() const {
  std::vector<OptionOutline> all;
  for (const OptionGroup& group : groups) all.insert(all.end(), group.options.begin(), group.options.end());
  return all;
}

CommandOutline outline_of(const CLI::App& app) {
  const bool is_top = app.get_parent() == nullptr;
  CommandOutline outline{is_top ? "" : app.get_name(), app.get_description()};
  outline.usage =
      is_top ? "warpsight COMMAND [OPTIONS] [ARGUMENTS]" : fmt::format("warpsight {} [OPTIONS]", outline.name);
  outline.examples = examples_of(outline.name);
  // Their programs are taken off the command line before the parser sees it.
  outline.runs_program = outline.name == "profile" || outline.name == "instcount";
  if (outline.runs_program) outline.usage += " -- PROGRAM [ARGUMENTS]";
  for (const CLI::Option* option : app.get_options()) {
    const std::string& title = option->get_group();
    if (title.empty()) continue;  // hidden
    OptionOutline one = outline_of_option(*option);
    if (!one.names.empty()) {
      const auto group = std::ranges::find(outline.groups, title, &OptionGroup::title);
      (group == outline.groups.end() ? outline.groups.emplace_back(OptionGroup{title}) : *group)
          .options.push_back(std::move(one));
    } else if (!outline.runs_program) {
      const std::string word = one.value + (one.is_repeatable ? "..." : "");
      outline.usage += option->get_required() ? " " + word : " [" + word + "]";
      outline.arguments.push_back(std::move(one));
    }
  }
  for (const CLI::App* command : app.get_subcommands({})) outline.commands.push_back(outline_of(*command));
  return outline;
}

}  // namespace warpsight::cli
