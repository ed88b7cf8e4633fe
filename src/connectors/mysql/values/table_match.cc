// How a table map relates to a Table: making one from it, and checking one against it.

#include <algorithm>

#include "base/text.h"
#include "connectors/mysql/values/charset.h"
#include "connectors/mysql/values/table_map.h"
#include "kit/types/declarations.h"
#include "model/columns.h"

namespace tailrace::mysql {
namespace {

using enum FieldType;

Column typed(Type type, std::string native_type, std::uint64_t length = 0,
             std::uint32_t scale = 0) {
  return {.type = type, .native_type = std::move(native_type), .length = length, .scale = scale};
}

Column temporal(Type type, std::string_view word, std::uint32_t scale) {
  return typed(type, scale == 0 ? std::string(word) : text("{}({})", word, scale), 0, scale);
}

Column string_column(const MappedColumn& mapped) {
  const std::optional<Collation> collation = find_collation(mapped.collation);
  const bool binary = collation && collation->charset->encoding == Charset::Encoding::kBinary;
  Column column{.type = binary ? Type::kBinary : Type::kText, .fixed = mapped.type == kString};
  if (collation && !binary) {
    column.charset = collation->charset->name;
    column.collation = collation->name;
  }
  if (mapped.type == kBlob || mapped.type == kCompressedBlob) {
    constexpr std::string_view kSizes[] = {"", "tiny", "", "medium", "long"};
    column.length = (std::uint64_t{1} << (8 * mapped.length)) - 1;
    column.native_type = text("{}{}", kSizes[mapped.length], binary ? "blob" : "text");
  } else {
    // A compressed column has one more byte, for its header.
    const std::uint32_t bytes = mapped.length - (mapped.type == kCompressedVarchar ? 1 : 0);
    column.length = bytes / (collation ? collation->charset->max_bytes : 1);
    column.native_type =
        text("{}{}({})", column.fixed ? "" : "var", binary ? "binary" : "char", column.length);
  }
  return column;
}

Column labelled_column(const MappedColumn& mapped) {
  Column column = mapped.type == kEnum ? typed(Type::kEnum, "enum") : typed(Type::kSet, "set");
  const std::optional<Collation> collation = find_collation(mapped.collation);
  if (collation) {
    column.charset = collation->charset->name;
    column.collation = collation->name;
  }
  for (const std::string& label : mapped.labels) {
    column.labels.push_back(
        to_utf8_lossy(collation ? *collation->charset : *find_charset("utf8mb4"), label));
  }
  return column;
}

Column geometry_column(std::uint32_t kind) {
  constexpr std::string_view kKinds[] = {"geometry",     "point",         "linestring",
                                         "polygon",      "multipoint",    "multilinestring",
                                         "multipolygon", "geomcollection"};
  return typed(Type::kGeometry, std::string(kKinds[kind < std::size(kKinds) ? kind : 0]));
}

// The type, without what all columns have.
Column column_type(const MappedColumn& mapped) {
  switch (mapped.type) {
    case kTiny:
      return typed(Type::kInteger, "tinyint", 1);
    case kShort:
      return typed(Type::kInteger, "smallint", 2);
    case kInt24:
      return typed(Type::kInteger, "mediumint", 3);
    case kLong:
      return typed(Type::kInteger, "int", 4);
    case kLongLong:
      return typed(Type::kInteger, "bigint", 8);
    case kDecimal:
      return typed(Type::kDecimal, text("decimal({},{})", mapped.length, mapped.scale),
                   mapped.length, mapped.scale);
    case kFloat:
      return typed(Type::kFloat, "float");
    case kDouble:
      return typed(Type::kDouble, "double");
    case kBit:
      return typed(Type::kBit, text("bit({})", mapped.length), mapped.length);
    case kYear:
      return typed(Type::kYear, "year");
    case kDate:
    case kNewDate:
      return typed(Type::kDate, "date");
    case kTime:
    case kOldTime:
      return temporal(Type::kTime, "time", mapped.scale);
    case kDateTime:
    case kOldDateTime:
      return temporal(Type::kDateTime, "datetime", mapped.scale);
    case kTimestamp:
    case kOldTimestamp:
      return temporal(Type::kTimestamp, "timestamp", mapped.scale);
    case kEnum:
    case kSet:
      return labelled_column(mapped);
    case kJson:
    case kTypedArray:
      return typed(Type::kJson, "json");
    case kGeometry:
      return geometry_column(mapped.geometry_type);
    case kVector:
      return typed(Type::kVector, text("vector({})", mapped.dimensions), mapped.dimensions);
    default:
      return string_column(mapped);
  }
}

bool is_string(Type type) {
  return type == Type::kText || type == Type::kBinary;
}

const Charset* charset_of(const Column& column) {
  return find_charset(column.type == Type::kBinary ? "binary" : column.charset);
}

bool string_matches(const MappedColumn& mapped, const Column& logged, const Column& column) {
  if (const std::uint32_t size = mariadb_binary_size(column); size > 0) {
    return mapped.type == kString && mapped.length == size;
  }
  const bool is_blob = mapped.type == kBlob || mapped.type == kCompressedBlob;
  // MariaDB's JSON is a LONGTEXT, and its VECTOR a VARBINARY.
  if (column.type == Type::kJson) return is_blob;
  if (column.type == Type::kVector) return !is_blob && mapped.length == 4 * column.length;
  if (!is_string(column.type) || column.fixed != logged.fixed) return false;

  const Charset* charset = charset_of(column);
  const Charset* logged_charset = charset_of(logged);
  if (logged_charset != nullptr && logged_charset != charset) return false;
  if (is_blob != (column.native_type.contains("text") || column.native_type.contains("blob"))) {
    return false;
  }
  if (is_blob) {
    return static_cast<std::uint32_t>(std::bit_width(column.length) + 7) / 8 == mapped.length;
  }
  const bool counts_bytes = logged_charset == nullptr && charset != nullptr;
  return logged.length == column.length * (counts_bytes ? charset->max_bytes : 1);
}

bool labels_match(const MappedColumn& mapped, const Column& logged, const Column& column) {
  if (!logged.labels.empty()) {
    // The catalog prints `?` for some characters that the log has right.
    return std::ranges::equal(logged.labels, column.labels, [](const auto& seen, const auto& own) {
      return seen == own || own.contains('?');
    });
  }
  const std::size_t count = column.labels.size();
  if (mapped.type == kEnum) return mapped.length == (count < 256 ? 1U : 2U);
  return mapped.length == (count > 32 ? 8 : (count + 7) / 8);
}

bool type_matches(const MappedColumn& mapped, const Column& logged, const Column& column,
                  bool mariadb) {
  if (is_string(logged.type)) return string_matches(mapped, logged, column);
  if (logged.type != column.type) {
    // What `table_from_map` makes of an ENUM or a SET with no labels.
    return (mapped.type == kEnum || mapped.type == kSet) && mapped.labels.empty() &&
           column.type == Type::kInteger && column.native_type == logged.native_type;
  }
  switch (mapped.type) {
    case kTiny:
    case kShort:
    case kInt24:
    case kLong:
    case kLongLong:
    case kBit:
    case kDecimal:
      return logged.length == column.length && logged.scale == column.scale;
    case kTime:
    case kDateTime:
    case kTimestamp:
      return logged.scale == column.scale;
    case kOldTime:
    case kOldDateTime:
    case kOldTimestamp:
      // MariaDB 5.3 added fractions to these types, and does not log how many digits they have.
      return column.scale <= (mariadb ? 6U : 0U);
    case kEnum:
    case kSet:
      return labels_match(mapped, logged, column);
    default:
      return true;
  }
}

// Whether the columns that the map has beyond the table's are ones that the server hides.
bool extra_columns_are_hidden(const TableMap& map, const Table& table) {
  std::size_t expressions = 0;
  std::size_t hashes = 0;
  for (const Index& index : table.indexes) {
    expressions += std::ranges::count(index.parts, "", &Index::Part::column);
    if (map.mariadb && index.kind == Index::Kind::kUnique) ++hashes;
  }
  const bool has_primary =
      std::ranges::contains(table.indexes, Index::Kind::kPrimary, &Index::kind);
  bool row_id = !has_primary;
  for (std::size_t i = table.columns.size(); i < map.columns.size(); ++i) {
    const MappedColumn& extra = map.columns[i];
    const auto named = [&](std::string_view start) {
      return extra.name.empty() || extra.name.starts_with(start);
    };
    if (expressions > 0 && named("!hidden!")) {
      --expressions;
    } else if (hashes > 0 && extra.type == kLongLong && named("DB_ROW_HASH_")) {
      --hashes;
    } else if (row_id && extra.type == kLongLong && !extra.nullable && named("_")) {
      row_id = false;
    } else {
      return false;
    }
  }
  return true;
}

}  // namespace

std::uint32_t mariadb_binary_size(const Column& column) {
  if (column.native_type == "inet4") return 4;
  return column.native_type == "inet6" || column.native_type == "uuid" ? 16 : 0;
}

TablePtr table_from_map(const TableMap& map) {
  auto table = std::make_shared<Table>();
  table->name = map.name;
  table->dialect = map.mariadb ? "mariadb" : "mysql";
  for (const MappedColumn& mapped : map.columns) {
    Column column = column_type(mapped);
    column.name = mapped.name.empty() ? text("@{}", table->columns.size() + 1) : mapped.name;
    column.nullable = mapped.nullable;
    column.invisible = mapped.invisible;
    if (is_number(column) && mapped.is_unsigned == true) {
      column.is_unsigned = true;
      column.native_type += " unsigned";
    }
    if ((mapped.type == kEnum || mapped.type == kSet) && mapped.labels.empty()) {
      column.type = Type::kInteger;
      column.length = 8;
      column.is_unsigned = true;
    }
    interpret_declaration(column);
    table->columns.push_back(std::move(column));
  }
  if (!map.key.empty()) {
    table->key = map.key;
    Index& primary = table->indexes.emplace_back("PRIMARY", Index::Kind::kPrimary);
    for (const std::size_t column : map.key) primary.parts.push_back({table->columns[column].name});
  }
  return table;
}

std::optional<std::string> find_mismatch(const TableMap& map, const Table& table) {
  if (map.columns.size() < table.columns.size() || !extra_columns_are_hidden(map, table)) {
    return text("the log has {} columns where {} were expected", map.columns.size(),
                table.columns.size());
  }
  // Not every server's code gives a YEAR a place among the flags for signedness.
  bool signs_are_certain = true;
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    const MappedColumn& mapped = map.columns[i];
    const Column& column = table.columns[i];
    const Column logged = column_type(mapped);
    if (!mapped.name.empty() && !equal_ignoring_case(mapped.name, column.name)) {
      return text("column {} is {} in the log where {} was expected", i + 1, mapped.name,
                  column.name);
    }
    if (mapped.type == kYear) signs_are_certain = false;
    if (signs_are_certain && logged.type == Type::kInteger && column.type == Type::kInteger &&
        mapped.is_unsigned == !column.is_unsigned) {
      return text("column {} is {} in the log where {} was expected", column.name,
                  column.is_unsigned ? "signed" : "unsigned", column.native_type);
    }
    if (!type_matches(mapped, logged, column, map.mariadb)) {
      const auto describe = [](const Column& one) {
        const std::string labels = one.labels.empty() ? "" : text("({})", join(one.labels, ","));
        return text("{}{}{}{}", one.native_type, labels, one.charset.empty() ? "" : " ",
                    one.charset);
      };
      return text("column {} is {} in the log where {} was expected", column.name, describe(logged),
                  describe(column));
    }
  }
  return std::nullopt;
}

}  // namespace tailrace::mysql
