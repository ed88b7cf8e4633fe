#include "connectors/mysql/sink/dialect.h"

#include <algorithm>
#include <array>

#include "base/bytes.h"
#include "base/text.h"
#include "connectors/mysql/sink/foreign_types.h"
#include "connectors/mysql/sink/labels.h"
#include "connectors/mysql/values/charset.h"
#include "connectors/mysql/values/sql_text.h"
#include "kit/types/mysql_types.h"
#include "model/columns.h"

namespace tailrace::mysql::sink {
namespace {

using Fit = sql::Dialect::Fit;

constexpr std::string_view kCommonTypes =
    " tinyint smallint mediumint int bigint decimal float double bit year date time datetime "
    "timestamp char varchar tinytext text mediumtext longtext binary varbinary tinyblob blob "
    "mediumblob longblob geometry point linestring polygon multipoint multilinestring multipolygon "
    "geometrycollection ";

// Whether `length` counts characters or bytes of a type that is stored in the row.
bool is_inline(const Column& column) {
  return column.fixed || column.native_type.starts_with("var");
}

// Whether an index needs a prefix of it, and a default must be an expression.
bool is_large(std::string_view type) {
  const std::string_view word = type_word(type);
  return word.ends_with("text") || word.ends_with("blob") || word == "json" || word == "vector";
}

std::string sized_type(std::uint64_t bytes, std::string_view family) {
  return text("{}{}", bytes == 0 ? "long" : mysql_blob_size_for(bytes).prefix, family);
}

// For a type that the target has no word for.
std::string natural_type(const Column& column) {
  constexpr std::uint64_t kLongestInline = 4096;
  const bool is_short = column.length > 0 && column.length <= kLongestInline;
  switch (column.type) {
    case Type::kInteger:
      return text("{}{}", mysql_integer_for(column.length).word,
                  column.is_unsigned ? " unsigned" : "");
    case Type::kDecimal:
      return text("decimal({},{})", column.length, column.scale);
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
      return text("time({})", column.scale);
    case Type::kDateTime:
      return text("datetime({})", column.scale);
    case Type::kTimestamp:
      return text("timestamp({})", column.scale);
    case Type::kText:
      return is_short ? text("varchar({})", column.length) : sized_type(column.length * 4, "text");
    case Type::kBinary:
      return is_short ? text("varbinary({})", column.length) : sized_type(column.length, "blob");
    case Type::kGeometry:
      return column.native_type == "geomcollection" ? "geometrycollection" : "geometry";
    case Type::kVector:
      return "blob";
    default:
      return "longtext";
  }
}

std::string list_labels(const Column& column) {
  std::string type = column.type == Type::kEnum ? "enum(" : "set(";
  for (const std::string& label : column.labels) {
    if (type.back() != '(') type += ',';
    append_string_literal(type, label);
  }
  return type + ')';
}

std::string normal_name(const std::string& name) {
  return name == "utf8" || name.starts_with("utf8_") ? "utf8mb3" + name.substr(4) : name;
}

bool pads(std::string_view collation) {
  return !collation.empty() && !collation.contains("_0900_") && !collation.contains("_nopad");
}

Fit fit_integer(const Column& source, const Column& target) {
  const bool is_unsigned = source.is_unsigned || source.type != Type::kInteger;
  const std::uint64_t bits = source.type == Type::kInteger ? source.length * 8 - !is_unsigned
                             : source.type == Type::kBit   ? source.length
                                                           : 12;
  const bool sign_fits = is_unsigned || !target.is_unsigned;
  if (target.type == Type::kInteger) {
    return sql::all_or_checked(sign_fits && target.length * 8 - !target.is_unsigned >= bits);
  }
  if (target.type == Type::kDecimal) {
    return sql::all_or_checked(sign_fits && target.length - target.scale > bits * 30103 / 100000);
  }
  if (target.type != source.type) return Fit::kLossy;
  return sql::all_or_checked(target.type == Type::kYear || target.length >= bits);
}

// The most characters that a value can have.
std::uint64_t most_characters(const Column& column) {
  if (column.type == Type::kJson) return UINT32_MAX;
  if (!has_labels(column)) return column.length;
  std::uint64_t most = 0;
  for (const std::string& label : column.labels) {
    most = column.type == Type::kSet ? most + label.size() + 1
                                     : std::max<std::uint64_t>(most, label.size());
  }
  return most;
}

Fit fit_text(const Column& source, const Column& target) {
  // CHAR drops trailing spaces.
  if (target.type != Type::kText || (target.fixed && !source.fixed && !has_labels(source))) {
    return Fit::kLossy;
  }
  const bool same_set = normal_name(source.charset) == normal_name(target.charset);
  if (!same_set && target.charset != "utf8mb4" && source.charset != "ascii") return Fit::kChecked;
  // Another engine's text may be longer than any that an index takes. Such a value is refused.
  const bool is_foreign = source.collation.empty() && !has_labels(source);
  if (is_foreign && (source.length == 0 || is_inline(target))) return Fit::kAll;
  std::uint64_t needed = most_characters(source);
  if (!is_inline(target) && (is_inline(source) || !same_set)) {
    const Charset* charset = find_charset(target.charset);
    needed *= charset == nullptr ? 4 : charset->max_bytes;
  }
  return sql::all_or_checked(target.length >= std::min<std::uint64_t>(needed, UINT32_MAX));
}

Fit fit_bytes(const Column& source, const Column& target) {
  if (target.type == Type::kBinary) {
    // BINARY pads with zeros.
    if (target.fixed && (!source.fixed || target.length != source.length)) return Fit::kLossy;
    const std::uint64_t needed = source.type == Type::kBinary   ? source.length
                                 : source.type == Type::kVector ? source.length * 4
                                                                : UINT32_MAX;
    return sql::all_or_checked(target.length >= needed);
  }
  if (target.type != source.type) return Fit::kLossy;
  if (source.type == Type::kVector) return sql::all_or_checked(target.length >= source.length);
  const auto shape = [](const Column& column) {
    return column.native_type == "geomcollection" ? "geometrycollection" : column.native_type;
  };
  return sql::all_or_checked((shape(target) == "geometry" || shape(target) == shape(source)) &&
                             (!target.srid || target.srid == source.srid));
}

}  // namespace

std::string charset_of(std::string_view collation) {
  return std::string(collation.substr(0, collation.find('_')));
}

std::optional<std::string> Dialect::own_name(const std::string& collation) const {
  if (collations_.contains(collation)) return collation;
  if (collation.starts_with("utf8mb3_")) return own_name("utf8" + collation.substr(7));
  return std::nullopt;
}

// It tells all different strings apart, even by trailing spaces.
std::string Dialect::finest_collation(const std::string& charset) const {
  for (const std::string& name : {charset + "_nopad_bin", std::string("utf8mb4_nopad_bin"),
                                  std::string("utf8mb4_0900_bin")}) {
    if (auto known = own_name(name)) return *known;
  }
  return "utf8mb4_bin";
}

std::string Dialect::nearest_collation(const Column& column) const {
  const std::string& name = column.collation;
  if (auto known = own_name(name)) return *known;
  std::vector<std::string> candidates;
  if (const std::size_t at = name.find("_nopad"); at != std::string::npos) {
    candidates.push_back(std::string(name).erase(at, 6));
  }
  if (name.contains("_ci") || name.contains("_cs")) {
    const std::string_view strength = name.contains("_cs")    ? "as_cs"
                                      : name.contains("_as_") ? "as_ci"
                                                              : "ai_ci";
    if (pads(name) && strength == "ai_ci") candidates.emplace_back("utf8mb4_unicode_520_ci");
    candidates.push_back(text("utf8mb4_0900_{}", strength));
    candidates.push_back(text("utf8mb4_uca1400_nopad_{}", strength));
    if (strength != "as_cs") candidates.emplace_back("utf8mb4_unicode_520_nopad_ci");
  }
  for (const std::string& candidate : candidates) {
    if (auto known = own_name(candidate)) return *known;
  }
  return finest_collation(column.charset);
}

// A collation that is merely similar might take two unique values, or two labels, for equal.
std::string Dialect::choose_collation(const Table& table, const Column& column) const {
  if (auto known = own_name(column.collation)) return *known;
  const auto makes_unique = [&](const Index& index) {
    return index.is_unique() &&
           std::ranges::contains(index.parts, column.name, &Index::Part::column);
  };
  return has_labels(column) || std::ranges::any_of(table.indexes, makes_unique)
             ? finest_collation(column.charset)
             : nearest_collation(column);
}

bool Dialect::has_native_type(const Table& table, const Column& column) const {
  const std::string& type = column.native_type;
  if (!speaks_mysql(table) || type.empty() ||
      type.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789(), ") != std::string::npos) {
    return false;
  }
  const std::string_view word = type_word(type);
  if (word == "vector") return !server_.mariadb && server_.version >= 90000;
  if (word == "inet4" || word == "inet6" || word == "uuid") {
    return server_.mariadb && server_.version >= 101000;
  }
  return kCommonTypes.contains(text(" {} ", word)) && !type.contains("compressed");
}

std::string Dialect::define_type(const Table& table, const Column& column) const {
  const auto foreign = speaks_mysql(table) ? std::nullopt : foreign_type(table, column);
  if (column.type == Type::kJson && !server_.mariadb && !foreign) return "json";
  std::string type = foreign                          ? *foreign
                     : has_labels(column)             ? list_labels(column)
                     : has_native_type(table, column) ? column.native_type
                                                      : natural_type(column);
  const std::string_view word = type_word(type);
  if (!has_labels(column) && !word.ends_with("char") && !word.ends_with("text")) return type;
  const std::string collation = choose_collation(table, column);
  const std::string charset = charset_of(collation);
  if (column.type == Type::kText && word.ends_with("text") &&
      normal_name(charset) != normal_name(column.charset)) {
    type = sized_type(column.length * 4, "text");
  }
  return text("{} CHARACTER SET {} COLLATE {}", type, charset, collation);
}

std::string Dialect::define_default(const Column& column, std::string_view type,
                                    const Value& value) const {
  if (value.is_absent() || value.is_null()) return "";
  std::string literal;
  if ((has_labels(column) || server_.mariadb) && value.kind() == Value::Kind::kText) {
    append_string_literal(literal, value.bytes());
  } else if (value.has_bytes() && type.contains("char(") && column.type != Type::kText) {
    append_string_literal(literal, value.bytes());
  } else if (is_large(type) && value.has_bytes() && !server_.mariadb) {
    // The server keeps an expression as text, and only hexadecimal always survives that.
    literal = value.bytes().empty() ? "''" : text("X'{}'", to_hex(value.bytes()));
    if (value.kind() == Value::Kind::kText) literal = text("CONVERT({} USING utf8mb4)", literal);
  } else {
    append_literal(literal, column, value);
  }
  const bool is_expression = !server_.mariadb && (is_large(type) || column.type == Type::kGeometry);
  return is_expression ? text(" DEFAULT ({})", literal) : " DEFAULT " + literal;
}

std::string Dialect::define_column(const Table& table, std::size_t index, const Value* fill) const {
  const Column& column = table.columns[index];
  const std::string type = define_type(table, column);
  std::string definition = type + (column.nullable ? " NULL" : " NOT NULL");
  if (column.srid && !server_.mariadb) definition += text(" SRID {}", *column.srid);

  const auto leads = [&](const Index& candidate) {
    return define_index(table, candidate) && candidate.parts.front().column == column.name;
  };
  std::string filler;
  if (fill == nullptr && column.auto_increment && std::ranges::any_of(table.indexes, leads)) {
    filler = " AUTO_INCREMENT";
  } else {
    filler = define_default(column, type, fill == nullptr ? column.default_value.get() : *fill);
  }
  definition += filler;
  const bool may_hide =
      !std::ranges::all_of(table.columns, &Column::invisible) &&
      (server_.mariadb ? column.nullable || !filler.empty() : server_.version >= 80023);
  if (column.invisible && may_hide) definition += " INVISIBLE";
  return definition;
}

std::optional<std::string> Dialect::define_index(const Table& table, const Index& index) const {
  const bool is_ordered =
      index.kind != Index::Kind::kFullText && index.kind != Index::Kind::kSpatial;
  std::vector<std::string> parts;
  for (const Index::Part& part : index.parts) {
    const auto column = table.find_column(part.column);
    if (!column) return std::nullopt;
    // Only MariaDB can index the whole of a large value.
    if (is_ordered && part.prefix == 0 && !(server_.mariadb && index.is_unique()) &&
        is_large(define_type(table, table.columns[*column]))) {
      return std::nullopt;
    }
    parts.push_back(quote_identifier(part.column));
    if (is_ordered && part.prefix != 0) parts.back() += text("({})", part.prefix);
    if (is_ordered && part.descending) parts.back() += " DESC";
  }
  if (parts.empty() || (!speaks_mysql(table) && !is_short_enough(table, index)))
    return std::nullopt;
  if (index.kind == Index::Kind::kPrimary) return text("PRIMARY KEY ({})", join(parts, ", "));
  const std::string_view kind = index.kind == Index::Kind::kUnique     ? "UNIQUE "
                                : index.kind == Index::Kind::kFullText ? "FULLTEXT "
                                : index.kind == Index::Kind::kSpatial  ? "SPATIAL "
                                                                       : "";
  return text("{}KEY {} ({})", kind, quote_identifier(index.name), join(parts, ", "));
}

std::string Dialect::create_table(const Table& table) const {
  std::vector<std::string> parts;
  parts.reserve(table.columns.size());
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    parts.push_back(quote_identifier(table.columns[i].name) + " " + define_column(table, i));
  }
  for (const Index& index : table.indexes) {
    if (auto definition = define_index(table, index)) parts.push_back(std::move(*definition));
  }
  return text("CREATE TABLE IF NOT EXISTS {} ({}) ENGINE=InnoDB", quote_table(table.name),
              join(parts, ", "));
}

Fit Dialect::fit(const Column& source, const Column& target) const {
  if (needs_text(source)) return sql::all_or_lossy(target.type == Type::kText);
  if (!has_labels(source) && source.native_type == target.native_type && !target.srid &&
      (source.type == target.type || target.type != Type::kJson) &&
      (target.charset.empty() || source.charset == target.charset)) {
    return Fit::kAll;
  }
  switch (source.type) {
    case Type::kInteger:
    case Type::kBit:
    case Type::kYear:
      return fit_integer(source, target);
    case Type::kDecimal:
      if (target.type != Type::kDecimal || target.scale < source.scale) return Fit::kLossy;
      return sql::all_or_checked(target.length - target.scale >= source.length - source.scale &&
                                 (source.is_unsigned || !target.is_unsigned));
    case Type::kFloat:
    case Type::kDouble:
      if (target.native_type.contains('(')) return Fit::kLossy;  // It rounds.
      if (target.type != Type::kDouble && target.type != source.type) return Fit::kLossy;
      return sql::all_or_checked(source.is_unsigned || !target.is_unsigned);
    case Type::kDate:
    case Type::kTimestamp:
    case Type::kDateTime:
      return sql::all_or_lossy((target.type == source.type || target.type == Type::kDateTime) &&
                               target.scale >= source.scale);
    case Type::kTime:
      return sql::all_or_lossy(target.type == Type::kTime && target.scale >= source.scale);
    case Type::kEnum:
    case Type::kSet:
      return target.type == source.type ? fit_labels(source, target) : fit_text(source, target);
    case Type::kText:
    case Type::kJson:
      // MySQL's JSON would print another engine's numbers in its own way.
      if (target.type == Type::kJson)
        return sql::all_or_lossy(source.type == Type::kJson && source.native_type != "jsonb");
      return fit_text(source, target);
    default:
      return fit_bytes(source, target);
  }
}

bool Dialect::keeps_apart(const Column& source, const Column& target) const {
  const std::string& collation = target.collation;
  if (target.type != Type::kText || needs_text(source) ||
      normal_name(collation) == normal_name(source.collation)) {
    return true;
  }
  return collation.ends_with("_bin") &&
         (!pads(collation) || pads(source.collation) || source.fixed || has_labels(source));
}

std::string Dialect::how_to_add(const Table& table, std::size_t column) const {
  return text("ALTER TABLE {} ADD COLUMN {} {};", quote_table(table.name),
              quote_identifier(table.columns[column].name), define_column(table, column));
}

std::string Dialect::how_to_retype(const Table& table, std::size_t column) const {
  return text("ALTER TABLE {} MODIFY COLUMN {} {};", quote_table(table.name),
              quote_identifier(table.columns[column].name), define_column(table, column));
}

std::string Dialect::how_to_add_key(const Table& table) const {
  std::string changes;
  std::vector<std::string> names;
  for (const std::size_t column : table.key) {
    names.push_back(quote_identifier(table.columns[column].name));
    if (table.columns[column].type != Type::kText) continue;
    changes += text("MODIFY COLUMN {} {}, ", names.back(), define_column(table, column));
  }
  return text("ALTER TABLE {} {}ADD UNIQUE KEY ({});", quote_table(table.name), changes,
              join(names, ", "));
}

}  // namespace tailrace::mysql::sink
