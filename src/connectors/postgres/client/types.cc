#include "connectors/postgres/client/types.h"

#include <algorithm>
#include <limits>

#include "base/bytes.h"
#include "base/large_bytes.h"
#include "base/text.h"
#include "connectors/postgres/client/money.h"
#include "connectors/postgres/client/settings.h"
#include "kit/types/declarations.h"
#include "model/portable.h"

namespace tailrace::postgres {
namespace {

// The numbers of built-in types never change.
enum Oid : std::uint16_t {
  kBool = 16,
  kBytea = 17,
  kName = 19,
  kInt8 = 20,
  kInt2 = 21,
  kInt4 = 23,
  kFloat4 = 700,
  kFloat8 = 701,
  kBpchar = 1042,
  kVarchar = 1043,
  kDate = 1082,
  kTime = 1083,
  kTimestamp = 1114,
  kTimestamptz = 1184,
  kNumeric = 1700,
  kUuid = 2950,
  kJsonb = 3802,
};

// The modifiers of strings and numerics count a header in.
constexpr std::int32_t kHeader = 4;
constexpr std::uint64_t kUuidLength = 36;

Column describe_numeric(std::int32_t modifier) {
  Column column{.type = Type::kDecimal};
  if (modifier < kHeader) return column;
  const std::int32_t precision = (modifier - kHeader) >> 16;
  // Eleven bits, with a sign.
  const std::int32_t scale = (((modifier - kHeader) & 0x7ff) ^ 0x400) - 0x400;
  column.length = scale < 0 ? precision - scale : std::max(precision, scale);
  column.scale = std::max(scale, 0);
  return column;
}

Column describe(std::uint32_t oid, std::int32_t modifier) {
  const auto temporal = [modifier](Type type) {
    return Column{.type = type, .scale = static_cast<std::uint32_t>(modifier < 0 ? 6 : modifier)};
  };
  switch (oid) {
    case kBool:
      return {.type = Type::kInteger, .length = 1};
    case kInt2:
      return {.type = Type::kInteger, .length = 2};
    case kInt4:
      return {.type = Type::kInteger, .length = 4};
    case kInt8:
      return {.type = Type::kInteger, .length = 8};
    case kFloat4:
      return {.type = Type::kFloat};
    case kFloat8:
      return {.type = Type::kDouble};
    case kNumeric:
      return describe_numeric(modifier);
    case kBytea:
      return {.type = Type::kBinary};
    case kDate:
      return {.type = Type::kDate};
    case kTime:
      return temporal(Type::kTime);
    case kTimestamp:
      return temporal(Type::kDateTime);
    case kTimestamptz:
      return temporal(Type::kTimestamp);
    default:
      break;
  }
  Column column{.type = oid == kJsonb ? Type::kJson : Type::kText, .charset = "utf8mb4"};
  if (oid == kUuid) column.length = kUuidLength;
  if (oid == kName) column.length = kLongestName;
  if ((oid == kVarchar || oid == kBpchar) && modifier >= kHeader) {
    column.length = modifier - kHeader;
    column.fixed = oid == kBpchar;
  }
  return column;
}

// `digits` with `scale` digits of fraction, or with more if they are not zeros, and then `suffix`.
std::string_view with_scale(std::string_view digits, std::size_t scale, std::string_view suffix,
                            Arena& arena) {
  const std::size_t point = std::min(digits.find('.'), digits.size());
  const std::size_t size = point + (scale == 0 ? 0 : scale + 1);
  while (digits.size() > size && (digits.back() == '0' || digits.back() == '.')) {
    digits.remove_suffix(1);
  }
  const std::size_t padded = std::max(size, digits.size());
  char* out = arena.allocate(padded + suffix.size());
  std::fill(std::ranges::copy(digits, out).out, out + padded, '0');
  if (padded > point) out[point] = '.';
  std::ranges::copy(suffix, out + padded);
  return {out, padded + suffix.size()};
}

std::string_view decode_time(const Column& column, std::string_view cell, Arena& arena) {
  if (cell.ends_with("infinity")) return arena.copy(cell);
  const std::string_view era = cell.ends_with(" BC") ? " BC" : "";
  cell.remove_suffix(era.size());
  if (cell.ends_with("+00")) cell.remove_suffix(3);
  return with_scale(cell, column.scale, era, arena);
}

template <typename Number>
std::optional<Number> decode_floating(std::string_view cell) {
  return cell == "NaN" ? std::numeric_limits<Number>::quiet_NaN() : parse_number<Number>(cell);
}

std::optional<Value> decode_bytes(std::string_view cell, Arena& arena, bool discards) {
  if (!cell.starts_with("\\x")) return std::nullopt;
  // In pieces, so that a large value is not held twice.
  constexpr std::size_t kPieceDigits = 256 << 10;
  const std::string_view digits = cell.substr(2);
  if (digits.empty()) return Value::of_bytes("");
  char* bytes = arena.allocate(digits.size() / 2);
  for (std::size_t done = 0; done < digits.size(); done += kPieceDigits) {
    const auto piece = from_hex(digits.substr(done, kPieceDigits));
    if (!piece) return std::nullopt;
    piece->copy(bytes + done / 2, piece->size());
    if (discards) discard_bytes(digits.substr(done, kPieceDigits));
  }
  return Value::of_bytes({bytes, digits.size() / 2});
}

}  // namespace

std::string join_base_type(std::string_view oid, std::string_view modifier) {
  return text(R"(LEFT JOIN LATERAL (
      WITH RECURSIVE chain(oid, modifier) AS (SELECT {}, {} UNION ALL
        SELECT t.typbasetype, t.typtypmod FROM chain JOIN pg_type t USING (oid) WHERE t.typtype = 'd')
      SELECT oid, modifier, CASE WHEN t.typnamespace = 'pg_catalog'::regnamespace
        THEN format_type(oid, modifier)
        ELSE t.typnamespace::regnamespace || '.' || quote_ident(t.typname) END AS name
      FROM chain JOIN pg_type t USING (oid) WHERE t.typtype <> 'd') base ON true)",
              oid, modifier);
}

Column describe_type(std::uint32_t oid, std::int32_t modifier, std::string name) {
  Column column = describe(oid, modifier);
  column.native_type = std::move(name);
  interpret_declaration(column);
  return column;
}

std::optional<Value> decode_cell(const Column& column, std::string_view cell, Arena& arena) {
  switch (column.type) {
    case Type::kInteger:
    case Type::kYear:
    case Type::kBit:
      if (cell == "t" || cell == "f") cell = cell == "t" ? "1" : "0";
      if (column.type == Type::kBit || (column.type == Type::kInteger && column.is_unsigned)) {
        return parse_number<std::uint64_t>(cell).transform(Value::of_unsigned);
      }
      return parse_number<std::int64_t>(cell).transform(Value::of_signed);
    case Type::kDecimal:
      if (is_amount(column)) return decode_amount(column, cell, arena);
      return Value::of_decimal(is_unbounded_decimal(column) || !is_finite_decimal(cell)
                                   ? arena.copy(cell)
                                   : with_scale(cell, column.scale, "", arena));
    case Type::kFloat:
      return decode_floating<float>(cell).transform(Value::of_float);
    case Type::kDouble:
      return decode_floating<double>(cell).transform(Value::of_double);
    case Type::kTime:
    case Type::kDateTime:
    case Type::kTimestamp:
      return Value::of_text(decode_time(column, cell, arena));
    case Type::kBinary:
    case Type::kGeometry:
    case Type::kVector:
      return decode_bytes(cell, arena, /*discards=*/false);
    default:
      if (column.fixed) cell = cell.substr(0, cell.find_last_not_of(' ') + 1);
      return Value::of_text(arena.copy(cell));
  }
}

std::optional<Value> take_cell(const Column& column, std::string_view cell, Arena& arena) {
  // A large row may be made of several such cells.
  if (cell.size() < kLargeBytes / 4 || column.fixed) return decode_cell(column, cell, arena);
  if (column.type == Type::kBinary) return decode_bytes(cell, arena, /*discards=*/true);
  if (column.type != Type::kText && column.type != Type::kJson) {
    return decode_cell(column, cell, arena);
  }
  return Value::of_text(move_bytes(cell, arena.allocate(cell.size())));
}

}  // namespace tailrace::postgres
