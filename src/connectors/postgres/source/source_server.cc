#include "connectors/postgres/source/source_server.h"

#include "base/log.h"
#include "base/text.h"
#include "connectors/postgres/client/sql_text.h"

namespace tailrace::postgres {
namespace {

constexpr int kPublishesGeneratedColumns = 180000;

Status create_publication(Connection& connection, const std::string& name) {
  if (TRY(connection.query("SELECT FROM pg_publication WHERE pubname = $1", {name})).count() > 0) {
    return {};
  }
  auto made = connection.query(text(
      "CREATE PUBLICATION {} WITH (publish_via_partition_root{})", quote_name(name),
      connection.version() < kPublishesGeneratedColumns ? ""
                                                        : ", publish_generated_columns = stored"));
  if (made) return {};
  made.error().advice = "Grant CREATE on the database, or name a publication in the address.";
  return std::unexpected(std::move(made.error()).within("cannot make a publication"));
}

// False if the table is locked, or has gone since the catalog was read.
Result<bool> publish(Connection& connection, const SourceServer& server, const CatalogTable& now) {
  const Table& table = *now.table;
  auto added =
      connection.query(text("SET LOCAL lock_timeout = 200; ALTER PUBLICATION {} ADD TABLE ONLY {}",
                            quote_name(server.publication()), quote_table(table.name)));
  if (added && !now.has_identity) log_warning(identity_warning(table).message);
  if (added) return true;
  const std::string& state = connection.last_error().state;
  if (state == "42P01" || state == "3F000" || state == "42710" || state == "55P03") return false;
  added.error().advice =
      "Make the account a member of the table's owner, or name a publication in the address.";
  return std::unexpected(std::move(added.error()).within("cannot publish " + table.name.display()));
}

}  // namespace

void Alarms::raise(TablePtr table) {
  const std::scoped_lock lock(mutex_);
  tables_.push_back(std::move(table));
  any_ = true;
}

std::vector<TablePtr> Alarms::take() {
  const std::scoped_lock lock(mutex_);
  any_ = false;
  return std::exchange(tables_, {});
}

void RowSizes::note(Oid table, std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  bytes_[table] = bytes;
}

std::optional<std::size_t> RowSizes::of(Oid table) const {
  const std::scoped_lock lock(mutex_);
  const auto found = bytes_.find(table);
  return found == bytes_.end() ? std::nullopt : std::optional(found->second);
}

Result<SlotState> read_slot(Connection& connection, const std::string& slot) {
  const Reply reply = TRY(connection.query(
      "SELECT plugin = 'pgoutput' AND database = current_database(), wal_status = 'lost', "
      "confirmed_flush_lsn, pg_current_wal_lsn() - restart_lsn, safe_wal_size "
      "FROM pg_replication_slots WHERE slot_name = $1",
      {slot}));
  const Reply::Row row = reply.row();
  return SlotState{
      reply.count() > 0, row.boolean(0),
      row.boolean(1),    parse_lsn(row[2]).value_or(0),
      row.integer(3),    row.is_null(4) ? std::nullopt : std::optional(row.integer(4))};
}

Status require_slot_at(const SlotState& state, const std::string& slot, Lsn from) {
  if (state.exists && !state.is_usable) {
    return fail(ErrorKind::kConfig,
                text("the slot {} is not one of pgoutput in this database", slot),
                "Name another in the address, or none.");
  }
  if (state.exists && !state.is_lost && state.confirmed <= from) return {};
  return fail(ErrorKind::kGap,
              !state.exists   ? text("the source's slot {} is gone", slot)
              : state.is_lost ? text("the source has given up the log that its slot {} kept", slot)
                              : text("the source's slot {} is at {}, past this pipeline's {}", slot,
                                     display_lsn(state.confirmed), display_lsn(from)),
              "Run 'tailrace recover' to go on and repair the tables.");
}

Status enrol(Connection& connection, const SourceServer& server) {
  if (const auto problem = TRY(check_publication(connection, server))) {
    return fail(ErrorKind::kConfig, problem->message, problem->remedy);
  }
  if (server.given_publication.empty()) TRY(create_publication(connection, server.slot));
  TRY(read_followed(connection, server));
  const SlotState state = TRY(read_slot(connection, server.slot));
  if (state.exists && !(state.is_usable && state.is_lost)) {
    return require_slot_at(state, server.slot, state.confirmed);
  }
  if (state.exists) TRY(connection.query("SELECT pg_drop_replication_slot($1)", {server.slot}));
  log_info(text("making the slot {}, which waits for the transactions now open", server.slot));
  connection.set_timeout(std::nullopt);
  const auto made =
      connection.query("SELECT pg_create_logical_replication_slot($1, 'pgoutput')", {server.slot});
  connection.set_timeout(server.settings.read_timeout);
  if (made) return {};
  return fail(connection.broken() ? ErrorKind::kTransient : ErrorKind::kConfig,
              "cannot make a replication slot: " + made.error().message,
              "'tailrace check' prints what the server and the account need.");
}

Result<Catalog> read_followed(Connection& connection, const SourceServer& server) {
  Catalog catalog = TRY(read_to_follow(connection, server));
  bool has_added = false;
  for (const auto& [oid, now] : catalog) {
    if (!now.is_published) has_added |= TRY(publish(connection, server, now));
  }
  if (has_added) catalog = TRY(read_to_follow(connection, server));
  return catalog;
}

Result<Catalog> read_to_follow(Connection& connection, const SourceServer& server) {
  Catalog catalog = TRY(read_catalog(connection, server.options.selection, server.publication()));
  std::erase_if(catalog, [](const auto& entry) { return !entry.second.is_logged; });
  for (const auto& [oid, now] : catalog) {
    if (!now.is_narrowed && (now.is_published || server.given_publication.empty())) continue;
    const std::string name = now.table->name.display();
    return fail(ErrorKind::kConfig,
                text("the publication {} has {} of the selected table {}", server.publication(),
                     now.is_narrowed ? "only some rows or columns" : "none", name),
                text("Publish all of it: ALTER PUBLICATION {} ADD TABLE {}; or leave it out with "
                     "--exclude.",
                     quote_name(server.publication()), quote_table(now.table->name)));
  }
  return catalog;
}

Result<std::optional<Finding>> check_publication(Connection& connection,
                                                 const SourceServer& server) {
  if (server.given_publication.empty()) return std::nullopt;
  const std::string name = quote_name(server.given_publication);
  const Reply reply = TRY(connection.query(
      "SELECT pubinsert AND pubupdate AND pubdelete AND pubtruncate AND (pubviaroot OR NOT EXISTS "
      "(SELECT FROM pg_partitioned_table)) FROM pg_publication WHERE pubname = $1",
      {server.given_publication}));
  if (reply.row().boolean(0)) return std::nullopt;
  if (reply.count() == 0) {
    return Finding{
        .message = text("the source has no publication {}", name),
        .remedy =
            text("CREATE PUBLICATION {} FOR ALL TABLES WITH (publish_via_partition_root);", name)};
  }
  return Finding{
      .message = text("the publication {} leaves out some changes, or splits partitions", name),
      .remedy = text("ALTER PUBLICATION {} SET (publish = 'insert, update, delete, truncate', "
                     "publish_via_partition_root);",
                     name)};
}

Finding identity_warning(const Table& table) {
  return {Finding::Severity::kWarning,
          text("{} has no replica identity, so once it is published the source refuses to UPDATE "
               "or DELETE its rows",
               table.name.display()),
          text("If it is ever updated, give it a primary key, or: ALTER TABLE {} REPLICA IDENTITY "
               "FULL;",
               quote_table(table.name))};
}

}  // namespace tailrace::postgres
