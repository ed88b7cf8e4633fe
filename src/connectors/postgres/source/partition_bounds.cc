#include "connectors/postgres/source/partition_bounds.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "connectors/postgres/client/sql_text.h"
#include "connectors/postgres/client/types.h"
#include "connectors/postgres/source/catalog.h"
#include "model/columns.h"
#include "model/portable.h"

namespace tailrace::postgres {
namespace {

// Nothing stands for NULL, MINVALUE or MAXVALUE.
using Literals = std::vector<std::optional<std::string>>;

// Removes `opening`, and then a list such as `1, 'it''s', NULL)`. Empty if `clause` starts
// otherwise.
Literals take_literals(std::string_view& clause, std::string_view opening) {
  if (!clause.starts_with(opening)) return {};
  clause.remove_prefix(opening.size());
  Literals literals;
  std::string content;
  bool is_quoted = false;
  bool is_inside = false;
  for (std::size_t i = 0; i < clause.size(); ++i) {
    const char c = clause[i];
    if (c == '\'') {
      if (is_quoted && !is_inside) content += c;
      is_quoted = true;
      is_inside = !is_inside;
    } else if (is_inside || (c != ',' && c != ')' && c != ' ')) {
      content += c;
    } else if (c != ' ') {
      const bool is_word =
          !is_quoted && (content == "NULL" || content == "MINVALUE" || content == "MAXVALUE");
      literals.push_back(is_word ? std::nullopt : std::optional(content));
      content.clear();
      is_quoted = false;
      if (c == ',') continue;
      clause.remove_prefix(i + 1);
      return literals;
    }
  }
  return {};
}

// A bound on one column: a list, or else a range.
struct Limits {
  std::size_t column = 0;
  std::vector<std::string> list;
  std::optional<std::string> low;
  std::optional<std::string> high;
  bool includes_high = false;
};

std::optional<Limits> parse_bound(const Table& table, const PartitionBound& bound) {
  const auto column = std::ranges::find(table.columns, bound.column, number_of);
  if (column == table.columns.end()) return std::nullopt;
  Limits limits{.column = static_cast<std::size_t>(column - table.columns.begin())};
  std::string_view clause = bound.clause;
  for (const auto& literal : take_literals(clause, "FOR VALUES IN (")) {
    if (!literal) return std::nullopt;
    limits.list.push_back(*literal);
  }
  if (!limits.list.empty()) return limits;
  const Literals low = take_literals(clause, "FOR VALUES FROM (");
  const Literals high = take_literals(clause, " TO (");
  if (low.empty() || high.empty()) return std::nullopt;
  limits.low = low.front();
  limits.high = high.front();
  // Later columns decide among the rows that are level with the bound in the first.
  limits.includes_high = high.size() > 1;
  return limits;
}

OwnedValue value_of(const Column& column, const std::optional<std::string>& literal) {
  Arena arena;
  return OwnedValue(literal ? decode_cell(column, *literal, arena).value_or(Value()) : Value());
}

// Whether equal values are spelt alike, and for a range, whether `KeyBounds` knows their order.
bool is_comparable(const Column& column, const Limits& limits) {
  if (column.type == Type::kInteger || has_date(column)) return true;
  if (column.native_type == "uuid") return true;
  const bool is_string = !column.native_type.contains('.');  // An enum's labels can be renamed.
  return is_string &&
         (column.comparison == TextComparison::kBytes ||
          (column.comparison == TextComparison::kEqualityByBytes && !limits.list.empty()));
}

// For a list, a range for each value, or if there are more than `most`, one from the least to the
// greatest. None if that cannot be told.
std::vector<Limits> as_ranges(const Column& column, const Limits& limits, std::size_t most) {
  if (!is_comparable(column, limits)) return {};
  if (limits.list.empty()) return {limits};
  const auto rank = [&](const std::string& literal) {
    const bool is_number = column.type == Type::kInteger;
    return std::pair(is_number ? parse_number<std::int64_t>(literal) : std::nullopt, literal);
  };
  if (has_date(column) && !std::ranges::all_of(limits.list, has_ordinary_year)) return {};
  const auto between = [&](const std::string& low, const std::string& high) {
    return Limits{.column = limits.column, .low = low, .high = high, .includes_high = true};
  };
  if (limits.list.size() > most) {
    const auto [low, high] = std::ranges::minmax(limits.list, {}, rank);
    return {between(low, high)};
  }
  std::vector<Limits> ranges;
  ranges.reserve(limits.list.size());
  for (const std::string& value : limits.list) ranges.push_back(between(value, value));
  return ranges;
}

// Whether a target can be asked for exactly the rows in the range. See `StaleRows`.
bool is_exact(const Column& column, const KeyBounds& bounds, const Limits& range) {
  const Value low = bounds.low.get();
  const Value high = bounds.high.get();
  // With no bound at all, the target would also take NULL.
  if (!range.low && !range.high) return false;
  if (low.is_absent() == range.low.has_value() || high.is_absent() == range.high.has_value()) {
    return false;
  }
  if (has_date(column)) {
    return (low.is_absent() || has_ordinary_year(low.bytes())) &&
           (high.is_absent() || has_ordinary_year(high.bytes()));
  }
  if (column.type != Type::kText) return column.type == Type::kInteger && !is_boolean(column);
  // A target's order of text may be any, but one value is the same everywhere.
  return column.native_type != "uuid" && range.low == range.high && range.includes_high;
}

KeyBounds bounds_of(const Column& column, std::size_t part, const Limits& range) {
  return {part, value_of(column, range.low), value_of(column, range.high), range.includes_high,
          has_date(column)};
}

void append_limits(std::string& condition, const Table& table, const Limits& limits) {
  const std::string name = quote_name(table.columns[limits.column].name);
  std::vector<std::string> list;
  list.reserve(limits.list.size());
  for (const std::string& literal : limits.list) list.push_back(quote_literal(literal));
  if (!list.empty()) condition += text(" AND {} IN ({})", name, join(list, ", "));
  if (limits.low) condition += text(" AND {} >= {}", name, quote_literal(*limits.low));
  if (!limits.high) return;
  condition +=
      text(" AND {} {} {}", name, limits.includes_high ? "<=" : "<", quote_literal(*limits.high));
}

// A condition for the partition's rows, by which the server can pass over the other partitions.
std::string partition_condition(const Table& table, Oid partition,
                                std::span<const PartitionBound> bounds) {
  std::string condition = text("tableoid = {}", partition);
  for (const PartitionBound& bound : bounds) {
    if (const auto limits = parse_bound(table, bound)) append_limits(condition, table, *limits);
  }
  return condition;
}

// Some rows of a table: their bounds, and a condition for exactly those.
struct Part {
  KeyRegion region;
  std::string condition = "true";
};

// Parts that together take in all rows within the bounds. Their regions are on the key. If there is
// none, they are on those columns by which a target can be asked for exactly the same rows.
std::vector<Part> parts_within(const Table& table, std::span<const PartitionBound> bounds) {
  constexpr std::size_t kMostParts = 16;
  std::vector<Part> parts(1);
  for (const PartitionBound& bound : bounds) {
    const auto limits = parse_bound(table, bound);
    if (!limits) continue;
    const auto in_key = std::ranges::find(table.key, limits->column);
    if (!table.key.empty() && in_key == table.key.end()) continue;
    const std::size_t place = table.key.empty() ? limits->column : in_key - table.key.begin();
    const Column& column = table.columns[limits->column];
    const std::vector<Limits> ranges = as_ranges(column, *limits, kMostParts / parts.size());
    const auto serves = [&](const Limits& range) {
      return !table.key.empty() || is_exact(column, bounds_of(column, place, range), range);
    };
    if (ranges.empty() || !std::ranges::all_of(ranges, serves)) continue;
    for (const Part& wider : std::exchange(parts, {})) {
      for (const Limits& range : ranges) {
        Part& part = parts.emplace_back(wider);
        part.region.push_back(bounds_of(column, place, range));
        append_limits(part.condition, table, range);
      }
    }
  }
  return parts;
}

}  // namespace

void StalePartitions::add_untrue(std::span<const PartitionBound> bounds) {
  for (Part& part : parts_within(table_, bounds)) {
    if (table_.key.empty()) {
      if (std::ranges::contains(conditions_, part.condition)) continue;
      conditions_.push_back(std::move(part.condition));
    }
    regions_.push_back(std::move(part.region));
  }
}

void StalePartitions::add_unread(Oid partition, std::span<const PartitionBound> bounds) {
  may_be_missing_ = true;
  // With no key, the rows that the stream brings before the read would otherwise be there twice.
  if (table_.key.empty()) return add_untrue(bounds);
  conditions_.push_back(partition_condition(table_, partition, bounds));
}

std::optional<StaleRows> StalePartitions::rows() const {
  if (conditions_.empty() && regions_.empty()) return std::nullopt;
  constexpr std::size_t kMostConditions = 200;
  const bool has_too_many = conditions_.size() > kMostConditions;
  if (table_.key.empty() && (has_too_many || std::ranges::any_of(regions_, std::ranges::empty))) {
    return StaleRows();
  }
  // AND binds more tightly than OR, so the conditions need no brackets.
  return StaleRows{has_too_many ? "true" : join(conditions_, " OR "), regions_, may_be_missing_};
}

}  // namespace tailrace::postgres
