#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "connectors/mysql/binlog/gtid.h"
#include "connectors/mysql/values/table_map.h"
#include "model/change.h"
#include "model/schema_change.h"

namespace tailrace::mysql {

// One whole group of events in the log, or a stretch with none.
struct LogTransaction {
  enum class Kind : std::uint8_t {
    kCommit,     // Also DDL, a one-phase XA commit, and a group that ends in ROLLBACK.
    kXaPrepare,  // Has no changes: they come with the kXaCommit of the same `xid`.
    kXaCommit,
    kXaRollback,  // Its prepare may never have been read.
    // No transaction: the log is read up to `file` and `end`. Its origin has no id and no time.
    kProgress,
  };

  Kind kind = Kind::kCommit;
  std::optional<Gtid> gtid;  // Nothing if anonymous.
  std::optional<MariaGtid> maria_gtid;
  std::string_view file;
  std::uint64_t start = 0;  // Of its first event.
  std::uint64_t end = 0;    // Just after its last.
  std::int64_t time = 0;    // Of the commit, in microseconds since 1970.
  std::string xid;          // Such as X'6162',X'',1: hexadecimal in lower case, then the format id.
};

// A statement that was logged as text, other than those that begin and end transactions.
struct LogStatement {
  std::string_view query;     // In the character set of `client_collation`.
  std::string_view database;  // In UTF-8. May be empty.
  // It is a group of its own, as DDL is. Otherwise it is inside a transaction: DML, the CREATE
  // TABLE before the rows of a CREATE TABLE ... SELECT, or a statement on a temporary table.
  bool standalone = false;
  // A ROLLBACK or ROLLBACK TO followed, so it changed only tables that have no transactions.
  bool rolled_back = false;
  bool load_data = false;  // LOAD DATA, whose rows were logged as a file.
  bool has_xid = false;    // MySQL's DDL has one if its engine commits it atomically.
  bool mariadb = false;
  std::uint32_t server_version = 0;  // Of the server that wrote the file, such as 80402.

  // Those of all the tables that it read or wrote, its triggers' too. Empty if they were not
  // listed: by MariaDB, or where there are many or a foreign key may lead to others.
  std::vector<std::string_view> used_databases;

  std::int64_t time = 0;          // What NOW(6) gave, in microseconds since 1970.
  std::uint16_t event_flags = 0;  // See `EventHeader`.
  std::uint16_t error_code = 0;   // Not 0 if the statement failed part of the way through.

  // The session's variables. Each is 0, empty or nothing if it was not logged.
  std::uint64_t sql_mode = 0;
  std::uint32_t session_flags = 0;
  std::uint32_t client_collation = 0;
  std::uint32_t connection_collation = 0;
  std::uint32_t server_collation = 0;
  std::uint32_t database_collation = 0;
  std::uint32_t default_collation_for_utf8mb4 = 0;
  // MariaDB's `character_set_collations`: a set's compiled default, and what stands in for it.
  std::vector<std::pair<std::uint32_t, std::uint32_t>> default_collations;
  std::string_view time_zone;
  std::optional<bool> explicit_defaults_for_timestamp;

  [[nodiscard]] bool checks_foreign_keys() const { return (session_flags & (1U << 26)) == 0; }
};

// What an `Assembler` asks its owner. Calls come in commit order, only once a transaction is whole
// and checked, from inside `feed` and `take`. Views last for the call. An error ends the stream.
class LogHandler {
 public:
  struct ResolvedTable {
    TablePtr table;  // Null skips its rows.
    // Goes out ahead of the whole transaction, with no place. Usually null.
    std::shared_ptr<const SchemaChange> schema_change;
    bool screened = false;  // See `screen_rows`.
  };

  virtual ~LogHandler() = default;

  // Asked first, once for each transaction and each kProgress. If the answer is yes, nothing comes
  // out for it, and a transaction is followed by a kProgress at its end. The rows of a kXaPrepare
  // are kept all the same, and a kXaCommit needs no prepare.
  virtual bool already_committed(const LogTransaction& transaction) = 0;

  // Asked next: appends `Origin::place`. A kProgress with no place is left out of the batch.
  virtual void encode_place(const LogTransaction& transaction, std::string& place) = 0;

  // Answers to these two are kept until DDL or `Assembler::forget_tables`. The map of a table that
  // is not wanted is never parsed. A table that does not match its map is an error.
  virtual bool wants_table(const TableName& name) = 0;
  virtual Result<ResolvedTable> resolve_table(const TableMap& map) = 0;

  // Sees all of a transaction's rows for a `screened` table before any comes out. A change goes out
  // as a `ResolvedTable`'s does, and the table's rows are skipped from then on.
  virtual std::shared_ptr<const SchemaChange> screen_rows(std::span<const Change> /*rows*/) {
    return nullptr;
  }

  // Null if the statement changes nothing. A standalone statement's change has the transaction's
  // place. Any other goes out as a transaction of its own with no place, ahead of the rows; so a
  // crash can leave it committed, and then it must give null when it is read again.
  virtual Result<std::shared_ptr<const SchemaChange>> judge_statement(
      const LogStatement& statement) = 0;
};

}  // namespace tailrace::mysql
