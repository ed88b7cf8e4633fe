#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "model/checkpoint.h"
#include "simulation/scheduler.h"
#include "simulation/tables.h"

namespace tailrace::simulation {

// Tables whose names start with this are not selected.
inline constexpr std::string_view kUnselected = "other";

// Why the target refuses the rows of `World::refusing_table`.
inline constexpr std::string_view kRefusal = "the target takes no rows for it";

struct LoggedChange {
  Operation operation = Operation::kInsert;
  TablePtr table;
  std::vector<Value> before;  // Empty if there is none.
  std::vector<Value> after;
  bool incomplete = false;
};

struct LoggedTransaction {
  std::vector<LoggedChange> changes;
  std::shared_ptr<const SchemaChange> schema_change;
  Tables tables;                 // The source just after it.
  Clock::time_point visible_at;  // To queries. It is in the log at once.
  bool lost = false;             // No stream can read it.
};

// What a backup of the target holds.
struct Stored {
  Tables tables;
  Checkpoint checkpoint;
  std::uint64_t epoch = 0;
  bool tampered = false;  // Something other than the pipeline has written to it.
};

// A connection to the target, as the server sees it.
struct TargetSession {
  const Process* client = nullptr;
  Clock::time_point last_heard;
  std::optional<Stored> transaction;
  bool commit_on_its_way = false;  // The client has given up waiting for the answer.
  bool closed = false;
};

// How often each thing happened, to show that a run of seeds has tried them all.
struct Census {
  std::uint64_t transactions = 0;
  std::uint64_t commits = 0;
  std::uint64_t chunks = 0;
  std::uint64_t kills = 0;
  std::uint64_t freezes = 0;
  std::uint64_t takeovers = 0;
  std::uint64_t fenced = 0;
  std::uint64_t lost_replies = 0;
  std::uint64_t restores = 0;
  std::uint64_t gaps = 0;
  std::uint64_t verifies = 0;
  std::uint64_t parked_by_hand = 0;
  std::uint64_t parked_by_error = 0;
  std::uint64_t unparked = 0;
  std::uint64_t reloads = 0;
};

// All that is outside the pipeline's processes.
struct World {
  Dice& dice;
  Census& census;

  // A position is the index of the last transaction before it. The first holds the initial rows.
  std::deque<LoggedTransaction> log;
  Stored target;
  std::shared_ptr<TargetSession> lease_holder;
  std::string refusing_table;  // The target takes no row for it, for now.

  // One round trip in so many is cut, or stalls for seconds. 0 is none.
  std::uint64_t cut_odds = 0;
  std::uint64_t stall_odds = 0;
  Duration usual_trip{1};

  [[nodiscard]] std::size_t log_end() const { return log.size() - 1; }
};

// One connection over the network.
class Link {
 public:
  explicit Link(World& world) : world_(world) {}

  // Takes the time of a message. Once it has failed it always does.
  Status travel();
  void cut() { cut_ = true; }
  [[nodiscard]] bool is_cut() const { return cut_; }

 private:
  World& world_;
  bool cut_ = false;
};

}  // namespace tailrace::simulation
