#include "connectors/postgres/sink/survey.h"

#include <set>

#include "base/text.h"
#include "connectors/postgres/client/sql_text.h"
#include "connectors/postgres/sink/dialect.h"

namespace tailrace::postgres::sink {
namespace {

constexpr auto kWarning = Finding::Severity::kWarning;
constexpr std::string_view kBecomeReplica =
    "As a superuser: GRANT SET ON PARAMETER session_replication_role TO the sink's role;";

Result<std::optional<Finding>> check_creation(Connection& connection, const std::string& schema) {
  const Reply reply = TRY(connection.query(
      "SELECT coalesce(has_schema_privilege(s.oid, 'CREATE'), "
      "has_database_privilege(current_database(), 'CREATE')), coalesce('SCHEMA ' || "
      "quote_ident(s.nspname), 'DATABASE ' || quote_ident(current_database())), "
      "quote_ident(current_user) FROM (SELECT) one LEFT JOIN pg_namespace s ON s.nspname = $1",
      {schema}));
  const Reply::Row row = reply.row();
  if (row.boolean(0)) return std::nullopt;
  return Finding{.message = text("the sink's role may not create tables in schema {}", schema),
                 .remedy = text("GRANT CREATE ON {} TO {};", row[1], row[2])};
}

Status check_settings(Connection& connection, std::vector<Finding>& findings) {
  const Reply reply = TRY(connection.query(
      "SELECT pg_is_in_recovery(), current_setting('fsync'), current_setting('server_encoding')"));
  const Reply::Row row = reply.row();
  if (row.boolean(0)) {
    findings.push_back({.message = "the target is a standby", .remedy = "Name its primary."});
  }
  if (row[1] == "off") {
    findings.push_back({kWarning, "the target has fsync off, so a power cut can corrupt it",
                        "ALTER SYSTEM SET fsync = on;"});
  }
  if (row[2] != "UTF8") {
    findings.push_back(
        {kWarning, text("the target's encoding is {}, so some text may stop the pipeline", row[2]),
         "Use a database made with ENCODING 'UTF8'."});
  }
  return {};
}

Result<std::optional<Finding>> check_currency(TargetCatalog& catalog, const Table& table,
                                              const ExistingTable* existing) {
  const auto money = std::ranges::find_if(table.columns, [&](const Column& column) {
    const auto stays_money = [&](const auto& target) {
      return target.definition.name == column.name &&
             target.definition.native_type.starts_with("money");
    };
    return column.native_type.starts_with("money") &&
           (existing == nullptr || std::ranges::any_of(existing->columns, stays_money));
  });
  if (money == table.columns.end() || TRY(catalog.shows_cents())) return std::nullopt;
  return Finding{
      .message = text("column {} of {} is money with two decimals, and the target's currency has "
                      "another number, so it would show other amounts",
                      money->name, table.name.display()),
      .remedy =
          "Give the target database an lc_monetary with two decimals, or make the table there with "
          "that column as text."};
}

}  // namespace

std::optional<Finding> check_writable(const TableName& name, const ExistingTable& existing,
                                      bool is_replica) {
  if (!existing.is_durable) {
    return Finding{
        .message = text("{} in the target is not an ordinary, logged table", name.display()),
        .remedy = "Make it one, or send the rows elsewhere with --route."};
  }
  if (!existing.is_writable) {
    return Finding{
        .message = text("the sink's role may not write target table {}", name.display()),
        .remedy = text("GRANT SELECT, INSERT, UPDATE, DELETE, TRUNCATE ON {} TO the sink's role;",
                       quote_table(name))};
  }
  if (!is_replica && (existing.is_referenced || existing.has_foreign_keys)) {
    return Finding{.message = text("target table {} is part of a foreign key, which this role "
                                   "cannot switch off while it writes",
                                   name.display()),
                   .remedy = std::string(kBecomeReplica)};
  }
  return std::nullopt;
}

Result<std::vector<Finding>> find_table_problems(TargetCatalog& catalog,
                                                 std::span<const TablePtr> tables,
                                                 bool is_replica) {
  std::vector<TableName> names;
  for (const TablePtr& table : tables) {
    catalog.forget(table->name);
    names.push_back(table->name);
  }
  TRY(catalog.load(names));
  std::vector<Finding> problems;
  for (const TablePtr& table : tables) {
    const ExistingTable* existing = catalog.loaded(table->name);
    std::optional<Finding> problem = check_names(*table);
    if (!problem) problem = TRY(check_currency(catalog, *table, existing));
    if (!problem && existing != nullptr)
      problem = check_writable(table->name, *existing, is_replica);
    if (problem) {
      problems.push_back(std::move(*problem));
    } else if (existing != nullptr) {
      problems.append_range(sql::find_misfits(*table, *existing, Dialect()));
    }
  }
  return problems;
}

Result<std::vector<Finding>> check_server(Connection& connection, TargetCatalog& catalog,
                                          Store& store, std::span<const TablePtr> tables,
                                          bool is_replica) {
  std::vector<Finding> findings;
  TRY(check_settings(connection, findings));
  std::set<std::string> schemas;
  if (!TRY(store.exists())) schemas.insert(store.schema());
  for (const TablePtr& table : tables) {
    const ExistingTable* existing = TRY(catalog.find(table->name));
    const std::string shown = table->name.display();
    if (existing == nullptr) {
      schemas.insert(table->name.database);
      continue;
    }
    if (existing->has_triggers && !is_replica) {
      findings.push_back({kWarning,
                          text("target table {} has triggers, which see net changes and may alter "
                               "the rows",
                               shown),
                          std::string(kBecomeReplica)});
    }
    if (!existing->is_owned) {
      findings.push_back(
          {kWarning, text("target table {} has another owner, so it cannot follow DDL", shown),
           text("ALTER TABLE {} OWNER TO the sink's role;", quote_table(table->name))});
    }
  }
  for (const std::string& schema : schemas) {
    if (auto problem = TRY(check_creation(connection, schema))) findings.push_back(*problem);
  }
  return findings;
}

Result<std::vector<TargetState>> read_states(Connection& connection, TargetCatalog& catalog,
                                             std::span<const TablePtr> tables) {
  std::vector<TargetState> states;
  for (const TablePtr& table : tables) {
    if (TRY(catalog.find(table->name)) == nullptr) {
      states.push_back(TargetState::kMissing);
      continue;
    }
    const Reply row =
        TRY(connection.query(text("SELECT FROM {} LIMIT 1", quote_table(table->name))));
    states.push_back(row.count() > 0 ? TargetState::kHasRows : TargetState::kEmpty);
  }
  return states;
}

}  // namespace tailrace::postgres::sink
