#include "kit/types/declarations.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.h"
#include "kit/types/mysql_collations.h"
#include "kit/types/mysql_types.h"

namespace tailrace {
namespace {

// The first words of the types that take any text. No word here or in `logical_type_of` means one
// thing in one engine and another in the next, so none needs its table's dialect.
constexpr auto kStringTypes = std::to_array<std::string_view>(
    {"char", "varchar", "tinytext", "text", "mediumtext", "longtext",  // MySQL
     "character", "bpchar", "name",                                    // PostgreSQL
     "nchar", "varchar2", "nvarchar2", "clob", "nclob", "long"});      // Oracle

LogicalType logical_type_of(const Column& column) {
  const std::string_view declared = column.native_type;
  if (column.type == Type::kInteger && declared == "boolean") return LogicalType::kBoolean;
  if (column.type != Type::kText || declared.empty()) return LogicalType::kPlain;
  if (declared.ends_with("[]")) return LogicalType::kArray;
  const std::string_view word = type_word(declared);
  if (word == "uuid") return LogicalType::kUuid;
  if (word == "interval") return LogicalType::kInterval;
  const bool is_string = std::ranges::contains(kStringTypes, word) || word.ends_with(".citext");
  return is_string ? LogicalType::kPlain : LogicalType::kOther;
}

}  // namespace

void interpret_declaration(Column& column) {
  column.logical_type = logical_type_of(column);
  // Only MySQL's words are ever in a source's `collation`. PostgreSQL's are in an attribute.
  column.ignored = column.collation.empty() ? IgnoredDifferences()
                                            : ignored_by_mysql_collation(column.collation);
}

Column fixed_ascii_column(std::string name, std::uint64_t characters) {
  Column column{.name = std::move(name),
                .native_type = text("char({})", characters),
                .length = characters,
                .fixed = true,
                .charset = "ascii",
                .collation = "ascii_bin"};
  interpret_declaration(column);
  return column;
}

Column unicode_column(std::string name, std::uint64_t most_characters) {
  Column column{.name = std::move(name),
                .native_type = text("varchar({})", most_characters),
                .length = most_characters,
                .charset = "utf8mb4",
                .collation = "utf8mb4_bin"};
  interpret_declaration(column);
  return column;
}

std::string comparison_name(const Column& column) {
  const std::string& declared = column.native_type;
  if (declared == "uuid" || declared == "inet4" || declared == "inet6") return declared;
  if (!column.collation.empty()) return column.collation;
  if (column.comparison == TextComparison::kUnstated) return "";
  const bool is_varchar =
      declared.starts_with("character varying") && column.logical_type != LogicalType::kArray;
  // PostgreSQL names a collation here, where no sink mistakes it for one of its own.
  const auto collation = column.attributes.find("collation");
  return text("{} {}", is_varchar ? "text" : declared,
              collation == column.attributes.end() ? "" : collation->second);
}

bool rounds_to_float(const Table& table, const Column& column, NumberLiteral literal) {
  if (table.dialect == "postgres") return literal.is_in_list || literal.is_quoted;
  // MySQL's FLOAT(M,D) is compared only to its own digits.
  return column.native_type.contains(',') && !literal.is_in_list;
}

}  // namespace tailrace
