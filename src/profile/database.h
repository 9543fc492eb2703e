// SQLite's C interface, with typed values and exceptions.
#pragma once

#include <sqlite3.h>

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "base/files.h"

namespace warpsight::profile {

// For a row that names something that is not there.
inline void require(bool holds, std::string_view table) {
  if (!holds) throw Error("its table '{}' does not agree with the others", table);
}

template <class T, class Member>
std::optional<Member> member_of(const std::optional<T>& whole, Member T::* member) {
  return whole ? std::optional((*whole).*member) : std::nullopt;
}

template <class T>
std::optional<T> null_if_zero(T number) {
  return number != 0 ? std::optional(number) : std::nullopt;
}

class Statement {
 public:
  Statement(sqlite3* database, const std::string& sql);

  // Binds the values in order, and runs it.
  template <class... Values>
  void run(const Values&... values) {
    int index = 0;
    (bind(++index, values), ...);
    step();
    sqlite3_reset(statement_.get());
  }

  // Reads the next row's columns in order. False after the last row.
  template <class... Values>
  bool next(Values&... values) {
    if (!step()) return false;
    int index = 0;
    (read(index++, values), ...);
    return true;
  }

 private:
  bool step();
  void check(int status) const;

  void bind(int index, std::string_view text);
  void bind(int index, Bytes blob);
  void bind(int index, double number) { check(sqlite3_bind_double(statement_.get(), index, number)); }
  void bind(int index, std::integral auto number) {
    check(sqlite3_bind_int64(statement_.get(), index, static_cast<int64_t>(number)));
  }
  template <class T>
  void bind(int index, const std::optional<T>& value) {
    value ? bind(index, *value) : check(sqlite3_bind_null(statement_.get(), index));
  }

  void read(int index, std::string& text);
  void read(int index, double& number) { number = sqlite3_column_double(statement_.get(), index); }
  template <std::integral T>
  void read(int index, T& number) {
    number = static_cast<T>(sqlite3_column_int64(statement_.get(), index));
  }
  template <class T>
  void read(int index, std::optional<T>& value) {
    value.reset();
    if (sqlite3_column_type(statement_.get(), index) != SQLITE_NULL) read(index, value.emplace());
  }

  sqlite3* database_;
  std::shared_ptr<sqlite3_stmt> statement_;
};

class Database {
 public:
  enum class Access { read, write };
  Database(const Path& path, Access access);

  // Before reading a file that anyone may have made: its tables hold no more than its pages do.
  void require_plain_tables();
  // The half of that which reads only the schema. The caller must limit the rows that it takes.
  void require_plain_columns();
  void execute(const std::string& sql);
  Statement prepare(const std::string& sql) { return {database_.get(), sql}; }
  Statement prepare_insert(std::string_view table);

 private:
  std::unique_ptr<sqlite3, decltype(&sqlite3_close)> database_;
  std::map<std::string, Statement, std::less<>> inserts_;  // preparing one takes far longer than running it
};

}  // namespace warpsight::profile
