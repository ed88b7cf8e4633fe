#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace tailrace {

// Below this size, a few more copies of a row do not matter, and avoiding them would cost time.
inline constexpr std::size_t kLargeBytes = std::size_t{8} << 20;

// Gives the memory under `bytes` back to the system, for a part of a heap buffer that cannot be
// freed yet. The buffer stays usable, but what these bytes held is lost.
inline void discard_bytes(std::string_view bytes) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const std::size_t lead = (page - reinterpret_cast<std::uintptr_t>(bytes.data()) % page) % page;
  if (bytes.size() < lead + page) return;
  madvise(const_cast<char*>(bytes.data()) + lead, (bytes.size() - lead) / page * page,
          MADV_DONTNEED);
}

// Copies `bytes` and discards them as it goes, so that they are never in memory twice.
inline std::string_view move_bytes(std::string_view bytes, char* destination) {
  constexpr std::size_t kPiece = std::size_t{4} << 20;
  for (std::size_t at = 0; at < bytes.size(); at += kPiece) {
    const std::string_view piece = bytes.substr(at, kPiece);
    std::ranges::copy(piece, destination + at);
    discard_bytes(piece);
  }
  return {destination, bytes.size()};
}

}  // namespace tailrace
