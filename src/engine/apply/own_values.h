#pragma once

#include <span>

#include "engine/apply/committer.h"
#include "engine/table/tracked_table.h"
#include "engine/verify/target_view.h"
#include "model/own_columns.h"

namespace tailrace {

// Keeps repairs from removing a row only to write it again, which would cost what only the target
// holds of it: the values of the user's own columns, and of those that --on-ddl has kept.
class OwnValues {
 public:
  // With `may_be_lost`, it still keeps what it can, but never stops the pipeline.
  OwnValues(Sink& sink, Shaper& shaper, TargetView& view, Committer& committer, bool may_be_lost);

  // An own column of the target table that holds values which must not be lost, if there is one.
  Result<std::optional<std::string>> find(const Table& target);
  // Fails if emptying the table's target would cost such values.
  Status allow_emptying(const Table& source);

  // Whether `make_way` has anything to do for the table.
  Result<bool> can_be_displaced(const Table& source);
  // The target's columns that hold the key of a table that `can_be_displaced`.
  [[nodiscard]] std::vector<std::size_t> key_in_target(const Table& source) const;
  // For tolerant changes that are about to be written. A stale row that holds one of their unique
  // values is given another for now, and is marked to be read again.
  Status make_way(TrackedTable& tracked, std::span<const Change> changes, const BatchPtr& batch);

 private:
  using UniqueIndex = std::vector<OwnColumns::UniqueColumn>;

  Result<std::vector<const Value*>> find_stale_holders(const Table& target,
                                                       const UniqueIndex& index,
                                                       std::span<const Change> shaped,
                                                       Arena& arena);
  // Updates that take the holders out of the way. Nothing if no column of the index allows that.
  Result<std::optional<std::vector<Change>>> move_aside(const Table& target,
                                                        const UniqueIndex& index,
                                                        std::span<const Value* const> holders,
                                                        std::span<const Change> shaped,
                                                        Arena& arena);
  // At most `count` values that neither the target nor the changes have in the column.
  Result<std::vector<Value>> find_unused_values(const Table& target,
                                                const OwnColumns::UniqueColumn& part,
                                                std::size_t count, std::span<const Change> shaped,
                                                Arena& arena);
  Status allow_displacing(const Table& source, const Table& target);

  OwnColumns* const own_columns_;  // Null if the sink has none.
  Shaper& shaper_;
  TargetView& view_;
  Committer& committer_;
  const bool may_be_lost_;
  std::uint64_t next_stand_in_;
};

}  // namespace tailrace
