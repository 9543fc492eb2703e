// The text and JSON of Intel's instcount, through to the rules for Xe code.
#include "analysis/findings.h"
#include "formats/instcount/reader.h"
#include "fuzz/fuzz.h"

namespace warpsight::fuzz {
namespace {

void read_instcount(Bytes input) {
  if (!instcount::is_report(input)) return;
  const Path file = as_file(input);
  profile::Profile profile = instcount::read_report(file);
  const std::vector<std::string> rules = {"register-spill",  "local-array",      "unvectorized-access",
                                          "hot-atomic",      "divergent-branch", "type-conversion",
                                          "accidental-fp64", "integer-division"};
  for (profile::Kernel& kernel : profile.kernels) {
    if (kernel.arch != "sass") analysis::find_faults(analysis::Listing(kernel), rules, {});
    kernel.measured.launches.reset();
  }
  if (input.size() % 4 == 0) instcount::join_report(file, profile);
}

// A number is replaced whole, so that JSON stays JSON.
void mutate_instcount(Buffer& input, Random& random) {
  const std::string_view text = as_text(input);
  const size_t start = text.find_first_of("0123456789", &any_of(text, random) - text.data());
  if (start == std::string_view::npos || random() % 2 == 0) return change_bytes(input, 256);
  const size_t end = std::min(text.find_first_not_of("0123456789", start), text.size());
  const uint64_t number = other_number(0, random);
  const std::string digits = random() % 8 == 0 ? fmt::format("-{}e{}", number, random() % 40) : std::to_string(number);
  input.insert(input.erase(input.begin() + start, input.begin() + end), digits.begin(), digits.end());
}

}  // namespace

const Reader instcount_reports = {read_instcount, mutate_instcount};

}  // namespace warpsight::fuzz
