#include "connectors/postgres/source/past_listings.h"

#include "base/text.h"

namespace tailrace::postgres {

Status count_past_listings(Connection& connection, Catalog& catalog) {
  // The first takes no listings, and the second makes a partition's own count for nothing.
  if (catalog.publication.has_all_tables || catalog.publication.via_root) return {};
  std::string partitions = "0";  // It gives the counter's value to start from.
  for (const auto& [oid, now] : catalog.tables) {
    if (!now.is_published_whole || !is_partitioned(*now.table)) continue;
    catalog.counts_past_listings = true;
    for (const auto& [partition, heap] : now.heaps) partitions += text(",{}", partition);
  }
  if (!catalog.counts_past_listings) return {};
  // Only the index on both columns can serve a comparison of rows.
  const Reply reply = TRY(connection.query(text(
      R"(SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off;
         SELECT relid, visible,
           pg_stat_get_xact_tuples_returned('pg_publication_rel_prrelid_prpubid_index'::regclass),
           pg_stat_get_tuples_inserted('pg_publication_rel'::regclass)
         FROM unnest('{{{0}}}'::oid[]) relid, LATERAL (SELECT count(*) FROM pg_publication_rel
           WHERE (prrelid, prpubid) BETWEEN (relid, {1}::oid) AND (relid, {1}::oid)) own(visible))",
      partitions, catalog.publication.oid)));
  std::int64_t met = 0;
  for (const Reply::Row& row : reply) {
    const auto partition = static_cast<Oid>(row.integer(0));
    const std::int64_t entries = row.integer(2) - std::exchange(met, row.integer(2));
    if (partition == 0 || entries <= row.integer(1)) continue;
    CatalogTable& now = catalog.tables.at(catalog.roots.at(partition));
    now.evidence.heaps.at(partition).past_listings = {entries - row.integer(1), row.integer(3)};
    now.heaps.at(partition).was_born_here = false;
  }
  return {};
}

}  // namespace tailrace::postgres
