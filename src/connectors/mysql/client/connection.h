#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/error.h"
#include "connectors/mysql/client/settings.h"

namespace tailrace::mysql {

// What a connection learnt when it logged in.
struct ServerFacts {
  bool mariadb = false;
  std::uint32_t version = 0;  // Such as 80402 for 8.4.2, or 101106 for 10.11.6.
  std::string version_text;
  // The same through any address, and different for different servers: MySQL's server_uuid, or for
  // MariaDB a digest of its host name, port, data directory and server_id.
  std::string server;
  std::uint32_t server_id = 0;
  int lower_case_table_names = 0;
  std::uint64_t max_allowed_packet = 0;
  std::uint64_t connection_id = 0;
  Endpoint endpoint;  // The one that answered.
};

struct ConnectOptions {
  bool multi_statements = false;  // For `execute_all`.
  bool found_rows = false;        // An UPDATE counts the rows it matched, not those it changed.
};

// What one statement did.
struct Outcome {
  std::uint64_t affected_rows = 0;
  std::uint32_t warnings = 0;
  std::string info;  // Such as "Rows matched: 1  Changed: 1  Warnings: 0". Often empty.
};

// What a round trip of several statements did. The server stops at the first that fails.
struct Outcomes {
  std::vector<Outcome> done;   // One for each statement that succeeded.
  std::optional<Error> error;  // Of the statement after those.
};

// A cell as the server's text protocol has it; nothing for NULL.
using Cell = std::optional<std::string_view>;
using TextRow = std::vector<std::optional<std::string>>;

// One TCP connection to MySQL or MariaDB. It never reconnects, reads no option file and refuses
// LOAD DATA LOCAL. Its session starts with utf8mb4, the zone +00:00, an empty sql_mode, autocommit,
// and no limit on a query's rows or time.
//
// Errors are classed: kConfig for logins, grants, TLS and an unknown database; kTransient for a
// lost or silent connection, a deadlock, a lock time-out, a shutdown, too many connections or a
// read-only server; kFatal for the rest. A server's message may quote values from the statement.
//
// One thread uses it at a time, but any may call `interrupt`.
class Connection {
 public:
  // Tries the endpoints in order.
  static Result<std::unique_ptr<Connection>> open(const ConnectionSettings& settings,
                                                  const ConnectOptions& options = {});
  ~Connection();
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  [[nodiscard]] const ServerFacts& facts() const { return facts_; }
  [[nodiscard]] const std::string& server() const { return facts_.server; }

  // The server's or the client library's number for the last error, such as 1062 for a duplicate
  // key. 0 if the last call succeeded.
  [[nodiscard]] unsigned error_number() const;
  // Whether the connection is lost or interrupted, so that it can only be destroyed.
  [[nodiscard]] bool broken() const;

  // Runs one statement, and discards any rows.
  Result<Outcome> execute(std::string_view statement);
  // Runs statements separated by semicolons, in one round trip.
  Outcomes execute_all(std::string_view statements);

  // For results that are small.
  Result<std::vector<TextRow>> query(std::string_view statement);
  // The first cell of the first row; nothing if it is NULL or there is no row.
  Result<std::optional<std::string>> query_value(std::string_view statement);

  // Starts a query whose rows are fetched one at a time. Any other statement first reads and
  // discards the rows that are left; destroying the connection does not.
  Status start_rows(std::string_view statement);
  // The next row, valid until the next call. Empty after the last.
  Result<std::span<const Cell>> next_row();
  // Ends the life of that row early, which gives back its memory if it is large.
  void release_row();

  // Sends a command of the replication protocol, after which only `read_packet` may be used.
  Status send_command(std::uint8_t command, std::string_view payload);
  // The next packet whole, however large, valid until the next call. Any error breaks the
  // connection.
  Result<std::string_view> read_packet();
  // Whether more has arrived. It may say no while a few kilobytes are buffered, but never says yes
  // when there is nothing.
  bool has_input();

  // The longest silence to wait out from now on; nothing for a statement that may take any time.
  void set_read_timeout(std::optional<Duration> timeout);
  // Such a statement is waited for only while this query gives 1. It is asked over a second
  // connection, each time that the last time-out has passed.
  void set_sign_of_life(std::string query);

  // Makes the running call and all later ones fail soon, as kTransient.
  void interrupt();

 private:
  struct Handle;

  Connection();

  static Result<std::unique_ptr<Connection>> open_one(const ConnectionSettings& settings,
                                                      const ConnectOptions& options,
                                                      const Endpoint& endpoint);
  Status prepare_session();
  Status send(std::string_view statement);
  Result<Outcome> finish_statement();
  std::unexpected<Error> failure();

  std::unique_ptr<Handle> handle_;
  ServerFacts facts_;
};

}  // namespace tailrace::mysql
