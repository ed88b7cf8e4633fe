#include "connectors/mysql/sink/target_catalog.h"

#include <algorithm>

#include "base/text.h"
#include "connectors/mysql/values/sql_text.h"
#include "kit/types/mysql_types.h"

namespace tailrace::mysql::sink {
namespace {

// For more tables than this, reading a whole database is cheaper than naming them.
constexpr std::size_t kMostNamed = 200;

std::string_view text_of(const Cell& cell) {
  return cell.value_or("");
}

template <typename Number>
Number number_of(const Cell& cell) {
  return parse_number<Number>(text_of(cell)).value_or(0);
}

std::string columns_query(bool mariadb) {
  return text(
      "SELECT TABLE_NAME, COLUMN_NAME, DATA_TYPE, COLUMN_TYPE, IS_NULLABLE, COLUMN_DEFAULT IS NULL,"
      " EXTRA, COALESCE(CHARACTER_MAXIMUM_LENGTH, NUMERIC_PRECISION), COALESCE(NUMERIC_SCALE, "
      "DATETIME_PRECISION), CHARACTER_SET_NAME, COLLATION_NAME, {} FROM information_schema.COLUMNS",
      mariadb ? "NULL" : "SRS_ID");
}

void add_column(std::span<const Cell> row, ExistingTable& table) {
  const std::string word = to_lower(text_of(row[2]));
  const std::string extra = to_lower(text_of(row[6]));
  Column column{
      .name = std::string(text_of(row[1])),
      .type = Type::kBinary,
      .native_type = std::string(text_of(row[3])),
      .length = number_of<std::uint64_t>(row[7]),
      .scale = number_of<std::uint32_t>(row[8]),
      .is_unsigned = text_of(row[3]).contains(" unsigned"),
      .fixed = word == "char" || word == "binary",
      .nullable = row[4] == "YES",
      .auto_increment = extra.contains("auto_increment"),
      .generated = extra.contains("virtual generated") || extra.contains("stored generated"),
      .charset = std::string(text_of(row[9])),
      .collation = std::string(text_of(row[10])),
      .srid = parse_number<std::uint32_t>(text_of(row[11]))};
  if (const MysqlType* known = find_mysql_type(word)) {
    column.type = known->type;
    if (known->length != 0) column.length = known->length;
  }
  if (column.type == Type::kVector) column.length /= sizeof(float);
  // An ENUM falls back on its first label.
  const bool required = !column.nullable && row[5] == "1" && !column.auto_increment &&
                        !column.generated && column.type != Type::kEnum;
  const bool is_json = column.type == Type::kJson;
  table.columns.emplace_back(std::move(column), required, extra.contains("on update"), is_json,
                             /*only_finite=*/true);
}

void add_index_part(std::span<const Cell> row, ExistingTable& table) {
  const std::string_view name = text_of(row[1]);
  auto index = std::ranges::find(table.indexes, name, &Index::name);
  if (index == table.indexes.end()) {
    const Index::Kind kind = name == "PRIMARY"      ? Index::Kind::kPrimary
                             : row[2] == "0"        ? Index::Kind::kUnique
                             : row[6] == "FULLTEXT" ? Index::Kind::kFullText
                             : row[6] == "SPATIAL"  ? Index::Kind::kSpatial
                                                    : Index::Kind::kPlain;
    index = table.indexes.insert(index, {.name = std::string(name), .kind = kind});
    if (kind == Index::Kind::kUnique && row[6] == "HASH") table.has_hashed_unique = true;
  }
  const std::size_t place = std::max<std::size_t>(number_of<std::uint8_t>(row[5]), 1);
  index->parts.resize(std::max(index->parts.size(), place));
  index->parts[place - 1] = {std::string(text_of(row[3])), number_of<std::uint32_t>(row[4])};
}

void set_engine(std::span<const Cell> row, ExistingTable& table) {
  table.engine = text_of(row[1]);
  table.transactional = table.engine == "InnoDB" || row[2] == "YES";
}

}  // namespace

Status TargetCatalog::load(std::span<const TableName> names) {
  std::map<std::string, std::vector<std::string>> by_database;
  for (const TableName& name : names) {
    forget(name);
    TableName stored = stored_name(name);
    by_database[stored.database].push_back(std::move(stored.table));
  }
  for (auto& [database, tables] : by_database) {
    if (tables.size() > kMostNamed) tables.clear();
    TRY(load_database(database, tables));
  }
  return {};
}

Status TargetCatalog::load_with_definitions(std::span<const TableName> names) {
  TRY(load(names));
  for (const TableName& name : names) {
    const auto found = tables_.find(stored_name(name));
    if (found == tables_.end() || found->second.engine.empty()) continue;
    for (const TextRow& row : TRY(connection_.query("SHOW CREATE TABLE " + quote_table(name)))) {
      found->second.definition = row[1].value_or("");
    }
  }
  return {};
}

const ExistingTable* TargetCatalog::loaded(const TableName& name) const {
  const auto found = tables_.find(stored_name(name));
  return found == tables_.end() ? nullptr : &found->second;
}

Result<const ExistingTable*> TargetCatalog::find(const TableName& name) {
  if (const ExistingTable* known = loaded(name)) return known;
  const TableName stored = stored_name(name);
  Demand& demand = demand_[stored.database];
  if (++demand.misses <= 8 + demand.tables / 8) {
    TRY(load({&name, 1}));
  } else {
    TRY(load_database(stored.database, {}));
  }
  return loaded(name);
}

void TargetCatalog::forget(const TableName& name) {
  tables_.erase(stored_name(name));
}

TableName TargetCatalog::stored_name(const TableName& name) const {
  if (connection_.facts().lower_case_table_names == 0) return name;
  return {to_lower(name.database), to_lower(name.table)};
}

Status TargetCatalog::load_database(const std::string& database,
                                    std::span<const std::string> tables) {
  std::string where = " WHERE TABLE_SCHEMA = ";
  append_string_literal(where, database);
  for (const std::string& table : tables) {
    where += &table == tables.data() ? " AND TABLE_NAME IN (" : ",";
    append_string_literal(where, table);
  }
  if (!tables.empty()) where += ')';

  std::map<TableName, ExistingTable> found;
  const auto read = [&](const std::string& query, auto take) -> Status {
    TRY(connection_.start_rows(query + where));
    while (true) {
      const std::span<const Cell> row = TRY(connection_.next_row());
      if (row.empty()) return {};
      take(row, found[stored_name({database, std::string(text_of(row[0]))})]);
    }
  };
  TRY(
      read("SELECT TABLE_NAME, ENGINE, IF(ENGINE = 'InnoDB', 'YES', (SELECT e.TRANSACTIONS FROM "
           "information_schema.ENGINES e WHERE e.ENGINE = t.ENGINE)) FROM "
           "information_schema.TABLES t",
           set_engine));
  if (!found.empty()) {
    TRY(read(columns_query(connection_.facts().mariadb), add_column));
    TRY(
        read("SELECT TABLE_NAME, INDEX_NAME, NON_UNIQUE, COLUMN_NAME, SUB_PART, SEQ_IN_INDEX, "
             "INDEX_TYPE FROM information_schema.STATISTICS",
             add_index_part));
  }
  if (tables.empty()) demand_[database] = {.tables = found.size()};
  for (auto& [name, table] : found) tables_.insert_or_assign(name, std::move(table));
  return {};
}

}  // namespace tailrace::mysql::sink
