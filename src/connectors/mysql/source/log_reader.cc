#include "connectors/mysql/source/log_reader.h"

#include "base/text.h"
#include "connectors/mysql/source/admission.h"
#include "connectors/mysql/source/log_dump.h"

namespace tailrace::mysql {
namespace {

constexpr Duration kHeartbeat{500};

// MySQL's GTIDs show what a crash took. MariaDB cuts nothing from its log, but a power cut can.
bool crash_can_hide_loss(const SourceServer& server, PositionMode mode) {
  if (server.facts().mariadb) return server.variable("sync_binlog") != "1";
  return mode == PositionMode::kOffset;
}

// The setting may have been off only for a while, so each file has to say for itself.
Status require_checksums(const SourceServer& server, const FormatDescription& format,
                         std::string_view file) {
  if (format.checksums || server.accepted().no_checksums) return {};
  return fail(ErrorKind::kConfig,
              text("{} was written with no checksums, so damage to it can pass unnoticed", file),
              "Set binlog_checksum = CRC32 on the source, and run with accept=no-checksums in the "
              "source's address until the pipeline is past that file. Then run `tailrace verify`.");
}

}  // namespace

LogReader::LogReader(const SourceServer& server, TableFollower& tables, const BinlogPosition& from)
    : server_(server),
      tables_(tables),
      from_(from),
      filter_(from),
      assembler_(*this, server.assembler_options()) {
  for (const PreparedTransaction& open : from.prepared()) prepared_.insert(open.xid);
}

Status LogReader::begin(Connection& connection) {
  connection_ = &connection;
  const LogPoint end = TRY(read_log_status(connection)).end;
  // With GTIDs, a point in another server's log, or in one that was reset, is of no account.
  point_applies_ = from_.server() == server_.name() && reaches(end.view(), from_.point().view());
  const BinlogPosition start = TRY(where_to_read(connection, from_));
  asked_by_gtid_ = start.mode() != PositionMode::kOffset;
  if (Status whole = require_unpurged(server_, connection, from_); !whole) {
    const bool lies_ahead = !asked_by_gtid_ && start.point().file != end.file;
    if (whole.error().kind != ErrorKind::kGap || !lies_ahead) return whole;
    hole_ = {std::move(whole).error(), end.file};
  }
  TRY(request_log(connection, start, kHeartbeat, server_.settings().server_id));
  while (assembler_.format() == nullptr && assembler_.wants_event()) {
    TRY(feed(TRY(read_log_event(server_, connection))));
  }
  return {};
}

Result<BatchPtr> LogReader::read(bool may_wait) {
  while (assembler_.wants_event() && !orphan_ && !crash_) {
    if ((!may_wait || assembler_.has_output()) && !connection_->has_input()) break;
    const auto event = read_log_event(server_, *connection_);
    if (!event) [[unlikely]] {
      stop_reading(event.error());
    } else if (Status fed = feed(*event); !fed) [[unlikely]] {
      assembler_.stop(std::move(fed).error());
    } else if (idle_) {
      may_wait = false;
    }
  }
  BatchPtr batch = TRY(assembler_.take());
  for (const Transaction& transaction : batch->transactions) {
    if (transaction.schema_change) --changes_held_;
    left_incomplete_ = !transaction.complete;
  }
  return batch;
}

void LogReader::stop_reading(Error error) {
  if (error.kind == ErrorKind::kGap) {
    assembler_.report_damage(error.message);
  } else if (assembler_.in_transaction() && error.message.contains("gtid_mode")) {
    // The mode changes only between files, so the server took a damaged event for a GTID.
    assembler_.report_damage("the source cannot send an event whose type is wrong");
  } else {
    assembler_.stop(std::move(error));
  }
}

Status LogReader::feed(std::string_view event) {
  const EventType type = event.size() < kEventHeaderSize ? EventType() : header_of(event).type;
  idle_ = is_heartbeat(type);
  if (type == EventType::kFormatDescription) [[unlikely]] {
    if (const auto format = parse_format_description(event)) {
      TRY(begin_file(header_of(event).seconds));
      TRY(require_checksums(server_, *format, file_));
    }
  } else if (type == EventType::kStop) [[unlikely]] {
    file_stopped_ = true;
  } else if (type == EventType::kRotate) [[unlikely]] {
    TRY(leave_file(event, header_of(event)));
    if (crash_) return {};
  }
  assembler_.feed(event);
  return {};
}

Status LogReader::begin_file(std::uint32_t created) {
  file_ = assembler_.position().file;
  file_created_ = created;
  file_stopped_ = false;
  if (from_.server() != server_.name() || from_.point().file != file_ ||
      from_.file_created() == 0 || from_.file_created() == created) {
    return {};
  }
  return fail(ErrorKind::kGap,
              text("the source's log was reset: {} is not the file that was read before", file_));
}

// A server makes up a rotate event ahead of each file. After a real one, it names no new file.
Status LogReader::leave_file(std::string_view rotate_event, const EventHeader& header) {
  const FormatDescription* format = assembler_.format();
  if (format == nullptr || (format->checksums && !has_valid_checksum(rotate_event))) return {};
  const auto next = parse_rotate(body_of(rotate_event, format->checksums));
  const LogOffset end = assembler_.position();
  if (!next || next->file == end.file) return {};

  const bool crashed = (header.flags & EventHeader::kArtificial) != 0 && !file_stopped_;
  if (hole_ && (crashed || next->file == hole_->active_file)) return std::unexpected(hole_->error);
  const bool passed_before =
      from_.server() == server_.name() && reaches(from_.point().view(), *next);
  if (crashed && !passed_before && crash_can_hide_loss(server_, from_.mode())) {
    crash_ = {{std::string(end.file), end.offset}, std::string(next->file)};
  }
  return {};
}

bool LogReader::already_committed(const LogTransaction& transaction) {
  using enum LogTransaction::Kind;
  if (orphan_) return true;
  if (transaction.kind == kProgress) return !is_news({transaction.file, transaction.end});
  if (filter_.is_committed(transaction)) return true;
  if (transaction.kind == kXaPrepare) {
    prepared_.insert(transaction.xid);
  } else if (transaction.kind != kCommit && prepared_.erase(transaction.xid) == 0 &&
             transaction.kind == kXaCommit) {
    orphan_ = {transaction.xid, {std::string(transaction.file), transaction.start}};
    return true;
  }
  return false;
}

// A position never goes back, and an idle server's heartbeats do not move it.
bool LogReader::is_news(LogOffset point) {
  if (point.file.empty()) return false;
  if ((point_applies_ || from_.mode() == PositionMode::kOffset) && filter_.is_behind(point)) {
    return false;
  }
  return !reaches(last_.view(), point) || last_created_ != created_of(point.file);
}

std::uint32_t LogReader::created_of(std::string_view file) const {
  return file == file_ ? file_created_ : 0;
}

void LogReader::encode_place(const LogTransaction& transaction, std::string& place) {
  last_.file = transaction.file;
  last_.offset = transaction.end;
  last_created_ = created_of(transaction.file);
  BinlogPosition::encode_place(transaction, server_.name(), last_created_, place);
}

Result<LogHandler::ResolvedTable> LogReader::resolve_table(const TableMap& map) {
  ResolvedTable resolved = TRY(tables_.resolve_table(map));
  if (resolved.schema_change) ++changes_held_;
  return resolved;
}

SchemaChangePtr LogReader::screen_rows(std::span<const Change> rows) {
  SchemaChangePtr change = tables_.screen_rows(rows);
  if (change) ++changes_held_;
  return change;
}

Result<SchemaChangePtr> LogReader::judge_statement(const LogStatement& statement) {
  SchemaChangePtr change = TRY(tables_.judge_statement(statement, last_));
  if (change) ++changes_held_;
  return change;
}

}  // namespace tailrace::mysql
