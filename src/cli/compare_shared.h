// What `compare` and `bench` do alike, and --fail-on wherever it is taken.
#pragma once

#include "analysis/compare/gate.h"
#include "cli/shared.h"
#include "profile/selection.h"

namespace warpsight::cli {

inline constexpr int gate_failed_status = 1;

struct ComparisonOptions {
  KernelOptions kernels;
  RuleOptions rules;
  ShowOptions show;
  std::vector<std::string> pairs;
  std::string tolerance = "1%";
};

void add_comparison_options(CLI::App& command, ComparisonOptions& options);
void add_block_option(CLI::App& command, std::vector<uint32_t>& sizes);
void add_fail_on_option(CLI::App& command, std::vector<std::string>& words);

std::optional<std::array<uint32_t, 3>> block_shape(std::vector<uint32_t> sizes);
compare::Conditions parse_conditions(const std::vector<std::string>& words);
compare::Request make_request(std::string kind, const ComparisonOptions& options);

// --kernel over several variants: a pattern need only match in one of them, as when a kernel was renamed.
class SharedFilter {
 public:
  explicit SharedFilter(const KernelOptions& options);

  // With the patterns that match here; nothing if no kernel would be left.
  std::optional<profile::KernelFilter> narrow_to(const compare::Variant& variant);
  // Returns the same.
  std::optional<profile::KernelFilter> apply(compare::Variant& variant);
  // An Error that lists near names, if a pattern has matched in no variant.
  void require_matches() const;

 private:
  const KernelOptions& options_;
  std::vector<profile::Kernel> seen_;
};

// Applies the gate and writes the result. Returns the exit status.
int conclude(compare::Result& result, const compare::Request& request, const ComparisonOptions& options);

// --fail-on for `inspect` and `report`: a line for each failure. The profile must have its advice.
std::string gate_failures(const std::vector<std::string>& words, const profile::Profile& profile,
                          const profile::UserCode& user_code, std::optional<std::array<uint32_t, 3>> block = {});
// Prints them to stderr, and returns the exit status.
int gate_status(const std::string& failures);

}  // namespace warpsight::cli
