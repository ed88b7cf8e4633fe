#include "kit/messages/spelling.h"

#include "model/columns.h"
#include "model/portable.h"

namespace tailrace::format {
namespace {

using Kind = Spelling::Kind;

Spelling in_debezium(const Column& column, const MessageFormat& format) {
  switch (column.type) {
    case Type::kInteger:
      if (is_boolean(column)) return {Kind::kBoolean};
      if (!column.is_unsigned || column.length < 8) return {};
      if (!format.exact) return {Kind::kWrapped};
      return {format.decimal_strings ? Kind::kDigits : Kind::kDecimalBytes};
    case Type::kDecimal:
      if (format.decimal_strings) return {};
      return {is_unbounded_decimal(column) ? Kind::kScaledBytes : Kind::kDecimalBytes,
              column.scale};
    case Type::kFloat:
      return {column.native_type.contains(',') ? Kind::kWidened : Kind::kPlain};
    case Type::kBit:
      return {column.length == 1 ? Kind::kBoolean : Kind::kBitBytes};
    case Type::kDate:
      return {format.exact ? Kind::kPlain : Kind::kDays};
    case Type::kTime:
      return {Kind::kCount, column.scale <= 6 ? 6U : 9U};
    case Type::kDateTime:
      if (format.exact) return {};
      return {Kind::kCount, column.scale <= 3 ? 3U : column.scale <= 6 ? 6U : 9U};
    case Type::kTimestamp:
      return {format.exact ? Kind::kPlain : Kind::kZoned};
    case Type::kGeometry:
      return {column.native_type == "point" ? Kind::kPoint : Kind::kGeometry};
    case Type::kVector:
      return {Kind::kFloats};
    default:
      return {};
  }
}

Kind in_canal(const Column& column) {
  if (column.type == Type::kEnum) return Kind::kOrdinal;
  if (column.type == Type::kSet) return Kind::kMask;
  const bool has_bytes = column.type == Type::kBinary || column.type >= Type::kGeometry;
  return has_bytes ? Kind::kLatin1 : Kind::kPlain;
}

Kind in_maxwell(const Column& column, bool exact) {
  if (column.type == Type::kSet) return Kind::kLabels;
  if (exact) return Kind::kPlain;
  if (column.type == Type::kJson) return Kind::kEmbedded;
  return column.type == Type::kGeometry ? Kind::kWkt : Kind::kPlain;
}

}  // namespace

Spelling spelling_of(const Column& column, const MessageFormat& format) {
  switch (format.kind) {
    case MessageFormat::Kind::kDebezium:
      return in_debezium(column, format);
    case MessageFormat::Kind::kCanal:
      return {in_canal(column)};
    case MessageFormat::Kind::kMaxwell:
      return {in_maxwell(column, format.exact)};
    default:
      return {};
  }
}

}  // namespace tailrace::format
