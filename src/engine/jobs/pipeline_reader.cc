#include "engine/jobs/pipeline_reader.h"

#include "engine/apply/row_keeper.h"
#include "engine/jobs/job_runner.h"
#include "engine/state/memory_plan.h"
#include "engine/state/source_names.h"

namespace tailrace {
namespace {

constexpr Duration kIdleWait(100);

std::unexpected<Error> only_reads() {
  return fail(ErrorKind::kFatal, "a dry run was about to repair a table",
              "This is a fault in Tailrace; nothing was written. Please report it.");
}

}  // namespace

Result<std::unique_ptr<PipelineReader>> PipelineReader::open(const SavedPipeline& saved,
                                                             const Connectors& connectors,
                                                             const std::atomic<bool>& stop) {
  std::unique_ptr<PipelineReader> reader(new PipelineReader(stop));
  reader->source_ = TRY(within("source", connectors.open_source(source_options(saved.options))));
  const PipelineOptions& options = reader->options_ =
      with_names_of(*reader->source_, saved.options);
  reader->sink_ = TRY(within("sink", connectors.open_sink(sink_options(options))));
  reader->position_ = TRY(reader->source_->parse_position(saved.position.position));
  reader->shaper_ =
      TRY(Shaper::create(options.shape, reader->sink_->traits(), reader->source_.get()));
  reader->shadowed_ = TRY(ShadowedSink::over(*reader->sink_, nullptr, saved.status.checkpoint));
  reader->view_ = std::make_unique<TargetView>(*reader->shadowed_, *reader->shaper_);
  ReadTarget& target = *reader;
  reader->reconciler_ = std::make_unique<Reconciler>(reconciler_options(options), *reader->source_,
                                                     target, reader->wakeup_, stop);
  TRY(reader->restore_tables(saved.status.checkpoint));
  return reader;
}

Status PipelineReader::restore_tables(const Checkpoint& checkpoint) {
  std::map<TableName, TableWork> works;
  for (TableWork& work : TRY(read_table_work(checkpoint))) works[work.name] = work;
  std::vector<TablePtr> tables = TRY(source_->tables(checkpoint));
  parked_ = TRY(ParkedTables::read(checkpoint));
  std::erase_if(tables, [&](const TablePtr& table) {
    return !works.contains(table->name) || parked_.find(table->name) != nullptr;
  });
  TRY(shaper_->restore(parked_.as_planned(tables), checkpoint));
  for (const TablePtr& table : tables) {
    reconciler_->restore(table, std::move(works.at(table->name)));
    TrackedTable& tracked = *reconciler_->find(table->name);
    if (sink_->traits().holds_tables) infer_kept_rows(tracked, *shaper_, checkpoint);
    tracked.edit([](TableWork& work) {
      work = {.name = work.name,
              .partial = work.partial,
              .copied_rows = work.copied_rows,
              .estimated_rows = work.estimated_rows,
              .kept = work.kept};
    });
  }
  return {};
}

Result<Json> PipelineReader::preview_repair(const Command& command,
                                            const CommandListener& listener) {
  const ChosenTables chosen = TRY(choose_tables(command, *source_, *reconciler_, parked_));
  const std::vector<TableName>& tables = chosen.followed;
  TRY(check_verify(command, tables, sink_->traits(), *reconciler_, *view_));
  std::unique_ptr<Position> end = TRY(source_->end());
  const bool is_behind = !position_->covers(*end);
  Verification verification(verify_options(command, options_, chosen), tables, *reconciler_, *view_,
                            listener);
  reconciler_->set_client(&verification);
  // With no stream, no row counts as touched, and a read closes once its fence is in the log.
  const auto compare = [&]() -> Result<Json> {
    while (!stop_) {
      TRY(reconciler_->poll(*end));
      if (auto outcome = verification.outcome()) return std::move(*outcome);
      end = TRY(source_->end());
      TRY(reconciler_->close_windows(*end));
      const auto [done, rows] = verification.progress();
      listener(Json().set("event", "progress").set("done", done).set("rows", rows));
      if (!verification.has_local_work()) wakeup_.wait(kIdleWait);
    }
    return interrupted();
  };
  Result<Json> report = compare();
  reconciler_->set_client(nullptr);
  if (report) report->set("backlog", is_behind);
  return report;
}

Status PipelineReader::write_rows(const BatchPtr& /*rows*/) {
  return only_reads();
}

Status PipelineReader::begin_large_write() {
  return only_reads();
}

Result<std::optional<ReadTarget::KeyPage>> PipelineReader::held_keys(const Table& /*table*/,
                                                                     const std::string& /*cursor*/,
                                                                     std::size_t /*limit*/) {
  return only_reads();
}

}  // namespace tailrace
