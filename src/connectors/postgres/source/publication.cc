#include "connectors/postgres/source/publication.h"

#include <algorithm>
#include <ranges>
#include <thread>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "connectors/postgres/client/sql_text.h"
#include "connectors/postgres/source/alteration.h"

namespace tailrace::postgres {
namespace {

constexpr int kPublishesGeneratedColumns = 180000;
// The account may be read-only by default. The wait is short, as the stream stands still for it.
// A commit that waited for a standby would keep its locks meanwhile.
constexpr std::string_view kBriefWrite =
    "SET TRANSACTION READ WRITE; SET LOCAL lock_timeout = 50; SET LOCAL synchronous_commit = "
    "local; ";

// A partition is named along with its table.
std::string describe(const CatalogTable& now, const HeapFacts& heap) {
  std::string table = now.table->name.display();
  if (!is_partitioned(*now.table)) return table;
  return text("the partition {} of {}", heap.name.display(), table);
}

bool can_set_full_identity(const CatalogTable& now, const HeapFacts& heap,
                           const SourceServer& server) {
  return server.sets_full_identity && heap.is_owned && !now.has_virtual_column;
}

// A new partition inherits a primary key, but no replica identity. So a partitioned table without
// the former is published a partition at a time, lest a new one refuse its writers. One that
// was published whole, before it lost its key or by an earlier release, changes over if it can.
bool is_published_by_partition(const CatalogTable& now) {
  if (!is_partitioned(*now.table) || now.has_primary_key) return false;
  const auto is_owned = [](const auto& heap) { return heap.second.is_owned; };
  return !now.is_published_whole ||
         (now.evidence.membership != 0 && std::ranges::all_of(now.heaps, is_owned));
}

std::optional<Finding> find_lack_of_identity(const CatalogTable& now, const SourceServer& server) {
  std::vector<const HeapFacts*> lacking;
  for (const auto& [oid, heap] : now.heaps) {
    if (!heap.has_identity && !can_set_full_identity(now, heap, server)) lacking.push_back(&heap);
  }
  if (lacking.empty()) return std::nullopt;
  const HeapFacts& first = *lacking.front();
  const auto alter_each = [&](std::string_view action) {
    std::string sql;
    for (const HeapFacts* heap : lacking) {
      sql += text(" ALTER TABLE {} {};", quote_table(heap->name), action);
    }
    return sql;
  };
  Finding finding{
      .message =
          text("{} has {}, so the source would refuse to UPDATE or DELETE its rows if it "
               "were published",
               describe(now, first),
               first.has_full_identity ? "a virtual generated column and REPLICA IDENTITY FULL"
                                       : "no replica identity")};
  if (now.has_primary_key) {
    finding.remedy =
        "Leave it out with --exclude, or run:" + alter_each("REPLICA IDENTITY DEFAULT");
  } else if (now.has_virtual_column) {
    finding.remedy =
        "Give it a primary key that is not deferrable, and REPLICA IDENTITY DEFAULT; or leave it "
        "out with --exclude.";
  } else {
    finding.remedy = text(
        "Give it a primary key that is not deferrable, leave it out with --exclude, {}or run:{}",
        server.sets_full_identity ? "" : "add replica-identity=full to the source's address, ",
        alter_each("REPLICA IDENTITY FULL"));
  }
  return finding;
}

std::optional<Finding> find_lack_of_access(const CatalogTable& now, const SourceServer& server) {
  const TableName& name = now.table->name;
  if (!now.is_readable) {
    return Finding{.message = text("{} may not read {}", server.account, name.display()),
                   .remedy = text("GRANT USAGE ON SCHEMA {0} TO {1}; GRANT SELECT ON {2} TO {1};",
                                  quote_name(name.database), server.account, quote_table(name))};
  }
  if (!now.hides_rows) return std::nullopt;
  return Finding{.message = text("row-level security may hide rows of {} from {}", name.display(),
                                 server.account),
                 .remedy = text("Leave it out with --exclude, or run: ALTER ROLE {} BYPASSRLS;",
                                server.account)};
}

// The relations that Tailrace's own publication must name for this table.
std::map<Oid, TableName> members_for(const CatalogTable& now) {
  if (!is_published_by_partition(now)) return {{now.oid, now.table->name}};
  std::map<Oid, TableName> members;
  for (const auto& [oid, heap] : now.heaps) members[oid] = heap.name;
  return members;
}

bool may_publish(const CatalogTable& now) {
  if (!is_published_by_partition(now)) return now.is_published_whole || now.is_owned;
  return std::ranges::all_of(
      now.heaps, [](const auto& heap) { return heap.second.is_listed || heap.second.is_owned; });
}

// Differs once the table or a partition has been out of the publication, or its values respelt.
std::string describe_membership(const Evidence& evidence) {
  std::uint64_t sum = 0;
  for (const auto& [oid, heap] : evidence.heaps) sum += heap.membership + heap.past_listings.count;
  for (const NameMark& mark : evidence.names) sum += mark.digest;
  for (const auto& [column, stamps] : evidence.types) {
    for (const auto& [part, stamp] : stamps) sum += stamp;
  }
  return text("{} {} {}", evidence.publication, evidence.membership, sum);
}

// The relations of the table that have joined the publication since `known`, or may have lost a
// filter, for `find_writers`. Empty if there are none.
std::string newly_published(const Evidence* known, const CatalogTable& now) {
  if (known == nullptr || known->membership != now.evidence.membership ||
      (known->is_complete && known->publication != now.evidence.publication)) {
    return select_tree(now.oid);
  }
  std::vector<std::string> partitions;
  for (const auto& [oid, heap] : now.evidence.heaps) {
    const auto earlier = known->heaps.find(oid);
    if (earlier != known->heaps.end() && earlier->second.trust != Heap::Trust::kUnread &&
        earlier->second.past_listings.count < heap.past_listings.count) {
      partitions.push_back(std::to_string(oid));
    }
    if (!known->is_complete || heap.membership == 0 || now.heaps.at(oid).was_born_here) continue;
    // The stream or a read may have met the partition while its early writers were still open.
    if (earlier == known->heaps.end() || earlier->second.membership != heap.membership ||
        earlier->second.trust != Heap::Trust::kFollowed) {
      partitions.push_back(std::to_string(oid));
    }
  }
  return partitions.empty() ? "" : text("({})", join(partitions, ","));
}

// Those of the transactions now writing to `relations` that are still open at the deadline.
Result<std::string> find_lasting_writers(Connection& connection, const std::string& relations,
                                         Clock::time_point deadline) {
  std::string open = TRY(find_writers(connection, relations, ""));
  while (!open.empty() && Clock::now() < deadline) {
    std::this_thread::sleep_for(Duration(10));
    open = TRY(find_writers(connection, relations, open));
  }
  return open;
}

}  // namespace

bool is_unlogged(const CatalogTable& now) {
  const auto own = now.heaps.find(now.oid);
  return own != now.heaps.end() && !own->second.is_logged;
}

std::optional<Finding> find_obstacle(const CatalogTable& now, const SourceServer& server,
                                     bool is_followed) {
  const std::string name = now.table->name.display();
  for (const auto& [oid, heap] : now.heaps) {
    if (heap.is_logged) continue;
    const bool is_foreign = now.evidence.heaps.at(oid).file == 0;
    return Finding{
        .message = text("{} is {}, so the log does not have its changes", describe(now, heap),
                        is_foreign ? "a foreign table" : "unlogged"),
        .remedy = text("Leave {} out with --exclude{}", name,
                       is_foreign
                           ? "."
                           : text(", or run: ALTER TABLE {} SET LOGGED;", quote_table(heap.name)))};
  }
  if (auto lack = is_followed ? std::nullopt : find_lack_of_access(now, server)) return lack;
  if (!server.given_publication.empty()) {
    if (now.is_published() && !now.is_narrowed) return std::nullopt;
    return Finding{
        .message = text("the publication {} has {} of the selected table {}", server.publication(),
                        now.is_narrowed ? "only some rows or columns" : "none", name),
        .remedy = text(
            "Publish all of it: ALTER PUBLICATION {} ADD TABLE {}; or leave it out with --exclude.",
            quote_name(server.publication()), quote_table(now.table->name))};
  }
  if (auto lack = find_lack_of_identity(now, server)) return lack;
  if (may_publish(now)) return std::nullopt;
  return Finding{
      .message = text("{} may not publish {}, as it is not its owner", server.account, name),
      .remedy =
          "Make the account a member of the owner's role, leave the table out with --exclude, or "
          "have a superuser make a publication and name it in the address: ?publication=NAME."};
}

Status refuse_obstacles(const Catalog& catalog, const SourceServer& server) {
  constexpr std::size_t kMostNamed = 10;
  std::vector<Finding> obstacles;
  for (const auto& [oid, now] : catalog.tables) {
    if (auto obstacle = find_obstacle(now, server, /*is_followed=*/false)) {
      obstacles.push_back(std::move(*obstacle));
    }
  }
  if (obstacles.empty()) return {};
  if (obstacles.size() == 1)
    return fail(ErrorKind::kConfig, obstacles[0].message, obstacles[0].remedy);
  std::string advice;
  for (const Finding& obstacle : obstacles | std::views::take(kMostNamed)) {
    advice += text("{}. {}\n  ", obstacle.message, obstacle.remedy);
  }
  return fail(ErrorKind::kConfig,
              text("{} of the selected tables cannot be replicated as they are", obstacles.size()),
              advice + "'tailrace check' lists them all.");
}

std::optional<Finding> check_publication(const Publication& publication,
                                         const SourceServer& server) {
  if (server.given_publication.empty() || publication.has_all_operations) return std::nullopt;
  const std::string name = quote_name(server.given_publication);
  if (!publication.exists) {
    return Finding{.message = text("the source has no publication {}", name),
                   .remedy = text("CREATE PUBLICATION {} FOR ALL TABLES;", name)};
  }
  return Finding{
      .message = text("the publication {} leaves out some changes", name),
      .remedy =
          text("ALTER PUBLICATION {} SET (publish = 'insert, update, delete, truncate');", name)};
}

Status Publisher::make_publication() {
  if (server_.given_publication.empty()) TRY(mend_settings(TRY(survey({})).catalog.publication));
  return {};
}

Result<PublishedCatalog> Publisher::update(const FollowedTables& followed) {
  PublishedCatalog state = TRY(survey(followed));
  if (const auto problem = check_publication(state.catalog.publication, server_)) {
    return fail(ErrorKind::kConfig, problem->message, problem->remedy);
  }
  if (server_.given_publication.empty()) {
    if (TRY(mend_settings(state.catalog.publication))) state = TRY(survey(followed));
    if (TRY(set_full_identities(state))) state = TRY(survey(followed));
    if (TRY(mend_members(state))) state = TRY(survey(followed));
  }
  for (const auto& [oid, now] : state.catalog.tables) {
    if (now.is_published() && !now.is_narrowed) continue;
    state.waiting.try_emplace(oid, text("{} is not published yet, as another session has it locked",
                                        now.table->name.display()));
  }
  return state;
}

void Publisher::vouch_for_partitions(Catalog& catalog) const {
  if (published_empty_.empty()) return;
  for (auto& [oid, now] : catalog.tables) {
    for (const auto& [partition, heap] : now.evidence.heaps) {
      if (published_empty_.contains(heap.membership)) now.heaps[partition].was_born_here = true;
    }
  }
}

Result<PublishedCatalog> Publisher::survey(const FollowedTables& followed) {
  PublishedCatalog state{
      TRY(read_catalog(connection_, server_.options.selection, server_.publication()))};
  vouch_for_partitions(state.catalog);
  std::erase_if(state.catalog.tables, [&](const auto& table) {
    return is_unlogged(table.second) && !followed.contains(table.first);
  });
  for (const auto& [oid, now] : state.catalog.tables) {
    if (auto obstacle = find_obstacle(now, server_, followed.contains(oid))) {
      state.waiting[oid] = {std::move(obstacle->message), std::move(obstacle->remedy)};
    }
  }
  return state;
}

// One that has left changes out is made afresh, which has every table read again.
Result<bool> Publisher::mend_settings(const Publication& publication) {
  const std::string name = quote_name(server_.publication());
  const std::string settings = text("(publish_via_partition_root = false{})",
                                    connection_.version() < kPublishesGeneratedColumns
                                        ? ""
                                        : ", publish_generated_columns = stored");
  if (publication.has_all_operations) {
    if (!publication.via_root && !publication.lacks_generated_columns) return false;
    // If another account owns it, it serves as it is.
    const auto altered = try_to_run(text("ALTER PUBLICATION {} SET {}", name, settings));
    return !altered && altered.error().kind == ErrorKind::kConfig ? false : altered;
  }
  if (publication.exists)
    log_warning(text("the publication {} was edited, and is made again", name));
  auto made = try_to_run(
      text("DROP PUBLICATION IF EXISTS {0}; CREATE PUBLICATION {0} WITH {1}", name, settings));
  if (made && *made) return true;
  if (made) return fail(ErrorKind::kTransient, text("the publication {} is locked", name));
  made.error().advice = "Grant CREATE on the database, or name a publication in the address.";
  return within("cannot make a publication", std::move(made));
}

Result<bool> Publisher::set_full_identities(const PublishedCatalog& state) {
  bool has_changed = false;
  for (const auto& [oid, now] : state.catalog.tables) {
    if (state.waiting.contains(oid)) continue;
    for (const auto& [heap_oid, heap] : now.heaps) {
      if (heap.has_identity) continue;
      // Writers would queue behind a wait for this lock.
      if (!TRY(try_to_run(text("LOCK ONLY {0} NOWAIT; ALTER TABLE ONLY {0} REPLICA IDENTITY FULL",
                               quote_table(heap.name))))) {
        continue;
      }
      log_info(text("{} now has REPLICA IDENTITY FULL", heap.name.display()));
      has_changed = true;
    }
  }
  return has_changed;
}

Result<bool> Publisher::mend_members(const PublishedCatalog& state) {
  Relations wanted;
  for (const auto& [oid, now] : state.catalog.tables) {
    const auto is_safe = [](const auto& heap) { return heap.second.has_identity; };
    if (state.waiting.contains(oid) || now.is_narrowed ||
        !std::ranges::all_of(now.heaps, is_safe)) {
      continue;
    }
    wanted.merge(members_for(now));
  }
  const std::string alter = text("ALTER PUBLICATION {}", quote_name(server_.publication()));
  bool has_changed = false;
  for (const Reply::Row& row : TRY(connection_.query(
           "SELECT c.oid, nspname, relname FROM pg_publication p JOIN pg_publication_rel ON "
           "prpubid "
           "= p.oid JOIN pg_class c ON c.oid = prrelid JOIN pg_namespace n ON n.oid = relnamespace "
           "WHERE pubname = $1",
           {server_.publication()}))) {
    if (wanted.erase(static_cast<Oid>(row.integer(0))) > 0) continue;
    const TableName name{row.string(1), row.string(2)};
    has_changed |= TRY(within("cannot stop publishing " + name.display(),
                              try_to_run(text("{} DROP TABLE ONLY {}", alter, quote_table(name)))));
  }
  for (const auto& [oid, name] : wanted) {
    const CatalogTable* table = state.catalog.find(oid);
    if (table != nullptr && table->is_published_whole) continue;
    if (!TRY(within("cannot publish " + name.display(), try_to_add(oid, name)))) continue;
    has_changed = true;
    if (table == nullptr) TRY(note_if_empty(oid));
  }
  return has_changed;
}

// The name may have passed to another table since the look, which must not be published unseen.
Result<bool> Publisher::try_to_add(Oid oid, const TableName& name) {
  return try_to_run(text(
      "ALTER PUBLICATION {} ADD TABLE ONLY {}; SELECT 1 / ({}::regclass = {})::int",
      quote_name(server_.publication()), quote_table(name), quote_literal(quote_table(name)), oid));
}

Result<bool> Publisher::try_to_run(const std::string& statement) {
  const auto done = connection_.query(std::string(kBriefWrite) + statement);
  if (done) return true;
  // In turn: no such table, schema or member; a member already; a lock; a deadlock; another table;
  // a table that has become unlogged.
  for (const std::string_view state :
       {"42P01", "3F000", "42704", "42710", "55P03", "40P01", "22012", "22023"}) {
    if (connection_.last_error().state == state) return false;
  }
  return std::unexpected(done.error());
}

Status Publisher::note_if_empty(Oid partition) {
  if (!TRY(find_writers(connection_, select_tree(partition), "")).empty()) return {};
  const auto empty = connection_.query(text(
      "SET LOCAL lock_timeout = 50; SELECT r.oid FROM pg_publication_rel r JOIN pg_publication "
      "p ON p.oid = prpubid WHERE prrelid = {0} AND pubname = {1} AND pg_relation_size({0}) = 0",
      partition, quote_literal(server_.publication())));
  if (!empty) return connection_.broken() ? std::unexpected(empty.error()) : Status();
  if (empty->count() > 0) published_empty_.insert(static_cast<Oid>(empty->row().integer(0)));
  return {};
}

// What a transaction wrote to a table before it was published never comes, so the table must not be
// copied until that transaction has ended. The same goes for what it wrote before a label or an
// object was renamed, which comes with the old name.
Status Publisher::wait_for_early_writers(PublishedCatalog& state, const FollowedTables& followed,
                                         Lsn stream_start) {
  auto earlier = std::exchange(early_writers_, {});
  // A table that has to wait is read in full afterwards, which a moment's patience usually avoids.
  const Clock::time_point deadline = Clock::now() + Duration(300);
  for (const auto& [oid, now] : state.catalog.tables) {
    const auto known = followed.find(oid);
    const Evidence* evidence = known == followed.end() ? nullptr : known->second;
    const bool is_respelt = evidence != nullptr && has_respelt_values(*evidence, now);
    const std::string relations = is_respelt ? select_tree(oid) : newly_published(evidence, now);
    if (state.waiting.contains(oid) || relations.empty()) continue;
    EarlyWriters& early = early_writers_[oid] = earlier[oid];
    if (const std::string current = describe_membership(now.evidence);
        early.membership != current) {
      early = {current, TRY(find_lasting_writers(connection_, relations, deadline))};
    } else if (!early.open.empty()) {
      early.open = TRY(find_writers(connection_, select_tree(oid), early.open));
    }
    if (early.open.empty() && server_.may_overlook_new_tables && !early.has_later_stream) {
      if (!early.ended_by) early.ended_by = TRY(read_fence(connection_));
      early.has_later_stream = stream_start >= *early.ended_by;
      if (early.has_later_stream) {
        // A commit that the earlier stream left out may not be visible yet.
        early.open = TRY(find_writers(connection_, select_tree(oid), ""));
      } else if (!state.new_stream_from || early.ended_by < state.new_stream_from) {
        state.new_stream_from = early.ended_by;
      }
    }
    if (early.open.empty() && (early.has_later_stream || !server_.may_overlook_new_tables))
      continue;
    state.waiting[oid] = {text("{} waits for the transactions that wrote to it before {}",
                               now.table->name.display(),
                               is_respelt ? "the text of its values changed" : "it was published")};
  }
  return {};
}

}  // namespace tailrace::postgres
