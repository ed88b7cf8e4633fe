#pragma once

#include "connectors/paimon/table/cursor_pool.h"

namespace tailrace::paimon {

// Goes forward through the keys of one bucket, and shows the record that counts for each, deletes
// included. A file is open only while the cursor is within its keys. It starts with a `seek`.
class MergeCursor {
 public:
  // `recent` is ordered by key and then sequence number, and must outlive this. With a pool, it
  // goes on in files where earlier cursors stopped, and leaves its own there.
  MergeCursor(TableFolder& folder, SchemaPtr schema, Files files,
              std::span<const Record> recent = {}, CursorPool* pool = nullptr);
  ~MergeCursor();
  MergeCursor(const MergeCursor&) = delete;
  MergeCursor& operator=(const MergeCursor&) = delete;

  // To the first key at or after `key`, unless it is past that already.
  Status seek(std::string_view key);
  Status next();
  [[nodiscard]] bool at_end() const { return at_end_; }

  // Both last until the cursor moves. The record may have no row.
  [[nodiscard]] const Record& record() const { return record_; }
  // A row in which only these fields are sure to be set.
  Result<const Value*> row(std::span<const std::size_t> fields);
  // About how much `row` would have to read.
  [[nodiscard]] std::size_t unread_bytes() const {
    return source_ != nullptr ? source_->row_bytes() : 0;
  }

 private:
  Status choose();
  void consider(const Record& record, FileCursor* source);

  TableFolder& folder_;
  const SchemaPtr schema_;
  Files unopened_;  // The one with the least first key is last.
  std::vector<std::unique_ptr<FileCursor>> open_;
  std::span<const Record> recent_;
  CursorPool* const pool_;

  std::string sought_;
  std::string passed_;
  bool at_end_ = true;
  Record record_;
  FileCursor* source_ = nullptr;  // Null if the record is a recent one.
};

}  // namespace tailrace::paimon
