#include "connectors/mysql/sink/mysql_sink.h"

#include <set>

#include "base/text.h"
#include "connectors/mysql/directory/directory.h"
#include "connectors/mysql/sink/intent.h"
#include "connectors/mysql/sink/keyless_writer.h"
#include "connectors/mysql/sink/labels.h"
#include "connectors/mysql/sink/read_back.h"
#include "connectors/mysql/sink/row_writer.h"
#include "connectors/mysql/sink/shadows.h"
#include "connectors/mysql/sink/survey.h"
#include "connectors/mysql/values/digest.h"
#include "connectors/mysql/values/sql_text.h"
#include "kit/apply/messages.h"
#include "kit/apply/own_columns.h"
#include "kit/apply/queued_target.h"
#include "kit/apply/server_sink.h"

namespace tailrace::mysql {
namespace sink {
namespace {

// A connection that is ready to write.
struct Session {
  std::unique_ptr<Connection> connection;
  Duration read_timeout;
  std::set<std::string> collations;
  bool logs_statements = false;  // Then the server warns about each that it thinks unsafe.
};

Result<std::set<std::string>> read_names(Connection& connection, std::string_view query) {
  std::set<std::string> names;
  for (const TextRow& row : TRY(connection.query(query))) names.insert(row[0].value_or(""));
  return names;
}

// Tries settings that not every server has, and that not every account may change. What follows
// from being refused one is reported with the tables that it concerns.
Status prefer_settings(Connection& connection) {
  for (const std::string_view setting :
       {"explicit_defaults_for_timestamp = 1", "sql_generate_invisible_primary_key = 0",
        "show_gipk_in_create_table_and_information_schema = 1", "sql_require_primary_key = 0",
        "range_optimizer_max_mem_size = 0", "note_verbosity = 'basic'",
        "sql_quote_show_create = 1"}) {
    const auto outcome = connection.execute(text("SET SESSION {}", setting));
    if (!outcome && connection.broken()) return std::unexpected(outcome.error());
  }
  return {};
}

// For the transactions to come. READ COMMITTED takes no gap locks, so pipelines do not block each
// other. At neither level does a SELECT take locks, over which the server might roll back.
Status set_isolation(Connection& connection, bool repeatable) {
  TRY(connection.execute(text("SET SESSION TRANSACTION ISOLATION LEVEL {}",
                              repeatable ? "REPEATABLE READ" : "READ COMMITTED")));
  return {};
}

Result<Session> open_session(const ConnectionSettings& settings, int lease_seconds) {
  Session session{TRY(Connection::open(settings, {.multi_statements = true, .found_rows = true})),
                  settings.read_timeout + std::chrono::seconds(lease_seconds)};
  Connection& connection = *session.connection;
  const ServerFacts& server = connection.facts();
  if (server.version < (server.mariadb ? 100600 : 80013)) {
    return fail(ErrorKind::kConfig, text("the target is version {}", server.version_text),
                "Use MySQL 8.0.13 or later, or MariaDB 10.6 or later, whose DDL is atomic.");
  }
  connection.set_read_timeout(session.read_timeout);
  // Each of these time-outs could otherwise keep the lease of a frozen owner alive.
  TRY(connection.execute(
      text("{0}, character_set_results = binary, foreign_key_checks = 0, unique_checks = 1, "
           "sql_notes = 1, wait_timeout = {1}, net_read_timeout = {1}, net_write_timeout = {1}, "
           "lock_wait_timeout = {1}, innodb_lock_wait_timeout = {1}, {2}",
           kStrictMode, lease_seconds, kDigestSetting)));
  TRY(prefer_settings(connection));
  session.logs_statements =
      TRY(connection.query_value("SELECT @@log_bin AND @@binlog_format = 'STATEMENT'")) == "1";
  TRY(set_isolation(connection, /*repeatable=*/session.logs_statements));
  session.collations = TRY(read_names(
      connection,
      text("SELECT {} FROM information_schema.COLLATION_CHARACTER_SET_APPLICABILITY",
           server.mariadb && server.version >= 101001 ? "FULL_COLLATION_NAME" : "COLLATION_NAME")));
  return session;
}

// Keeps the lease, which the server ends after `wait_timeout` of silence.
sql::ApplyQueue::Job ping(Connection& connection) {
  return [&connection]() -> Status {
    TRY(connection.execute("DO 0"));
    return {};
  };
}

// Whether the column holds more than NULL and a constant default.
Result<bool> holds_values(Connection& connection, const TableName& table, const Column& column) {
  const std::string name = quote_identifier(column.name);
  const std::string query = text("SELECT 1 FROM {} WHERE {} IS NOT NULL", quote_table(table), name);
  if (!TRY(connection.query_value(query + " LIMIT 1"))) return false;
  const auto other = connection.query_value(
      text("{0} AND NOT ({1} <=> DEFAULT({1}) AND CAST({1} AS BINARY) <=> CAST(DEFAULT({1}) AS "
           "BINARY)) LIMIT 1",
           query, name));
  // DEFAULT() is refused for a column that has none, or has an expression.
  if (!other && other.error().kind == ErrorKind::kTransient) return std::unexpected(other.error());
  return !other || other->has_value();
}

// This precedes the intent, so a change that is resumed after a crash is not judged again.
Status protect_own_columns(Connection& connection, const TargetCatalog& catalog,
                           const SchemaChange& change) {
  for (const sql::GainedColumn& gained : sql::gained_columns(change)) {
    const ExistingTable* table = catalog.loaded(gained.table);
    const auto place = table != nullptr ? table->find_column(gained.name) : std::nullopt;
    if (!place) continue;
    const Column& own = table->columns[*place].definition;
    if (!own.generated && TRY(holds_values(connection, gained.table, own))) {
      return sql::own_column_in_the_way(gained);
    }
  }
  return {};
}

class MysqlSink final : public sql::ServerSink<Store, Script, Packet> {
 public:
  MysqlSink(Session session, const std::string& database, const SinkOptions& options)
      : ServerSink(
            options, ping(*session.connection),
            Store(*session.connection, database.empty() ? "_tailrace" : database, options.pipeline),
            session.connection->facts().max_allowed_packet),
        session_(std::move(session)),
        connection_(*session_.connection),
        traits_{.keeps_collations = true,
                .keeps_additions = true,
                .names_ignore_case = connection_.facts().lower_case_table_names != 0,
                .database = database,
                .server = connection_.server(),
                .guarantee = sql::kGuarantee},
        dialect_(connection_.facts(), std::move(session_.collations)),
        catalog_(connection_) {}

  ~MysqlSink() override {
    // The server ends the session, and so the lease, once it has undone what was in flight.
    if (!queue().is_idle()) connection_.interrupt();
    queue().stop();
  }

  [[nodiscard]] const SinkTraits& traits() const override { return traits_; }
  SharedTarget* shared_target() override { return &directory_; }

  Result<SinkStatus> status() override {
    SinkStatus status = TRY(queue().call([&] { return store().status(); }));
    hide_intent(status.checkpoint);
    return status;
  }

  Result<std::vector<Finding>> check(std::span<const TablePtr> tables) override {
    return queue().call([&]() -> Result<std::vector<Finding>> {
      auto findings = TRY(find_table_problems(connection_, catalog_, dialect_, tables));
      findings.append_range(TRY(check_server(connection_, catalog_, store(), tables)));
      return findings;
    });
  }

  Result<std::vector<TargetState>> inspect(std::span<const TablePtr> tables) override {
    return queue().call([&]() -> Result<std::vector<TargetState>> {
      TRY(sql::refuse(TRY(find_table_problems(connection_, catalog_, dialect_, tables))));
      return read_states(connection_, catalog_, tables);
    });
  }

 private:
  Result<std::optional<Checkpoint>> take_over() override {
    return queue().call([&]() -> Result<std::optional<Checkpoint>> {
      std::optional<Checkpoint> checkpoint = TRY(store().acquire());
      if (!checkpoint) return checkpoint;
      catalog_.clear();  // An earlier owner may have changed any table.
      TRY(without_timeout(
          [&] { return IntentRunner(connection_, store(), catalog_).resume(*checkpoint); }));
      catalog_.clear();
      return checkpoint;
    });
  }

  Result<sql::LayoutPtr> describe(const TablePtr& table) override {
    // Only calls that wait use the catalog, so this thread may read it between them.
    const ExistingTable* existing = catalog_.loaded(table->name);
    if (existing == nullptr) {
      existing = TRY(queue().call([&] { return catalog_.find(table->name); }));
    }
    if (existing != nullptr) {
      if (const auto problem = check_engine(table->name, *existing)) {
        return fail(ErrorKind::kRejected, problem->message, problem->remedy);
      }
    }
    sql::LayoutPtr layout = TRY(sql::make_layout(table, existing, dialect_));
    if (may_confuse_labels(*layout)) {
      TRY(queue().call([&] { return require_distinct_labels(connection_, *layout); }));
    }
    // At any lower level, MariaDB's REPLACE cannot displace a row through such an index.
    if (existing->has_hashed_unique) {
      TRY(queue().call([&] { return set_isolation(connection_, /*repeatable=*/true); }));
    }
    return layout;
  }

  Status add_step(const sql::Step& step) override {
    if (!is_for_one_pass(step)) {
      return write_step(step, dialect_, session_.logs_statements, script());
    }
    const auto read = [&](const TaggedQuery& query, const TaggedRowVisitor& visit) -> Status {
      TRY(script().flush());
      return queue().call([&] {
        return without_timeout(
            [&] { return visit_tagged_rows(connection_, dialect_, query, visit); });
      });
    };
    return write_in_one_pass(step, dialect_, session_.logs_statements, script(), read);
  }

  Status add_rollback() override {
    TRY(script().add("ROLLBACK", {.slow = true}));
    // What was discarded may have been due to restore the mode.
    return script().add(kStrictMode);
  }

  Status run_statements(const Packet& packet) override {
    return run_packet(connection_, packet, store().pipeline());
  }

  Status run_commit() override {
    TRY(connection_.execute("COMMIT"));
    return {};
  }

  void use_timeout(bool wanted) override {
    connection_.set_read_timeout(wanted ? std::optional(session_.read_timeout) : std::nullopt);
  }

  Status run_alter(const SchemaChange& change, const CheckpointEdits& edits) override {
    return queue().call([&]() -> Status {
      TRY(catalog_.load_with_definitions(tables_to_load(change)));
      TRY(without_timeout([&] { return protect_own_columns(connection_, catalog_, change); }));
      std::set<std::string> databases = TRY(read_names(connection_, "SHOW DATABASES"));
      std::set<TableName> irreplaceable = TRY(find_irreplaceable(connection_, catalog_, change));
      std::vector<Action> actions =
          plan_change(change, dialect_, catalog_,
                      {std::move(databases), store().marker(), std::move(irreplaceable)});
      TRY(without_timeout([&] {
        return IntentRunner(connection_, store(), catalog_).run(std::move(actions), edits);
      }));
      for (const TableChange& step : change.steps) {
        if (step.before) catalog_.forget(step.before->name);
        if (step.after) catalog_.forget(step.after->name);
        if (step.shadow) catalog_.forget(step.shadow->name);
      }
      return {};
    });
  }

  Status run_query(const sql::Layout& layout, const sql::Query& query,
                   sql::FoundRows& rows) override {
    TRY(script().flush());
    return queue().call([&] {
      return without_timeout([&] { return read_rows(connection_, dialect_, layout, query, rows); });
    });
  }

  Result<std::optional<std::string>> run_digest(const sql::Layout& layout,
                                                const sql::Query& query) override {
    TRY(script().flush());
    return queue().call(
        [&] { return without_timeout([&] { return digest_rows(connection_, layout, query); }); });
  }

  Result<std::optional<std::string>> run_own_values_query(const Table& table) override {
    TRY(script().flush());
    return queue().call([&]() -> Result<std::optional<std::string>> {
      TRY(catalog_.load({&table.name, 1}));
      const ExistingTable* existing = catalog_.loaded(table.name);
      if (existing == nullptr) return std::nullopt;
      for (const Column& own : sql::own_columns(table, *existing)) {
        // The server adds this one by itself to a table with no key.
        if (table.key.empty() && own.name == "my_row_id") continue;
        if (TRY(without_timeout([&] { return holds_values(connection_, table.name, own); })))
          return own.name;
      }
      return std::nullopt;
    });
  }

  Session session_;
  Connection& connection_;
  const SinkTraits traits_;
  const Dialect dialect_;
  TargetCatalog catalog_;
  sql::QueuedTarget<TargetDirectory> directory_{queue(), connection_, store().database(),
                                                store().pipeline()};
};

}  // namespace
}  // namespace sink

Result<std::unique_ptr<Sink>> open_sink(const Address& address, const SinkOptions& options) {
  const ConnectionSettings settings = TRY(ConnectionSettings::from_address(address));
  const SinkOptions bounded = sql::with_bounded_lease(options);
  sink::Session session = TRY(sink::open_session(settings, bounded.lease_seconds));
  return std::make_unique<sink::MysqlSink>(std::move(session), address.path, bounded);
}

}  // namespace tailrace::mysql
