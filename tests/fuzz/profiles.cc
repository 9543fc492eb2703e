// A profile, through advice to each format that shows it. An input is a whole profile, so `report` can replay it.
#include <fmt/ranges.h>

#include "analysis/advise.h"
#include "analysis/compare/variant.h"
#include "formats/findings.h"
#include "formats/gpuscout/result.h"
#include "formats/html/html.h"
#include "formats/instcount/writer.h"
#include "formats/trace.h"
#include "fuzz/fuzz.h"
#include "profile/database.h"
#include "profile/ranks.h"
#include "profile/store.h"

namespace warpsight::fuzz {
namespace {

void read_profile(Bytes file) {
  profile::Profile profile = profile::read_profile(as_file(file));
  const size_t choice = std::hash<std::string_view>()(as_text(file));
  if (choice % 7 == 0) {
    profile::RankMerger merger(2);
    merger.add(profile, "one");
    for (profile::Kernel& kernel : profile.kernels) {
      for (profile::RankShare& share : kernel.measured.ranks) ++share.rank;
    }
    merger.add(std::move(profile), "other");
    profile = merger.finish();
  }
  analysis::advise(profile, {.for_listing = true});
  formats::View view{.kind = "report", .instructions = choice % 5 < 3, .every_sm = true};
  view.by = static_cast<formats::Grouping>(choice % (static_cast<size_t>(formats::Grouping::slice) + 1));
  for (const auto show : {formats::text_report, formats::csv_report, formats::markdown_report, formats::instcount_text})
    attempt([&] { show(profile, view); });
  // These are slow, so they take turns.
  constexpr std::array others = {formats::json_report, formats::html_report, gpuscout::result_json,
                                 formats::instcount_json};
  attempt([&] { others.at(choice / 64 % others.size())(profile, view); });
  attempt([&] { formats::write_trace(profile, {}, choice % 11 < 5, [](std::string_view /*piece*/) {}); });
  formats::sarif_report(formats::group_findings(profile.kernels), profile.diagnostics, profile.kernels, view);
  compare::baseline_of(compare::variant_of(std::move(profile), view.user_code));
}

std::vector<std::string> column_of(profile::Database& database, const std::string& query) {
  std::vector<std::string> cells;
  std::string cell;
  for (profile::Statement rows = database.prepare(query); rows.next(cell);) cells.push_back(cell);
  return cells;
}

// SQLite's pages are not ours to test, so this changes a cell or a column, or drops a row.
void mutate_profile(Buffer& file, Random& random) {
  const Path path = as_file(file);
  profile::Database database(path, profile::Database::Access::write);
  database.execute("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF");
  std::vector<std::string> tables = column_of(database, "SELECT name FROM sqlite_master WHERE type = 'table'");
  std::erase_if(tables, [&](auto& name) { return column_of(database, "SELECT 1 FROM " + name + " LIMIT 1").empty(); });
  tables.insert(tables.end(), 6, "instructions");
  const std::string table = any_of(tables, random);
  const std::vector<std::string> columns =
      column_of(database, fmt::format(R"(SELECT '"' || name || '"' FROM pragma_table_info('{}'))", table));
  const std::string column = table == "instructions" && random() % 2 == 0 ? "text" : any_of(columns, random);
  const std::vector<std::string> cells = column_of(database, fmt::format("SELECT {} FROM {}", column, table));
  const std::string& old = any_of(cells, random);
  const std::string row = fmt::format("WHERE ({}) IS (SELECT * FROM {} LIMIT 1 OFFSET {})", fmt::join(columns, ", "),
                                      table, &old - cells.data());
  profile::Statement update =
      database.prepare(fmt::format("UPDATE OR REPLACE {} SET {} = ? {}", table, column, random() % 8 == 0 ? "" : row));
  constexpr std::array reals = {-1.5, 1e-300, 1e300, -1e300, std::numeric_limits<double>::infinity()};
  const size_t how = random() % 16;
  if (how == 0) {
    database.execute(fmt::format("DELETE FROM {} {}", table, random() % 2 == 0 ? "" : row));
  } else if (how == 1) {
    update.run(std::optional<int>());
  } else if (how == 2) {
    update.run(any_of(reals, random));
  } else if (how == 3) {
    update.run(any_of(cells, random));
  } else if (how == 4 || old.find_first_not_of("-.0123456789") != std::string::npos) {
    Buffer text(old.begin(), old.end());
    change_bytes(text, 16);
    update.run(as_text(text));
  } else {
    update.run(other_number(std::strtoll(old.c_str(), nullptr, 10), random));
  }
  file = read_file(path);
}

}  // namespace

const Reader profiles = {read_profile, mutate_profile};

}  // namespace warpsight::fuzz
