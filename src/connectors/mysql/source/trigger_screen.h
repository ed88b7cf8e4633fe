#pragma once

#include <set>
#include <string_view>

#include "connectors/mysql/ddl/schema_tracker.h"
#include "connectors/mysql/source/source_server.h"

namespace tailrace::mysql {

// A write that is logged as a statement does not show what its triggers did, and a server hides a
// table's triggers from an account that lacks the TRIGGER privilege. So a write to a table that is
// not selected may be passed over only if something shows that it went no further. One thread.
class TriggerScreen {
 public:
  // `line` outlives this.
  TriggerScreen(SourceServerPtr server, Line& line) : server_(std::move(server)), line_(line) {}

  // Sees every statement of kind kDefinition, in log order.
  void follow(std::string_view sql, const StatementContext& context);
  // A part of the log was skipped, which may have made triggers.
  void forget() { harmless_.clear(); }

  // Fails unless the write cannot have reached a table of `tracker`, which has found that it names
  // none. `end` is just after its transaction.
  Status require_harmless(const LogStatement& write, const SchemaTracker& tracker,
                          const LogPoint& end);

 private:
  [[nodiscard]] bool stays_in_other_databases(const LogStatement& write,
                                              const SchemaTracker& tracker) const;
  // Asks the catalog, and then reads the log from `end` on, to see that the answer held there too.
  Status require_no_triggers(std::span<const TableName> names, const LogPoint& end);
  void remember(const TableName& name);

  SourceServerPtr server_;
  Line& line_;
  // Names with no view or trigger, other than those that the tracker has seen made.
  std::set<TableName> harmless_;
};

}  // namespace tailrace::mysql
