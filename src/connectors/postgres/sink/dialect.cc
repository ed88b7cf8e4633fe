#include "connectors/postgres/sink/dialect.h"

#include <algorithm>

#include "base/text.h"
#include "connectors/postgres/client/settings.h"
#include "connectors/postgres/client/sql_text.h"
#include "kit/types/mysql_types.h"
#include "model/columns.h"
#include "model/portable.h"

namespace tailrace::postgres::sink {
namespace {

using Fit = sql::Dialect::Fit;

constexpr std::uint32_t kFinestScale = 6;
constexpr std::uint64_t kLongestNumeric = 1000;
constexpr std::uint64_t kLongestVarchar = 10'485'760;
// An index takes about 2,700 bytes a row, and a character up to four.
constexpr std::uint64_t kLongestIndexed = 660;

// The first words of the built-in types whose text means the same in every database.
constexpr std::string_view kPortableTypes =
    " boolean smallint integer bigint real double numeric money text character bpchar name bytea "
    "date time timestamp interval uuid json jsonb jsonpath xml bit inet cidr macaddr macaddr8 "
    "point "
    "line lseg box path polygon circle tsvector tsquery oid pg_lsn int4range int8range numrange "
    "tsrange tstzrange daterange int4multirange int8multirange nummultirange tsmultirange "
    "tstzmultirange datemultirange ";

bool is_portable(std::string_view type) {
  // A definition may have come through a message, so only one that is harmless goes into DDL.
  return type.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_(),-[] ") == type.npos &&
         !type.contains("--") && !type.contains("),") && !type.contains(", ") &&
         kPortableTypes.contains(text(" {} ", type.substr(0, type.find_first_of("([ "))));
}

bool is_user_defined(const Column& column) {
  return column.native_type.contains('.');
}

bool is_bytes(const Column& column) {
  return column.type == Type::kBinary || column.type == Type::kGeometry ||
         column.type == Type::kVector;
}

// Of a whole number, without its sign.
std::uint64_t bits_of(const Column& column) {
  if (is_boolean(column)) return 1;
  if (column.type == Type::kInteger) return column.length * 8 - !column.is_unsigned;
  return column.type == Type::kBit ? column.length : 12;
}

std::string text_type(const Table& table, const Column& column) {
  if (table.dialect == "postgres" && is_portable(column.native_type)) return column.native_type;
  if (column.type == Type::kJson) return "json";
  const bool counts_characters =
      speaks_mysql(table) ? mysql_counts_characters(column) : !is_user_defined(column);
  return counts_characters && column.length > 0 && column.length <= kLongestVarchar
             ? text("character varying({})", column.length)
             : "text";
}

Fit fit_integer(const Column& source, const Column& target) {
  if (target.type == Type::kInteger) return sql::all_or_checked(bits_of(target) >= bits_of(source));
  if (target.type != Type::kDecimal || target.scale != 0) return Fit::kLossy;
  return sql::all_or_checked(target.length == 0 ||
                             target.length > bits_of(source) * 30103 / 100000);
}

Fit fit_decimal(const Column& source, const Column& target) {
  if (target.type != Type::kDecimal) return Fit::kLossy;
  if (is_unbounded_decimal(target)) return Fit::kAll;
  if (is_unbounded_decimal(source) || target.scale < source.scale) return Fit::kLossy;
  return sql::all_or_checked(target.length - target.scale >= source.length - source.scale);
}

Fit fit_text(const Column& source, const Column& target) {
  if (is_plain_text(target) || (target.fixed && source.fixed)) {
    const bool is_bounded = source.type == Type::kText && source.length > 0;
    return sql::all_or_checked(target.length == 0 ||
                               (is_bounded && target.length >= source.length));
  }
  if (target.type == Type::kBinary) return sql::all_or_lossy(source.type == Type::kText);
  return sql::all_or_lossy(target.native_type == "json" ||
                           (is_user_defined(source) && is_user_defined(target)));
}

// Whether no value of the index's columns can be too long for it, or of a type with no order.
bool is_safe(const Table& table, const Index& index) {
  std::uint64_t length = 0;
  for (const Index::Part& part : index.parts) {
    const Column& column = table.columns[*table.find_column(part.column)];
    if (column.type == Type::kJson || column.type == Type::kGeometry) return false;
    if (column.type == Type::kText || column.type == Type::kBinary) {
      length += column.length == 0 ? kLongestIndexed + 1 : column.length;
    }
  }
  return length <= kLongestIndexed;
}

}  // namespace

std::string type_of(const Table& table, const Column& column) {
  if (has_time(column) && column.scale > kFinestScale) return "text";
  const std::string scale = column.scale == kFinestScale ? "" : text("({})", column.scale);
  switch (column.type) {
    case Type::kInteger:
    case Type::kBit:
    case Type::kYear: {
      const std::uint64_t bits = bits_of(column);
      if (is_boolean(column)) return "boolean";
      return bits < 16   ? "smallint"
             : bits < 32 ? "integer"
             : bits < 64 ? "bigint"
                         : "numeric(20,0)";
    }
    case Type::kDecimal:
      if (is_unbounded_decimal(column) || column.length > kLongestNumeric) return "numeric";
      return text("numeric({},{})", column.length, column.scale);
    case Type::kFloat:
      return "real";
    case Type::kDouble:
      return "double precision";
    case Type::kDate:
      return "date";
    case Type::kTime:
      // MySQL's may be negative, or many days long.
      return speaks_mysql(table) ? "interval" : text("time{} without time zone", scale);
    case Type::kDateTime:
      return text("timestamp{} without time zone", scale);
    case Type::kTimestamp:
      return text("timestamp{} with time zone", scale);
    case Type::kText:
    case Type::kJson:
      return text_type(table, column);
    default:
      return is_bytes(column) ? "bytea" : "text";
  }
}

std::vector<Index> indexes_of(const Table& table) {
  Index key{.kind = Index::Kind::kPrimary};
  for (const std::size_t column : table.key) key.parts.push_back({table.columns[column].name});
  std::vector<Index> indexes;
  for (const Index& index : table.indexes) {
    Index plain{.kind = index.kind};
    for (const Index::Part& part : index.parts) {
      if (table.find_column(part.column)) plain.parts.push_back({part.column});
    }
    const bool is_ordered = index.is_unique() || index.kind == Index::Kind::kPlain;
    if (!is_ordered || plain.parts.empty() || plain.parts.size() != index.parts.size()) continue;
    const bool is_key = index.is_unique() && plain.parts == key.parts;
    if ((is_key || table.dialect == "postgres" || is_safe(table, plain)) &&
        !std::ranges::contains(indexes, plain)) {
      indexes.push_back(std::move(plain));
    }
  }
  const auto is_key = [&](const Index& index) {
    return index.is_unique() && index.parts == key.parts;
  };
  if (!key.parts.empty() && std::ranges::none_of(indexes, is_key)) {
    if (std::ranges::contains(indexes, key.kind, &Index::kind)) key.kind = Index::Kind::kUnique;
    indexes.push_back(std::move(key));
  }
  return indexes;
}

std::string list_parts(const Index& index) {
  std::vector<std::string> names;
  names.reserve(index.parts.size());
  for (const Index::Part& part : index.parts) names.push_back(quote_name(part.column));
  return text("({})", join(names, ", "));
}

std::optional<Finding> check_names(const Table& table) {
  const std::string shown = table.name.display();
  if (table.name.database.size() > kLongestName || table.name.table.size() > kLongestName) {
    return Finding{.message = text("the name of {} is over PostgreSQL's 63 bytes", shown),
                   .remedy = "Give it a shorter one with --route."};
  }
  for (const Column& column : table.columns) {
    const bool is_reserved =
        std::string_view(" tableoid xmin xmax cmin cmax ctid ").contains(" " + column.name + " ") &&
        !column.name.contains(' ');
    if (column.name.size() <= kLongestName && !is_reserved) continue;
    return Finding{.message = text("the name of column {} of {} is {}", column.name, shown,
                                   is_reserved ? "that of one of PostgreSQL's system columns"
                                               : "over PostgreSQL's 63 bytes"),
                   .remedy = "Give it another with --rename-column."};
  }
  return std::nullopt;
}

bool is_plain_text(const Column& target) {
  const std::string& type = target.native_type;
  return type == "text" || (type.starts_with("character varying") && !type.ends_with("[]"));
}

Fit Dialect::fit(const Column& source, const Column& target) const {
  if (source.type == target.type && source.native_type == target.native_type) return Fit::kAll;
  if (is_bytes(source)) return sql::all_or_lossy(target.type == Type::kBinary);
  if (is_plain_text(target)) return fit_text(source, target);
  // A numeric with a negative scale rounds.
  if (target.native_type.contains(",-")) return Fit::kLossy;
  switch (source.type) {
    case Type::kInteger:
    case Type::kBit:
    case Type::kYear:
      return fit_integer(source, target);
    case Type::kDecimal:
      return fit_decimal(source, target);
    case Type::kFloat:
    case Type::kDouble:
    case Type::kDate:
      return sql::all_or_lossy(target.type == source.type);
    case Type::kTime:
      if (target.native_type == "interval") return sql::all_or_lossy(source.scale <= kFinestScale);
      [[fallthrough]];
    case Type::kDateTime:
    case Type::kTimestamp:
      return sql::all_or_lossy(target.scale >= source.scale &&
                               (target.type == source.type || (source.type == Type::kTimestamp &&
                                                               target.type == Type::kDateTime)));
    default:
      return fit_text(source, target);
  }
}

bool Dialect::keeps_apart(const Column& /*source*/, const Column& target) const {
  return target.collation.empty();  // The catalog names only those that are not deterministic.
}

std::string Dialect::how_to_add(const Table& table, std::size_t column) const {
  return text("ALTER TABLE {} ADD COLUMN {} {};", quote_table(table.name),
              quote_name(table.columns[column].name), type_of(table, table.columns[column]));
}

std::string Dialect::how_to_retype(const Table& table, std::size_t column) const {
  const Column& source = table.columns[column];
  const std::string name = quote_name(source.name);
  return text("ALTER TABLE {0} ALTER COLUMN {1} TYPE {2} USING {1}::text::{2}{3};",
              quote_table(table.name), name, type_of(table, source),
              source.nullable ? text(", ALTER COLUMN {} DROP NOT NULL", name) : "");
}

std::string Dialect::how_to_add_key(const Table& table) const {
  Index key;
  for (const std::size_t column : table.key) key.parts.push_back({table.columns[column].name});
  return text("CREATE UNIQUE INDEX ON {} {};", quote_table(table.name), list_parts(key));
}

}  // namespace tailrace::postgres::sink
