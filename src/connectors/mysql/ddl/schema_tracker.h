#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "connectors/mysql/ddl/catalog.h"
#include "connectors/mysql/ddl/statement.h"
#include "model/checkpoint.h"
#include "model/schema_change.h"
#include "model/selection.h"

namespace tailrace::mysql {

class TrackedSchema;

// The definitions of tables at one place in the log, moved forward by the DDL that follows. It
// tracks the selected tables, and the unselected ancestors whose foreign-key actions reach them.
//
// A table whose definition the log does not tell becomes *undescribed*, and so do the tables that
// its foreign-key actions reach. Their row events must be skipped until `describe` has been given
// their definitions, from a catalog that is true at the stream's position.
//
// Each `SchemaChange` has steps for tracked tables, selected or not, and in `state` the edits to
// the checkpoint since the last one. Either may be empty without the other. No I/O; one thread.
class SchemaTracker {
 public:
  // For a first start. `take_edits` then gives every entry.
  SchemaTracker(Selection selection, const Catalog& catalog);
  // Call `reselect` next if the checkpoint may have been saved with another selection.
  static Result<SchemaTracker> restore(Selection selection, const ServerDialect& dialect,
                                       const Checkpoint& checkpoint);
  // For `Source::tables`. It includes the last definition of a table that is now undescribed.
  static Result<std::vector<TablePtr>> stored_tables(const Checkpoint& checkpoint);

  SchemaTracker(SchemaTracker&&) noexcept;
  SchemaTracker& operator=(SchemaTracker&&) noexcept;
  ~SchemaTracker();

  // By the names in a table map. Null if the table is untracked or undescribed. No allocation.
  [[nodiscard]] TablePtr find(std::string_view database, std::string_view table) const;
  // Of an undescribed table too. Null if it never had one.
  [[nodiscard]] TablePtr last_definition(const TableName& name) const;
  // Whether the selection has that name. If so, `find` is null and the name is not undescribed,
  // the table was made behind the log's back: `mark_undescribed` it.
  [[nodiscard]] bool selects(const TableName& name) const;
  [[nodiscard]] bool is_undescribed(const TableName& name) const;
  [[nodiscard]] bool has_undescribed() const;
  [[nodiscard]] std::vector<TableName> undescribed() const;
  // The described ones.
  [[nodiscard]] std::vector<TablePtr> tables() const;

  // If the name is a MERGE table's, the described tables that may hold its rows.
  [[nodiscard]] std::vector<TablePtr> possible_members(const TableName& name) const;

  // Follows one logged statement of any kind. It cannot fail: what it cannot follow, it suspends.
  SchemaChange apply(std::string_view statement, const StatementContext& context);

  // Whether a statement may change the rows of a selected table in a way that `apply` does not
  // report: one of kind kWrite, or a CREATE TABLE ... SELECT that calls a stored function.
  [[nodiscard]] bool may_write_selected(std::string_view statement,
                                        const StatementContext& context) const;

  // Follows a DELETE of all of a MEMORY table, which is how some servers log that a restart has
  // emptied it. Nothing for any other statement.
  std::optional<SchemaChange> apply_emptying(std::string_view statement,
                                             const StatementContext& context);

  // `catalog` was read for `names`, and no DDL on them or on its tables lies between that read and
  // the stream's position. Gives kCreate or kAlter, with `reload`, or kDrop for each name that is
  // still undescribed, and kCreate for new ancestors.
  SchemaChange describe(std::span<const TableName> names, const Catalog& catalog);

  // Gives kSuspend for those that were described. Names that are not wanted are ignored.
  SchemaChange mark_undescribed(std::span<const TableName> names);
  // After a part of the log was skipped. `found` holds what the catalog tells of the new position;
  // every table that it does not confirm becomes undescribed.
  SchemaChange keep_confirmed(const SchemaTracker& found);
  // For a start from an older position than the catalog's: these tables did not exist yet, as the
  // log creates them later. Gives no steps; call `take_edits` afterwards.
  void forget(std::span<const TableName> names);
  // Likewise: these databases' default collations at that position are not known.
  void forget_databases(std::span<const std::string> databases);

  // After a change of selection. Forgets, with no step, the tables that are no longer needed.
  // Those of `existing` (from `list_tables`) that were not selected before become undescribed.
  SchemaChange reselect(std::span<const TableName> existing);

  // The edits that no `SchemaChange` has carried yet. Entries are named "source/schema...".
  CheckpointEdits take_edits();

 private:
  explicit SchemaTracker(std::unique_ptr<TrackedSchema> schema);

  std::unique_ptr<TrackedSchema> schema_;
};

}  // namespace tailrace::mysql
