#include "connectors/mysql/sink/expressions.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "connectors/mysql/values/sql_text.h"
#include "model/columns.h"

namespace tailrace::mysql::sink {
namespace {

// A longer value is not worth sending twice for the sake of an index.
constexpr std::size_t kLongestIndexed = 3072;

const Column& target_of(const sql::Layout& layout, std::size_t column) {
  return layout.places[column].definition;
}

// Labels are ordered as text, since the target's may be numbered unlike the source's.
void append_order_term(std::string& out, const sql::Layout& layout, std::size_t column) {
  const Column& target = target_of(layout, column);
  if (has_labels(target)) {
    out += text("CAST(CONVERT({} USING utf8mb4) AS BINARY)", quote_identifier(target.name));
  } else {
    append_identifier(out, target.name);
  }
}

// It compares as the target's index does, and so under the target's collation.
void append_prefix_equality(std::string& out, const sql::Layout& layout, std::size_t column,
                            std::size_t prefix, const Value& value) {
  out += text("LEFT({},{})=LEFT(", quote_identifier(target_of(layout, column).name), prefix);
  append_value(out, layout, column, value);
  out += text(",{})", prefix);
}

}  // namespace

bool is_error_value(const Column& column, const Value& value) {
  if (column.type != Type::kEnum) return false;
  if (value.kind() == Value::Kind::kUnsigned) return true;
  return value.has_bytes() && value.bytes().empty() && !std::ranges::contains(column.labels, "");
}

bool is_respelt_json(const Value& before, const Value& after) {
  if (!before.has_bytes() || !after.has_bytes() || before == after) return false;
  const auto take_number = [](std::string_view& rest) {
    const std::string_view number = rest.substr(0, rest.find_first_not_of("0123456789.eE+-"));
    rest.remove_prefix(number.size());
    return number;
  };
  std::string_view left = before.bytes();
  std::string_view right = after.bytes();
  while (true) {
    const std::string_view one = take_number(left);
    const std::string_view other = take_number(right);
    if (one != other) {
      const auto number = parse_number<double>(one);
      if (!number || number != parse_number<double>(other)) return false;
    }
    if (left.empty() || right.empty()) return left == right;
    if (left.front() != right.front()) return false;
    left.remove_prefix(1);
    right.remove_prefix(1);
  }
}

void append_value(std::string& out, const sql::Layout& layout, std::size_t column,
                  const Value& value) {
  const Column& source = layout.table->columns[column];
  const bool same_type = source.type == target_of(layout, column).type;
  if (is_error_value(source, value)) {
    out += same_type ? "0" : "''";
  } else if (value.kind() == Value::Kind::kText && (!same_type || value.bytes().empty())) {
    append_string_literal(out, value.bytes());
  } else if (value.kind() == Value::Kind::kDecimal &&
             target_of(layout, column).type == Type::kText) {
    append_string_literal(out, value.bytes());
  } else if (value.kind() == Value::Kind::kFloat && !same_type) {
    append_key_literal(out, source, value);
  } else {
    append_literal(out, source, value);
  }
}

void append_comparand(std::string& out, const sql::Layout& layout, std::size_t column,
                      const Value& value) {
  const Column& source = layout.table->columns[column];
  if (!value.is_null() && target_of(layout, column).type != Type::kText &&
      (source.type == Type::kFloat || source.type == Type::kTime)) {
    append_key_literal(out, source, value);
  } else {
    append_value(out, layout, column, value);
  }
}

void append_equality(std::string& out, const sql::Layout& layout, std::size_t column,
                     const Value& value) {
  append_identifier(out, target_of(layout, column).name);
  out += index_bypass(target_of(layout, column), value);
  // The error value reads as the empty text too, and no index can look it up.
  const bool by_number = target_of(layout, column).type == Type::kEnum &&
                         (!value.has_bytes() || value.bytes().empty()) && !value.is_null();
  if (by_number && is_error_value(layout.table->columns[column], value)) {
    out += "+0=0";
    return;
  }
  if (by_number) out += text("+0>0 AND {}", quote_identifier(target_of(layout, column).name));
  out += '=';
  append_comparand(out, layout, column, value);
}

void append_key_match(std::string& out, const sql::Layout& layout, const Value* row) {
  for (const std::size_t column : layout.table->key) {
    if (column != layout.table->key.front()) out += " AND ";
    append_equality(out, layout, column, row[column]);
  }
}

void append_exact_match(std::string& out, const sql::Layout& layout, const Dialect& dialect,
                        std::size_t column, const Value& value, std::string_view expression) {
  const Column& target = target_of(layout, column);
  const std::string name = quote_identifier(target.name);
  const bool is_long = value.has_bytes() && value.bytes().size() > kLongestIndexed;
  if (value.is_null()) {
    out += name + " IS NULL";
  } else if (target.type == Type::kJson) {
    // Documents that are equal as JSON may differ, as 1 and 1.0 do.
    out += text("CAST(CAST({} AS CHAR) AS BINARY)=CAST(CAST(CAST({} AS JSON) AS CHAR) AS BINARY)",
                name, expression);
  } else if (target.type == Type::kText) {
    if (!is_long) out += text("{}={} AND ", name, expression);
    // Naming utf8mb3 draws a warning, and its bytes are those of utf8mb4.
    out += text("CAST({} AS BINARY)=CAST(CONVERT({} USING {}) AS BINARY)", name, expression,
                quote_identifier(target.charset == "utf8mb3" ? "utf8mb4" : target.charset));
  } else if (target.type == Type::kGeometry || target.type == Type::kVector) {
    out += text("CAST({} AS BINARY)={}", name, expression);
  } else if (target.type == Type::kBinary) {
    out += text("{}={}", name, expression);
  } else {
    append_equality(out, layout, column, value);
  }
  if (dialect.server().mariadb) return;  // It stores -0 as 0.
  if (value.kind() == Value::Kind::kFloat || value.kind() == Value::Kind::kDouble) {
    const double number =
        value.kind() == Value::Kind::kFloat ? value.as_float() : value.as_double();
    // The two zeros are equal, and this is one of the few functions that tells them apart.
    if (number == 0) out += text(" AND ATAN2({},-1){}0", name, std::signbit(number) ? '<' : '>');
  }
}

void append_predicates(std::string& out, const sql::Layout& layout, const Dialect& dialect,
                       std::span<const Value* const> predicates,
                       std::span<const std::size_t> prefixes) {
  const Table& table = *layout.table;
  // Each column, and how to read it if its collation in the target is not the source's.
  std::vector<std::pair<std::size_t, std::string>> terms;
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    if (predicates.front()[i].is_absent()) continue;
    std::string& recollated = terms.emplace_back(i, "").second;
    if (!is_recollated(layout, dialect, i)) continue;
    const Column& target = target_of(layout, i);
    const std::string collation = dialect.nearest_collation(table.columns[i]);
    recollated = text("CONVERT({} USING {}) COLLATE {}=", quote_identifier(target.name),
                      charset_of(collation), collation);
  }
  out += terms.empty() ? "(TRUE" : "(";
  for (std::size_t i = 0; i < predicates.size() && !terms.empty(); ++i) {
    if (i > 0) out += " OR ";
    for (const auto& [column, recollated] : terms) {
      if (column != terms.front().first) out += " AND ";
      if (!prefixes.empty() && prefixes[column] > 0) {
        append_prefix_equality(out, layout, column, prefixes[column], predicates[i][column]);
      } else if (recollated.empty()) {
        append_equality(out, layout, column, predicates[i][column]);
      } else {
        out += recollated;
        append_value(out, layout, column, predicates[i][column]);
      }
    }
  }
  out += ')';
}

bool is_recollated(const sql::Layout& layout, const Dialect& dialect, std::size_t column) {
  const Column& source = layout.table->columns[column];
  const Column& target = target_of(layout, column);
  return source.type == Type::kText && target.type == Type::kText &&
         dialect.nearest_collation(source) != target.collation;
}

void append_key_bound(std::string& out, const sql::Layout& layout, std::span<const Value> key,
                      bool follows) {
  const std::vector<std::size_t>& columns = layout.table->key;
  out += '(';
  for (std::size_t last = 0; last < key.size(); ++last) {
    if (last > 0) out += " OR ";
    for (std::size_t i = 0; i <= last; ++i) {
      append_order_term(out, layout, columns[i]);
      out += index_bypass(target_of(layout, columns[i]), key[i]);
      out += i < last ? "=" : follows ? ">" : i + 1 < key.size() ? "<" : "<=";
      if (has_labels(target_of(layout, columns[i]))) {
        append_string_literal(out, key[i].has_bytes() ? key[i].bytes() : "");
      } else {
        append_comparand(out, layout, columns[i], key[i]);
      }
      if (i != last) out += " AND ";
    }
  }
  out += ')';
}

void append_key_order(std::string& out, const sql::Layout& layout) {
  for (const std::size_t column : layout.table->key) {
    if (column != layout.table->key.front()) out += ',';
    append_order_term(out, layout, column);
  }
}

}  // namespace tailrace::mysql::sink
