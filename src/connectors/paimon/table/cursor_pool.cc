#include "connectors/paimon/table/cursor_pool.h"

namespace tailrace::paimon {
namespace {

// On a disk, each holds a file descriptor.
constexpr std::size_t kMostCursors = 128;
constexpr std::chrono::seconds kLongestIdle(60);

}  // namespace

std::unique_ptr<FileCursor> CursorPool::take(const TableFolder& folder, const DataFile& file,
                                             const SchemaPtr& schema, std::string_view key) {
  const std::scoped_lock lock(mutex_);
  const auto merit = [key](const FileCursor& cursor) {
    return cursor.floor() <= key ? std::optional(cursor.floor()) : std::nullopt;
  };
  auto best = entries_.end();
  for (auto entry = entries_.begin(); entry != entries_.end(); ++entry) {
    const FileCursor& cursor = *entry->cursor;
    if (entry->folder != &folder || cursor.schema() != schema || cursor.file()->name != file.name ||
        cursor.file()->home != file.home || cursor.remembered_floor() > key) {
      continue;
    }
    if (best == entries_.end() || merit(cursor) >= merit(*best->cursor)) best = entry;
  }
  if (best == entries_.end()) return nullptr;
  std::unique_ptr<FileCursor> cursor = std::move(best->cursor);
  bytes_ -= best->bytes;
  entries_.erase(best);
  return cursor;
}

void CursorPool::give(const TableFolder& folder, std::unique_ptr<FileCursor> cursor) {
  const std::size_t bytes = cursor->held_bytes();
  if (cursor->at_end() || bytes > most_bytes_) return;
  const std::scoped_lock lock(mutex_);
  entries_.push_back({&folder, std::move(cursor), bytes, Clock::now()});
  bytes_ += bytes;
  while (bytes_ > most_bytes_ || entries_.size() > kMostCursors) close_oldest();
}

void CursorPool::close_idle() {
  const std::scoped_lock lock(mutex_);
  while (!entries_.empty() && Clock::now() - entries_.front().given > kLongestIdle) close_oldest();
}

void CursorPool::close_all() {
  const std::scoped_lock lock(mutex_);
  while (!entries_.empty()) close_oldest();
}

void CursorPool::close_oldest() {
  bytes_ -= entries_.front().bytes;
  entries_.pop_front();
}

}  // namespace tailrace::paimon
