#include <algorithm>
#include <thread>

#include "model/waiting.h"
#include "pipeline/entries.h"
#include "pipeline/memory_plan.h"
#include "pipeline/pipeline.h"
#include "reconcile/table_work.h"

namespace tailrace {
namespace {

// A running owner saves a position that moved with no rows within this time.
constexpr Duration kCatchUpWait(1500);
constexpr Duration kCatchUpPoll(250);

std::string phase_of(const TableWork& work) {
  if (work.suspended) return "suspended";
  if (!work.ranges.empty() && !work.replacing) return "copying";
  if (work.pending()) return "repairing";
  return work.partial ? "partial" : "streaming";
}

// Fills in what only the source can tell. The time since the last transaction is the lag only if
// another is waiting, so a running owner is given a moment to show that it keeps up.
Status measure_lag(Source& source, Sink& sink, StoredPosition stored, StatusReport& report) {
  const auto end = TRY(source.end());
  const Clock::time_point deadline = Clock::now() + (report.owner ? kCatchUpWait : Duration(0));
  while (true) {
    const auto position = TRY(source.parse_position(stored.position));
    report.position = position->display();
    if (stored.time != 0) report.last_transaction_time = stored.time;
    if (position->covers(*end)) {
      report.lag_seconds = 0;
      return {};
    }
    if (Clock::now() >= deadline) break;
    std::this_thread::sleep_for(kCatchUpPoll);
    stored = TRY(read_position(TRY(sink.status()).checkpoint)).value_or(stored);
  }
  if (stored.time != 0) {
    report.lag_seconds = std::max(0.0, static_cast<double>(wall_micros() - stored.time) / 1e6);
  }
  return {};
}

}  // namespace

Result<StatusReport> describe_checkpoint(const Checkpoint& checkpoint) {
  StatusReport report{.phase = "new"};
  const auto stored = TRY(read_position(checkpoint));
  if (!stored) return report;

  report.phase = "streaming";
  const WaitingTables waiting = read_waiting(checkpoint);
  for (const auto& [name, wait] : waiting) {
    report.tables.push_back(
        {.name = name, .phase = "waiting", .reason = wait.reason, .remedy = wait.remedy});
    report.phase = "copying";
  }
  for (const TableWork& work : TRY(read_table_work(checkpoint))) {
    if (waiting.contains(work.name)) continue;
    report.tables.push_back({work.name, phase_of(work), work.copied_rows, work.estimated_rows});
    if (work.pending() || work.suspended) report.phase = "copying";
  }
  if (auto incident = TRY(read_incident(checkpoint))) {
    report.incidents.push_back(std::move(*incident));
    report.phase = "stopped";
  }
  for (auto& [name, gap] : read_gaps(checkpoint)) report.gaps.push_back(std::move(gap));
  report.last_verify = read_verify(checkpoint);
  report.position = stored->shown;
  if (stored->time != 0) report.last_transaction_time = stored->time;
  return report;
}

Result<StatusReport> pipeline_status(const PipelineOptions& options, const Connectors& connectors) {
  const auto sink = TRY(within("sink", connectors.open_sink(sink_options(options))));
  const SinkStatus seen = TRY(within("sink", sink->status()));
  StatusReport report = TRY(describe_checkpoint(seen.checkpoint));
  report.owner = seen.owner;
  report.epoch = seen.epoch;
  const auto stored = TRY(read_position(seen.checkpoint));
  if (!stored) return report;

  const Status measured =
      connectors.open_source(source_options(options)).and_then([&](const auto& source) -> Status {
        // Only advice is lost if this fails, and the lag will give the reason.
        const auto position = TRY(source->parse_position(stored->position));
        report.outlook = source->outlook(*position).value_or({});
        return measure_lag(*source, *sink, *stored, report);
      });
  if (!measured) report.source_error = measured.error().message;
  for (const TableWork& work : TRY(read_table_work(seen.checkpoint))) {
    if (!work.kept.in_doubt()) continue;
    report.outlook.warnings.push_back(
        {Finding::Severity::kWarning,
         "rows that the source deleted may be among the kept rows of " + work.name.display(),
         "`tailrace verify` lists them, and says how to delete or accept them."});
  }
  return report;
}

}  // namespace tailrace
