#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "connectors/postgres/client/connection.h"
#include "connectors/postgres/source/catalog.h"
#include "connectors/postgres/source/wal_position.h"
#include "model/source.h"

namespace tailrace::postgres {

// Carries from the table readers to the stream the definitions that they found to be outdated.
// Thread-safe.
class Alarms {
 public:
  void raise(TablePtr table);
  std::vector<TablePtr> take();
  [[nodiscard]] bool any() const { return any_; }

 private:
  std::mutex mutex_;
  std::vector<TablePtr> tables_;
  std::atomic<bool> any_ = false;
};

// What a row of each table takes in memory, as the latest read by any reader found. Thread-safe.
class RowSizes {
 public:
  void note(Oid table, std::size_t bytes);
  [[nodiscard]] std::optional<std::size_t> of(Oid table) const;

 private:
  mutable std::mutex mutex_;
  std::map<Oid, std::size_t> bytes_;
};

// What the parts of one source share.
struct SourceServer {
  Settings settings;
  SourceOptions options;
  std::string slot;
  std::string given_publication;  // Empty if Tailrace keeps its own, under the slot's name.
  std::uint32_t timeline = 0;
  Alarms alarms;
  RowSizes row_sizes;

  [[nodiscard]] std::unique_ptr<Position> at(Lsn lsn) const {
    return std::make_unique<WalPosition>(lsn, timeline, slot);
  }
  [[nodiscard]] const std::string& publication() const {
    return given_publication.empty() ? slot : given_publication;
  }
};

struct SlotState {
  bool exists = false;
  bool is_usable = false;  // A logical slot of pgoutput, in this database.
  bool is_lost = false;    // The server has given up the log that it kept.
  Lsn confirmed = 0;
  std::int64_t retained_bytes = 0;
  std::optional<std::int64_t> spare_bytes;  // Until it would be lost.
};

Result<SlotState> read_slot(Connection& connection, const std::string& slot);
// Fails with kGap unless the slot can send all that follows `from`.
Status require_slot_at(const SlotState& state, const std::string& slot, Lsn from);
// Makes the publication, and then the slot, unless they are there and sound.
Status enrol(Connection& connection, const SourceServer& server);

// The tables to follow. Those that Tailrace's own publication lacks are added to it first,
// unless they are locked.
Result<Catalog> read_followed(Connection& connection, const SourceServer& server);
// The same for a publication that need not exist yet. Changes nothing.
Result<Catalog> read_to_follow(Connection& connection, const SourceServer& server);

// Why a given publication would leave changes out. Nothing if it would not.
Result<std::optional<Finding>> check_publication(Connection& connection,
                                                 const SourceServer& server);
Finding identity_warning(const Table& table);

}  // namespace tailrace::postgres
