#include "connectors/postgres/sink/target_catalog.h"

#include "base/text.h"
#include "connectors/postgres/client/sql_text.h"
#include "connectors/postgres/client/types.h"
#include "connectors/postgres/sink/long_keys.h"

namespace tailrace::postgres::sink {
namespace {

constexpr std::string_view kTables = R"(
  SELECT c.oid, s.nspname, c.relname, c.relkind IN ('r', 'p') AND c.relpersistence = 'p',
    c.relhastriggers AND EXISTS (SELECT FROM pg_constraint WHERE confrelid = c.oid),
    EXISTS (SELECT FROM pg_constraint WHERE conrelid = c.oid AND contype = 'f'),
    EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal AND tgenabled <> 'D'),
    (SELECT bool_and(has_table_privilege(c.oid, p)) AND has_schema_privilege(s.oid, 'USAGE')
      FROM unnest('{SELECT,INSERT,UPDATE,DELETE,TRUNCATE}'::text[]) p),
    pg_has_role(c.relowner, 'USAGE')
  FROM pg_class c JOIN pg_namespace s ON s.oid = c.relnamespace
    JOIN (VALUES )";

constexpr std::string_view kColumns = R"(
  SELECT a.attrelid, a.attname, base.oid, base.modifier, base.name, format_type(base.oid, -1),
    a.attnotnull, a.atthasdef OR a.attidentity <> '', a.attgenerated <> '',
    (SELECT collname FROM pg_collation WHERE oid = a.attcollation AND NOT collisdeterministic),
    (SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = a.attrelid AND adnum = a.attnum),
    (SELECT ' COLLATE ' || a.attcollation::regcollation FROM pg_type
      WHERE oid = a.atttypid AND typcollation <> a.attcollation)
  FROM pg_attribute a {}
  WHERE a.attrelid IN ({}) AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attrelid, a.attnum)";

constexpr std::string_view kIndexes = R"(
  SELECT i.indrelid, c.relname, i.indisprimary, i.indisunique, a.attname,
    i.indpred IS NOT NULL OR NOT i.indisvalid,
    (SELECT conname FROM pg_constraint
      WHERE conrelid = i.indrelid AND conindid = i.indexrelid AND contype IN ('p', 'u', 'x')),
    i.indkey[n] = 0
  FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid
    CROSS JOIN generate_series(0, i.indnkeyatts - 1) n
    LEFT JOIN pg_attribute a ON a.attrelid = i.indrelid AND CASE
      WHEN i.indkey[n] <> 0 THEN a.attnum = i.indkey[n]
      ELSE i.indisunique AND pg_get_indexdef(i.indexrelid, n + 1, true) IN ({}) END
  WHERE i.indrelid IN ({}) ORDER BY i.indexrelid, n)";

void add_column(const Reply::Row& row, ExistingTable& table) {
  Column column = describe_type(static_cast<std::uint32_t>(row.integer(2)),
                                static_cast<std::int32_t>(row.integer(3)), row.string(4));
  column.name = row[1];
  column.attributes["cast"] = row[5];
  column.nullable = !row.boolean(6);
  column.generated = row.boolean(8);
  column.charset.clear();
  column.collation = row[9];
  if (!row.is_null(10)) table.defaults[column.name] = row[10];
  if (!row.is_null(11)) table.collations[column.name] = row[11];
  table.columns.emplace_back(std::move(column), row.boolean(6) && !row.boolean(7));
}

void add_index_part(const Reply::Row& row, ExistingTable& table) {
  if (table.indexes.empty() || table.indexes.back().name != row[1]) {
    Index& index = table.indexes.emplace_back(row.string(1));
    if (row.boolean(3)) index.kind = row.boolean(2) ? Index::Kind::kPrimary : Index::Kind::kUnique;
    if (row.boolean(5)) index.parts.emplace_back();
    if (!row.is_null(6)) table.constraints[index.name] = row[6];
  }
  table.indexes.back().parts.emplace_back(row.string(4));
  if (row.boolean(7) && !row.is_null(4)) table.has_digested_key = true;
}

}  // namespace

const std::string& cast_of(const Column& target) {
  return target.attributes.at("cast");
}

Result<bool> TargetCatalog::shows_cents() {
  TRY(connection_.query("RESET lc_monetary"));
  const Reply reply = TRY(connection_.query("SELECT scale(1::money::numeric) = 2"));
  TRY(connection_.query("SET lc_monetary = 'C'"));
  return reply.row().boolean(0);
}

Status TargetCatalog::load(std::span<const TableName> names) {
  std::vector<std::string> wanted;
  std::map<TableName, std::optional<ExistingTable>> found;
  for (const TableName& name : names) {
    if (tables_.contains(name) || !found.try_emplace(name).second) continue;
    wanted.push_back(
        text("({}::name,{}::name)", quote_literal(name.database), quote_literal(name.table)));
  }
  if (wanted.empty()) return {};
  std::map<std::int64_t, ExistingTable*> by_oid;
  std::vector<std::string> oids;
  for (const Reply::Row& row : TRY(connection_.query(text(
           "{}{}) w(s, t) ON w.s = s.nspname AND w.t = c.relname WHERE c.relkind NOT IN ('i', 'I')",
           kTables, join(wanted, ","))))) {
    ExistingTable& table = found[{row.string(1), row.string(2)}].emplace();
    table.is_durable = row.boolean(3);
    table.is_referenced = row.boolean(4);
    table.has_foreign_keys = row.boolean(5);
    table.has_triggers = row.boolean(6);
    table.is_writable = row.boolean(7);
    table.is_owned = row.boolean(8);
    by_oid[row.integer(0)] = &table;
    oids.push_back(row.string(0));
  }
  if (!oids.empty()) {
    const std::string list = join(oids, ",");
    for (const Reply::Row& row : TRY(connection_.query(
             text(kColumns, join_base_type("a.atttypid", "a.atttypmod"), list)))) {
      ExistingTable& table = *by_oid[row.integer(0)];
      add_column(row, table);
      // So that it fits no source's money, whose amounts it would change.
      std::string& type = table.columns.back().definition.native_type;
      if (type.starts_with("money") && !TRY(shows_cents())) type += " of another currency";
    }
    for (const Reply::Row& row : TRY(connection_.query(text(kIndexes, kPrintedDigests, list)))) {
      add_index_part(row, *by_oid[row.integer(0)]);
    }
  }
  tables_.merge(found);
  return {};
}

Result<const ExistingTable*> TargetCatalog::find(const TableName& name) {
  TRY(load({&name, 1}));
  return loaded(name);
}

const ExistingTable* TargetCatalog::loaded(const TableName& name) const {
  const auto found = tables_.find(name);
  return found == tables_.end() || !found->second ? nullptr : &*found->second;
}

}  // namespace tailrace::postgres::sink
