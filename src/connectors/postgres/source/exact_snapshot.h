#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "connectors/postgres/source/pgoutput.h"
#include "connectors/postgres/source/wal_position.h"

namespace tailrace::postgres {

// Snapshots whose place in the log is known. Only the making of a slot tells that, and it waits for
// every open transaction of the server while the stream stands still. So a table with no key is
// first read in an ordinary snapshot, which serves if nobody writes to it in that instant.
// Thread-safe.
class ExactSnapshots {
 public:
  // An ordinary snapshot of the table has been opened; its rows have been asked for.
  void note_attempt(Oid table);
  void note_success(Oid table);
  [[nodiscard]] bool is_needed_for(Oid table) const;
  // Whether to try an ordinary one again, in case the table has gone quiet. Ever less often.
  [[nodiscard]] bool is_attempt_due(Oid table) const;

  // Whether the transactions that were open when this was first asked have ended.
  Result<bool> is_way_clear(Connection& connection);

  // Gives `reader`, which has begun a transaction and run no query in it, an exact snapshot.
  // Nothing if the server has no slot to spare, or is slow to make one.
  Result<std::optional<Lsn>> give_to(Connection& reader, const Settings& settings);

 private:
  struct Attempts {
    int count = 0;
    Clock::time_point first = Clock::now();
    Clock::time_point last;
  };

  static constexpr Duration kFirstPatience{1000};

  mutable std::mutex mutex_;
  std::map<Oid, Attempts> attempts_;
  std::optional<std::string> blockers_;
  std::mutex slot_mutex_;  // One slot is made at a time, and dropped at once.
  Duration patience_ = kFirstPatience;
};

}  // namespace tailrace::postgres
