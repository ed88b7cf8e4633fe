#include "connectors/paimon/sink/types.h"

#include <algorithm>

#include "base/bytes.h"
#include "kit/apply/read_back.h"
#include "kit/messages/scalars.h"
#include "model/columns.h"
#include "model/portable.h"

namespace tailrace::paimon {
namespace {

using Kind = FieldType::Kind;

constexpr std::uint32_t kMostDigits = 38;
constexpr std::int64_t kSecondsPerDay = 86'400;
constexpr FieldType kString{.kind = Kind::kString, .length = FieldType::kUnbounded};

FieldType integer_type(std::uint64_t signed_bits) {
  if (signed_bits > 64) return {.kind = Kind::kDecimal, .length = 20};
  if (signed_bits > 16) return {.kind = signed_bits > 32 ? Kind::kBigInt : Kind::kInt};
  return {.kind = signed_bits > 8 ? Kind::kSmallInt : Kind::kTinyInt};
}

std::optional<Int128> units_of_decimal(std::string_view digits, std::uint32_t scale) {
  const bool is_negative = digits.starts_with('-');
  if (is_negative) digits.remove_prefix(1);
  const std::size_t point = std::min(digits.find('.'), digits.size());
  if (digits.find_first_not_of('0', point + 1 + scale) != std::string_view::npos) return {};
  const Int128 limit = power_of_ten(kMostDigits - 1);
  Int128 units = 0;
  for (std::size_t i = 0; i <= point + scale; ++i) {
    if (i == point) continue;
    const char digit = i < digits.size() ? digits[i] : '0';
    if (digit < '0' || digit > '9' || units >= limit) return {};
    units = units * 10 + (digit - '0');
  }
  return is_negative ? -units : units;
}

std::string decimal_text(Int128 units, std::uint32_t scale) {
  std::string digits;
  for (Int128 rest = units; rest != 0 || digits.size() <= scale; rest /= 10) {
    digits += static_cast<char>('0' + std::abs(static_cast<int>(rest % 10)));
  }
  if (scale > 0) digits.insert(scale, ".");
  if (units < 0) digits += '-';
  std::ranges::reverse(digits);
  return digits;
}

std::optional<Int128> units_of_number(const Value& value, const FieldType& type) {
  if (value.has_bytes()) {
    const auto units = units_of_decimal(value.bytes(), type.scale);
    const Int128 bound = power_of_ten(type.length);
    return units && *units > -bound && *units < bound ? units : std::nullopt;
  }
  const Int128 number =
      value.kind() == Value::Kind::kSigned ? Int128{value.as_signed()} : value.as_unsigned();
  if (type.kind == Kind::kBoolean) {
    return number == 0 || number == 1 ? std::optional(number) : std::nullopt;
  }
  if (type.is_integer()) {
    const Int128 bound = Int128{1} << (8 * type.integer_bytes() - 1);
    return number >= -bound && number < bound ? std::optional(number) : std::nullopt;
  }
  const Int128 bound = power_of_ten(type.length - type.scale);
  if (number <= -bound || number >= bound) return {};
  return number * power_of_ten(type.scale);
}

std::optional<Int128> units_of_moment(std::string_view moment, const FieldType& type) {
  std::int64_t days = 0;
  if (type.kind != Kind::kTime) {
    const auto date = has_ordinary_year(moment) ? format::days_of(moment) : std::nullopt;
    if (!date || type.kind == Kind::kDate) return date;
    days = *date;
    moment.remove_prefix(std::min<std::size_t>(moment.size(), 11));
  }
  const auto nanos = format::count_of_time(moment, 9);
  // Paimon keeps a time of day to the millisecond, whatever its type says.
  const auto step =
      static_cast<std::int64_t>(power_of_ten(9 - std::min(type.scale, type.digits())));
  if (!nanos || *nanos < 0 || *nanos >= kSecondsPerDay * 1'000'000'000 || *nanos % step != 0) {
    return {};
  }
  return Int128{days} * kSecondsPerDay * power_of_ten(type.digits()) +
         *nanos / static_cast<std::int64_t>(power_of_ten(9 - type.digits()));
}

std::string moment_text(Int128 units, const FieldType& type, std::uint32_t scale) {
  std::string moment;
  const auto [days, time] = type.is_timestamp()
                                ? divide_down(units, kSecondsPerDay * power_of_ten(type.digits()))
                                : Division{units, units};
  if (type.kind != Kind::kTime && !format::append_date(moment, static_cast<std::int64_t>(days))) {
    return "(out of range)";
  }
  if (type.kind == Kind::kDate) return moment;
  if (type.is_timestamp()) moment += ' ';
  format::append_time(moment, static_cast<std::int64_t>(time), type.digits());
  format::set_fraction(moment, scale);
  return moment;
}

bool fits_length(std::string_view bytes, const FieldType& type) {
  if (bytes.size() <= type.length) return true;
  const auto starts_character = [](char byte) { return (byte & 0xc0) != 0x80; };
  return type.kind == Kind::kString &&
         std::ranges::count_if(bytes, starts_character) <= type.length;
}

}  // namespace

FieldType natural_type(const Column& column) {
  const auto length =
      static_cast<std::uint32_t>(std::min<std::uint64_t>(column.length, UINT32_MAX));
  switch (column.type) {
    case Type::kInteger:
      if (is_boolean(column)) return {.kind = Kind::kBoolean};
      return integer_type(8 * column.length + (column.is_unsigned ? 1 : 0));
    case Type::kBit:
      return length == 1 ? FieldType{.kind = Kind::kBoolean} : integer_type(column.length + 1);
    case Type::kYear:
      return {.kind = Kind::kInt};
    case Type::kDecimal:
      if (length == 0 || length > kMostDigits) return kString;
      return {.kind = Kind::kDecimal, .length = length, .scale = column.scale};
    case Type::kFloat:
      return {.kind = Kind::kFloat};
    case Type::kDouble:
      return {.kind = Kind::kDouble};
    case Type::kDate:
      return {.kind = Kind::kDate};
    case Type::kDateTime:
      return {.kind = Kind::kTimestamp, .scale = column.scale};
    case Type::kTimestamp:
      return {.kind = Kind::kInstant, .scale = column.scale};
    case Type::kBinary:
    case Type::kGeometry:
    case Type::kVector:
      return {.kind = Kind::kBinary, .length = FieldType::kUnbounded};
    default:
      return kString;
  }
}

bool can_store(const Column& column, const FieldType& type) {
  const bool is_text = type.kind == Kind::kString;
  switch (column.type) {
    case Type::kInteger:
    case Type::kBit:
    case Type::kYear:
      return type.kind <= Kind::kDecimal;
    case Type::kDecimal:
      return is_text || type.kind == Kind::kDecimal;
    case Type::kFloat:
      return type.kind == Kind::kFloat || type.kind == Kind::kDouble;
    case Type::kDate:
      return is_text || type.kind == Kind::kDate;
    case Type::kTime:
      return is_text || type.kind == Kind::kTime;
    case Type::kDateTime:
      return is_text || type.kind == Kind::kTimestamp;
    case Type::kTimestamp:
      return is_text || type.is_timestamp();
    default:
      return type.kind == natural_type(column).kind;
  }
}

bool holds_all(const Column& column, const FieldType& type) {
  if (!can_store(column, type)) return false;
  if (type.length == FieldType::kUnbounded) return true;
  if (column.type == Type::kText || column.type == Type::kBinary) {
    return column.length > 0 && column.length <= type.length;
  }
  const FieldType natural = natural_type(column);
  if (natural.kind == Kind::kBoolean) return type.kind != Kind::kDecimal;
  return natural.is_timestamp() ? type.is_timestamp() && natural.scale <= type.scale
                                : natural.fits_in(type);
}

std::optional<Value> to_cell(const Value& value, const Column& column, const FieldType& type,
                             Arena& arena) {
  if (type.has_bytes()) {
    if (!value.has_bytes() || value.kind() == Value::Kind::kRawText) return {};
    if (!fits_length(value.bytes(), type)) return {};
    return Value::of_bytes(value.bytes());
  }
  if (type.kind == Kind::kFloat || type.kind == Kind::kDouble) {
    const bool widens = column.type == Type::kFloat && type.kind == Kind::kDouble;
    return widens ? Value::of_double(value.as_float()) : value;
  }
  const auto units = type.kind <= Kind::kDecimal ? units_of_number(value, type)
                     : value.has_bytes()         ? units_of_moment(value.bytes(), type)
                                                 : std::nullopt;
  if (!units) return {};
  return number_cell(*units, type, arena);
}

Value from_cell(const Value& cell, const Column& column, const FieldType& type, Arena& arena) {
  if (cell.is_null() || cell.is_absent()) return Value::null();
  if (type.has_bytes()) {
    const std::string_view bytes = arena.copy(cell.bytes());
    if (type.kind == Kind::kBinary || !is_utf8(bytes)) return Value::of_bytes(bytes);
    const bool is_number = column.type == Type::kDecimal && sql::is_decimal_text(bytes);
    return is_number ? Value::of_decimal(bytes) : Value::of_text(bytes);
  }
  if (type.kind > Kind::kDouble) {
    return Value::of_text(arena.copy(moment_text(number_of(cell), type, column.scale)));
  }
  if (type.kind != Kind::kDecimal) return sql::narrow(column, cell);
  std::string digits = decimal_text(number_of(cell), type.scale);
  if (column.scale > type.scale) {
    digits.append(type.scale == 0 ? "." : "").append(column.scale - type.scale, '0');
  }
  return sql::narrow(column, Value::of_decimal(arena.copy(digits)));
}

}  // namespace tailrace::paimon
