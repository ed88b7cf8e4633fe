#include "engine/apply/message_feed.h"

#include <algorithm>

#include "base/fault.h"
#include "base/log.h"
#include "base/text.h"
#include "model/columns.h"
#include "model/culprit.h"
#include "model/partitions_key.h"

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

bool has_same_key_spelling(const TableChange& alter) {
  return std::ranges::equal(
      alter.before->key, alter.after->key, [&](std::size_t old, std::size_t now) {
        return is_spelt_alike(alter.before->columns[old], alter.after->columns[now]);
      });
}

bool has_same_key_names(const TableChange& alter) {
  return std::ranges::equal(
      alter.before->key, alter.after->key, [&](std::size_t old, std::size_t now) {
        return alter.before->columns[old].name == alter.after->columns[now].name;
      });
}

// Whether old rows are still right if their columns are matched by name, and new ones are NULL.
bool keeps_values_by_name(const TableChange& alter) {
  std::size_t continued = 0;
  for (std::size_t i = 0; i < alter.columns.size(); ++i) {
    const auto& [before, fill] = alter.columns[i];
    if (before ? alter.before->columns[*before].name != alter.after->columns[i].name
               : !fill.get().is_null()) {
      return false;
    }
    if (before) ++continued;
  }
  return continued == alter.before->columns.size();
}

bool has_unknown_values(const TableChange& alter) {
  return std::ranges::any_of(alter.columns, [](const ColumnSource& source) {
    return !source.before && source.fill.get().is_absent();
  });
}

// Whether the change's statement, which is all that a file or Canal says of it, shows the step.
// There may be none, a route may give the table another name, and a table that is renamed out of
// the selection is dropped from it.
bool is_stated(const TableChange& step, const SchemaChange& selected, std::string_view statement) {
  if (statement.empty()) return false;
  if (step.kind == Kind::kDrop && !statement.starts_with("DROP") &&
      !statement.starts_with("drop")) {
    return false;
  }
  return std::ranges::any_of(selected.steps, [&](const TableChange& own) {
    return own.kind == step.kind && own.before->name == step.before->name &&
           (!step.after || own.after->name == step.after->name);
  });
}

bool empties(const SchemaChange& change, const TableName& table) {
  return std::ranges::any_of(change.steps, [&](const TableChange& step) {
    return step.kind == Kind::kTruncate && step.before->name == table;
  });
}

// `TableOwners` writes this when the pipeline takes the target from another.
std::string takeover_entry(const TableName& target) {
  return "claim/" + target.entry_name();
}

std::string deselected_entry(const TableName& table) {
  return "deselected/" + table.entry_name();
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
  keeps_ledger_ = TRY(needs_ledger());
  return {};
}

// Should a server that logs its cascades stop doing so, the first that it leaves out has its tables
// sent afresh. So only a sink that cannot take that needs a ledger in advance. One that is there
// already is kept up, as the log may still bring such cascades.
Result<bool> MessageFeed::needs_ledger() {
  if (!sink_.wants_cascades) return false;
  if (!may_start_over() || !ledger_->tables().empty()) return true;
  return !TRY(source_.logs_cascades());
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
  if (!ledger_->has(table.name)) return true;
  if (TRY(ledger_->record(change)) || !table.key.empty()) return true;
  // A server may log a row as it was before an action removed or changed it. With no key, only a
  // read can tell which.
  tracked.miss_changes(true, true);
  return false;
}

Result<bool> MessageFeed::is_filtered_out(const Table& table, const Value* row, Arena& arena) {
  if (!shaper_.is_filtered(table)) return false;
  std::vector<Change> shaped;
  const Change insert{.operation = Operation::kInsert, .table = &table, .after = row};
  return TRY(shaper_.shape(insert, arena, shaped)) && shaped.empty();
}

Status MessageFeed::withdraw_filtered(const Change& change, Arena& arena,
                                      std::vector<Change>& out) {
  const Table& table = *change.table;
  if (table.key.empty() || !ledger_->has(table.name) || !shaper_.is_filtered(table)) return {};
  const auto withdraw = [&](const Value* row) -> Status {
    if (!has_key(table, row) || !TRY(is_filtered_out(table, row, arena))) return {};
    Change removal = change;
    removal.operation = Operation::kDelete;
    removal.before = TRY(ledger_->find_key(table, row, arena));
    removal.after = nullptr;
    removal.incomplete = false;
    // The filter keeps this back in turn if consumers never had the row.
    if (removal.before != nullptr) TRY(shaper_.shape(removal, arena, out));
    return {};
  };
  const bool has_old_row = change.before != nullptr && change.operation != Operation::kRead;
  if (has_old_row) TRY(withdraw(change.before));
  if (change.after == nullptr ||
      (has_old_row && key_after(change) == encode_columns(change.before, table.key))) {
    return {};
  }
  return withdraw(change.after);
}

Result<const Value*> MessageFeed::find_old_row(const Table& table, const Value* named,
                                               Arena& arena) {
  std::optional<KeyLedger::Page> found;
  if (ledger_->has(table.name)) {
    found = TRY(ledger_->find_linked(table, present_columns(table, named), named, ""));
  }
  if (!found || found->rows->changes.size() != 1) {
    return source_.has_reader() && may_truncate(table) ? nullptr : named;
  }
  auto* row = arena.make<Value>(table.columns.size());
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    row[i] = found->rows->changes.front().before[i].copied_to(arena);
  }
  return row;
}

bool MessageFeed::lacks_moved_row(const Change& change) const {
  const Table& table = *change.table;
  if (change.operation != Operation::kUpdate || is_whole(table, change.after) ||
      !source_.has_reader()) {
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
  return sink_.takes_truncations && (options_.delete_kept || !shaper_.target_keeps_rows(table));
}

bool MessageFeed::respells_keys(const TableChange& step) const {
  if (step.kind != Kind::kAlter || sink_.prefix.empty() || !source_.has_reader()) return false;
  const TrackedTable* tracked = reconciler_.find(step.before->name);
  return tracked != nullptr && !tracked->work().partial && !has_same_key_spelling(step);
}

Status MessageFeed::forget_rows(const TableName& table) {
  empty_tables_.erase(table);
  return ledger_->forget(table);
}

void MessageFeed::note_deselected(const TableName& table) {
  committer_.edit({{deselected_entry(table), "{}"}});
}

Status MessageFeed::follow(const SchemaChange& selected, ShapePlan& plan) {
  for (const TableChange& step : selected.steps) TRY(follow_step(step));
  for (const TableName& name : plan.reload) {
    TrackedTable* tracked = reconciler_.find(name);
    if (tracked == nullptr) continue;
    // The plan has emptied it already.
    tracked->edit([](TableWork& work) { work.note(PhaseEvent::kCopyBegan); });
    TRY(note_empty(*tracked->table()));
  }
  follow_departures(selected, plan.target);
  if (!source_.has_reader()) return {};
  TRY(follow_arrivals(selected, plan.target));
  TRY(follow_alterations(selected, plan.target));
  // No message can remove just one of the tables that are merged in a target.
  if (!sink_.takes_truncations) return {};
  std::set<TableName> emptied;
  for (TableChange& step : plan.target.steps) {
    if (!step.only_source) continue;
    step.only_source.reset();
    if (emptied.insert(step.before->name).second) TRY(refill(step.before->name, nullptr));
  }
  return follow_takeovers(plan.target);
}

Status MessageFeed::follow_takeovers(const SchemaChange& target) {
  for (const TableChange& step : target.steps) {
    if (!step.after || !committer_.has_edit(takeover_entry(step.after->name))) continue;
    for (TrackedTable* tracked : feeders_of(step.after->name)) {
      if (tracked->work().partial || !may_truncate(*tracked->table())) continue;
      // The ledger knows nothing of the rows that the other pipeline has sent.
      TRY(ledger_->forget(tracked->work().name));
      send_again(*tracked, "");
    }
  }
  return {};
}

// Kafka's sink empties the old name's topic by itself, and the new name's has had none of the rows.
void MessageFeed::follow_departures(const SchemaChange& selected, SchemaChange& target) {
  std::vector<TableChange> steps;
  for (TableChange& step : target.steps) {
    const bool moves = step.kind == Kind::kRename && source_.has_reader();
    if (moves || step.kind == Kind::kDrop) {
      const bool is_emptied = sink_.prefix.empty() && sink_.takes_truncations &&
                              !is_stated(step, selected, target.statement);
      if (is_emptied) steps.push_back({Kind::kTruncate, step.before});
      if (moves && (is_emptied || !sink_.prefix.empty())) {
        for (TrackedTable* tracked : feeders_of(step.after->name)) resend(*tracked);
      }
    }
    steps.push_back(std::move(step));
  }
  target.steps = std::move(steps);
}

// Consumers may hold rows of a table from when it was last selected. Those of a file that follow
// statements also carry such rows along when the table is renamed into the selection.
Status MessageFeed::follow_arrivals(const SchemaChange& selected, SchemaChange& target) {
  for (const TableChange& step : selected.steps) {
    if (step.kind != Kind::kCreate && step.kind != Kind::kRename) continue;
    const std::string entry = deselected_entry(step.after->name);
    const bool returns = committer_.checkpoint().contains(entry) || committer_.has_edit(entry);
    if (returns) target.state[entry] = std::nullopt;
    const TablePtr home = shaper_.target_of(*step.after);
    if (!home || !may_start_over()) continue;
    const bool is_renamed_in = step.reload && sink_.prefix.empty() && !target.statement.empty() &&
                               !home->find_column(kSourceColumn);
    if (!(returns || is_renamed_in) || empties(target, home->name)) continue;
    target.steps.push_back({Kind::kTruncate, home});
    TRY(refill(home->name, nullptr));
  }
  return {};
}

Status MessageFeed::follow_alterations(const SchemaChange& selected, SchemaChange& target) {
  // A merged target's columns go by name, so it cannot show what happens to one table's values.
  for (const TableChange& step : selected.steps) {
    if (step.kind != Kind::kAlter || step.reload || keeps_values_by_name(step)) continue;
    TrackedTable* tracked = reconciler_.find(step.after->name);
    const TablePtr home = tracked != nullptr ? shaper_.target_of(*tracked->table()) : nullptr;
    if (home && home->find_column(kSourceColumn) && !step.after->find_column(kSourceColumn) &&
        !empties(target, home->name)) {
      resend(*tracked);
    }
  }
  const bool has_topics = !sink_.prefix.empty();
  const bool is_unstated = target.statement.empty();
  for (std::size_t i = 0; i < target.steps.size(); ++i) {
    const TableChange step = target.steps[i];
    if (step.kind != Kind::kAlter || step.reload || empties(target, step.before->name)) continue;
    const std::vector<TrackedTable*> feeders = feeders_of(step.after->name);
    const bool has_new_keys =
        has_topics ? !has_same_key_spelling(step) : is_unstated && !has_same_key_names(step);
    const auto is_partial = [](const TrackedTable* tracked) { return tracked->work().partial; };
    if (has_new_keys && may_start_over() && !std::ranges::all_of(feeders, is_partial)) {
      target.steps.insert(target.steps.begin() + static_cast<std::ptrdiff_t>(i++),
                          TableChange{Kind::kTruncate, step.before});
      TRY(refill(step.after->name, nullptr));
    } else if (has_unknown_values(step) || (is_unstated && !keeps_values_by_name(step))) {
      for (TrackedTable* tracked : feeders) resend(*tracked);
    }
  }
  return {};
}

bool MessageFeed::may_start_over() const {
  const DdlPolicy policy = options_.shape.on_ddl;
  return sink_.takes_truncations &&
         (options_.delete_kept || policy == DdlPolicy::kApply || policy == DdlPolicy::kStop);
}

std::vector<TrackedTable*> MessageFeed::feeders_of(const TableName& target) {
  std::vector<TrackedTable*> feeders = reconciler_.tables();
  std::erase_if(feeders, [&](const TrackedTable* tracked) {
    const TablePtr home = shaper_.target_of(*tracked->table());
    return !home || home->name != target;
  });
  return feeders;
}

// A table with no key gets a truncation first, without which it would have every row twice.
void MessageFeed::resend(TrackedTable& tracked) {
  const Table& table = *tracked.table();
  const bool tells_own_readers = !sink_.takes_truncations && !sink_.prefix.empty();
  if (tracked.work().partial || (table.key.empty() && !may_truncate(table) && !tells_own_readers)) {
    return;
  }
  reconciler_.void_reads(tracked);
  tracked.edit([](TableWork& work) {
    work.read_all(PhaseEvent::kRepairBegan);
    work.copied_rows = 0;
  });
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
  if (!keeps_ledger_) return std::nullopt;
  KeyLedger::Layout layout;
  for (const ForeignKey& key : table.foreign_keys) {
    if (!has_action(key)) continue;
    std::vector<std::size_t>& link = layout.links.emplace_back();
    for (const std::string& name : key.columns) link.push_back(table.find_column(name).value_or(0));
  }
  for (const Index& index : table.indexes) {
    if (index.name != kPartitionsKeyIndex || !source_.has_reader()) continue;
    std::vector<std::size_t>& link = layout.links.emplace_back();
    for (const Index::Part& part : index.parts) link.push_back(*table.find_column(part.column));
  }
  const bool has_partitions = is_partitioned(table) && !table.key.empty() && source_.has_reader();
  if (layout.links.empty() && !has_partitions) return std::nullopt;
  const bool needs_all = table.key.empty() || shaper_.is_filtered(table);
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    // The key is enough to delete a dropped partition's row. What rules hide is never written down.
    const bool is_wanted =
        needs_all || !layout.links.empty() || std::ranges::contains(table.key, i);
    layout.kept.push_back(is_wanted && shaper_.plain_column(table, i).has_value());
  }
  const auto is_kept = [&](std::size_t column) -> bool { return layout.kept[column]; };
  const auto are_kept = [&](const auto& columns) { return std::ranges::all_of(columns, is_kept); };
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
  for (const auto& [name, table] : parked_.all()) {
    const TablePtr home = table.definition ? shaper_.target_of(*table.definition) : nullptr;
    if (home && home->name == target) return std::unexpected(would_empty_parked(name));
  }
  for (TrackedTable* tracked : feeders_of(target)) {
    if (tracked == spared) continue;
    reconciler_.void_reads(*tracked);
    tracked->edit([](TableWork& work) {
      work = {.name = work.name, .phase = work.phase};
      work.read_all(PhaseEvent::kCopyBegan);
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
  TRY(blame_source(tracked.work().name, refill(target->name, &tracked)));
  return committer_.truncate({.steps = {{Kind::kTruncate, target}}}, origin);
}

}  // namespace tailrace
