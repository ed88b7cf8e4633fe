#include "connectors/sqlite/shadows.h"

#include <algorithm>

#include "base/text.h"
#include "connectors/sqlite/alter.h"
#include "connectors/sqlite/target_catalog.h"
#include "connectors/sqlite/types.h"
#include "kit/apply/definition_text.h"
#include "kit/apply/messages.h"
#include "model/shadow.h"

namespace tailrace::sqlite {
namespace {

using Kind = TableChange::Kind;

// What follows the name in the table's CREATE TABLE. Empty if it is no ordinary table.
Result<std::string> read_definition(Database& database, const Table& table) {
  const auto rows = TRY(database.query(
      "SELECT sql FROM sqlite_schema WHERE type = 'table' AND name = ? COLLATE NOCASE AND sql LIKE "
      "'CREATE TABLE%'",
      {Value::of_text(table.name.table)}));
  if (rows.empty()) return "";
  const sql::Tokens tokens = sql::split_tokens(rows[0][0], sql::Syntax::kSqlite);
  const auto columns =
      std::ranges::find(tokens, '(', [](std::string_view token) { return token[0]; });
  return columns == tokens.end() ? "" : std::string(sql::text_of_tokens({columns, tokens.end()}));
}

Status drop_table(Database& database, const TablePtr& table) {
  return alter_table(database, {.kind = Kind::kDrop, .before = table});
}

// Empty if nothing is lost when the shadow takes the table's place. Views and foreign keys go by
// the name.
Result<std::string> reason_to_copy(Database& database, const TableChange& swap) {
  for (const Database::TextRow& object : TRY(database.query(
           "SELECT type, name FROM sqlite_schema WHERE tbl_name = ? COLLATE NOCASE AND type <> "
           "'table' AND sql IS NOT NULL",
           {Value::of_text(swap.after->name.table)}))) {
    if (!is_our_index(object[1])) return text("it has the {} {}", object[0], object[1]);
  }
  const std::string definition = TRY(read_definition(database, *swap.after));
  return definition == TRY(read_definition(database, *swap.shadow)) ? ""
                                                                    : "its definition has changed";
}

}  // namespace

Status make_shadow(Database& database, const TableChange& step) {
  const Table& shadow = *step.shadow;
  TRY(drop_table(database, step.shadow));
  const std::string definition = TRY(read_definition(database, *step.before));
  const auto made =
      database.run(text("CREATE TABLE {} {}", quote_name(shadow.name.table), definition));
  if (!made && made.error().kind != ErrorKind::kRejected) return std::unexpected(made.error());
  const auto like = TRY(read_table(database, shadow.name.table));
  if (like && sql::find_misfits(shadow, *like, Dialect()).empty()) {
    return add_indexes(database, shadow);
  }
  // The user's definition names the table, or leaves the key to an index.
  TRY(drop_table(database, step.shadow));
  return alter_table(database, {.kind = Kind::kCreate, .after = step.shadow});
}

Status swap_shadow(Database& database, const TableChange& swap) {
  const std::string& name = swap.after->name.table;
  // Views and triggers follow the columns that this renames.
  for (const TableChange& step : emptying_steps(swap)) TRY(alter_table(database, step));
  const std::string reason = TRY(reason_to_copy(database, swap));
  if (reason.empty()) {
    TRY(drop_table(database, swap.after));
    return alter_table(database, {Kind::kRename, swap.shadow, swap.after});
  }
  sql::tell_of_copy_from_shadow(swap.after->name, reason);
  const auto existing = TRY(read_table(database, name));
  const sql::LayoutPtr layout = TRY(sql::make_layout(swap.after, &*existing, Dialect()));
  std::vector<std::string> names;
  for (std::size_t i = 0; i < layout->places.size(); ++i) {
    if (layout->writes(i)) names.push_back(quote_name(swap.after->columns[i].name));
  }
  // The table's own clauses may say to ignore a conflict.
  TRY(database.run(text("INSERT OR ABORT INTO {0} ({1}) SELECT {1} FROM {2}", quote_name(name),
                        join(names, ", "), quote_name(swap.shadow->name.table))));
  return drop_table(database, swap.shadow);
}

}  // namespace tailrace::sqlite
