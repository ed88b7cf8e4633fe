#pragma once

#include <span>

#include "connectors/postgres/source/evidence.h"
#include "model/stale_rows.h"

// Where a partition's rows lie within its table. Bounds that are not plain ranges or lists of one
// column narrow nothing, so each answer may take in more rows than the partition has.

namespace tailrace::postgres {

// A condition for the partition's rows, by which the server can pass over the other partitions.
std::string partition_condition(const Table& table, Oid partition,
                                std::span<const PartitionBound> bounds);

KeyRegion partition_region(const Table& table, std::span<const PartitionBound> bounds);

}  // namespace tailrace::postgres
