#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/json.h"
#include "model/sink.h"
#include "model/source.h"
#include "pipeline/shape/shape_options.h"

namespace tailrace {

class Activity;

// What to do with a target table that already holds rows.
enum class ExistingPolicy { kRefuse, kMerge, kTruncate, kAdopt };

struct PipelineOptions {
  std::string name = "default";
  Selection selection;
  ShapeOptions shape;
  // Nothing means `snapshot`: copy the tables, and stream from the end of the log.
  std::optional<StartPoint> from;
  bool from_given = false;  // So that a later run can say that it is ignored.
  ExistingPolicy existing = ExistingPolicy::kRefuse;
  bool until_caught_up = false;
  bool only_start = false;  // End once the first checkpoint is saved, and refuse if there is one.
  // Other pipelines write the same target tables, so rows there are in nobody's way.
  bool shares_targets = false;
  // Stopped pipelines that give way to this one, where it needs their tables or is their reverse.
  std::vector<std::string> replaces;

  // See stored_rules.h for these three.
  std::set<std::string> given;                          // The options that were not left out.
  std::map<std::string, std::string> address_settings;  // Those that bear on what is written.
  // For a command: the checkpoint's entry for the rules, which it leaves as it is.
  std::optional<std::string> fixed_rules;

  std::uint64_t batch_rows = 50'000;
  Duration commit_interval{0};  // The least time between commits that are not full.
  std::size_t memory = std::size_t{256} << 20;
  std::string state_directory;  // Holds the socket for commands.
  std::string identity;  // Of the sink and the name, so that no other pipeline answers a command.
  std::string spill_directory;
  std::optional<std::uint64_t> spill_limit;
  std::optional<std::uint64_t> max_read_rows;   // A second, for copies.
  std::optional<std::uint64_t> max_read_bytes;  // Likewise.
  std::size_t copy_workers = 4;
  bool allow_table_lock = false;

  bool recover_gaps = false;         // --on-gap recover
  bool repair_conflicts = false;     // --on-conflict repair
  bool hold_on_fatal = false;        // --on-fatal hold
  bool delete_kept = false;          // Automatic repairs may delete rows that were kept on purpose.
  bool accept_empty_source = false;  // A gap may be crossed although the source has lost its data.
  std::optional<Duration> verify_every;

  Duration retry_for = std::chrono::minutes(10);
  Duration lease_timeout = std::chrono::seconds(15);

  std::shared_ptr<Activity> activity;  // Kept up to date, if there is one.
};

// A pipeline's two ends. Each call makes a new connection.
struct Connectors {
  std::function<Result<std::unique_ptr<Source>>(const SourceOptions&)> open_source;
  std::function<Result<std::unique_ptr<Sink>>(const SinkOptions&)> open_sink;
};

// Replicates until `stop` is set, or until caught up if asked. Waits as a standby while another
// process owns the pipeline, and retries transient errors for `retry_for`.
Status run_pipeline(const PipelineOptions& options, const Connectors& connectors,
                    const std::atomic<bool>& stop);

struct CheckReport {
  std::vector<Finding> findings;
  std::size_t tables = 0;
  std::string guarantee;  // Empty if the sink cannot be reached.
};

// An end that cannot be reached is a finding. Fails only if the options themselves are wrong.
Result<CheckReport> check_pipeline(const PipelineOptions& options, const Connectors& connectors);

struct StatusReport {
  struct TableStatus {
    TableName name;
    // streaming, copying, repairing (some keys await a read), suspended, partial (never copied), or
    // waiting (for the source to be able to follow it).
    std::string phase;
    std::uint64_t copied_rows = 0;
    std::uint64_t estimated_rows = 0;
    std::string reason;  // Why it waits.
    std::string remedy;  // Empty unless it waits for a person.
  };
  struct Incident {
    std::int64_t time = 0;
    std::string message;
    std::string advice;
    std::string cause;  // gap, schema, conflict, settings or other.
  };

  // new, copying, streaming, or stopped (by an incident). `owner` tells whether it is running.
  std::string phase;
  std::optional<std::string> owner;
  std::uint64_t epoch = 0;
  std::string position;
  std::optional<std::int64_t> last_transaction_time;
  // Zero when nothing is left to apply. Nothing if the source cannot be asked, for the reason
  // given.
  std::optional<double> lag_seconds;
  std::string source_error;
  LogOutlook outlook;
  std::vector<TableStatus> tables;
  std::vector<Incident> incidents;
  // Oldest first: time, cause, lost, from_time, to_time, strategy, where, reason, and state, which
  // is repairing, repaired or accepted. Times are microseconds since 1970, or zero.
  std::vector<Json> gaps;
  // Null before the first: time, full, equal, rows, missing, extra, differing, repaired.
  Json last_verify;
};

// The part of the report that needs neither end.
Result<StatusReport> describe_checkpoint(const Checkpoint& checkpoint);

Result<StatusReport> pipeline_status(const PipelineOptions& options, const Connectors& connectors);

}  // namespace tailrace
