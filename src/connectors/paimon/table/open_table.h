#pragma once

#include <functional>

#include "connectors/paimon/table/bucket_reader.h"
#include "connectors/paimon/table/expiry.h"

namespace tailrace::paimon {

// A table, with the records that the open transaction has added to it: first in memory, and then in
// files that no snapshot has yet. Reads see them all. One thread uses it.
class OpenTable {
 public:
  // Rows that have any of some combinations of cells.
  struct Filter {
    std::vector<std::size_t> fields;  // With none, every row matches.
    std::vector<const Value*> rows;
  };
  // The row has the key and the fields that were asked for, and lasts for the call.
  using Visitor = std::function<Status(const Value* row)>;
  // Likewise, with the sequence number of the row's last change.
  using VersionVisitor = std::function<Status(const Value* row, std::int64_t sequence)>;

  OpenTable(std::unique_ptr<SnapshotLog> log, FileNamer& namer, CursorPool& cursors,
            std::size_t workers);

  SnapshotLog& log() { return *log_; }
  Expiry& expiry() { return expiry_; }
  // It does not change while the table `has_work`.
  [[nodiscard]] const SchemaPtr& schema() const { return schema_; }
  [[nodiscard]] bool has_work() const { return !buffers_.empty() || !staged_.empty(); }
  [[nodiscard]] std::size_t buffered_bytes() const;
  // Every record so far has a lower one.
  [[nodiscard]] std::int64_t next_sequence() const { return next_sequence_; }
  Status refresh();

  // For the rows that are given to `add`. A `spill` or a read may replace it.
  Arena& arena() { return *arena_; }
  void add(const Value* row, RowKind kind, Patch patch = Patch::kNone);
  // Writes what is in memory to files.
  Status spill();
  // Ends the transaction. Its files are then the caller's to publish.
  Result<PreparedCommit> prepare();
  Status discard();

  // In any order. `visit` may add records and spill.
  Status select(const Filter& filter, std::span<const std::size_t> fields, const Visitor& visit);
  Status select_versions(const Filter& filter, std::span<const std::size_t> fields,
                         const VersionVisitor& visit);
  // The first `limit` rows whose keys are in (after, last], in an order that is the same for every
  // call. A bound that is null is open. `visit` must not change the table.
  Status scan(const Filter& filter, const Value* after, const Value* last, std::size_t limit,
              std::span<const std::size_t> fields, const Visitor& visit);
  Result<bool> has_rows();

  // For a row that a change needs, and that is not there.
  [[nodiscard]] std::unexpected<Error> missing_row(const Value* row) const;

 private:
  using Records = std::shared_ptr<const std::vector<Record>>;
  struct Buffer {
    Records sorted = std::make_shared<std::vector<Record>>();
    std::vector<Record> tail;

    const Records& settle();
  };
  struct Written {
    Files data;
    Files changelog;
  };

  const BucketId& home_of(const Value* row);
  [[nodiscard]] Files files_of(const BucketId& home) const;
  Status write_bucket(const BucketId& home, std::span<const Record> records, Written& written);
  // For each bucket that may hold matching rows, the starts of their sort keys, in order.
  std::map<BucketId, std::vector<std::string>> prefixes_for(const Filter& filter);
  // It has been started. It goes on showing the rows as they are now, whatever is added or spilled.
  Result<std::unique_ptr<BucketReader>> read_bucket(const BucketId& home,
                                                    const BucketReader::Search& search,
                                                    std::span<const std::string> prefixes);
  [[nodiscard]] std::vector<std::size_t> with_key(std::span<const std::size_t> fields) const;
  // Where the bucket comes in the order of `scan`.
  [[nodiscard]] Result<std::string> band_of(const BucketId& home) const;

  const std::unique_ptr<SnapshotLog> log_;
  Expiry expiry_;
  FileNamer& namer_;
  CursorPool& cursors_;
  const std::size_t workers_;
  SchemaPtr schema_;
  std::int64_t next_sequence_;

  std::shared_ptr<Arena> arena_ = std::make_shared<Arena>();
  std::map<BucketId, Buffer> buffers_;
  std::size_t buffered_records_ = 0;
  bool has_patches_ = false;
  std::map<BucketId, Written> staged_;
  Status last_spill_;  // After a failure, some records are both in memory and in files.

  BucketId home_;
  std::string scratch_;
};

}  // namespace tailrace::paimon
