#pragma once

#include <cstdlib>
#include <functional>
#include <memory>
#include <span>
#include <string_view>

#include "base/error.h"

namespace tailrace::mysql {

// Cuts what a server sends into the packets of its protocol. The client library would do that with
// a system call for each 16 KiB and a copy of each packet, which a log's small events cannot
// afford.
class PacketReader {
 public:
  // Waits for at least one byte, and returns how many it gave.
  using Receive = std::function<Result<std::size_t>(std::span<char>)>;

  explicit PacketReader(Receive receive) : receive_(std::move(receive)) {}

  // The next packet whole, valid until the next call. After an error, there is no next.
  Result<std::string_view> next();
  // The same, but only if it has arrived, is of one part and does not follow a large one. Otherwise
  // it gives and takes nothing.
  std::string_view take_arrived();
  [[nodiscard]] bool has_unread() const { return begin_ < end_; }

 private:
  struct Free {
    void operator()(char* bytes) const { std::free(bytes); }
  };

  [[nodiscard]] std::size_t size_at(std::size_t offset) const;
  // Receives until `size` bytes are unread.
  Status fill(std::size_t size);

  Receive receive_;
  std::unique_ptr<char, Free> buffer_;  // For realloc, which grows a huge one without copying it.
  std::size_t capacity_ = 0;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  std::string_view large_packet_;  // The last packet, if its memory is worth giving back.
};

}  // namespace tailrace::mysql
