#include "connectors/mysql/sink/shadows.h"

#include <algorithm>
#include <ranges>

#include "base/text.h"
#include "connectors/mysql/values/grants.h"
#include "connectors/mysql/values/sql_text.h"
#include "kit/apply/definition_text.h"
#include "kit/apply/messages.h"

namespace tailrace::mysql::sink {
namespace {

// The quoted names of the columns and indexes that `one` has and `other` lacks or defines
// otherwise.
std::set<std::string> differing_names(const Table& one, const Table& other) {
  std::set<std::string> names;
  for (const Column& column : one.columns) {
    if (!std::ranges::contains(other.columns, column)) names.insert(quote_identifier(column.name));
  }
  for (const Index& index : one.indexes) {
    if (std::ranges::contains(other.indexes, index)) continue;
    names.insert(index.kind == Index::Kind::kPrimary ? "PRIMARY" : quote_identifier(index.name));
  }
  return names;
}

// The clauses of the table's CREATE TABLE that the reload has not changed.
std::set<std::string_view> lasting_clauses(const ExistingTable& table, const TableChange& swap) {
  std::set<std::string> changed = differing_names(*swap.before, *swap.after);
  changed.merge(differing_names(*swap.after, *swap.before));
  const auto is_changed = [&](std::string_view token) {
    return changed.contains(std::string(token));
  };
  const sql::TableText declared = sql::split_create_table(table.definition, sql::Syntax::kMysql);
  std::set<std::string_view> clauses;
  for (const sql::Tokens& definition : declared.definitions) {
    // A name comes after at most two words, such as UNIQUE KEY.
    if (std::ranges::any_of(std::views::take(definition, 3), is_changed)) continue;
    clauses.insert(sql::text_of_tokens(definition));
  }
  for (const std::string_view option : declared.options) {
    if (!option.starts_with("AUTO_INCREMENT=")) clauses.insert(option);
  }
  return clauses;
}

Result<bool> has_triggers(Connection& connection, const TableName& name) {
  std::string query = "SELECT 1 FROM information_schema.TRIGGERS WHERE EVENT_OBJECT_SCHEMA = ";
  append_string_literal(query, name.database);
  query += " AND EVENT_OBJECT_TABLE = ";
  append_string_literal(query, name.table);
  return TRY(connection.query_value(query + " LIMIT 1")).has_value();
}

Status refuse_versioned(const TargetCatalog& catalog, const TableName& name) {
  const ExistingTable* table = catalog.loaded(name);
  if (table == nullptr || !table->definition.contains(" WITH SYSTEM VERSIONING")) return {};
  return fail(
      ErrorKind::kFatal,
      text("target table {} keeps the history of its rows, which a reload would lose",
           name.display()),
      "Save that history if you need it, drop the table's SYSTEM VERSIONING, and run again.");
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
  if (lasting_clauses(*table, swap) != lasting_clauses(*shadow, swap)) {
    return "its definition has changed since the reload began";
  }
  if (!is_granted(TRY(connection.query("SHOW GRANTS")), "TRIGGER", name)) {
    return "this account lacks the TRIGGER privilege, and so cannot see whether it has triggers";
  }
  return TRY(has_triggers(connection, name)) ? "it has triggers" : "";
}

}  // namespace

Result<std::set<TableName>> find_irreplaceable(Connection& connection, const TargetCatalog& catalog,
                                               const SchemaChange& change) {
  std::set<TableName> names;
  for (const TableChange& step : change.steps) {
    if (step.shadow) TRY(refuse_versioned(catalog, step.before->name));
    if (step.kind != TableChange::Kind::kSwapShadow) continue;
    const std::string reason = TRY(reason_to_copy(connection, catalog, step));
    if (reason.empty()) continue;
    sql::tell_of_copy_from_shadow(step.before->name, reason);
    names.insert(step.before->name);
  }
  return names;
}

}  // namespace tailrace::mysql::sink
