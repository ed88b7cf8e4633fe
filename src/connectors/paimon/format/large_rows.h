#pragma once

#include <cstddef>
#include <mutex>

#include "model/value.h"

namespace tailrace::paimon {

// A row of this size is too large to be buffered, or for several threads to work on one each.
inline constexpr std::size_t kHugeRowBytes = 8 << 20;

// Of its texts and byte strings.
inline std::size_t bytes_of_row(const Value* row, std::size_t width) {
  std::size_t bytes = 0;
  for (std::size_t i = 0; i < width; ++i) {
    if (row[i].has_bytes()) bytes += row[i].bytes().size();
  }
  return bytes;
}

// For a huge row, waits until no other thread is encoding or merging one. Whoever holds the turn
// may ask for it again, and must not wait for another thread.
[[nodiscard]] inline std::unique_lock<std::recursive_mutex> take_turn_if_huge(
    std::size_t row_bytes) {
  static std::recursive_mutex mutex;
  if (row_bytes < kHugeRowBytes) return {};
  return std::unique_lock(mutex);
}

}  // namespace tailrace::paimon
