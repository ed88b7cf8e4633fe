#include "connectors/postgres/source/snapshot_reader.h"

#include "base/text.h"
#include "connectors/postgres/client/sql_text.h"
#include "connectors/postgres/client/types.h"
#include "connectors/postgres/source/column_lookup.h"
#include "model/columns.h"

// The stream passes on only what is visible, so no read has to wait for `seen`.

namespace tailrace::postgres {
namespace {

constexpr std::size_t kFirstRows = 256;
constexpr std::string_view kBegin = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";

std::string list_columns(const Table& table, std::span<const std::size_t> columns) {
  std::string list;
  for (const std::size_t column : columns) {
    list += (list.empty() ? "" : ",") + quote_name(table.columns[column].name);
  }
  return list;
}

std::string from_clause(const Table& table) {
  return text("FROM {}{}", is_partitioned(table) ? "" : "ONLY ", quote_table(table.name));
}

std::string select_all(const Table& table) {
  return text("SELECT {} {}", list_columns(table, all_columns(table)), from_clause(table));
}

Result<std::string> key_tuple(const std::string& key) {
  std::string tuple;
  std::string scratch;
  for (const Value& value : TRY(Value::decode_all(key))) {
    tuple += tuple.empty() ? '(' : ',';
    if (value.is_null() || value.is_absent()) {
      tuple += "NULL";
    } else {
      append_literal(tuple, input_text(value, scratch));
    }
  }
  return tuple + ')';
}

Result<std::string> within_range(const Table& table, const KeyRange& range) {
  const std::string key = list_columns(table, table.key);
  std::string sql = "WHERE true";
  if (!range.after.empty()) sql += text(" AND ({})>{}", key, TRY(key_tuple(range.after)));
  if (!range.last.empty()) sql += text(" AND ({})<={}", key, TRY(key_tuple(range.last)));
  return sql;
}

// Turns the server's text into a chunk's rows.
class RowCollector {
 public:
  explicit RowCollector(const TablePtr& table) : table_(*table) { batch_->tables = {table}; }

  // `cell` gives each column's text in turn, or nothing for NULL.
  template <typename Cell>
  Status add(const Cell& cell) {
    auto* row = batch_->arena.make<Value>(table_.columns.size());
    for (std::size_t i = 0; i < table_.columns.size(); ++i) {
      const std::optional<std::string_view> content = cell(static_cast<int>(i));
      const auto value =
          content ? decode_cell(table_.columns[i], *content, batch_->arena) : Value::null();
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

  Status add_line(std::string_view line) {
    return add([&](int) { return take_field(line, scratch_); });
  }

  // Runs a COPY. Returns whether rows were left out, as they came after the first `max_bytes`.
  Result<bool> copy_from(Connection& connection, const std::string& copy, std::size_t max_bytes) {
    bool is_cut = false;
    TRY(connection.copy_out(copy, [&](std::string_view line) {
      is_cut = is_cut || bytes_ > max_bytes;
      return is_cut ? Status() : add_line(line);
    }));
    return is_cut;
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

class SnapshotReader final : public TableReader {
 public:
  SnapshotReader(SourceServer& server, std::unique_ptr<Connection> connection)
      : server_(server), connection_(std::move(connection)) {
    // A scan may be long, and TCP's keepalives notice a server that has gone.
    connection_->set_timeout(std::nullopt);
  }

  Result<Chunk> read_range(const TablePtr& table, const KeyRange& range, std::size_t max_bytes,
                           const Position& /*seen*/) override {
    std::string where = TRY(within_range(*table, range));
    if (!range.where.empty()) where += text(" AND (\n{}\n)", range.where);
    if (range.share < 1) where += text(" AND random() < {}", range.share);
    const std::size_t limit = range.share <= 0 ? 0 : rows_for(*table, max_bytes);
    const std::string copy = text("COPY ({} {} ORDER BY {} LIMIT {}) TO STDOUT", select_all(*table),
                                  where, list_columns(*table, table->key), limit);
    return read(table, /*exact=*/false, [&](Connection& connection, RowCollector& rows) {
      return rows.copy_from(connection, copy, max_bytes).transform([&](bool is_cut) {
        return is_cut || (limit > 0 && rows.count() == limit);
      });
    });
  }

  Result<Chunk> read_keys(const TablePtr& table, const std::vector<std::string>& keys,
                          std::size_t max_bytes, bool lock, const Position& /*seen*/) override {
    std::vector<std::string> tuples;
    tuples.reserve(keys.size());
    for (const std::string& key : keys) tuples.push_back(TRY(key_tuple(key)));
    const std::string where =
        keys.empty() ? "false"
                     : text("({}) IN ({})", list_columns(*table, table->key), join(tuples, ","));
    const std::string copy = text("COPY ({} WHERE {}) TO STDOUT", select_all(*table), where);
    auto chunk = read(table, lock, [&](Connection& connection, RowCollector& rows) {
      return rows.copy_from(connection, copy, max_bytes);
    });
    end_snapshot();
    return chunk;
  }

  Result<std::optional<std::string>> find_boundary(const TablePtr& table, const KeyRange& range,
                                                   std::uint64_t rows) override {
    const std::string key = list_columns(*table, table->key);
    const auto reply =
        connection_->query(text("SELECT {0} {1} {2} ORDER BY {0} OFFSET {3} LIMIT 1", key,
                                from_clause(*table), TRY(within_range(*table, range)), rows));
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

  Result<Chunk> open_snapshot(const TablePtr& table, bool /*lock*/,
                              const Position& /*seen*/) override {
    snapshot_table_ = table;
    return read(table, /*exact=*/true, [&](Connection& connection, RowCollector&) -> Result<bool> {
      TRY(connection.query(text("COPY ({}) TO STDOUT", select_all(*table))));
      return false;
    });
  }

  Result<Chunk> read_snapshot(std::size_t max_bytes) override {
    if (!snapshot_) return fail(ErrorKind::kTransient, "the snapshot has ended");
    RowCollector rows(snapshot_table_);
    while (const auto line = TRY(snapshot_->next_copy_line())) {
      TRY(rows.add_line(*line));
      if (rows.bytes() >= max_bytes) return Chunk{.rows = rows.batch(), .more = true};
    }
    end_snapshot();
    return Chunk{.rows = rows.batch()};
  }

  Result<Contents> probe(const TableName& name) override {
    std::string literal;
    append_literal(literal, quote_table(name));
    const Reply found = TRY(connection_->query(text("SELECT to_regclass({})", literal)));
    if (found.row().is_null(0)) return Contents::kNoTable;
    const Reply rows = TRY(connection_->query(text("SELECT 1 FROM {} LIMIT 1", quote_table(name))));
    return rows.count() == 0 ? Contents::kNoRows : Contents::kRows;
  }

  Result<std::uint64_t> estimate_rows(const Table& table) override {
    const Reply reply = TRY(connection_->query(
        text("SELECT sum(greatest(reltuples, 0))::bigint FROM pg_class WHERE relkind = 'r' AND "
             "(oid = {0} OR oid IN (SELECT relid FROM pg_partition_tree({0})))",
             oid_of(table))));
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
  using Query = std::function<Result<bool>(Connection&, RowCollector&)>;

  // `query` tells whether more rows may follow. An exact read leaves its snapshot open.
  Result<Chunk> read(const TablePtr& table, bool exact, const Query& query) {
    end_snapshot();
    const std::optional<Lsn> place = exact ? std::optional(TRY(open_exact())) : std::nullopt;
    Connection& connection = exact ? *snapshot_ : *connection_;
    if (!exact) TRY(connection.query(std::string(kBegin)));
    // Taken before the snapshot, this keeps out a TRUNCATE or a rewrite, whose rows it cannot see.
    // Every SELECT takes the same lock.
    RowCollector rows(table);
    Result<bool> more = exact ? Result<bool>(false) : share_lock(*table);
    if (more) more = query(connection, rows);
    if (!more && more.error().kind == ErrorKind::kTransient) return std::unexpected(more.error());
    if (!more && !exact) TRY(connection.query("ROLLBACK"));
    const bool is_current = TRY(is_still_defined(*connection_, *table));
    if (more && !exact) TRY(connection.query("ROLLBACK"));

    if (!is_current) server_.alarms.raise(table);
    if (more && is_current) {
      note_size(*table, rows);
      const Lsn high = exact ? *place : TRY(read_fence(*connection_));
      return Chunk{rows.batch(), server_.at(high), exact, *more};
    }
    end_snapshot();
    return Chunk{
        .rows = RowCollector(table).batch(),
        .high = server_.at(TRY(read_fence(*connection_, true))),
        .refusal = more ? Error{ErrorKind::kTransient, "it has been altered"} : more.error()};
  }

  Result<bool> share_lock(const Table& table) {
    TRY(connection_->query(text("LOCK {} IN ACCESS SHARE MODE", quote_table(table.name))));
    return false;
  }

  // Only the making of a slot tells exactly where in the log a snapshot stands. This one goes with
  // its connection.
  Result<Lsn> open_exact() {
    auto connection = TRY(Connection::open(server_.settings, Connection::Mode::kReplication));
    connection->set_timeout(std::nullopt);
    {
      const std::scoped_lock lock(mutex_);
      snapshot_ = std::move(connection);
      if (is_interrupted_) snapshot_->interrupt();
    }
    const std::string process = TRY(snapshot_->query("SELECT pg_backend_pid()")).row().string(0);
    TRY(snapshot_->query(std::string(kBegin)));
    const Reply made = TRY(snapshot_->query(
        text("CREATE_REPLICATION_SLOT tailrace_read_{} TEMPORARY LOGICAL pgoutput (SNAPSHOT 'use')",
             process)));
    if (const auto lsn = parse_lsn(made.row()[1])) return *lsn;
    return malformed("slot");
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
  std::mutex mutex_;  // For `interrupt`.
  std::unique_ptr<Connection> snapshot_;
  bool is_interrupted_ = false;
};

}  // namespace

Result<std::unique_ptr<TableReader>> open_reader(SourceServer& server) {
  return std::make_unique<SnapshotReader>(server, TRY(Connection::open(server.settings)));
}

}  // namespace tailrace::postgres
