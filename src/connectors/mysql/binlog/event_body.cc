#include "connectors/mysql/binlog/event_body.h"

#include <algorithm>
#include <array>
#include <bit>

#include "base/text.h"
#include "connectors/mysql/values/packed.h"

namespace tailrace::mysql {
namespace {

constexpr std::uint64_t kTimeMask = (std::uint64_t{1} << 55) - 1;

// The integers of MySQL's newer serialisation: the first byte's low ones count the bytes after it.
std::uint64_t read_variable_length(ByteReader& reader) {
  const std::uint8_t first = reader.u8();
  const int more = std::countr_one(first);
  const std::uint64_t rest = reader.little_endian(more);
  return more == 8 ? rest : rest << (7 - more) | static_cast<std::uint64_t>(first >> (more + 1));
}

std::optional<GtidEvent> parse_plain_gtid(bool anonymous, std::string_view body) {
  constexpr std::size_t kLogicalClockSize = 17;
  ByteReader reader(body);
  GtidEvent event;
  reader.u8();
  const std::string_view packed = reader.take(24);
  if (!anonymous) event.gtid = Gtid::from_packed(packed);
  if (!reader.ok() || (!anonymous && !event.gtid)) return std::nullopt;
  // The times came with MySQL 8.0. Without them these reads give 0.
  reader.take(kLogicalClockSize);
  const std::uint64_t immediate = reader.little_endian(7);
  const std::uint64_t original = immediate > kTimeMask ? reader.little_endian(7) : 0;
  event.time = static_cast<std::int64_t>((original != 0 ? original : immediate) & kTimeMask);
  event.length = read_packed(reader);
  return event;
}

// Numbered fields in rising order. Those up to the length are all that matter here.
std::optional<GtidEvent> parse_tagged_gtid(std::string_view body) {
  enum Field : std::uint64_t { kUuid = 1, kNumber, kTag, kImmediate = 6, kOriginal, kLength };
  ByteReader reader(body);
  // The encoding's version, the size, and the last field that a reader must know.
  for (int i = 0; i < 3; ++i) read_variable_length(reader);
  Gtid gtid;
  std::uint64_t time = 0;
  std::uint64_t length = 0;
  while (!reader.empty()) {
    const std::uint64_t field = read_variable_length(reader);
    if (field > kLength) break;
    if (field == kUuid) {
      for (std::uint8_t& byte : gtid.source.uuid) {
        byte = static_cast<std::uint8_t>(read_variable_length(reader));
      }
      continue;
    }
    const std::uint64_t value = read_variable_length(reader);
    if (field == kNumber && value % 2 == 0) gtid.number = value / 2;  // The low bit is the sign.
    if (field == kTag) gtid.source.tag = reader.take(value);
    if ((field == kImmediate || field == kOriginal) && value != 0) time = value;
    if (field == kLength) length = value;
  }
  if (!reader.ok() || gtid.number == 0 || gtid.number > Gtid::kMaxNumber) return std::nullopt;
  if (!gtid.source.tag.empty() && !is_gtid_tag(gtid.source.tag)) return std::nullopt;
  return GtidEvent{std::move(gtid), static_cast<std::int64_t>(time & kTimeMask), length};
}

std::string format_xid(std::string_view global, std::string_view branch, std::uint32_t format) {
  return text("X'{}',X'{}',{}", to_hex(global), to_hex(branch), format);
}

std::optional<std::string> parse_hex_literal(std::string_view literal) {
  if (literal.size() < 3 || !literal.starts_with("X'") || !literal.ends_with('\'')) {
    return std::nullopt;
  }
  return from_hex(to_lower(literal.substr(2, literal.size() - 3)));
}

enum class Variable : std::uint8_t {
  kSessionFlags = 0,
  kSqlMode = 1,
  kOldCatalog = 2,
  kAutoIncrement = 3,
  kCollations = 4,
  kTimeZone = 5,
  kCatalog = 6,
  kTimeNames = 7,
  kDatabaseCollation = 8,
  kTablesToUpdate = 9,
  kSourceDataWritten = 10,
  kInvoker = 11,
  kUpdatedDatabases = 12,
  kMicroseconds = 13,
  kExplicitDefaultsForTimestamp = 16,
  kDdlXid = 17,
  kDefaultCollationForUtf8mb4 = 18,
  kRequirePrimaryKey = 19,
  kDefaultTableEncryption = 20,
  kMariaMicroseconds = 128,
  kMariaXid = 129,
  kMariaGtidFlags = 130,
  kMariaDefaultCollations = 131,
};

// Bits of MariaDB's extra GTID flags.
constexpr std::uint8_t kStartAlter = 2;
constexpr std::uint8_t kCommitAlter = 4;
constexpr std::uint8_t kRollbackAlter = 8;

std::vector<std::string_view> read_database_names(ByteReader& reader) {
  constexpr std::uint8_t kTooManyToList = 254;
  std::vector<std::string_view> names;
  const std::uint8_t count = reader.u8();
  for (int i = 0; count != kTooManyToList && i < count; ++i) {
    names.push_back(reader.take(reader.rest().find('\0')));
    reader.u8();
  }
  return names;
}

// False if the variable is unknown, and so its size.
bool skip_variable(Variable variable, ByteReader& reader) {
  std::size_t size = 0;
  switch (variable) {
    case Variable::kRequirePrimaryKey:
    case Variable::kDefaultTableEncryption:
      size = 1;
      break;
    case Variable::kTimeNames:
      size = 2;
      break;
    case Variable::kAutoIncrement:
    case Variable::kSourceDataWritten:
      size = 4;
      break;
    case Variable::kTablesToUpdate:
    case Variable::kMariaXid:
      size = 8;
      break;
    case Variable::kOldCatalog:
      size = reader.u8() + 1;
      break;
    case Variable::kCatalog:
      size = reader.u8();
      break;
    case Variable::kInvoker:
      reader.take(reader.u8());
      size = reader.u8();
      break;
    case Variable::kMariaGtidFlags:
      size = (reader.u8() & (kCommitAlter | kRollbackAlter)) != 0 ? 8 : 0;
      break;
    default:
      return false;
  }
  reader.take(size);
  return true;
}

// False if the variable is not one that a `LogStatement` holds.
bool read_variable(Variable variable, ByteReader& reader, LogStatement& statement) {
  switch (variable) {
    case Variable::kSessionFlags:
      statement.session_flags = reader.u32();
      return true;
    case Variable::kSqlMode:
      statement.sql_mode = reader.u64();
      return true;
    case Variable::kCollations:
      statement.client_collation = reader.u16();
      statement.connection_collation = reader.u16();
      statement.server_collation = reader.u16();
      return true;
    case Variable::kTimeZone:
      statement.time_zone = reader.take(reader.u8());
      return true;
    case Variable::kDatabaseCollation:
      statement.database_collation = reader.u16();
      return true;
    case Variable::kUpdatedDatabases:
      statement.used_databases = read_database_names(reader);
      return true;
    case Variable::kMicroseconds:
    case Variable::kMariaMicroseconds:
      statement.time += static_cast<std::int64_t>(reader.little_endian(3));
      return true;
    case Variable::kExplicitDefaultsForTimestamp:
      statement.explicit_defaults_for_timestamp = reader.u8() != 0;
      return true;
    case Variable::kDdlXid:
      reader.u64();
      statement.has_xid = true;
      return true;
    case Variable::kDefaultCollationForUtf8mb4:
      statement.default_collation_for_utf8mb4 = reader.u16();
      return true;
    case Variable::kMariaDefaultCollations:
      for (int count = reader.u8(); count > 0; --count) {
        const std::uint32_t compiled = reader.u16();
        statement.default_collations.emplace_back(compiled, reader.u16());
      }
      return true;
    default:
      return false;
  }
}

}  // namespace

std::optional<GtidEvent> parse_gtid_event(EventType type, std::string_view body) {
  if (type == EventType::kTaggedGtid) return parse_tagged_gtid(body);
  return parse_plain_gtid(type == EventType::kAnonymousGtid, body);
}

std::optional<MariaGtidEvent> parse_maria_gtid_event(const EventHeader& header,
                                                     std::string_view body) {
  constexpr std::uint8_t kStandalone = 1;
  constexpr std::uint8_t kHasCommitId = 2;
  constexpr std::uint8_t kHasXid = 64 | 128;
  ByteReader reader(body);
  MariaGtidEvent event;
  event.gtid.sequence = reader.u64();
  event.gtid.domain = reader.u32();
  event.gtid.server = header.server_id;
  const std::uint8_t flags = reader.u8();
  event.standalone = (flags & kStandalone) != 0;
  if ((flags & kHasCommitId) != 0) reader.u64();
  if (!reader.ok()) return std::nullopt;
  // The extra flags are optional, and an XA transaction is never an ALTER.
  event.has_no_effect =
      (flags & kHasXid) == 0 && (reader.u8() & (kStartAlter | kRollbackAlter)) != 0;
  return event;
}

std::optional<XaPrepareEvent> parse_xa_prepare(std::string_view body) {
  ByteReader reader(body);
  const bool one_phase = reader.u8() != 0;
  const std::uint32_t format = reader.u32();
  const std::uint32_t global_size = reader.u32();
  const std::uint32_t branch_size = reader.u32();
  const std::string_view global = reader.take(global_size);
  const std::string_view branch = reader.take(branch_size);
  if (!reader.ok()) return std::nullopt;
  return XaPrepareEvent{one_phase, format_xid(global, branch, format)};
}

std::optional<QueryEvent> parse_query_event(EventType type, std::string_view body) {
  constexpr std::size_t kThreadAndDurationSize = 8;
  constexpr std::size_t kLoadFieldsSize = 13;
  ByteReader reader(body);
  QueryEvent event;
  reader.take(kThreadAndDurationSize);
  const std::size_t database_size = reader.u8();
  event.error_code = reader.u16();
  const std::size_t variables_size = reader.u16();
  if (type == EventType::kExecuteLoadQuery) reader.take(kLoadFieldsSize);
  event.variables = reader.take(variables_size);
  event.database = reader.take(database_size);
  if (reader.u8() != 0 || !reader.ok()) return std::nullopt;
  event.query = reader.rest();
  return event;
}

std::optional<LogStatement> describe_statement(const EventHeader& header, const QueryEvent& event,
                                               const FormatDescription& format) {
  LogStatement statement;
  statement.query = event.query;
  statement.database = event.database;
  statement.load_data = header.type == EventType::kExecuteLoadQuery;
  statement.mariadb = format.mariadb;
  statement.server_version = format.version_number;
  statement.time = std::int64_t{header.seconds} * 1'000'000;
  statement.event_flags = header.flags;
  statement.error_code = event.error_code;
  // Newer variables come last, so that a reader can stop at the first that it does not know.
  ByteReader reader(event.variables);
  while (!reader.empty()) {
    const auto variable = static_cast<Variable>(reader.u8());
    if (!read_variable(variable, reader, statement) && !skip_variable(variable, reader)) break;
  }
  if (!reader.ok()) return std::nullopt;
  if (format.mariadb && format.version_number >= 101000) {
    statement.explicit_defaults_for_timestamp = (statement.session_flags & (1U << 24)) != 0;
  }
  return statement;
}

Control classify_control(std::string_view query) {
  using enum Control::Kind;
  if (query == "BEGIN") return {kBegin};
  if (query == "COMMIT") return {kCommit};
  if (query == "ROLLBACK") return {kRollback};
  static constexpr std::array<std::pair<std::string_view, Control::Kind>, 8> kPrefixes{{
      {"SAVEPOINT ", kSavepoint},
      {"ROLLBACK TO SAVEPOINT ", kRollbackTo},
      {"ROLLBACK TO ", kRollbackTo},
      {"RELEASE SAVEPOINT ", kIgnored},
      {"XA START ", kBegin},
      {"XA END ", kIgnored},
      {"XA COMMIT ", kXaCommit},
      {"XA ROLLBACK ", kXaRollback},
  }};
  for (const auto& [prefix, kind] : kPrefixes) {
    if (equal_ignoring_case(query.substr(0, prefix.size()), prefix)) {
      return {kind, trim(query.substr(prefix.size()))};
    }
  }
  return {};
}

std::optional<std::string> parse_xid(std::string_view argument) {
  const std::vector<std::string_view> parts = split(argument, ',');
  if (parts.size() != 3) return std::nullopt;
  const std::optional<std::string> global = parse_hex_literal(parts[0]);
  const std::optional<std::string> branch = parse_hex_literal(parts[1]);
  const std::optional<std::int64_t> format = parse_number<std::int64_t>(parts[2]);
  if (!global || !branch || !format) return std::nullopt;
  // The prepare event has room for only 32 bits of the format id.
  return format_xid(*global, *branch, static_cast<std::uint32_t>(*format));
}

}  // namespace tailrace::mysql
