#include "connectors/mysql/binlog/event.h"

#include <libdeflate.h>

#include "base/text.h"
#include "connectors/mysql/values/packed.h"

namespace tailrace::mysql {
namespace {

constexpr std::size_t kFlagsOffset = 17;
constexpr std::size_t kServerVersionSize = 50;
// The checksum's algorithm and the checksum.
constexpr std::size_t kFormatTrailerSize = 1 + kChecksumSize;

std::uint32_t parse_version(std::string_view version) {
  const std::vector<std::string_view> parts =
      split(version.substr(0, version.find_first_not_of("0123456789.")), '.');
  std::uint32_t number = 0;
  for (std::size_t i = 0; i < 3; ++i) {
    number *= 100;
    if (i < parts.size()) number += parse_number<std::uint8_t>(parts[i]).value_or(0);
  }
  return number;
}

// The server clears the in-use flag in place when it closes the file, so the sum leaves it out.
bool has_valid_format_checksum(std::string_view event) {
  std::string closed(event);
  closed[kFlagsOffset] = static_cast<char>(closed[kFlagsOffset] & ~EventHeader::kFileInUse);
  return has_valid_checksum(closed) || has_valid_checksum(event);
}

}  // namespace

bool has_valid_checksum(std::string_view event) {
  if (event.size() < kEventHeaderSize + kChecksumSize) return false;
  const std::size_t covered = event.size() - kChecksumSize;
  std::uint32_t stored = 0;
  std::memcpy(&stored, event.data() + covered, kChecksumSize);
  return libdeflate_crc32(0, event.data(), covered) == stored;
}

Result<FormatDescription> parse_format_description(std::string_view event) {
  ByteReader reader(event);
  reader.take(kEventHeaderSize);
  const std::size_t body_size = reader.rest().size();
  const std::uint16_t log_version = reader.u16();
  const std::string_view padded_version = reader.take(kServerVersionSize);
  FormatDescription format;
  format.server_version = padded_version.substr(0, padded_version.find('\0'));
  format.version_number = parse_version(format.server_version);
  format.mariadb = format.server_version.contains("MariaDB");
  format.after_restart = reader.u32() != 0;
  const std::size_t header_size = reader.u8();
  // A size for each type of event follows, this one's own among them.
  reader.take(static_cast<std::size_t>(EventType::kFormatDescription) - 1);
  const std::size_t own_size = reader.u8();
  if (!reader.ok() || reader.rest().size() < kFormatTrailerSize) {
    return fail(ErrorKind::kGap, "the format description is too short");
  }

  // Either sign is enough, so that damage to one cannot switch the checksums off.
  if (format.version_number >= (format.mariadb ? 50300U : 50601U) ||
      body_size == own_size + kFormatTrailerSize) {
    const char algorithm = event[event.size() - kFormatTrailerSize];
    format.checksums = algorithm != 0;
    // With checksums off, a server leaves this one stale when it edits the event for a stream. It
    // can still show that they were on when the event was written.
    std::string switched_on(event);
    switched_on[event.size() - kFormatTrailerSize] = 1;
    if (format.checksums ? !has_valid_format_checksum(event)
                         : has_valid_format_checksum(switched_on)) {
      return fail(ErrorKind::kGap, "the format description fails its checksum");
    }
    // A wrong size would take some other byte for the algorithm.
    if (!format.checksums && body_size != own_size + kFormatTrailerSize) {
      return fail(ErrorKind::kGap, "the format description's size is wrong");
    }
    if (algorithm != 0 && algorithm != 1) {
      return fail(ErrorKind::kGap, "the format description names an unknown kind of checksum");
    }
  }
  if (log_version != 4 || header_size != kEventHeaderSize) {
    return fail(ErrorKind::kGap, text("the log has format version {} and headers of {} bytes, and "
                                      "only version 4 with 19 bytes can be read",
                                      log_version, header_size));
  }
  return format;
}

std::optional<LogOffset> parse_rotate(std::string_view body) {
  ByteReader reader(body);
  const std::uint64_t offset = reader.u64();
  if (reader.empty()) return std::nullopt;
  return LogOffset{reader.rest(), offset};
}

std::optional<LogOffset> parse_heartbeat_v2(std::string_view body) {
  constexpr std::uint64_t kEnd = 0;
  constexpr std::uint64_t kFile = 1;
  constexpr std::uint64_t kOffset = 2;
  ByteReader reader(body);
  LogOffset place;
  while (!reader.empty()) {
    const std::uint64_t field = read_packed(reader);
    if (field == kEnd) break;
    ByteReader value(reader.take(read_packed(reader)));
    if (field == kFile) place.file = value.rest();
    if (field == kOffset) place.offset = read_packed(value);
    if (!value.ok()) reader.fail();
  }
  return reader.ok() ? std::optional(place) : std::nullopt;
}

}  // namespace tailrace::mysql
