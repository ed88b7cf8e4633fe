#include "engine/stream/session.h"

#include <algorithm>

#include "base/fault.h"
#include "base/log.h"
#include "base/text.h"
#include "engine/apply/committer.h"
#include "engine/apply/overlap.h"
#include "engine/apply/row_applier.h"
#include "engine/apply/schema_applier.h"
#include "engine/apply/table_parker.h"
#include "engine/jobs/job_runner.h"
#include "engine/jobs/position_mover.h"
#include "engine/jobs/recovery.h"
#include "engine/read/copy_progress.h"
#include "engine/state/memory_plan.h"
#include "engine/state/source_names.h"
#include "engine/state/stored_rules.h"
#include "engine/stream/backlog_gauge.h"
#include "engine/stream/stream_pump.h"
#include "engine/stream/unused_patterns.h"
#include "model/waiting.h"

namespace tailrace {
namespace {

// How often a position that moved with no rows is saved.
constexpr Duration kIdleCommitInterval(1000);
// How soon a request to stop, or a sink that has failed, is noticed.
constexpr Duration kIdleWait(100);
constexpr Duration kBusySinkWait(2);
constexpr Duration kReadersWait(15'000);

// Rows are decoded on another core. Asking for them a little early hides the wait for its cache.
void prefetch_upcoming(std::span<const Change> later, std::size_t count) {
  constexpr std::size_t kAhead = 4;
  constexpr std::size_t kMost = 8;
  if (later.size() < kAhead + 2 * kMost) return;
  for (const Change& change : later.subspan(kAhead, std::min(count, kMost))) {
    __builtin_prefetch(change.before);
    __builtin_prefetch(change.after);
    __builtin_prefetch(change.origin);
    __builtin_prefetch(&change + kMost);
  }
}

// Where a session starts.
struct SessionStart {
  std::unique_ptr<Position> position;
  StoredPosition stored;
  std::optional<CheckpointEdits> first_entries;  // Only on a pipeline's first run.
};

Result<SessionStart> find_start(const PipelineOptions& options, Source& source,
                                const Checkpoint& checkpoint) {
  if (auto stored = TRY(read_position(checkpoint))) {
    if (options.only_start) {
      return fail(
          ErrorKind::kConfig,
          text("the pipeline '{}' has run before, and is at {}", options.name, stored->shown),
          "Use another --name, or move it with 'tailrace position set --to PLACE'.");
    }
    auto position = TRY(source.parse_position(stored->position));
    return SessionStart{std::move(position), std::move(*stored)};
  }
  if (!options.from && !source.has_reader()) {
    return fail(ErrorKind::kConfig, "this source has no tables to copy",
                "Say where in its log to start, with --from.");
  }
  TRY(source.enrol());
  Source::Start start = TRY(source.start(options.from.value_or(StartPoint())));
  start.state[kFormatEntry] = std::to_string(kCheckpointFormat);
  // Rows that were loaded from outside may already hold changes from after the position.
  if (options.existing == ExistingPolicy::kAdopt) {
    start.state[kTolerantUntilEntry] = TRY(source.end())->serialize();
  }
  return SessionStart{std::move(start.position), {}, std::move(start.state)};
}

class Session {
 public:
  Session(const PipelineOptions& options, Source& source, ShadowedSink& sink,
          Checkpoint& checkpoint, CommandDesk& desk, SessionStart start,
          std::unique_ptr<Shaper> shaper, const std::atomic<bool>& stop)
      : options_(options),
        source_(source),
        sink_(sink),
        checkpoint_(checkpoint),
        desk_(desk),
        stop_(stop),
        first_entries_(std::move(start.first_entries)),
        shaper_(std::move(shaper)),
        committer_(sink.traits(), sink.writer(), checkpoint_, std::move(start.position),
                   std::move(start.stored),
                   {.table_edits = [this] { return take_table_edits(); },
                    .before_commit =
                        [this](CheckpointEdits& edits) {
                          return feed_ ? feed_->prepare_commit(edits) : Status();
                        },
                    .on_durable = [this](const Position& at) { acknowledge(at); },
                    .activity = options.activity.get()}),
        view_(sink, *shaper_),
        feed_(sink.traits().holds_tables
                  ? nullptr
                  : std::make_unique<MessageFeed>(options, source, sink.traits(), *shaper_,
                                                  reconciler_, parked_, committer_)),
        own_values_(sink, *shaper_, view_, committer_, options.delete_kept),
        rows_(tables_, *shaper_, sink, view_, committer_, own_values_, feed_.get(), source,
              options),
        audit_(tables_, *shaper_, view_, rows_, own_values_, committer_),
        reconciler_(reconciler_options(options), source, rows_, wakeup_, stop),
        neighbours_(options, source, sink, checkpoint_, first_entries_,
                    [this] { return routes_of(*shaper_, selected_tables()); }),
        shadows_(options, sink, reconciler_, *shaper_, committer_),
        schemas_(options, source.server(), tables_, parked_, reconciler_, *shaper_, sink,
                 committer_, shadows_, neighbours_, own_values_, feed_.get()),
        parker_(options, source, tables_, parked_, reconciler_, *shaper_, committer_, schemas_,
                feed_.get()),
        mover_(options, desk, source, sink.traits(), reconciler_, view_, committer_, schemas_,
               feed_.get()),
        jobs_(options, desk, source, sink.traits(), reconciler_, view_, committer_, parker_,
              feed_.get()) {}

  SessionEnd run(const Remedy& remedy) {
    small_commits_ = remedy.small_commits;
    forgive_conflict_ = remedy.forgive_conflict;
    auto rules = rule_edits(options_, checkpoint_);
    if (!rules) return {std::unexpected(std::move(rules.error()))};
    committer_.edit(std::move(*rules));
    if (Status opened = feed_ ? feed_->open(checkpoint_) : Status(); !opened) return {opened};
    if (remedy.move_to) return {mover_.move(*remedy.move_to, *remedy.recovery)};
    SessionEnd end{open(remedy.recovery)};
    if (end.status && remedy.park) end.status = park(*remedy.park);
    if (end.status && options_.activity) options_.activity->run();
    if (end.status) end.status = options_.only_start ? save() : follow();
    if (!end.status) await_readers(end.status.error());
    end.unsaved_steps = committer_.unsaved_steps();
    end.sink_is_sound = sink_is_sound_;
    end.made_progress = committer_.has_saved_anything() || (sink_is_sound_ && batches_ > 1);
    end.got_past_trouble =
        has_parked_ || (small_commits_.steps_left == 0 && committer_.has_saved_a_step());
    end.was_streaming = batches_ > 0;
    end.in_schema_change = in_schema_change_;
    return end;
  }

 private:
  Status open(const std::optional<Recovery>& recovery) {
    committer_.edit({{kSelectionEntry, options_.selection.serialize()}});
    TRY(first_entries_ ? start() : resume(recovery));
    committer_.edit(TRY(neighbours_.announce()));
    for (const std::string& message :
         TRY(unused_patterns(options_.selection, source_, selected_tables()))) {
      log_warning(message);
    }
    if (reconciler_.progress().tables == 0 && source_.has_reader()) {
      log_warning("no table is selected yet; check the source's database, --tables and --exclude");
    }
    for (const std::string& message : shaper_->unused_rules()) log_warning(message);
    if (const auto found = checkpoint_.find(kTolerantUntilEntry); found != checkpoint_.end()) {
      tolerant_until_ = TRY(source_.parse_position(found->second));
      rows_.set_tolerant(true);
    }
    if (options_.until_caught_up) goal_ = TRY(source_.end());
    return {};
  }

  std::vector<TablePtr> selected_tables() {
    std::vector<TablePtr> tables;
    for (const TrackedTable* tracked : reconciler_.tables()) tables.push_back(tracked->table());
    return parked_.as_planned(std::move(tables));
  }

  CheckpointEdits take_table_edits() {
    CheckpointEdits edits = reconciler_.take_edits();
    edits.merge(parked_.take_edits());
    return edits;
  }

  // Parks the tables that the error belongs to, if that is allowed and could get past it.
  Status park(const Error& error) {
    const std::vector<TableName> names = parker_.tables_of(*error.culprit);
    // A table that fails on its way back is parked again, whatever the policy.
    Job* job = desk_.current();
    const auto is_jobs = [&](const TableName& name) {
      return job != nullptr && job->unparked && std::ranges::contains(*job->unparked, name);
    };
    const auto is_new = [&](const TableName& name) { return parked_.find(name) == nullptr; };
    const bool fails_job = std::ranges::any_of(names, is_jobs);
    const bool helps =
        fails_job || (options_.park_table_errors && std::ranges::any_of(names, is_new));
    if (!helps) return {};
    if (const Status fits = parker_.check_park(names); !fits) {
      log_warning(fits.error().message);
      return {};
    }
    TRY(parker_.park(names, error));
    has_parked_ = true;
    if (fails_job)
      job->finish(fail(ErrorKind::kFatal, "it is parked again: " + error.message, error.advice));
    return {};
  }

  Status start() {
    Checkpoint first;
    apply_edits(*first_entries_, first);
    // The stream is opened first so that a source that cannot give one leaves the target untouched.
    TRY(open_stream(first));
    committer_.edit(std::move(*first_entries_));
    TRY(schemas_.start(TRY(source_.tables(first))));
    log_info(text("starting {} tables at {}{}", reconciler_.progress().tables,
                  committer_.position().display(), options_.from ? ", with no copy" : ""));
    return {};
  }

  Status resume(const std::optional<Recovery>& recovery) {
    if (recovery) TRY(source_.enrol());
    // Either call refuses another source, before its tables could be mistaken for ours.
    auto crossing =
        recovery ? TRY(source_.find_gap(committer_.position(), checkpoint_)) : std::nullopt;
    // The damage has passed, or was on the wire.
    if (crossing && !crossing->adjacent) crossing.reset();
    if (!crossing) TRY(open_stream(checkpoint_));
    TRY(schemas_.resume(TRY(source_.tables(checkpoint_)), checkpoint_));
    committer_.edit({{kIncidentEntry, std::nullopt}});
    if (crossing) {
      TRY(mover_.jump(std::move(*crossing), *recovery));
      TRY(open_stream(checkpoint_));
    }
    log_info(text("resuming {} tables at {}", reconciler_.progress().tables,
                  committer_.position().display()));
    return {};
  }

  Status open_stream(const Checkpoint& checkpoint) {
    pump_.emplace(TRY(source_.stream(committer_.position(), checkpoint)),
                  stream_queue_bytes(options_), wakeup_);
    return {};
  }

  void acknowledge(const Position& position) {
    if (pump_) pump_->acknowledge(position);
  }

  Status follow() {
    while (!stop_) {
      if (!inside_transaction_) {
        TRY(reconciler_.poll(committer_.position()));
        TRY(commit_if_full());
        TRY(shadows_.swap_whole_shadows());
        if (is_settled() && reconciler_.idle()) TRY(finish_repairs());
        TRY(jobs_.poll(is_settled()));
        if (jobs_.idle()) progress_.update(reconciler_);
        if (caught_up() || (options_.only_for_job && jobs_.idle())) break;
        if (neighbours_.is_watch_due()) TRY(watch_for_loop());
      }
      Result<BatchPtr> batch = reconciler_.holds_stream() ? nullptr : pump_->take();
      if (!batch) {
        TRY(save());
        return std::unexpected(std::move(batch.error()));
      }
      if (*batch) {
        TRY(apply(*batch));
        const bool is_young = Clock::now() - began_ < kIdleCommitInterval;
        if (!inside_transaction_ && !is_young) TRY(commit_if_overdue());
      } else {
        TRY(rest());
      }
    }
    TRY(save());
    while (committer_.has_commits_in_flight() && !stop_) {
      wakeup_.wait(kBusySinkWait);
      TRY(committer_.poll());
    }
    // A command's own report tells of the tables that it could not deal with.
    if (!stop_ && !options_.fixed_rules) TRY(require_all_followed());
    log_info(text("{} at {}", stop_ || options_.only_for_job ? "stopped" : "caught up",
                  committer_.position().display()));
    return {};
  }

  Status finish_repairs() {
    committer_.edit(mark_gaps_repaired(checkpoint_));
    if (!jobs_.idle() || tolerant_until_) return {};
    in_schema_change_ = true;
    TRY(schemas_.narrow_targets());
    in_schema_change_ = false;
    return {};
  }

  Status watch_for_loop() {
    Result<CheckpointEdits> edits = neighbours_.watch();
    if (edits) committer_.edit(std::move(*edits));
    // The stream tells of a lost source in its own way, and may have another host to turn to.
    if (edits || edits.error().kind == ErrorKind::kTransient) return {};
    TRY(save());
    return std::unexpected(std::move(edits.error()));
  }

  // A table that is parked or waits for a person would keep a run from ever catching up.
  Status require_all_followed() const {
    if (const auto& parked = parked_.all(); !parked.empty()) {
      const auto& [name, table] = *parked.begin();
      const std::string count =
          parked.size() == 1 ? "" : text(", as are {} more", parked.size() - 1);
      return fail(ErrorKind::kFatal,
                  text("the other tables have caught up, but {} is parked{}: {}", name.display(),
                       count, table.reason),
                  advice_to_unpark(table));
    }
    const WaitingTables waiting = read_waiting(checkpoint_);
    if (waiting.empty()) return {};
    const WaitingTable& first = waiting.begin()->second;
    const std::string others =
        waiting.size() == 1 ? ""
                            : text("; 'tailrace status' lists all {} that wait", waiting.size());
    return fail(ErrorKind::kFatal,
                text("the other tables have caught up, but {}{}", first.reason, others),
                first.remedy);
  }

  // A sink's readers get some time to take the transactions before a stop.
  void await_readers(const Error& error) {
    if (sink_.traits().atomicity == SinkTraits::Atomicity::kWhole ||
        error.kind == ErrorKind::kTransient || error.kind == ErrorKind::kFenced) {
      return;
    }
    const Clock::time_point deadline = Clock::now() + kReadersWait;
    while (committer_.poll() && committer_.has_commits_in_flight() && !stop_ &&
           Clock::now() < deadline) {
      wakeup_.wait(kBusySinkWait);
    }
  }

  // Whether the source has told all that it knows of the selected tables.
  [[nodiscard]] bool is_settled() const { return batches_ > 0 && !owes_tables_; }

  [[nodiscard]] bool caught_up() {
    return goal_ && is_settled() && reconciler_.idle() && jobs_.idle() &&
           committer_.position().covers(*goal_);
  }

  // Makes every whole transaction durable.
  Status save() {
    TRY(inside_transaction_ ? committer_.abort() : committer_.commit());
    TRY(committer_.flush());
    sink_is_sound_ = !committer_.has_commits_in_flight();
    return {};
  }

  Status apply(const BatchPtr& batch) {
    ++batches_;
    backlog_.note_batch(batch->bytes(), Clock::now());
    std::span<const Change> changes = batch->changes;
    for (const Transaction& transaction : batch->transactions) {
      const std::span<const Change> own = changes.first(transaction.change_count);
      changes = changes.subspan(own.size());
      prefetch_upcoming(changes, own.size());
      TRY(transaction.schema_change ? apply_schema(transaction)
                                    : apply_rows(batch, transaction, own));
      if (!inside_transaction_) TRY(end_transaction());
    }
    owes_tables_ = batch->owes_tables;
    return {};
  }

  Status apply_schema(const Transaction& transaction) {
    TRY(committer_.commit());
    TRY(committer_.flush());
    SchemaChange change = *transaction.schema_change;
    Recovery recovery;
    if (change.gap) {
      narrow_gap(*change.gap, committer_.last_time());
      if (const Job* job = desk_.current(); job && job->command().kind == Command::Kind::kRecover) {
        recovery.delete_kept = job->command().delete_kept;
        recovery.accept_empty_source = job->command().accept_empty_source;
      }
      recovery = TRY(mover_.admit(std::move(recovery)));
    }
    committer_.advance(*transaction.origin);
    in_schema_change_ = true;
    TRY(schemas_.apply(change, *transaction.origin, recovery));
    in_schema_change_ = false;
    return {};
  }

  Status apply_rows(const BatchPtr& batch, const Transaction& transaction,
                    std::span<const Change> changes) {
    if (transaction.truncation) {
      TRY(truncate(transaction));
    } else if (!inside_transaction_) {
      // Should the rest never come, taking this part back must not cost any other transaction.
      if (!transaction.complete) TRY(committer_.commit());
      if (!changes.empty() || !transaction.complete) committer_.begin_step();
    }
    inside_transaction_ = !transaction.complete;
    if (tolerant_until_ && source_.has_reader() && sink_.traits().holds_tables &&
        !committer_.position().covers(*tolerant_until_)) {
      TRY(reread_overlap(tables_, changes));
    }
    if (AuditFindings* conflicts = jobs_.conflicts(forgive_conflict_)) {
      forgive_conflict_ = false;
      rows_.set_tolerant(true);
      TRY(audit_.apply(batch, changes, *conflicts));
      rows_.set_tolerant(tolerant_until_ != nullptr);
    } else {
      if (forgive_conflict_) TRY(forgive(changes));
      TRY(rows_.apply(batch, changes));
    }
    if (transaction.complete) {
      rows_.end_transaction();
      committer_.advance(*transaction.origin);
    } else {
      fault_point("pipeline.inside_transaction");
    }
    return {};
  }

  // Begins a transaction that empties tables.
  Status truncate(const Transaction& transaction) {
    TRY(committer_.commit());
    TRY(committer_.flush());
    const SchemaChange& change = *transaction.truncation;
    const bool is_all =
        transaction.complete && transaction.change_count == 0 && change.steps.size() == 1;
    in_schema_change_ = true;
    // The target's own TRUNCATE is faster. Under any other policy, no row goes.
    if (is_all || options_.shape.on_ddl != DdlPolicy::kApply) {
      if (is_all) committer_.advance(*transaction.origin);
      TRY(schemas_.apply(change, *transaction.origin));
    } else {
      TRY(schemas_.truncate(change, *transaction.origin));
    }
    in_schema_change_ = false;
    if (!is_all) committer_.begin_step();
    return {};
  }

  Status forgive(std::span<const Change> changes) {
    for (const Change& change : changes) {
      SourceTable& table = *TRY(tables_.resolve(*change.table));
      if (table.tracked == nullptr || !forgiven_.insert(table.table->name).second) continue;
      if (options_.delete_kept) release_kept_rows(*table.tracked);
      // It applies changes tolerantly, so the conflict is not its own, and a copy would empty it.
      if (table.table->key.empty() && table.tracked->work().kept.any()) continue;
      log_warning(text("repairing {}, which may have drifted", table.table->name.display()));
      reconciler_.void_reads(*table.tracked);
      table.tracked->repair("");
    }
    return {};
  }

  Status end_transaction() {
    if (!forgiven_.empty()) forgive_conflict_ = false;
    if (tolerant_until_ && committer_.position().covers(*tolerant_until_)) {
      tolerant_until_.reset();
      rows_.set_tolerant(false);
      committer_.edit({{kTolerantUntilEntry, std::nullopt}});
    }
    TRY(commit_if_full());
    TRY(reconciler_.close_windows(committer_.position()));
    return commit_if_full();
  }

  Status commit_if_full() {
    const std::uint64_t steps = committer_.open_steps();
    if (small_commits_.steps_left > 0 && steps >= small_commits_.steps_per_commit) {
      TRY(committer_.commit());
      TRY(committer_.flush());
      small_commits_.steps_left -= std::min(steps, small_commits_.steps_left);
      return {};
    }
    return committer_.open_rows() >= options_.batch_rows ? committer_.commit() : Status();
  }

  Status commit_if_overdue() {
    const Duration interval = std::max(kIdleCommitInterval, options_.commit_interval);
    return committer_.since_last_commit() >= interval ? committer_.commit() : Status();
  }

  // The source has nothing more for now. A commit takes whatever gathered during the one before.
  Status rest() {
    if (const Clock::duration patience = backlog_.patience(Clock::now());
        patience > Clock::duration::zero() && reconciler_.idle() && jobs_.idle()) {
      wakeup_.wait(patience);
      return committer_.poll();
    }
    // Waiting for the sink would also hold up the next reads of a copy.
    TRY(reconciler_.idle() && jobs_.idle() ? committer_.flush() : committer_.poll());
    if (pump_->has_more() && !reconciler_.holds_stream()) return {};
    Clock::duration wait = committer_.has_commits_in_flight() ? kBusySinkWait : kIdleWait;
    if (!inside_transaction_ && !committer_.has_commits_in_flight()) {
      if (committer_.open_rows() == 0) {
        TRY(commit_if_overdue());
      } else if (committer_.since_last_commit() >= options_.commit_interval) {
        return committer_.commit();
      } else {
        wait = std::min(wait, options_.commit_interval - committer_.since_last_commit());
      }
    }
    if (reconciler_.delay() > Clock::duration::zero()) wait = std::min(wait, reconciler_.delay());
    if (!jobs_.has_local_work() || inside_transaction_) wakeup_.wait(wait);
    return {};
  }

  const PipelineOptions& options_;
  Source& source_;
  Sink& sink_;
  Checkpoint& checkpoint_;
  CommandDesk& desk_;
  const std::atomic<bool>& stop_;
  std::optional<CheckpointEdits> first_entries_;
  Wakeup wakeup_;
  std::unique_ptr<Shaper> shaper_;
  SourceTables tables_;
  ParkedTables parked_;
  Committer committer_;
  TargetView view_;
  const std::unique_ptr<MessageFeed> feed_;  // Null unless the sink holds messages.
  OwnValues own_values_;
  RowApplier rows_;
  BacklogAudit audit_;
  Reconciler reconciler_;
  Neighbours neighbours_;
  ShadowSwapper shadows_;
  SchemaApplier schemas_;
  TableParker parker_;
  PositionMover mover_;
  JobRunner jobs_;
  std::optional<StreamPump> pump_;
  CopyProgress progress_;
  BacklogGauge backlog_;
  const Clock::time_point began_ = Clock::now();

  SmallCommits small_commits_;
  bool forgive_conflict_ = false;
  std::set<TableName> forgiven_;
  std::unique_ptr<Position> goal_;
  std::unique_ptr<Position> tolerant_until_;
  std::uint64_t batches_ = 0;
  bool inside_transaction_ = false;
  bool in_schema_change_ = false;
  bool owes_tables_ = false;
  bool has_parked_ = false;
  bool sink_is_sound_ = false;
};

}  // namespace

SessionEnd run_session(const PipelineOptions& given, Source& source, Sink& sink,
                       Sink::Ownership& owned, CommandDesk& desk, const Remedy& remedy,
                       const std::atomic<bool>& stop) {
  const Checkpoint& checkpoint = owned.checkpoint;
  const PipelineOptions options = with_names_of(source, given);
  auto shaper = Shaper::create(options.shape, sink.traits(), &source);
  if (!shaper) return {.status = std::unexpected(shaper.error()), .sink_is_sound = true};
  if (Status fits = options.park_table_errors ? require_tables_to_read(source) : Status(); !fits) {
    return {.status = std::move(fits), .sink_is_sound = true};
  }
  if (!checkpoint.contains(kPositionEntry)) {
    if (Status free = refuse_conflicts(options, source, sink); !free) return {std::move(free)};
  }
  auto start = find_start(options, source, checkpoint);
  if (!start) return {.status = std::unexpected(start.error()), .sink_is_sound = true};
  const auto shadowed = ShadowedSink::over(sink, owned.writer, checkpoint);
  if (!shadowed) return {.status = std::unexpected(shadowed.error()), .sink_is_sound = true};
  return Session(options, source, **shadowed, owned.checkpoint, desk, std::move(*start),
                 std::move(*shaper), stop)
      .run(remedy);
}

}  // namespace tailrace
