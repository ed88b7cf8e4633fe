#include "connectors/mysql/source/column_lookup.h"

#include <algorithm>

#include "base/text.h"
#include "connectors/mysql/ddl/catalog.h"
#include "connectors/mysql/ddl/constants.h"
#include "connectors/mysql/values/sql_text.h"

namespace tailrace::mysql {
namespace {

// An expression for `value` that compares as `column` does. It is NULL if the column's character
// set lacks one of the characters, where CONVERT alone would give a question mark.
std::string comparand(const Column& column, const Value& value) {
  std::string literal;
  if (value.kind() == Value::Kind::kText) {
    append_string_literal(literal, value.bytes());
  } else {
    append_literal(literal, column, value);
  }
  if (ddl::has_notation(column)) return text("CAST({} AS {})", literal, column.native_type);
  if (value.kind() == Value::Kind::kText && column.charset != "utf8mb4") {
    literal = text(
        "(SELECT CONVERT(v USING {0}) FROM (SELECT {1} AS v) AS given WHERE "
        "CAST(CONVERT(CONVERT(v USING {0}) USING utf8mb4) AS BINARY) = CAST(v AS BINARY))",
        quote_identifier(column.charset), literal);
  }
  return text("{} COLLATE {}", literal, quote_identifier(column.collation));
}

}  // namespace

Result<Table> complete_definition(Connection& connection, const Table& table) {
  Table completed = table;
  if (std::ranges::none_of(table.columns, &Column::generated)) return completed;
  const auto found = read_tables(connection, std::span(&table.name, 1));
  if (!found && found.error().kind == ErrorKind::kTransient) return std::unexpected(found.error());
  if (!found || found->empty()) return completed;
  const Table& now = *found->front();
  for (Column& column : completed.columns) {
    const auto same = now.find_column(column.name);
    if (column.generated && !column.generated_from && same) {
      column.generated_from = now.columns[*same].generated_from;
    }
  }
  return completed;
}

Result<std::optional<int>> compare_text(Connection& connection, const Column& column,
                                        const Value& left, const Value& right, bool like) {
  const std::string first = comparand(column, left);
  const std::string second = comparand(column, right);
  // STRCMP would compare a UUID or an address as its text.
  const auto answer = connection.query_value(
      like                        ? text("SELECT {} NOT LIKE {}", first, second)
      : ddl::has_notation(column) ? text("SELECT ({0} > {1}) - ({0} < {1})", first, second)
                                  : text("SELECT STRCMP({}, {})", first, second));
  // Any other message may quote the values, which a mask may hide.
  if (!answer && answer.error().kind == ErrorKind::kTransient) {
    return std::unexpected(answer.error());
  }
  return answer ? parse_number<int>(answer->value_or("")) : std::nullopt;
}

}  // namespace tailrace::mysql
