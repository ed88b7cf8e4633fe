#include "connectors/postgres/sink/postgres_sink.h"

#include <array>
#include <set>

#include "base/fault.h"
#include "base/text.h"
#include "connectors/postgres/directory/directory.h"
#include "connectors/postgres/sink/ddl.h"
#include "connectors/postgres/sink/dialect.h"
#include "connectors/postgres/sink/long_keys.h"
#include "connectors/postgres/sink/read_back.h"
#include "connectors/postgres/sink/row_writer.h"
#include "connectors/postgres/sink/shadows.h"
#include "connectors/postgres/sink/survey.h"
#include "kit/apply/messages.h"
#include "kit/apply/queued_target.h"
#include "kit/apply/server_sink.h"

namespace tailrace::postgres {
namespace sink {
namespace {

// Each new table holds a few of the server's locks until its transaction ends.
constexpr std::size_t kTablesPerTransaction = 200;

// A connection that is ready to write.
struct Session {
  std::unique_ptr<Connection> connection;
  Duration read_timeout;
  std::string server;
  std::string schema;
  ZeroDates zero_dates = ZeroDates::kStop;
  bool is_replica = false;
};

Result<Session> open_session(const Settings& settings, int lease_seconds) {
  Session session{.read_timeout = settings.read_timeout + std::chrono::seconds(lease_seconds),
                  .schema = settings.own_value("schema")};
  if (session.schema.size() > kLongestName) {
    return fail(ErrorKind::kConfig, "the address's schema is over PostgreSQL's 63 bytes",
                "Name a shorter one.");
  }
  if (const std::string rule = settings.own_value("zero-dates"); rule == "-infinity") {
    session.zero_dates = ZeroDates::kMinusInfinity;
  } else if (!rule.empty() && rule != "stop") {
    return fail(ErrorKind::kConfig, text("'{}' is no rule for zero-dates", rule),
                "Use stop or -infinity.");
  }
  session.connection = TRY(Connection::open(settings));
  Connection& connection = *session.connection;
  connection.set_timeout(session.read_timeout);
  session.server = TRY(connection.identify());
  // The time-outs end the lease of a frozen owner. A commit must be durable, as the source may then
  // forget it. Rows are found through their keys, whatever the statistics of a new table say.
  TRY(connection.query(
      text("SET idle_session_timeout = '{0}s'; SET idle_in_transaction_session_timeout = '{0}s'; "
           "SET lock_timeout = '{0}s'; SET enable_hashjoin = off; SET enable_mergejoin = off; "
           "SET random_page_cost = 1; SELECT set_config('synchronous_commit', 'local', false) "
           "WHERE current_setting('synchronous_commit') = 'off'",
           lease_seconds)));
  session.is_replica = connection.query("SET session_replication_role = replica").has_value();
  return session;
}

// Keeps the lease.
sql::ApplyQueue::Job ping(Connection& connection) {
  return [&connection]() -> Status {
    TRY(connection.query("SELECT"));
    return {};
  };
}

class PostgresSink final : public sql::ServerSink<Store, Script, Packet> {
 public:
  PostgresSink(Session session, const SinkOptions& options)
      : ServerSink(options, ping(*session.connection),
                   Store(*session.connection, session.schema.empty() ? "_tailrace" : session.schema,
                         options.pipeline, std::chrono::seconds(options.lease_seconds))),
        session_(std::move(session)),
        connection_(*session_.connection),
        traits_{.keeps_additions = true,
                .database = session_.schema,
                .server = session_.server,
                .guarantee = sql::kGuarantee},
        catalog_(connection_) {}

  ~PostgresSink() override {
    connection_.interrupt();
    queue().stop();
  }

  [[nodiscard]] const SinkTraits& traits() const override { return traits_; }
  SharedTarget* shared_target() override { return &directory_; }

  Result<SinkStatus> status() override {
    return queue().call([&] { return store().status(); });
  }

  Result<std::vector<Finding>> check(std::span<const TablePtr> tables) override {
    return queue().call([&]() -> Result<std::vector<Finding>> {
      auto findings = TRY(find_table_problems(catalog_, tables, session_.is_replica));
      findings.append_range(
          TRY(check_server(connection_, catalog_, store(), tables, session_.is_replica)));
      return findings;
    });
  }

  Result<std::vector<TargetState>> inspect(std::span<const TablePtr> tables) override {
    return queue().call([&]() -> Result<std::vector<TargetState>> {
      TRY(sql::refuse(TRY(find_table_problems(catalog_, tables, session_.is_replica))));
      return read_states(connection_, catalog_, tables);
    });
  }

 private:
  Result<std::optional<Checkpoint>> take_over() override {
    return queue().call([&] {
      catalog_.clear();  // An earlier owner may have changed any table.
      return store().acquire();
    });
  }

  Result<sql::LayoutPtr> describe(const TablePtr& table) override {
    // Only calls that wait use the catalog, so this thread may read it between them.
    const ExistingTable* existing = catalog_.loaded(table->name);
    if (existing == nullptr) {
      existing = TRY(queue().call([&] { return catalog_.find(table->name); }));
    }
    if (existing != nullptr) {
      if (const auto problem = check_writable(table->name, *existing, session_.is_replica)) {
        return fail(ErrorKind::kRejected, problem->message, problem->remedy);
      }
    }
    return sql::make_layout(table, existing, Dialect());
  }

  Status add_step(const sql::Step& step) override {
    const TablePtr& table = step.layout->table;
    if (catalog_.loaded(table->name) == nullptr) TRY(describe(table));
    if (needs_digested_key(step, *catalog_.loaded(table->name))) {
      TRY(script().flush());
      TRY(queue().call([&] {
        return without_timeout([&] { return digest_key(connection_, catalog_, *step.layout); });
      }));
      newly_digested_.insert(table->name);
    }
    return write_step(step, *catalog_.loaded(table->name), session_.zero_dates, script());
  }

  Status add_rollback() override {
    for (const TableName& name : newly_digested_) catalog_.forget(name);
    return script().add("ROLLBACK");
  }

  Status run_statements(const Packet& packet) override {
    return run_packet(connection_, packet, store().pipeline());
  }

  Status run_commit() override {
    TRY(connection_.query("COMMIT"));
    return {};
  }

  void use_timeout(bool wanted) override {
    connection_.set_timeout(wanted ? std::optional(session_.read_timeout) : std::nullopt);
  }

  Status run_alter(const SchemaChange& change, const CheckpointEdits& edits) override {
    return queue().call([&] { return without_timeout([&] { return alter_now(change, edits); }); });
  }

  Status alter_now(const SchemaChange& change, const CheckpointEdits& edits) {
    Script direct([&](const Packet& packet) { return run_statements(packet); });
    const auto begin_now = [&] {
      return store().add_begin(direct).and_then([&] { return direct.flush(); });
    };
    TRY(begin_now());
    TRY(protect_own_columns(connection_, catalog_, change));
    // Making a table again does no harm, so the first of many may be committed ahead of the rest.
    bool only_creates = true;
    std::size_t count = 0;
    for (const TableChange& step : change.steps) {
      TRY(take_step(step));
      only_creates = only_creates && step.kind == TableChange::Kind::kCreate;
      if (!only_creates || ++count % kTablesPerTransaction != 0) continue;
      TRY(run_commit());
      TRY(begin_now());
    }
    TRY(store().add_edits(edits, direct));
    TRY(direct.flush());
    fault_point("sink.before_alter_commit");
    return run_commit();
  }

  // Such a table is emptied by a DELETE, which would run the actions of the foreign keys.
  Status refuse_cascading(const TableName& name) {
    catalog_.forget(name);
    const ExistingTable* existing = TRY(catalog_.find(name));
    if (existing == nullptr || !existing->is_referenced) return {};
    const auto problem = check_writable(name, *existing, session_.is_replica);
    return problem ? fail(ErrorKind::kFatal, problem->message, problem->remedy) : Status();
  }

  Status take_step(const TableChange& step) {
    if (step.shadow || step.kind == TableChange::Kind::kTruncate) {
      TRY(refuse_cascading(step.before->name));
    }
    if (step.kind == TableChange::Kind::kMakeShadow)
      return make_shadow(connection_, catalog_, step);
    if (step.kind != TableChange::Kind::kSwapShadow) {
      return apply_step(connection_, catalog_, step, session_.zero_dates);
    }
    if (newly_digested_.erase(step.shadow->name) > 0) newly_digested_.insert(step.after->name);
    return swap_shadow(connection_, catalog_, step, session_.zero_dates);
  }

  Result<std::optional<std::string>> run_own_values_query(const Table& table) override {
    TRY(script().flush());
    // The catalog is read afresh only between transactions, so that it holds nothing uncommitted.
    const bool may_reload = !in_transaction();
    return queue().call([&] {
      if (may_reload) catalog_.forget(table.name);
      return without_timeout([&] { return sink::find_own_values(connection_, catalog_, table); });
    });
  }

  Status run_query(const sql::Layout& layout, const sql::Query& query,
                   sql::FoundRows& rows) override {
    TRY(script().flush());
    return queue().call([&]() -> Status {
      const ExistingTable* existing = TRY(catalog_.find(layout.table->name));
      const bool by_digest = existing != nullptr && existing->has_digested_key &&
                             !newly_digested_.contains(layout.table->name);
      // An error would otherwise spoil the open transaction.
      if (in_transaction()) TRY(connection_.query("SAVEPOINT reading"));
      Status read = without_timeout([&] {
        return read_rows(connection_, layout, query, session_.zero_dates, by_digest, rows);
      });
      if (in_transaction() && !connection_.broken()) {
        TRY(connection_.query(read ? "RELEASE reading" : "ROLLBACK TO reading; RELEASE reading"));
      }
      return read;
    });
  }

  Session session_;
  Connection& connection_;
  const SinkTraits traits_;
  TargetCatalog catalog_;
  sql::QueuedTarget<TargetDirectory> directory_{queue(), connection_, store().schema(),
                                                store().pipeline()};
  // Their keys keep the old order for as long as this sink lives, as a scan may be half done.
  std::set<TableName> newly_digested_;
};

}  // namespace
}  // namespace sink

Result<std::unique_ptr<Sink>> open_sink(const Address& address, const SinkOptions& options) {
  const Settings settings =
      TRY(Settings::from_address(address, std::array<std::string, 2>{"schema", "zero-dates"}));
  const SinkOptions bounded = sql::with_bounded_lease(options);
  return std::make_unique<sink::PostgresSink>(
      TRY(sink::open_session(settings, bounded.lease_seconds)), bounded);
}

}  // namespace tailrace::postgres
