#include "connectors/mysql/sink/shadows.h"

#include <algorithm>

#include "base/text.h"
#include "connectors/mysql/values/grants.h"
#include "connectors/mysql/values/sql_text.h"
#include "kit/apply/messages.h"

namespace tailrace::mysql::sink {
namespace {

// The names of the columns and indexes that the pipeline did not give the table.
std::set<std::string> additions(const Table& table, const ExistingTable& existing) {
  std::set<std::string> names;
  for (const sql::TargetColumn& column : existing.columns) {
    const std::string& name = column.definition.name;
    if (!table.find_column(name)) names.insert("column " + name);
  }
  for (const Index& index : existing.indexes) {
    if (std::ranges::contains(table.indexes, index.name, &Index::name)) continue;
    names.insert("index " + index.name);
  }
  return names;
}

// Whether a view of information_schema has a row for the table.
Result<bool> lists(Connection& connection, std::string_view view, std::string_view database_column,
                   std::string_view table_column, const TableName& name) {
  std::string query =
      text("SELECT 1 FROM information_schema.{} WHERE {} = ", view, database_column);
  append_string_literal(query, name.database);
  query += text(" AND {} = ", table_column);
  append_string_literal(query, name.table);
  return TRY(connection.query_value(query + " LIMIT 1")).has_value();
}

// Empty if the shadow can take the table's place.
Result<std::string> reason_to_copy(Connection& connection, const TargetCatalog& catalog,
                                   const TableChange& swap) {
  const ExistingTable* table = catalog.loaded(swap.before->name);
  const ExistingTable* shadow = catalog.loaded(swap.shadow->name);
  if (table == nullptr) return sql::missing_table(swap.before->name);
  if (shadow == nullptr) return sql::missing_table(swap.shadow->name);
  const TableName name = catalog.stored_name(swap.before->name);
  if (table->definition.contains("\n  CONSTRAINT ")) return "it has constraints";
  if (additions(*swap.before, *table) != additions(*swap.shadow, *shadow)) {
    return "its own columns or indexes have changed";
  }
  if (!is_granted(TRY(connection.query("SHOW GRANTS")), "TRIGGER", name)) {
    return "this account lacks the TRIGGER privilege, and so cannot see whether it has triggers";
  }
  if (TRY(lists(connection, "TRIGGERS", "EVENT_OBJECT_SCHEMA", "EVENT_OBJECT_TABLE", name))) {
    return "it has triggers";
  }
  const bool is_referenced = TRY(lists(connection, "REFERENTIAL_CONSTRAINTS",
                                       "UNIQUE_CONSTRAINT_SCHEMA", "REFERENCED_TABLE_NAME", name));
  return is_referenced ? "foreign keys refer to it" : "";
}

}  // namespace

Result<std::set<TableName>> find_irreplaceable(Connection& connection, const TargetCatalog& catalog,
                                               const SchemaChange& change) {
  std::set<TableName> names;
  for (const TableChange& step : change.steps) {
    if (step.kind != TableChange::Kind::kSwapShadow) continue;
    const std::string reason = TRY(reason_to_copy(connection, catalog, step));
    if (reason.empty()) continue;
    sql::tell_of_copy_from_shadow(step.before->name, reason);
    names.insert(step.before->name);
  }
  return names;
}

}  // namespace tailrace::mysql::sink
