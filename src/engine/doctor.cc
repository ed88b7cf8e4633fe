#include "engine/doctor.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "engine/jobs/recovery.h"
#include "engine/neighbours/neighbours.h"
#include "engine/shadow/shadowed_sink.h"
#include "engine/shape/shaper.h"
#include "engine/state/entries.h"
#include "engine/state/memory_plan.h"
#include "engine/state/stored_rules.h"
#include "engine/table/parked_tables.h"

namespace tailrace {
namespace {

using Cause = Ailment::Cause;

// For transactions that were long open, and clocks that differ.
constexpr std::int64_t kPadding = 5LL * 60 * 1'000'000;
// What people call the time of a row's last change. The first stands in if no table has any.
constexpr auto kChangeTimeColumns = std::to_array<std::string_view>(
    {"updated_at", "update_time", "updated_time", "modified_at", "gmt_modified", "last_modified",
     "last_update", "last_updated", "updated", "modified", "mtime"});

std::string condition_for(const Gap& gap, std::span<const TablePtr> tables) {
  if (gap.from_time == 0 || gap.to_time == 0) return "";
  const auto tables_with = [&](std::string_view name) {
    return std::ranges::count_if(
        tables, [&](const TablePtr& table) { return table->find_column(name).has_value(); });
  };
  const auto literal = [](std::int64_t time) {
    std::string seconds = format_instant(time).substr(0, 19);
    std::ranges::replace(seconds, 'T', ' ');
    return seconds;
  };
  return text("{} BETWEEN '{}' AND '{}'", std::ranges::max(kChangeTimeColumns, {}, tables_with),
              literal(gap.from_time - kPadding), literal(gap.to_time + kPadding + 999'999));
}

Cause cause_of(const Finding& problem) {
  if (to_lower(problem.remedy).contains("grant")) return Cause::kGrants;
  const bool of_tables = problem.message.contains("table") || problem.message.contains("column");
  return of_tables ? Cause::kSchema : Cause::kSettings;
}

class Doctor {
 public:
  Doctor(PipelineOptions options, const Connectors& connectors)
      : options_(std::move(options)), connectors_(connectors) {}

  Result<DoctorReport> run() && {
    note(within("sink", open_sink()), Cause::kGrants);
    note(within("source", open_source()), Cause::kGrants);
    if (source_ && stored_) {
      note(within("source", examine_log()), Cause::kSettings);
      note(within("source", note_all(source_->check())), Cause::kSettings);
      note(within("sink", check_targets()), Cause::kSchema);
    } else if (source_ && sink_) {
      const auto findings = [](CheckReport checked) { return std::move(checked.findings); };
      note(note_all(check_pipeline(options_, connectors_).transform(findings)), Cause::kSettings);
    }
    note_incident();
    if (unusable_rules_) {
      // What has been found may be all that is wrong, but "nothing" cannot be said.
      if (report_.is_sound()) return std::unexpected(std::move(*unusable_rules_));
      report_.warnings.push_back(
          {Finding::Severity::kWarning,
           "the target's tables were not examined: " + unusable_rules_->message,
           unusable_rules_->advice});
    }
    return std::move(report_);
  }

 private:
  Status open_sink() {
    auto sink = TRY(connectors_.open_sink(sink_options(options_)));
    SinkStatus status = TRY(sink->status());
    checkpoint_ = std::move(status.checkpoint);
    report_.owner = status.owner;
    const auto stored = TRY(read_position(checkpoint_));
    if (stored) {
      options_.selection = TRY(read_selection(checkpoint_));
      if (auto options = with_stored_rules(options_, checkpoint_)) {
        options_ = std::move(*options);
      } else if (options.error().kind == ErrorKind::kConfig) {
        unusable_rules_ = std::move(options.error());
      } else {
        return std::unexpected(std::move(options.error()));
      }
      incident_ = TRY(read_incident(checkpoint_));
      report_.position = stored->shown;
    }
    stored_ = stored;
    sink_ = std::move(sink);
    return {};
  }

  Status open_source() {
    source_ = TRY(connectors_.open_source(source_options(options_)));
    return {};
  }

  Status examine_log() {
    const auto position = TRY(source_->parse_position(stored_->position));
    for (TablePtr& table : TRY(source_->tables(checkpoint_))) {
      if (options_.selection.contains(table->name)) tables_.push_back(std::move(table));
    }
    const ParkedTables parked = TRY(ParkedTables::read(checkpoint_));
    tables_ = parked.as_planned(std::move(tables_));
    for (const auto& [name, table] : parked.all()) {
      add({Cause::kOther, text("{} is parked: {}", name.display(), table.reason),
           advice_to_unpark(table)});
    }
    report_.hosts =
        TRY(source_->examine(*position, checkpoint_, incident_ ? incident_->message : ""));
    if (auto outlook = source_->outlook(*position)) TRY(note_all(std::move(outlook->warnings)));
    const bool judged = !report_.hosts.empty();
    if (judged && !any_host_has(Cause::kDamage) && !any_host_has(Cause::kPurged)) return {};

    auto crossing = source_->find_gap(*position, checkpoint_);
    if (!crossing) {
      if (!judged && !stopped_at_gap()) return {};
      return std::unexpected(std::move(crossing).error());
    }
    if (!*crossing) return {};
    const SchemaChange& change = (*crossing)->change;
    Gap& gap = report_.gap.emplace(*change.gap);
    narrow_gap(gap, stored_->time);
    report_.where = condition_for(gap, tables_);
    for (const TableName& name : suspended_by(change, options_.selection)) {
      report_.copied.push_back(name.display());
    }
    if (!judged) add({Cause::kDamage, gap.cause});
    return {};
  }

  // By the definitions at the position, which the source's own may be ahead of.
  Status check_targets() {
    if (unusable_rules_) return {};
    const auto shaper = TRY(Shaper::create(options_.shape, sink_->traits(), source_.get()));
    TRY(shaper->restore(tables_, checkpoint_));
    std::map<TableName, TablePtr> by_name;
    for (const TablePtr& table : tables_) {
      if (const TablePtr target = shaper->target_of(*table)) by_name[target->name] = target;
    }
    std::vector<TablePtr> targets;
    targets.reserve(by_name.size());
    for (const auto& [name, target] : by_name) targets.push_back(target);
    const TableRoutes routes = routes_of(*shaper, tables_);
    for (Error& conflict :
         TRY(find_conflicts(options_, *source_, *sink_, checkpoint_, {}, routes))) {
      add({Cause::kSettings, std::move(conflict.message), std::move(conflict.advice)});
    }
    const auto sink = TRY(ShadowedSink::over(*sink_, nullptr, checkpoint_));
    TRY(note_all(sink->check(targets)));
    const std::vector<TargetState> states = TRY(sink->inspect(targets));
    for (std::size_t i = 0; i < targets.size(); ++i) {
      if (states[i] != TargetState::kMissing) continue;
      add({Cause::kSchema, text("the target table {} is missing", targets[i]->name.display()),
           "Create it again as it was, and fill it with `tailrace backfill`."});
    }
    return {};
  }

  void note_incident() {
    // The log has just been read again, which says more than the last run could.
    const bool is_explained = stopped_at_gap() ? source_ && (report_.gap || !report_.hosts.empty())
                                               : any_host_has(Cause::kServerId);
    if (!incident_ || is_explained) return;
    const Cause cause = stopped_at_gap()                 ? Cause::kDamage
                        : incident_->cause == "schema"   ? Cause::kSchema
                        : incident_->cause == "conflict" ? Cause::kConflict
                        : incident_->cause == "value"    ? Cause::kValue
                        : incident_->cause == "settings" ? Cause::kSettings
                                                         : Cause::kOther;
    add({cause,
         text("the last run stopped at {}: {}", format_instant(incident_->time),
              incident_->message),
         incident_->advice});
  }

  [[nodiscard]] bool stopped_at_gap() const { return incident_ && incident_->cause == "gap"; }

  [[nodiscard]] bool any_host_has(Cause cause) const {
    return std::ranges::any_of(report_.hosts, [&](const HostDiagnosis& host) {
      return std::ranges::contains(host.ailments, cause, &Ailment::cause);
    });
  }

  // `if_refused` is the cause of an error that the user must mend.
  void note(const Status& status, Cause if_refused) {
    if (status) return;
    const Error& error = status.error();
    const Cause cause = error.kind == ErrorKind::kTransient ? Cause::kNetwork
                        : error.kind == ErrorKind::kConfig || if_refused == Cause::kSchema
                            ? if_refused
                            : Cause::kOther;
    add({cause, error.message, error.advice});
  }

  Status note_all(Result<std::vector<Finding>> findings) {
    for (Finding& finding : TRY(std::move(findings))) {
      if (finding.severity == Finding::Severity::kProblem) {
        add({cause_of(finding), finding.message, finding.remedy});
      } else if (!std::ranges::contains(report_.warnings, finding.message, &Finding::message)) {
        report_.warnings.push_back(std::move(finding));
      }
    }
    return {};
  }

  // Several tests may come upon one fault, each with its own words in front.
  void add(Ailment ailment) {
    const auto is_same = [&](const Ailment& known) {
      return ailment.message.ends_with(known.message) || known.message.ends_with(ailment.message);
    };
    const auto has_same = [&](const HostDiagnosis& host) {
      return std::ranges::any_of(host.ailments, is_same);
    };
    if (std::ranges::none_of(report_.ailments, is_same) &&
        std::ranges::none_of(report_.hosts, has_same)) {
      report_.ailments.push_back(std::move(ailment));
    }
  }

  PipelineOptions options_;
  const Connectors& connectors_;
  std::unique_ptr<Sink> sink_;
  std::unique_ptr<Source> source_;
  Checkpoint checkpoint_;
  std::optional<StoredPosition> stored_;
  std::optional<StatusReport::Incident> incident_;
  std::optional<Error> unusable_rules_;
  std::vector<TablePtr> tables_;
  DoctorReport report_;
};

}  // namespace

bool DoctorReport::is_sound() const {
  return ailments.empty() && !gap && std::ranges::all_of(hosts, [](const HostDiagnosis& host) {
           return host.ailments.empty();
         });
}

Result<DoctorReport> diagnose_pipeline(const PipelineOptions& options,
                                       const Connectors& connectors) {
  TRY(Shaper::create(options.shape, SinkTraits()));
  return Doctor(options, connectors).run();
}

}  // namespace tailrace
