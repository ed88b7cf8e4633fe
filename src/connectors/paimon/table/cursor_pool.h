#pragma once

#include <list>
#include <mutex>

#include "base/clock.h"
#include "connectors/paimon/format/data_reader.h"

namespace tailrace::paimon {

// Keeps data files open where reads have left them. A file can be entered only at the start of a
// row group, so without this, a pass over a table in many small reads would decode each group
// again and again. Data files never change, so a cursor cannot go stale. Thread-safe.
class CursorPool {
 public:
  explicit CursorPool(std::size_t most_bytes) : most_bytes_(most_bytes) {}

  // The cursor of that file that is nearest before `key`, or else one that remembers it, or null.
  std::unique_ptr<FileCursor> take(const TableFolder& folder, const DataFile& file,
                                   const SchemaPtr& schema, std::string_view key);
  // Closes the least recently used cursors to make room.
  void give(const TableFolder& folder, std::unique_ptr<FileCursor> cursor);
  // Closes those that have not been used for a while, as their files may have been removed.
  void close_idle();
  // Must be called before a folder is destroyed.
  void close_all();

 private:
  struct Entry {
    const TableFolder* folder = nullptr;
    std::unique_ptr<FileCursor> cursor;
    std::size_t bytes = 0;
    Clock::time_point given;
  };

  void close_oldest();

  const std::size_t most_bytes_;
  std::mutex mutex_;
  std::list<Entry> entries_;  // Oldest first.
  std::size_t bytes_ = 0;
};

}  // namespace tailrace::paimon
