#include "connectors/mysql/source/trigger_screen.h"

#include <algorithm>

#include "base/text.h"
#include "connectors/mysql/ddl/parser.h"
#include "connectors/mysql/ddl/writes.h"
#include "connectors/mysql/source/log_scan.h"
#include "connectors/mysql/values/grants.h"
#include "connectors/mysql/values/sql_text.h"

namespace tailrace::mysql {
namespace {

using Verb = ddl::Statement::Verb;

// Bounds the memory on a server that makes tables without end.
constexpr std::size_t kMostRemembered = 50'000;

constexpr std::string_view kAcceptAdvice =
    "If it changes no selected table, add accept=hidden-triggers to the source's address. If it "
    "does, skip the write and repair the tables: `tailrace position set --to latest`.";

// Such as BASE TABLE or VIEW. Nothing if the account sees no such name.
Result<std::optional<std::string>> read_table_type(Connection& connection, const TableName& name) {
  std::string query = "SELECT table_type FROM information_schema.tables WHERE table_schema = ";
  append_string_literal(query, name.database);
  query += " AND table_name = ";
  append_string_literal(query, name.table);
  return connection.query_value(query);
}

Result<bool> shows_trigger(Connection& connection, const TableName& name) {
  std::string query = "SELECT 1 FROM information_schema.triggers WHERE event_object_schema = ";
  append_string_literal(query, name.database);
  query += " AND event_object_table = ";
  append_string_literal(query, name.table);
  return TRY(connection.query_value(query + " LIMIT 1")).has_value();
}

// Whether the statement may have taken a view or a trigger away from the name.
bool may_remove_trigger(std::string_view sql, const ddl::Session& session, const TableName& name) {
  if (ddl::Tokens tokens(sql, session); tokens.accept("drop trigger")) {
    tokens.accept("if exists");
    return tokens.table_name().database == name.database;
  }
  const ddl::Statement statement = ddl::parse_statement(sql, session);
  const bool drops = statement.or_replace || statement.verb == Verb::kDropTables ||
                     statement.verb == Verb::kDropViews || statement.verb == Verb::kDropDatabase;
  return (drops &&
          (statement.database == name.database || std::ranges::contains(statement.tables, name))) ||
         std::ranges::any_of(statement.renames,
                             [&](const auto& rename) { return rename.first == name; });
}

// The statement itself is not quoted, as it may hold values that are to be masked.
std::unexpected<Error> refuse_write(const TableName& name, std::string_view doubt,
                                    std::string_view remedy = "") {
  return fail(ErrorKind::kFatal,
              text("a write that names {} was logged as a statement, not as rows, and {}",
                   name.display(), doubt),
              text("{}{}", remedy, kAcceptAdvice));
}

}  // namespace

void TriggerScreen::remember(const TableName& name) {
  if (harmless_.size() >= kMostRemembered) harmless_.clear();
  harmless_.insert(name);
}

void TriggerScreen::follow(std::string_view sql, const StatementContext& context) {
  const ServerDialect dialect = server_->dialect();
  const ddl::Statement statement = ddl::parse_statement(sql, ddl::Session(context, dialect));
  // The server logs IF NOT EXISTS even when the table is an old one.
  const bool makes_table =
      statement.verb == Verb::kCreateTable && !statement.if_not_exists && !context.failed;
  for (const TableName& name : statement.tables) {
    if (makes_table) remember(name);
    if (statement.verb == Verb::kCreateTrigger || statement.verb == Verb::kCreateView) {
      harmless_.erase(name);
    }
  }
  for (const auto& [from, to] : statement.renames) {
    harmless_.erase(to);
    if (harmless_.erase(from) > 0) remember(to);
  }
}

Status TriggerScreen::require_harmless(const LogStatement& write, const SchemaTracker& tracker,
                                       const LogPoint& end) {
  const ServerDialect dialect = server_->dialect();
  const StatementContext context = context_of(write);
  std::vector<TableName> names =
      ddl::find_writes(write.query, ddl::Session(context, dialect)).tables;
  // The server's own tables can have no triggers.
  std::erase_if(names, [&](const TableName& name) {
    return name.database.empty() || is_system_database(name.database) || harmless_.contains(name);
  });
  if (names.empty() || stays_in_other_databases(write, tracker)) return {};
  const Status harmless = require_no_triggers(names, end);
  line_.hang_up();
  if (!harmless) return harmless;
  for (const TableName& name : names) remember(name);
  return {};
}

bool TriggerScreen::stays_in_other_databases(const LogStatement& write,
                                             const SchemaTracker& tracker) const {
  if (write.used_databases.empty()) return false;
  const auto is_used = [&, dialect = server_->dialect()](const TableName& name) {
    return std::ranges::any_of(write.used_databases, [&](std::string_view database) {
      return ddl::fold_name(database, dialect) == name.database;
    });
  };
  return std::ranges::none_of(tracker.tables(), is_used, &Table::name) &&
         std::ranges::none_of(tracker.undescribed(), is_used);
}

Status TriggerScreen::require_no_triggers(std::span<const TableName> names, const LogPoint& end) {
  Connection& connection = *TRY(line_.get());
  const std::vector<TextRow> grants = TRY(connection.query("SHOW GRANTS"));
  for (const TableName& name : names) {
    const std::optional<std::string> type = TRY(read_table_type(connection, name));
    if (type == "VIEW") return refuse_write(name, "that is a view");
    if (TRY(shows_trigger(connection, name))) return refuse_write(name, "that has a trigger");
    // A name that is not there is an alias, a keyword or a temporary table's.
    const bool is_absent = !type && is_granted(grants, "SELECT", name);
    if (is_absent || is_granted(grants, "TRIGGER", name)) continue;
    return refuse_write(name, "this account cannot see whether that has a trigger",
                        text("To let it see, run: {} Then run again. ",
                             server_->grant("TRIGGER ON " + quote_table(name))));
  }

  const LogPoint fence = TRY(read_log_status(connection)).end;
  const ServerDialect dialect = server_->dialect();
  std::optional<TableName> changed;
  const auto note = [&](const LogStatement& later) {
    const StatementContext context = context_of(later);
    if (classify_statement(later.query, context, dialect) != StatementKind::kDefinition) return;
    for (const TableName& name : names) {
      if (may_remove_trigger(later.query, ddl::Session(context, dialect), name)) changed = name;
    }
  };
  const Status scanned = scan_statements(line_, *server_, {server_->name(), end}, fence, note);
  // The stream has yet to reach such a gap, so it must not be reported as if it lay here.
  if (!scanned && scanned.error().kind == ErrorKind::kGap) changed = names.front();
  if (changed) return refuse_write(*changed, "that may have had a trigger which is gone now");
  return scanned;
}

}  // namespace tailrace::mysql
