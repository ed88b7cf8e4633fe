#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

#include "base/bytes.h"
#include "base/error.h"

namespace tailrace::mysql {

inline constexpr std::string_view kLogMagic = "\xfe\x62\x69\x6e";
inline constexpr std::size_t kEventHeaderSize = 19;
inline constexpr std::size_t kChecksumSize = 4;
// For an event as stored and once decompressed: the most that a server sends, and a little more.
inline constexpr std::size_t kMaxEventSize = (std::size_t{1} << 30) + (1 << 20);

enum class EventType : std::uint8_t {
  kUnknown = 0,
  kQuery = 2,
  kStop = 3,
  kRotate = 4,
  kIntVar = 5,
  kAppendBlock = 9,
  kDeleteFile = 11,
  kRand = 13,
  kUserVar = 14,
  kFormatDescription = 15,
  kXid = 16,
  kBeginLoadQuery = 17,
  kExecuteLoadQuery = 18,
  kTableMap = 19,
  kWriteRowsV1 = 23,
  kUpdateRowsV1 = 24,
  kDeleteRowsV1 = 25,
  kIncident = 26,
  kHeartbeat = 27,
  kIgnorable = 28,
  kRowsQuery = 29,
  kWriteRows = 30,
  kUpdateRows = 31,
  kDeleteRows = 32,
  kGtid = 33,
  kAnonymousGtid = 34,
  kPreviousGtids = 35,
  kTransactionContext = 36,
  kViewChange = 37,
  kXaPrepare = 38,
  kPartialUpdateRows = 39,
  kTransactionPayload = 40,
  kHeartbeatV2 = 41,
  kTaggedGtid = 42,
  // MariaDB's own.
  kAnnotateRows = 160,
  kBinlogCheckpoint = 161,
  kMariaGtid = 162,
  kMariaGtidList = 163,
  kStartEncryption = 164,
  kCompressedQuery = 165,
  kCompressedWriteRowsV1 = 166,
  kCompressedUpdateRowsV1 = 167,
  kCompressedDeleteRowsV1 = 168,
  kCompressedWriteRows = 169,
  kCompressedUpdateRows = 170,
  kCompressedDeleteRows = 171,
};

inline bool starts_transaction(EventType type) {
  using enum EventType;
  return type == kGtid || type == kAnonymousGtid || type == kTaggedGtid || type == kMariaGtid;
}

inline bool is_heartbeat(EventType type) {
  return type == EventType::kHeartbeat || type == EventType::kHeartbeatV2;
}

struct EventHeader {
  static constexpr std::uint16_t kFileInUse = 0x1;
  static constexpr std::uint16_t kUsesTemporaryTable = 0x4;
  static constexpr std::uint16_t kArtificial = 0x20;  // Made up for the stream; in no file.
  static constexpr std::uint16_t kIgnorable = 0x80;

  std::uint32_t seconds = 0;  // Since 1970.
  EventType type{};
  std::uint32_t server_id = 0;
  std::uint32_t size = 0;  // With this header and any checksum.
  // The low 32 bits of the offset that follows the event, or 0 if the server left that out.
  std::uint32_t end_position = 0;
  std::uint16_t flags = 0;
};

// For bytes that are known to hold a header.
inline EventHeader header_of(std::string_view bytes) {
  EventHeader header;
  std::memcpy(&header.seconds, bytes.data(), 4);
  std::memcpy(&header.type, bytes.data() + 4, 1);
  std::memcpy(&header.server_id, bytes.data() + 5, 4);
  std::memcpy(&header.size, bytes.data() + 9, 4);
  std::memcpy(&header.end_position, bytes.data() + 13, 4);
  std::memcpy(&header.flags, bytes.data() + 17, 2);
  return header;
}

// Nothing if there are too few bytes.
inline std::optional<EventHeader> read_event_header(std::string_view bytes) {
  if (bytes.size() < kEventHeaderSize) return std::nullopt;
  return header_of(bytes);
}

// Whether the last four bytes of a whole event are the CRC-32 of the rest.
bool has_valid_checksum(std::string_view event);

// The event that starts each file, and says how the others are written.
struct FormatDescription {
  std::string server_version;
  std::uint32_t version_number = 0;  // Such as 80402 for 8.4.2.
  bool mariadb = false;
  bool checksums = false;
  bool after_restart = false;  // The server started with this file.
};

// Takes the whole event, and checks its own checksum. Fails with kGap.
Result<FormatDescription> parse_format_description(std::string_view event);

// A whole event without its header and any checksum.
inline std::string_view body_of(std::string_view event, bool checksums) {
  event.remove_prefix(std::min(kEventHeaderSize, event.size()));
  if (checksums) event.remove_suffix(std::min(kChecksumSize, event.size()));
  return event;
}

// A place in a server's log.
struct LogOffset {
  std::string_view file;
  std::uint64_t offset = 0;
};

// A `body` is an event without its header and its checksum. Each gives nothing if it is malformed.
std::optional<LogOffset> parse_rotate(std::string_view body);
std::optional<LogOffset> parse_heartbeat_v2(std::string_view body);

}  // namespace tailrace::mysql
