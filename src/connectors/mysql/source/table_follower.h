#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "connectors/mysql/ddl/schema_tracker.h"
#include "connectors/mysql/source/source_server.h"
#include "connectors/mysql/source/trigger_screen.h"
#include "connectors/mysql/source/visibility.h"

namespace tailrace::mysql {

using SchemaChangePtr = std::shared_ptr<const SchemaChange>;

// Knows each table's definition at a stream's position: from the DDL that the stream passes, and
// where that is not enough, from the catalog, read under a fence. A `SchemaChangePtr` is null if
// nothing changed. One thread uses it, but any may call `interrupt`.
class TableFollower {
 public:
  TableFollower(const SourceServerPtr& server, SchemaTracker tracker);

  // For a checkpoint that was saved with another selection.
  Result<SchemaChangePtr> reselect(const BinlogPosition& position);

  // The stream jumps to `position`, over a part of the log that may have held DDL.
  Result<SchemaChange> jump_to(const BinlogPosition& position);

  // As in `LogHandler`.
  [[nodiscard]] bool wants_table(const TableName& name) const;
  Result<LogHandler::ResolvedTable> resolve_table(const TableMap& map);
  SchemaChangePtr screen_rows(std::span<const Change> rows);
  // `end` is just after the statement's transaction.
  Result<SchemaChangePtr> judge_statement(const LogStatement& statement, const LogPoint& end);

  [[nodiscard]] bool owes_tables() const { return tracker_.has_undescribed(); }
  // Takes the next step towards the definitions that are owed. Call it between transactions, with
  // the position up to which statements have been judged.
  Result<SchemaChangePtr> settle(const BinlogPosition& position);

  void interrupt() { line_.interrupt(); }

 private:
  // A catalog that becomes true when the stream reaches `high`, unless DDL spoils it on the way.
  struct Reading {
    std::vector<TableName> names;
    Catalog catalog;
    PositionPtr high;
    std::set<TableName> subjects;  // `names`, and the catalog's other tables.
    bool spoiled = false;
  };
  // Rows that were logged for a table in a shape that no DDL explains.
  struct Surprise {
    TablePtr expected;  // Null if the table was not known at all.
    std::string mismatch;
  };

  SchemaChangePtr distrust(const TableName& name);
  Result<SchemaChange> follow_ddl(std::string_view sql, const StatementContext& context);
  void notice(const NamedObjects& named);
  Result<Reading> read_definitions(const BinlogPosition& position);
  Status explain_surprises(const Reading& reading);

  SourceServerPtr server_;
  SchemaTracker tracker_;
  Line line_;
  Visibility visibility_;
  TriggerScreen triggers_;
  std::optional<Reading> reading_;
  std::map<TableName, Surprise> surprises_;
  std::set<TableName> blackholes_;  // Those that have been warned of.
};

}  // namespace tailrace::mysql
