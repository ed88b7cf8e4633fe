#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "model/checkpoint.h"
#include "model/finding.h"
#include "model/sink_reader.h"
#include "model/sink_writer.h"

namespace tailrace {

class OwnColumns;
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
  // It takes kMakeShadow and kSwapShadow, so that a table keeps its grants, indexes and triggers
  // through a reload. If not, a shadow is swapped in by a kDrop and a kRename in one `alter`.
  bool keeps_additions = false;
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

// A connection to a target, which holds the rows and the only checkpoint. Opening it changes
// nothing, and it can be looked at with no lease. Only `acquire` gives a way to write.
//
// It never reconnects, and keeps its lease alive by itself. Destroying it releases the lease and
// discards what was not committed. One thread uses it, and all that it hands out lasts as long.
class Sink {
 public:
  struct Ownership {
    SinkWriter* writer = nullptr;
    Checkpoint checkpoint;  // Empty before the first run.
  };

  virtual ~Sink() = default;

  [[nodiscard]] virtual const SinkTraits& traits() const = 0;

  virtual Result<SinkStatus> status() = 0;
  // Tests grants and settings, and whether these tables can be made or written as they stand.
  virtual Result<std::vector<Finding>> check(std::span<const TablePtr> tables) = 0;
  // A state for each table. Fails if one exists and could not hold that definition's rows.
  virtual Result<std::vector<TargetState>> inspect(std::span<const TablePtr> tables) = 0;

  // Takes the lease, raises the epoch, and finishes any interrupted `SinkWriter::alter`. Returns
  // nothing if another process still has the lease after about a second.
  virtual Result<std::optional<Ownership>> acquire() = 0;

  // Null exactly if the sink holds messages rather than tables.
  virtual SinkReader* reader() { return nullptr; }
  // Null unless users can add columns to its tables.
  virtual OwnColumns* own_columns() { return nullptr; }
  // The other pipelines that write to this target. Null if it has no names to compete for.
  virtual SharedTarget* shared_target() { return nullptr; }
};

}  // namespace tailrace
