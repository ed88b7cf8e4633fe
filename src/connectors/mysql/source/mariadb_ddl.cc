#include "connectors/mysql/source/mariadb_ddl.h"

#include <algorithm>
#include <set>

#include "connectors/mysql/ddl/parser.h"
#include "model/columns.h"

namespace tailrace::mysql {
namespace {

using Verb = ddl::Statement::Verb;

// Nothing if one of the tables cannot be described.
Result<std::optional<std::vector<TablePtr>>> look_up(Line& line, std::span<const TableName> names) {
  auto tables = read_tables(*TRY(line.get()), names);
  line.hang_up();
  if (tables) return *std::move(tables);
  if (tables.error().kind == ErrorKind::kTransient) return std::unexpected(tables.error());
  return std::nullopt;
}

// A real table that is renamed leaves its name free. A swap frees none, and so cannot be confirmed.
Result<bool> confirm_renames(const ddl::Statement& statement, const SchemaTracker& tracker,
                             Line& line) {
  bool moves_tracked_table = false;
  std::set<TableName> freed;
  for (const auto& [from, to] : statement.renames) {
    if (tracker.find(from.database, from.table)) {
      moves_tracked_table = true;
      freed.insert(from);
    }
    freed.erase(to);
  }
  if (!moves_tracked_table) return true;
  if (freed.empty()) return statement.renames.size() == 1;
  const auto left = TRY(look_up(line, std::vector(freed.begin(), freed.end())));
  return left && left->empty();
}

// Of all engines only InnoDB keeps foreign keys; the others accept them and forget them.
Result<bool> confirm_engine(const ddl::Statement& statement, const SchemaTracker& tracker,
                            Line& line) {
  const ddl::TableSpec& spec = statement.table;
  if (statement.tables.empty() || !spec.engine.empty() || spec.like) return true;
  const TableName& name = statement.tables.front();
  const TablePtr known = tracker.find(name.database, name.table);
  const bool adds_actions =
      std::ranges::any_of(spec.foreign_keys, has_action, &ddl::ForeignKeySpec::key);
  const bool assumes_innodb =
      statement.verb == Verb::kCreateTable
          ? (known ? !statement.if_not_exists : tracker.selects(name) || adds_actions)
          : known && adds_actions && attribute(*known, kEngineAttribute) == "innodb";
  if (!assumes_innodb) return true;

  const auto found = TRY(look_up(line, {&name, 1}));
  if (!found || found->empty()) return !adds_actions;
  const Table& table = *found->front();
  const auto is_kept = [&](const ddl::ForeignKeySpec& added) {
    return std::ranges::any_of(table.foreign_keys, [&](const ForeignKey& key) {
      return std::ranges::equal(key.columns, added.key.columns, ddl::same_name);
    });
  };
  return attribute(table, kEngineAttribute) == "innodb" &&
         (!adds_actions || std::ranges::all_of(spec.foreign_keys, is_kept));
}

}  // namespace

Result<bool> confirm_mariadb_ddl(std::string_view sql, const StatementContext& context,
                                 const ServerDialect& dialect, const SchemaTracker& tracker,
                                 Line& line) {
  const ddl::Statement statement = ddl::parse_statement(sql, ddl::Session(context, dialect));
  if (!TRY(confirm_renames(statement, tracker, line))) return false;
  if (statement.verb != Verb::kCreateTable && statement.verb != Verb::kAlterTable) return true;
  return confirm_engine(statement, tracker, line);
}

}  // namespace tailrace::mysql
