#pragma once

#include <memory>

#include "engine/shadow/shadow_tables.h"
#include "model/own_columns.h"
#include "model/range_deletes.h"
#include "model/sink.h"

namespace tailrace {

// A sink as the engine uses it: while a table has a shadow, whatever is written to the table or
// read from it goes to the shadow. Only `alter` passes its steps on as they are, since
// `ShadowTables` makes those.
class ShadowedSink final : public Sink, SinkWriter, SinkReader, OwnColumns, RangeDeletes {
 public:
  // `sink` must outlive it. `writer` is that sink's, or null if it has not been acquired.
  static Result<std::unique_ptr<ShadowedSink>> over(Sink& sink, SinkWriter* writer,
                                                    const Checkpoint& checkpoint);

  ShadowTables& shadows() { return shadows_; }
  SinkWriter& writer() { return *this; }

  [[nodiscard]] const SinkTraits& traits() const override { return sink_.traits(); }
  Result<SinkStatus> status() override { return sink_.status(); }
  Result<std::vector<Finding>> check(std::span<const TablePtr> tables) override;
  // A table also counts as having rows if only readers see any.
  Result<std::vector<TargetState>> inspect(std::span<const TablePtr> tables) override;
  Result<std::optional<Ownership>> acquire() override;
  SinkReader* reader() override { return reader_ != nullptr ? this : nullptr; }
  OwnColumns* own_columns() override { return own_columns_ != nullptr ? this : nullptr; }
  SharedTarget* shared_target() override { return sink_.shared_target(); }

 private:
  ShadowedSink(Sink& sink, SinkWriter* writer, ShadowTables shadows)
      : sink_(sink),
        writer_(writer),
        reader_(sink.reader()),
        own_columns_(sink.own_columns()),
        shadows_(std::move(shadows)) {}

  Status write(const BatchPtr& owner, std::span<const Change> changes) override;
  Status truncate(const SchemaChange& change, const Origin& origin) override;
  Status commit(const CheckpointEdits& edits) override { return named(writer_->commit(edits)); }
  Status abort() override { return named(writer_->abort()); }
  Result<std::uint64_t> durable_commits() override { return named(writer_->durable_commits()); }
  Status flush() override { return named(writer_->flush()); }
  Status alter(const SchemaChange& change, const Origin* origin,
               const CheckpointEdits& edits) override {
    return named(writer_->alter(change, origin, edits));
  }
  RangeDeletes* range_deletes() override {
    return writer_->range_deletes() != nullptr ? this : nullptr;
  }

  Result<BatchPtr> find(const Table& table, std::span<const Value* const> predicates,
                        std::span<const std::size_t> columns) override {
    return named(reader_->find(shadows_.stand_in(table), predicates, columns));
  }
  Result<BatchPtr> scan(const Table& table, const Value* where, const KeyRange& range,
                        std::span<const std::size_t> columns, std::size_t limit) override {
    return named(reader_->scan(shadows_.stand_in(table), where, range, columns, limit));
  }
  Status visit_rows(const Table& table, std::span<const Value* const> predicates,
                    const std::function<void(const Batch&)>& visit) override {
    return named(reader_->visit_rows(shadows_.stand_in(table), predicates, visit));
  }
  Result<std::optional<std::string>> digest(const Table& table, const KeyRange& range) override {
    return named(reader_->digest(shadows_.stand_in(table), range));
  }
  bool is_sound() override { return reader_->is_sound(); }

  Result<std::optional<std::string>> find_own_values(const Table& table) override;
  Result<Displacement> displacement(const Table& table) override {
    return named(own_columns_->displacement(shadows_.stand_in(table)));
  }
  Result<BatchPtr> find_colliding(const Table& table, std::span<const UniqueColumn> index,
                                  std::span<const Value* const> predicates,
                                  std::span<const std::size_t> columns) override {
    return named(
        own_columns_->find_colliding(shadows_.stand_in(table), index, predicates, columns));
  }

  Result<bool> keeps_order(const Table& table, std::size_t column) override {
    return named(writer_->range_deletes()->keeps_order(shadows_.stand_in(table), column));
  }
  Status delete_within(const BatchPtr& owner, const Change& change,
                       const KeyRegion& region) override;

  std::vector<TablePtr> stand_ins(std::span<const TablePtr> tables);

  // An error of a shadow belongs to its table.
  template <typename T>
  [[nodiscard]] Result<T> named(Result<T> result) const {
    if (!result) name_tables(result.error());
    return result;
  }
  void name_tables(Error& error) const;

  Sink& sink_;
  SinkWriter* writer_;
  SinkReader* const reader_;
  OwnColumns* const own_columns_;
  ShadowTables shadows_;
  std::vector<Change> diverted_;
};

}  // namespace tailrace
