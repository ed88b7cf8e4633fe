#include "connectors/mysql/source/source_check.h"

#include "base/text.h"
#include "connectors/mysql/ddl/catalog.h"
#include "connectors/mysql/source/log_dump.h"
#include "connectors/mysql/values/sql_text.h"

namespace tailrace::mysql {
namespace {

constexpr std::int64_t kShortRetentionSeconds = 24 * 3600;
constexpr std::size_t kNamesShown = 10;
constexpr unsigned kDatabaseDenied = 1044;
constexpr const char* kNoChecksums =
    "the source's log has no checksums, so damage to it can pass unnoticed";
constexpr const char* kFiltersHideDdl =
    "the source's binlog-do-db or binlog-ignore-db goes by a session's default database, so a "
    "TRUNCATE or ALTER that is run from another can be missed";

std::string set_globally(const SourceServer& server, std::string_view assignment) {
  return server.facts().mariadb
             ? text("SET GLOBAL {}; and the same in the server's option file.", assignment)
             : text("SET PERSIST {};", assignment);
}

Status require_log_on(const SourceServer& server) {
  if (server.variable("log_bin") == "ON") return {};
  return fail(ErrorKind::kConfig, "the source's binary log is off (log_bin)",
              "Restart the server with log-bin in its option file, and without skip-log-bin.");
}

Status require_rows(const SourceServer& server) {
  const std::string format = server.variable("binlog_format");
  if (format == "ROW") return {};
  return fail(ErrorKind::kConfig,
              text("the source's binlog_format is {}, which logs statements, not rows", format),
              set_globally(server, "binlog_format = 'ROW'") + " Sessions must then reconnect.");
}

Status require_checksums(const SourceServer& server) {
  if (server.variable("binlog_checksum") != "NONE" || server.accepted().no_checksums) return {};
  return fail(ErrorKind::kConfig, kNoChecksums,
              set_globally(server, "binlog_checksum = 'CRC32'") +
                  " Or add accept=no-checksums to the source's address.");
}

Status require_log_status(const SourceServer& server, Connection& connection) {
  const auto status = read_log_status(connection);
  if (status) return {};
  if (status.error().kind != ErrorKind::kConfig) return std::unexpected(status.error());
  return fail(ErrorKind::kConfig, "the account may not ask where the binary log ends",
              server.grant("REPLICATION SLAVE, REPLICATION CLIENT ON *.*"));
}

Result<bool> is_replica(const SourceServer& server, Connection& connection) {
  const ServerFacts& facts = server.facts();
  const auto channels = connection.query(facts.mariadb           ? "SHOW ALL SLAVES STATUS"
                                         : facts.version < 80022 ? "SHOW SLAVE STATUS"
                                                                 : "SHOW REPLICA STATUS");
  if (channels) return !channels->empty();
  if (channels.error().kind != ErrorKind::kConfig) return std::unexpected(channels.error());
  // MariaDB asks a further privilege for that, but not for this.
  auto status = TRY(read_named_values(connection, "SHOW GLOBAL STATUS LIKE 'Slave%running'"));
  return status["slave_running"] == "ON" ||
         parse_number<int>(status["slaves_running"]).value_or(0) > 0;
}

Status require_replica_updates(const SourceServer& server, Connection& connection) {
  const bool renamed = !server.variable("log_replica_updates").empty();
  const std::string name = renamed ? "log_replica_updates" : "log_slave_updates";
  if (server.variable(name) == "ON" || !TRY(is_replica(server, connection))) return {};
  return fail(ErrorKind::kConfig, "the source is a replica that does not log what it replicates",
              text("Restart it with {} = ON, or read from its own source.", name));
}

Status require_dump(const SourceServer& server, Connection& connection) {
  TRY(read_file_created(server, TRY(read_log_status(connection)).end.file));
  return {};
}

class Report {
 public:
  // Notes a failure that the user must mend, and returns whether there was none.
  Result<bool> passes(Status status) {
    if (status) return true;
    if (status.error().kind == ErrorKind::kTransient) return std::unexpected(status.error());
    findings.push_back(
        {Finding::Severity::kProblem, status.error().message, status.error().advice});
    return false;
  }

  void warn(std::string message, std::string remedy) {
    findings.push_back({Finding::Severity::kWarning, std::move(message), std::move(remedy)});
  }

  std::vector<Finding> findings;
};

void warn_of_settings(const SourceServer& server, Report& report) {
  if (const std::string image = server.variable("binlog_row_image"); image != "FULL") {
    report.warn(text("the source's binlog_row_image is {}, so changes hold only some columns and "
                     "apply more slowly",
                     image),
                set_globally(server, "binlog_row_image = 'FULL'"));
  }
  report.findings.append_range(warn_of_log_risks(server));
}

Status warn_of_filters(const SourceServer& server, Connection& connection, Report& report) {
  if (!server.accepted().log_filters) return {};
  const LogStatus status = TRY(read_log_status(connection));
  if (status.included_databases.empty() && status.ignored_databases.empty()) return {};
  report.warn(
      kFiltersHideDdl,
      "Restart the server without that option, or USE a table's own database before DDL on it.");
  return {};
}

std::string some_of(std::vector<std::string> names) {
  if (names.size() <= kNamesShown) return join(names, ", ");
  const std::size_t others = names.size() - kNamesShown;
  names.resize(kNamesShown);
  return text("{} and {} more", join(names, ", "), others);
}

void warn_of_tables(const SourceServer& server, const Catalog& catalog, Report& report) {
  bool any_selected = false;
  std::vector<std::string> keyless;
  for (const TablePtr& table : catalog.tables) {
    if (!server.selection().contains(table->name)) continue;
    any_selected = true;
    if (table->key.empty()) keyless.push_back(table->name.display());
  }
  if (!any_selected) {
    report.warn("no table is selected, or the account can see none of them",
                text("Check the address's database, --tables and --exclude, or run: {}",
                     server.grant("SELECT ON *.*")));
  }
  if (!keyless.empty()) {
    report.warn(text("no primary key, nor a unique one over NOT NULL columns, identifies the rows "
                     "of {}: changes apply slowly, and a copy cannot be resumed",
                     some_of(std::move(keyless))),
                "Add a primary key to each, or leave them out with --exclude.");
  }
}

}  // namespace

std::int64_t log_retention_seconds(const SourceServer& server) {
  if (server.variable("binlog_expire_logs_auto_purge") == "OFF") return 0;
  return parse_number<std::int64_t>(server.variable("binlog_expire_logs_seconds")).value_or(0);
}

std::vector<Finding> warn_of_log_risks(const SourceServer& server) {
  Report report;
  if (server.variable("binlog_checksum") == "NONE" && server.accepted().no_checksums) {
    report.warn(kNoChecksums, set_globally(server, "binlog_checksum = 'CRC32'"));
  }
  if (const std::string sync = server.variable("sync_binlog"); sync != "1") {
    report.warn(text("the source's sync_binlog is {}, so a power cut can take transactions out of "
                     "its log",
                     sync),
                set_globally(server, "sync_binlog = 1"));
  }
  const std::int64_t retention = log_retention_seconds(server);
  if (retention != 0 && retention < kShortRetentionSeconds) {
    report.warn(text("the source keeps its log for {} s, and a pipeline that is stopped for longer "
                     "must read its tables again",
                     retention),
                set_globally(server, "binlog_expire_logs_seconds = 604800"));
  }
  return report.findings;
}

Status require_usable_log(const SourceServer& server, Connection& connection) {
  TRY(require_log_on(server));
  TRY(require_rows(server));
  TRY(require_checksums(server));
  TRY(require_log_status(server, connection));
  return require_replica_updates(server, connection);
}

Status require_database(const SourceServer& server, Connection& connection,
                        const std::string& database) {
  if (database.empty() || !server.selection().may_contain_database(database)) return {};
  const std::string name = quote_identifier(database);
  auto listed = connection.execute(text("SHOW TABLES FROM {} LIKE ''", name));
  if (listed) return {};
  if (listed.error().kind != ErrorKind::kTransient) listed.error().kind = ErrorKind::kConfig;
  if (connection.error_number() == kDatabaseDenied) {
    listed.error().advice =
        "Check the database's name, or run: " + server.grant(text("SELECT ON {}.*", name));
  }
  return std::unexpected(std::move(listed).error());
}

Status require_logged(const SourceServer& server, Connection& connection) {
  const LogStatus status = TRY(read_log_status(connection));
  const bool ignore_case = connection.facts().lower_case_table_names != 0;
  const auto lists = [&](const std::string& list, const std::string& database) {
    const std::string all = text(",{},", list);
    const std::string one = text(",{},", database);
    return ignore_case ? to_lower(all).contains(to_lower(one)) : all.contains(one);
  };
  const bool includes = !status.included_databases.empty();
  if (!includes && status.ignored_databases.empty()) return {};
  const std::vector<TableName> tables = TRY(list_tables(connection, server.selection()));
  for (const TableName& table : tables) {
    if (includes ? lists(status.included_databases, table.database)
                 : !lists(status.ignored_databases, table.database)) {
      continue;
    }
    return fail(
        ErrorKind::kConfig,
        text("the source's {} keeps the changes to {} out of its log",
             includes ? "binlog-do-db" : "binlog-ignore-db", table.display()),
        "Restart the server without that option, or leave the database out with --exclude.");
  }
  if (server.accepted().log_filters) return {};
  return fail(ErrorKind::kConfig, kFiltersHideDdl,
              "Restart the server without that option. Or, if DDL is always run after USE of its "
              "table's own database, add accept=log-filters to the source's address.");
}

Result<std::vector<Finding>> check_source(const SourceServer& server, Connection& connection,
                                          const std::string& database) {
  Report report;
  bool has_log = TRY(report.passes(require_log_on(server)));
  TRY(report.passes(require_rows(server)));
  has_log = has_log && TRY(report.passes(require_log_status(server, connection)));
  if (has_log) {
    TRY(report.passes(require_checksums(server)));
    TRY(report.passes(require_dump(server, connection)));
    TRY(report.passes(require_replica_updates(server, connection)));
    warn_of_settings(server, report);
    TRY(warn_of_filters(server, connection, report));
  }
  if (!TRY(report.passes(require_database(server, connection, database)))) return report.findings;
  const auto catalog = read_catalog(connection, server.selection());
  if (!catalog) {
    TRY(report.passes(std::unexpected(catalog.error())));
    return report.findings;
  }
  if (has_log) TRY(report.passes(require_logged(server, connection)));
  warn_of_tables(server, *catalog, report);
  return report.findings;
}

}  // namespace tailrace::mysql
