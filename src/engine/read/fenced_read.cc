#include "engine/read/fenced_read.h"

#include <algorithm>
#include <thread>
#include <unordered_set>

#include "base/fault.h"
#include "model/columns.h"
#include "model/snapshot_gate.h"

namespace tailrace {
namespace {

using Touch = Window::Touch;

constexpr Duration kPostponement(250);

// A source with no collations can still have a type of string that ignores case.
bool has_one_spelling(const Column& column) {
  const bool is_string = column.type == Type::kText && column.logical_type == LogicalType::kPlain;
  return compares_by_bytes(column) && !(is_string && column.comparison == TextComparison::kOther);
}

bool may_pass(const Chunk& chunk) {
  return chunk.refusal && chunk.refusal->kind == ErrorKind::kTransient;
}

}  // namespace

Result<const Value*> row_of_key(const Table& table, const std::string& key, Arena& arena) {
  const std::vector<Value> values = TRY(Value::decode_all(arena.copy(key)));
  if (values.size() != table.key.size()) {
    return fail(ErrorKind::kFatal, "a stored key does not fit " + table.name.display());
  }
  auto* row = arena.make<Value>(table.columns.size());
  for (std::size_t i = 0; i < values.size(); ++i) row[table.key[i]] = values[i];
  return row;
}

FencedRead::FencedRead(TrackedTable& table, Plan plan) : table_(&table), plan_(std::move(plan)) {
#ifdef TAILRACE_PLANTED_BUGS
  if (fault_point("copy.ignore_window")) return;
#endif
  if (plan_.kind != Kind::kSplit) table.open(window_);
}

void FencedRead::make_void() {
  if (table_ != nullptr) std::exchange(table_, nullptr)->close(window_);
}

ReadWorker::Task FencedRead::task(PositionPtr seen) const {
  return [table = table_->table(), plan = plan_, seen = std::move(seen),
          is_postponed = is_postponed_,
          estimate =
              plan_.estimate || (plan_.kind == Kind::kRange && table_->work().estimated_rows == 0)](
             TableReader& reader) -> Result<ReadResult> {
    SnapshotGate* gate = reader.snapshot_gate();
    const auto postpone = [&] {
      *is_postponed = true;
      std::this_thread::sleep_for(kPostponement);
      return ReadResult{.is_postponed = true};
    };
    ReadResult read;
    switch (plan.kind) {
      case Kind::kSplit:
        read.boundary = TRY(reader.find_boundary(table, plan.range, plan.split_rows));
        break;
      case Kind::kRange:
        read.chunk = TRY(reader.read_range(table, plan.range, plan.max_bytes, *seen));
        break;
      case Kind::kKeys:
      case Kind::kSweep:
        read.chunk = TRY(reader.read_keys(
            table, plan.keys, plan.keys.size() > 1 ? plan.max_bytes : SIZE_MAX, plan.lock, *seen));
        break;
      case Kind::kDigest:
        read.chunk = TRY(reader.digest_range(table, plan.range, *seen));
        break;
      case Kind::kSnapshot:
        if (gate != nullptr && !TRY(gate->is_ready_for_snapshot(*table))) return postpone();
        read.blocks_ddl = gate != nullptr;
        // Only a source whose reader is a gate reports stale parts.
        read.chunk = gate == nullptr || plan.snapshot_where.empty()
                         ? TRY(reader.open_snapshot(table, plan.lock, *seen))
                         : TRY(gate->open_snapshot_where(table, plan.snapshot_where));
        break;
    }
    const bool holds_stream = plan.lock || plan.kind == Kind::kSnapshot;
    if (gate != nullptr && holds_stream && may_pass(read.chunk)) return postpone();
    if (estimate && (read.chunk.more || read.boundary)) {
      read.estimated_rows = TRY(reader.estimate_rows(*table));
    }
    return read;
  };
}

void FencedRead::finish_split() {
  TrackedTable& tracked = *table_;
  make_void();
  if (!result->boundary) {
    tracked.pace().worth_splitting = tracked.pace().reads_too_long = false;
    return;
  }
  tracked.edit([&](TableWork& work) {
    const auto range = std::ranges::find(work.ranges, plan_.range);
    range->after = *result->boundary;
    work.ranges.insert(range, {plan_.range.after, *result->boundary, plan_.range.where});
  });
}

BatchPtr FencedRead::finish_range() {
  TrackedTable& tracked = *table_;
  const Table& table = *tracked.table();
  make_void();
  BatchPtr rows = std::move(result->chunk.rows);
  const bool more = result->chunk.more && !rows->changes.empty();
  tracked.pace().worth_splitting |= more && plan_.range.last.empty();
  const bool replacing = tracked.work().is_replacing();
  tracked.edit([&](TableWork& work) {
    const auto range = std::ranges::find(work.ranges, plan_.range);
    if (more) {
      range->after = encode_columns(rows->changes.back().after, table.key);
    } else {
      work.ranges.erase(range);
    }
    work.copied_rows += rows->changes.size();
    work.estimated_rows = std::max({work.estimated_rows, result->estimated_rows, work.copied_rows});
  });

  std::erase_if(rows->changes, [&](const Change& change) {
    const Touch touch = touch_of(table, change.after);
    if (touch == Touch::kUnsettled) tracked.mark_dirty(encode_columns(change.after, table.key));
    return touch != Touch::kNone;
  });
  for (Change& change : rows->changes) {
    change.before = replacing ? change.after : nullptr;
    if (tracked.work().kept.has_list())
      tracked.stop_keeping(encode_columns(change.after, table.key));
  }
  return rows;
}

Result<BatchPtr> FencedRead::finish_keys() {
  TrackedTable& tracked = *table_;
  const Table& table = *tracked.table();
  make_void();
  BatchPtr rows = std::move(result->chunk.rows);
  const bool exact = result->chunk.exact;
  const bool sweeping = plan_.kind == Kind::kSweep;

  std::unordered_set<std::string> missing(plan_.keys.begin(), plan_.keys.end());
  std::vector<std::string> resolved;
  std::vector<Change> found;
  for (Change change : rows->changes) {
    std::string key = encode_columns(change.after, table.key);
    const bool asked_for = missing.erase(key) > 0;
    tracked.stop_keeping(key);
    if ((sweeping && asked_for && !tracked.work().refresh) ||
        touch_of(table, change.after) != Touch::kNone)
      continue;
    change.before = change.after;
    found.push_back(change);
    resolved.push_back(std::move(key));
  }

  // Under a collation, deleting one spelling of a key would take any other that the stream has
  // written since.
  const bool safe_to_delete =
      exact || !window_.touched() || std::ranges::all_of(table.key, [&](std::size_t column) {
        return has_one_spelling(table.columns[column]);
      });
  rows->changes.clear();
  for (const std::string& key : plan_.keys) {
    if (!missing.contains(key) || touch_of(key) != Touch::kNone) continue;
    // A dirty key is one that the source has had, unless the list of kept rows says otherwise.
    if (sweeping ? tracked.work().kept.spares(key) : tracked.work().kept.lists(key)) {
      if (sweeping && !tracked.work().keys.contains(key)) tracked.pace().spared.add(key);
      resolved.push_back(key);
    } else if (safe_to_delete) {
      rows->changes.push_back({.operation = Operation::kDelete,
                               .table = &table,
                               .before = TRY(row_of_key(table, key, rows->arena))});
      resolved.push_back(key);
    } else {
      tracked.mark_dirty(key);
    }
  }
  rows->changes.append_range(found);
  if (sweeping) return rows;

  tracked.edit([&](TableWork& work) {
    for (const std::string& key : resolved) work.keys.erase(key);
  });
  TrackedTable::Pace& pace = tracked.pace();
  pace.contested_keys = plan_.keys;
  std::erase_if(pace.contested_keys,
                [&](const std::string& key) { return !tracked.work().keys.contains(key); });
  pace.contested_reads = pace.contested_keys.empty() ? 0 : pace.contested_reads + 1;
  return rows;
}

Touch FencedRead::touch_of(const std::string& key) const {
  return result->chunk.exact ? Touch::kNone : window_.touch_of(key);
}

Touch FencedRead::touch_of(const Table& table, const Value* row) const {
  return result->chunk.exact ? Touch::kNone : window_.touch_of(table, row);
}

}  // namespace tailrace
