#include "pipeline/message_feed.h"

#include <algorithm>

#include "base/fault.h"
#include "base/log.h"
#include "base/text.h"
#include "model/columns.h"

namespace tailrace {
namespace {

using Kind = TableChange::Kind;

// A key's message holds its columns' names, and in Debezium's format their schemas.
bool is_spelt_alike(const Column& before, const Column& after) {
  const bool is_string = before.type == Type::kText || before.type == Type::kBinary;
  return before.name == after.name && before.type == after.type && before.scale == after.scale &&
         before.is_unsigned == after.is_unsigned && before.labels == after.labels &&
         before.default_value == after.default_value &&
         (is_string || before.length == after.length);
}

}  // namespace

Status MessageFeed::open(const Checkpoint& checkpoint) {
  const auto collate = [this](const Column& column, const std::vector<Value>& texts) {
    return source_.collation_keys(column, texts);
  };
  // A ledger that is not kept up is of no use later.
  ledger_ = TRY(
      KeyLedger::open({options_.state_directory, options_.identity, options_.memory / 16, collate},
                      sink_.wants_cascades ? checkpoint : Checkpoint()));
  return {};
}

Status MessageFeed::resume() {
  for (const TableName& name : ledger_->tables()) {
    const TrackedTable* tracked = reconciler_.find(name);
    const auto layout = tracked != nullptr ? layout_of(*tracked->table()) : std::nullopt;
    if (!layout || !ledger_->has_layout(*tracked->table(), *layout)) TRY(ledger_->forget(name));
  }
  return {};
}

Status MessageFeed::prepare_commit(CheckpointEdits& edits) {
  TRY(ledger_->commit(committer_.commits_in_flight(), edits));
  if (edits.contains(kLedgerEntry) && edits[kLedgerEntry]) fault_point("ledger.after_commit");
  return {};
}

Status MessageFeed::look_ahead(std::span<const Change> changes) {
  const Table& table = *changes.front().table;
  if (table.foreign_keys.empty() || !ledger_->has(table.name)) return {};
  return ledger_->look_ahead(changes);
}

Result<bool> MessageFeed::record(TrackedTable& tracked, const Change& change) {
  const Table& table = *tracked.table();
  if (!empty_tables_.empty()) empty_tables_.erase(table.name);
  if (table.foreign_keys.empty() || !ledger_->has(table.name)) return true;
  if (TRY(ledger_->record(change)) || !table.key.empty()) return true;
  // A server may log a row as it was before an action removed or changed it. With no key, only a
  // read can tell which.
  tracked.miss_changes(true, true);
  return false;
}

bool MessageFeed::lacks_moved_row(const Change& change) const {
  const Table& table = *change.table;
  if (change.operation != Operation::kUpdate || sink_.prefix.empty() ||
      is_whole(table, change.after) || !source_.has_reader()) {
    return false;
  }
  const auto is_unknown = [&](std::size_t i) {
    return change.after[i].is_absent() && (change.incomplete || change.before[i].is_absent());
  };
  return key_after(change) != encode_columns(change.before, table.key) &&
         std::ranges::any_of(all_columns(table), is_unknown);
}

Result<std::optional<Change>> MessageFeed::admit_read(TrackedTable& tracked, Change change,
                                                      const Origin& origin, Arena& arena) {
  const Table& table = *tracked.table();
  if (change.operation == Operation::kDeleteWhere) {
    TRY(truncate(tracked, origin));
    return std::nullopt;
  }
  if (change.operation == Operation::kRead) {
    change.before = nullptr;
  } else {
    // The stream has reported every delete that it saw, and only the ledger knows of others.
    change.before =
        ledger_->has(table.name) ? TRY(ledger_->find_key(table, change.before, arena)) : nullptr;
    if (change.before == nullptr) return std::nullopt;
  }
  TRY(record(tracked, change));
  return change;
}

Result<std::optional<ReadTarget::KeyPage>> MessageFeed::held_keys(const Table& table,
                                                                  const std::string& cursor,
                                                                  std::size_t limit) {
  if (ledger_->has(table.name)) {
    KeyLedger::Page page = TRY(ledger_->list_keys(table, cursor, limit));
    return ReadTarget::KeyPage{std::move(page.keys), std::move(page.cursor)};
  }
  return may_truncate(table) ? std::nullopt : std::optional(ReadTarget::KeyPage());
}

void MessageFeed::send_again(TrackedTable& tracked, const std::string& where) {
  const Table& table = *tracked.table();
  if (where.empty() && !table.key.empty() && may_truncate(table) && !ledger_->has(table.name)) {
    // The sweep ends in a truncation and a read of every row, so none need be read before it.
    tracked.edit([](TableWork& work) { work.ranges.clear(); });
    tracked.miss_changes(true, true);
  } else {
    tracked.read_again(where);
  }
}

Status MessageFeed::repair(TrackedTable& tracked, const std::string& where) {
  TRY(require_removal(tracked, "changes were lost", "recover with --accept-loss"));
  if (ledger_->has(tracked.work().name)) {
    tracked.repair(where);
  } else {
    send_again(tracked, "");
  }
  return {};
}

Status MessageFeed::require_removal(const TrackedTable& tracked, std::string_view cause,
                                    std::string_view way_to_accept) const {
  const Table& table = *tracked.table();
  if (may_truncate(table) || (ledger_->has(table.name) && !table.key.empty())) return {};
  const bool keeps_rows = sink_.takes_truncations;
  return fail(
      ErrorKind::kFatal,
      text("{}, so {} must be sent afresh behind a truncation, but {}", cause, table.name.display(),
           keeps_rows ? "that would remove the rows that --on-ddl has kept"
                      : "the sink's address has truncates=false"),
      text("{} Or, to have consumers keep rows that the source has deleted, {}.",
           keeps_rows ? "Run with --delete-kept." : "Leave that setting out.", way_to_accept));
}

bool MessageFeed::may_truncate(const Table& table) const {
  return sink_.takes_truncations && (options_.delete_kept || !shaper_.keeps_rows(table));
}

bool MessageFeed::respells_keys(const TableChange& step) const {
  if (step.kind != Kind::kAlter || sink_.prefix.empty() || !source_.has_reader()) return false;
  const TrackedTable* tracked = reconciler_.find(step.before->name);
  return tracked != nullptr && !tracked->work().partial &&
         !std::ranges::equal(
             step.before->key, step.after->key, [&](std::size_t old, std::size_t now) {
               return is_spelt_alike(step.before->columns[old], step.after->columns[now]);
             });
}

Status MessageFeed::follow(const SchemaChange& selected, ShapePlan& plan) {
  for (const TableChange& step : selected.steps) TRY(follow_step(step));
  for (const TableName& name : plan.reload) {
    TrackedTable* tracked = reconciler_.find(name);
    if (tracked == nullptr) continue;
    // The plan has emptied it already.
    tracked->edit([](TableWork& work) { work.replacing = false; });
    TRY(note_empty(*tracked->table()));
  }
  if (!source_.has_reader()) return {};
  if (!sink_.prefix.empty()) resend_renamed(plan.target);
  // No message can remove just one of the tables that are merged in a target.
  if (!sink_.takes_truncations) return {};
  std::set<TableName> emptied;
  for (TableChange& step : plan.target.steps) {
    if (!step.only_source) continue;
    step.only_source.reset();
    if (emptied.insert(step.before->name).second) TRY(refill(step.before->name, nullptr));
  }
  return {};
}

// The consumers of the new name's topic have had none of the rows. Those that follow the rename
// have them all, so a table with no key needs a truncation first.
void MessageFeed::resend_renamed(const SchemaChange& target) {
  std::set<TableName> renamed;
  for (const TableChange& step : target.steps) {
    if (step.kind == Kind::kRename) renamed.insert(step.after->name);
  }
  if (renamed.empty()) return;
  for (TrackedTable* tracked : reconciler_.tables()) {
    const TablePtr home = shaper_.target_of(*tracked->table());
    if (!home || !renamed.contains(home->name) || tracked->work().partial) continue;
    reconciler_.void_reads(*tracked);
    tracked->edit([](TableWork& work) {
      work.ranges = {KeyRange()};
      work.replacing = true;
      work.copied_rows = 0;
    });
  }
}

Status MessageFeed::follow_step(const TableChange& step) {
  if (step.kind == Kind::kTruncate) return note_empty(*step.before);
  const bool was_empty = step.before && empty_tables_.erase(step.before->name) > 0;
  if (step.kind == Kind::kDrop) return ledger_->forget(step.before->name);
  // A later step may have renamed or dropped it.
  TrackedTable* tracked = reconciler_.find(step.after->name);
  const bool is_partial = tracked != nullptr && tracked->work().partial;
  if (step.kind == Kind::kCreate && is_partial) return ledger_->forget(step.after->name);
  if (step.kind == Kind::kCreate || step.reload || was_empty) {
    if (step.before) TRY(ledger_->forget(step.before->name));
    return note_empty(*step.after);
  }
  if (!ledger_->has(step.before->name)) return {};
  const auto layout = layout_of(*step.after);
  return layout ? ledger_->carry_over(step, *layout) : ledger_->forget(step.before->name);
}

std::optional<KeyLedger::Layout> MessageFeed::layout_of(const Table& table) const {
  if (!sink_.wants_cascades) return std::nullopt;
  KeyLedger::Layout layout;
  for (const ForeignKey& key : table.foreign_keys) {
    if (!has_action(key)) continue;
    std::vector<std::size_t>& link = layout.links.emplace_back();
    for (const std::string& name : key.columns) link.push_back(table.find_column(name).value_or(0));
  }
  if (layout.links.empty()) return std::nullopt;
  // What rules hide is never written to disk.
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    layout.kept.push_back(shaper_.plain_column(table, i).has_value());
  }
  const auto is_kept = [&](std::size_t column) -> bool { return layout.kept[column]; };
  const auto are_kept = [&](const auto& columns) { return std::ranges::all_of(columns, is_kept); };
  const bool needs_all = table.key.empty() || shaper_.is_filtered(table);
  if (!are_kept(needs_all ? all_columns(table) : table.key) ||
      !std::ranges::all_of(layout.links, are_kept)) {
    return std::nullopt;
  }
  return layout;
}

Status MessageFeed::note_empty(const Table& table) {
  if (const auto layout = layout_of(table)) return ledger_->begin(table, *layout);
  empty_tables_.insert(table.name);
  return ledger_->forget(table.name);
}

Status MessageFeed::refill(const TableName& target, const TrackedTable* spared) {
  for (TrackedTable* tracked : reconciler_.tables()) {
    const TablePtr home = shaper_.target_of(*tracked->table());
    if (tracked == spared || !home || home->name != target) continue;
    reconciler_.void_reads(*tracked);
    tracked->edit([](TableWork& work) {
      work = {.name = work.name, .suspended = work.suspended, .ranges = {KeyRange()}};
    });
    TRY(note_empty(*tracked->table()));
  }
  return {};
}

Status MessageFeed::truncate(TrackedTable& tracked, const Origin& origin) {
  const TablePtr target = shaper_.target_of(*tracked.table());
  TRY(note_empty(*tracked.table()));
  // Kafka's sink has its own way to tell Tailrace's readers, which take any truncation.
  const bool tells_own_readers = !sink_.takes_truncations && !sink_.prefix.empty();
  if (!target || !(may_truncate(*tracked.table()) || tells_own_readers)) return {};
  log_info(text("{} is sent afresh, behind a truncation", tracked.work().name.display()));
  tracked.edit([](TableWork& work) { work.partial = work.may_differ = false; });
  TRY(refill(target->name, &tracked));
  return committer_.truncate({.steps = {{Kind::kTruncate, target}}}, origin);
}

}  // namespace tailrace
