// Tables are read with SHOW CREATE TABLE and the parser that follows the log. information_schema
// loses binary defaults, hides constraints from an account that has only SELECT, and shows an
// account with grants on some columns a table without the others.

#include "connectors/mysql/ddl/catalog.h"

#include <algorithm>
#include <bit>
#include <set>

#include "base/bytes.h"
#include "base/text.h"
#include "connectors/mysql/client/connection.h"
#include "connectors/mysql/ddl/columns.h"
#include "connectors/mysql/ddl/parser.h"
#include "connectors/mysql/ddl/tables.h"
#include "connectors/mysql/ddl/tracked_schema.h"
#include "connectors/mysql/values/sql_text.h"
#include "model/columns.h"

namespace tailrace::mysql {
namespace {

constexpr unsigned kUnknownDatabase = 1049;
constexpr unsigned kTableAccessDenied = 1142;
constexpr unsigned kNoSuchTable = 1146;
constexpr unsigned kMostLabels =
    65535;  // Of an ENUM, which may also hold NULL and the error value.

constexpr std::string_view kLeaveOut =
    "Leave it out with --exclude, along with any table that its foreign-key actions reach.";

std::string cell(const TextRow& row, std::size_t column) {
  return column < row.size() ? row[column].value_or("") : "";
}

std::string literal(std::string_view utf8) {
  std::string quoted;
  append_string_literal(quoted, utf8);
  return quoted;
}

// Runs `read` with the settings that printed definitions depend on, and then puts them back.
template <typename Read>
auto with_plain_session(Connection& connection, Read read) -> decltype(read()) {
  std::vector<std::pair<std::string, std::string>> settings = {{"sql_mode", "''"},
                                                               {"time_zone", "'+00:00'"},
                                                               {"character_set_results", "utf8mb4"},
                                                               {"sql_quote_show_create", "1"}};
  if (!connection.facts().mariadb && connection.facts().version >= 80030) {
    settings.emplace_back("show_gipk_in_create_table_and_information_schema", "1");
  }
  std::vector<std::string> enter;
  std::vector<std::string> leave;
  for (const auto& [name, value] : settings) {
    enter.push_back(text("@tailrace_{0} = @@session.{0}", name));
    leave.push_back(text("@@session.{0} = @tailrace_{0}", name));
  }
  for (const auto& [name, value] : settings)
    enter.push_back(text("@@session.{} = {}", name, value));
  TRY(connection.execute("SET " + join(enter, ", ")));
  auto result = read();
  auto left = connection.execute("SET " + join(leave, ", "));
  if (result && !left) return std::unexpected(std::move(left).error());
  return result;
}

// The names of base tables, and the roles of other things.
struct Listing {
  std::vector<TableName> tables;
  std::map<TableName, Role> roles;
};

Result<Listing> list(Connection& connection, const ServerDialect& dialect,
                     const Selection& selection) {
  Listing listing;
  for (const TextRow& row : TRY(connection.query(
           "SELECT table_schema, table_name, table_type, engine FROM information_schema.tables "
           "WHERE table_schema NOT IN ('mysql', 'sys', 'information_schema', "
           "'performance_schema')"))) {
    TableName name = ddl::fold_name({cell(row, 0), cell(row, 1)}, dialect);
    const std::string type = cell(row, 2);
    if (is_system_database(name.database) || type == "TEMPORARY") continue;
    if (ddl::is_merge_engine(to_lower(cell(row, 3)))) listing.roles.emplace(name, Role::kMerge);
    if (type == "VIEW" || type == "SEQUENCE") {
      listing.roles.emplace(std::move(name), type == "VIEW" ? Role::kView : Role::kSequence);
    } else if (selection.contains(name)) {
      listing.tables.push_back(std::move(name));
    }
  }
  std::ranges::sort(listing.tables);
  return listing;
}

// What SHOW CREATE TABLE prints; nothing if there is no such base table.
Result<std::optional<std::string>> show_create(Connection& connection, const TableName& name) {
  auto rows = connection.query("SHOW CREATE TABLE " + quote_table(name));
  if (rows) {
    const std::string printed = rows->empty() ? "" : cell(rows->front(), 1);
    return printed.starts_with("CREATE TABLE") ? std::optional(printed) : std::nullopt;
  }
  const unsigned number = connection.error_number();
  if (number == kNoSuchTable || number == kUnknownDatabase) return std::nullopt;
  if (number != kTableAccessDenied) {
    return std::unexpected(std::move(rows).error().within(text("reading {}", name.display())));
  }
  // Showing a view takes another privilege.
  const auto type = TRY(connection.query_value(
      text("SELECT table_type FROM information_schema.tables WHERE table_schema = {} AND "
           "table_name = {}",
           literal(name.database), literal(name.table))));
  if (type == "VIEW") return std::nullopt;
  return fail(ErrorKind::kConfig, text("the account may not read all of {}", name.display()),
              text("Run GRANT SELECT ON {} TO the account; a grant on some columns is not enough. "
                   "This is needed for a selected table, and for one whose foreign-key actions "
                   "reach a selected table.",
                   quote_table(name)));
}

// Null if there is no such base table.
Result<std::shared_ptr<Table>> read_table(Connection& connection, const ServerDialect& dialect,
                                          const TableName& name) {
  if (is_system_database(name.database)) return nullptr;
  const auto printed = TRY(show_create(connection, name));
  if (!printed) return nullptr;
  const StatementContext context{.database = name.database, .time_zone = "+00:00"};
  ddl::Session session(context, dialect);
  session.printed = session.from_catalog = true;
  const ddl::Statement statement = ddl::parse_statement(*printed, session);
  if (statement.problem == ddl::kIsSequence) return nullptr;
  auto table = statement.problem.empty() ? ddl::create_table(name, statement.table, "", session)
                                         : ddl::cannot_follow(statement.problem);
  if (table) return table;
  return fail(ErrorKind::kConfig,
              text("{} cannot be replicated: {}", name.display(), table.error().message),
              std::string(kLeaveOut));
}

// Whether the bytes of a value hold codes that are no characters in the column's character set.
bool is_spoilt(const Column& column, const std::string& bytes) {
  const Charset* charset = find_charset(column.charset);
  return charset != nullptr && !to_utf8(*charset, bytes) &&
         (charset->encoding != Charset::Encoding::kBinary || !is_utf8(bytes));
}

std::unexpected<Error> spoilt_label(const TableName& table, const Column& column) {
  return fail(ErrorKind::kConfig,
              text("a label of {}.{} is not text in {}, as can happen after CONVERT TO",
                   table.display(), column.name, column.charset),
              "Give the column sound labels on the source and run again, or leave the table "
              "out with --exclude.");
}

// Takes the true spelling of doubtful labels from rows that hold them. It scans the table once.
Status learn_labels(Connection& connection, const TableName& table, Column& column) {
  std::set<std::size_t> doubtful = ddl::doubtful_labels(column);
  const std::string name = quote_identifier(column.name);
  const bool is_set = column.type == Type::kSet;
  while (!doubtful.empty()) {
    std::vector<std::string> tests;
    tests.reserve(doubtful.size());
    for (const std::size_t label : doubtful) {
      tests.push_back(is_set ? text("({} + 0) >> {} & 1", name, label)
                             : text("{} + 0 = {}", name, label + 1));
    }
    const auto rows = TRY(connection.query(
        text("SELECT CAST({0} AS UNSIGNED), CONVERT({0} USING utf8mb4), CAST({0} AS BINARY) "
             "FROM {1} WHERE {2} LIMIT 1",
             name, quote_table(table), join(tests, " OR "))));
    if (rows.empty()) break;
    if (is_spoilt(column, cell(rows[0], 2))) return spoilt_label(table, column);
    const std::uint64_t number = parse_number<std::uint64_t>(cell(rows[0], 0)).value_or(0);
    const std::string value = cell(rows[0], 1);
    const std::size_t left = doubtful.size();
    if (!is_set && doubtful.erase(number - 1) > 0) column.labels[number - 1] = value;
    const std::vector<std::string_view> members = split(value, ',');
    if (is_set && std::cmp_equal(members.size(), std::popcount(number))) {
      std::uint64_t bits = number;
      for (const std::string_view member : members) {
        const int label = std::countr_zero(bits);
        if (doubtful.erase(label) > 0) column.labels[label] = member;
        bits &= bits - 1;
      }
    }
    if (doubtful.size() == left) {
      return fail(ErrorKind::kConfig,
                  text("the labels of {}.{} cannot be read", table.display(), column.name),
                  std::string(kLeaveOut));
    }
  }
  ddl::set_doubtful_labels(column, doubtful);
  return {};
}

Result<Catalog> read_with_ancestors(Connection& connection, const ServerDialect& dialect,
                                    std::vector<TableName> names) {
  Catalog catalog{.dialect = dialect};
  for (const TextRow& row : TRY(connection.query(
           "SELECT schema_name, default_collation_name FROM information_schema.schemata"))) {
    const std::string database = ddl::fold_name(cell(row, 0), dialect);
    if (is_system_database(database)) continue;
    catalog.database_collations[database] = find_collation(cell(row, 1)).value_or(Collation()).name;
  }
  std::set<TableName> seen;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const TableName name = ddl::fold_name(names[i], dialect);
    if (!seen.insert(name).second) continue;
    const std::shared_ptr<Table> table = TRY(read_table(connection, dialect, name));
    if (!table) continue;
    const std::string_view engine = attribute(*table, kEngineAttribute);
    if (!ddl::keeps_own_rows(engine)) {
      return fail(ErrorKind::kConfig,
                  text("{} cannot be replicated: the engine {} shows rows that are kept elsewhere",
                       name.display(), engine),
                  std::string(kLeaveOut));
    }
    for (Column& column : table->columns) {
      if (!column.labels.empty()) TRY(learn_labels(connection, name, column));
    }
    for (const ForeignKey& key : table->foreign_keys) {
      if (has_action(key)) names.push_back(key.parent);
    }
    catalog.tables.push_back(table);
  }
  return catalog;
}

}  // namespace

bool is_system_database(std::string_view database) {
  return ddl::is_one_of(database, "mysql sys performance_schema") ||
         equal_ignoring_case(database, "information_schema");
}

bool has_doubtful_labels(const Table& table) {
  return std::ranges::any_of(table.columns, [](const Column& column) {
    return !column.labels.empty() && column.attributes.contains(kDoubtfulLabelsAttribute);
  });
}

bool holds_doubtful_label(const Table& table, const Value* row) {
  for (std::size_t i = 0; row != nullptr && i < table.columns.size(); ++i) {
    const Column& column = table.columns[i];
    if (column.labels.empty() || !row[i].has_bytes() || !row[i].bytes().contains('?')) continue;
    const std::vector<std::string_view> held =
        column.type == Type::kSet ? split(row[i].bytes(), ',') : std::vector{row[i].bytes()};
    for (const std::size_t label : ddl::doubtful_labels(column)) {
      if (std::ranges::contains(held, std::string_view(column.labels[label]))) return true;
    }
  }
  return false;
}

Status require_whole_labels(Connection& connection, const Table& before, const Table& table) {
  for (const Column& column : table.columns) {
    const auto old = ddl::find_column(before, column.name);
    if (column.labels.empty() || !old || before.columns[*old].charset == column.charset) continue;
    const auto held = TRY(connection.query(
        text("SELECT DISTINCT CAST({} AS BINARY) FROM {} LIMIT {}", quote_identifier(column.name),
             quote_table(table.name), kMostLabels + 2)));
    const auto is_cut = [&](const TextRow& row) { return is_spoilt(column, cell(row, 0)); };
    if (std::ranges::any_of(held, is_cut)) return spoilt_label(table.name, column);
  }
  return {};
}

Result<ServerDialect> read_dialect(Connection& connection) {
  const auto rows =
      TRY(connection.query("SELECT @@global.default_storage_engine, @@global.system_time_zone"));
  const TextRow row = rows.empty() ? TextRow() : rows.front();
  const ServerFacts& facts = connection.facts();
  return ServerDialect{facts.mariadb, facts.version, facts.lower_case_table_names,
                       to_lower(cell(row, 0)), cell(row, 1) == "UTC"};
}

Result<std::vector<TableName>> list_tables(Connection& connection, const Selection& selection) {
  return with_plain_session(connection, [&]() -> Result<std::vector<TableName>> {
    return TRY(list(connection, TRY(read_dialect(connection)), selection)).tables;
  });
}

Result<Catalog> read_catalog(Connection& connection, const Selection& selection) {
  return with_plain_session(connection, [&]() -> Result<Catalog> {
    const ServerDialect dialect = TRY(read_dialect(connection));
    Listing listing = TRY(list(connection, dialect, selection));
    Catalog catalog = TRY(read_with_ancestors(connection, dialect, std::move(listing.tables)));
    catalog.roles = std::move(listing.roles);
    for (const TextRow& row : TRY(connection.query(
             "SELECT event_object_schema, event_object_table FROM information_schema.triggers"))) {
      const TableName name = ddl::fold_name({cell(row, 0), cell(row, 1)}, dialect);
      if (!is_system_database(name.database)) catalog.roles.emplace(name, Role::kTriggered);
    }
    return catalog;
  });
}

Result<Catalog> read_catalog(Connection& connection, std::span<const TableName> names) {
  return with_plain_session(connection, [&]() -> Result<Catalog> {
    return read_with_ancestors(connection, TRY(read_dialect(connection)),
                               {names.begin(), names.end()});
  });
}

Result<std::vector<TablePtr>> read_tables(Connection& connection,
                                          std::span<const TableName> names) {
  return with_plain_session(connection, [&]() -> Result<std::vector<TablePtr>> {
    const ServerDialect dialect = TRY(read_dialect(connection));
    std::vector<TablePtr> tables;
    for (const TableName& name : names) {
      if (auto table = TRY(read_table(connection, dialect, name)))
        tables.push_back(std::move(table));
    }
    return tables;
  });
}

}  // namespace tailrace::mysql
