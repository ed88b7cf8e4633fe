#include "kit/messages/read/description.h"

#include <algorithm>

#include "base/bytes.h"
#include "base/json.h"
#include "base/text.h"
#include "kit/messages/read/cell_reader.h"
#include "kit/types/declarations.h"
#include "kit/types/mysql_types.h"
#include "model/columns.h"
#include "model/portable.h"

namespace tailrace::format {
namespace {

using Kind = Spelling::Kind;

constexpr std::uint32_t kWidestDecimal = 65;
constexpr std::uint32_t kLongestInteger = 20;
// PostgreSQL keeps a scale, which may be negative, in 11 bits. Debezium reads them as unsigned.
constexpr std::uint32_t kWidestPostgresScale = 1000;
constexpr std::uint32_t kPostgresScales = 2048;

struct KnownType {
  std::string_view name;
  Type type;
  std::uint64_t length = 0;
  Spelling spelling = {};
};

// By logical name, without its package, or else by Connect's type.
constexpr KnownType kConnectTypes[] = {
    {"int8", Type::kInteger, 1},
    {"int16", Type::kInteger, 2},
    {"int32", Type::kInteger, 4},
    {"int64", Type::kInteger, 8},
    {"boolean", Type::kInteger, 1},
    {"float", Type::kFloat},
    {"double", Type::kDouble},
    {"string", Type::kText},
    {"bytes", Type::kBinary},
    {"Decimal", Type::kDecimal, 0, {Kind::kDecimalBytes}},
    {"VariableScaleDecimal", Type::kDecimal, 0, {Kind::kScaledBytes}},
    {"Bits", Type::kBit, 0, {Kind::kBitBytes}},
    {"Json", Type::kJson},
    {"Year", Type::kYear},
    {"Date", Type::kDate, 0, {Kind::kDays}},
    {"Time", Type::kTime, 0, {Kind::kCount, 3}},
    {"MicroTime", Type::kTime, 0, {Kind::kCount, 6}},
    {"NanoTime", Type::kTime, 0, {Kind::kCount, 9}},
    {"Timestamp", Type::kDateTime, 0, {Kind::kCount, 3}},
    {"MicroTimestamp", Type::kDateTime, 0, {Kind::kCount, 6}},
    {"NanoTimestamp", Type::kDateTime, 0, {Kind::kCount, 9}},
    {"ZonedTimestamp", Type::kTimestamp, 0, {Kind::kZoned, 6}},
    {"Point", Type::kGeometry, 0, {Kind::kPoint}},
    {"Geometry", Type::kGeometry, 0, {Kind::kGeometry}},
};

const KnownType* find_connect_type(std::string_view name) {
  const KnownType* found = std::ranges::find(kConnectTypes, name, &KnownType::name);
  return found == std::end(kConnectTypes) ? nullptr : found;
}

Column new_column(std::string_view name, Type type, std::uint64_t length = 0) {
  return {.name = std::string(name),
          .type = type,
          .length = length,
          .charset = type == Type::kText ? "utf8mb4" : "",
          .default_value = OwnedValue(Value::null())};
}

Column boolean_column(std::string_view name) {
  Column column = new_column(name, Type::kInteger, 1);
  column.native_type = "boolean";
  interpret_declaration(column);
  return column;
}

// Debezium gives 1970 as the default of a column whose default is the current time.
OwnedValue read_default(const DescribedColumn& described, const Json& given) {
  const Type type = described.column.type;
  if (given.is_null() || type == Type::kDateTime || type == Type::kTimestamp) {
    return OwnedValue(Value::null());
  }
  JsonSplitter splitter;
  Arena arena;
  const Result<Fields> list = splitter.parse(Json::array().push(given).dump());
  if (!list) return OwnedValue(Value::null());
  return OwnedValue(CellReader(splitter)
                        .read(described.column, described.spelling, list->front(), arena)
                        .value_or(Value::null()));
}

DescribedColumn from_connect(const Json& field);

DescribedColumn from_connect_array(const std::string& name, const Json& items) {
  DescribedColumn array{new_column(name, Type::kJson), {Kind::kEmbedded}};
  if (items["type"].string() == "array") return array;
  DescribedColumn element = from_connect(items);
  const Type type = element.column.type;
  const bool is_wide_integer = type == Type::kInteger && element.column.length >= 4;
  array.lacks_placeholder = !is_wide_integer && type != Type::kDate && type != Type::kText &&
                            type != Type::kJson && type != Type::kBinary;
  if (type == Type::kDecimal || (type >= Type::kDate && type <= Type::kDateTime)) {
    array.element = std::make_shared<DescribedColumn>(std::move(element));
  }
  return array;
}

DescribedColumn from_connect(const Json& field) {
  const std::string name = field["field"].string();
  const std::string logical = field["name"].string();
  if (field["type"].string() == "array") return from_connect_array(name, field["items"]);
  const KnownType* known = nullptr;
  if (logical.starts_with("io.debezium.") || logical.starts_with("org.apache.kafka.")) {
    known = find_connect_type(std::string_view(logical).substr(logical.rfind('.') + 1));
  }
  const auto parameter = [&](std::string_view key) {
    return parse_number<std::uint32_t>(field["parameters"][key].string());
  };
  const bool has_many_bits =
      known != nullptr && known->type == Type::kBit && parameter("length").value_or(65) > 64;
  if (has_many_bits) known = nullptr;
  if (known == nullptr) known = find_connect_type(field["type"].string());
  if (known == nullptr) return {new_column(name, Type::kJson), {Kind::kEmbedded}};

  DescribedColumn described{new_column(name, known->type, known->length), known->spelling};
  Column& column = described.column;
  if (known->name == "boolean") column = boolean_column(name);
  if (column.type == Type::kBit) column.length = *parameter("length");
  if (described.spelling.kind == Kind::kDecimalBytes) {
    // A negative scale is no number here, and leaves bytes that cannot be taken for the decimal.
    if (!parameter("scale")) return {new_column(name, Type::kBinary), {}};
    described.spelling.digits = *parameter("scale");
    column.length = std::max(parameter("connect.decimal.precision").value_or(kWidestDecimal),
                             described.spelling.digits);
  }
  column.scale = described.spelling.digits;
  if (column.scale > kWidestPostgresScale && column.scale < kPostgresScales) {
    column.length = parameter("connect.decimal.precision").value_or(kWidestDecimal) +
                    kPostgresScales - column.scale;
    column.scale = 0;
  }
  described.lacks_placeholder = has_many_bits || described.spelling.kind == Kind::kScaledBytes;
  column.default_value = read_default(described, field["default"]);
  return described;
}

// The column that Canal's word for a type stands for, before any sizes that follow the word.
Column column_of_word(std::string_view name, std::string_view word) {
  // Canal repeats the table's DDL, which may use a synonym.
  const MysqlType* known = find_mysql_type(word == "integer"   ? "int"
                                           : word == "numeric" ? "decimal"
                                                               : word);
  const Type type = known == nullptr ? Type::kText : known->type;
  if (type == Type::kText || type == Type::kVector) return new_column(name, Type::kText);
  // Canal gives a TIMESTAMP in a zone that it does not name, so that is only a reading of a clock.
  if (type == Type::kTimestamp) return new_column(name, Type::kDateTime);
  return new_column(name, type, known->length);
}

DescribedColumn from_mysql(std::string_view name, std::string_view declared) {
  const std::string word = to_lower(type_word(declared));
  Column column = column_of_word(name, word);
  const std::string_view rest = declared.substr(word.size());
  if (has_labels(column)) {
    column.labels = read_labels(rest);
  } else if (rest.starts_with('(')) {
    const std::vector<std::string_view> sizes = split(rest.substr(1, rest.find(')') - 1), ',');
    const auto size = [&](std::size_t i) {
      return i < sizes.size() ? parse_number<std::uint16_t>(trim(sizes[i])).value_or(0) : 0;
    };
    if (column.type >= Type::kTime && column.type <= Type::kDateTime) {
      column.scale = size(0);
    } else if (column.type == Type::kDecimal) {
      column.scale = size(1);
      column.length = std::max(size(0), size(1));
    } else if (column.type == Type::kBit || word.ends_with("char") || word.ends_with("binary")) {
      column.length = size(0);
    }
  } else if (column.type == Type::kBit) {
    // Some writers give only a type's name, which then stands for all its sizes.
    column.length = 64;
  } else if (column.type == Type::kDecimal || word.ends_with("binary")) {
    column.length = 0;
  }
  const bool lacks_scale = has_time(column) && !rest.starts_with('(');
  column.is_unsigned = column.type == Type::kInteger && to_lower(rest).contains("unsigned");
  const Spelling spelling = spelling_of(column, {.kind = MessageFormat::Kind::kCanal});
  return {std::move(column), spelling, lacks_scale};
}

// Debezium fits its placeholder to the column's type. Arrays and objects here have no spaces.
std::vector<std::string> placeholder_spellings() {
  constexpr std::string_view kUuid = "b68a35a7-17ad-35b3-af2a-ae46edb4545a";  // Made from its MD5.
  std::vector<std::string> spellings;
  for (const std::string& scalar :
       {std::string(kUnavailable), std::string(kUnavailableInBase64), to_hex(kUnavailable)}) {
    spellings.push_back(scalar);
    spellings.push_back(text(R"(["{}"])", scalar));
  }
  std::vector<std::string> bytes;
  for (const char byte : kUnavailable) bytes.push_back(std::to_string(byte));
  spellings.push_back(text("[{}]", join(bytes, ",")));
  spellings.push_back(text(R"(["{}"])", kUuid));
  spellings.push_back(text(R"({{"{0}":"{0}"}})", kUnavailable));  // An hstore.
  spellings.push_back(text(R"({{"wkb":"{}","srid":null}})", kUnavailableInBase64));
  return spellings;
}

bool is_whole_number(const Field& field) {
  return field.raw.find_first_of(".eE") == std::string_view::npos;
}

}  // namespace

Result<std::vector<DescribedColumn>> read_description(MessageFormat::Kind format,
                                                      std::string_view description) {
  const Json json = TRY(Json::parse(description));
  std::vector<DescribedColumn> columns;
  if (format == MessageFormat::Kind::kCanal) {
    for (const std::string& name : json.names()) {
      columns.push_back(from_mysql(name, json[name].string()));
    }
  } else {
    for (const Json& part : json["fields"].items()) {
      if (part["field"].string() != "after") continue;
      for (const Json& field : part["fields"].items()) columns.push_back(from_connect(field));
    }
  }
  if (columns.empty()) return fail(ErrorKind::kFatal, "it describes no column");
  return columns;
}

Result<std::vector<DescribedColumn>> read_key_description(std::string_view description) {
  const Json json = TRY(Json::parse(description));
  std::vector<DescribedColumn> columns;
  for (const Json& field : json["fields"].items()) columns.push_back(from_connect(field));
  return columns;
}

std::uint32_t fraction_digits(const Field& field) {
  const std::string_view moment = field.string();
  const std::size_t point = moment.find('.');
  if (point == std::string_view::npos || moment.find_last_not_of('0') == point) return 0;
  return moment.find_last_not_of('0') - point <= 6 ? 6 : 9;
}

bool is_placeholder(const Field& field) {
  constexpr std::size_t kLongest = 256;
  if (field.text.size() < kUnavailable.size() || field.text.size() > kLongest) return false;
  static const std::vector<std::string> spellings = placeholder_spellings();
  if (!field.text.starts_with('[') && !field.text.starts_with('{')) {
    return std::ranges::contains(spellings, field.text);
  }
  std::string compact(field.text);
  std::erase_if(compact, [](char c) { return c == ' ' || c == '\n'; });
  return std::ranges::contains(spellings, compact);
}

Column column_for(const Field& field) {
  if (field.kind == Field::Kind::kBoolean) return boolean_column(field.name);
  if (field.kind == Field::Kind::kString) return new_column(field.name, Type::kText);
  if (field.kind != Field::Kind::kNumber) return new_column(field.name, Type::kJson);
  if (parse_number<std::int64_t>(field.raw)) return new_column(field.name, Type::kInteger, 8);
  const bool is_short = is_whole_number(field) && field.raw.size() <= kLongestInteger;
  return new_column(field.name, Type::kDecimal, is_short ? kLongestInteger : 0);
}

bool has_room(const Column& column, const Field& field) {
  if (field.kind != Field::Kind::kNumber) return true;
  if (column.type == Type::kInteger) {
    return column.length == 8 && !column.is_unsigned && parse_number<std::int64_t>(field.raw);
  }
  return column.type != Type::kDecimal || is_unbounded_decimal(column) ||
         (is_whole_number(field) && field.raw.size() <= column.length - column.scale);
}

}  // namespace tailrace::format
