#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "model/change.h"
#include "model/checkpoint.h"
#include "model/finding.h"
#include "model/schema_change.h"
#include "model/table_reader.h"

namespace tailrace {

class SharedTarget;

// What every kind of sink is opened with.
struct SinkOptions {
  std::string pipeline = "default";            // Whose checkpoint and lease.
  std::size_t memory = std::size_t{96} << 20;  // For accepted changes, batches held included.
  int lease_seconds = 15;                      // How long a silent owner keeps the lease.
  const std::atomic<bool>* stop = nullptr;     // Once it is set, no call need wait for a reader.
  // For messages to show, where the `TableName::database` of the source's tables is a schema.
  std::string source_database;
};

// What a sink can do. The pipeline adapts to it.
struct SinkTraits {
  enum class Atomicity {
    kWhole,        // A commit's rows and checkpoint appear together or not at all.
    kAtLeastOnce,  // What was written cannot be taken back, so a crash may repeat it.
  };

  Atomicity atomicity = Atomicity::kWhole;
  // It holds tables, rather than a list of messages: it applies partial images and predicates, and
  // can be read back.
  bool holds_tables = true;
  // It compares text by the source's collations, so that a predicate finds the same rows.
  bool keeps_collations = false;
  bool has_databases = true;
  bool names_ignore_case = false;  // Table names that differ only in case are one table.
  std::string database;            // From the address: it receives the tables that have no route.
  std::string server;              // See `Source::server`. Empty if it cannot be a source.
  std::string guarantee;           // One sentence, for `check`.

  // The rest is for sinks that hold no tables.
  bool wants_cascades = true;     // It is to be sent the rows that foreign-key actions change.
  bool takes_truncations = true;  // Its readers can be told to forget all of a table's rows.
  std::string prefix;             // What the names of its streams of messages begin with, if any.
};

// What can be seen of a pipeline without owning it.
struct SinkStatus {
  Checkpoint checkpoint;             // Empty before the first run.
  std::optional<std::string> owner;  // Who holds the lease now, such as host:pid.
  std::uint64_t epoch = 0;
};

enum class TargetState { kMissing, kEmpty, kHasRows };

// A connection to a target, which holds the rows and the only checkpoint. It never reconnects, and
// keeps its lease alive by itself. Opening it changes nothing. One thread uses it.
//
// `write` and `commit` only accept work. An error may surface in any later call; commits before the
// failed one stand, and none after it is made. The sink can then only be destroyed, which releases
// the lease and discards what was not committed. Whether the last commit happened is learnt by
// acquiring a new sink.
class Sink {
 public:
  virtual ~Sink() = default;

  [[nodiscard]] virtual const SinkTraits& traits() const = 0;

  // These three change nothing and need no lease.
  virtual Result<SinkStatus> status() = 0;
  // Tests grants and settings, and whether these tables can be made or written as they stand.
  virtual Result<std::vector<Finding>> check(std::span<const TablePtr> tables) = 0;
  // A state for each table. Fails if one exists and could not hold that definition's rows.
  virtual Result<std::vector<TargetState>> inspect(std::span<const TablePtr> tables) = 0;

  // The other pipelines that write to this target. Null if it holds no tables to compete for.
  virtual SharedTarget* shared_target() { return nullptr; }

  // Takes the lease, raises the epoch, finishes any interrupted `alter`, and returns the
  // checkpoint. Returns nothing if another process still has the lease after about a second.
  virtual Result<std::optional<Checkpoint>> acquire() = 0;

  // Adds changes to the open transaction, and begins one if there is none. The effect is that of
  // applying them in order. The span lasts only for the call; what its changes point to lasts as
  // long as `owner` is held, or for a table, `shared_from_this()`. Blocks to stay within memory.
  virtual Status write(const BatchPtr& owner, std::span<const Change> changes) = 0;

  // Adds the messages for these kTruncate steps to the open transaction, as `write` would. A sink
  // that holds tables is given a kDeleteWhere that matches every row instead.
  virtual Status write_truncation(const SchemaChange& /*change*/, const Origin& /*origin*/) {
    return fail(ErrorKind::kFatal, "this sink cannot empty a table inside a transaction");
  }

  // Ends the open transaction, which may be empty, with `edits` in it. Commits happen in order, and
  // each first checks the epoch.
  virtual Status commit(const CheckpointEdits& edits) = 0;

  // Discards the open transaction.
  virtual Status abort() = 0;

  // How many of the commits accepted since `acquire` are durable. Does not wait.
  virtual Result<std::uint64_t> durable_commits() = 0;
  // Waits until they all are, unless that is up to readers who may never come. The open transaction
  // stays open.
  virtual Status flush() = 0;

  // Applies the steps and `edits` exactly once, whenever the process may die, and returns when they
  // are durable. No transaction may be open. A kCreate leaves a table that exists as it is.
  // `origin` is null for what a pipeline does on its own account, which message sinks do not
  // report.
  virtual Status alter(const SchemaChange& change, const Origin* origin,
                       const CheckpointEdits& edits) = 0;

  // A sink that holds tables reads them back, as the open transaction sees them. They come as kRead
  // changes in which only `columns` are present.

  // The rows that any of `predicates` matches. Each is a row as in kDeleteWhere, and all have the
  // same columns present.
  virtual Result<BatchPtr> find(const Table& table, std::span<const Value* const> predicates,
                                std::span<const std::size_t> columns) = 0;

  // The first `limit` rows in `range` of a table that has a key, by the sink's own key order.
  // `where` is a predicate, or null for every row.
  virtual Result<BatchPtr> scan(const Table& /*table*/, const Value* /*where*/,
                                const KeyRange& /*range*/, std::span<const std::size_t> /*columns*/,
                                std::size_t /*limit*/) {
    return fail(ErrorKind::kFatal, "this sink cannot be read back");
  }

  // Shows `visit` every row that `where` matches, whole, in bounded batches and any order. `visit`
  // must not call the sink.
  virtual Status read_all(const Table& /*table*/, const Value* /*where*/,
                          const std::function<void(const Batch&)>& /*visit*/) {
    return fail(ErrorKind::kFatal, "this sink cannot be read back");
  }

  // Like `read_all`, for the rows that any of `predicates` matches, which are as for `find`.
  virtual Status read_matching(const Table& /*table*/, std::span<const Value* const> /*predicates*/,
                               const std::function<void(const Batch&)>& /*visit*/) {
    return fail(ErrorKind::kFatal, "this sink cannot be read back");
  }

  // See `TableReader::digest_range`. Nothing unless the sink holds the table with the column types
  // and key order of `table`, in a dialect whose digests it can make.
  virtual Result<std::optional<std::string>> digest(const Table& /*table*/,
                                                    const KeyRange& /*range*/) {
    return std::nullopt;
  }
};

}  // namespace tailrace
