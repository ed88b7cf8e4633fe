#include "connectors/postgres/source/exact_snapshot.h"

#include "base/text.h"
#include "connectors/postgres/client/sql_text.h"
#include "connectors/postgres/source/visibility.h"

namespace tailrace::postgres {
namespace {

constexpr int kOrdinaryAttempts = 2;
constexpr Duration kShortestPause(250);
constexpr Duration kLongestPatience(30'000);

}  // namespace

void ExactSnapshots::note_attempt(Oid table) {
  const std::scoped_lock lock(mutex_);
  Attempts& attempts = attempts_[table];
  ++attempts.count;
  attempts.last = Clock::now();
}

void ExactSnapshots::note_success(Oid table) {
  const std::scoped_lock lock(mutex_);
  attempts_.erase(table);
}

bool ExactSnapshots::is_needed_for(Oid table) const {
  const std::scoped_lock lock(mutex_);
  const auto found = attempts_.find(table);
  return found != attempts_.end() && found->second.count >= kOrdinaryAttempts;
}

bool ExactSnapshots::is_attempt_due(Oid table) const {
  const std::scoped_lock lock(mutex_);
  const auto found = attempts_.find(table);
  if (found == attempts_.end()) return true;
  const Attempts& attempts = found->second;
  return Clock::now() - attempts.last > kShortestPause + (attempts.last - attempts.first) / 4;
}

Result<bool> ExactSnapshots::is_way_clear(Connection& connection) {
  const std::scoped_lock lock(mutex_);
  if (!blockers_ || !blockers_->empty()) {
    blockers_ = TRY(find_open_transactions(connection, blockers_.value_or("")));
  }
  return blockers_->empty();
}

Result<std::optional<Lsn>> ExactSnapshots::give_to(Connection& reader, const Settings& settings) {
  const std::scoped_lock slot_lock(slot_mutex_);
  {
    const std::scoped_lock lock(mutex_);
    blockers_.reset();
  }
  const auto maker = TRY(Connection::open(settings, Connection::Mode::kReplication));
  const std::string slot =
      "tailrace_read_" + TRY(maker->query("SELECT pg_backend_pid()")).row().string(0);
  maker->set_timeout(patience_);
  const auto made = maker->query(
      text("CREATE_REPLICATION_SLOT {} TEMPORARY LOGICAL pgoutput (SNAPSHOT 'export')", slot));
  if (!made && made.error().kind != ErrorKind::kTransient) return std::unexpected(made.error());
  // On a server whose transactions are all long, it must come to wait them out.
  patience_ = made ? kFirstPatience : std::min(2 * patience_, kLongestPatience);
  if (!made) return std::nullopt;
  const auto place = parse_lsn(made->row()[1]);
  if (!place) return malformed("slot");
  TRY(reader.query("SET TRANSACTION SNAPSHOT " + quote_literal(made->row()[2])));
  maker->set_timeout(settings.read_timeout);
  TRY(maker->query("DROP_REPLICATION_SLOT " + slot));
  return place;
}

}  // namespace tailrace::postgres
