#pragma once

#include <atomic>
#include <memory>

#include "engine/jobs/command.h"
#include "engine/jobs/recovery.h"
#include "engine/read/reconciler.h"
#include "engine/shadow/shadowed_sink.h"
#include "engine/table/parked_tables.h"
#include "engine/verify/target_view.h"

namespace tailrace {

// Both ends of a pipeline that has run, with its tables as the checkpoint has them, for a dry run.
// It takes no lease, reads no log and writes nothing.
class PipelineReader final : private ReadTarget {
 public:
  static Result<std::unique_ptr<PipelineReader>> open(const SavedPipeline& saved,
                                                      const Connectors& connectors,
                                                      const std::atomic<bool>& stop);

  [[nodiscard]] const PipelineOptions& options() const { return options_; }
  [[nodiscard]] const Position& position() const { return *position_; }
  [[nodiscard]] const SinkTraits& sink_traits() const { return sink_->traits(); }
  Source& source() { return *source_; }
  Reconciler& reconciler() { return *reconciler_; }
  TargetView& view() { return *view_; }

  // Compares the target as it stands with the source as it is now. That shows every row that
  // `verify --repair` would change, by the backlog or by a repair. Returns a verify's report.
  Result<Json> preview_repair(const Command& command, const CommandListener& listener);

 private:
  explicit PipelineReader(const std::atomic<bool>& stop) : stop_(stop) {}

  Status restore_tables(const Checkpoint& checkpoint);

  // The tables have no work, so the reconciler calls none of these.
  Status write_rows(const BatchPtr& rows) override;
  Status begin_large_write() override;
  [[nodiscard]] bool takes_snapshots_in_pieces() const override { return false; }
  [[nodiscard]] bool is_backed_up() const override { return false; }
  Status write_deferred(TrackedTable& /*table*/, const BatchPtr& changes) override {
    return write_rows(changes);
  }
  Result<bool> can_remove(const Table& /*table*/, std::span<const KeyRegion> /*regions*/) override {
    return false;
  }
  Status remove(const TablePtr& /*table*/, std::span<const KeyRegion> /*regions*/,
                bool /*rows_follow*/) override {
    return write_rows(nullptr);
  }
  [[nodiscard]] bool may_store_keys(const Table& /*table*/) const override { return false; }
  Result<std::optional<KeyPage>> held_keys(const Table& table, const std::string& cursor,
                                           std::size_t limit) override;

  const std::atomic<bool>& stop_;
  PipelineOptions options_;
  std::unique_ptr<Source> source_;
  std::unique_ptr<Sink> sink_;
  std::unique_ptr<ShadowedSink> shadowed_;
  std::unique_ptr<Position> position_;
  ParkedTables parked_;
  std::unique_ptr<Shaper> shaper_;
  Wakeup wakeup_;
  std::unique_ptr<TargetView> view_;
  std::unique_ptr<Reconciler> reconciler_;
};

}  // namespace tailrace
