// A comment that is not understood silences nothing, and is said to: a gate must not pass because of a slip.
#include "analysis/silence.h"

#include "analysis/findings.h"
#include "base/text.h"

namespace warpsight::analysis {
namespace {

constexpr std::string_view any_rule = "all";
constexpr std::string_view name_letters = "abcdefghijklmnopqrstuvwxyz0123456789-/";

// By file and line.
using Silences = std::map<std::pair<std::string_view, uint32_t>, std::set<std::string>>;

// "Bank_Conflict" is "bank-conflict".
std::string as_rules_are_spelt(std::string_view text) {
  std::string plain(text);
  for (char& letter : plain) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
    if (letter == '_') letter = '-';
  }
  return plain;
}

bool has_form_of_a_rule(std::string_view word) { return word.find_first_of("-/") != word.npos; }

// Such as "spill" and "bankconflict".
bool is_part_of_a_rule(std::string_view word) {
  return word.size() > 3 && std::ranges::any_of(rule_table(), [&](const Rule& rule) {
           std::string letters(rule.name);
           std::erase(letters, '-');
           return contains(letters, word);
         });
}

// Of the text after "ignore": names, and then a reason. A reason alone starts with "since", "because" or punctuation.
std::set<std::string> rules_named(std::string_view text) {
  std::set<std::string> names;
  for (size_t start = 0; (start = text.find_first_of(name_letters.substr(0, name_letters.find('-')))) != text.npos;) {
    const std::string_view before = text.substr(0, start);
    if (contains(before, "*/")) break;
    const std::string_view word = text.substr(start, text.find_first_not_of(name_letters, start) - start);
    text.remove_prefix(start + word.size());
    if (!names.empty() && word == "and") continue;
    const bool is_set_off = before.find_first_of(",;.") != before.npos || contains(before, "- ");
    const bool starts_reason = word == "since" || word == "because" || (is_set_off && !is_part_of_a_rule(word));
    if (!has_form_of_a_rule(word) && (starts_reason || !names.empty())) break;
    names.emplace(word);
  }
  if (names.empty()) names.emplace(any_rule);
  return names;
}

// The text after "warpsight: ignore", if the line has that in a comment.
std::optional<std::string_view> request_in(std::string_view line) {
  constexpr std::string_view mark = "warpsight:";
  constexpr std::string_view verb = "ignore";
  const size_t at = line.find(mark);
  if (at == line.npos || std::min({line.find("//"), line.find("/*"), line.find('#')}) > at) return std::nullopt;
  const std::string_view rest = trim(line.substr(at + mark.size()));
  return rest.starts_with(verb) ? std::optional(rest.substr(verb.size())) : std::nullopt;
}

bool is_only_a_comment(std::string_view line) {
  const std::string_view before = trim(line.substr(0, line.find("warpsight:")));
  const bool is_directive = before.starts_with('#') && (contains(before, "//") || contains(before, "/*"));
  return before.starts_with("//") || before.starts_with("/*") || (before.starts_with('#') && !is_directive);
}

Silences read_silences(profile::Profile& profile) {
  Silences silences;
  for (const auto& [file, text] : profile.sources) {
    const std::string plain = as_rules_are_spelt(without_byte_order_mark(text));
    if (!contains(plain, "warpsight:")) continue;
    for (uint32_t number = 0; const std::string_view line : split(plain, '\n')) {
      ++number;
      const std::optional<std::string_view> request = request_in(line);
      if (!request) continue;
      for (const std::string& name : rules_named(*request)) {
        silences[{file, number + (is_only_a_comment(line) ? 1 : 0)}].insert(name);
        if (name == any_rule || std::ranges::count(rule_table(), name, &Rule::name) != 0 ||
            profile::is_rule_of_a_tool(name))
          continue;
        profile.note("unknown-rule",
                     fmt::format("{}:{} silences '{}', which is not a rule; a reason starts with a comma or 'since'",
                                 file, number, name));
      }
    }
  }
  return silences;
}

}  // namespace

void drop_silenced_findings(profile::Profile& profile) {
  const Silences silences = read_silences(profile);
  const auto is_silenced = [&](const profile::Finding& finding) {
    const auto is_silent_at = [&](const binary::SourceFrame& frame) {
      const auto found = silences.find({frame.file, frame.line});
      return found != silences.end() && (found->second.contains(std::string(any_rule)) ||
                                         found->second.contains(as_rules_are_spelt(finding.rule)));
    };
    return is_silent_at({finding.file, finding.line}) || std::ranges::any_of(finding.inline_stack, is_silent_at);
  };
  for (profile::Kernel& kernel : profile.kernels) {
    if (kernel.advice) std::erase_if(kernel.advice->findings, is_silenced);
  }
  if (profile.program) std::erase_if(profile.program->findings, is_silenced);
}

}  // namespace warpsight::analysis
