#include "connectors/postgres/sink/shadows.h"

#include "base/text.h"
#include "connectors/postgres/client/sql_text.h"
#include "connectors/postgres/sink/ddl.h"
#include "connectors/postgres/sink/dialect.h"
#include "connectors/postgres/sink/long_keys.h"
#include "kit/apply/messages.h"
#include "model/shadow.h"

namespace tailrace::postgres::sink {
namespace {

// In these queries $1 is a table, and $2 its shadow. Most give statements to run.

constexpr const char* kCreation = R"(
  SELECT format('CREATE TABLE %s (LIKE %s INCLUDING ALL EXCLUDING STATISTICS)', $2::text, $1::text)
    || CASE WHEN relkind = 'r' AND reloptions IS NOT NULL
         THEN ' WITH (' || array_to_string(reloptions, ', ') || ')' ELSE '' END
    || coalesce(' TABLESPACE ' || (SELECT quote_ident(spcname) FROM pg_tablespace
                                   WHERE oid = reltablespace), '')
    -- A publication of all tables would otherwise refuse updates of a shadow with no key.
    || CASE WHEN relreplident IN ('f', 'i')
         THEN format('; ALTER TABLE %s REPLICA IDENTITY FULL', $2::text) ELSE '' END
  FROM pg_class WHERE oid = $1::text::regclass)";

// Default privileges may have given the shadow to roles that the table is hidden from.
constexpr const char* kRevocations = R"(
  SELECT DISTINCT format('REVOKE ALL ON %s FROM %s', $1::text,
    CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END)
  FROM pg_class c, aclexplode(c.relacl) a
  WHERE c.oid = $1::text::regclass AND a.grantee <> c.relowner)";

// What the table has, beyond what every table has and what its shadow can have too.
constexpr const char* kObstacle = R"(
  SELECT coalesce(
    CASE WHEN NOT pg_has_role(c.relowner, 'USAGE') THEN 'another role owns it'
      WHEN c.relkind <> 'r' OR EXISTS (SELECT FROM pg_inherits WHERE c.oid IN (inhrelid, inhparent))
        THEN 'it is partitioned or takes part in inheritance'
      WHEN c.relrowsecurity OR EXISTS (SELECT FROM pg_seclabel
                                       WHERE classoid = c.tableoid AND objoid = c.oid)
        THEN 'it has security rules'
      WHEN EXISTS (SELECT FROM pg_publication_tables
                   WHERE schemaname = n.nspname AND tablename = c.relname) THEN 'it is published'
    END,
    (SELECT pg_describe_object(d.classid, d.objid, 0) || ' depends on it' FROM pg_depend d
     WHERE (d.refclassid = 'pg_type'::regclass AND d.deptype = 'n'
            AND d.refobjid IN (c.reltype, (SELECT typarray FROM pg_type WHERE oid = c.reltype)))
        OR (d.refclassid = c.tableoid AND d.refobjid = c.oid AND (d.classid, d.objid) NOT IN (
              SELECT tableoid, oid FROM pg_type WHERE oid = c.reltype
              UNION ALL SELECT c.tableoid, c.oid
              UNION ALL SELECT c.tableoid, c.reltoastrelid
              UNION ALL SELECT c.tableoid, indexrelid FROM pg_index WHERE indrelid = c.oid
              UNION ALL SELECT tableoid, oid FROM pg_attrdef WHERE adrelid = c.oid
              UNION ALL SELECT tableoid, oid FROM pg_constraint WHERE conrelid = c.oid))
     LIMIT 1), '')
  FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = $1::text::regclass)";

// The same text for two tables that differ only in their names and those of their indexes.
constexpr const char* kDefinition = R"(
  SELECT ROW(c.relam, c.relpersistence, c.reloftype, c.reloptions, c.reltablespace, c.relreplident,
    ARRAY(SELECT ROW(attname, atttypid, atttypmod, attcollation, attnotnull, attgenerated,
                     attstorage, attstattarget, attoptions, pg_get_expr(adbin, adrelid),
                     col_description(attrelid, attnum))::text
          FROM pg_attribute LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
          WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum),
    ARRAY(SELECT ROW(indisunique, indisclustered,
                     substring(pg_get_indexdef(indexrelid) FROM ' USING .*'))::text
          FROM pg_index WHERE indrelid = c.oid ORDER BY 1),
    ARRAY(SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = c.oid ORDER BY 1))
  FROM pg_class c WHERE c.oid = $1::text::regclass)";

// The drop comes before the renames, which take the names that it frees.
constexpr const char* kReplacement = R"(
  WITH old AS (SELECT * FROM pg_class WHERE oid = $1::text::regclass),
  grants AS (
    SELECT '' AS columns, a.* FROM old, aclexplode(relacl) a
    UNION ALL SELECT format('(%I)', attname), a.*
      FROM old JOIN pg_attribute ON attrelid = old.oid AND NOT attisdropped, aclexplode(attacl) a),
  indexes AS (
    SELECT indrelid, indexrelid, shape, row_number() OVER (PARTITION BY indrelid, shape) AS twin
    FROM pg_index, LATERAL (SELECT ROW(indisprimary, indisunique,
      substring(pg_get_indexdef(indexrelid) FROM ' USING .*'))::text) s (shape)
    WHERE indrelid IN ($1::text::regclass, $2::text::regclass))
  SELECT statement FROM (
    SELECT 1, format('ALTER TABLE %s OWNER TO %s', $2::text, relowner::regrole) FROM old
    UNION ALL SELECT 2, format('GRANT %s %s ON %s TO %s%s', privilege_type, columns, $2::text,
        CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
        CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END) FROM grants
    UNION ALL SELECT 2, format('COMMENT ON TABLE %s IS %L', $2::text,
        obj_description(oid, 'pg_class')) FROM old
    UNION ALL SELECT 3, format('DROP TABLE %s', $1::text)
    UNION ALL SELECT 4, format('ALTER INDEX %s RENAME TO %I', n.indexrelid::regclass, c.relname)
      FROM indexes o JOIN indexes n USING (shape, twin) JOIN pg_class c ON c.oid = o.indexrelid
      WHERE o.indrelid = $1::text::regclass AND n.indrelid <> o.indrelid
    UNION ALL SELECT 5, format('ALTER TABLE %s RENAME TO %I', $2::text, relname) FROM old
  ) steps (place, statement) ORDER BY place)";

// Runs the statements that the query gives.
Status run_generated(Connection& connection, const char* query,
                     const std::vector<std::string>& tables) {
  std::vector<std::string> statements;
  for (const Reply::Row& row : TRY(connection.query(query, tables))) {
    statements.push_back(row.string(0));
  }
  if (!statements.empty()) TRY(connection.query(join(statements, ";")));
  return {};
}

Result<std::string> describe(Connection& connection, const char* query, const TableName& table) {
  return TRY(connection.query(query, {quote_table(table)})).row().string(0);
}

// Gives the reason why the shadow could not take the table's place. Empty if it has.
Result<std::string> try_to_replace(Connection& connection, const TableChange& swap) {
  const TableName& name = swap.after->name;
  std::string obstacle = TRY(describe(connection, kObstacle, name));
  if (!obstacle.empty()) return obstacle;
  const std::string definition = TRY(describe(connection, kDefinition, name));
  if (definition != TRY(describe(connection, kDefinition, swap.shadow->name))) {
    return "it has constraints, indexes or settings that its shadow lacks";
  }
  TRY(connection.query("SAVEPOINT replacing"));
  const Status replaced =
      run_generated(connection, kReplacement, {quote_table(name), quote_table(swap.shadow->name)});
  if (!replaced && replaced.error().kind == ErrorKind::kTransient) {
    return std::unexpected(replaced.error());
  }
  TRY(connection.query(replaced ? "RELEASE replacing" : "ROLLBACK TO replacing"));
  return replaced ? "" : "it cannot be replaced: " + replaced.error().message;
}

Status copy_rows(Connection& connection, TargetCatalog& catalog, const TableChange& swap,
                 bool has_long_keys) {
  const ExistingTable* existing = TRY(catalog.find(swap.after->name));
  const sql::LayoutPtr layout = TRY(sql::make_layout(swap.after, existing, Dialect()));
  if (has_long_keys && !existing->has_digested_key) TRY(digest_key(connection, catalog, *layout));
  std::vector<std::string> names;
  for (std::size_t i = 0; i < layout->places.size(); ++i) {
    if (layout->writes(i)) names.push_back(quote_name(layout->places[i].definition.name));
  }
  const std::string list = join(names, ", ");
  TRY(connection.query(
      text("INSERT INTO {0} {1} OVERRIDING SYSTEM VALUE SELECT {2} FROM {3}; DROP TABLE {3}",
           quote_table(swap.after->name), names.empty() ? "" : text("({})", list), list,
           quote_table(swap.shadow->name))));
  return {};
}

// Its error names the table and the next step.
Status about(const TableChange& step, std::string_view deed, Status outcome) {
  if (outcome) return {};
  Error& error = outcome.error();
  if (error.kind != ErrorKind::kTransient && error.advice.empty()) {
    error.advice = "Change the target so that it allows this, and run again.";
  }
  return within(text("cannot {} target table {}", deed, step.before->name.display()), outcome);
}

}  // namespace

Status make_shadow(Connection& connection, TargetCatalog& catalog, const TableChange& step) {
  if (TRY(catalog.find(step.before->name)) == nullptr) return sql::missing_table(step.before->name);
  catalog.forget(step.shadow->name);
  const std::string shadow = quote_table(step.shadow->name);
  TRY(connection.query("DROP TABLE IF EXISTS " + shadow));
  TRY(about(step, "make a shadow of",
            run_generated(connection, kCreation, {quote_table(step.before->name), shadow})));
  return run_generated(connection, kRevocations, {shadow});
}

Status swap_shadow(Connection& connection, TargetCatalog& catalog, const TableChange& step,
                   ZeroDates zero_dates) {
  catalog.forget(step.before->name);
  catalog.forget(step.shadow->name);
  const ExistingTable* shadow = TRY(catalog.find(step.shadow->name));
  if (shadow == nullptr) return sql::missing_table(step.shadow->name);
  const bool has_long_keys = shadow->has_digested_key;
  catalog.forget(step.shadow->name);
  // Once the table is defined as its shadow is, whatever else it has shows as a difference.
  for (const TableChange& emptying : emptying_steps(step)) {
    TRY(apply_step(connection, catalog, emptying, zero_dates));
  }
  const std::string reason = TRY(try_to_replace(connection, step));
  if (reason.empty()) return {};
  sql::tell_of_copy_from_shadow(step.after->name, reason);
  return about(step, "copy the new rows into", copy_rows(connection, catalog, step, has_long_keys));
}

}  // namespace tailrace::postgres::sink
