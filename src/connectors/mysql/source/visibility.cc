#include "connectors/mysql/source/visibility.h"

#include <algorithm>
#include <thread>

#include "base/fault.h"
#include "base/text.h"
#include "connectors/mysql/values/sql_text.h"

namespace tailrace::mysql {
namespace {

constexpr Duration kLongestPause{50};
constexpr Duration kWaitForLull{1000};
constexpr std::uint64_t kFirstEventLimit = 128;
constexpr std::uint64_t kLastEventLimit = 1 << 20;

// Those that have entered the log, or are about to, and have not finished committing.
Result<std::uint64_t> count_commits_under_way(Connection& connection, bool gtids_possible) {
  const auto status = TRY(read_named_values(
      connection, "SHOW GLOBAL STATUS LIKE 'Ongoing_anonymous_transaction_count'"));
  auto count = parse_number<std::uint64_t>(status.empty() ? "" : status.begin()->second);
  if (!count) {
    return fail(ErrorKind::kConfig, "the source does not tell which transactions are committing",
                "Turn its GTIDs on.");
  }
  if (gtids_possible) {
    const auto owned = TRY(connection.query_value("SELECT @@global.gtid_owned"));
    *count += static_cast<std::uint64_t>(std::ranges::count(owned.value_or(""), '#'));
  }
  return *count;
}

// Among the first `limit` events after `point`, which grows if there were that many.
Result<std::uint64_t> count_transactions_after(Connection& connection, const LogPoint& point,
                                               std::uint64_t& limit) {
  std::string statement = "SHOW BINLOG EVENTS IN ";
  append_string_literal(statement, point.file);
  TRY(connection.start_rows(statement + text(" FROM {} LIMIT {}", point.offset, limit)));
  std::uint64_t events = 0;
  std::uint64_t transactions = 0;
  for (auto row = TRY(connection.next_row()); row.size() > 2; row = TRY(connection.next_row())) {
    ++events;
    const std::string_view type = row[2].value_or("");
    if (type == "Anonymous_Gtid" || type.starts_with("Gtid")) ++transactions;
  }
  if (events >= limit) limit = std::min(limit * 4, kLastEventLimit);
  return transactions;
}

}  // namespace

Result<LogPoint> read_snapshot_point(Connection& connection) {
  auto status = TRY(read_named_values(connection, "SHOW STATUS LIKE 'binlog\\_snapshot\\_%'"));
  const auto offset = parse_number<std::uint64_t>(status["binlog_snapshot_position"]);
  if (!offset) return fail(ErrorKind::kFatal, "the source does not tell its snapshot's position");
  return LogPoint{status["binlog_snapshot_file"], *offset};
}

Status Visibility::wait(Connection& connection, const BinlogPosition& seen) {
  if (TRY(wait_for(connection, seen, server_->settings().read_timeout))) return {};
  return fail(ErrorKind::kTransient,
              text("the source has logged transactions, up to {}, that it has not committed",
                   seen.display()),
              "Check whether semi-synchronous replication is waiting for a replica.");
}

Result<bool> Visibility::try_wait(Connection& connection, const BinlogPosition& seen) {
  if (seen.mode() != PositionMode::kGtid && server_->variable("binlog_order_commits") == "OFF") {
    return wait_for(connection, seen, kWaitForLull);
  }
  TRY(wait(connection, seen));
  return true;
}

Result<bool> Visibility::wait_for(Connection& connection, const BinlogPosition& seen,
                                  Duration limit) {
#ifdef TAILRACE_PLANTED_BUGS
  if (fault_point("reader.skip_visibility_wait")) return true;
#endif
  const bool by_gtid = seen.mode() == PositionMode::kGtid;
  LogPoint target = seen.server() == server_->name() ? seen.point() : LogPoint();
  if (by_gtid) {
    if (visible_gtids_.contains(seen.gtids())) return true;
  } else if (!visible_point_.known()) {
    // A position that was resumed may hold transactions that lie beyond its point.
    target = TRY(read_log_status(connection)).end;
  } else if (!target.known() || reaches(visible_point_.view(), target.view())) {
    return true;
  }

  const auto deadline = Clock::now() + limit;
  std::uint64_t event_limit = kFirstEventLimit;
  for (Duration pause{0}; Clock::now() < deadline;
       pause = std::min(pause + Duration(1), kLongestPause)) {
    std::this_thread::sleep_for(pause);
    if (by_gtid) {
      visible_gtids_ = TRY(read_gtid_variable(connection, "gtid_executed"));
      if (visible_gtids_.contains(seen.gtids())) return true;
    } else if (TRY(is_visible(connection, target, event_limit))) {
      visible_point_ = std::move(target);
      return true;
    }
  }
  return false;
}

// MySQL commits in log order. While a transaction before `target` is invisible, it and every one
// that was logged after it are under way. So if no more are under way than follow `target`, none
// before it is. That holds at once on an idle server, and soon on a busy one, with no lock taken.
Result<bool> Visibility::is_visible(Connection& connection, LogPoint& target,
                                    std::uint64_t& event_limit) {
  if (server_->facts().mariadb) {
    const LogPoint visible = TRY(read_snapshot_point(connection));
    return reaches(visible.view(), target.view());
  }
  const bool gtids_possible = server_->variable("gtid_mode") != "OFF";
  if (TRY(count_commits_under_way(connection, gtids_possible)) == 0) return true;
  if (server_->variable("binlog_order_commits") != "ON") return false;

  if (LogPoint end = TRY(read_log_status(connection)).end; end.file != target.file) {
    target = std::move(end);
  }
  const auto later = count_transactions_after(connection, target, event_limit);
  if (!later) {
    // The server may have met an event that was still being written.
    if (later.error().kind == ErrorKind::kFatal) return false;
    return std::unexpected(later.error());
  }
  return TRY(count_commits_under_way(connection, gtids_possible)) <= *later;
}

}  // namespace tailrace::mysql
