#include "engine/apply/row_keeper.h"

#include <algorithm>

#include "base/text.h"

namespace tailrace {
namespace {

// More than `KeptRows` can list.
constexpr std::size_t kKeysToList = 4096;

// While rows are unlisted, a sweep may be only to count them, and `KeptRows` has its own record.
bool owes_deletes(const TableWork& work) {
  return !work.is_followed() || !work.keys.empty() || (work.sweep && !work.kept.is_unlisted());
}

Status require_no_kept_values(SinkReader* reader, const ShapePlan::ReusedColumn& reused) {
  const Table& table = *reused.target;
  const Column& column = table.columns[reused.column];
  std::vector<Value> scope(table.columns.size());
  if (!reused.label.empty())
    scope[*table.find_column(kSourceColumn)] = Value::of_text(reused.label);
  bool holds_values = false;
  const Value* where = reused.label.empty() ? nullptr : scope.data();
  TRY(reader->visit_rows(table, none_or(where), [&](const Batch& rows) {
    for (const Change& row : rows.changes) {
      const Value& value = row.after[reused.column];
      if (!value.is_null() && value != column.default_value.get()) holds_values = true;
    }
  }));
  if (!holds_values) return {};
  return fail(ErrorKind::kFatal,
              text("the source has gained a column {0}, and target table {1} has kept an earlier "
                   "column {0}, whose values would be lost",
                   column.name, table.name.display()),
              "Give the source's column another name with --rename-column. Or save the kept values "
              "elsewhere, set them to NULL or the column's default, and run again.");
}

}  // namespace

bool ddl_keeps_rows(const ShapeOptions& shape) {
  return shape.on_ddl == DdlPolicy::kAdditive || shape.on_ddl == DdlPolicy::kIgnore;
}

RowKeeper::RowKeeper(const PipelineOptions& options, Reconciler& reconciler,
                     const ParkedTables& parked, Shaper& shaper, Sink& sink)
    : options_(options),
      reconciler_(reconciler),
      shaper_(shaper),
      holds_tables_(sink.traits().holds_tables),
      view_(sink, shaper) {
  if (SinkReader* reader = sink.reader()) {
    shaper.check_reuse_with(std::bind_front(require_no_kept_values, reader));
  }
  if (options.delete_kept) return;
  shaper.spare_rows_of([&reconciler, &parked](const TableName& name) {
    if (const ParkedTable* table = parked.find(name)) return table->keeps_rows;
    const TrackedTable* table = reconciler.find(name);
    return table != nullptr && table->work().kept.any();
  });
}

void RowKeeper::note_restart(const TableName& name, const TableWork& old) {
  if (owes_deletes(old)) owed_deletes_.insert(name);
}

void RowKeeper::note_plan(const SchemaChange& selected, const std::vector<TableName>& reload) {
  if (!holds_tables_) return;
  forget_unreadable_keys();
  std::set<TableName> restarted(reload.begin(), reload.end());
  for (const TableChange& step : selected.steps) {
    if (step.kind == TableChange::Kind::kTruncate) restarted.insert(step.before->name);
    if (step.kind != TableChange::Kind::kCreate) continue;
    restarted.insert(step.after->name);
    // The target may still hold the rows of an earlier table of this name.
    TrackedTable* table = step.reload ? reconciler_.find(step.after->name) : nullptr;
    if (table != nullptr && shaper_.keeps_rows(*table->table())) {
      table->edit([](TableWork& work) { work.may_differ = true; });
    }
  }
  for (const TableName& name : restarted) {
    TrackedTable* table = reconciler_.find(name);
    if (table == nullptr) continue;
    if (!shaper_.keeps_rows(*table->table())) {
      table->edit([](TableWork& work) { work.kept = {}; });
    } else if (ddl_keeps_rows(options_.shape)) {
      keep_all(*table);
    } else {
      // The target is written over rather than emptied, so what the source lost must be swept out.
      table->edit([](TableWork& work) { work.kept.miss_deletes(); });
      table->request_sweep();
    }
  }
}

// One shard can widen the key of a merged table, which then no longer shows the others' own keys.
void RowKeeper::forget_unreadable_keys() {
  if (options_.shape.routes.empty()) return;
  for (TrackedTable* table : reconciler_.tables()) {
    if (!table->work().kept.has_list() || view_.can_list_keys(*table->table())) continue;
    table->edit([](TableWork& work) {
      const bool missed_deletes = owes_deletes(work);
      work.kept.forget_keys();
      if (missed_deletes) work.kept.miss_deletes();
    });
  }
}

void RowKeeper::keep_all(TrackedTable& table) {
  const TableName& name = table.work().name;
  table.edit([&](TableWork& work) {
    work.kept.keep_all();
    if (owed_deletes_.contains(name)) work.kept.miss_deletes();
  });
  if (!table.work().partial && !table.work().lacks_rows()) {
    to_list_.insert(name);
  } else if (!table.table()->key.empty()) {
    table.request_sweep();
  }
}

// These tables are empty at the source, so all that their targets hold is kept.
Status RowKeeper::list_kept_rows() {
  owed_deletes_.clear();
  for (const TableName& name : std::exchange(to_list_, {})) {
    TrackedTable* table = reconciler_.find(name);
    if (table == nullptr || options_.shares_targets) continue;
    KeptRows found;
    if (view_.can_list_keys(*table->table())) {
      const auto page = TRY(view_.keys(*table->table(), {}, kKeysToList)).value_or({});
      for (const std::string& key : page.keys) found.add(key);
      if (page.keys.size() == kKeysToList) found.forget_keys();
    } else if (TRY(view_.holds_rows(*table->table()))) {
      continue;
    }
    table->edit([&](TableWork& work) { work.kept.replace_with(std::move(found)); });
  }
  return {};
}

// The first release set `may_differ` both for --existing merge and for an accepted loss, and the
// shaper has always noted what --on-ddl kept.
void infer_kept_rows(TrackedTable& table, const Shaper& shaper, const Checkpoint& checkpoint) {
  const TableWork& work = table.work();
  if (!work.predates_kept_rows || (!work.may_differ && !shaper.keeps_rows(*table.table()))) return;
  const bool accepted_a_loss = std::ranges::any_of(read_gaps(checkpoint), [](const auto& gap) {
    return gap.second["state"].string() == "accepted";
  });
  const bool missed_deletes = owes_deletes(work) || (work.may_differ && accepted_a_loss);
  table.edit([&](TableWork& edited) {
    edited.kept.keep_all();
    if (missed_deletes) edited.kept.miss_deletes();
  });
  if (!table.table()->key.empty()) table.request_sweep();
}

Status keep_rows_through_gap(const PipelineOptions& options, const Recovery& recovery,
                             const SinkTraits& sink, Reconciler& reconciler, TargetView& view) {
  if (!sink.holds_tables || !ddl_keeps_rows(options.shape) || recovery.delete_kept) return {};
  for (TrackedTable* table : reconciler.tables()) {
    if (!TRY(view.holds_rows(*table->table()))) continue;
    table->edit([](TableWork& work) { work.kept.keep_all(); });
  }
  return {};
}

Status check_kept_rows(const Recovery& recovery, Reconciler& reconciler) {
  if (recovery.delete_kept || !recovery.accept_loss.empty()) return {};
  for (const TrackedTable* table : reconciler.tables()) {
    if (table->table()->key.empty() && table->work().kept.any()) {
      return std::unexpected(cannot_spare_kept_rows(ErrorKind::kGap, table->work().name));
    }
  }
  return {};
}

void release_kept_rows(TrackedTable& table) {
  if (!table.work().kept.any()) return;
  table.edit([](TableWork& work) {
    work.kept = {};
    work.may_differ = true;
  });
}

}  // namespace tailrace
