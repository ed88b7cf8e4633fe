#include "engine/shape/column_types.h"

#include <algorithm>

#include "base/text.h"
#include "kit/types/common_type.h"
#include "model/columns.h"
#include "model/portable.h"

namespace tailrace::shaping {
namespace {

bool has_fraction(const Column& column) {
  return column.type == Type::kDecimal || has_time(column);
}

// Appends `infix`, then zeros until there are `scale` digits of fraction.
std::optional<std::string_view> pad_fraction(std::string_view digits, std::string_view infix,
                                             std::size_t scale, Arena& arena) {
  const std::size_t point = std::min(digits.find('.'), digits.size());
  const std::size_t size = point + infix.size() + (scale == 0 ? 0 : scale + 1);
  if (size < digits.size()) return std::nullopt;
  char* padded = arena.allocate(size);
  std::fill_n(padded, size, '0');
  std::ranges::copy(infix, std::ranges::copy(digits, padded).out);
  if (scale > 0) padded[point + infix.size()] = '.';
  return std::string_view(padded, size);
}

std::optional<Value> to_decimal(const Value& value, const Column& to, Arena& arena) {
  std::array<char, 24> buffer;
  const auto print = [&](auto number) {
    return std::string_view(buffer.data(), std::to_chars(buffer.begin(), buffer.end(), number).ptr);
  };
  const std::string_view digits = value.has_bytes() ? value.bytes()
                                  : value.kind() == Value::Kind::kSigned
                                      ? print(value.as_signed())
                                      : print(value.as_unsigned());
  if (is_unbounded_decimal(to) || !is_finite_decimal(digits))
    return Value::of_decimal(arena.copy(digits));
  return pad_fraction(digits, "", to.scale, arena).transform(Value::of_decimal);
}

}  // namespace

std::optional<Column> widen(const Column& first, const Column& second, std::string_view dialect) {
  std::optional<Column> result = common_type(first, second, dialect);
  if (!result) return std::nullopt;
  result->name = first.name;
  result->nullable = first.nullable || second.nullable;
  result->auto_increment =
      first.auto_increment && second.auto_increment && result->type == Type::kInteger;
  result->generated = first.generated && second.generated;
  result->invisible = first.invisible && second.invisible;
  const bool keeps_default = !needs_conversion(first, *result) && !is_large_object(*result);
  result->default_value =
      keeps_default || have_same_type(first, *result) ? first.default_value : OwnedValue();
  return result;
}

bool keeps_spelling(const Column& from, const Column& to) {
  if (from.charset != to.charset) return false;
  if (from.type != to.type) return has_labels(from) && to.type == Type::kText;
  if (has_fraction(from)) return from.scale == to.scale;
  return true;
}

bool needs_conversion(const Column& from, const Column& to) {
  return from.type != to.type || from.charset != to.charset ||
         (has_fraction(from) && from.scale != to.scale) ||
         (from.type == Type::kInteger && from.is_unsigned != to.is_unsigned);
}

std::optional<Value> convert(const Value& value, const Column& to, Arena& arena) {
  if (value.is_absent() || value.is_null()) return value;
  switch (to.type) {
    case Type::kInteger:
      // With the top bit clear, a number is the same signed and unsigned.
      if (value.as_signed() < 0) return std::nullopt;
      return to.is_unsigned ? Value::of_unsigned(value.as_unsigned())
                            : Value::of_signed(value.as_signed());
    case Type::kDecimal:
      return to_decimal(value, to, arena);
    case Type::kDouble:
      return Value::of_double(value.as_float());
    case Type::kTime:
    case Type::kDateTime:
    case Type::kTimestamp: {
      if (value.bytes().ends_with("infinity")) return value;
      if (value.bytes().ends_with("BC")) return std::nullopt;
      const std::string_view midnight = value.bytes().contains(':') ? "" : " 00:00:00";
      return pad_fraction(value.bytes(), midnight, to.scale, arena).transform(Value::of_text);
    }
    default:
      if (value.kind() == Value::Kind::kRawText) return std::nullopt;
      // An ENUM's error value reads as the empty text.
      return value.has_bytes() || to.type == Type::kEnum ? value : Value::of_text("");
  }
}

}  // namespace tailrace::shaping
