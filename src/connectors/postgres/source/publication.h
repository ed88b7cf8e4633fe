#pragma once

#include <map>
#include <optional>
#include <set>

#include "connectors/postgres/source/source_server.h"
#include "model/waiting.h"

namespace tailrace::postgres {

// Why the table cannot be followed until a person acts. It need not be readable if it `is_followed`
// already. With Tailrace's own publication, the answer is also why it must not be published.
std::optional<Finding> find_obstacle(const CatalogTable& now, const SourceServer& server,
                                     bool is_followed);

// Fails if any of the tables has one, naming the first few and the SQL that mends them.
Status refuse_obstacles(const Catalog& catalog, const SourceServer& server);

// Why a given publication would leave changes out. Nothing if it would not.
std::optional<Finding> check_publication(const Publication& publication,
                                         const SourceServer& server);

// Whether it is an unlogged table, and no partitioned one. Such a table is left out.
bool is_unlogged(const CatalogTable& now);

// The evidence of each table that the pipeline has.
using FollowedTables = std::map<Oid, const Evidence*>;

// The catalog, once the publication is in step with it.
struct PublishedCatalog {
  Catalog catalog;
  std::map<Oid, WaitingTable> waiting;  // Those of its tables that cannot be followed yet.
  // One of those waits for a stream that starts here or later.
  std::optional<Lsn> new_stream_from;
};

// Keeps Tailrace's own publication to just the selected tables that can be published with no harm
// to their writers. A given publication is only inspected.
class Publisher {
 public:
  Publisher(Connection& connection, const SourceServer& server)
      : connection_(connection), server_(server) {}

  // Makes or mends the publication itself, and leaves its tables as they are.
  Status make_publication();
  Result<PublishedCatalog> update(const FollowedTables& followed);
  // Makes newly published or respelt tables wait while transactions that wrote to them earlier are
  // open, or while the stream, which began at `stream_start`, may be misled by those.
  Status wait_for_early_writers(PublishedCatalog& state, const FollowedTables& followed,
                                Lsn stream_start);

  // A partition that is published by its own name lacks no row in the log if it was empty then.
  void vouch_for_partitions(Catalog& catalog) const;

 private:
  using Relations = std::map<Oid, TableName>;

  struct EarlyWriters {
    std::string membership;  // What the table was published as.
    std::string open;        // Those that have not ended, as `find_writers` gives them.
    std::optional<Lsn> ended_by;
    bool has_later_stream = false;
  };

  Result<PublishedCatalog> survey(const FollowedTables& followed);
  // These return whether they changed anything.
  Result<bool> mend_settings(const Publication& publication);
  Result<bool> set_full_identities(const PublishedCatalog& state);
  Result<bool> mend_members(const PublishedCatalog& state);
  // False if a table is locked, or has gone since the catalog was read.
  Result<bool> try_to_run(const std::string& statement);
  Result<bool> try_to_add(Oid oid, const TableName& name);
  Status note_if_empty(Oid partition);

  Connection& connection_;
  const SourceServer& server_;
  std::set<Oid> published_empty_;              // The memberships of such partitions.
  std::map<Oid, EarlyWriters> early_writers_;  // By table.
};

}  // namespace tailrace::postgres
