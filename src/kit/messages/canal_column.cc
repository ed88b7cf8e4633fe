#include "kit/messages/canal_column.h"

#include <algorithm>
#include <charconv>

#include "base/text.h"
#include "kit/messages/raw_text.h"
#include "kit/messages/scalars.h"
#include "kit/types/mysql_types.h"
#include "model/columns.h"

namespace tailrace {
namespace {

enum SqlType {
  kSqlBit = -7,
  kSqlTinyint = -6,
  kSqlBigint = -5,
  kSqlChar = 1,
  kSqlDecimal = 3,
  kSqlInteger = 4,
  kSqlSmallint = 5,
  kSqlReal = 7,
  kSqlDouble = 8,
  kSqlVarchar = 12,
  kSqlDate = 91,
  kSqlTime = 92,
  kSqlTimestamp = 93,
  kSqlBlob = 2004,
  kSqlClob = 2005,
};

std::string with_labels(const Column& column) {
  std::string type = column.type == Type::kEnum ? "enum(" : "set(";
  for (const std::string& label : column.labels) {
    type += type.back() == '(' ? "'" : ",'";
    for (const char c : label) type.append(c == '\'' || c == '\\' ? 2 : 1, c);
    type += '\'';
  }
  return type + ')';
}

std::string nearest_type(const Column& column) {
  const std::string fraction = column.scale == 0 ? "" : text("({})", column.scale);
  const bool is_short = column.length > 0 && column.length < (1 << 14);
  switch (column.type) {
    case Type::kInteger:
      if (is_boolean(column)) return "tinyint(1)";
      return text("{}{}", column.length == 0 ? "bigint" : mysql_integer_for(column.length).word,
                  column.is_unsigned ? " unsigned" : "");
    case Type::kDecimal:
      return column.length == 0 ? "longtext" : text("decimal({},{})", column.length, column.scale);
    case Type::kFloat:
      return "float";
    case Type::kDouble:
      return "double";
    case Type::kBit:
      return text("bit({})", column.length);
    case Type::kYear:
      return "year";
    case Type::kDate:
      return "date";
    case Type::kTime:
      return "time" + fraction;
    case Type::kDateTime:
      return "datetime" + fraction;
    case Type::kTimestamp:
      return "timestamp" + fraction;
    case Type::kText:
      return is_short ? text("varchar({})", column.length) : "longtext";
    case Type::kJson:
      return "json";
    case Type::kGeometry:
      return "geometry";
    default:
      return "longblob";
  }
}

template <typename Number>
std::string_view print(Number number, std::string& scratch) {
  char digits[20];
  return scratch.assign(digits, std::to_chars(digits, std::end(digits), number).ptr);
}

// From 1, and 0 for the error value.
std::size_t ordinal_of(const Column& column, std::string_view label) {
  const auto found = std::ranges::find(column.labels, label);
  return found == column.labels.end() ? 0 : found - column.labels.begin() + 1;
}

std::uint64_t mask_of(const Column& column, std::string_view members) {
  std::uint64_t mask = 0;
  for (bool more = !members.empty(); more;) {
    const std::string_view label = members.substr(0, members.find(','));
    const std::size_t ordinal = ordinal_of(column, label);
    if (ordinal > 0 && ordinal <= 64) mask |= std::uint64_t{1} << (ordinal - 1);
    more = label.size() < members.size();
    members.remove_prefix(label.size() + (more ? 1 : 0));
  }
  return mask;
}

}  // namespace

std::string canal_column_type(const Table& table, const Column& column) {
  if (has_labels(column)) return with_labels(column);
  return speaks_mysql(table) && !column.native_type.empty() ? column.native_type
                                                            : nearest_type(column);
}

int canal_sql_type(const Column& column) {
  switch (column.type) {
    case Type::kInteger:
      if (column.length <= 2) return column.length == 1 ? kSqlTinyint : kSqlSmallint;
      return column.length <= 4 ? kSqlInteger : kSqlBigint;
    case Type::kDecimal:
      return kSqlDecimal;
    case Type::kFloat:
      return kSqlReal;
    case Type::kDouble:
      return kSqlDouble;
    case Type::kBit:
    case Type::kSet:
      return kSqlBit;
    case Type::kEnum:
      return kSqlInteger;
    case Type::kYear:
    case Type::kJson:
      return kSqlVarchar;
    case Type::kDate:
      return kSqlDate;
    case Type::kTime:
      return kSqlTime;
    case Type::kDateTime:
    case Type::kTimestamp:
      return kSqlTimestamp;
    case Type::kText:
      if (column.native_type.ends_with("text")) return kSqlClob;
      return column.fixed ? kSqlChar : kSqlVarchar;
    default:
      return kSqlBlob;
  }
}

int canal_sql_type(const Column& column, const Value& value) {
  if (column.type == Type::kInteger && value.kind() == Value::Kind::kUnsigned) {
    const std::uint64_t number = value.as_unsigned();
    if (column.length == 1 && number >> 7 != 0) return kSqlSmallint;
    if (column.length == 2 && number >> 15 != 0) return kSqlInteger;
    if (column.length == 4 && number >> 31 != 0) return kSqlBigint;
    if (number >> 63 != 0) return kSqlDecimal;
  }
  return canal_sql_type(column);
}

std::string_view canal_text(const Column& column, const Value& value, std::string& scratch) {
  format::NumberText number;
  scratch.clear();
  switch (value.kind()) {
    case Value::Kind::kSigned:
      if (column.type == Type::kYear && value.as_signed() == 0) return "0000";
      return print(value.as_signed(), scratch);
    case Value::Kind::kUnsigned:
      return print(value.as_unsigned(), scratch);
    case Value::Kind::kFloat:
      return scratch = format::java_number(number, value.as_float());
    case Value::Kind::kDouble:
      return scratch = format::java_number(number, value.as_double());
    case Value::Kind::kText:
      if (column.type == Type::kEnum) return print(ordinal_of(column, value.bytes()), scratch);
      if (column.type == Type::kSet) return print(mask_of(column, value.bytes()), scratch);
      return value.bytes();
    case Value::Kind::kDecimal:
      return value.bytes();
    case Value::Kind::kBytes:
      format::append_as_latin1(scratch, value.bytes());
      return scratch;
    case Value::Kind::kRawText:
      std::ignore = format::append_lossy_text(scratch, column.charset, value.bytes());
      return scratch;
    default:
      return {};
  }
}

}  // namespace tailrace
