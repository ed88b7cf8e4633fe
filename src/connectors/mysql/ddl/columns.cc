#include "connectors/mysql/ddl/columns.h"

#include <algorithm>
#include <array>

#include "base/characters.h"
#include "base/text.h"
#include "connectors/mysql/ddl/catalog.h"
#include "connectors/mysql/ddl/constants.h"
#include "kit/types/declarations.h"
#include "kit/types/mysql_types.h"

namespace tailrace::mysql::ddl {
namespace {

constexpr std::uint64_t kLongestVarchar = 65535;

constexpr std::string_view kGeometries =
    "geometry point linestring polygon multipoint multilinestring multipolygon geometrycollection";

void add_sign(const ColumnSpec& spec, Column& column) {
  column.is_unsigned = spec.is_unsigned;
  if (spec.is_unsigned) column.native_type += " unsigned";
  if (spec.zerofill) column.native_type += " zerofill";
}

bool build_number(const ColumnSpec& spec, Column& column) {
  const auto* integer = std::ranges::find(kMysqlIntegers, spec.type, &MysqlInteger::word);
  if (integer != kMysqlIntegers.end()) {
    column.type = Type::kInteger;
    column.length = integer->bytes;
    // A display width means something only with ZEROFILL, and in the conventional boolean.
    if (spec.zerofill || (spec.type == "tinyint" && spec.length == 1 && !spec.is_unsigned)) {
      const std::uint64_t width = spec.length.value_or(0);
      column.native_type += text("({})", width != 0 ? width : integer->digits);
    }
  } else if (spec.type == "decimal") {
    column.type = Type::kDecimal;
    column.length = spec.length.value_or(0) != 0 ? *spec.length : 10;
    column.native_type += text("({},{})", column.length, column.scale);
  } else if (spec.type == "float" || spec.type == "double") {
    const bool wide = spec.type == "double" || (!spec.scale && spec.length > 24);
    column.type = wide ? Type::kDouble : Type::kFloat;
    column.native_type = wide ? "double" : "float";
    if (spec.scale) column.native_type += text("({},{})", *spec.length, *spec.scale);
  } else {
    return false;
  }
  add_sign(spec, column);
  return true;
}

bool build_temporal(const ColumnSpec& spec, Column& column) {
  if (spec.type == "date" || (spec.type == "year" && spec.length != 2)) {
    column.type = spec.type == "date" ? Type::kDate : Type::kYear;
    return true;
  }
  if (!is_one_of(spec.type, "time datetime timestamp") || spec.length > 6) return false;
  column.type = spec.type == "time"       ? Type::kTime
                : spec.type == "datetime" ? Type::kDateTime
                                          : Type::kTimestamp;
  column.scale = static_cast<std::uint32_t>(spec.length.value_or(0));
  if (column.scale > 0) column.native_type += text("({})", column.scale);
  return true;
}

bool build_other(const ColumnSpec& spec, Column& column) {
  if (spec.type == "bit" || spec.type == "vector") {
    column.type = spec.type == "bit" ? Type::kBit : Type::kVector;
    column.length = std::max<std::uint64_t>(spec.length.value_or(spec.type == "bit" ? 1 : 2048), 1);
    column.native_type += text("({})", column.length);
  } else if (spec.type == "json") {
    column.type = Type::kJson;
  } else if (is_one_of(spec.type, kGeometries)) {
    column.type = Type::kGeometry;
    column.srid = spec.srid;
  } else if (has_notation(column)) {
    column.type = Type::kText;
    column.length = spec.type == "inet4" ? 15 : spec.type == "uuid" ? 36 : 45;
    column.charset = "ascii";
    column.collation = "ascii_bin";
  } else {
    return false;
  }
  return true;
}

void set_collation(Column& column, const Collation& collation) {
  column.charset = collation.charset->name;
  column.collation = collation.name;
}

// The smallest TEXT or BLOB that holds so many bytes.
void make_blob(Column& column, std::uint64_t bytes) {
  const MysqlBlobSize& size = mysql_blob_size_for(bytes);
  column.length = size.bytes;
  column.native_type = text("{}{}", size.prefix, column.type == Type::kText ? "text" : "blob");
}

bool is_blob(const Column& column) {
  return column.native_type.ends_with("text") || column.native_type.ends_with("blob");
}

// Of a TEXT or BLOB type with that name.
std::optional<std::uint64_t> blob_bytes(std::string_view type) {
  if (!type.ends_with("text") && !type.ends_with("blob")) return std::nullopt;
  const auto* size =
      std::ranges::find(kMysqlBlobSizes, type.substr(0, type.size() - 4), &MysqlBlobSize::prefix);
  return size == kMysqlBlobSizes.end() ? std::nullopt : std::optional(size->bytes);
}

void build_string(const ColumnSpec& spec, const Collation& collation, Column& column) {
  const bool binary = collation.charset->encoding == Charset::Encoding::kBinary;
  column.type = binary ? Type::kBinary : Type::kText;
  if (!binary) set_collation(column, collation);
  const std::uint64_t length = std::min(spec.length.value_or(1), kMysqlBlobSizes.back().bytes);
  const std::uint64_t bytes = length * collation.charset->max_bytes;
  if (const auto whole = blob_bytes(spec.type)) {
    make_blob(column, spec.length.value_or(0) != 0 ? bytes : *whole);
  } else if (bytes > kLongestVarchar) {
    make_blob(column, bytes);
  } else {
    column.fixed = !spec.type.starts_with("var");
    column.length = length;
    column.native_type =
        text("{}{}({})", column.fixed ? "" : "var", binary ? "binary" : "char", length);
  }
}

Status build_labels(const ColumnSpec& spec, const Collation& collation, const Session& session,
                    Column& column) {
  column.type = spec.type == "enum" ? Type::kEnum : Type::kSet;
  set_collation(column, collation);
  // Every character of these can be printed.
  const bool printable = is_one_of(column.charset, "utf8mb3 latin1 ucs2");
  std::set<std::size_t> doubtful;
  for (const Literal& literal : spec.labels) {
    auto label = stored_text(literal, *collation.charset, session);
    if (!label) return cannot_follow(text("a label of column {} is not valid text", spec.name));
    if (column.charset != "binary") label->erase(label->find_last_not_of(' ') + 1);
    if (session.printed && !printable && label->contains('?')) {
      doubtful.insert(column.labels.size());
      // Labels that only look alike must stay apart.
      while (std::ranges::contains(column.labels, *label)) *label += text("{}", doubtful.size());
    }
    column.labels.push_back(std::move(*label));
  }
  if (column.labels.empty()) return cannot_follow(text("column {} has no labels", spec.name));
  set_doubtful_labels(column, doubtful);
  return {};
}

Result<Collation> column_collation(const ColumnSpec& spec, std::string_view table_collation,
                                   const Session& session) {
  CharsetClause clause = spec.charset;
  if (spec.type.ends_with("binary") || spec.type.ends_with("blob")) clause = {"binary", ""};
  Collation collation = TRY(resolve_collation(clause, table_collation, session));
  if (spec.binary_collation && collation.name != "binary") {
    if (!clause.collation.empty() && !collation.name.ends_with("_bin")) {
      return cannot_follow(text("column {} has both BINARY and a collation", spec.name));
    }
    if (clause.collation.empty()) collation.name = text("{}_bin", collation.charset->name);
  }
  return collation;
}

// Whether converting any text of `from` that the server accepts gives the same `Value`.
bool converts_exactly(const Charset& from, const Charset& to, bool strict) {
  if (&from == &to) return true;
  const bool holds_all = is_one_of(to.name, "utf8mb4 utf16 utf16le utf32");
  if (from.name == "latin1") return holds_all || to.name == "utf8mb3";
  if (from.name == "utf8mb3") return to.name == "utf8mb4";
  // These have codes with no character, which fail a strict conversion, but no two for one.
  return strict && holds_all &&
         is_one_of(from.name,
                   "ascii gbk gb2312 euckr latin2 latin5 latin7 cp1250 cp1251 cp1256 "
                   "cp1257 cp850 cp852 cp866 koi8r koi8u greek hebrew");
}

bool keeps_text(const Column& before, const Column& after, bool strict, const Session& session) {
  const Charset* from = find_charset(before.charset);
  const Charset* to = find_charset(after.charset);
  if (from == nullptr || to == nullptr || !converts_exactly(*from, *to, strict)) return false;
  if (after.fixed && !before.fixed) return false;
  if (before.fixed && !after.fixed && session.has(Mode::kPadCharToFullLength)) return false;
  const std::uint64_t characters = before.length / (is_blob(before) ? from->min_bytes : 1);
  if (!is_blob(after)) return after.length >= characters;
  const bool same_bytes = from == to || from->name == "utf8mb3";
  if (is_blob(before) && same_bytes) return after.length >= before.length;
  return after.length >= std::min(characters * to->max_bytes, kMysqlBlobSizes.back().bytes);
}

// Values are carried over by their text, so they survive if each label is still there.
bool keeps_labels(const Column& before, const Column& after, bool strict) {
  const Charset* from = find_charset(before.charset);
  const Charset* to = find_charset(after.charset);
  if (from == nullptr || to == nullptr) return false;
  if (before.labels == after.labels && before.collation == after.collation) return true;
  if (!converts_exactly(*from, *to, true)) return false;
  // The empty label changes how the error value is spelt.
  if (std::ranges::contains(before.labels, "") != std::ranges::contains(after.labels, "")) {
    return false;
  }
  // Outside strict mode a column may have labels that its collation takes for the same.
  std::set<std::string> distinct;
  for (const std::string& label : after.labels) {
    if (!strict && (!is_ascii(label) || !distinct.insert(to_lower(label)).second)) return false;
  }
  const std::set<std::size_t> unused = doubtful_labels(before);
  auto next = after.labels.begin();
  for (std::size_t i = 0; i < before.labels.size(); ++i) {
    if (unused.contains(i)) continue;
    // A SET's text lists its members in order.
    if (before.type == Type::kEnum) next = after.labels.begin();
    next = std::find(next, after.labels.end(), before.labels[i]);
    if (next == after.labels.end()) return false;
  }
  return true;
}

bool keeps_type(const Column& before, const Column& after, bool strict, const Session& session) {
  const bool same = before.native_type == after.native_type;
  const bool sign_fits = before.is_unsigned || !after.is_unsigned;
  switch (after.type) {
    case Type::kInteger:
      return before.is_unsigned == after.is_unsigned && after.length >= before.length;
    case Type::kDecimal:
      return sign_fits && before.scale == after.scale && after.length >= before.length;
    case Type::kFloat:
    case Type::kDouble:
      return same || (sign_fits && !after.native_type.contains(','));
    case Type::kBit:
    case Type::kVector:
      return after.length >= before.length;
    case Type::kText:
      if (has_notation(before) || has_notation(after)) return same;
      return keeps_text(before, after, strict, session);
    case Type::kBinary:
      return same || (!after.fixed && after.length >= before.length);
    case Type::kEnum:
    case Type::kSet:
      return keeps_labels(before, after, strict);
    case Type::kGeometry:
      return same || after.native_type == "geometry";
    default:
      return same;
  }
}

}  // namespace

std::unexpected<Error> cannot_follow(std::string reason) {
  return fail(ErrorKind::kConfig, std::move(reason));
}

Result<Collation> resolve_collation(const CharsetClause& clause, std::string_view inherited,
                                    const Session& session) {
  const bool named = !clause.collation.empty() && clause.collation != "default";
  if (named) {
    if (auto collation = find_collation(clause.collation)) return *std::move(collation);
  }
  const bool inherits = clause.charset.empty() || clause.charset == "default";
  std::optional<Collation> outer = find_collation(inherited);
  if (inherits && !outer) return cannot_follow("its default character set is not known");
  if (inherits && clause.collation.empty()) return *std::move(outer);
  const Charset* charset = inherits ? outer->charset : find_charset(clause.charset);
  if (charset == nullptr) {
    return cannot_follow(text("the character set {} is not supported", clause.charset));
  }
  if (!named) return Collation{session.default_collation(*charset), charset};
  // MariaDB's newer collations may be named without their character set.
  if (!clause.collation.starts_with("uca1400")) {
    return cannot_follow(text("the collation {} is not supported", clause.collation));
  }
  return Collation{text("{}_{}", charset->name, clause.collation), charset};
}

Result<Column> build_column(const ColumnSpec& spec, std::string_view table_collation,
                            const Session& session) {
  constexpr std::uint64_t kLargestScale = 38;
  if (spec.scale > kLargestScale) return cannot_follow(text("column {} is malformed", spec.name));
  Column column{.name = spec.name,
                .native_type = spec.type,
                .scale = static_cast<std::uint32_t>(spec.scale.value_or(0)),
                .auto_increment = spec.auto_increment,
                .generated = !spec.generated.empty(),
                .invisible = spec.invisible};
  if (spec.type == "enum" || spec.type == "set") {
    TRY(build_labels(spec, TRY(column_collation(spec, table_collation, session)), session, column));
  } else if (is_one_of(spec.type, "char varchar binary varbinary") || blob_bytes(spec.type)) {
    build_string(spec, TRY(column_collation(spec, table_collation, session)), column);
  } else if (!build_number(spec, column) && !build_temporal(spec, column) &&
             !build_other(spec, column)) {
    return cannot_follow(text("the type {}{} of column {} is not supported", spec.type,
                              spec.length ? text("({})", *spec.length) : "", spec.name));
  }
  const bool old_timestamp = column.type == Type::kTimestamp && !column.generated &&
                             !session.context.explicit_defaults_for_timestamp;
  column.nullable = spec.nullable.value_or(!old_timestamp);
  if (column.auto_increment && session.dialect.mariadb) column.nullable = false;
  if (column.generated) column.attributes[kGeneratedAttribute] = spec.generated;
  interpret_declaration(column);
  return column;
}

void set_default(Column& column, const Literal* literal, const Session& session) {
  column.attributes.erase(kUnknownDefaultAttribute);
  column.default_value = {};
  if (column.generated || column.auto_increment) return;
  // Outside strict mode, MySQL accepts an empty default for these and ignores it.
  const bool ignored =
      literal != nullptr && literal->kind != Literal::Kind::kExpression &&
      !session.dialect.mariadb &&
      (is_blob(column) || column.type == Type::kJson || column.type == Type::kGeometry);
  if (literal == nullptr || ignored || literal->kind == Literal::Kind::kNull) {
    if (column.nullable) column.default_value = OwnedValue(Value::null());
    return;
  }
  if (literal->kind != Literal::Kind::kNow) {
    column.default_value = stored_value(*literal, column, session);
  }
  if (column.default_value == OwnedValue() || !survives_alter(column.default_value.get(), column)) {
    column.default_value = {};
    column.attributes[kUnknownDefaultAttribute] = "";
  }
}

Status convert_column(Column& column, const Collation& collation) {
  const Charset* from = find_charset(column.charset);
  const Charset& to = *collation.charset;
  if (from == nullptr || from->encoding == Charset::Encoding::kBinary || has_notation(column))
    return {};
  // The server keeps the bytes of labels, and reads them in the new character set. Not even ASCII
  // is the same in all: sjis has a backslash of two bytes, and swe7 has letters for brackets.
  const auto reads_alike = [&](const std::string& label) {
    return is_ascii(label) && to_utf8(*from, label) == label && to_utf8(to, label) == label;
  };
  const bool same_labels =
      from == &to || (from->name == "utf8mb3" && to.name == "utf8mb4") ||
      (from->min_bytes == 1 && to.min_bytes == 1 &&
       std::ranges::all_of(column.labels, reads_alike) && doubtful_labels(column).empty());
  if (!column.labels.empty() && !same_labels) {
    return cannot_follow(text("the labels of column {} are converted", column.name));
  }
  if (column.type == Type::kText) {
    const std::uint64_t characters = column.length / (is_blob(column) ? from->max_bytes : 1);
    const std::uint64_t bytes = characters * to.max_bytes;
    if (is_blob(column) || bytes > kLongestVarchar) make_blob(column, bytes);
    const Value value = column.default_value.get();
    const bool plain =
        value.has_bytes() && is_ascii(value.bytes()) && !value.bytes().contains('\\');
    if (value.has_bytes() && !plain && !converts_exactly(*from, to, true)) {
      column.default_value = {};
      column.attributes[kUnknownDefaultAttribute] = "";
    }
  }
  set_collation(column, collation);
  interpret_declaration(column);
  return {};
}

bool keeps_values(const Column& before, const Column& after, bool strict, const Session& session) {
  // A NULL becomes the current time in a TIMESTAMP, even in strict mode.
  const bool loses_nulls = before.nullable && !after.nullable &&
                           (!strict || after.type == Type::kTimestamp || after.auto_increment);
  return before.type == after.type && !loses_nulls &&
         (before.auto_increment || !after.auto_increment) &&
         keeps_type(before, after, strict, session);
}

std::set<std::size_t> doubtful_labels(const Column& column) {
  std::set<std::size_t> labels;
  const auto found = column.attributes.find(kDoubtfulLabelsAttribute);
  if (found == column.attributes.end()) return labels;
  for (const std::string_view place : split(found->second, ',')) {
    const auto label = parse_number<std::size_t>(place);
    if (label && *label < column.labels.size()) labels.insert(*label);
  }
  return labels;
}

void set_doubtful_labels(Column& column, const std::set<std::size_t>& labels) {
  column.attributes.erase(kDoubtfulLabelsAttribute);
  for (const std::size_t label : labels) {
    std::string& places = column.attributes[kDoubtfulLabelsAttribute];
    places += text("{}{}", places.empty() ? "" : ",", label);
  }
}

}  // namespace tailrace::mysql::ddl
