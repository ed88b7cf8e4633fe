#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "connectors/mysql/binlog/assembler.h"
#include "connectors/mysql/client/connection.h"
#include "connectors/mysql/ddl/statement.h"
#include "connectors/mysql/source/accepted_risks.h"
#include "connectors/mysql/source/binlog_position.h"
#include "model/source.h"

namespace tailrace::mysql {

// The one server that a source's stream, fences and reads all use. Thread-safe.
class SourceServer {
 public:
  // Learns about the server at the other end of `connection`.
  static Result<std::shared_ptr<const SourceServer>> describe(Connection& connection,
                                                              ConnectionSettings settings,
                                                              SourceOptions options,
                                                              AcceptedRisks accepted);

  // Another connection. Fails if the address now leads to a different server.
  [[nodiscard]] Result<std::unique_ptr<Connection>> connect() const;

  [[nodiscard]] const ServerFacts& facts() const { return facts_; }
  [[nodiscard]] const std::string& name() const { return facts_.server; }
  // Its host and port, for messages.
  [[nodiscard]] std::string display() const;
  [[nodiscard]] const ConnectionSettings& settings() const { return settings_; }
  [[nodiscard]] const Selection& selection() const { return options_.selection; }
  [[nodiscard]] const AcceptedRisks& accepted() const { return accepted_; }
  [[nodiscard]] ServerDialect dialect() const;
  [[nodiscard]] AssemblerOptions assembler_options() const;
  // The best that the server offers.
  [[nodiscard]] PositionMode position_mode() const;
  // One of the global variables that bear on replication, as it was at first. Empty if the server
  // has none of that name.
  [[nodiscard]] std::string variable(const std::string& variable_name) const;
  // The statement that gives this account `privileges`, such as "SELECT ON `shop`.*".
  [[nodiscard]] std::string grant(std::string_view privileges) const;

 private:
  ConnectionSettings settings_;
  SourceOptions options_;
  AcceptedRisks accepted_;
  ServerFacts facts_;
  std::map<std::string, std::string> variables_;
  std::string account_;
};

using SourceServerPtr = std::shared_ptr<const SourceServer>;

// A connection to the server that is made when it is needed. One thread uses it, but any may call
// `interrupt`, which also ends the connections that would follow.
class Line {
 public:
  // `setup` is run on each new connection, unless it is empty.
  explicit Line(SourceServerPtr server, std::string setup = {});

  // Valid until `hang_up`.
  Result<Connection*> get();
  void hang_up();
  void interrupt();

 private:
  SourceServerPtr server_;
  std::string setup_;
  std::mutex mutex_;
  std::unique_ptr<Connection> connection_;
  bool interrupted_ = false;
};

// What SHOW BINARY LOG STATUS says.
struct LogStatus {
  LogPoint end;                    // Between two transactions, and past all that can be seen.
  std::string included_databases;  // binlog-do-db, joined by commas.
  std::string ignored_databases;
};

Result<LogStatus> read_log_status(Connection& connection);
// The end of each file, the oldest first. There is at least one.
Result<std::vector<LogPoint>> list_log_files(Connection& connection);
// A global variable that holds a GTID set, such as gtid_executed.
Result<GtidSet> read_gtid_variable(Connection& connection, std::string_view variable);
// All that is committed, and the end of the log, which is not before that.
Result<BinlogPosition> read_end(Connection& connection, PositionMode mode);
// The end of the log, which only a stream that has been there covers.
Result<PositionPtr> read_fence(Connection& connection);

// The rows of SHOW VARIABLES or SHOW STATUS, by names in lower case.
Result<std::map<std::string, std::string>> read_named_values(Connection& connection,
                                                             std::string_view statement);

}  // namespace tailrace::mysql
