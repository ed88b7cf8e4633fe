#pragma once

#include "base/large_bytes.h"
#include "model/change.h"

namespace tailrace {

inline bool may_hold_large_values(const Arena& arena) {
  return arena.bytes() >= kLargeBytes;
}

// A sink that holds tables finds a row by its key, so it can do without the old texts and byte
// strings that an update replaces. This makes the large ones absent from `change.before`, as they
// are under binlog_row_image = NOBLOB, and gives their memory back. Nothing may read them
// afterwards, through any copy of the change.
void release_replaced_values(Change& change, Arena& arena);

}  // namespace tailrace
