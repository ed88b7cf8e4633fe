#include "connectors/postgres/source/catalog.h"

#include "base/text.h"
#include "connectors/postgres/client/sql_text.h"
#include "connectors/postgres/client/types.h"
#include "connectors/postgres/source/column_lookup.h"

namespace tailrace::postgres {
namespace {

constexpr int kPublishesGeneratedColumns = 180000;
constexpr const char* kSignature = "signature";  // Number, type and modifier.

// The table `c` and its partitions. The server's functions for this, and for publications and
// identities, would wait for any exclusive lock on a table.
constexpr std::string_view kTree =
    "(WITH RECURSIVE tree(relid) AS (SELECT c.oid UNION SELECT inhrelid FROM pg_inherits, tree "
    "WHERE inhparent = relid AND c.relkind = 'p') SELECT relid FROM tree)";

std::string_view signature_of(const Column& column) {
  const auto found = column.attributes.find(kSignature);
  return found == column.attributes.end() ? std::string_view() : found->second;
}

std::string_view type_part(const Column& column) {
  const std::string_view signature = signature_of(column);
  return signature.substr(signature.find(' ') + 1);
}

class CatalogReader {
 public:
  CatalogReader(Connection& connection, const std::string& publication)
      : connection_(connection), publication_(quote_literal(publication)) {}

  Result<Catalog> read(const Selection& selection, Oid only) && {
    TRY(read_tables(selection, only));
    if (catalog_.empty()) return {};
    TRY(read_columns());
    TRY(describe_columns(connection_, tables_));
    TRY(read_indexes());
    TRY(read_files());
    for (auto& [oid, table] : tables_) {
      table->choose_key();
      catalog_[oid].table = table;
    }
    return std::move(catalog_);
  }

 private:
  Status read_tables(const Selection& selection, Oid only) {
    const Reply reply = TRY(connection_.query(text(
        R"(SELECT c.oid, n.nspname, c.relname, c.relkind = 'p', c.relnatts, c.relpersistence = 'p',
             r.oid IS NOT NULL OR EXISTS (SELECT FROM pg_publication p WHERE p.pubname = {0} AND
               (p.puballtables OR (p.oid, n.oid) IN (SELECT pnpubid, pnnspid
                                                     FROM pg_publication_namespace))),
             coalesce(r.oid, 0), r.prqual IS NOT NULL OR r.prattrs IS NOT NULL,
             has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(n.oid, 'USAGE'),
             pg_has_role(c.relowner, 'USAGE')
           FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
           LEFT JOIN pg_publication_rel r ON r.prrelid = c.oid
             AND r.prpubid = (SELECT oid FROM pg_publication WHERE pubname = {0})
           WHERE c.relkind IN ('r', 'p') AND NOT c.relispartition AND c.relpersistence <> 't'
             AND c.oid >= 16384 AND n.nspname <> 'information_schema' AND {1} IN (0, c.oid))",
        publication_, only)));
    for (const Reply::Row& row : reply) {
      const TableName name{row.string(1), row.string(2)};
      if (!selection.contains(name)) continue;
      const auto oid = static_cast<Oid>(row.integer(0));
      const auto& table = tables_[oid] = std::make_shared<Table>();
      table->name = name;
      table->dialect = "postgres";
      table->attributes["oid"] = row[0];
      if (row.boolean(3)) table->attributes["partitioned"] = "";
      catalog_[oid] = {.oid = oid,
                       .storage = {.last_number = static_cast<int>(row.integer(4)),
                                   .membership = static_cast<Oid>(row.integer(7))},
                       .is_logged = row.boolean(5),
                       .is_published = row.boolean(6),
                       .is_narrowed = row.boolean(8),
                       .has_identity = true,
                       .is_readable = row.boolean(9),
                       .is_owned = row.boolean(10)};
      oids_ += text("{}{}", oids_.empty() ? "" : ",", oid);
    }
    return {};
  }

  Status read_columns() {
    const std::string generated =
        connection_.version() < kPublishesGeneratedColumns
            ? "false"
            : text(
                  "a.attgenerated = 's' AND coalesce((SELECT pubgencols = 's' FROM pg_publication "
                  "WHERE pubname = {}), true)",
                  publication_);
    const Reply reply = TRY(connection_.query(text(
        R"(SELECT c.oid, a.attnum, a.attname, a.attnum || ' ' || a.atttypid || ' ' || a.atttypmod,
             base.oid, base.modifier, base.name, a.xmin,
             CASE WHEN a.atthasmissing THEN (a.attmissingval::text::text[])[1] END,
             CASE WHEN c.relkind = 'p' THEN EXISTS (SELECT FROM pg_attribute m
               WHERE m.attrelid IN {} AND m.attname = a.attname AND m.atthasmissing)
             ELSE a.atthasmissing AND (SELECT typcategory IN ('A', 'G') FROM pg_type
                                       WHERE oid = base.oid) END
           FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid {}
           WHERE c.oid = ANY ('{{{}}}') AND a.attnum > 0 AND NOT a.attisdropped
             AND (a.attgenerated = '' OR {}) ORDER BY 1, 2)",
        kTree, join_base_type("a.atttypid", "a.atttypmod"), oids_, generated)));
    Arena arena;
    for (const Reply::Row& row : reply) {
      const auto oid = static_cast<Oid>(row.integer(0));
      const int number = static_cast<int>(row.integer(1));
      Column column = describe_type(static_cast<Oid>(row.integer(4)),
                                    static_cast<std::int32_t>(row.integer(5)), row.string(6));
      column.name = row[2];
      column.attributes[kSignature] = row[3];
      const Value fill = row.boolean(9)   ? Value()
                         : row.is_null(8) ? Value::null()
                                          : decode_cell(column, row[8], arena).value_or(Value());
      catalog_[oid].fills[number] = OwnedValue(fill);
      catalog_[oid].storage.edits[number] = row.integer(7);
      tables_[oid]->columns.push_back(std::move(column));
    }
    return {};
  }

  // The replica identity, or else the primary key, becomes the primary index.
  Status read_indexes() {
    const Reply reply = TRY(connection_.query(text(
        R"(SELECT c.oid, x.relname, (i.indkey::int2[])[0:i.indnkeyatts - 1],
             i.indimmediate AND CASE WHEN c.relreplident = 'i' THEN i.indisreplident
                                     ELSE i.indisprimary END
           FROM pg_class c JOIN pg_index i ON i.indrelid = c.oid
           JOIN pg_class x ON x.oid = i.indexrelid
           WHERE c.oid = ANY ('{{{}}}') AND i.indisvalid AND i.indpred IS NULL
             AND x.relam = (SELECT oid FROM pg_am WHERE amname = 'btree') ORDER BY 1, 4 DESC, 2)",
        oids_)));
    for (const Reply::Row& row : reply) {
      Table& table = *tables_[static_cast<Oid>(row.integer(0))];
      Index index{row.string(1), row.boolean(3) ? Index::Kind::kPrimary : Index::Kind::kPlain};
      const auto numbers = split(row[2].substr(1, row[2].size() - 2), ',');
      for (const std::string_view number : numbers) {
        const auto column = std::ranges::find(table.columns, parse_number<int>(number), number_of);
        if (column != table.columns.end()) index.parts.push_back({column->name});
      }
      if (index.parts.size() != numbers.size()) continue;
      for (const Index::Part& part : index.parts) {
        if (index.is_unique()) table.columns[*table.find_column(part.column)].nullable = false;
      }
      table.indexes.push_back(std::move(index));
    }
    return {};
  }

  Status read_files() {
    const Reply reply = TRY(connection_.query(text(
        R"(SELECT c.oid, m.oid, m.relfilenode,
             m.relispartition AND NOT EXISTS (SELECT FROM pg_inherits h, pg_type t
               WHERE h.inhrelid = m.oid AND t.oid = m.reltype AND h.xmin = t.xmin),
             m.relreplident = 'f' OR EXISTS (SELECT FROM pg_index WHERE indrelid = m.oid AND
               indimmediate AND (indisreplident OR indisprimary AND m.relreplident = 'd'))
           FROM pg_class c, LATERAL {} tree JOIN pg_class m ON m.oid = tree.relid
           WHERE c.oid = ANY ('{{{}}}') AND m.relkind = 'r')",
        kTree, oids_)));
    for (const Reply::Row& row : reply) {
      CatalogTable& table = catalog_[static_cast<Oid>(row.integer(0))];
      const auto member = static_cast<Oid>(row.integer(1));
      table.storage.files[member] = static_cast<Oid>(row.integer(2));
      if (row.boolean(3)) table.attached.insert(member);
      table.has_identity = table.has_identity && row.boolean(4);
    }
    return {};
  }

  Connection& connection_;
  const std::string publication_;
  Catalog catalog_;
  std::map<Oid, std::shared_ptr<Table>> tables_;
  std::string oids_;
};

}  // namespace

Result<Catalog> read_catalog(Connection& connection, const Selection& selection,
                             const std::string& publication, Oid only) {
  TRY(connection.query("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"));
  auto catalog = CatalogReader(connection, publication).read(selection, only);
  if (!connection.broken()) TRY(connection.query("ROLLBACK"));
  return within("reading the catalog", std::move(catalog));
}

Result<std::string> find_writers(Connection& connection, Oid table, const std::string& among) {
  const Reply reply = TRY(connection.query(
      text("SELECT array_agg(virtualtransaction) FROM pg_class c, pg_locks WHERE c.oid = {} AND "
           "relation IN {} AND mode = 'RowExclusiveLock' AND database = (SELECT oid FROM "
           "pg_database WHERE datname = current_database()) AND ($1 = '' OR virtualtransaction = "
           "ANY (nullif($1, '')::text[]))",
           table, kTree),
      {among}));
  return reply.row().string(0);
}

Oid oid_of(const Table& table) {
  const auto found = table.attributes.find("oid");
  return found == table.attributes.end() ? 0 : parse_number<Oid>(found->second).value_or(0);
}

bool is_partitioned(const Table& table) {
  return table.attributes.contains("partitioned");
}

int number_of(const Column& column) {
  return parse_number<int>(split(signature_of(column), ' ').front()).value_or(0);
}

bool matches(const Column& column, const Relation::Attribute& attribute) {
  return column.name == attribute.name &&
         type_part(column) == text("{} {}", attribute.type, attribute.modifier);
}

bool has_same_type(const Column& left, const Column& right) {
  return type_part(left) == type_part(right);
}

Result<bool> is_still_defined(Connection& connection, const Table& table) {
  const Reply reply = TRY(connection.query(
      text("SELECT attname, attnum || ' ' || atttypid || ' ' || atttypmod FROM pg_attribute, "
           "pg_class c, "
           "pg_namespace n WHERE attrelid = {} AND attnum > 0 AND c.oid = attrelid AND "
           "n.oid = relnamespace AND (nspname, relname) = ({}, {})",
           oid_of(table), quote_literal(table.name.database), quote_literal(table.name.table))));
  return std::ranges::all_of(table.columns, [&](const Column& column) {
    return std::ranges::any_of(reply, [&](const Reply::Row& row) {
      return row[0] == column.name && row[1] == signature_of(column);
    });
  });
}

}  // namespace tailrace::postgres
