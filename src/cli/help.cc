// --help, and the man page.
#include <fmt/ranges.h>

#include "base/text.h"
#include "cli/outline.h"
#include "cli/shared.h"

namespace warpsight::cli {
namespace {

constexpr size_t help_width = 100;
constexpr size_t option_column = 28;
constexpr size_t command_column = 14;

// `heading`, and then `text` from `column` on.
std::string help_row(const std::string& heading, const std::string& text, size_t column) {
  std::string rows;
  std::string line = heading;
  const auto end_line = [&] { rows += std::exchange(line, "") + '\n'; };
  if (!line.empty() && line.size() + 2 > column) end_line();
  for (const std::string_view word : split(text, ' ')) {
    if (line.size() > column && line.size() + 1 + word.size() > help_width) end_line();
    line.resize(line.size() > column ? line.size() + 1 : column, ' ');
    line += word;
  }
  end_line();
  return rows;
}

std::string roff(std::string_view text) {
  const std::map<char, std::string_view> escapes = {{'\\', "\\e"},  {'-', "\\-"},   {'\'', "\\(aq"}, {'"', "\\(dq"},
                                                    {'`', "\\(ga"}, {'~', "\\(ti"}, {'^', "\\(ha"}};
  std::string escaped = text.starts_with('.') ? "\\&" : "";
  for (const char& character : text) {
    const auto escape = escapes.find(character);
    escaped += escape == escapes.end() ? std::string_view(&character, 1) : escape->second;
  }
  return escaped;
}

std::string man_item(std::string_view heading, std::string_view text) {
  return fmt::format(".TP\n\\fB{}\\fR\n{}.\n", roff(heading), roff(text));
}

std::string man_options(const CommandOutline& command) {
  std::string page;
  for (const OptionOutline& argument : command.arguments) page += man_item(argument.heading(), argument.explanation());
  for (const OptionGroup& group : command.groups) {
    if (&group != &command.groups.front()) page += fmt::format(".PP\n{}:\n", roff(group.title));
    for (const OptionOutline& option : group.options) {
      if (command.name.empty() || option.names.back() != "--help")
        page += man_item(option.heading(), option.explanation());
    }
  }
  return page;
}

std::string man_examples(const CommandOutline& command) {
  std::string page;
  for (const auto& [purpose, line] : command.examples)
    page += fmt::format("{}{}:\n.RS 4\n{}\n.RE\n", page.empty() ? "" : ".PP\n", roff(purpose), roff(line));
  return page;
}

constexpr const char* man_opening = R"(.nh
.ad l
.SH NAME
warpsight \- tell why a GPU kernel is slow, on which line, and what the fix is worth
)";

constexpr const char* man_description = R"(.SH DESCRIPTION
warpsight runs a CUDA or OpenCL program as it is: no rebuild, no root,
and no permission for hardware counters.
For a launch that it looks into, it runs a twin of the kernel:
the same code with a few counting instructions added.
The other launches run untouched, so one run gives true times and exact counts.
It also inspects and compares binaries, with no GPU.
)";

constexpr const char* man_ending = R"(.SH EXIT STATUS
.B profile
and
.B instcount
exit with the program's status, with 128+N after signal N,
or with 125 if warpsight failed or measured nothing.
The others exit with 0 when done,
1 if a \-\-fail\-on condition was met or a variant failed,
and 2 for bad usage or input.
.SH ENVIRONMENT
.TP
.BR WARPSIGHT_NVDISASM ", " WARPSIGHT_PTXAS
The program to use.
.TP
.B WARPSIGHT_CUPTI
The library to use, or its folder.
.TP
.BR CUDA_HOME ", " CUDA_PATH
The first toolkit in which those are looked for.
Then come other toolkits, and then Python's packages.
.TP
.B WARPSIGHT_CACHE_DIR
The cache, by default $XDG_CACHE_HOME/warpsight.
It is safe to delete.
.TP
.B NO_COLOR
Turns colour off.
.SH SEE ALSO
The full manual starts at
.IR share/doc/warpsight/README.md ,
under the folder in which warpsight is installed.
)";

std::string man_page(const CommandOutline& top) {
  std::string page = ".TH WARPSIGHT 1 \"\" \"warpsight " WARPSIGHT_VERSION "\"\n";
  page += man_opening;
  page += ".SH SYNOPSIS\n.nf\n";
  for (const CommandOutline& command : top.commands) page += roff(command.usage) + '\n';
  page += fmt::format(".fi\n{}.SH OPTIONS\n{}.SH COMMANDS\n", man_description, man_options(top));
  for (const CommandOutline& command : top.commands) {
    page += fmt::format(".SS {}\n{}.\n{}.PP\n{}", roff(command.usage), roff(command.summary), man_options(command),
                        man_examples(command));
  }
  return fmt::format("{}.SH EXAMPLES\n{}{}", page, man_examples(top), man_ending);
}

struct HelpOptions {
  std::string command;
  bool man = false;
  std::string output;
};

}  // namespace

std::string help_text(const CommandOutline& command) {
  std::string text = fmt::format("{}\nUsage: {}\n", help_row("", command.summary + ".", 0), command.usage);
  if (!command.commands.empty()) text += "\nCommands:\n";
  for (const CommandOutline& one : command.commands) text += help_row("  " + one.name, one.summary, command_column);
  const auto add_group = [&](const OptionGroup& group) {
    if (!group.options.empty()) text += fmt::format("\n{}:\n", group.title);
    for (const OptionOutline& one : group.options)
      text += help_row("  " + one.heading(), one.explanation(), option_column);
  };
  add_group({"Arguments", command.arguments});
  std::ranges::for_each(command.groups, add_group);
  text += "\nExamples:\n";
  for (const auto& [purpose, line] : command.examples) text += fmt::format("  # {}\n  {}\n", purpose, line);
  if (command.name.empty()) text += "\n'warpsight COMMAND --help' shows a command's options and examples.\n";
  return text;
}

Command add_help(CLI::App& app) {
  const auto options = std::make_shared<HelpOptions>();
  std::vector<std::string> names;
  CLI::App& command = *app.add_subcommand("help", "Show a command's help, or write the man page");
  for (const CLI::App* one : app.get_subcommands({})) names.push_back(one->get_name());
  CLI::Option* topic =
      command.add_option("COMMAND", options->command, "Default: the list of commands")->check(CLI::IsMember(names));
  command.add_flag("--man", options->man, "Write the man page, as roff")->excludes(topic);
  add_output_option(command, options->output);
  return {&command, [options, &app] {
            const CommandOutline outline =
                outline_of(options->command.empty() ? app : *app.get_subcommand(options->command));
            write_output(options->output, options->man ? man_page(outline) : help_text(outline));
            return 0;
          }};
}

}  // namespace warpsight::cli
