#include "connectors/postgres/source/source_server.h"

#include "base/log.h"
#include "base/text.h"

namespace tailrace::postgres {

void Alarms::raise(TablePtr outdated) {
  const std::scoped_lock lock(mutex_);
  raised_.outdated.push_back(std::move(outdated));
  any_ = true;
}

void Alarms::raise(CatalogTable reading) {
  const std::scoped_lock lock(mutex_);
  // While the sink is stalled, nobody takes them.
  const auto is_same = [&](const CatalogTable& earlier) {
    return earlier.oid == reading.oid && earlier.evidence == reading.evidence;
  };
  if (std::ranges::none_of(raised_.readings, is_same))
    raised_.readings.push_back(std::move(reading));
  any_ = true;
}

Alarms::Raised Alarms::take() {
  const std::scoped_lock lock(mutex_);
  any_ = false;
  return std::exchange(raised_, {});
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
      "confirmed_flush_lsn, pg_current_wal_lsn() - restart_lsn, safe_wal_size, active "
      "FROM pg_replication_slots WHERE slot_name = $1",
      {slot}));
  const Reply::Row row = reply.row();
  return SlotState{.exists = reply.count() > 0,
                   .is_usable = row.boolean(0),
                   .is_lost = row.boolean(1),
                   .is_active = row.boolean(5),
                   .confirmed = parse_lsn(row[2]).value_or(0),
                   .retained_bytes = row.integer(3),
                   .spare_bytes = row.is_null(4) ? std::nullopt : std::optional(row.integer(4))};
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

Status make_slot(Connection& connection, const SourceServer& server) {
  const SlotState state = TRY(read_slot(connection, server.slot));
  if (state.exists && !(state.is_usable && state.is_lost)) {
    return require_slot_at(state, server.slot, state.confirmed);
  }
  if (state.exists) TRY(connection.query("SELECT pg_drop_replication_slot($1)", {server.slot}));
  log_info(text("making the slot {}, which waits for the transactions now open", server.slot));
  connection.set_timeout(std::nullopt);
  // A standby keeps a copy of only those slots that have `failover`.
  const auto made =
      connection.query(text("SELECT pg_create_logical_replication_slot($1, 'pgoutput'{})",
                            connection.version() < kHasFailoverSlots ? "" : ", failover => true"),
                       {server.slot});
  connection.set_timeout(server.settings.read_timeout);
  if (made) return {};
  const bool was_refused = !connection.broken() && !connection.last_error().state.empty();
  return fail(was_refused ? ErrorKind::kConfig : ErrorKind::kTransient,
              "cannot make a replication slot: " + made.error().message,
              "'tailrace check' prints what the server and the account need.");
}

Status drop_slot(Connection& connection, const std::string& slot) {
  const std::string ours = "WHERE slot_name = $1 AND database = current_database()";
  TRY(connection.query(
      "SELECT pg_terminate_backend(active_pid, 4000) FROM pg_replication_slots " + ours, {slot}));
  TRY(connection.query(
      "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots " + ours, {slot}));
  return {};
}

}  // namespace tailrace::postgres
