#include "pipeline/ledger_cascade.h"

#include <algorithm>

#include "base/text.h"

namespace tailrace {

Status LedgerCascader::follow(SourceTable& parent, std::span<const Change> changes) {
  cause_ = &changes.back();
  return follow(parent, changes, 0);
}

Status LedgerCascader::follow(SourceTable& parent, std::span<const Change> changes, int depth) {
  if (changes.empty()) return {};
  for (const ChildLink& link : tables_.children(parent)) {
    const auto effect = effect_of(link, changes.front().after == nullptr);
    if (!effect) continue;
    Arena arena;
    for (const Change& change : changes) {
      if (spares_children(link, change)) continue;
      const auto predicate = child_predicate(link, change, effect->deletes, arena);
      const bool is_sure = predicate && depth < kMaxCascadeDepth && !link.key->in_doubt;
      TRY(is_sure ? apply(*effect, *predicate, depth) : repair({&*effect, 1}));
    }
  }
  return {};
}

Status LedgerCascader::apply(const Effect& effect, const Change& predicate, int depth) {
  SourceTable& child = *effect.link->child;
  TrackedTable* tracked = child.tracked;
  if (tracked == nullptr) return repair({&effect, 1});
  tracked->observe_cascade(predicate);
  if (tracked->awaits_snapshot()) return repair(onward_effects(tables_, effect));
  // Rows that have not been copied yet may have children that have.
  if (tracked->work().lacks_rows() || tracked->work().suspended) {
    TRY(repair(onward_effects(tables_, effect)));
  }
  KeyLedger& ledger = feed_.ledger();
  for (std::string cursor;;) {
    auto page = ledger.has(child.table->name)
                    ? TRY(ledger.find_linked(*child.table, effect.link->child_columns,
                                             predicate.before, cursor))
                    : std::nullopt;
    if (!page) return repair({&effect, 1});
    if (page->rows->changes.empty()) return {};
    change_rows(predicate, *page->rows);
    if (page->rows->changes.empty() && page->cursor == cursor) return repair({&effect, 1});
    cursor = std::move(page->cursor);
    const std::vector<Change> changed = page->rows->changes;
    TRY(send_rows(effect, page->rows));
    TRY(follow(child, changed, depth + 1));
  }
}

void LedgerCascader::change_rows(const Change& predicate, Batch& rows) const {
  const std::size_t width = predicate.table->columns.size();
  for (Change& change : rows.changes) {
    change.operation = predicate.after == nullptr ? Operation::kDelete : Operation::kUpdate;
    if (predicate.after == nullptr) continue;
    auto* after = rows.arena.make<Value>(width);
    for (std::size_t i = 0; i < width; ++i) {
      after[i] = predicate.after[i].is_absent() ? change.before[i]
                                                : predicate.after[i].copied_to(rows.arena);
    }
    change.after = after;
  }
  std::erase_if(rows.changes, [&](const Change& change) {
    return change.after != nullptr && std::equal(change.after, change.after + width, change.before);
  });
}

Status LedgerCascader::send_rows(const Effect& effect, const BatchPtr& rows) {
  TrackedTable& tracked = *effect.link->child->tracked;
  const Table& table = *tracked.table();
  // A sink may hold these rows for longer than it does the parent's.
  auto* origin = rows->arena.make<Origin>();
  *origin = *cause_->origin;
  for (std::string_view* part : {&origin->id, &origin->place, &origin->file}) {
    *part = rows->arena.copy(*part);
  }
  rows->tables.push_back(tracked.table());

  // A new row that is not wholly known is read from the source, and so comes a little later.
  std::vector<Change> unknown;
  std::vector<Change> sent;
  for (Change change : rows->changes) {
    if (change.after != nullptr && (recomputes(effect) || !is_known(table, change.after))) {
      if (table.key.empty()) return repair({&effect, 1});
      unknown.push_back(change);
      if (key_after(change) == encode_columns(change.before, table.key)) continue;
      change.operation = Operation::kDelete;
      change.after = nullptr;
    }
    change.origin = origin;
    change.sequence = cause_->sequence + ++added_;
    change.offset = cause_->offset;
    sent.push_back(change);
  }
  rows->changes = std::move(sent);
  TRY(send_(tracked, rows));
  for (const Change& change : unknown) {
    TRY(feed_.record(tracked, change));
    tracked.mark_dirty(key_after(change));
  }
  return {};
}

bool LedgerCascader::is_known(const Table& table, const Value* row) const {
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    if (!row[i].is_absent()) continue;
    const TablePtr target = shaper_.target_of(table);
    if (target && target->find_column(table.columns[i].name)) return false;
  }
  return true;
}

Status LedgerCascader::repair(std::span<const Effect> effects) {
  std::set<Effect> all;
  for (const Effect& effect : effects) gather_effects(tables_, effect, all);
  for (const Effect& effect : all) {
    TrackedTable* tracked = effect.link->child->tracked;
    if (tracked == nullptr) continue;
    const bool removes = removes_keys(effect);
    if ((removes || tracked->table()->key.empty()) && !tracked->awaits_snapshot()) {
      TRY(feed_.require_removal(
          *tracked,
          text("the key ledger does not know the rows that the foreign key {} has changed",
               effect.link->key->name),
          "add cascades=ignore"));
    }
    if (feed_.ledger().has(tracked->work().name) || !feed_.may_truncate(*tracked->table())) {
      tracked->miss_changes(removes, !effect.deletes);
    } else {
      // That also fills the ledger, so the next action is followed exactly.
      tracked->miss_changes(true, true);
    }
  }
  return {};
}

}  // namespace tailrace
