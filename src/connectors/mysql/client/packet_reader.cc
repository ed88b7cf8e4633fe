#include "connectors/mysql/client/packet_reader.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <tuple>
#include <utility>

#include "base/large_bytes.h"
#include "base/text.h"

namespace tailrace::mysql {
namespace {

// Three bytes of size, and one that counts packets.
constexpr std::size_t kHeaderSize = 4;
// A part of this size is followed by another, which may be empty.
constexpr std::size_t kFullPart = 0xff'ffff;
// The most that a server sends, and a little more.
constexpr std::size_t kLargestPacket = (std::size_t{1} << 30) + (1 << 20);
// Small enough to stay in the processor's cache until it is decoded.
constexpr std::size_t kReadAhead = 128 << 10;

}  // namespace

std::string_view PacketReader::take_arrived() {
  const std::size_t unread = end_ - begin_;
  if (unread < kHeaderSize || !large_packet_.empty()) return {};
  const std::size_t size = size_at(0);
  if (size == 0 || size == kFullPart || unread < kHeaderSize + size) return {};
  begin_ += kHeaderSize + size;
  return {buffer_.get() + begin_ - size, size};
}

std::size_t PacketReader::size_at(std::size_t offset) const {
  std::uint32_t header = 0;
  std::memcpy(&header, buffer_.get() + begin_ + offset, kHeaderSize);
  return header & kFullPart;
}

Result<std::string_view> PacketReader::next() {
  // The packets that arrived with it may keep the buffer from shrinking for a long time.
  if (!large_packet_.empty()) discard_bytes(std::exchange(large_packet_, {}));
  TRY(fill(kHeaderSize));
  std::size_t part = size_at(0);
  std::size_t whole = kHeaderSize + part;
  while (part == kFullPart) {
    TRY(fill(whole + kHeaderSize));
    part = size_at(whole);
    char* header = buffer_.get() + begin_ + whole;
    end_ -= kHeaderSize;
    std::memmove(header, header + kHeaderSize, end_ - begin_ - whole);
    whole += part;
    if (whole > kLargestPacket) {
      return fail(ErrorKind::kTransient, "the server sent a packet of more than 1 GiB");
    }
  }
  TRY(fill(whole));
  const std::string_view packet(buffer_.get() + begin_ + kHeaderSize, whole - kHeaderSize);
  begin_ += whole;
  if (packet.size() >= kLargeBytes) large_packet_ = packet;
  return packet;
}

Status PacketReader::fill(std::size_t size) {
  if (end_ - begin_ >= size) return {};
  if (begin_ > 0) std::memmove(buffer_.get(), buffer_.get() + begin_, end_ - begin_);
  end_ -= std::exchange(begin_, 0);
  // One huge packet must not keep its memory for ever.
  if (capacity_ < size || capacity_ > std::max(size, kFullPart) + kReadAhead) {
    void* moved = std::realloc(buffer_.get(), size + kReadAhead);
    if (moved == nullptr) {
      return fail(ErrorKind::kTransient, text("there is no memory for a packet of {} bytes", size));
    }
    std::ignore = buffer_.release();
    buffer_.reset(static_cast<char*>(moved));
    capacity_ = size + kReadAhead;
  }
  while (end_ < size) {
    end_ += TRY(receive_({buffer_.get() + end_, std::min(capacity_, size + kReadAhead) - end_}));
  }
  return {};
}

}  // namespace tailrace::mysql
