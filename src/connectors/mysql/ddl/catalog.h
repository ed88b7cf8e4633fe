#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "connectors/mysql/ddl/statement.h"
#include "connectors/mysql/values/table_attributes.h"
#include "model/schema.h"
#include "model/selection.h"

namespace tailrace::mysql {

class Connection;

// Keys of `Column::attributes`.
inline constexpr const char* kGeneratedAttribute = "generated";  // virtual or stored.
// Present if the default is not a constant, or is one that is not known exactly.
inline constexpr const char* kUnknownDefaultAttribute = "unknown_default";

// The places, from 0 and joined by commas, of ENUM or SET labels that may be misspelt. A server
// prints `?` for some characters of a label, and only a row that holds the label shows them.
inline constexpr const char* kDoubtfulLabelsAttribute = "doubtful_labels";

// What else a name may be. Writing to any but a sequence may write other tables. The log has the
// rows of a MERGE table under its own name, and not under those of the tables that hold them.
enum class Role { kView, kTriggered, kSequence, kMerge };

// Definitions as a server has them. Reading one takes many queries, so it is true at one place in
// the log only if no DDL on its tables was logged meanwhile.
struct Catalog {
  ServerDialect dialect;
  // Those asked for that exist, and the ancestors whose foreign-key actions can reach them.
  std::vector<TablePtr> tables;
  std::map<std::string, std::string> database_collations;  // Of every database in sight.
  std::map<TableName, Role> roles;  // As far as the account can see. Only for a whole selection.
};

// Whether it is one of the server's own, whose tables are never replicated.
bool is_system_database(std::string_view database);

// No row held a doubtful label when its table was described. If a logged row does, its value
// cannot be trusted, and the table must be described again. `row` may be null.
bool has_doubtful_labels(const Table& table);
bool holds_doubtful_label(const Table& table, const Value* row);

// A server prints a label that ends in half a character without that half, so that it looks sound.
// CONVERT TO can make one, so this fails with kConfig if a row holds one in a column whose
// character set has changed since `before`. It scans the table for each such column.
Status require_whole_labels(Connection& connection, const Table& before, const Table& table);

// These need only the SELECT privilege, and leave the session's settings as they found them. They
// never give views, temporary tables or the tables of system databases. A table that cannot be
// described exactly, or that the account may not read in full, is a kConfig error.

Result<ServerDialect> read_dialect(Connection& connection);
// The names alone, which is much cheaper.
Result<std::vector<TableName>> list_tables(Connection& connection, const Selection& selection);
Result<Catalog> read_catalog(Connection& connection, const Selection& selection);
Result<Catalog> read_catalog(Connection& connection, std::span<const TableName> names);
// Those of `names` that exist, without their ancestors. Each keeps the name that it was asked by.
Result<std::vector<TablePtr>> read_tables(Connection& connection, std::span<const TableName> names);

}  // namespace tailrace::mysql
