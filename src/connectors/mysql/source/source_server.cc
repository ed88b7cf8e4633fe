#include "connectors/mysql/source/source_server.h"

#include "base/text.h"
#include "connectors/mysql/values/sql_text.h"

namespace tailrace::mysql {
namespace {

// A pipeline may leave a connection unused, or a result unread, for as long as its sink is busy.
constexpr std::string_view kPatientSession =
    "SET wait_timeout = 2147483, net_write_timeout = 2147483";

constexpr std::string_view kVariables =
    "SHOW GLOBAL VARIABLES WHERE Variable_name IN ('log_bin', 'binlog_format', "
    "'binlog_row_image', 'binlog_checksum', 'sync_binlog', 'binlog_expire_logs_seconds', "
    "'binlog_expire_logs_auto_purge', 'default_storage_engine', 'system_time_zone', "
    "'binlog_order_commits', 'log_replica_updates', 'log_slave_updates', 'gtid_mode', 'read_only')";

std::string quote_account(std::string_view account) {
  const std::size_t at = account.rfind('@');
  std::string quoted;
  append_string_literal(quoted, account.substr(0, at));
  if (at == std::string_view::npos) return quoted;
  quoted += '@';
  append_string_literal(quoted, account.substr(at + 1));
  return quoted;
}

Result<LogPoint> point_in(const TextRow& row) {
  const auto offset = parse_number<std::uint64_t>(row.size() < 2 ? "" : row[1].value_or(""));
  if (!offset) return fail(ErrorKind::kFatal, "the server gave a log position that is no number");
  return LogPoint{row[0].value_or(""), *offset};
}

std::unexpected<Error> no_log() {
  return fail(ErrorKind::kConfig, "the source has no binary log",
              "Start the server with --log-bin.");
}

}  // namespace

Result<SourceServerPtr> SourceServer::describe(Connection& connection, ConnectionSettings settings,
                                               SourceOptions options, AcceptedRisks accepted) {
  auto server = std::make_shared<SourceServer>();
  server->facts_ = connection.facts();
  server->settings_ = std::move(settings);
  server->settings_.endpoints = {server->facts_.endpoint};
  if (server->facts_.lower_case_table_names != 0) {
    options.selection = options.selection.for_lower_case_names();
  }
  server->options_ = std::move(options);
  server->accepted_ = accepted;
  TRY(connection.execute(kPatientSession));
  server->variables_ = TRY(read_named_values(connection, kVariables));
  server->account_ =
      quote_account(TRY(connection.query_value("SELECT CURRENT_USER()")).value_or(""));
  return server;
}

Result<std::unique_ptr<Connection>> SourceServer::connect() const {
  auto connection = TRY(Connection::open(settings_));
  if (connection->server() != name()) {
    return fail(ErrorKind::kTransient, text("{} now leads to another server", display()),
                "If a proxy spreads connections over several servers, list the servers themselves "
                "in the address.");
  }
  TRY(connection->execute(kPatientSession));
  return connection;
}

std::string SourceServer::display() const {
  return text("{}:{}", facts_.endpoint.host, facts_.endpoint.port.value_or(0));
}

ServerDialect SourceServer::dialect() const {
  return {facts_.mariadb, facts_.version, facts_.lower_case_table_names,
          to_lower(variable("default_storage_engine")), variable("system_time_zone") == "UTC"};
}

AssemblerOptions SourceServer::assembler_options() const {
  return {.memory = options_.memory,
          .spill_directory = options_.spill_directory,
          .spill_limit = options_.spill_limit};
}

PositionMode SourceServer::position_mode() const {
  if (facts_.mariadb) return PositionMode::kMariaGtid;
  return variable("gtid_mode") == "ON" ? PositionMode::kGtid : PositionMode::kOffset;
}

std::string SourceServer::variable(const std::string& variable_name) const {
  const auto found = variables_.find(variable_name);
  return found == variables_.end() ? "" : found->second;
}

std::string SourceServer::grant(std::string_view privileges) const {
  return text("GRANT {} TO {};", privileges, account_);
}

Line::Line(SourceServerPtr server, std::string setup)
    : server_(std::move(server)), setup_(std::move(setup)) {}

Result<Connection*> Line::get() {
  if (connection_) return connection_.get();
  std::unique_lock lock(mutex_);
  if (interrupted_) return fail(ErrorKind::kTransient, "the connection was interrupted");
  lock.unlock();
  auto connection = TRY(server_->connect());
  if (!setup_.empty()) TRY(connection->execute(setup_));
  lock.lock();
  connection_ = std::move(connection);
  if (interrupted_) connection_->interrupt();
  return connection_.get();
}

void Line::hang_up() {
  const std::scoped_lock lock(mutex_);
  connection_.reset();
}

void Line::interrupt() {
  const std::scoped_lock lock(mutex_);
  interrupted_ = true;
  if (connection_) connection_->interrupt();
}

Result<LogStatus> read_log_status(Connection& connection) {
  const bool renamed = !connection.facts().mariadb && connection.facts().version >= 80200;
  const auto rows =
      TRY(connection.query(renamed ? "SHOW BINARY LOG STATUS" : "SHOW MASTER STATUS"));
  if (rows.empty() || rows[0].size() < 4) return no_log();
  return LogStatus{TRY(point_in(rows[0])), rows[0][2].value_or(""), rows[0][3].value_or("")};
}

Result<std::vector<LogPoint>> list_log_files(Connection& connection) {
  std::vector<LogPoint> files;
  const auto rows = TRY(connection.query("SHOW BINARY LOGS"));
  files.reserve(rows.size());
  for (const TextRow& row : rows) {
    files.push_back(TRY(point_in(row)));
    // The size of an encrypted file counts a header that its offsets do not.
    constexpr std::uint64_t kEncryptionHeaderSize = 512;
    if (row.size() > 2 && row[2] == "Yes" && files.back().offset >= kEncryptionHeaderSize) {
      files.back().offset -= kEncryptionHeaderSize;
    }
  }
  if (files.empty()) return no_log();
  return files;
}

Result<GtidSet> read_gtid_variable(Connection& connection, std::string_view variable) {
  const auto printed = TRY(connection.query_value(text("SELECT @@global.{}", variable)));
  // gtid_owned has a thread after each GTID, as in uuid:7#12:8#15.
  std::string set;
  bool in_thread = false;
  for (const char letter : printed.value_or("")) {
    in_thread = letter == '#' || (in_thread && letter >= '0' && letter <= '9');
    if (!in_thread) set += letter;
  }
  return GtidSet::parse(set);
}

Result<BinlogPosition> read_end(Connection& connection, PositionMode mode) {
  if (mode == PositionMode::kGtid) {
    GtidSet gtids = TRY(read_gtid_variable(connection, "gtid_executed"));
    return BinlogPosition(connection.server(), std::move(gtids),
                          TRY(read_log_status(connection)).end);
  }
  if (mode == PositionMode::kMariaGtid) {
    const auto printed = TRY(connection.query_value("SELECT @@global.gtid_binlog_pos"));
    MariaGtidList gtids = TRY(MariaGtidList::parse(printed.value_or("")));
    return BinlogPosition(connection.server(), std::move(gtids),
                          TRY(read_log_status(connection)).end);
  }
  return BinlogPosition(connection.server(), TRY(read_log_status(connection)).end);
}

// gtid_executed would not do: a transaction can be seen an instant before it is in there.
Result<PositionPtr> read_fence(Connection& connection) {
  return std::make_shared<BinlogPosition>(TRY(read_end(connection, PositionMode::kOffset)));
}

Result<std::map<std::string, std::string>> read_named_values(Connection& connection,
                                                             std::string_view statement) {
  std::map<std::string, std::string> values;
  const auto rows = TRY(connection.query(statement));
  for (const TextRow& row : rows) {
    values[to_lower(row.front().value_or(""))] = row.back().value_or("");
  }
  return values;
}

}  // namespace tailrace::mysql
