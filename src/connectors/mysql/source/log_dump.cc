#include "connectors/mysql/source/log_dump.h"

#include <algorithm>
#include <limits>
#include <random>
#include <thread>

#include "base/bytes.h"
#include "base/text.h"
#include "connectors/mysql/values/sql_text.h"

namespace tailrace::mysql {
namespace {

constexpr std::uint8_t kDumpCommand = 0x12;
constexpr std::uint8_t kDumpGtidCommand = 0x1e;
constexpr std::uint16_t kWideHeartbeats = 0x2;  // With 64-bit offsets.
constexpr unsigned kLoginRefused = 1045;        // Also MariaDB's answer to a missing privilege.
constexpr unsigned kPrivilegeMissing = 1227;
constexpr unsigned kCannotSendLog = 1236;
constexpr unsigned kMariaSameServerId = 4052;
// The command has room for 32 bits only.
constexpr std::uint64_t kLargestStart = std::numeric_limits<std::uint32_t>::max();
constexpr int kAnchorTries = 50;

// From the upper half, which people seldom use when they number servers.
std::uint32_t random_server_id(std::uint32_t taken) {
  const std::uint32_t id = std::random_device()() | (1U << 31);
  return id == taken ? id ^ 1U : id;
}

Error explain(const SourceServer& server, unsigned number, Error error) {
  const std::string said = to_lower(error.message);
  if (number == kPrivilegeMissing || number == kLoginRefused) {
    return {ErrorKind::kConfig, "the account may not read the binary log",
            server.grant("REPLICATION SLAVE, REPLICATION CLIENT ON *.*")};
  }
  if (number == kMariaSameServerId || said.contains("same server_uuid/server_id")) {
    return {ErrorKind::kConfig,
            "another reader of the source's log has connected with the same server-id",
            "Give each its own server-id, or leave it out of the address to have one chosen."};
  }
  if (number != kCannotSendLog) return error;
  if (said.contains("gtid_mode") || said.contains("auto_position mode")) {
    return {ErrorKind::kConfig, "the source's gtid_mode has changed: " + error.message,
            "Set gtid_mode back until the pipeline has caught up, or start after the change."};
  }
  return {ErrorKind::kGap, "the source cannot send its log: " + error.message,
          std::string(kGapAdvice)};
}

// A transaction that is in the log is owned or executed, and moves from the first to the second.
// So the set has every transaction before the point, and perhaps a few more.
Result<std::optional<BinlogPosition>> read_gtids_and_point(Connection& connection) {
  const LogPoint end = TRY(read_log_status(connection)).end;
  const GtidSet owned = TRY(read_gtid_variable(connection, "gtid_owned"));
  for (int tries = 0; tries < kAnchorTries; ++tries) {
    GtidSet executed = TRY(read_gtid_variable(connection, "gtid_executed"));
    if (executed.contains(owned)) {
      return BinlogPosition(connection.server(), std::move(executed), end);
    }
    std::this_thread::sleep_for(Duration(4));
  }
  return std::nullopt;
}

Result<std::optional<BinlogPosition>> read_exact_end(Connection& connection, PositionMode mode) {
  if (mode == PositionMode::kGtid) return read_gtids_and_point(connection);
  for (int tries = 0; tries < kAnchorTries; ++tries) {
    const LogPoint before = TRY(read_log_status(connection)).end;
    BinlogPosition end = TRY(read_end(connection, mode));
    if (mode == PositionMode::kOffset || end.point() == before) return end;
  }
  return std::nullopt;
}

}  // namespace

Result<BinlogPosition> where_to_read(Connection& connection, const BinlogPosition& position) {
  const LogPoint& point = position.point();
  if (position.mode() == PositionMode::kOffset || !position.is_anchored() ||
      position.server() != connection.server() || !position.prepared().empty() ||
      point.offset > kLargestStart) {
    return position.restart();
  }
  const auto files = TRY(list_log_files(connection));
  const auto file = std::ranges::find(files, point.file, &LogPoint::file);
  if (file == files.end() || point.offset > file->offset) return position.restart();
  return BinlogPosition(position.server(), point);
}

Result<std::optional<BinlogPosition>> read_anchored_end(const SourceServer& server,
                                                        Connection& connection, PositionMode mode) {
  const auto end = TRY(read_exact_end(connection, mode));
  if (!end) return std::nullopt;
  const auto created = read_file_created(server, end->point().file);
  if (!created && created.error().kind != ErrorKind::kGap) return std::unexpected(created.error());
  return end->anchored_at(server.name(), end->point(), created.value_or(0));
}

Status request_log(Connection& connection, const BinlogPosition& from, Duration heartbeat,
                   std::optional<std::uint32_t> server_id) {
  const ServerFacts& facts = connection.facts();
  std::string setup = text(
      "SET @master_binlog_checksum = @@global.binlog_checksum, "
      "@source_binlog_checksum = @@global.binlog_checksum, "
      "@master_heartbeat_period = {0}, @source_heartbeat_period = {0}",
      std::chrono::nanoseconds(heartbeat).count());
  if (facts.mariadb) setup += ", @mariadb_slave_capability = 4";
  if (from.mode() == PositionMode::kMariaGtid) {
    setup += ", @slave_connect_state = ";
    append_string_literal(setup, from.maria_gtids().to_string());
  }
  TRY(connection.execute(setup));

  const std::uint16_t flags = !facts.mariadb && facts.version >= 80028 ? kWideHeartbeats : 0;
  const std::uint32_t id = server_id.value_or(random_server_id(facts.server_id));
  std::string request;
  if (from.mode() == PositionMode::kGtid) {
    const std::string gtids = from.gtids().encode();
    append_little_endian(request, flags, 2);
    append_little_endian(request, id, 4);
    append_little_endian(request, 0, 4);  // The length of a file's name.
    append_little_endian(request, kFirstEventOffset, 8);
    append_little_endian(request, gtids.size(), 4);
    return connection.send_command(kDumpGtidCommand, request + gtids);
  }
  const LogPoint point = from.mode() == PositionMode::kOffset ? from.point() : LogPoint();
  const bool fits = point.known() && point.offset <= kLargestStart;
  append_little_endian(request, fits ? point.offset : kFirstEventOffset, 4);
  append_little_endian(request, flags, 2);
  append_little_endian(request, id, 4);
  return connection.send_command(kDumpCommand, request + point.file);
}

Result<std::string_view> read_log_event(const SourceServer& server, Connection& connection) {
  auto packet = connection.read_packet();
  if (!packet) [[unlikely]] {
    return std::unexpected(explain(server, connection.error_number(), std::move(packet).error()));
  }
  if (!packet->starts_with('\0')) [[unlikely]] {
    return fail(ErrorKind::kTransient, "the source stopped sending its log");
  }
  return packet->substr(1);
}

Result<std::uint32_t> read_file_created(const SourceServer& server, const std::string& file) {
  const auto connection = TRY(server.connect());
  TRY(request_log(*connection, {server.name(), LogPoint{file, kFirstEventOffset}},
                  std::chrono::seconds(1)));
  // A rotate event that names the file comes first.
  TRY(read_log_event(server, *connection));
  const auto header = read_event_header(TRY(read_log_event(server, *connection)));
  if (!header || header->type != EventType::kFormatDescription) {
    return fail(ErrorKind::kGap, text("{} does not start as a binary log does", file),
                std::string(kGapAdvice));
  }
  return header->seconds;
}

}  // namespace tailrace::mysql
