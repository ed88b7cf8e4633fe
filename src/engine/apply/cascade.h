#pragma once

#include <set>
#include <span>
#include <vector>

#include "engine/apply/committer.h"
#include "engine/apply/foreign_key_actions.h"
#include "engine/apply/spellings.h"
#include "engine/shape/shaper.h"
#include "engine/table/source_tables.h"
#include "engine/verify/affected_rows.h"
#include "engine/verify/target_view.h"

namespace tailrace {

// Repeats in the sink the foreign-key actions that the source ran and did not log. A child's rows
// are changed by a predicate. Those whose own children must follow are first read back from the
// sink. Where the sink cannot tell which rows are meant, the tables below are repaired by reads.
class Cascader {
 public:
  Cascader(SourceTables& tables, Shaper& shaper, TargetView& view, Committer& committer,
           const SinkTraits& sink, Spellings& spellings, bool delete_kept)
      : tables_(tables),
        shaper_(shaper),
        view_(view),
        committer_(committer),
        sink_(sink),
        spellings_(spellings),
        delete_kept_(delete_kept),
        spool_budget_(kMostUnspilledBytes, spellings.directory(), std::nullopt) {}

  // `changes` are deletes of `parent`, or updates of it, and have been written. `depth` counts the
  // actions that led to them.
  Status follow(SourceTable& parent, std::span<const Change> changes, int depth = 0);

  // A server may log the delete of a row as it was before an action removed or changed it: when one
  // statement deletes from both parent and child, or when rows refer to each other in a ring. These
  // tell which tables the open transaction's deletes may have reached in either way.
  void note_delete(SourceTable& parent);
  [[nodiscard]] bool may_have_removed(const SourceTable& table) const;
  [[nodiscard]] bool may_have_changed(const SourceTable& table) const;
  void end_transaction() { possible_effects_.clear(); }

 private:
  static constexpr std::size_t kMostUnspilledBytes = std::size_t{2} << 20;

  // `predicates.changes` are the effect's kDeleteWhere or kUpdateWhere changes.
  Status apply(const Effect& effect, const BatchPtr& predicates, int depth);
  // Whether the predicates may match a row that the target keeps on purpose. The source had no such
  // row, so its action did not reach it. Fails if the kept rows are not known yet.
  Result<bool> reaches_kept_rows(const SourceTable& child, Batch& predicates);
  // The rows that the effect reaches, with the columns that `next` refers to. Null if the sink
  // cannot tell.
  Result<std::unique_ptr<AffectedRows>> read_affected(const Effect& effect,
                                                      std::span<const Effect> next,
                                                      Batch& predicates);
  // Makes the predicates find in the sink the rows that they match in the source, if that can be
  // done. For a sink that compares bytes, each is repeated for every spelling of its text.
  Result<bool> suit_to_sink(const ChildLink& link, Batch& predicates);

  // Has the rows of the effects, and of all that follow from them, put right by reads.
  void repair(std::span<const Effect> effects);
  static void repair_child(const Effect& effect);
  void warn_of_doubt(const ChildLink& link);

  SourceTables& tables_;
  Shaper& shaper_;
  TargetView& view_;
  Committer& committer_;
  const SinkTraits& sink_;
  Spellings& spellings_;
  const bool delete_kept_;
  SpoolBudget spool_budget_;
  // Of the open transaction's deletes. Their links hold, as no definition changes inside one.
  std::set<Effect> possible_effects_;
  std::set<std::pair<TableName, std::string>> doubts_told_;
};

}  // namespace tailrace
