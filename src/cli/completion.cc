// Completion scripts for bash, zsh and fish. Each holds the whole command line, so pressing Tab starts no program.
#include <fmt/ranges.h>

#include "base/text.h"
#include "cli/outline.h"
#include "cli/shared.h"

namespace warpsight::cli {
namespace {

// In single quotes, as all three shells read them.
std::string shell_word(std::string_view text) { return fmt::format("'{}'", fmt::join(split(text, '\''), R"('\'')")); }

std::string choices_of(const OptionOutline& option) { return fmt::format("{}", fmt::join(option.choices, " ")); }

// Bash cuts words at "=" and ":". What this leaves empty, it completes as a file.
constexpr const char* bash_function = R"bash(
_warpsight() {
  local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} command=${COMP_WORDS[1]}
  local options='' arguments='' program='' index start
  COMPREPLY=()
  ((COMP_CWORD > 1)) || command=''
  _warpsight_command "$command"

  for ((index = 2; index < COMP_CWORD; ++index)); do
    [[ ${COMP_WORDS[index]} == -- ]] || continue
    if [[ $program ]] && declare -F _command_offset >/dev/null; then
      _command_offset $((index + 1))
    elif [[ $program && $current != */* ]] && ((index + 1 == COMP_CWORD)); then
      mapfile -t COMPREPLY < <(compgen -c -- "$current")
    fi
    return 0
  done

  if [[ $current == = ]]; then
    current=''
  elif [[ $previous == = ]]; then
    previous=${COMP_WORDS[COMP_CWORD - 2]}
  fi
  if _warpsight_value "$command" "$previous"; then
    start=${current%"${current##*,}"}
  elif [[ $current == -* ]]; then
    arguments=$options
  fi
  [[ $arguments ]] || return 0
  compopt +o default 2>/dev/null
  mapfile -t COMPREPLY < <(compgen -P "${start-}" -W "$arguments" -- "${current##*,}")
}
complete -o default -F _warpsight warpsight
)bash";

std::string bash_completion(const CommandOutline& top) {
  std::string commands;
  std::string values;
  const auto add = [&](const CommandOutline& command) {
    std::vector<std::string> names;
    for (const OptionOutline& option : command.options()) {
      names.insert(names.end(), option.names.begin(), option.names.end());
      if (option.value.empty()) continue;
      // A blank list of words keeps files from being offered.
      values += fmt::format("    {0}:{1}) arguments={2} ;;\n", command.name,
                            fmt::join(option.names, " | " + command.name + ":"),
                            shell_word(option.takes_path() ? "" : choices_of(option) + " "));
    }
    std::vector<std::string> words =
        command.arguments.empty() ? std::vector<std::string>() : command.arguments[0].choices;
    for (const CommandOutline& one : command.commands) words.push_back(one.name);
    commands += fmt::format("    '{}') options='{}' arguments='{}' program={} ;;\n", command.name,
                            fmt::join(names, " "), fmt::join(words, " "), command.runs_program ? "yes" : "''");
  };
  add(top);
  std::ranges::for_each(top.commands, add);
  return fmt::format(
      "# shellcheck shell=bash\n_warpsight_command() {{\n  case $1 in\n{}  esac\n}}\n\n"
      "_warpsight_value() {{\n  case $1:$2 in\n{}    *) return 1 ;;\n  esac\n}}\n{}",
      commands, values, bash_function);
}

std::string zsh_text(std::string_view text) {
  std::string escaped;
  for (const char character : text) {
    if (contains(R"(\[]:$`)", {&character, 1})) escaped += '\\';
    escaped += character;
  }
  return escaped;
}

std::string zsh_value(const OptionOutline& option) {
  std::string action = option.takes_path() ? "_files" : " ";
  if (!option.choices.empty())
    action = fmt::format(fmt::runtime(option.is_repeatable ? "_sequence compadd - {}" : "({})"), choices_of(option));
  return fmt::format(":{}:{}", zsh_text(option.value), action);
}

std::string zsh_arguments(const CommandOutline& command) {
  std::string call = "_arguments -S";
  const auto add = [&](const std::string& specification) { call += " \\\n        " + shell_word(specification); };
  for (const OptionOutline& option : command.options()) {
    const bool is_flag = option.value.empty();
    for (const std::string& name : option.names) {
      const char* joiner = name.starts_with("--") ? "=" : "+";
      add(fmt::format("{}{}{}[{}]{}", option.is_repeatable ? "*" : "", name, is_flag ? "" : joiner,
                      zsh_text(option.description), is_flag ? "" : zsh_value(option)));
    }
  }
  for (const OptionOutline& argument : command.arguments)
    add((argument.is_repeatable ? "*" : "") + zsh_value(argument));
  if (command.runs_program) add("(-)*:::program:_normal");
  return call;
}

std::string zsh_completion(const CommandOutline& top) {
  std::string summaries;
  std::string cases;
  for (const CommandOutline& command : top.commands) {
    summaries += fmt::format("    {}\n", shell_word(command.name + ":" + command.summary));
    cases += fmt::format("    {})\n      {} ;;\n", command.name, zsh_arguments(command));
  }
  // The last lines serve both a file in $fpath and eval.
  return fmt::format(R"(#compdef warpsight
_warpsight() {{
  local -a summaries=(
{}  )
  if ((CURRENT == 2)); then
    _describe command summaries || {}
    return
  fi
  shift words
  ((--CURRENT))
  case $words[1] in
{}  esac
}}
if [[ $funcstack[1] == _warpsight ]]; then _warpsight "$@"; else compdef _warpsight warpsight; fi
)",
                     summaries, zsh_arguments(top), cases);
}

constexpr const char* fish_functions = R"(function __warpsight_in
    set -l words (commandline -opc)
    test "$words[2]" = "$argv[1]"; and not contains -- -- $words
end
function __warpsight_program
    set -l words (commandline -opc)
    set -l dashes (contains -i -- -- $words); or return
    set -e words[1..$dashes]
    complete -C (string join ' ' -- (string escape -- $words) (commandline -ct))
end
)";

std::string fish_rules(const CommandOutline& command) {
  const std::string start = fmt::format("complete -c warpsight -n '__warpsight_in {}'", command.name);
  std::string rules;
  for (const OptionOutline& option : command.options()) {
    rules += start;
    for (const std::string& name : option.names)
      rules += name.starts_with("--") ? " -l " + name.substr(2) : " -s " + name.substr(1);
    if (!option.value.empty()) rules += option.takes_path() ? " -r" : " -x";
    if (!option.choices.empty()) rules += " -a " + shell_word(choices_of(option));
    rules += fmt::format(" -d {}\n", shell_word(option.description));
  }
  for (const OptionOutline& argument : command.arguments) {
    if (!argument.choices.empty()) rules += fmt::format("{} -f -a {}\n", start, shell_word(choices_of(argument)));
  }
  if (command.runs_program) {
    rules += fmt::format("complete -c warpsight -n '__fish_seen_subcommand_from {}' -a '(__warpsight_program)'\n",
                         command.name);
  }
  for (const CommandOutline& one : command.commands)
    rules += fmt::format("{} -f -a {} -d {}\n", start, one.name, shell_word(one.summary));
  return rules;
}

std::string fish_completion(const CommandOutline& top) {
  std::string script = fish_functions + fish_rules(top);
  for (const CommandOutline& command : top.commands) script += fish_rules(command);
  return script;
}

struct CompletionOptions {
  std::string shell;
  std::string output;
};

}  // namespace

Command add_completion(CLI::App& app) {
  static const std::map<std::string, std::string (*)(const CommandOutline&)> writers = {
      {"bash", bash_completion}, {"fish", fish_completion}, {"zsh", zsh_completion}};
  const auto options = std::make_shared<CompletionOptions>();
  CLI::App& command = *app.add_subcommand("completion", "Write the script that completes commands in a shell");
  command.add_option("SHELL", options->shell)->required()->check(CLI::IsMember({"bash", "fish", "zsh"}));
  add_output_option(command, options->output);
  return {&command, [options, &app] {
            write_output(options->output, writers.at(options->shell)(outline_of(app)));
            return 0;
          }};
}

}  // namespace warpsight::cli
