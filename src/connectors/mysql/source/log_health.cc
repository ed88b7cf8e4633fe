#include "connectors/mysql/source/log_health.h"

#include <algorithm>

#include "base/shell_command.h"
#include "base/text.h"
#include "connectors/mysql/source/binlog_stream.h"
#include "connectors/mysql/source/first_start.h"
#include "connectors/mysql/source/log_dump.h"
#include "connectors/mysql/source/log_salvage.h"
#include "connectors/mysql/source/source_check.h"

namespace tailrace::mysql {
namespace {

using Cause = Ailment::Cause;

// A warning comes when less than this part of the retention is left.
constexpr std::int64_t kWarnAtFraction = 4;

Status read_to_end(const SourceServerPtr& server, Connection& connection,
                   const Checkpoint& checkpoint, Survey& survey) {
  const auto stream =
      TRY(open_binlog_stream(server, connection, survey.reached, checkpoint, false));
  const BinlogPosition end = TRY(read_end(connection, server->position_mode()));
  while (!survey.reached.covers(end)) {
    const BatchPtr batch = TRY(stream->next());
    for (const Transaction& transaction : batch->transactions) {
      const Origin& origin = *transaction.origin;
      if (!transaction.complete || origin.place.empty()) continue;
      survey.reached.advance(origin);
      if (origin.id.empty()) continue;
      survey.passed_transactions = true;
      survey.last_time = origin.time;
    }
  }
  return {};
}

Ailment ailment(Cause cause, Error error) {
  return {cause, std::move(error.message), std::move(error.advice)};
}

Cause cause_of(const Error& error) {
  if (error.kind == ErrorKind::kGap) {
    const bool is_gone = error.message.contains("purged") || error.message.contains("was reset");
    return is_gone ? Cause::kPurged : Cause::kDamage;
  }
  if (error.kind == ErrorKind::kTransient) return Cause::kNetwork;
  if (error.advice.contains("GRANT")) return Cause::kGrants;
  if (error.message.contains("definition")) return Cause::kSchema;
  return error.kind == ErrorKind::kConfig ? Cause::kSettings : Cause::kOther;
}

Cause cause_of_refusal(const Error& error) {
  if (error.message.contains("is behind")) return Cause::kBehind;
  if (error.message.contains("has diverged")) return Cause::kDiverged;
  return error.message.contains("another source") ? Cause::kOtherSource : cause_of(error);
}

// Only replicas announce their ids. A reader such as this one shows only by ending the other.
std::optional<Ailment> find_id_clash(const SourceServer& server, Connection& connection,
                                     std::uint32_t id, std::string_view last_stop) {
  const bool renamed = !server.facts().mariadb && server.facts().version >= 80022;
  const auto replicas = connection.query(renamed ? "SHOW REPLICAS" : "SHOW SLAVE HOSTS");
  const auto has_id = [&](const TextRow& row) { return row.front() == std::to_string(id); };
  const std::string_view rival =
      id == server.facts().server_id                       ? "the server itself"
      : replicas && std::ranges::any_of(*replicas, has_id) ? "one of its replicas"
      : last_stop.contains("same server-id") ? "another reader, which ended the last run"
                                             : "";
  if (rival.empty()) return std::nullopt;
  return Ailment{Cause::kServerId, text("the server-id {} is also that of {}", id, rival),
                 "Leave server-id out of the source's address, to have a free one chosen."};
}

std::string advise_on_damage(Connection& connection, const std::string& file) {
  const auto status = read_log_status(connection);
  std::string advice =
      text("On that host, `tailrace doctor {}` shows the bytes and tables.", shell_word(file));
  if (!status || status->end.file != file) return advice;
  return "The server is still writing that file, so the log must be rotated now: FLUSH BINARY "
         "LOGS. Until then, a crash cuts off all that follows the damage, and no replica that "
         "connects by GTID can pass it.\n" +
         advice;
}

std::string describe_duration(std::int64_t seconds) {
  if (seconds < 120) return text("{} s", seconds);
  return seconds < 7200 ? text("{} min", seconds / 60) : text("{} h", seconds / 3600);
}

// A file is discarded by the time of its last write, which is when the next was begun.
Result<std::optional<std::int64_t>> retention_left(const SourceServer& server,
                                                   Connection& connection,
                                                   const BinlogPosition& position,
                                                   std::int64_t retention) {
  if (position.prepared().empty() &&
      position.covers(TRY(read_end(connection, server.position_mode())))) {
    return retention;
  }
  const LogPoint& needed =
      position.prepared().empty() ? position.point() : position.prepared().front().start;
  if (position.server() != server.name() || !needed.known()) return std::nullopt;
  const auto files = TRY(list_log_files(connection));
  const auto file = std::ranges::find(files, needed.file, &LogPoint::file);
  if (file == files.end()) return 0;
  if (file + 1 == files.end()) return retention;
  const auto closed = read_file_created(server, (file + 1)->file);
  if (!closed) return std::nullopt;
  return std::clamp<std::int64_t>(*closed + retention - wall_micros() / 1'000'000, 0, retention);
}

}  // namespace

Survey survey_log(const SourceServerPtr& server, Connection& connection,
                  const BinlogPosition& position, const Checkpoint& checkpoint) {
  Survey survey{position};
  if (Status read = read_to_end(server, connection, checkpoint, survey); !read) {
    survey.error = std::move(read).error();
  }
  return survey;
}

Result<Source::Crossing> plan_crossing(const SourceServerPtr& server, Connection& connection,
                                       const Survey& survey, const Checkpoint& checkpoint) {
  Passage passage = TRY(find_passage(server, connection, survey.reached, *survey.error));
  SchemaChange change = TRY(plan_jump(server, connection, passage.position, checkpoint));
  change.gap = {survey.error->message, std::move(passage.lost),
                std::max(survey.last_time, seconds_to_time(survey.reached.file_created())),
                passage.to_time};
  return Source::Crossing{passage.position.clone(), std::move(change), !survey.passed_transactions};
}

Result<SchemaChange> plan_jump(const SourceServerPtr& server, Connection& connection,
                               const BinlogPosition& position, const Checkpoint& checkpoint) {
  SchemaTracker tracker =
      TRY(SchemaTracker::restore(server->selection(), server->dialect(), checkpoint));
  return tracker.keep_confirmed(TRY(find_tables_at(server, connection, position)));
}

std::vector<Ailment> examine_host(const SourceServerPtr& server, Connection& connection,
                                  const BinlogPosition& position, const Checkpoint& checkpoint,
                                  std::optional<std::uint32_t> server_id,
                                  std::string_view last_stop) {
  if (const Status usable = require_usable_log(*server, connection); !usable) {
    return {ailment(cause_of(usable.error()), usable.error())};
  }
  std::vector<Ailment> found;
  if (auto clash =
          server_id ? find_id_clash(*server, connection, *server_id, last_stop) : std::nullopt) {
    found.push_back(std::move(*clash));
  }
  const Survey survey = survey_log(server, connection, position, checkpoint);
  if (!survey.error) return found;
  Ailment& stop = found.emplace_back(ailment(cause_of_refusal(*survey.error), *survey.error));
  if (stop.cause == Cause::kPurged) stop.advice.clear();
  if (stop.cause == Cause::kDamage) {
    const bool knows_file = survey.reached.server() == server->name();
    stop.advice = knows_file ? advise_on_damage(connection, survey.reached.point().file) : "";
  }
  return found;
}

Result<LogOutlook> read_outlook(const SourceServer& server, Connection& connection,
                                const BinlogPosition& position) {
  LogOutlook outlook{.warnings = warn_of_log_risks(server)};
  const std::int64_t retention = log_retention_seconds(server);
  if (retention == 0) return outlook;
  const auto left = TRY(retention_left(server, connection, position, retention));
  outlook.retention_left_seconds = left;
  if (!left || *left > retention / kWarnAtFraction) return outlook;
  outlook.warnings.push_back(
      {Finding::Severity::kWarning,
       *left == 0 ? "log that the pipeline has not read is past the source's retention, and may be "
                    "gone already"
                  : text("the source may purge log that the pipeline has not read in {}",
                         describe_duration(*left)),
       "Let the pipeline catch up now, or raise binlog_expire_logs_seconds until it has."});
  return outlook;
}

}  // namespace tailrace::mysql
