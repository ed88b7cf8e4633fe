#include "connectors/paimon/sink/paimon_sink.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "base/fault.h"
#include "base/log.h"
#include "base/text.h"
#include "connectors/paimon/format/large_rows.h"
#include "connectors/paimon/sink/binding.h"
#include "connectors/paimon/sink/history.h"
#include "connectors/paimon/sink/setting_names.h"
#include "connectors/paimon/sink/table_design.h"
#include "connectors/paimon/sink/target_directory.h"
#include "connectors/paimon/sink/task_plan.h"
#include "connectors/paimon/sink/tasks.h"
#include "connectors/paimon/sink/types.h"
#include "kit/columnar/parquet_library.h"
#include "kit/objects/parallel.h"
#include "kit/ownership/digest.h"
#include "model/culprit.h"
#include "model/own_columns.h"

namespace tailrace::paimon {
namespace {

using Severity = Finding::Severity;

constexpr const char* kRemedyAtFirstRun =
    "Correct the sink's address, since a table keeps the settings that it was made with. A setting "
    "for a table that does not exist yet can be added after the first run.";

std::string about(const Table& table) {
  return text("target table {}", table.name.display());
}

bool is_huge(const Change& change) {
  return std::ranges::any_of(std::array{change.before, change.after}, [&](const Value* row) {
    return row != nullptr && bytes_of_row(row, change.table->columns.size()) >= kHugeRowBytes;
  });
}

void warn_of_risks(const Table& table, const TableSchema& schema, std::vector<Finding>& findings) {
  if (const auto option = ignored_option(schema.option_map)) {
    findings.push_back({Severity::kWarning,
                        text("{} has {}, which Tailrace does not act on", about(table), *option),
                        "Have a Paimon job of your own do that."});
  }
  for (const Column& column : table.columns) {
    const FieldType& type = schema.fields[schema.find_field(column.name).value_or(0)].type;
    if (holds_all(column, type) && (type.nullable || !column.nullable)) continue;
    findings.push_back({Severity::kWarning,
                        text("column {} of {} is {}, so a value that does not fit stops the run",
                             column.name, about(table), type.spelling()),
                        text("Make it {}.", natural_type(column).spelling())});
  }
}

class PaimonSink final : public Sink, SinkWriter, SinkReader, OwnColumns {
 public:
  PaimonSink(Settings settings, const SinkOptions& options)
      : settings_(std::move(settings)),
        options_(options),
        store_(open_store()),
        journal_(*store_, options),
        warehouse_(std::in_place, *store_, journal_, options) {}

  // If this fails, the next owner looks for what was left behind.
  ~PaimonSink() override {
    if (!is_sound_ || !abort() || !warehouse_->cancel_compaction()) return;
    std::ignore = journal_.close();
  }

  [[nodiscard]] const SinkTraits& traits() const override { return traits_; }
  SinkReader* reader() override { return this; }
  OwnColumns* own_columns() override { return this; }
  SharedTarget* shared_target() override { return &directory_; }

  Result<SinkStatus> status() override { return journal_.status(); }

  Result<std::vector<Finding>> check(std::span<const TablePtr> tables) override {
    TRY(columnar::parquet_module());
    TRY(store_->check_access());
    std::vector<Finding> findings;
    for (const TablePtr& table : tables) {
      const auto state = within(about(*table), survey(*table, findings));
      if (!state)
        findings.push_back({.message = state.error().message, .remedy = state.error().advice});
    }
    const std::vector<std::string> unmatched = unmatched_settings(settings_, tables);
    if (unmatched.empty()) return findings;
    const bool refuses = !tables.empty() && TRY(journal_.status()).checkpoint.empty();
    for (const std::string& message : unmatched) {
      findings.push_back({refuses ? Severity::kProblem : Severity::kWarning, message,
                          refuses ? kRemedyAtFirstRun : "Check its spelling."});
    }
    return findings;
  }

  Result<std::vector<TargetState>> inspect(std::span<const TablePtr> tables) override {
    std::vector<TargetState> states;
    std::vector<Finding> warnings;
    for (const TablePtr& table : tables) {
      states.push_back(TRY(within(about(*table), survey(*table, warnings))));
    }
    return states;
  }

  Result<std::optional<Ownership>> acquire() override {
    TRY(columnar::parquet_module());
    if (!TRY(journal_.acquire())) return std::nullopt;
    bound_.clear();
    if (settings_.accepts_lost_snapshots) journal_.forget_marks();
    warehouse_.emplace(*store_, journal_, options_);
    TRY(finish_tasks(journal_, *warehouse_, settings_));
    TRY(remove_expired_history(journal_, *warehouse_));
    is_sound_ = true;
    return Ownership{this, journal_.checkpoint()};
  }

 private:
  struct Bound {
    TableName name;
    OpenTable* target = nullptr;
    std::optional<Binding> binding;
    bool is_written = false;  // In the open transaction.
    std::size_t counted_bytes = 0;
  };

  Status write(const BatchPtr& owner, std::span<const Change> changes) override {
    return guarded([&]() -> Status {
      const bool may_be_huge = owner && owner->bytes() >= kHugeRowBytes;
      for (const Change& change : changes) {
        TRY(blame_target_for_rows(change.table->name,
                                  write_one(change, may_be_huge && is_huge(change))));
      }
      return {};
    });
  }

  Status commit(const CheckpointEdits& edits) override {
    return guarded([&]() -> Status {
      TRY(apply_all_queued());
      std::vector<Bound*> tables = end_transaction();
      std::erase_if(tables, [](const Bound* table) { return !table->target->has_work(); });
      std::vector<Json> tasks(tables.size());
      TRY(objects::in_parallel(tables.size(), store_->concurrency(), [&](std::size_t i) -> Status {
        Result<PreparedCommit> prepared = tables[i]->target->prepare();
        if (!prepared) {
          return blame_target_for_rows(tables[i]->name, Status(std::unexpected(prepared.error())));
        }
        tasks[i] = publish_task(tables[i]->target->log().folder().path(), *std::move(prepared));
        return {};
      }));
      fault_point("sink.before_commit");
      TRY(journal_.commit(edits, std::move(tasks)));
      fault_point("sink.after_commit");
      TRY(finish_tasks(journal_, *warehouse_, settings_));
      ++commits_;
      for (const Bound* table : tables) TRY(warehouse_->maintain(*table->target));
      return {};
    });
  }

  Status abort() override {
    return guarded([&]() -> Status {
      for (const Bound* table : end_transaction()) TRY(table->target->discard());
      return {};
    });
  }

  Result<std::uint64_t> durable_commits() override {
    TRY(flush());
    return commits_;
  }

  // A commit is durable when it returns.
  Status flush() override {
    return guarded([&]() -> Status {
      TRY(warehouse_->poll());
      return remove_expired_history(journal_, *warehouse_);
    });
  }

  Status alter(const SchemaChange& change, const Origin* /*origin*/,
               const CheckpointEdits& edits) override {
    return guarded([&]() -> Status {
      TRY(name_unmatched_settings(change));
      TRY(warehouse_->cancel_compaction());
      end_transaction();
      bound_.clear();
      const auto tasks = plan_tasks(change, *warehouse_, settings_, journal_.folder() + "/rebuilt");
      if (!tasks) return std::unexpected(tasks.error());
      TRY(journal_.commit(edits, *tasks));
      fault_point("sink.after_intent");
      TRY(finish_tasks(journal_, *warehouse_, settings_));
      fault_point("sink.after_alter");
      return {};
    });
  }

  Result<BatchPtr> find(const Table& table, std::span<const Value* const> predicates,
                        std::span<const std::size_t> columns) override {
    sql::FoundRows found(table.shared_from_this());
    if (predicates.empty()) return found.batch();
    TRY(TRY(bind_to_read(table))->find(predicates, columns, found));
    return found.batch();
  }

  Result<BatchPtr> scan(const Table& table, const Value* where, const KeyRange& range,
                        std::span<const std::size_t> columns, std::size_t limit) override {
    sql::FoundRows found(table.shared_from_this());
    TRY(TRY(bind_to_read(table))->scan(none_or(where), range, columns, limit, found));
    return found.batch();
  }

  Status visit_rows(const Table& table, std::span<const Value* const> predicates,
                    const std::function<void(const Batch&)>& visit) override {
    sql::FoundRows found(table.shared_from_this(), visit);
    std::vector<std::size_t> columns(table.columns.size());
    std::ranges::iota(columns, 0);
    TRY(TRY(bind_to_read(table))->find(predicates, columns, found));
    visit(*found.batch());
    return {};
  }

  bool is_sound() override { return failure_.has_value(); }

  Result<std::optional<std::string>> find_own_values(const Table& table) override {
    const Binding* binding = TRY(bind_to_read(table));
    OpenTable& target = *bound_[table.name].target;
    const SchemaPtr schema = target.schema();
    std::vector<std::size_t> own(schema->fields.size());
    std::ranges::iota(own, 0);
    for (std::size_t i = 0; i < table.columns.size(); ++i) std::erase(own, binding->field_of(i));
    std::optional<std::string> found;
    if (own.empty()) return found;
    TRY(target.select({}, own, [&](const Value* row) -> Status {
      for (const std::size_t field : own) {
        if (!found && !row[field].is_null()) found = schema->fields[field].name;
      }
      return {};
    }));
    return found;
  }

  // A Paimon table has no unique index but its key.
  Result<Displacement> displacement(const Table& /*table*/) override { return Displacement(); }
  Result<BatchPtr> find_colliding(const Table& table, std::span<const UniqueColumn> /*index*/,
                                  std::span<const Value* const> predicates,
                                  std::span<const std::size_t> columns) override {
    return find(table, predicates, columns);
  }

  [[nodiscard]] std::unique_ptr<objects::Store> open_store() const {
    if (settings_.s3) return objects::open_s3_store(*settings_.s3);
    return objects::open_local_store(settings_.folder,
                                     ownership::digest(options_.pipeline).substr(0, 16));
  }

  template <typename Work>
  Status guarded(Work work) {
    TRY(failure_);
    failure_ = work();
    is_sound_ = failure_.has_value();
    return failure_;
  }

  Result<TargetState> survey(const Table& table, std::vector<Finding>& warnings) {
    OpenTable* target = TRY(warehouse_->find(TRY(path_of(table.name))));
    if (target != nullptr) TRY(target->refresh());
    const SchemaPtr schema =
        target != nullptr ? target->schema() : TRY(design_schema(table, settings_));
    TRY(match_fields(table, *schema));
    warn_of_risks(table, *schema, warnings);
    if (target == nullptr) return TargetState::kMissing;
    return TRY(target->has_rows()) ? TargetState::kHasRows : TargetState::kEmpty;
  }

  // Before this owner makes its first table. A pipeline that has run before is only warned, as the
  // table that a setting names may have been dropped, or be yet to come.
  Status name_unmatched_settings(const SchemaChange& change) {
    std::vector<TablePtr> tables;
    for (const TableChange& step : change.steps) {
      if (step.kind == TableChange::Kind::kCreate) tables.push_back(step.after);
    }
    if (tables.empty() || std::exchange(has_matched_settings_, true)) return {};
    const std::vector<std::string> unmatched = unmatched_settings(settings_, tables);
    if (unmatched.empty()) return {};
    if (journal_.checkpoint().empty())
      return fail(ErrorKind::kConfig, join(unmatched, "; "), kRemedyAtFirstRun);
    for (const std::string& path : journal_.marked_tables()) {
      if (TablePtr table = TRY(read_names(*store_, path))) tables.push_back(std::move(table));
    }
    for (const std::string& message : unmatched_settings(settings_, tables)) log_warning(message);
    return {};
  }

  // With every change so far applied.
  Result<Binding*> bind_to_read(const Table& table) {
    Bound& bound = *TRY(bind(table));
    if (bound.is_written) TRY(guarded([&] { return apply_queued(bound); }));
    return &*bound.binding;
  }

  Result<Bound*> bind(const Table& table) {
    Bound& bound = bound_[table.name];
    if (bound.target == nullptr) {
      bound.name = table.name;
      bound.target = TRY(warehouse_->require(TRY(path_of(table.name))));
    }
    if (!bound.is_written) TRY(bound.target->refresh());
    if (!bound.binding || !bound.binding->is_for(table)) {
      if (bound.binding) TRY(apply_queued(bound));
      bound.binding = TRY(
          within(about(table), Binding::make(table.shared_from_this(), *bound.target, settings_)));
    }
    return &bound;
  }

  Status write_one(const Change& change, bool is_huge) {
    if (last_ == nullptr || !last_->binding->is_for(*change.table))
      last_ = TRY(bind(*change.table));
    Bound& bound = *last_;
    if (!std::exchange(bound.is_written, true)) {
      written_.push_back(&bound);
      TRY(warehouse_->require_intact(*bound.target));
      TRY(warehouse_->tidy(*bound.target));
    }
    Binding& binding = *bound.binding;
    if (change.operation < Operation::kDeleteWhere) {
      if (binding.must_follow_queue(change)) TRY(apply_queued(bound));
      TRY(is_huge ? binding.apply_and_spill(change) : binding.apply(change));
      return relieve(bound);
    }
    queued_bytes_ -= binding.queued_bytes();
    TRY(binding.queue(change, [&] { return relieve(bound); }));
    queued_bytes_ += binding.queued_bytes();
    return queued_bytes_ > warehouse_->buffer_bytes() / 3 ? apply_all_queued() : Status();
  }

  Status apply_queued(Bound& bound) {
    queued_bytes_ -= bound.binding->queued_bytes();
    return blame_target_for_rows(bound.name,
                                 bound.binding->apply_queued([&] { return relieve(bound); }));
  }

  Status apply_all_queued() {
    // A spill puts `written_` in another order.
    for (Bound* bound : std::vector(written_)) TRY(apply_queued(*bound));
    return {};
  }

  // Spills the largest buffers once all of them take too much.
  Status relieve(Bound& grown) {
    const auto count = [this](Bound& bound) {
      const std::size_t bytes = bound.target->buffered_bytes();
      buffered_bytes_ += bytes - std::exchange(bound.counted_bytes, bytes);
    };
    count(grown);
    if (buffered_bytes_ <= warehouse_->buffer_bytes()) return {};
    std::ranges::sort(written_, std::greater(), &Bound::counted_bytes);
    for (Bound* bound : written_) {
      if (buffered_bytes_ <= warehouse_->buffer_bytes() / 2) break;
      TRY(blame_target_for_rows(bound->name, bound->target->spill()));
      count(*bound);
    }
    return {};
  }

  // Gives the tables that it wrote to.
  std::vector<Bound*> end_transaction() {
    std::vector<Bound*> tables = std::exchange(written_, {});
    for (Bound* bound : tables) {
      bound->binding->discard_queued();
      bound->is_written = false;
      bound->counted_bytes = 0;
    }
    buffered_bytes_ = 0;
    queued_bytes_ = 0;
    last_ = nullptr;
    return tables;
  }

  const Settings settings_;
  const SinkOptions options_;
  const SinkTraits traits_{
      .keeps_additions = true,
      .database = settings_.database,
      .guarantee =
          "Exactly once, in whole transactions within each table: the tables of one commit appear "
          "one after another."};
  const std::unique_ptr<objects::Store> store_;
  columnar::Journal journal_;
  TargetDirectory directory_{[this] { return open_store(); }, options_};
  std::optional<Warehouse> warehouse_;

  std::map<TableName, Bound> bound_;
  std::vector<Bound*> written_;
  Bound* last_ = nullptr;
  std::size_t buffered_bytes_ = 0;
  std::size_t queued_bytes_ = 0;
  std::uint64_t commits_ = 0;
  bool is_sound_ = false;  // Acquired, and nothing has failed since.
  bool has_matched_settings_ = false;
  Status failure_;
};

}  // namespace

Result<std::unique_ptr<Sink>> open_sink(const Address& address, const SinkOptions& options) {
  return std::make_unique<PaimonSink>(TRY(Settings::parse(address)), options);
}

}  // namespace tailrace::paimon
