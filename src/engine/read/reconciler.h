#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/wakeup.h"
#include "engine/read/fenced_read.h"
#include "engine/read/read_limit.h"
#include "engine/read/read_target.h"
#include "engine/read/read_worker.h"
#include "engine/read/snapshot_copy.h"
#include "engine/table/tracked_table.h"
#include "model/checkpoint.h"
#include "model/source.h"

namespace tailrace {

// Shows the visitor each piece of an open snapshot.
using SnapshotReader = std::function<Status(const std::function<Status(const Chunk&)>& visit)>;

// Makes fenced reads for a purpose of its own, with the workers that pending work leaves free.
class ReadClient {
 public:
  struct Request {
    TrackedTable* table = nullptr;
    FencedRead::Plan plan;
  };

  virtual ~ReadClient() = default;

  virtual Result<std::optional<Request>> next_read() = 0;
  // Called once for each request, when the stream has reached the read's fence or it is void.
  virtual Status finish(const TableName& table, FencedRead& read,
                        const SnapshotReader& snapshot) = 0;
};

// Reads of keys that never stop changing take locks on the source, as a last resort.
inline constexpr unsigned kReadsBeforeLock = 3;
inline constexpr std::size_t kKeysPerLock = 16;

// Counts an attempt at a snapshot that a write spoilt. False once it is time to give up.
bool may_retry_snapshot(TrackedTable::Pace& pace);

struct ReconcilerOptions {
  std::size_t workers = 4;
  std::size_t chunk_bytes = std::size_t{4} << 20;
  ReadLimit limit;
  bool allow_table_lock = false;
  bool delete_kept = false;  // A table with no key may be copied again at the cost of kept rows.
  // For the changes that wait while a table with no key is copied.
  std::string spill_directory;
  std::optional<std::uint64_t> spill_limit;
};

// Works off every table's pending reads beside the stream. The thread that applies the stream calls
// it, between transactions, and commits `take_edits` with the rows and the position.
class Reconciler {
 public:
  struct Progress {
    std::size_t tables = 0;
    std::size_t pending_tables = 0;
    std::uint64_t copied_rows = 0;  // By this process.
    double done = 0;                // From 0 to 1.
  };

  // `wakeup` is notified when `poll` has something to do. `stop` ends a long snapshot early.
  Reconciler(const ReconcilerOptions& options, Source& source, ReadTarget& target, Wakeup& wakeup,
             const std::atomic<bool>& stop);

  // Null if the table is not replicated.
  [[nodiscard]] TrackedTable* find(const TableName& name);
  // Takes up a table as the checkpoint has it.
  void restore(TablePtr table, TableWork work);
  // These void the reads under way of any table with that name, and invalidate pointers to it.
  void put(TablePtr table, TableWork work);
  void remove(const TableName& name);
  // As `remove`, but the table's entry stays in the checkpoint as it was last committed.
  void set_aside(const TableName& name);
  // For when the reads under way began too early to serve.
  void void_reads(TrackedTable& table);

  [[nodiscard]] std::vector<TrackedTable*> tables();
  // The tables whose shadows lack no range of rows, though some rows may have to be read again.
  [[nodiscard]] std::vector<TrackedTable*> filled_shadows() const {
    return {std::from_range, agenda_.filled_shadows};
  }

  // Replaces the client, if any, and voids the reads of the old one. It must outlive its term.
  void set_client(ReadClient* client);
  // How much one read of the table may take.
  [[nodiscard]] std::size_t chunk_bytes(const TrackedTable& table) const;
  [[nodiscard]] std::size_t keys_per_read(const TrackedTable& table) const;
  [[nodiscard]] bool limits_bytes() const { return options_.limit.limits_bytes(); }

  // Takes in finished reads, closes windows, and starts more reads.
  Status poll(const Position& position);
  // Writes the rows of each read whose fence `position` has reached. Needed after every
  // transaction.
  Status close_windows(const Position& position);

  // While this is true, no transaction may be applied.
  [[nodiscard]] bool holds_stream() const;
  [[nodiscard]] bool has_free_slot() const;
  // Whether no table has work pending.
  [[nodiscard]] bool idle() const { return agenda_.pending.empty(); }
  // When a read that the rate limit holds back may start; zero if there is none.
  [[nodiscard]] Clock::duration delay() const { return options_.limit.delay(); }
  [[nodiscard]] Progress progress() const;

  CheckpointEdits take_edits();

 private:
  struct Slot {
    std::unique_ptr<ReadWorker> worker;
    std::unique_ptr<FencedRead> read;
    std::optional<TableName> for_client;  // The table, if the read is the client's.
    std::unique_ptr<SnapshotCopy> copy;   // If the read is a snapshot that is past its fence.
  };
  using Plan = FencedRead::Plan;

  [[nodiscard]] bool has_memory_for_read() const;
  Status collect(Slot& slot);
  [[nodiscard]] bool waits_for_earlier_range(const Slot& slot) const;
  Status close(Slot& slot);
  Status finish(Slot& slot);
  Status finish_snapshot(Slot& slot);
  Status continue_copy(Slot& slot);
  Status read_snapshot(const TrackedTable& table, ReadWorker& worker,
                       const std::function<Status(const Chunk&)>& visit);
  Status empty_target(const TrackedTable& table);
  Status write(const BatchPtr& rows);
  Status pause(Clock::duration longest);

  Result<bool> start_read(Slot& slot, const Position& position);
  using NextRead = std::optional<ReadClient::Request>;
  Result<NextRead> next_keys();
  Result<NextRead> next_pass();
  Result<NextRead> next_for_client();
  std::optional<Plan> plan_keys(TrackedTable& table) const;
  Result<std::optional<Plan>> plan_table(TrackedTable& table);
  Result<std::optional<Plan>> plan_snapshot(TrackedTable& table);
  std::optional<Plan> plan_range(TrackedTable& table) const;
  Result<std::optional<Plan>> plan_sweep(TrackedTable& table);
  void finish_sweep(TrackedTable& table, bool saw_every_key);
  template <typename Test>
  bool any_read(const TrackedTable& table, Test test) const;

  ReconcilerOptions options_;
  Source& source_;
  ReadTarget& target_;
  Wakeup& wakeup_;
  const std::atomic<bool>& stop_;
  SpoolBudget deferred_budget_;
  TableAgenda agenda_;
  std::map<TableName, TrackedTable> tables_;
  ReadClient* client_ = nullptr;
  std::size_t turn_ = 0;
  bool has_read_snapshot_ = false;  // To its end, for the read that is being closed.
  TableName last_repeated_;
  CheckpointEdits removed_;
  std::uint64_t copied_rows_ = 0;
  std::vector<Slot> slots_;  // After `tables_`, as reads close their windows when destroyed.
};

}  // namespace tailrace
