#include "engine/neighbours/shared_targets.h"

#include <algorithm>
#include <utility>

#include "kit/types/stored_table.h"
#include "model/event_id.h"
#include "model/growth.h"

namespace tailrace {
namespace {

using Kind = TableChange::Kind;
using OpenSink = std::function<Result<std::unique_ptr<Sink>>()>;

// An attempt takes about a second, and the holder's ALTER may take long.
constexpr int kLeaseAttempts = 60;

// The last event that did more than create tables.
constexpr const char* kEventEntry = "event";

// Holds the lease under which the shared tables change.
class Steward {
 public:
  static Result<Steward> acquire(const OpenSink& open) {
    auto sink = TRY(open());
    for (int attempt = 0; attempt <= kLeaseAttempts; ++attempt) {
      if (auto owned = TRY(sink->acquire())) return Steward(std::move(sink), std::move(*owned));
    }
    return fail(ErrorKind::kTransient, "another process is still altering the target's tables");
  }

  [[nodiscard]] std::optional<EventId> last_event() const {
    const auto stored = entries_.find(kEventEntry);
    return stored == entries_.end() ? std::nullopt : EventId::parse(stored->second);
  }

  Status make_room(const TablePtr& wanted) {
    SchemaChange change;
    TRY(add_room(wanted, change));
    return change.steps.empty() ? Status() : writer_->alter(change, nullptr, change.state);
  }

  // `steps` are from a pipeline that may know the tables with fewer columns than they have.
  Status apply(const EventId& event, std::span<const TableChange> steps) {
    SchemaChange change{.state = {{kEventEntry, event.serialize()}}};
    for (TableChange step : steps) {
      const TablePtr current = step.before ? TRY(find(step.before->name)) : nullptr;
      if (!current) {
        if (step.after) TRY(add_room(step.after, change));
        continue;
      }
      for (ColumnSource& source : step.columns) {
        if (source.before)
          source.before = current->find_column(step.before->columns[*source.before].name);
        if (!source.before && source.fill.get().is_absent())
          source.fill = OwnedValue(Value::null());
      }
      if (step.kind == Kind::kRename) {
        auto renamed = std::make_shared<Table>(*current);
        renamed->name = step.after->name;
        step.after = renamed;
      }
      step.before = current;
      add(std::move(step), change);
    }
    return writer_->alter(change, nullptr, change.state);
  }

 private:
  Steward(std::unique_ptr<Sink> sink, Sink::Ownership owned)
      : sink_(std::move(sink)), writer_(owned.writer), entries_(std::move(owned.checkpoint)) {}

  static std::string entry_of(const TableName& name) { return "target/" + name.entry_name(); }

  // Null if there is none.
  Result<TablePtr> find(const TableName& name) const {
    const auto stored = entries_.find(entry_of(name));
    return stored == entries_.end() ? nullptr : parse_table(stored->second);
  }

  Status add_room(const TablePtr& wanted, SchemaChange& change) {
    const TablePtr current = TRY(find(wanted->name));
    auto step = current ? TRY(grow_table(current, *wanted))
                        : TableChange{.kind = Kind::kCreate, .after = wanted};
    if (step) add(std::move(*step), change);
    return {};
  }

  void add(TableChange step, SchemaChange& change) {
    if (step.before && step.kind != Kind::kTruncate) {
      change.state[entry_of(step.before->name)] = std::nullopt;
    }
    if (step.after) change.state[entry_of(step.after->name)] = serialize_table(*step.after);
    apply_edits(change.state, entries_);
    change.steps.push_back(std::move(step));
  }

  std::unique_ptr<Sink> sink_;
  SinkWriter* writer_;
  Checkpoint entries_;
};

// It has no own columns, since any that a pipeline does not know may be another pipeline's.
class SharingSink final : public Sink, SinkWriter {
 public:
  SharingSink(std::unique_ptr<Sink> own, OpenSink open_steward)
      : own_(std::move(own)), open_steward_(std::move(open_steward)) {}

  [[nodiscard]] const SinkTraits& traits() const override { return own_->traits(); }
  SharedTarget* shared_target() override { return own_->shared_target(); }
  Result<SinkStatus> status() override { return own_->status(); }
  Result<std::vector<Finding>> check(std::span<const TablePtr> tables) override {
    return own_->check(tables);
  }
  Result<std::vector<TargetState>> inspect(std::span<const TablePtr> tables) override {
    return own_->inspect(tables);
  }
  SinkReader* reader() override { return own_->reader(); }

  Result<std::optional<Ownership>> acquire() override {
    std::optional<Ownership> owned = TRY(own_->acquire());
    if (owned) writer_ = std::exchange(owned->writer, static_cast<SinkWriter*>(this));
    return owned;
  }

 private:
  Status write(const BatchPtr& owner, std::span<const Change> changes) override {
    return writer_->write(owner, changes);
  }
  Status truncate(const SchemaChange& change, const Origin& origin) override {
    return writer_->truncate(change, origin);
  }
  Status commit(const CheckpointEdits& edits) override { return writer_->commit(edits); }
  Status abort() override { return writer_->abort(); }
  Result<std::uint64_t> durable_commits() override { return writer_->durable_commits(); }
  Status flush() override { return writer_->flush(); }

  Status alter(const SchemaChange& change, const Origin* origin,
               const CheckpointEdits& edits) override {
    const auto event = origin != nullptr ? EventId::parse(origin->id) : std::nullopt;
    const auto has_table = [](const TableChange& step) { return step.after != nullptr; };
    SchemaChange rest = change;
    if (event) {
      if (!TRY(apply_once(*event, change.steps))) rest.steps.clear();
      std::erase_if(rest.steps, std::not_fn(has_table));
    } else if (std::ranges::any_of(change.steps, has_table)) {
      Steward steward = TRY(Steward::acquire(open_steward_));
      for (const TableChange& step : change.steps) {
        if (step.after) TRY(steward.make_room(step.after));
      }
    }
    for (TableChange& step : rest.steps) {
      // This leaves the table as it is, and has the sink look at it again.
      if (step.after) step = {.kind = Kind::kCreate, .after = step.after};
    }
    return writer_->alter(rest, origin, edits);
  }

  // False if later events have been applied too, as when this pipeline has only just joined.
  Result<bool> apply_once(const EventId& event, std::span<const TableChange> steps) {
    Steward steward = TRY(Steward::acquire(open_steward_));
    const std::optional<EventId> last = steward.last_event();
    if (last && event.is_before(*last)) return false;
    if (last && last->serialize() == event.serialize()) return true;
    const auto creates = [](const TableChange& step) { return step.kind == Kind::kCreate; };
    if (!std::ranges::all_of(steps, creates)) {
      TRY(steward.apply(event, steps));
      return true;
    }
    for (const TableChange& step : steps) TRY(steward.make_room(step.after));
    return true;
  }

  const std::unique_ptr<Sink> own_;
  const OpenSink open_steward_;
  SinkWriter* writer_ = nullptr;  // Of `own_`.
};

}  // namespace

Connectors share_targets(Connectors connectors, std::string steward) {
  connectors.open_sink = [open = std::move(connectors.open_sink), steward = std::move(steward)](
                             const SinkOptions& options) -> Result<std::unique_ptr<Sink>> {
    SinkOptions stewards = options;
    stewards.pipeline = steward;
    return std::make_unique<SharingSink>(TRY(open(options)), std::bind_front(open, stewards));
  };
  return connectors;
}

}  // namespace tailrace
