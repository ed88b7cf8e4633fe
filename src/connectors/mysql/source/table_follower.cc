#include "connectors/mysql/source/table_follower.h"

#include <algorithm>
#include <utility>

#include "base/fault.h"
#include "base/log.h"
#include "base/text.h"
#include "connectors/mysql/ddl/tables.h"
#include "connectors/mysql/source/admission.h"
#include "connectors/mysql/source/first_start.h"
#include "connectors/mysql/source/mariadb_ddl.h"
#include "connectors/mysql/values/sql_text.h"

namespace tailrace::mysql {
namespace {

SchemaChangePtr unless_empty(SchemaChange change) {
  if (change.steps.empty() && change.state.empty()) return nullptr;
  return std::make_shared<const SchemaChange>(std::move(change));
}

// The statement itself is not quoted, as it may hold values that are to be masked.
std::unexpected<Error> logged_as_text(const LogStatement& statement) {
  return fail(
      ErrorKind::kFatal,
      text("a write that may touch a selected table was logged as a statement, not as "
           "rows, at {}",
           format_instant(statement.time)),
      "Set binlog_format to ROW on the source and in every session. Then skip the write and "
      "repair the tables: `tailrace position set --to latest`.");
}

bool needs_rows(const SchemaTracker& tracker, const TableName& name) {
  return tracker.find(name.database, name.table) ||
         (tracker.selects(name) && !tracker.is_undescribed(name));
}

// The log does not say which member got a row, but any that did has the columns of the whole.
Status require_no_member(TableMap map, std::span<const TablePtr> candidates) {
  for (MappedColumn& column : map.columns) column.name.clear();
  for (const TablePtr& table : candidates) {
    if (find_mismatch(map, *table)) continue;
    return fail(ErrorKind::kFatal,
                text("rows were written through the MERGE table {}, and the log does not say "
                     "whether {} holds them",
                     map.name.display(), table->name.display()),
                "Leave out the tables that it merges with --exclude. Or write to them directly, "
                "then skip the write and repair them: `tailrace position set --to latest`.");
  }
  return {};
}

}  // namespace

TableFollower::TableFollower(const SourceServerPtr& server, SchemaTracker tracker)
    : server_(server),
      tracker_(std::move(tracker)),
      line_(server),
      visibility_(server),
      triggers_(server, line_) {}

Result<SchemaChangePtr> TableFollower::reselect(const BinlogPosition& position) {
  Connection& connection = *TRY(line_.get());
  TRY(visibility_.wait(connection, position));
  SchemaChange change = tracker_.reselect(TRY(list_tables(connection, server_->selection())));
  line_.hang_up();
  change.state[kSelectionEntry] = server_->selection().serialize();
  return unless_empty(std::move(change));
}

Result<SchemaChange> TableFollower::jump_to(const BinlogPosition& position) {
  const SchemaTracker found = TRY(find_tables_at(server_, *TRY(line_.get()), position));
  line_.hang_up();
  reading_.reset();
  surprises_.clear();
  triggers_.forget();
  return tracker_.keep_confirmed(found);
}

bool TableFollower::wants_table(const TableName& name) const {
  return needs_rows(tracker_, name) || !tracker_.possible_members(name).empty();
}

Result<LogHandler::ResolvedTable> TableFollower::resolve_table(const TableMap& map) {
  using Resolved = LogHandler::ResolvedTable;
  TRY(require_no_member(map, tracker_.possible_members(map.name)));
  if (!needs_rows(tracker_, map.name)) return Resolved();
  TablePtr table = tracker_.find(map.name.database, map.name.table);
  if (table && attribute(*table, kEngineAttribute) == "blackhole") {
    if (blackholes_.insert(map.name).second) {
      log_warning(text("passing over the rows of {}, which the BLACKHOLE engine does not keep",
                       map.name.display()));
    }
    return Resolved();
  }
  const auto mismatch = table ? find_mismatch(map, *table) : "no DDL made the table";
  if (!mismatch) return Resolved{.table = table, .screened = has_doubtful_labels(*table)};
  log_warning(text("the log's rows for {} are not as expected ({}), so it will be read again",
                   map.name.display(), *mismatch));
  surprises_[map.name] = {std::move(table), *mismatch};
  return Resolved{.schema_change = distrust(map.name)};
}

SchemaChangePtr TableFollower::screen_rows(std::span<const Change> rows) {
  const auto doubtful = std::ranges::find_if(rows, [](const Change& change) {
    return holds_doubtful_label(*change.table, change.before) ||
           holds_doubtful_label(*change.table, change.after);
  });
  if (doubtful == rows.end()) return nullptr;
  const TableName& name = doubtful->table->name;
  log_info(text("a row of {} holds a label that only a query can spell", name.display()));
  return distrust(name);
}

SchemaChangePtr TableFollower::distrust(const TableName& name) {
  notice({.tables = {{name}}});
  return unless_empty(tracker_.mark_undescribed({&name, 1}));
}

Result<SchemaChangePtr> TableFollower::judge_statement(const LogStatement& statement,
                                                       const LogPoint& end) {
  const StatementContext context = context_of(statement);
  const StatementKind kind = classify_statement(statement.query, context, server_->dialect());
  if (kind == StatementKind::kOther) return nullptr;
  if (auto emptied = tracker_.apply_emptying(statement.query, context)) {
    return unless_empty(*std::move(emptied));
  }
  if (tracker_.may_write_selected(statement.query, context)) return logged_as_text(statement);
  if (kind == StatementKind::kWrite) {
    if (!server_->accepted().hidden_triggers)
      TRY(triggers_.require_harmless(statement, tracker_, end));
    return nullptr;
  }

  if (reading_ || !surprises_.empty() || !statement.standalone) {
    const NamedObjects named = named_objects(statement.query, context, server_->dialect());
    notice(named);
    for (const auto& table : named.tables) surprises_.erase(table.name);
    std::erase_if(surprises_, [&](const auto& surprise) {
      return std::ranges::contains(named.dropped_databases, surprise.first.database);
    });
    // The first half of a CREATE TABLE ... SELECT, which a crash left committed without its rows.
    const auto made_already = [&](const NamedObjects::NamedTable& table) {
      return table.is_new && tracker_.find(table.name.database, table.name.table);
    };
    if (!statement.standalone && std::ranges::any_of(named.tables, made_already)) return nullptr;
  }
  triggers_.follow(statement.query, context);
  return unless_empty(TRY(follow_ddl(statement.query, context)));
}

Result<SchemaChange> TableFollower::follow_ddl(std::string_view sql,
                                               const StatementContext& context) {
  const ServerDialect dialect = server_->dialect();
  if (!dialect.mariadb || TRY(confirm_mariadb_ddl(sql, context, dialect, tracker_, line_))) {
    return tracker_.apply(sql, context);
  }
  StatementContext unconfirmed = context;
  unconfirmed.failed = true;  // Of such a statement, too, only the names can be trusted.
  return tracker_.apply(sql, unconfirmed);
}

void TableFollower::notice(const NamedObjects& named) {
  if (!reading_) return;
  const auto is_subject = [&](const auto& table) {
    return reading_->subjects.contains(table.name);
  };
  // The catalog has every database's collation too.
  reading_->spoiled = reading_->spoiled || std::ranges::any_of(named.tables, is_subject) ||
                      !named.dropped_databases.empty() || !named.altered_databases.empty();
}

Result<SchemaChangePtr> TableFollower::settle(const BinlogPosition& position) {
  while (owes_tables()) {
    if (!reading_) reading_ = TRY(read_definitions(position));
    if (!position.covers(*reading_->high)) return nullptr;
    const Reading reading = *std::exchange(reading_, std::nullopt);
    if (reading.spoiled) continue;
    TRY(explain_surprises(reading));
    return unless_empty(tracker_.describe(reading.names, reading.catalog));
  }
  reading_.reset();
  return nullptr;
}

Result<TableFollower::Reading> TableFollower::read_definitions(const BinlogPosition& position) {
  Connection& connection = *TRY(line_.get());
  TRY(visibility_.wait(connection, position));
  Reading reading{.names = tracker_.undescribed()};
  reading.catalog = TRY(read_catalog(connection, reading.names));
  for (const TablePtr& table : reading.catalog.tables) {
    const TablePtr before = tracker_.last_definition(table->name);
    if (before) TRY(require_whole_labels(connection, *before, *table));
  }
  fault_point("source.catalog_read");
  reading.high = TRY(read_fence(connection));
  line_.hang_up();
  reading.subjects.insert(reading.names.begin(), reading.names.end());
  for (const TablePtr& table : reading.catalog.tables) reading.subjects.insert(table->name);
  return reading;
}

// If the catalog does not explain the rows either, reading the table again would go on for ever.
Status TableFollower::explain_surprises(const Reading& reading) {
  for (const TableName& name : reading.names) {
    const auto entry = surprises_.extract(name);
    if (!entry) continue;
    const Surprise& surprise = entry.mapped();
    const auto found = std::ranges::find(reading.catalog.tables, name, &Table::name);
    const bool exists = found != reading.catalog.tables.end();
    if (!exists && !surprise.expected) {
      return fail(ErrorKind::kConfig,
                  text("the log has rows for {}, which this account cannot see", name.display()),
                  text("Leave it out with --exclude, or run: {}",
                       server_->grant("SELECT ON " + quote_table(name))));
    }
    // Some indexes add hidden columns to the rows.
    if (exists && surprise.expected && (*found)->columns == surprise.expected->columns &&
        (*found)->indexes == surprise.expected->indexes) {
      return fail(ErrorKind::kFatal,
                  text("the log's rows for {} do not fit the table's definition: {}",
                       name.display(), surprise.mismatch),
                  "Rebuild the table with ALTER TABLE ... FORCE, or leave it out with --exclude.");
    }
  }
  return {};
}

}  // namespace tailrace::mysql
