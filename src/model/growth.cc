#include "model/growth.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "model/portable.h"

namespace tailrace {
namespace {

constexpr const char* kStartOver =
    "Leave the table out with --exclude, or read the topics from a later point under a new --name.";

Column as_decimal(Column column) {
  if (column.type != Type::kInteger) return column;
  column.type = Type::kDecimal;
  column.length = column.length * 5 / 2 + (column.length < 4 ? 1 : 0);
  column.is_unsigned = false;
  return column;
}

Column wider_decimal(Column current, const Column& seen) {
  if (is_unbounded_decimal(current) || is_unbounded_decimal(seen)) {
    current.length = current.scale = 0;
    return current;
  }
  const std::uint64_t whole = std::max(current.length - current.scale, seen.length - seen.scale);
  current.scale = std::max(current.scale, seen.scale);
  current.length = whole + current.scale;
  return current;
}

Column wider_integer(Column current, const Column& seen) {
  const bool is_unsigned = current.is_unsigned && seen.is_unsigned;
  const auto bytes = [&](const Column& one) {
    return one.length + (one.is_unsigned && !is_unsigned ? 1 : 0);
  };
  const std::uint64_t needed = std::max(bytes(current), bytes(seen));
  if (needed > 8) return wider_decimal(as_decimal(std::move(current)), as_decimal(seen));
  current.length = needed > 4 ? 8 : needed;
  current.is_unsigned = is_unsigned;
  return current;
}

std::optional<Column> wider(Column current, const Column& seen) {
  const auto both_are = [&](Type one, Type other) {
    return (current.type == one || current.type == other) &&
           (seen.type == one || seen.type == other);
  };
  if (current.native_type != seen.native_type) {
    current.native_type.clear();
    current.logical_type = LogicalType::kPlain;
  }
  if (both_are(Type::kInteger, Type::kInteger)) return wider_integer(std::move(current), seen);
  if (both_are(Type::kInteger, Type::kDecimal)) {
    return wider_decimal(as_decimal(std::move(current)), as_decimal(seen));
  }
  if (current.type != seen.type) {
    if (!both_are(Type::kFloat, Type::kDouble)) return std::nullopt;
    current.type = Type::kDouble;
  }
  if (current.length != 0) {
    current.length = seen.length == 0 ? 0 : std::max(current.length, seen.length);
  }
  current.scale = std::max(current.scale, seen.scale);
  return current;
}

std::set<std::string> key_names(const Table& table) {
  std::set<std::string> names;
  for (const std::size_t column : table.key) names.insert(to_lower(table.columns[column].name));
  return names;
}

// A name in another case is the same column, unless the new shape has both.
std::optional<std::size_t> continued_column(const Table& current, const Table& seen,
                                            const std::string& name) {
  const auto place = current.find_column(name);
  if (!place || current.columns[*place].name == name) return place;
  const bool has_both =
      std::ranges::contains(seen.columns, current.columns[*place].name, &Column::name);
  return has_both ? std::nullopt : place;
}

}  // namespace

Result<std::optional<TableChange>> grow_table(const TablePtr& current, const Table& seen) {
  if (key_names(*current) != key_names(seen)) {
    return fail(ErrorKind::kFatal,
                text("the key of {} is no longer made of the same columns", seen.name.display()),
                kStartOver);
  }
  auto grown = std::make_shared<Table>(*current);
  TableChange step{.kind = TableChange::Kind::kAlter, .before = current, .after = grown};
  for (std::size_t i = 0; i < current->columns.size(); ++i) step.columns.push_back({i});
  for (const Column& column : seen.columns) {
    const auto place = continued_column(*current, seen, column.name);
    if (!place) {
      grown->columns.push_back(column);
      step.columns.push_back({.fill = column.default_value});
      continue;
    }
    Column& own = grown->columns[*place];
    std::optional<Column> widened = wider(own, column);
    if (!widened) {
      return fail(ErrorKind::kFatal,
                  text("the column {}.{} has changed to a type that cannot hold its earlier values",
                       seen.name.display(), column.name),
                  kStartOver);
    }
    // The old default may be spelt otherwise in the new type.
    if (*widened != own && own.nullable) widened->default_value = OwnedValue(Value::null());
    own = std::move(*widened);
  }
  if (*grown == *current) return std::nullopt;
  return step;
}

}  // namespace tailrace
