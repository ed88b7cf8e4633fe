#include "engine/apply/table_parker.h"

#include <algorithm>

#include "base/fault.h"
#include "base/log.h"
#include "base/text.h"
#include "engine/table/damaged_entry.h"

namespace tailrace {
namespace {

using Kind = TableChange::Kind;

// Whether any row that fitted `before` fits `after`.
bool only_extends(const Table& before, const Table& after) {
  const auto stays = [&](const Column& column) {
    return std::ranges::contains(after.columns, column);
  };
  const auto is_no_new_limit = [&](const Index& index) {
    return !index.is_unique() || std::ranges::contains(before.indexes, index);
  };
  return std::ranges::all_of(before.columns, stays) &&
         std::ranges::all_of(after.indexes, is_no_new_limit);
}

bool has_same_key(const Table& before, const Table& after) {
  return std::ranges::equal(before.key, after.key, [&](std::size_t old, std::size_t now) {
    return before.columns[old] == after.columns[now];
  });
}

// Matches the columns by name. A repair follows, so a new one may start with any value that fits.
// It asks for a reload if there is no such value.
TableChange alter_by_name(TablePtr before, TablePtr after) {
  TableChange step{.kind = Kind::kAlter, .before = std::move(before), .after = std::move(after)};
  for (const Column& column : step.after->columns) {
    ColumnSource& source = step.columns.emplace_back(step.before->find_column(column.name));
    if (source.before) continue;
    const bool has_default = !column.default_value.get().is_absent();
    source.fill =
        !has_default && column.nullable ? OwnedValue(Value::null()) : column.default_value;
    step.reload |= source.fill.get().is_absent();
  }
  return step;
}

}  // namespace

Status require_tables_to_read(const Source& source) {
  if (source.has_reader()) return {};
  return fail(ErrorKind::kConfig,
              "no table can be parked, since this source has no tables to repair it from later",
              "Leave out --on-table-error park. To give a table up for good, use --exclude.");
}

std::vector<TableName> TableParker::tables_of(const Culprit& culprit) {
  std::set<TableName> names;
  if (culprit.end == Culprit::End::kSource) {
    names.insert_range(culprit.tables);
    std::erase_if(names, [&](const TableName& name) { return !options_.selection.contains(name); });
  } else {
    for (const TrackedTable* tracked : reconciler_.tables()) {
      const TablePtr target = shaper_.target_of(*tracked->table());
      if (target && std::ranges::contains(culprit.tables, target->name)) {
        names.insert(tracked->work().name);
      }
    }
  }
  return {names.begin(), names.end()};
}

Status TableParker::check_park(std::span<const TableName> names) {
  TRY(require_tables_to_read(source_));
  for (const TableName& name : names) {
    const TrackedTable* tracked = reconciler_.find(name);
    if (tracked == nullptr || feed_ == nullptr || feed_->may_truncate(*tracked->table())) continue;
    return fail(ErrorKind::kConfig,
                text("{} cannot be parked: it could only come back behind a truncation, which "
                     "truncates=false or the rows that --on-ddl has kept rule out",
                     name.display()),
                "Leave truncates=false out of the sink's address, or run with --delete-kept.");
  }
  return {};
}

Status TableParker::park(std::span<const TableName> names, const Error& reason) {
  for (const TableName& name : names) {
    const ParkedTable* known = parked_.find(name);
    ParkedTable table = known != nullptr ? *known : ParkedTable{.since = wall_micros()};
    table.reason = reason.message;
    table.remedy = reason.advice;
    if (TrackedTable* tracked = reconciler_.find(name)) {
      table.definition = tracked->table();
      table.keeps_rows = tracked->work().kept.any();
      table.was_replaced = table.is_undescribed = !tracked->work().is_followed();
      reconciler_.void_reads(*tracked);
      tracked->edit([](TableWork& work) {
        work = {
            .name = work.name, .phase = work.phase, .in_shadow = work.in_shadow, .kept = work.kept};
        work.note(PhaseEvent::kParked);
      });
      // Consumers may have been sent rows that the ledger will now never record.
      if (feed_ != nullptr) TRY(feed_->forget_rows(name));
    }
    parked_.put(name, std::move(table));
  }
  TRY(committer_.commit());
  TRY(committer_.flush());
  for (const TableName& name : names) {
    if (SourceTable* known = tables_.find(name)) known->tracked = nullptr;
    reconciler_.set_aside(name);
    log_warning(text("{} is parked: {}", name.display(), reason.message));
  }
  fault_point("parking.after_park");
  return {};
}

Status TableParker::check_unpark(std::span<const TableName> names, Consent consent) {
  for (const TableName& name : names) {
    const ParkedTable& table = *parked_.find(name);
    if (table.is_undescribed) {
      return fail(ErrorKind::kConfig,
                  text("{} cannot be unparked while the source cannot follow it", name.display()),
                  "Give this command again when the source has described the table.");
    }
    if (!table.definition) continue;
    if (feed_ != nullptr) TRY(check_messages(name));
    if (table.missed_gap && !consent.accept_empty_source) TRY(check_source_has_rows(name));
    if (consent.delete_kept) continue;
    if (tables_.find(name) == nullptr) {
      TRY(schemas_.refuse_costly_drop(*table.definition, table.keeps_rows));
    } else if (table.keeps_rows && table.definition->key.empty()) {
      return std::unexpected(cannot_spare_kept_rows(ErrorKind::kConfig, name));
    }
  }
  return {};
}

// Where --on-ddl keeps rows, a reload sends no truncation, and so none of the missed deletes.
Status TableParker::check_messages(const TableName& name) {
  const std::optional<TableChange> step = missed_ddl(name);
  const bool would_keep_rows =
      step && step->reload && ddl_keeps_rows(options_.shape) && !options_.delete_kept;
  if (!would_keep_rows && feed_->may_truncate(*parked_.find(name)->definition)) return {};
  return fail(ErrorKind::kConfig,
              text("{} can only come back behind a truncation, which truncates=false or the rows "
                   "that --on-ddl keeps rule out",
                   name.display()),
              "Run the pipeline without that setting, or with --delete-kept, and give this command "
              "while it runs.");
}

// The recovery did not look at this table, whose target may be the last copy.
Status TableParker::check_source_has_rows(const TableName& name) {
  using enum TableReader::Contents;
  const auto contents = TRY(TRY(source_.open_reader())->probe(name));
  if (contents != kNoTable && contents != kNoRows) return {};
  return fail(ErrorKind::kConfig,
              text("there was a gap while {} was parked, and the source now has none of its rows",
                   name.display()),
              "Restore the table, from the target if need be. If the source is as it should be, "
              "give the same command with --accept-empty-source.");
}

std::optional<TableChange> TableParker::missed_ddl(const TableName& name) {
  const ParkedTable& parked = *parked_.find(name);
  const TablePtr& before = parked.definition;
  const SourceTable* now = tables_.find(name);
  if (now == nullptr && !before) return std::nullopt;
  if (now == nullptr) return TableChange{.kind = Kind::kDrop, .before = before};
  TableChange step = before ? alter_by_name(before, now->table)
                            : TableChange{.kind = Kind::kCreate, .after = now->table};
  step.earlier_names = parked.earlier_names;
  // Such a policy never narrows a target, and keeps the rows of a TRUNCATE that a gap may hide.
  const bool keeps_rows = ddl_keeps_rows(options_.shape);
  step.reload |= !before || parked.was_replaced || (parked.missed_gap && keeps_rows) ||
                 !parked.earlier_names.columns.empty() || !has_same_key(*before, *now->table) ||
                 !(keeps_rows || only_extends(*before, *now->table));
  if (!step.reload && *before == *now->table) return std::nullopt;
  return step;
}

// All come back in one commit, as some may be merged into one target.
Status TableParker::unpark(std::span<const TableName> names, Consent consent) {
  TRY(committer_.commit());
  TRY(committer_.flush());
  SchemaChange missed;
  for (const TableName& name : names) {
    std::optional<TableChange> step = missed_ddl(name);
    const TablePtr definition = parked_.find(name)->definition;
    parked_.remove(name);
    if (definition) TRY(take_back(definition, consent.delete_kept));
    if (step) missed.steps.push_back(std::move(*step));
  }
  const std::string id = text("unpark:{}", committer_.next_read_number());
  TRY(schemas_.apply(missed, {.id = id, .time = wall_micros()}));
  TRY(committer_.flush());
  for (const TableName& name : names) log_info(text("{} is no longer parked", name.display()));
  fault_point("parking.after_unpark");
  return {};
}

Status TableParker::take_back(const TablePtr& definition, bool delete_kept) {
  const std::string entry = table_entry_name(definition->name);
  const auto stored = committer_.checkpoint().find(entry);
  if (stored == committer_.checkpoint().end()) return damaged_entry(entry, "it is missing");
  TableWork work = TRY(TableWork::parse(stored->second));
  work.note(PhaseEvent::kUnparked);
  work.kept.miss_deletes();
  reconciler_.put(definition, std::move(work));
  TrackedTable& tracked = *reconciler_.find(definition->name);
  tables_.put(definition, &tracked);
  if (delete_kept) release_kept_rows(tracked);
#ifdef TAILRACE_PLANTED_BUGS
  if (fault_point("parking.skip_repair")) return {};
#endif
  feed_ != nullptr ? feed_->send_again(tracked, "") : tracked.read_again("");
  return {};
}

}  // namespace tailrace
