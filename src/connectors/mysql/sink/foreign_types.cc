#include "connectors/mysql/sink/foreign_types.h"

#include <algorithm>

#include "base/text.h"
#include "model/columns.h"
#include "model/portable.h"

namespace tailrace::mysql::sink {
namespace {

// In characters of four bytes: InnoDB's longest key, and a little less than MySQL's longest row.
constexpr std::uint64_t kLongestKey = 768;
constexpr std::uint64_t kLongestRow = 15'000;
// What a value that is no string takes of a key, at most.
constexpr std::uint64_t kScalar = 8;
constexpr std::uint64_t kLongestTime = 40;

bool is_string(const Column& column) {
  return column.type == Type::kText || column.type == Type::kJson || column.type == Type::kBinary ||
         needs_text(column);
}

// The most characters or bytes in a value. Any longer than a key counts as one more than that.
std::uint64_t longest(const Column& column) {
  if (!is_string(column)) return kScalar;
  const bool is_number = column.type == Type::kDecimal;
  if (needs_text(column) && !is_number) return kLongestTime;
  if (column.length == 0) return kLongestKey + 1;
  return std::min(column.length + (is_number ? 3 : 0), kLongestKey + 1);
}

// The key's long strings share what the short ones leave. A strict session refuses longer values.
std::uint64_t share_of_key(const Table& table) {
  std::vector<std::uint64_t> lengths;
  lengths.reserve(table.key.size());
  for (const std::size_t column : table.key) lengths.push_back(longest(table.columns[column]));
  std::ranges::sort(lengths);
  std::uint64_t room = kLongestKey;
  for (std::size_t i = 0; i < lengths.size(); ++i) {
    const std::uint64_t share = room / (lengths.size() - i);
    if (lengths[i] > share) return share;
    room -= lengths[i];
  }
  return kLongestKey;
}

// The length of a VARCHAR or VARBINARY; nothing for a value that is stored outside the row.
std::optional<std::uint64_t> inline_length(const Table& table, const Column& column) {
  const auto is_column = [&](std::size_t i) { return table.columns[i].name == column.name; };
  if (std::ranges::any_of(table.key, is_column)) {
    return std::min(longest(column), share_of_key(table));
  }
  std::uint64_t row = 0;
  for (const Column& earlier : table.columns) {
    if (longest(earlier) <= kLongestKey) row += longest(earlier);
    if (earlier.name == column.name) break;
  }
  if (longest(column) > kLongestKey || row > kLongestRow) return std::nullopt;
  return longest(column);
}

}  // namespace

bool needs_text(const Column& column) {
  if (column.type == Type::kDecimal) {
    return is_unbounded_decimal(column) || column.length > 65 || column.scale > 30;
  }
  const bool has_time = column.type == Type::kTime || column.type == Type::kDateTime ||
                        column.type == Type::kTimestamp;
  return has_time && column.scale > 6;
}

std::optional<std::string> foreign_type(const Table& table, const Column& column) {
  if (is_boolean(column)) return "tinyint(1)";
  if (is_string(column)) {
    const bool binary = column.type == Type::kBinary;
    const auto length = inline_length(table, column);
    if (!length) return binary ? "longblob" : "longtext";
    return text("{}({})", binary ? "varbinary" : "varchar", *length);
  }
  // TIMESTAMP holds only the years 1970 to 2038.
  if (column.type == Type::kTimestamp) return text("datetime({})", column.scale);
  return std::nullopt;
}

bool is_short_enough(const Table& table, const Index& index) {
  std::uint64_t length = 0;
  for (const Index::Part& part : index.parts) {
    const auto place = table.find_column(part.column);
    if (!place) return false;
    const Column& column = table.columns[*place];
    length += is_string(column) ? inline_length(table, column).value_or(kLongestKey + 1) : kScalar;
  }
  return length <= kLongestKey;
}

}  // namespace tailrace::mysql::sink
