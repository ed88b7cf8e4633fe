#include "connectors/postgres/source/snapshot_reader.h"

#include <array>
#include <deque>

#include "base/text.h"
#include "connectors/postgres/client/sql_text.h"
#include "connectors/postgres/client/types.h"
#include "connectors/postgres/source/column_lookup.h"
#include "connectors/postgres/source/table_scan.h"
#include "model/snapshot_gate.h"

// The stream passes on only what is visible, so no read has to wait for `seen`.

namespace tailrace::postgres {
namespace {

constexpr std::size_t kFirstRows = 256;
constexpr std::string_view kOutOfLocks = "53200";
constexpr std::string_view kLocked = "55P03";
constexpr std::string_view kInvalidText = "22P02";
constexpr std::string_view kNoSuchTable = "42P01";
constexpr std::string_view kBegin = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";

bool has_user_types(const Table& table) {
  return std::ranges::any_of(table.columns,
                             [](const Column& column) { return column.native_type.contains('.'); });
}

// Whether the error may mean that a label or an object that a key names has been renamed.
bool is_unknown_spelling(const Table& table, std::string_view state) {
  constexpr auto kNoSuchObject =
      std::to_array<std::string_view>({kNoSuchTable, "42704", "42883", "3F000"});
  if (state == kInvalidText) return has_user_types(table);
  return std::ranges::contains(kNoSuchObject, state) &&
         std::ranges::any_of(table.key,
                             [&](std::size_t i) { return is_of_names(table.columns[i]); });
}

// Turns the server's text into a chunk's rows.
class RowCollector {
 public:
  explicit RowCollector(const TablePtr& table) : table_(*table) { batch_->tables = {table}; }

  // `cell` gives each column's text in turn, or nothing for NULL.
  template <typename Cell>
  Status add(const Cell& cell, DecodeCell decode = decode_cell) {
    auto* row = batch_->arena.make<Value>(table_.columns.size());
    for (std::size_t i = 0; i < table_.columns.size(); ++i) {
      const std::optional<std::string_view> content = cell(static_cast<int>(i));
      const auto value =
          content ? decode(table_.columns[i], *content, batch_->arena) : Value::null();
      if (!value) {
        return fail(ErrorKind::kFatal, text("a value of column {} is not of the type {}",
                                            table_.columns[i].name, table_.columns[i].native_type));
      }
      row[i] = *value;
      bytes_ += sizeof(Value) + (value->has_bytes() ? value->bytes().size() : 0);
    }
    bytes_ += sizeof(Change);
    batch_->changes.push_back({.operation = Operation::kRead, .table = &table_, .after = row});
    return {};
  }

  // The line cannot be read again.
  Status add_line(std::string_view line) {
    return add([&](int) { return take_field(line, scratch_); }, take_cell);
  }

  // Takes lines until it has more than `max_bytes`.
  TableScan::Visit taking(std::size_t max_bytes) {
    return [this, max_bytes](std::string_view line) -> Result<bool> {
      if (bytes_ > max_bytes) return false;
      TRY(add_line(line));
      return true;
    };
  }

  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  [[nodiscard]] std::size_t count() const { return batch_->changes.size(); }
  [[nodiscard]] const BatchPtr& batch() const { return batch_; }

 private:
  const Table& table_;
  BatchPtr batch_ = std::make_shared<Batch>();
  std::size_t bytes_ = 0;
  std::string scratch_;
};

class SnapshotReader final : public TableReader, public SnapshotGate {
 public:
  SnapshotReader(SourceServer& server, std::unique_ptr<Connection> connection)
      : server_(server), connection_(std::move(connection)) {
    // A scan may be long, and TCP's keepalives notice a server that has gone.
    connection_->set_timeout(std::nullopt);
  }

  SnapshotGate* snapshot_gate() override { return this; }

  Result<Chunk> read_range(const TablePtr& table, const KeyRange& range, std::size_t max_bytes,
                           const Position& /*seen*/) override {
    std::string where = TRY(within_range(*table, range));
    if (!range.where.empty()) where += text(" AND (\n{}\n)", range.where);
    if (range.share < 1) where += text(" AND random() < {}", range.share);
    const std::size_t limit = range.share <= 0 ? 0 : rows_for(*table, max_bytes);
    const Read how{.has_condition = !range.where.empty()};
    return read(table, how, [&](TableScan& scan, RowCollector& rows) {
      return scan.read_first(where, limit, max_bytes, rows.taking(max_bytes));
    });
  }

  Result<Chunk> read_keys(const TablePtr& table, const std::vector<std::string>& keys,
                          std::size_t max_bytes, bool lock, const Position& /*seen*/) override {
    const bool is_exact = lock && TRY(server_.exact_snapshots.is_way_clear(*connection_));
    auto chunk = read(table, {.is_apart = is_exact, .is_exact = is_exact, .holds_stream = lock},
                      [&](TableScan& scan, RowCollector& rows) {
                        return scan.read_keys(keys, rows.taking(max_bytes));
                      });
    end_snapshot();
    return chunk;
  }

  Result<std::optional<std::string>> find_boundary(const TablePtr& table, const KeyRange& range,
                                                   std::uint64_t rows) override {
    if (is_partitioned(*table)) {
      const Reply tree =
          TRY(connection_->query("SELECT count(*) FROM " + select_tree(oid_of(*table)) + " tree"));
      if (has_too_many_partitions(tree.row().integer(0), server_)) return std::nullopt;
    }
    const std::string key = list_columns(*table, table->key);
    const auto reply =
        connection_->query(text("SELECT {0} FROM {1} WHERE {2} ORDER BY {0} OFFSET {3} LIMIT 1",
                                key, own_rows(*table), TRY(within_range(*table, range)), rows));
    if (!reply && reply.error().kind == ErrorKind::kTransient)
      return std::unexpected(reply.error());
    if (!reply || reply->count() == 0) return std::nullopt;
    Arena arena;
    std::string boundary;
    for (std::size_t i = 0; i < table->key.size(); ++i) {
      const auto value =
          decode_cell(table->columns[table->key[i]], reply->row()[static_cast<int>(i)], arena);
      if (!value) return std::nullopt;
      value->encode(boundary);
    }
    return boundary;
  }

  Result<bool> is_ready_for_snapshot(const Table& table) override {
    const Reply locks = TRY(connection_->query(
        text("SELECT FROM pg_locks WHERE relation IN {} AND mode = 'AccessExclusiveLock' AND "
             "database = (SELECT oid FROM pg_database WHERE datname = current_database())",
             select_tree(oid_of(table)))));
    if (locks.count() > 0) return false;
    ExactSnapshots& exact = server_.exact_snapshots;
    const Oid oid = oid_of(table);
    if (!exact.is_needed_for(oid) || exact.is_attempt_due(oid)) return true;
    return exact.is_way_clear(*connection_);
  }

  Result<Chunk> open_snapshot(const TablePtr& table, bool /*lock*/,
                              const Position& /*seen*/) override {
    return open_snapshot_where(table, "true");
  }

  Result<Chunk> open_snapshot_where(const TablePtr& table, const std::string& where) override {
    snapshot_table_ = table;
    ExactSnapshots& exact = server_.exact_snapshots;
    const Read how{
        .is_apart = true,
        .is_exact = exact.is_needed_for(oid_of(*table)) && TRY(exact.is_way_clear(*connection_)),
        .holds_stream = true};
    exact.note_attempt(oid_of(*table));
    return read(table, how, [&](TableScan& scan, RowCollector&) -> Result<bool> {
      later_copies_.assign_range(scan.copy_all(where));
      TRY(start_next_copy());
      return false;
    });
  }

  Result<Chunk> read_snapshot(std::size_t max_bytes) override {
    if (!snapshot_) return fail(ErrorKind::kTransient, "the snapshot has ended");
    server_.exact_snapshots.note_success(oid_of(*snapshot_table_));
    RowCollector rows(snapshot_table_);
    while (true) {
      while (const auto line = TRY(snapshot_->next_copy_line())) {
        TRY(rows.add_line(*line));
        if (rows.bytes() >= max_bytes) return Chunk{.rows = rows.batch(), .more = true};
      }
      if (later_copies_.empty()) break;
      // A partition may have been renamed or dropped since the snapshot began.
      if (Status started = start_next_copy(); !started) {
        return Chunk{.rows = rows.batch(), .refusal = std::move(started.error())};
      }
    }
    end_snapshot();
    return Chunk{.rows = rows.batch()};
  }

  Result<Contents> probe(const TableName& name) override {
    std::string literal;
    append_literal(literal, quote_table(name));
    const Reply found = TRY(connection_->query(text("SELECT to_regclass({})", literal)));
    if (found.row().is_null(0)) return Contents::kNoTable;
    auto reply = connection_->query(text("SELECT 1 FROM {} LIMIT 1", quote_table(name)));
    if (!reply && connection_->last_error().state == kOutOfLocks) return Contents::kUnknown;
    const Reply rows = TRY(std::move(reply));
    return rows.count() == 0 ? Contents::kNoRows : Contents::kRows;
  }

  Result<std::uint64_t> estimate_rows(const Table& table) override {
    const Reply reply = TRY(connection_->query(
        text("SELECT sum(greatest(reltuples, 0))::bigint FROM pg_class WHERE relkind = 'r' AND "
             "oid IN {}",
             select_tree(oid_of(table)))));
    return reply.row().integer(0);
  }

  Result<Table> complete_definition(const Table& table) override {
    return postgres::complete_definition(*connection_, table);
  }

  Result<std::optional<int>> compare_text(const Column& column, const Value& left,
                                          const Value& right, bool like) override {
    return postgres::compare_text(*connection_, column, left, right, like);
  }

  void interrupt() override {
    const std::scoped_lock lock(mutex_);
    is_interrupted_ = true;
    connection_->interrupt();
    if (snapshot_) snapshot_->interrupt();
  }

 private:
  // Tells whether more rows may follow.
  using Query = std::function<Result<bool>(TableScan&, RowCollector&)>;

  struct Read {
    bool is_apart = false;  // On a connection of its own, whose snapshot stays open.
    bool is_exact = false;  // If the server can give such a snapshot soon.
    bool holds_stream = false;
    bool has_condition = false;
  };

  // What a read's transaction found.
  struct Outcome {
    std::optional<Lsn> place;         // Of an exact snapshot.
    std::optional<CatalogTable> now;  // If the read needs the catalog.
    bool has_left = false;            // It is no longer a selected table of its own.
    bool more = false;
  };

  Result<Chunk> read(const TablePtr& table, const Read& how, const Query& query) {
    end_snapshot();
    if (how.is_apart) TRY(connect_apart());
    Connection& connection = how.is_apart ? *snapshot_ : *connection_;
    TRY(connection.query(std::string(kBegin)));
    // The lock's holder may be waiting for another snapshot, which cannot end until the stream
    // moves.
    if (how.holds_stream) TRY(connection.query("SET LOCAL lock_timeout = 200"));
    Outcome outcome;
    if (how.is_exact) {
      outcome.place = TRY(server_.exact_snapshots.give_to(connection, server_.settings));
    }
    RowCollector rows(table);
    Status done = run(connection, *table, query, rows, outcome);
    const std::string state = done ? "" : connection.last_error().state;
    if (state == kOutOfLocks) done = lack_of_locks(done.error());
    const bool is_locked = state == kLocked;
    if (!done && !is_locked && done.error().kind == ErrorKind::kTransient)
      return std::unexpected(done.error());
    if (!done && !how.is_apart) TRY(connection.query("ROLLBACK"));
    const bool is_respelt = is_unknown_spelling(*table, state) && !how.has_condition;
    const bool is_current =
        !outcome.has_left && !is_respelt && TRY(is_still_defined(*connection_, *table));
    if (done && !how.is_apart) TRY(connection.query("ROLLBACK"));

    if (!is_current) server_.alarms.raise(table);
    if (done && is_current) {
      note_size(*table, rows);
      const bool is_exact = outcome.place && TRY(has_same_files(*outcome.now));
      const bool is_news = outcome.now && report(std::move(*outcome.now));
      const Lsn high = is_exact ? *outcome.place : TRY(read_fence(*connection_, is_news));
      return Chunk{rows.batch(), server_.at(high), is_exact, outcome.more};
    }
    end_snapshot();
    // With the table as it was, it is a partition that has just been renamed.
    const bool may_pass = done || state == kNoSuchTable;
    return Chunk{
        .rows = RowCollector(table).batch(),
        .high = server_.at(TRY(read_fence(*connection_, true))),
        .refusal = may_pass ? Error{ErrorKind::kTransient, "it has been altered"} : done.error()};
  }

  Status run(Connection& connection, const Table& table, const Query& query, RowCollector& rows,
             Outcome& outcome) {
    // Taken before the snapshot, this keeps out a TRUNCATE or a rewrite, whose rows it cannot see.
    // Every SELECT takes the same lock.
    TRY(connection.query(text("LOCK ONLY {} IN ACCESS SHARE MODE", quote_table(table.name))));
    if (outcome.place || is_partitioned(table) ||
        std::ranges::any_of(table.columns, may_change_text)) {
      Catalog catalog = TRY(read_catalog_in_transaction(connection, server_.options.selection,
                                                        server_.publication(), oid_of(table)));
      auto found = catalog.tables.extract(oid_of(table));
      outcome.has_left = found.empty();
      if (outcome.has_left) return {};
      outcome.now = std::move(found.mapped());
    }
    TableScan scan(connection, server_, table, outcome.now ? &*outcome.now : nullptr);
    outcome.more = TRY(query(scan, rows));
    return {};
  }

  static std::unexpected<Error> lack_of_locks(const Error& error) {
    return fail(ErrorKind::kConfig, error.message,
                "Raise max_locks_per_transaction on the source, or grant SELECT on each partition, "
                "so that a few can be read at a time.");
  }

  // An exact snapshot is older than its lock, so a TRUNCATE or a rewrite may have come between.
  Result<bool> has_same_files(const CatalogTable& then) {
    std::vector<std::string> files;
    files.reserve(then.evidence.heaps.size());
    for (const auto& [oid, heap] : then.evidence.heaps)
      files.push_back(text("({},{})", oid, heap.file));
    if (files.empty()) return true;
    return TRY(connection_->query(
                   text("SELECT FROM (VALUES {}) heap(relid, file) WHERE "
                        "pg_relation_filenode(relid::oid) IS DISTINCT FROM file::oid",
                        join(files, ","))))
               .count() == 0;
  }

  // The stream must know of every partition, label and name that the sink may get rows with, as one
  // may be gone before its next look. Returns whether this reader has not reported the like before.
  bool report(CatalogTable seen) {
    const bool is_news = seen.oid != reported_table_ || seen.evidence != reported_;
    reported_table_ = seen.oid;
    if (is_news) reported_ = seen.evidence;
    server_.alarms.raise(std::move(seen));
    return is_news;
  }

  Status connect_apart() {
    auto connection = TRY(Connection::open(server_.settings));
    connection->set_timeout(std::nullopt);
    const std::scoped_lock lock(mutex_);
    snapshot_ = std::move(connection);
    if (is_interrupted_) snapshot_->interrupt();
    return {};
  }

  Status start_next_copy() {
    TRY(snapshot_->query(later_copies_.front()));
    later_copies_.pop_front();
    return {};
  }

  void end_snapshot() {
    const std::scoped_lock lock(mutex_);
    snapshot_.reset();
  }

  [[nodiscard]] std::size_t rows_for(const Table& table, std::size_t max_bytes) const {
    if (const auto size = server_.row_sizes.of(oid_of(table))) return max_bytes / *size + 1;
    return std::min(kFirstRows, max_bytes / sizeof(Change) + 1);
  }

  void note_size(const Table& table, const RowCollector& rows) {
    if (rows.count() > 0) server_.row_sizes.note(oid_of(table), rows.bytes() / rows.count());
  }

  SourceServer& server_;
  const std::unique_ptr<Connection> connection_;
  TablePtr snapshot_table_;
  std::deque<std::string> later_copies_;  // Of the open snapshot.
  Oid reported_table_ = 0;
  Evidence reported_;
  std::mutex mutex_;  // For `interrupt`.
  std::unique_ptr<Connection> snapshot_;
  bool is_interrupted_ = false;
};

}  // namespace

Result<std::unique_ptr<TableReader>> open_reader(SourceServer& server) {
  return std::make_unique<SnapshotReader>(server, TRY(Connection::open(server.settings)));
}

}  // namespace tailrace::postgres
