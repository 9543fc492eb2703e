#include "profile/database.h"

#include "base/pipes.h"
#include "base/text.h"

namespace warpsight::profile {

Statement::Statement(sqlite3* database, const std::string& sql) : database_(database) {
  sqlite3_stmt* prepared = nullptr;
  check(sqlite3_prepare_v2(database, sql.c_str(), -1, &prepared, nullptr));
  statement_.reset(prepared, sqlite3_finalize);
}

void Statement::check(int status) const {
  if (status != SQLITE_OK) throw Error("{}", sqlite3_errmsg(database_));
}

bool Statement::step() {
  const int status = sqlite3_step(statement_.get());
  if (status != SQLITE_ROW && status != SQLITE_DONE) check(status);
  return status == SQLITE_ROW;
}

void Statement::bind(int index, std::string_view text) {
  check(
      sqlite3_bind_text64(statement_.get(), index, text.empty() ? "" : text.data(), text.size(), nullptr, SQLITE_UTF8));
}

void Statement::bind(int index, Bytes blob) {
  check(sqlite3_bind_blob64(statement_.get(), index, blob.data(), blob.size(), nullptr));
}

void Statement::read(int index, std::string& text) {
  const void* start = sqlite3_column_blob(statement_.get(), index);
  text.assign(start == nullptr ? "" : static_cast<const char*>(start), sqlite3_column_bytes(statement_.get(), index));
}

Database::Database(const Path& path, Access access) : database_(nullptr, sqlite3_close) {
  // A profile has one writer and never changes afterwards, so it needs no locks, which many cluster file systems
  // lack. An absolute path is never taken for a URI or for ":memory:".
  sqlite3* opened = nullptr;
  const int flags = SQLITE_OPEN_NOMUTEX | (access == Access::read ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE);
  const int status =
      sqlite3_open_v2(std::filesystem::absolute(path_to_read(path)).c_str(), &opened, flags, "unix-none");
  database_.reset(opened);
  if (status != SQLITE_OK) throw Error("{}", sqlite3_errmsg(opened));
  // A view in a table's place could run for ever.
  sqlite3_db_config(opened, SQLITE_DBCONFIG_ENABLE_VIEW, 0, nullptr);
}

void Database::require_plain_columns() {
  sqlite3_drop_modules(database_.get(), nullptr);
  std::string found;
  if (prepare(R"(SELECT t.name FROM sqlite_master t, pragma_table_xinfo(t.name) c
                 WHERE t.type = 'table' AND t.rootpage != 0 AND (c.hidden OR length(c.dflt_value) > 100))")
          .next(found))
    throw Error("its table '{}' has a column that is computed", found);
}

void Database::require_plain_tables() {
  require_plain_columns();
  // Pages that are linked in twice would be read twice, at each level of a tree.
  execute("PRAGMA ignore_check_constraints = ON");
  if (std::string found; prepare("PRAGMA quick_check(1)").next(found) && found != "ok")
    throw Error("{}", split(found, '\n').back());
}

void Database::execute(const std::string& sql) {
  if (sqlite3_exec(database_.get(), sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK) {
    throw Error("{}", sqlite3_errmsg(database_.get()));
  }
}

Statement Database::prepare_insert(std::string_view table) {
  if (const auto known = inserts_.find(table); known != inserts_.end()) return known->second;
  int columns = 0;
  prepare(fmt::format("SELECT count(*) FROM pragma_table_info('{}')", table)).next(columns);
  std::string marks = "?";
  while (--columns > 0) marks += ", ?";
  return inserts_.emplace(table, prepare(fmt::format("INSERT INTO {} VALUES ({})", table, marks))).first->second;
}

}  // namespace warpsight::profile
