#include "kit/types/common_type.h"

#include <algorithm>
#include <tuple>

#include "base/text.h"
#include "kit/types/declarations.h"
#include "kit/types/mysql_collations.h"
#include "kit/types/mysql_types.h"
#include "model/portable.h"

namespace tailrace {
namespace {

constexpr std::uint64_t kMaxDecimalDigits = 65;
constexpr std::uint64_t kMaxBytesPerCharacter = 4;
constexpr std::uint64_t kMaxVarcharLength = 16'383;

bool is_any_of(const Column& column, std::initializer_list<Type> types) {
  return std::ranges::contains(types, column.type);
}

bool is_textual(const Column& column) {
  return is_any_of(column, {Type::kText, Type::kEnum, Type::kSet});
}

std::uint64_t whole_digits(const Column& column) {
  if (column.type == Type::kDecimal) return column.length - column.scale;
  const auto found = std::ranges::find(kMysqlIntegers, column.length, &MysqlInteger::bytes);
  return found == kMysqlIntegers.end() ? kMysqlIntegers.back().digits : found->digits;
}

std::optional<Column> widen_exact(const Column& first, const Column& second) {
  if (first.type == Type::kInteger && second.type == Type::kInteger) {
    if (first.is_unsigned == second.is_unsigned) {
      return second.length > first.length ? second : first;
    }
    const auto bytes = [](const Column& column) { return column.length + column.is_unsigned; };
    for (const MysqlInteger& type : kMysqlIntegers) {
      if (type.bytes < std::max(bytes(first), bytes(second))) continue;
      return Column{
          .type = Type::kInteger, .native_type = std::string(type.word), .length = type.bytes};
    }
  }
  if (is_unbounded_decimal(first)) return first;
  if (is_unbounded_decimal(second)) return second;
  const std::uint32_t scale = std::max(first.scale, second.scale);
  const std::uint64_t digits = std::max(whole_digits(first), whole_digits(second)) + scale;
  if (digits > kMaxDecimalDigits) return std::nullopt;
  return Column{.type = Type::kDecimal,
                .native_type = text("decimal({},{})", digits, scale),
                .length = digits,
                .scale = scale};
}

// In characters for text, unless it is large.
std::uint64_t longest_value(const Column& column) {
  if (column.labels.empty()) return column.length;
  std::uint64_t length = 0;
  for (const std::string& label : column.labels) {
    length = column.type == Type::kSet ? length + label.size() + 1
                                       : std::max<std::uint64_t>(length, label.size());
  }
  return length;
}

Column widen_string(const Column& first, const Column& second) {
  const bool binary = first.type == Type::kBinary;
  Column result{.type = binary ? Type::kBinary : Type::kText};
  result.length = std::max(longest_value(first), longest_value(second));
  if (!is_large_object(first) && !is_large_object(second) &&
      (binary || result.length <= kMaxVarcharLength)) {
    result.fixed = !binary && first.fixed && second.fixed;
    result.native_type =
        text("{}{}({})", result.fixed ? "" : "var", binary ? "binary" : "char", result.length);
    return result;
  }
  const auto bytes = [&](const Column& column) {
    const bool same_bytes =
        binary || (is_large_object(column) &&
                   (first.charset == second.charset || column.charset == "utf8mb4"));
    return longest_value(column) * (same_bytes ? 1 : kMaxBytesPerCharacter);
  };
  const MysqlBlobSize& size = mysql_blob_size_for(std::max(bytes(first), bytes(second)));
  result.native_type = text("{}{}", size.prefix, binary ? "blob" : "text");
  result.length = size.bytes;
  return result;
}

bool is_subsequence(std::span<const std::string> part, std::span<const std::string> whole) {
  for (const std::string& label : whole) {
    if (!part.empty() && part.front() == label) part = part.subspan(1);
  }
  return part.empty();
}

Column widen_textual(const Column& first, const Column& second, std::string_view dialect) {
  const bool labelled = first.type == second.type && first.type != Type::kText;
  Column result = first;
  if (labelled && is_subsequence(first.labels, second.labels)) {
    result = second;
  } else if (labelled && first.type == Type::kEnum) {
    for (const std::string& label : second.labels) {
      if (!std::ranges::contains(result.labels, label)) result.labels.push_back(label);
    }
  } else if (!labelled || !is_subsequence(second.labels, first.labels)) {
    result = widen_string(first, second);
  }
  // Only a collation that tells all texts apart is sure to keep the keys of both apart.
  const bool agree = first.collation == second.collation;
  result.charset = agree ? first.charset : "utf8mb4";
  result.collation = agree ? first.collation : exact_mysql_collation(dialect, result.charset);
  return result;
}

std::optional<Column> widen_type(const Column& first, const Column& second,
                                 std::string_view dialect) {
  const auto both = [&](std::initializer_list<Type> types) {
    return is_any_of(first, types) && is_any_of(second, types);
  };
  if (have_same_type(first, second)) return first;
  if (both({Type::kInteger, Type::kDecimal})) return widen_exact(first, second);
  if (both({Type::kFloat})) return Column{.type = Type::kFloat, .native_type = "float"};
  if (both({Type::kFloat, Type::kDouble})) {
    return Column{.type = Type::kDouble, .native_type = "double"};
  }
  if ((both({Type::kText}) || both({Type::kBinary})) && !speaks_mysql(dialect)) {
    Column wider{.type = first.type, .charset = first.charset};
    if (first.length != 0 && second.length != 0)
      wider.length = std::max(first.length, second.length);
    wider.native_type = first.type == Type::kText ? "text" : "bytes";
    return wider;
  }
  if (is_textual(first) && is_textual(second)) return widen_textual(first, second, dialect);
  if (both({Type::kBinary})) return widen_string(first, second);
  if (both({Type::kGeometry})) return Column{.type = Type::kGeometry, .native_type = "geometry"};
  if (first.type != second.type) {
    if (!both({Type::kDate, Type::kDateTime})) return std::nullopt;
    return first.type == Type::kDate ? second : first;
  }
  return std::tie(second.scale, second.length) > std::tie(first.scale, first.length) ? second
                                                                                     : first;
}

}  // namespace

bool is_large_object(const Column& column) {
  return column.native_type.contains("text") || column.native_type.contains("blob");
}

bool have_same_type(const Column& left, const Column& right) {
  const auto fields = [](const Column& c) {
    return std::tie(c.type, c.native_type, c.length, c.scale, c.is_unsigned, c.fixed, c.charset,
                    c.collation, c.labels, c.srid);
  };
  return fields(left) == fields(right);
}

std::optional<Column> common_type(const Column& first, const Column& second,
                                  std::string_view dialect) {
  std::optional<Column> common = widen_type(first, second, dialect);
  if (common) interpret_declaration(*common);
  return common;
}

}  // namespace tailrace
