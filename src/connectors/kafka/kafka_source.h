#pragma once

#include <functional>
#include <set>

#include "base/address.h"
#include "base/clock.h"
#include "model/source.h"

namespace tailrace::kafka {

// With `partition=N` in its address, it reads only that partition of each topic.
Result<std::unique_ptr<Source>> open_source(const Address& address, const SourceOptions& options);
// The same, for one of several pipelines that share the target tables. `peer` gives the checkpoint
// of the one that reads a partition, so that they can wait for each other where a table changes.
using Peer = std::function<Result<Checkpoint>(int partition)>;
Result<std::unique_ptr<Source>> open_group_source(const Address& address, const Peer& peer,
                                                  const SourceOptions& options);

// How many partitions the widest of the address's topics has.
Result<int> count_partitions(const Address& address);

// Tells which partition numbers are this process's; nothing until the group has dealt them.
using Share = std::move_only_function<Result<std::optional<std::set<int>>>()>;
// Joins the address's `group.id`, for as long as the result lives.
Result<Share> join_group(const Address& address, Duration session);

}  // namespace tailrace::kafka
