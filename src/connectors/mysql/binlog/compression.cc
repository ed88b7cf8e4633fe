#include "connectors/mysql/binlog/compression.h"

#include <libdeflate.h>
#include <zstd.h>

#include <algorithm>

#include "base/text.h"
#include "connectors/mysql/binlog/event.h"
#include "connectors/mysql/values/packed.h"

namespace tailrace::mysql {
namespace {

constexpr std::size_t kBufferSize = 128 << 10;

std::unexpected<Error> too_large(std::uint64_t size) {
  return fail(
      ErrorKind::kGap,
      text("a compressed event claims to hold {} bytes, and the limit is {}", size, kMaxEventSize));
}

// A byte with the top bit set and the size of the length, the length, then a zlib stream.
Result<std::string_view> inflate_after(std::string_view prefix, std::string_view compressed,
                                       std::string& buffer) {
  constexpr std::uint64_t kBestRatio = 1032;  // Of any deflate stream.
  ByteReader reader(compressed);
  const std::uint8_t format = reader.u8();
  const std::uint64_t size = reader.big_endian(format & 7);
  if (size > kMaxEventSize) return too_large(size);
  const std::string_view stream = reader.rest();
  if (!reader.ok() || (format & 0xf0) != 0x80 || size > stream.size() * kBestRatio) {
    return fail(ErrorKind::kGap, "a compressed event has a malformed header");
  }
  buffer.assign(prefix).resize(prefix.size() + size);
  const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> inflater(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!inflater) return fail(ErrorKind::kFatal, "there is no memory to decompress an event");
  if (libdeflate_zlib_decompress(inflater.get(), stream.data(), stream.size(),
                                 buffer.data() + prefix.size(), size,
                                 nullptr) != LIBDEFLATE_SUCCESS) {
    return fail(ErrorKind::kGap, "a compressed event cannot be decompressed");
  }
  return buffer;
}

}  // namespace

void PayloadReader::Free::operator()(ZSTD_DCtx_s* context) const {
  ZSTD_freeDCtx(context);
}

Status PayloadReader::open(std::string_view body) {
  constexpr std::uint64_t kEndOfFields = 0;
  constexpr std::uint64_t kSizeField = 1;
  constexpr std::uint64_t kAlgorithmField = 2;
  constexpr std::uint64_t kZstd = 0;
  constexpr std::uint64_t kUncompressed = 255;
  ByteReader reader(body);
  std::uint64_t size = 0;
  std::uint64_t algorithm = kZstd;
  for (std::uint64_t field = 0; (field = read_packed(reader)) != kEndOfFields;) {
    ByteReader value(reader.take(read_packed(reader)));
    if (field == kSizeField) size = read_packed(value);
    if (field == kAlgorithmField) algorithm = read_packed(value);
  }
  if (!reader.ok() || size != reader.rest().size()) {
    return fail(ErrorKind::kGap, "a compressed transaction has a malformed header");
  }
  if (algorithm != kZstd && algorithm != kUncompressed) {
    return fail(ErrorKind::kGap,
                text("a transaction is compressed by the unknown algorithm {}", algorithm));
  }
  ended_ = algorithm == kUncompressed;
  input_ = ended_ ? std::string_view() : reader.rest();
  unread_ = ended_ ? reader.rest() : std::string_view();
  if (!context_) context_.reset(ZSTD_createDCtx());
  if (!context_) return fail(ErrorKind::kFatal, "there is no memory to decompress a transaction");
  ZSTD_DCtx_reset(context_.get(), ZSTD_reset_session_only);
  return {};
}

Result<std::optional<std::string_view>> PayloadReader::next() {
  TRY(fill(kEventHeaderSize));
  if (unread_.empty()) {
    if (buffer_.size() > kBufferSize) std::string().swap(buffer_);
    return std::nullopt;
  }
  const std::optional<EventHeader> header = read_event_header(unread_);
  if (header && header->size > kMaxEventSize) return too_large(header->size);
  if (header) TRY(fill(header->size));
  if (!header || header->size < kEventHeaderSize || header->size > unread_.size()) {
    return fail(ErrorKind::kGap, "a compressed transaction ends inside one of its events");
  }
  const std::string_view event = unread_.substr(0, header->size);
  unread_.remove_prefix(event.size());
  return event;
}

Status PayloadReader::fill(std::size_t size) {
  if (unread_.size() >= size || ended_) return {};
  std::size_t filled = unread_.size();
  if (filled > 0) std::memmove(buffer_.data(), unread_.data(), filled);
  while (filled < size && !ended_) {
    // It grows with what really comes out, whatever size a header claims.
    if (filled == buffer_.size()) buffer_.resize(std::max(kBufferSize, std::min(size, filled * 2)));
    ZSTD_inBuffer input{input_.data(), input_.size(), 0};
    ZSTD_outBuffer output{buffer_.data(), buffer_.size(), filled};
    const std::size_t hint = ZSTD_decompressStream(context_.get(), &output, &input);
    if (ZSTD_isError(hint) != 0) {
      return fail(ErrorKind::kGap, text("a compressed transaction cannot be decompressed ({})",
                                        to_lower(ZSTD_getErrorName(hint))));
    }
    input_.remove_prefix(input.pos);
    ended_ = input_.empty() && hint == 0;
    if (!ended_ && input.pos == 0 && output.pos == filled) {
      return fail(ErrorKind::kGap, "a compressed transaction is cut short");
    }
    filled = output.pos;
  }
  unread_ = {buffer_.data(), filled};
  return {};
}

Result<std::string_view> inflate_query(std::string_view compressed, std::string& buffer) {
  return inflate_after({}, compressed, buffer);
}

Result<std::string_view> inflate_rows(std::string_view body, RowsFormat format,
                                      std::string& buffer) {
  ByteReader reader(body);
  reader.take(kRowsHeaderSize);
  if (format.version2) reader.take(std::size_t{reader.u16()} - 2);
  const std::uint64_t bitmap_size = (read_packed(reader) + 7) / 8;
  reader.take(bitmap_size);
  if (format.operation == Operation::kUpdate) reader.take(bitmap_size);
  return inflate_after(body.substr(0, body.size() - reader.rest().size()), reader.rest(), buffer);
}

}  // namespace tailrace::mysql
