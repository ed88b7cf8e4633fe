#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "model/checkpoint.h"
#include "model/schema_change.h"
#include "model/sink.h"

namespace tailrace {

// The target tables that are being filled anew in a shadow (see model/shadow.h), and their entries
// in the checkpoint. The rest of the engine plans as if there were no shadows, and this rewrites
// the plans. Every change that it gives has the entries to commit in its `state`.
class ShadowTables {
 public:
  static Result<ShadowTables> read(const Checkpoint& checkpoint, const SinkTraits& sink);

  [[nodiscard]] bool empty() const { return shadows_.empty(); }
  [[nodiscard]] bool has(const TableName& target) const { return shadows_.contains(target); }
  // The definition of the table that readers see meanwhile. The target must have a shadow.
  [[nodiscard]] const TablePtr& shown(const TableName& target) const {
    return shadows_.at(target).shown;
  }
  // The table's shadow, or the table itself if it has none.
  const Table& stand_in(const Table& target);
  const Table& stand_in(Table&& target) = delete;
  // The target that has a shadow of this name, if any.
  [[nodiscard]] std::optional<TableName> target_of(const TableName& shadow) const;

  // Turns the change's steps to the shadows. `refilled` names, as they are after the change, the
  // targets whose rows are to be read. Where the change would empty one, it gets a shadow instead.
  SchemaChange divert(SchemaChange change, std::set<TableName> refilled);
  // Puts the target's shadow in its place.
  SchemaChange swap_in(const TableName& target);
  // Drops the shadows of all other targets, which stay as they are.
  SchemaChange keep_only(const std::set<TableName>& targets);

 private:
  struct Shadow {
    TablePtr shown;
    TablePtr wanted;  // The target's definition, as the rest of the engine has it.
    // For each column of `wanted`, the one of `shown` that it continues.
    std::vector<ColumnSource> columns;
    TablePtr table;  // `wanted`, as the shadow's definition.

    void want(TablePtr definition);
  };

  void take(TableChange step, SchemaChange& out);
  void begin(const TablePtr& target, SchemaChange& out);
  void alter(Shadow& shadow, TableChange step, SchemaChange& out);
  void rename(TableChange step, SchemaChange& out);
  void discard(const TableName& target, SchemaChange& out);

  std::map<TableName, Shadow> shadows_;
  bool sink_keeps_additions_ = false;
};

}  // namespace tailrace
