#include <algorithm>

#include "base/text.h"
#include "engine/apply/rule_changes.h"
#include "engine/apply/schema_applier.h"
#include "engine/apply/table_parker.h"
#include "engine/neighbours/neighbours.h"
#include "engine/pipeline.h"
#include "engine/shadow/shadowed_sink.h"
#include "engine/state/entries.h"
#include "engine/state/memory_plan.h"
#include "engine/state/source_names.h"
#include "engine/stream/unused_patterns.h"
#include "model/columns.h"

namespace tailrace {
namespace {

using Severity = Finding::Severity;

class Checker {
 public:
  Checker(PipelineOptions options, const Connectors& connectors)
      : options_(std::move(options)), connectors_(connectors) {}

  CheckReport run() && {
    note(within("source", check_source()));
    note(within("sink", check_sink()));
    return std::move(report_);
  }

 private:
  void note(const Status& status) {
    if (status) return;
    const Error& error = status.error();
    const bool is_known = std::ranges::any_of(report_.findings, [&](const Finding& finding) {
      return error.message.ends_with(finding.message);
    });
    if (!is_known) report_.findings.push_back({Severity::kProblem, error.message, error.advice});
  }

  Status check_source() {
    source_ = TRY(connectors_.open_source(source_options(options_)));
    Source* source = source_.get();
    source_server_ = source->server();
    options_ = with_names_of(*source, options_);
    if (options_.park_table_errors) note(require_tables_to_read(*source));
    recall_position();
    report_.findings.append_range(TRY(source->check()));
    apply_edits(TRY(source->start(StartPoint())).state, now_);
    for (TablePtr& table : TRY(source->tables(now_))) {
      if (!options_.selection.contains(table->name)) continue;
      tables_.push_back(table);
      selected_.steps.push_back({.kind = TableChange::Kind::kCreate, .after = std::move(table)});
    }
    report_.tables = selected_.steps.size();
    for (std::string& message : TRY(unused_patterns(options_.selection, *source, tables_))) {
      report_.findings.push_back({Severity::kWarning, std::move(message), "Check its spelling."});
    }
    return {};
  }

  // The position names what the source keeps for a pipeline that has run. `check_sink` reports
  // whatever fails here.
  void recall_position() {
    const auto sink = connectors_.open_sink(sink_options(options_));
    const auto seen = sink.and_then([](const auto& opened) { return opened->status(); });
    const auto stored =
        seen ? read_position(seen->checkpoint).value_or(std::nullopt) : std::nullopt;
    if (stored) std::ignore = source_->parse_position(stored->position);
  }

  Status check_sink() {
    const auto sink = TRY(connectors_.open_sink(sink_options(options_)));
    const SinkTraits& traits = sink->traits();
    report_.guarantee = traits.guarantee;
    if (source_) note(source_->refuse_loop(traits));

    const auto shaper = TRY(Shaper::create(options_.shape, traits, source_.get()));
    std::vector<TablePtr> targets;
    for (const TableChange& step : TRY(shaper->plan(selected_, true)).target.steps) {
      if (step.kind == TableChange::Kind::kCreate) targets.push_back(step.after);
    }
    for (std::string& message : shaper->unused_rules()) {
      report_.findings.push_back({Severity::kWarning, std::move(message), "Check its spelling."});
    }
    for (const TablePtr& target : targets) {
      note(refuse_loop(options_.selection, source_server_, traits, *target));
    }
    Result<SinkStatus> status = sink->status();
    const Checkpoint checkpoint = status ? status->checkpoint : Checkpoint();
    note(check_rule_changes(traits, checkpoint, targets));
    const auto shadowed = TRY(ShadowedSink::over(*sink, nullptr, checkpoint));
    report_.findings.append_range(TRY(shadowed->check(targets)));
    // This comes after the sink's own findings, which say how to mend a lack of grants to read it.
    TRY(std::move(status));
    if (const auto stored = TRY(read_position(checkpoint))) warn_of_unread_log(*stored);
    if (source_) {
      const TableRoutes routes = routes_of(*shaper, tables_);
      for (Error& conflict :
           TRY(find_conflicts(options_, *source_, *sink, checkpoint, now_, routes))) {
        note(std::unexpected(std::move(conflict)));
      }
    }
    if (traits.holds_tables) return check_existing_rows(*sink, *shaper, checkpoint);
    if (!traits.wants_cascades) warn_of_cascades();
    return {};
  }

  // Takes the tables that a run would reshape out of `targets`, as they need not fit as they stand.
  Status check_rule_changes(const SinkTraits& traits, const Checkpoint& checkpoint,
                            std::vector<TablePtr>& targets) {
    if (!source_ || !checkpoint.contains(kPositionEntry)) return {};
    std::vector<TablePtr> copied = TRY(source_->tables(checkpoint));
    copied = TRY(ParkedTables::read(checkpoint)).as_planned(std::move(copied));
    std::erase_if(copied, [&](const TablePtr& table) {
      return !options_.selection.contains(table->name) ||
             !checkpoint.contains(table_entry_name(table->name));
    });
    const auto shaper = TRY(Shaper::create(options_.shape, traits, source_.get()));
    TRY(shaper->restore(copied, checkpoint));
    Outdated outdated = shaper->take_outdated();
    outdated.reshaped.append_range(outdated.rerouted);
    const std::set<TableName> changed(std::from_range, outdated.reshaped);
    std::set<TableName> reshaped;
    for (const TablePtr& table : copied) {
      if (!changed.contains(table->name)) continue;
      report_.findings.push_back(
          {Severity::kWarning,
           text("the rules of {} have changed, so it will be copied again", table->name.display()),
           "Put the earlier rules back if you did not mean that."});
      const TableWork work = TRY(TableWork::parse(checkpoint.at(table_entry_name(table->name))));
      note(require_followed(table->name, &work));
      const TablePtr target = shaper->target_of(*table);
      if (!target) continue;
      note(allow_reshaping(options_, traits, *shaper, *table, work));
      reshaped.insert(target->name);
    }
    std::erase_if(targets, [&](const TablePtr& target) { return reshaped.contains(target->name); });
    return {};
  }

  void warn_of_unread_log(const StoredPosition& stored) {
    if (!source_) return;
    const auto outlook = source_->parse_position(stored.position).and_then([&](const auto& at) {
      return source_->outlook(*at);
    });
    for (const Finding& warning : outlook.value_or({}).warnings) {
      if (std::ranges::contains(report_.findings, warning.message, &Finding::message)) continue;
      report_.findings.push_back(warning);
    }
  }

  // Only the targets that the pipeline has not written yet can be in its way.
  Status check_existing_rows(Sink& sink, const Shaper& shaper, const Checkpoint& checkpoint) {
    std::map<TableName, TablePtr> untouched;
    std::vector<TableName> ours;
    for (const TableChange& step : selected_.steps) {
      const TablePtr target = shaper.target_of(*step.after);
      if (!target) continue;
      untouched[target->name] = target;
      if (checkpoint.contains(table_entry_name(step.after->name))) ours.push_back(target->name);
    }
    for (const TableName& name : ours) untouched.erase(name);
    std::vector<TablePtr> tables;
    tables.reserve(untouched.size());
    for (const auto& [name, table] : untouched) tables.push_back(table);
    const std::vector<TargetState> states = TRY(sink.inspect(tables));
    for (std::size_t i = 0; i < tables.size(); ++i) {
      if (states[i] != TargetState::kHasRows) continue;
      note(refuse_existing_rows(options_.existing, *tables[i]));
    }
    return {};
  }

  void warn_of_cascades() {
    for (const TableChange& step : selected_.steps) {
      for (const ForeignKey& key : step.after->foreign_keys) {
        if (!has_action(key)) continue;
        report_.findings.push_back(
            {Severity::kWarning,
             text("rows of {} that foreign key {} deletes or updates get no message, since the "
                  "source does not log them and the sink has cascades=ignore",
                  step.after->name.display(), key.name),
             text("Have consumers follow the changes to {}, or leave that setting out.",
                  key.parent.display())});
      }
    }
  }

  PipelineOptions options_;
  const Connectors& connectors_;
  std::unique_ptr<Source> source_;
  std::string source_server_;
  Checkpoint now_;  // The source's entries for a first run.
  std::vector<TablePtr> tables_;
  SchemaChange selected_;
  CheckReport report_;
};

}  // namespace

Result<CheckReport> check_pipeline(const PipelineOptions& options, const Connectors& connectors) {
  TRY(Shaper::create(options.shape, SinkTraits()));
  return Checker(options, connectors).run();
}

}  // namespace tailrace
