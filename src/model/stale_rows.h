#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/schema_change.h"

namespace tailrace {

// Bounds on one part of a key, or in a table with no key, on one column. Integers compare as
// numbers, and text by its bytes. An absent bound is open.
struct KeyBounds {
  std::size_t part = 0;
  OwnedValue low;
  OwnedValue high;
  bool includes_high = true;
  bool is_date = false;  // Then only values in ordinary years can be told to lie outside.
};

// The keys that lie within all of these bounds. With none, that is every key.
using KeyRegion = std::vector<KeyBounds>;

// Whether the encoded key may lie in one of the regions.
bool may_contain(std::span<const KeyRegion> regions, const std::string& key);

// The only rows of a table that the log has not told about, such as those of one partition.
//
// In a table with no key they can only be replaced as a whole. So there `where` and `regions` take
// in exactly the same rows, or both are empty if that cannot be done. Each bound is then on an
// integer, is by dates in ordinary years, or is a single text.
struct StaleRows {
  std::string where;               // In the source's SQL: the rows to read again. Empty if none.
  std::vector<KeyRegion> regions;  // Where the sink may hold rows that the source does not.
  bool may_be_missing = false;     // The sink may lack some of the rows, too.
};

// Whether the table has parts that can be removed with no trace of their rows in the log.
inline bool is_partitioned(const Table& table) {
  return table.attributes.contains("partitioned");
}

// Adds a kAlter with `reload` that changes no column, and notes that putting `stale` right would do
// as well. The note travels in the change's `state`, and is never stored.
void add_stale_rows(const TablePtr& table, const StaleRows& stale, SchemaChange& change);
// Removes from `state` the note for this step, if there is one.
std::optional<StaleRows> take_stale_rows(const TableChange& step, CheckpointEdits& state);

}  // namespace tailrace
