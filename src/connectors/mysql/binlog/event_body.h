#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "connectors/mysql/binlog/event.h"
#include "connectors/mysql/binlog/gtid.h"
#include "connectors/mysql/binlog/log_handler.h"

// The events that shape transactions. A `body` is an event without its header and its checksum.
// Each parser gives nothing if it is malformed.

namespace tailrace::mysql {

struct GtidEvent {
  std::optional<Gtid> gtid;  // Nothing if anonymous.
  // Of the commit on the server where it was first made, in microseconds. 0 if not logged.
  std::int64_t time = 0;
  std::uint64_t length = 0;  // Of the whole transaction in the log. 0 if not logged.
};

// For the plain, the anonymous and the tagged type.
std::optional<GtidEvent> parse_gtid_event(EventType type, std::string_view body);

struct MariaGtidEvent {
  MariaGtid gtid;
  bool standalone = false;  // One statement follows. Otherwise this event stands for BEGIN.
  // With `binlog_alter_two_phase` an ALTER is logged when it starts and again when it ends. This
  // is the start, or the end of one that failed.
  bool has_no_effect = false;
};

std::optional<MariaGtidEvent> parse_maria_gtid_event(const EventHeader& header,
                                                     std::string_view body);

struct XaPrepareEvent {
  bool one_phase = false;  // It commits.
  std::string xid;         // As `LogTransaction::xid`.
};

std::optional<XaPrepareEvent> parse_xa_prepare(std::string_view body);

struct QueryEvent {
  std::uint16_t error_code = 0;
  std::string_view variables;
  std::string_view database;
  std::string_view query;  // Still compressed in a kCompressedQuery.
};

// For kQuery, kCompressedQuery and kExecuteLoadQuery.
std::optional<QueryEvent> parse_query_event(EventType type, std::string_view body);

// Leaves `standalone` and `rolled_back` to the caller.
std::optional<LogStatement> describe_statement(const EventHeader& header, const QueryEvent& event,
                                               const FormatDescription& format);

// The statements that the server writes itself, always in the same words, to shape transactions.
struct Control {
  enum class Kind {
    kNone,  // Any other statement.
    kBegin,
    kCommit,
    kRollback,
    kSavepoint,
    kRollbackTo,
    kXaCommit,
    kXaRollback,
    kIgnored,
  };

  Kind kind = Kind::kNone;
  std::string_view argument;  // The savepoint or the XA id, as written.
};

Control classify_control(std::string_view query);
// The same for all spellings that the server takes for one savepoint, whatever their quotes.
std::string savepoint_name(std::string_view argument);
// As `LogTransaction::xid`.
std::optional<std::string> parse_xid(std::string_view argument);

}  // namespace tailrace::mysql
