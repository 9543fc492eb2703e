// The commands. Each adds itself to the command line, with its options.
#pragma once

#include <functional>

#include "cli/options.h"

namespace warpsight::cli {

inline constexpr int own_failure_status = 125;  // for `profile`, whose other statuses are the program's

struct Command {
  const CLI::App* parser;
  std::function<int()> run;  // returns the exit status, or throws an Error
};

// `program` will hold the words after "--".
Command add_profile(CLI::App& app, const std::vector<std::string>& program,
                    const std::vector<std::string>& command_line);
Command add_report(CLI::App& app);
Command add_inspect(CLI::App& app);
Command add_compare(CLI::App& app);
Command add_bench(CLI::App& app);
Command add_instrument(CLI::App& app);
// Leaves the command and its options in `arguments`, and gives the program and its own.
std::vector<std::string> take_instcount_program(std::vector<std::string>& arguments);
Command add_instcount(CLI::App& app, const std::vector<std::string>& program);
Command add_doctor(CLI::App& app);
Command add_gpuscout(CLI::App& app);
Command add_completion(CLI::App& app);
// Knows of the commands that were added before it.
Command add_help(CLI::App& app);

}  // namespace warpsight::cli
