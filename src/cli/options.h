// The options that several commands take, and how they are spelled.
#pragma once

#include <CLI/CLI.hpp>
#include <optional>
#include <string>
#include <vector>

namespace warpsight::cli {

struct KernelOptions {
  std::vector<std::string> kernels;
  std::vector<std::string> excluded_kernels;
  std::vector<std::string> library_paths;
};

struct RuleOptions {
  std::vector<std::string> rules;  // empty for all
  std::vector<std::string> ignored;
};

struct ShowOptions {
  std::string format = "text";
  std::string output;  // empty for stdout
  std::optional<size_t> top;
  bool instructions = false;
  std::string lines;
  std::string by;
  std::vector<std::string> fail_on;
};

struct ProbeOptions {
  bool every_block = false;
  std::string means = "registers";
};

// Each use takes one value, so that the files after it are not taken for more.
CLI::Option* add_repeatable(CLI::App& command, const char* name, std::vector<std::string>& values, const char* type,
                            const char* help);
// For an option's check(): it takes any value, but the help and the completions offer these.
CLI::Validator suggesting(const std::vector<std::string>& words);
void add_kernel_options(CLI::App& command, KernelOptions& options);
void add_rule_options(CLI::App& command, RuleOptions& options);
void add_output_option(CLI::App& command, std::string& output);
void add_output_options(CLI::App& command, ShowOptions& options, const std::vector<std::string>& formats);
void add_show_options(CLI::App& command, ShowOptions& options);
void add_probe_options(CLI::App& command, ProbeOptions& options);

}  // namespace warpsight::cli
