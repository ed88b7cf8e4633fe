#pragma once

#include <atomic>
#include <map>

#include "kit/apply/apply_queue.h"
#include "kit/apply/folder.h"
#include "kit/apply/read_back.h"
#include "model/own_columns.h"
#include "model/range_deletes.h"
#include "model/sink.h"

namespace tailrace::sql {

// The part of a sink that is the same for every SQL target. The caller's thread folds changes into
// plans while the queue's thread applies earlier ones. A subclass's destructor must stop the queue.
// A query that the target refuses leaves the sink sound, so that a verify cannot stop the stream.
class SqlSink : public Sink, SinkWriter, SinkReader, OwnColumns, RangeDeletes {
 public:
  Result<std::optional<Ownership>> acquire() final;
  SinkReader* reader() final { return this; }
  OwnColumns* own_columns() final { return this; }

 protected:
  explicit SqlSink(const SinkOptions& options, ApplyQueue::Job idle = nullptr,
                   Duration idle_interval = {});

  ApplyQueue& queue() { return queue_; }
  // For the job that commits, once the target has answered.
  void count_commit() { ++durable_commits_; }

  // These are called on the caller's thread, and submit what they need to the queue.

  // As `acquire`.
  virtual Result<std::optional<Checkpoint>> take_over() = 0;
  virtual Result<LayoutPtr> describe(const TablePtr& table) = 0;
  virtual Status submit_plan(Plan plan) = 0;
  virtual Status submit_commit(const CheckpointEdits& edits) = 0;
  virtual Status submit_rollback() = 0;
  virtual Status run_alter(const SchemaChange& change, const CheckpointEdits& edits) = 0;
  // A cell that no value of its column would be stored as is no error, but a value that equals
  // none.
  virtual Status run_query(const Layout& layout, const Query& query, FoundRows& rows) = 0;
  // Only the query's bounds are set.
  virtual Result<std::optional<std::string>> run_digest(const Layout& /*layout*/,
                                                        const Query& /*query*/) {
    return std::nullopt;
  }
  // As `find_own_values`, for a target in which users can add columns.
  virtual Result<std::optional<std::string>> run_own_values_query(const Table& /*table*/) {
    return std::nullopt;
  }
  // Whether a step's `region` can bound the target's column. By default that takes an integer for
  // an integer, a date for a date, and for text, a collation that takes no two texts for equal.
  [[nodiscard]] virtual bool can_bound(const Column& source, const Column& target) const;

 private:
  Status write(const BatchPtr& owner, std::span<const Change> changes) final;
  Status commit(const CheckpointEdits& edits) final;
  Status abort() final;
  Result<std::uint64_t> durable_commits() final;
  Status flush() final;
  Status alter(const SchemaChange& change, const Origin* origin,
               const CheckpointEdits& edits) final;
  RangeDeletes* range_deletes() final { return this; }

  Result<BatchPtr> find(const Table& table, std::span<const Value* const> predicates,
                        std::span<const std::size_t> columns) final;
  Result<BatchPtr> scan(const Table& table, const Value* where, const KeyRange& range,
                        std::span<const std::size_t> columns, std::size_t limit) final;
  Status visit_rows(const Table& table, std::span<const Value* const> predicates,
                    const std::function<void(const Batch&)>& visit) final;
  Result<std::optional<std::string>> digest(const Table& table, const KeyRange& range) final;
  bool is_sound() final { return flush().has_value(); }

  Result<std::optional<std::string>> find_own_values(const Table& table) final;
  Result<Displacement> displacement(const Table& table) final;
  Result<BatchPtr> find_colliding(const Table& table, std::span<const UniqueColumn> index,
                                  std::span<const Value* const> predicates,
                                  std::span<const std::size_t> columns) final;

  Result<bool> keeps_order(const Table& table, std::size_t column) final;
  Status delete_within(const BatchPtr& owner, const Change& change, const KeyRegion& region) final;

  Status fold(const BatchPtr& owner, std::span<const Change> changes);
  Status drain();
  Result<LayoutPtr> layout_of(const Table& table);
  Result<BatchPtr> read(const Table& table, const Query& query, FoundRows::Visitor visit = nullptr);
  // Lets the commits before a failure land, and makes the failure last.
  Status settle(Status status);

  const std::size_t fold_bytes_;
  Folder folder_;
  std::map<TableName, LayoutPtr> layouts_;
  std::atomic<std::uint64_t> durable_commits_ = 0;
  ApplyQueue queue_;
};

}  // namespace tailrace::sql
