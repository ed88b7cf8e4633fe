#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/json.h"
#include "connectors/postgres/source/pgoutput.h"

// The traces by which the catalog betrays changes to rows that the log does not report. Each moves
// with any edit of its kind and never moves back, so two looks tell what may have happened between
// them. Many are the `xmin` of a catalog row: the transaction that last wrote it.

namespace tailrace::postgres {

// What one level of partitioning says of a partition's rows.
struct PartitionBound {
  int column = 0;      // The table's number for the first column of the partition key, or zero.
  std::string clause;  // Such as FOR VALUES FROM (1) TO (10).

  bool operator==(const PartitionBound&) const = default;
};

// The removed listings of a partition in the publication that the server still keeps. Unlike the
// other traces their count falls again, which can hide a rise, so any change casts doubt on rows.
struct PastListings {
  std::int64_t count = 0;
  // While there are any: how many listings of any table the server's statistics have counted. It
  // tells of a hidden rise long before the count's last fall would.
  std::int64_t ever_made = 0;

  bool operator==(const PastListings&) const = default;
};

// A relation that stores rows: an ordinary table, or a partition that has no partitions itself.
struct Heap {
  enum class Trust {
    kFollowed,  // The log has told of all its rows.
    kUnread,    // The sink has none of its rows.
    kStale,     // The sink may hold rows from it that are not true.
  };

  Oid file = 0;
  Oid toast = 0;       // VACUUM FULL and TRUNCATE keep it. A rewrite by ALTER TABLE does not.
  Oid membership = 0;  // Of a partition that is published by its own name.
  std::string link;    // The transactions that attached it, and each partition above it.
  std::vector<PartitionBound> bounds;
  PastListings past_listings;
  Trust trust = Trust::kFollowed;

  bool operator==(const Heap&) const = default;
};

// For each enum label and composite type within a column's type, a number that changes when its
// text does. It is negative while rows in the log may predate the look that found it.
using TypeStamps = std::map<Oid, std::int64_t>;

// A digest of the names that a type such as regclass gives to the objects up to some number.
struct NameMark {
  std::string type;
  Oid last = 0;
  std::uint64_t digest = 0;

  auto operator<=>(const NameMark&) const = default;
};

struct Evidence {
  // False for a table that an earlier release saved, with only the next three and the heaps' files.
  bool is_complete = true;
  int last_number = 0;                // Of any column, dropped ones too.
  std::map<int, std::int64_t> edits;  // For each column, the last transaction that altered it.
  Oid membership = 0;                 // Changes if it leaves the publication and returns.
  std::string publication;  // Changes with the publication's settings, or the schema's place in it.
  bool via_root = false;    // The log names the table, and not the partition that a row is in.
  Oid key_constraint = 0;
  std::map<int, TypeStamps> types;  // By column.
  std::set<NameMark> names;         // One for each such type within the columns.
  // The same from other moments at which rows were read. Rows in the log may predate these.
  std::set<NameMark> read_names;
  std::map<Oid, Heap> heaps;

  bool operator==(const Evidence&) const = default;
};

// A table's entry holds all but its partitions, which have an entry each.
void write_evidence(const Evidence& evidence, Oid table, Json& entry);
Evidence read_evidence(const Json& entry, Oid table);
Json write_heap(const Heap& heap);
Heap read_heap(const Json& entry);

}  // namespace tailrace::postgres
