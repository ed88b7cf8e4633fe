#include "connectors/postgres/source/partition_bounds.h"

#include <algorithm>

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
  return !limits.list.empty() && is_string &&
         (column.comparison == TextComparison::kBytes ||
          column.comparison == TextComparison::kEqualityByBytes);
}

}  // namespace

std::string partition_condition(const Table& table, Oid partition,
                                std::span<const PartitionBound> bounds) {
  std::string condition = text("tableoid = {}", partition);
  for (const PartitionBound& bound : bounds) {
    const auto limits = parse_bound(table, bound);
    if (!limits) continue;
    const std::string name = quote_name(table.columns[limits->column].name);
    std::vector<std::string> list;
    list.reserve(limits->list.size());
    for (const std::string& literal : limits->list) list.push_back(quote_literal(literal));
    if (!list.empty()) condition += text(" AND {} IN ({})", name, join(list, ", "));
    if (limits->low) condition += text(" AND {} >= {}", name, quote_literal(*limits->low));
    if (!limits->high) continue;
    condition += text(" AND {} {} {}", name, limits->includes_high ? "<=" : "<",
                      quote_literal(*limits->high));
  }
  return condition;
}

KeyRegion partition_region(const Table& table, std::span<const PartitionBound> bounds) {
  KeyRegion region;
  for (const PartitionBound& bound : bounds) {
    auto limits = parse_bound(table, bound);
    const auto part = limits ? std::ranges::find(table.key, limits->column) : table.key.end();
    if (part == table.key.end() || !is_comparable(table.columns[*part], *limits)) continue;
    const Column& column = table.columns[*part];
    if (!limits->list.empty()) {
      const auto rank = [&](const std::string& literal) {
        const bool is_number = column.type == Type::kInteger;
        return std::pair(is_number ? parse_number<std::int64_t>(literal) : std::nullopt, literal);
      };
      const auto is_rare_date = [&](const std::string& literal) {
        return has_date(column) && !has_ordinary_year(literal);
      };
      if (std::ranges::any_of(limits->list, is_rare_date)) continue;
      const auto [low, high] = std::ranges::minmax(limits->list, {}, rank);
      limits->low = low;
      limits->high = high;
      limits->includes_high = true;
    }
    region.push_back({static_cast<std::size_t>(part - table.key.begin()),
                      value_of(column, limits->low), value_of(column, limits->high),
                      limits->includes_high, has_date(column)});
  }
  return region;
}

}  // namespace tailrace::postgres
