// Members that hold their default are left out, to keep the stored form small.

#include "kit/types/stored_table.h"

#include <algorithm>
#include <array>

#include "base/json.h"
#include "base/text.h"
#include "kit/types/declarations.h"

namespace tailrace {
namespace {

using Words = std::span<const std::string_view>;
using Attributes = std::map<std::string, std::string>;

// In the order of their enumerations.
constexpr auto kTypes = std::to_array<std::string_view>(
    {"integer", "decimal", "float", "double", "bit", "year", "date", "time", "datetime",
     "timestamp", "text", "binary", "enum", "set", "json", "geometry", "vector"});
constexpr auto kIndexKinds =
    std::to_array<std::string_view>({"primary", "unique", "plain", "fulltext", "spatial"});
constexpr auto kActions = std::to_array<std::string_view>({"none", "cascade", "set null"});
constexpr auto kComparisons =
    std::to_array<std::string_view>({"unstated", "bytes", "equality by bytes", "other"});

constexpr auto kFlags = std::to_array<std::pair<std::string_view, bool Column::*>>({
    {"unsigned", &Column::is_unsigned},
    {"fixed", &Column::fixed},
    {"nullable", &Column::nullable},
    {"auto_increment", &Column::auto_increment},
    {"generated", &Column::generated},
    {"invisible", &Column::invisible},
});

template <typename Enum>
Result<Enum> read_word(Words words, const Json& json) {
  const auto found = std::ranges::find(words, json.string());
  if (found == words.end()) return fail(ErrorKind::kFatal, text("{} is unknown", json.dump()));
  return static_cast<Enum>(found - words.begin());
}

void write_attributes(const Attributes& attributes, Json& owner) {
  Json json;
  for (const auto& [name, value] : attributes) json.set(name, value);
  if (!attributes.empty()) owner.set("attributes", std::move(json));
}

Attributes read_attributes(const Json& owner) {
  const Json& json = owner["attributes"];
  Attributes attributes;
  for (const std::string& name : json.names()) attributes[name] = json[name].string();
  return attributes;
}

Json write_column(const Column& column) {
  Json json;
  json.set("name", column.name).set("type", kTypes[std::to_underlying(column.type)]);
  json.set("native", column.native_type);
  if (column.length != 0) json.set("length", column.length);
  if (column.scale != 0) json.set("scale", column.scale);
  for (const auto& [name, flag] : kFlags) {
    if (column.*flag) json.set(name, true);
  }
  if (!column.charset.empty()) json.set("charset", column.charset);
  if (!column.collation.empty()) json.set("collation", column.collation);
  if (!column.labels.empty()) json.set("labels", Json::of_strings(column.labels));
  if (column.srid) json.set("srid", *column.srid);
  if (column.default_value != OwnedValue()) json.set("default", column.default_value.to_hex());
  if (column.generated_from) json.set("generated_from", Json::of_strings(*column.generated_from));
  if (column.comparison != TextComparison::kUnstated) {
    json.set("comparison", kComparisons[std::to_underlying(column.comparison)]);
  }
  write_attributes(column.attributes, json);
  return json;
}

Result<Column> read_column(const Json& json) {
  Column column;
  column.name = json["name"].string();
  column.type = TRY(read_word<Type>(kTypes, json["type"]));
  column.native_type = json["native"].string();
  column.length = json["length"].integer();
  column.scale = static_cast<std::uint32_t>(json["scale"].integer());
  for (const auto& [name, flag] : kFlags) column.*flag = json[name].boolean();
  column.charset = json["charset"].string();
  column.collation = json["collation"].string();
  column.labels = json["labels"].strings();
  if (!json["srid"].is_null()) column.srid = static_cast<std::uint32_t>(json["srid"].integer());
  if (!json["default"].is_null()) {
    column.default_value = TRY(OwnedValue::from_hex(json["default"].string()));
  }
  if (!json["generated_from"].is_null()) column.generated_from = json["generated_from"].strings();
  if (!json["comparison"].is_null()) {
    column.comparison = TRY(read_word<TextComparison>(kComparisons, json["comparison"]));
  }
  column.attributes = read_attributes(json);
  interpret_declaration(column);
  return column;
}

Json write_index(const Index& index) {
  Json parts = Json::array();
  for (const Index::Part& part : index.parts) {
    Json json;
    json.set("column", part.column);
    if (part.prefix != 0) json.set("prefix", part.prefix);
    if (part.descending) json.set("descending", true);
    parts.push(std::move(json));
  }
  return Json()
      .set("name", index.name)
      .set("kind", kIndexKinds[std::to_underlying(index.kind)])
      .set("parts", std::move(parts));
}

Result<Index> read_index(const Json& json) {
  Index index;
  index.name = json["name"].string();
  index.kind = TRY(read_word<Index::Kind>(kIndexKinds, json["kind"]));
  for (const Json& part : json["parts"].items()) {
    index.parts.push_back({part["column"].string(),
                           static_cast<std::uint32_t>(part["prefix"].integer()),
                           part["descending"].boolean()});
  }
  return index;
}

Json write_foreign_key(const ForeignKey& key) {
  Json json;
  json.set("name", key.name)
      .set("columns", Json::of_strings(key.columns))
      .set("database", key.parent.database)
      .set("table", key.parent.table)
      .set("parent_columns", Json::of_strings(key.parent_columns))
      .set("on_delete", kActions[std::to_underlying(key.on_delete)])
      .set("on_update", kActions[std::to_underlying(key.on_update)]);
  if (key.in_doubt) json.set("in_doubt", true);
  return json;
}

Result<ForeignKey> read_foreign_key(const Json& json) {
  ForeignKey key;
  key.name = json["name"].string();
  key.columns = json["columns"].strings();
  key.parent = {json["database"].string(), json["table"].string()};
  key.parent_columns = json["parent_columns"].strings();
  key.on_delete = TRY(read_word<ForeignKey::Action>(kActions, json["on_delete"]));
  key.on_update = TRY(read_word<ForeignKey::Action>(kActions, json["on_update"]));
  key.in_doubt = json["in_doubt"].boolean();
  return key;
}

Result<TablePtr> read_table(std::string_view stored) {
  const Json json = TRY(Json::parse(stored));
  auto table = std::make_shared<Table>();
  table->name = {json["database"].string(), json["table"].string()};
  table->dialect = json["dialect"].string();
  for (const Json& item : json["columns"].items()) table->columns.push_back(TRY(read_column(item)));
  for (const Json& item : json["indexes"].items()) table->indexes.push_back(TRY(read_index(item)));
  for (const Json& item : json["foreign_keys"].items()) {
    table->foreign_keys.push_back(TRY(read_foreign_key(item)));
  }
  for (const Json& item : json["key"].items()) table->key.push_back(item.integer());
  table->attributes = read_attributes(json);
  if (table->columns.empty() ||
      std::ranges::any_of(table->key, [&](std::size_t i) { return i >= table->columns.size(); })) {
    return fail(ErrorKind::kFatal, "columns are missing");
  }
  return table;
}

}  // namespace

std::string serialize_table(const Table& table) {
  const auto write_all = [](const auto& items, auto write) {
    Json json = Json::array();
    for (const auto& item : items) json.push(write(item));
    return json;
  };
  Json json;
  json.set("database", table.name.database).set("table", table.name.table);
  json.set("dialect", table.dialect);
  json.set("columns", write_all(table.columns, write_column));
  json.set("key", write_all(table.key, [](std::size_t column) { return column; }));
  json.set("indexes", write_all(table.indexes, write_index));
  json.set("foreign_keys", write_all(table.foreign_keys, write_foreign_key));
  write_attributes(table.attributes, json);
  return json.dump();
}

Result<TablePtr> parse_table(std::string_view stored) {
  return within("a table's stored definition is damaged", read_table(stored));
}

}  // namespace tailrace
