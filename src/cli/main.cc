// The command line: which command runs, and which exit status each failure gets.
#include "base/toolkit.h"
#include "cli/commands.h"
#include "cli/outline.h"
#include "formats/terminal.h"

namespace warpsight::cli {
namespace {

constexpr int bad_input_status = 2;

int run(std::vector<std::string> arguments) {
  CLI::App app("warpsight tells why a GPU kernel is slow, on which line, and what the fix is worth", "warpsight");
  app.formatter_fn([](const CLI::App* asked, const auto&, auto) { return help_text(outline_of(*asked)); });
  app.set_help_flag("-h,--help", "Show this help");
  app.set_version_flag("--version", "warpsight " WARPSIGHT_VERSION, "Show the version");
  app.require_subcommand(0, 1);
  std::vector<std::string> program;
  const std::vector<std::string> command_line = arguments;
  const std::vector<Command> commands = {add_profile(app, program, command_line),
                                         add_report(app),
                                         add_inspect(app),
                                         add_compare(app),
                                         add_bench(app),
                                         add_instrument(app),
                                         add_doctor(app),
                                         add_gpuscout(app),
                                         add_instcount(app, program),
                                         add_completion(app),
                                         add_help(app)};

  const std::string name = arguments.empty() ? "" : arguments.front();
  const auto is_named = [&](const Command& command) { return command.parser->get_name() == name; };
  if (!name.empty() && !name.starts_with('-') && std::ranges::none_of(commands, is_named))
    throw Error("there is no command '{0}'; see --help. To profile a program: warpsight profile -- {0}", name);
  if (name == "profile" || name == "instcount" || name == "bench") prefer_pythons_of(arguments);

  // The program's arguments are kept from the parser, which would split "[a,b]" into two.
  if (name == "profile") {
    const auto dashes = std::ranges::find(arguments, "--");
    program.assign(dashes + (dashes == arguments.end() ? 0 : 1), arguments.end());
    arguments.erase(dashes, arguments.end());
  }
  if (name == "instcount") program = take_instcount_program(arguments);
  try {
    std::ranges::reverse(arguments);
    app.parse(arguments);
  } catch (const CLI::Success& asked) {
    return app.exit(asked);
  }
  for (const Command& command : commands) {
    if (command.parser->parsed()) return command.run();
  }
  fmt::print(stderr, "{}", app.help());
  return bad_input_status;
}

}  // namespace
}  // namespace warpsight::cli

int main(int count, char** arguments) {
  try {
    return warpsight::cli::run({arguments + 1, arguments + count});
  } catch (const std::exception& error) {
    const bool is_usage = dynamic_cast<const CLI::Error*>(&error) != nullptr;
    std::fprintf(stderr, "warpsight: %s%s\n", warpsight::formats::printable(error.what()).c_str(),
                 is_usage ? "; see --help" : "");
    const bool is_profile =
        count > 1 && (std::string_view(arguments[1]) == "profile" || std::string_view(arguments[1]) == "instcount");
    return is_profile ? warpsight::cli::own_failure_status : warpsight::cli::bad_input_status;
  }
}
