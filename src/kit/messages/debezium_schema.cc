#include "kit/messages/debezium_schema.h"

#include "base/text.h"
#include "kit/messages/canal_column.h"
#include "kit/messages/topic_name.h"
#include "kit/types/mysql_types.h"
#include "model/columns.h"

namespace tailrace::format {
namespace {

using Kind = Spelling::Kind;

// Members of a struct, from words such as `name:string`, with `?` after an optional one's type.
std::string fields_of(std::string_view words) {
  std::vector<std::string> fields;
  for (const std::string_view word : split(words, ' ')) {
    const std::vector<std::string_view> parts = split(word, ':');
    const bool optional = parts[1].ends_with('?');
    fields.push_back(text(R"({{"type":"{}","optional":{},"field":"{}"}})",
                          parts[1].substr(0, parts[1].size() - (optional ? 1 : 0)), optional,
                          parts[0]));
  }
  return join(fields, ",");
}

std::string as_field(std::string schema, std::string_view field) {
  return schema.insert(schema.size() - 1, text(R"(,"field":"{}")", field));
}

// A `version` of 0 is left out.
std::string struct_of(std::string_view fields, bool optional, std::string_view name,
                      int version = 1) {
  return text(R"({{"type":"struct","fields":[{}],"optional":{},"name":"{}"{}}})", fields, optional,
              name, version == 0 ? "" : text(R"(,"version":{})", version));
}

std::string array_field(std::string_view items, bool optional, std::string_view field) {
  return as_field(text(R"({{"type":"array","items":{},"optional":{}}})", items, optional), field);
}

std::string source_field(std::string_view connector) {
  constexpr std::string_view kSnapshot =
      R"({"type":"string","optional":true,"name":"io.debezium.data.Enum","version":1,)"
      R"("parameters":{"allowed":"true,first,first_in_data_collection,last_in_data_collection,)"
      R"(last,false,incremental"},"default":"false","field":"snapshot"})";
  const std::string_view place =
      connector == "postgresql"
          ? "schema:string table:string txId:int64? lsn:int64? xmin:int64?"
          : "table:string? server_id:int64 gtid:string? file:string pos:int64 row:int32 "
            "thread:int64? query:string?";
  const std::string fields = text(
      "{},{},{}", fields_of("version:string connector:string name:string ts_ms:int64"), kSnapshot,
      fields_of(text("db:string sequence:string? ts_us:int64? ts_ns:int64? {}", place)));
  return as_field(struct_of(fields, false, text("io.debezium.connector.{}.Source", connector)),
                  "source");
}

// As the table's topic is named.
std::string schema_name(const MessageFormat& format, const TableName& name, std::string_view end) {
  return topic_name(text("{}.{}.{}", format.prefix, name.display(), end));
}

std::string allowed_labels(const Column& column) {
  std::string list;
  for (const std::string& label : column.labels) {
    if (&label != column.labels.data()) list += ',';
    for (const char c : label) list.append(c == ',' ? "\\" : "") += c;
  }
  return list;
}

class FieldMaker {
 public:
  explicit FieldMaker(const Column& column) : column_(column) {}

  [[nodiscard]] Json plain(std::string_view type) const {
    return Json().set("type", type).set("optional", column_.nullable);
  }

  [[nodiscard]] Json named(std::string_view type, std::string_view name) const {
    return plain(type).set("name", text("io.debezium.{}", name)).set("version", 1);
  }

  [[nodiscard]] Json structure(std::string_view words, std::string_view name,
                               std::string_view doc) const {
    const std::string schema =
        struct_of(fields_of(words), column_.nullable, text("io.debezium.{}", name));
    return Json::parse(schema).value_or(Json()).set("doc", doc);
  }

  [[nodiscard]] Json decimal(std::uint32_t scale) const {
    Json parameters = Json().set("scale", std::to_string(scale));
    if (column_.type == Type::kDecimal) {
      parameters.set("connect.decimal.precision", std::to_string(column_.length));
    }
    return plain("bytes")
        .set("name", "org.apache.kafka.connect.data.Decimal")
        .set("version", 1)
        .set("parameters", std::move(parameters));
  }

  [[nodiscard]] Json count(std::uint32_t digits) const {
    const std::string_view unit = digits == 3 ? "" : digits == 6 ? "Micro" : "Nano";
    return named("int64",
                 text("time.{}{}", unit, column_.type == Type::kTime ? "Time" : "Timestamp"));
  }

  [[nodiscard]] Json by_type() const {
    switch (column_.type) {
      case Type::kInteger: {
        const std::uint64_t bits = column_.length * 8 + (column_.is_unsigned ? 1 : 0);
        return plain(bits <= 16 ? "int16" : bits <= 32 ? "int32" : "int64");
      }
      case Type::kFloat:
        return plain("float");
      case Type::kDouble:
        return plain("double");
      case Type::kYear:
        return named("int32", "time.Year");
      case Type::kBinary:
        return plain("bytes");
      case Type::kJson:
        return named("string", "data.Json");
      case Type::kEnum:
      case Type::kSet:
        return named("string", column_.type == Type::kEnum ? "data.Enum" : "data.EnumSet")
            .set("parameters", Json().set("allowed", allowed_labels(column_)));
      default:
        return plain("string");
    }
  }

 private:
  const Column& column_;
};

// A code of java.sql.Types, where Debezium's choice is not Canal's.
int jdbc_type(const Column& column) {
  constexpr int kChar = 1;
  constexpr int kInteger = 4;
  constexpr int kSmallint = 5;
  constexpr int kFloat = 6;
  constexpr int kVarchar = 12;
  constexpr int kBinary = -2;
  constexpr int kVarbinary = -3;
  constexpr int kOther = 1111;
  constexpr int kZonedTimestamp = 2014;
  switch (column.type) {
    case Type::kInteger:
      return column.length == 1 ? kSmallint : canal_sql_type(column);
    case Type::kFloat:
      return kFloat;
    case Type::kYear:
      return kInteger;
    case Type::kTimestamp:
      return kZonedTimestamp;
    case Type::kText:
      return column.fixed ? kChar : kVarchar;
    case Type::kBinary:
      if (column.native_type.ends_with("blob")) return canal_sql_type(column);
      return column.fixed ? kBinary : kVarbinary;
    case Type::kEnum:
    case Type::kSet:
      return kChar;
    case Type::kJson:
    case Type::kGeometry:
    case Type::kVector:
      return kOther;
    default:
      return canal_sql_type(column);
  }
}

Json describe(const Column& column, std::size_t position) {
  std::string name = to_upper(column.native_type);
  const std::size_t open = name.find('(');
  Json length;
  Json scale;
  if (const std::size_t close = name.find(')'); open < close && close != std::string::npos) {
    const std::string inside = name.substr(open + 1, close - open - 1);
    const std::vector<std::string_view> sizes = split(inside, ',');
    length = parse_number<std::int64_t>(sizes.front()).value_or(0);
    if (sizes.size() > 1) scale = parse_number<std::int64_t>(sizes[1]).value_or(0);
    name.erase(open, close + 1 - open);
  }
  Json labels;
  for (const std::string& label : column.labels) labels.push(text("'{}'", label));
  return Json()
      .set("name", column.name)
      .set("jdbcType", jdbc_type(column))
      .set("nativeType", Json())
      .set("typeName", name)
      .set("typeExpression", name)
      .set("charsetName", column.charset.empty() ? Json() : Json(column.charset))
      .set("length", std::move(length))
      .set("scale", std::move(scale))
      .set("position", position)
      .set("optional", column.nullable)
      .set("autoIncremented", column.auto_increment)
      .set("generated", column.auto_increment || column.generated)
      .set("comment", Json())
      .set("defaultValueExpression", Json())
      .set("enumValues", std::move(labels));
}

Json describe(const Table& table) {
  Json key = Json::of_strings(key_names(table));
  Json columns = Json::array();
  for (const Column& column : table.columns) {
    columns.push(describe(column, columns.size() + 1));
  }
  return Json()
      .set("defaultCharsetName", Json())
      .set("primaryKeyColumnNames", std::move(key))
      .set("columns", std::move(columns))
      .set("comment", Json());
}

}  // namespace

Json debezium_field(const Column& column, Spelling spelling) {
  const FieldMaker make(column);
  switch (spelling.kind) {
    case Kind::kBoolean:
      return make.plain("boolean");
    case Kind::kWidened:
      return make.plain("double");
    case Kind::kDecimalBytes:
      return make.decimal(spelling.digits);
    case Kind::kScaledBytes:
      return make.structure("scale:int32 value:bytes", "data.VariableScaleDecimal",
                            "Variable scaled decimal");
    case Kind::kDigits:
      return make.plain("string");
    case Kind::kBitBytes:
      return make.named("bytes", "data.Bits")
          .set("parameters", Json().set("length", std::to_string(column.length)));
    case Kind::kDays:
      return make.named("int32", "time.Date");
    case Kind::kCount:
      return make.count(spelling.digits);
    case Kind::kZoned:
      return make.named("string", "time.ZonedTimestamp");
    case Kind::kPoint:
      return make.structure("x:double y:double wkb:bytes? srid:int32?", "data.geometry.Point",
                            "Geometry (POINT)");
    case Kind::kGeometry:
      return make.structure("wkb:bytes srid:int32?", "data.geometry.Geometry", "Geometry");
    case Kind::kFloats:
      return make.named("array", "data.FloatVector")
          .set("items", Json().set("type", "float").set("optional", false));
    default:
      return make.by_type();
  }
}

std::string_view debezium_connector(const Table& table) {
  if (table.dialect == "postgres") return "postgresql";
  return speaks_mysql(table) || table.dialect == "oracle" ? std::string_view(table.dialect)
                                                          : "tailrace";
}

std::string key_schema(const MessageFormat& format, const TableName& name,
                       std::string_view fields) {
  return struct_of(fields, false, schema_name(format, name, "Key"), 0);
}

std::string envelope_schema(const MessageFormat& format, const Table& table,
                            std::string_view fields) {
  const std::string row = struct_of(fields, true, schema_name(format, table.name, "Value"), 0);
  const std::string transaction = struct_of(
      fields_of("id:string total_order:int64 data_collection_order:int64"), true, "event.block");
  return struct_of(
      text("{},{},{},{},{}", as_field(row, "before"), as_field(row, "after"),
           source_field(debezium_connector(table)), as_field(transaction, "transaction"),
           fields_of("op:string ts_ms:int64? ts_us:int64? ts_ns:int64?")),
      false, schema_name(format, table.name, "Envelope"), 2);
}

std::string schema_change_schema(std::string_view connector) {
  constexpr std::string_view kText = R"({"type":"string","optional":false})";
  const std::string column = struct_of(
      text("{},{}",
           fields_of("name:string jdbcType:int32 nativeType:int32? typeName:string "
                     "typeExpression:string? charsetName:string? length:int32? scale:int32? "
                     "position:int32 optional:boolean? autoIncremented:boolean? generated:boolean? "
                     "comment:string? defaultValueExpression:string?"),
           array_field(kText, true, "enumValues")),
      false, "io.debezium.connector.schema.Column");
  const std::string table =
      struct_of(text("{},{},{},{}", fields_of("defaultCharsetName:string?"),
                     array_field(kText, true, "primaryKeyColumnNames"),
                     array_field(column, false, "columns"), fields_of("comment:string?")),
                true, "io.debezium.connector.schema.Table");
  const std::string change =
      struct_of(text("{},{}", fields_of("type:string id:string"), as_field(table, "table")), false,
                "io.debezium.connector.schema.Change");
  return struct_of(
      text("{},{},{}", source_field(connector),
           fields_of("ts_ms:int64 databaseName:string? schemaName:string? ddl:string?"),
           array_field(change, false, "tableChanges")),
      false, text("io.debezium.connector.{}.SchemaChangeValue", connector));
}

std::string schema_change_key_schema(std::string_view connector) {
  return struct_of(fields_of("databaseName:string"), false,
                   text("io.debezium.connector.{}.SchemaChangeKey", connector));
}

std::string transaction_schema() {
  const std::string collection =
      struct_of(fields_of("data_collection:string event_count:int64"), true, "event.collection");
  return struct_of(
      text("{},{},{}", fields_of("status:string id:string event_count:int64?"),
           array_field(collection, true, "data_collections"), fields_of("ts_ms:int64")),
      false, "io.debezium.connector.common.TransactionMetadataValue");
}

std::string transaction_key_schema() {
  return struct_of(fields_of("id:string"), false,
                   "io.debezium.connector.common.TransactionMetadataKey");
}

Json table_changes(std::span<const TableChange> steps) {
  Json changes = Json::array();
  for (const TableChange& step : steps) {
    if (step.kind == TableChange::Kind::kTruncate) continue;
    const TableName& name = (step.after ? step.after : step.before)->name;
    changes.push(Json()
                     .set("type", !step.before ? "CREATE"
                                  : step.after ? "ALTER"
                                               : "DROP")
                     .set("id", text(R"("{}"."{}")", name.database, name.table))
                     .set("table", step.after ? describe(*step.after) : Json()));
  }
  return changes;
}

std::string with_schema(const MessageFormat& format, std::string_view schema,
                        std::string_view payload) {
  return format.schemas ? text(R"({{"schema":{},"payload":{}}})", schema, payload)
                        : std::string(payload);
}

}  // namespace tailrace::format
