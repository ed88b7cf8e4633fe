#include "connectors/mysql/binlog/log_file.h"

#include <algorithm>

#include "base/text.h"
#include "connectors/mysql/binlog/event.h"

namespace tailrace::mysql {
namespace {

// Small enough to stay in the processor's cache between the read and the checksum.
constexpr std::size_t kBufferSize = 128 << 10;

std::unexpected<Error> not_a_log(const std::string& path, std::string_view start) {
  if (start.starts_with("\xfd\x62\x69\x6e")) {
    return fail(ErrorKind::kConfig, text("{} is an encrypted binary log", path),
                "Fetch a plain copy with `mysqlbinlog --read-from-remote-server --raw`.");
  }
  if (start.starts_with("\x1f\x8b") || start.starts_with("\x28\xb5\x2f\xfd")) {
    return fail(ErrorKind::kConfig, text("{} is a compressed file, not a binary log", path),
                "Decompress it first, or pipe it in: zcat FILE | tailrace dump -");
  }
  return fail(ErrorKind::kConfig,
              text("{} is not a binary log{}", path, start.empty() ? ": it is empty" : ""),
              "Name a log of MySQL or MariaDB, such as binlog.000001. SHOW BINARY LOGS lists them, "
              "and @@log_bin_basename says where they are.");
}

}  // namespace

Result<LogFile> LogFile::open(const std::string& path) {
  LogFile log(TRY(File::open(path, File::Mode::kRead)));
  TRY(log.fill(kLogMagic.size()));
  if (!log.unread().starts_with(kLogMagic)) return not_a_log(path, log.unread());
  log.consume(kLogMagic.size());
  return log;
}

Result<LogFile::Item> LogFile::next() {
  using enum Item::Kind;
  if (unread().size() < kEventHeaderSize) TRY(fill(kEventHeaderSize));
  if (unread().size() < kEventHeaderSize) return Item{unread().empty() ? kEnd : kTornTail};
  const EventHeader header = header_of(unread());
  if (header.size < kEventHeaderSize || header.size > kMaxEventSize) return Item{kBadSize};

  const bool position_holds =
      header.end_position == 0 || header.end_position == ((offset_ + header.size) & 0xffff'ffff);
  if (unread().size() < header.size) {
    TRY(fill(header.size));
    // The position tells a size that damage has raised from an event that is half written.
    if (unread().size() < header.size) {
      return Item{positions_hold_ && !position_holds ? kBadSize : kTornTail};
    }
  }
  if (header.end_position != 0) positions_hold_ = position_holds;
  const std::string_view event = unread().substr(0, header.size);
  consume(header.size);
  return Result<Item>(std::in_place, kEvent, event);
}

Result<bool> LogFile::skip_to(std::uint64_t offset) {
  while (offset_ < offset) {
    TRY(fill(1));
    if (unread().empty()) return false;
    consume(std::min<std::uint64_t>(unread().size(), offset - offset_));
  }
  return true;
}

Status LogFile::fill(std::size_t size) {
  if (unread().size() >= size) return {};
  std::memmove(buffer_.data(), unread().data(), unread().size());
  end_ -= begin_;
  begin_ = 0;
  while (end_ < size) {
    // It grows with what the file really has, whatever size a header claims.
    if (end_ == buffer_.size()) buffer_.resize(std::max(kBufferSize, std::min(size, end_ * 4)));
    const std::size_t wanted = std::min(buffer_.size(), std::max(size, end_ + kBufferSize)) - end_;
    const std::size_t count = TRY(file_.read({buffer_.data() + end_, wanted}));
    end_ += count;
    if (count < wanted) break;
  }
  return {};
}

void LogFile::consume(std::size_t size) {
  begin_ += size;
  offset_ += size;
}

}  // namespace tailrace::mysql
