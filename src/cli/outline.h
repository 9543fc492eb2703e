// The command line as it is told to people. --help, the man page and the completions are all made from this, and this
// from the parser's own definition.
#pragma once

#include <string>
#include <vector>

#include "cli/options.h"

namespace warpsight::cli {

struct OptionOutline {
  std::vector<std::string> names;  // with their dashes; none for a positional argument
  std::string value;               // what the value is called, such as FILE; empty for a flag
  std::string description;
  std::vector<std::string> choices;
  bool is_repeatable = false;

  std::string heading() const;  // "-o, --output FILE"
  std::string explanation() const;
  bool takes_path() const;
};

struct OptionGroup {
  std::string title;
  std::vector<OptionOutline> options;
};

struct Example {
  std::string purpose;
  std::string line;
};

struct CommandOutline {
  std::string name;  // empty for warpsight itself
  std::string summary;
  std::string usage;
  std::vector<OptionOutline> arguments;
  std::vector<OptionGroup> groups;
  std::vector<Example> examples;
  bool runs_program = false;  // whether its last arguments are another command line
  std::vector<CommandOutline> commands;

  std::vector<OptionOutline> options() const;
};

CommandOutline outline_of(const CLI::App& app);
std::vector<Example> examples_of(const std::string& command);
// What --help prints.
std::string help_text(const CommandOutline& command);

}  // namespace warpsight::cli
