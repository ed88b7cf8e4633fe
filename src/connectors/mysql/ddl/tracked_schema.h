#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "connectors/mysql/ddl/catalog.h"
#include "model/checkpoint.h"
#include "model/schema_change.h"
#include "model/selection.h"

namespace tailrace::mysql {

// What a `SchemaTracker` knows, and the steps and checkpoint edits by which that has changed.
class TrackedSchema {
 public:
  struct Entry {
    TablePtr table;  // The last definition. Null if an undescribed table never had one.
    bool described = true;
    bool selected = true;
  };

  // Lets a table map's names be looked up without copying them.
  struct NameOrder {
    using is_transparent = void;
    using View = std::pair<std::string_view, std::string_view>;

    static View view(const TableName& name) { return {name.database, name.table}; }
    static View view(const View& name) { return name; }
    bool operator()(const auto& left, const auto& right) const { return view(left) < view(right); }
  };
  using Entries = std::map<TableName, Entry, NameOrder>;

  TrackedSchema(Selection selection, ServerDialect dialect);
  // Starts from the entries of a checkpoint, or else from a catalog.
  Status load(const Checkpoint& checkpoint);
  void load(const Catalog& catalog);

  [[nodiscard]] const ServerDialect& dialect() const { return dialect_; }
  [[nodiscard]] const Entries& entries() const { return entries_; }
  [[nodiscard]] const std::set<TableName>& undescribed() const { return undescribed_; }
  // Null if there is none.
  [[nodiscard]] const Entry* entry(const TableName& name) const;
  [[nodiscard]] TablePtr described(const TableName& name) const;
  [[nodiscard]] bool selects(const TableName& name) const;
  // Whether it is selected, or a tracked table has a foreign key with an action that names it.
  [[nodiscard]] bool wants(const TableName& name) const;
  // The described tables whose rows a MERGE table could show.
  [[nodiscard]] std::vector<TablePtr> possible_members() const;

  // Records a step other than kSuspend, and the definitions that it leaves.
  void record(TableChange step);
  // Makes a name undescribed, whether or not it was tracked.
  void suspend(const TableName& name);
  // The table is gone: a kDrop if it had a definition.
  void drop(const TableName& name);
  // Without a step.
  void forget(const TableName& name);
  void put(const TableName& name, Entry entry);

  // Tracks the parents that `table` has gained since `before`, which may be null.
  void want_new_parents(const Table& table, const Table* before);
  // Suspends what undescribed tables can reach.
  void suspend_descendants();
  [[nodiscard]] std::vector<TableName> unneeded_ancestors() const;

  // Null if there is no such database, and empty if its collation is not known.
  [[nodiscard]] const std::string* database_collation(const std::string& database) const;
  void set_database(const std::string& database, std::optional<std::string> collation);

  // Takes the other's databases and roles in place of its own.
  void adopt_surroundings(const TrackedSchema& other);

  [[nodiscard]] const std::map<TableName, Role>& roles() const { return roles_; }
  [[nodiscard]] std::optional<Role> role(const TableName& name) const;
  void set_role(const TableName& name, std::optional<Role> role);

  // The columns whose renaming may have put foreign keys that refer to them out of
  // action. They are kept for any table, since its children may be tracked only later.
  [[nodiscard]] std::vector<std::string> doubted_columns(const TableName& parent) const;
  void set_doubted_columns(const TableName& parent, std::vector<std::string> columns);
  void forget_doubted_columns(std::string_view database);

  std::vector<TableChange> take_steps() { return std::exchange(steps_, {}); }
  CheckpointEdits take_edits() { return std::exchange(edits_, {}); }

 private:
  Status load_entry(std::string_view kind, std::string_view subject, const std::string& value);

  Selection selection_;
  ServerDialect dialect_;
  Entries entries_;
  std::set<TableName> undescribed_;
  std::size_t ancestors_ = 0;  // Entries that are not selected.
  std::map<std::string, std::string> databases_;
  std::map<TableName, Role> roles_;
  std::map<TableName, std::vector<std::string>> doubted_columns_;
  std::vector<TableChange> steps_;
  CheckpointEdits edits_;
};

// Whether a change to the parent's rows can change the child's.
}  // namespace tailrace::mysql
