#include "collect/plugin/tool_output.h"

#include <cmath>
#include <cstring>

#include "base/hash.h"
#include "target/object/names.h"

namespace warpsight::measure {
namespace {

constexpr size_t longest_name = 200;
constexpr size_t longest_message = 10'000;
constexpr size_t most_columns = 64;
constexpr size_t most_totals = 10'000;
constexpr size_t most_findings = 10'000;

std::string checked_text(const char* text, size_t longest, std::string_view what) {
  if (text == nullptr || *text == 0 || strnlen(text, longest + 1) > longest)
    throw Error("{} must have 1 to {} bytes", what, longest);
  return text;
}

void add_figure(profile::Figure& sum, const WarpsightFigure& figure, bool is_share) {
  if (is_share != (figure.is_share != 0)) throw Error("'{}' is given both as a share and as a number", figure.name);
  sum += {figure.value, is_share ? std::optional(figure.out_of) : std::nullopt};
  // Far above any count, and low enough that no sum or ratio of them overflows.
  constexpr double largest = 1e100;
  const auto is_fit = [](double number) { return std::abs(number) <= largest; };  // NaN is not
  if (!is_fit(sum.value) || !is_fit(sum.out_of.value_or(0)))
    throw Error("'{}' is given something that is no number between -1e100 and 1e100", figure.name);
}

}  // namespace

std::string checked_identifier(const char* text, std::string_view what) {
  std::string name = checked_text(text, longest_name, what);
  if (name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") != std::string::npos || name.front() == '-')
    throw Error("{} must be of a-z, 0-9 and hyphens between them, unlike '{}'", what, name);
  return name;
}

const profile::Instruction& ToolOutput::instruction_at(uint32_t index) const {
  if (index >= kernel_.listing.instructions.size())
    throw Error("it names instruction {}, and there are {}", index, kernel_.listing.instructions.size());
  return kernel_.listing.instructions[index];
}

void ToolOutput::add_to_column(uint32_t instruction, const WarpsightFigure& figure) {
  const std::string name = checked_text(figure.name, longest_name, "a column's name");
  std::vector<profile::ToolColumn>& columns = report_.columns;
  if (totals_.contains(name)) throw Error("'{}' is both a column and a total", name);
  auto column = std::ranges::find(columns, name, &profile::ToolColumn::name);
  if (column == columns.end()) column = columns.insert(column, {name});
  if (columns.size() > most_columns) throw Error("it adds more than {} columns", most_columns);
  const bool is_share = column->by_offset.empty() ? figure.is_share != 0 : column->is_share();
  add_figure(column->by_offset[instruction_at(instruction).offset], figure, is_share);
}

void ToolOutput::add_to_total(const WarpsightFigure& figure) {
  const std::string name = checked_text(figure.name, longest_name, "a total's name");
  if (std::ranges::count(report_.columns, name, &profile::ToolColumn::name) != 0)
    throw Error("'{}' is both a column and a total", name);
  const auto [entry, is_new] = totals_.try_emplace(name, totals_.size());
  if (is_new) report_.totals.push_back({name});
  if (totals_.size() > most_totals) throw Error("it adds more than {} totals", most_totals);
  profile::Figure& sum = report_.totals[entry->second].figure;
  add_figure(sum, figure, is_new ? figure.is_share != 0 : sum.out_of.has_value());
}

void ToolOutput::add_finding(const WarpsightFinding& given) {
  if (report_.findings.size() == most_findings) throw Error("it adds more than {} findings", most_findings);
  profile::Finding finding{report_.tool + "/" + checked_identifier(given.rule, "a rule's name"),
                           given.is_warning != 0 ? "warning" : "note"};
  finding.message = checked_text(given.message, longest_message, "a finding's message");
  if (given.fix != nullptr && *given.fix != 0)
    finding.fix = checked_text(given.fix, longest_message, "a finding's fix");
  const profile::Instruction& instruction = instruction_at(given.instruction);
  finding.offsets = {instruction.offset};
  if (instruction.location) {
    finding.inline_stack = kernel_.listing.locations[*instruction.location];
    const binary::SourceFrame& place = user_code_.place_of(finding.inline_stack);
    finding.file = place.file;
    finding.line = place.line;
  }
  report_.findings.push_back(std::move(finding));
}

// A finding is known by its rule, its kernel and its turn, so that it survives moved lines.
profile::ToolReport ToolOutput::finish(const std::string& evidence) {
  const binary::NameParts name = binary::split_name(binary::demangle(kernel_.name));
  std::map<std::string, int> turns;
  for (profile::Finding& finding : report_.findings) {
    const std::string identity = fmt::format("{} {}{} {}", finding.rule, name.scope, name.base, turns[finding.rule]++);
    finding.fingerprint = short_hash(identity);
    finding.evidence = evidence;
  }
  return std::move(report_);
}

}  // namespace warpsight::measure
