#include "engine/apply/own_values.h"

#include <algorithm>
#include <set>

#include "base/clock.h"
#include "base/text.h"
#include "model/columns.h"
#include "model/culprit.h"

namespace tailrace {
namespace {

// Each search asks the target about as many stand-ins as are still needed.
constexpr int kStandInSearches = 32;
constexpr std::size_t kStandInCharacters = 12;

bool is_set(const Value& value) {
  return !value.is_absent() && !value.is_null();
}

// One of many values that the column can hold and is unlikely to. Absent if it has no such range.
Value stand_in(const Column& column, std::uint64_t number, Arena& arena) {
  // With no declaration, the `type` is only what the values so far have looked like.
  const bool is_plain = column.logical_type == LogicalType::kPlain && !column.native_type.empty();
  const std::string digits = text("{:012x}", number & 0xffff'ffff'ffff);
  if (column.type == Type::kInteger && is_plain && column.length > 0) {
    const std::uint64_t half = std::uint64_t{1} << (column.length * 8 - 1);
    if (!column.is_unsigned)
      return Value::of_signed(-1 - static_cast<std::int64_t>(number % (half - 1)));
    // A high value would use up the target's counter.
    return column.auto_increment ? Value() : Value::of_unsigned(half + number % half);
  }
  if (column.logical_type == LogicalType::kUuid) {
    return Value::of_text(arena.copy("00000000-0000-0000-0000-" + digits));
  }
  const std::size_t length = std::min<std::size_t>(
      column.length > 0 ? column.length : kStandInCharacters, kStandInCharacters);
  // The digit that changes most often comes first, so that even short prefixes differ.
  std::string tail(digits.rbegin(), digits.rbegin() + static_cast<std::ptrdiff_t>(length));
  if (column.type == Type::kText && is_plain) {
    return Value::of_text(arena.copy(tail));
  }
  if (column.type != Type::kBinary) return {};
  if (column.fixed) tail.resize(column.length);
  return Value::of_bytes(arena.copy(tail));
}

// `row`, with its absent values taken from `fallback`. Either may be null.
Value* merged(const Table& table, const Value* row, const Value* fallback, Arena& arena) {
  auto* result = arena.make<Value>(table.columns.size());
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    if (row != nullptr) result[i] = row[i];
    if (result[i].is_absent() && fallback != nullptr) result[i] = fallback[i];
  }
  return result;
}

Value* only(const Table& table, const Value* row, std::span<const std::size_t> columns,
            Arena& arena) {
  auto* result = arena.make<Value>(table.columns.size());
  for (const std::size_t column : columns) result[column] = row[column].copied_to(arena);
  return result;
}

}  // namespace

OwnValues::OwnValues(Sink& sink, Shaper& shaper, TargetView& view, Committer& committer,
                     bool may_be_lost)
    : own_columns_(sink.own_columns()),
      shaper_(shaper),
      view_(view),
      committer_(committer),
      may_be_lost_(may_be_lost),
      // Those of an earlier run may still be in the target.
      next_stand_in_(static_cast<std::uint64_t>(wall_micros())) {
  shaper.spare_own_values(std::bind_front(&OwnValues::find, this));
}

Result<std::optional<std::string>> OwnValues::find(const Table& target) {
  if (own_columns_ == nullptr || may_be_lost_) return std::nullopt;
  return own_columns_->find_own_values(target);
}

Status OwnValues::allow_emptying(const Table& source) {
  const TablePtr target = shaper_.target_of(source);
  const auto own = target ? TRY(find(*target)) : std::nullopt;
  // The values in a merged table may all be in the rows of other shards.
  if (!own || !TRY(view_.holds_rows(source))) return {};
  return blame_source(
      source.name,
      std::unexpected(own_values_at_risk(
          target->name, *own, "a repair that replaces every row, as it has no key to go by")));
}

Result<bool> OwnValues::can_be_displaced(const Table& source) {
  if (own_columns_ == nullptr || std::ranges::count_if(source.indexes, &Index::is_unique) < 2 ||
      !view_.can_list_keys(source)) {
    return false;
  }
  const auto displacement = TRY(own_columns_->displacement(*shaper_.target_of(source)));
  return !displacement.indexes.empty() &&
         (displacement.has_own_columns || shaper_.keeps_columns(source));
}

std::vector<std::size_t> OwnValues::key_in_target(const Table& source) const {
  std::vector<std::size_t> columns;
  columns.reserve(source.key.size());
  for (const std::size_t column : source.key)
    columns.push_back(*shaper_.plain_column(source, column));
  return columns;
}

Status OwnValues::make_way(TrackedTable& tracked, std::span<const Change> changes,
                           const BatchPtr& batch) {
  const Table& source = *tracked.table();
  const TablePtr target = batch->tables.emplace_back(shaper_.target_of(source));
  Arena& arena = batch->arena;
  std::vector<Change> shaped;
  std::set<std::string> read_keys;
  for (const Change& change : changes) {
    TRY(shaper_.shape(change, arena, shaped));
    if (change.operation == Operation::kRead) read_keys.insert(key_after(change));
  }
  const std::vector<std::size_t> source_key = key_in_target(source);
  const auto displacement = TRY(own_columns_->displacement(*target));
  for (const UniqueIndex& index : displacement.indexes) {
    std::vector<const Value*> holders = TRY(find_stale_holders(*target, index, shaped, arena));
    // No read would bring back the unique value of a kept row, so it is replaced.
    std::erase_if(holders, [&](const Value* holder) {
      return tracked.work().kept.lists(encode_columns(holder, source_key));
    });
    if (holders.empty()) continue;
    if (const auto updates = TRY(move_aside(*target, index, holders, shaped, arena))) {
      TRY(committer_.write(batch, *updates));
    } else {
      TRY(allow_displacing(source, *target));
    }
    for (const Value* holder : holders) {
      const std::string key = encode_columns(holder, source_key);
      if (!read_keys.contains(key)) tracked.mark_dirty(key);
    }
  }
  return {};
}

Result<std::vector<const Value*>> OwnValues::find_stale_holders(const Table& target,
                                                                const UniqueIndex& index,
                                                                std::span<const Change> shaped,
                                                                Arena& arena) {
  std::vector<std::size_t> columns;
  for (const OwnColumns::UniqueColumn& part : index) columns.push_back(part.column);
  // The rows of other shards are not this table's to read again.
  if (const auto label = target.find_column(kSourceColumn)) columns.push_back(*label);
  std::vector<std::size_t> wanted = target.key;
  for (const std::size_t column : columns) {
    if (!std::ranges::contains(wanted, column)) wanted.push_back(column);
  }
  std::vector<const Value*> predicates;
  std::set<std::string> rightful;  // Keys, each with the values that its row should have now.
  std::set<std::string> deleted;
  for (const Change& change : shaped) {
    if (change.after == nullptr) {
      deleted.insert(encode_columns(change.before, target.key));
      continue;
    }
    rightful.insert(encode_columns(merged(target, change.before, change.after, arena), wanted));
    const Value* row = merged(target, change.after, change.before, arena);
    if (std::ranges::all_of(columns, [&](std::size_t column) { return is_set(row[column]); })) {
      predicates.push_back(only(target, row, columns, arena));
    }
  }
  const BatchPtr found = TRY(own_columns_->find_colliding(target, index, predicates, wanted));
  std::vector<const Value*> holders;
  for (const Change& row : found->changes) {
    if (!rightful.contains(encode_columns(row.after, wanted)) &&
        !deleted.contains(encode_columns(row.after, target.key))) {
      holders.push_back(only(target, row.after, target.key, arena));
    }
  }
  return holders;
}

Result<std::optional<std::vector<Change>>> OwnValues::move_aside(
    const Table& target, const UniqueIndex& index, std::span<const Value* const> holders,
    std::span<const Change> shaped, Arena& arena) {
  UniqueIndex parts = index;
  std::ranges::stable_partition(parts, &OwnColumns::UniqueColumn::nullable);
  for (const OwnColumns::UniqueColumn& part : parts) {
    if (part.is_computed || std::ranges::contains(target.key, part.column)) continue;
    const std::vector<Value> values =
        part.nullable ? std::vector(holders.size(), Value::null())
                      : TRY(find_unused_values(target, part, holders.size(), shaped, arena));
    if (values.size() < holders.size()) continue;
    std::vector<Change> updates;
    for (std::size_t i = 0; i < holders.size(); ++i) {
      auto* after = arena.make<Value>(target.columns.size());
      after[part.column] = values[i];
      updates.push_back({.operation = Operation::kUpdate,
                         .tolerant = true,
                         .table = &target,
                         .before = holders[i],
                         .after = after});
    }
    return updates;
  }
  return std::nullopt;
}

Result<std::vector<Value>> OwnValues::find_unused_values(const Table& target,
                                                         const OwnColumns::UniqueColumn& part,
                                                         std::size_t count,
                                                         std::span<const Change> shaped,
                                                         Arena& arena) {
  const std::size_t column = part.column;
  const std::span<const std::size_t> columns(&column, 1);
  // A collation may take a value in capitals for the same.
  const auto spelling = [&](const Value* row) {
    if (!row[column].has_bytes()) return encode_columns(row, columns);
    return to_lower(
        row[column].bytes().substr(0, part.prefix > 0 ? part.prefix : std::string_view::npos));
  };
  std::set<std::string> seen;
  for (const Change& change : shaped) {
    if (change.after != nullptr) seen.insert(spelling(change.after));
  }
  std::vector<Value> unused;
  for (int search = 0; search < kStandInSearches && unused.size() < count; ++search) {
    std::vector<const Value*> candidates;
    for (std::size_t i = unused.size(); i < count; ++i) {
      auto* row = arena.make<Value>(target.columns.size());
      row[column] = stand_in(target.columns[column], next_stand_in_++, arena);
      if (row[column].is_absent()) return unused;
      if (seen.insert(spelling(row)).second) candidates.push_back(row);
    }
    const BatchPtr found =
        TRY(own_columns_->find_colliding(target, {&part, 1}, candidates, columns));
    std::set<std::string> held;
    for (const Change& row : found->changes) held.insert(spelling(row.after));
    for (const Value* row : candidates) {
      if (!held.contains(spelling(row))) unused.push_back(row[column]);
    }
  }
  return unused;
}

Status OwnValues::allow_displacing(const Table& source, const Table& target) {
  constexpr std::string_view kDeed = "deleting a stale row that holds another's unique value";
  if (const auto own = TRY(find(target))) {
    return std::unexpected(own_values_at_risk(target.name, *own, kDeed));
  }
  if (may_be_lost_ || !shaper_.keeps_columns(source)) return {};
  return fail(ErrorKind::kFatal,
              text("target table {} has kept columns, whose values would be lost by {}",
                   target.name.display(), kDeed),
              "Save those values if you need them, and then `tailrace run` with --delete-kept.");
}

}  // namespace tailrace
