#pragma once

#include "connectors/kafka/client.h"

namespace tailrace::kafka {

// Shows `visit` every key that has a value in the topic, with its partition, in bounded memory. A
// key may come more than once, and those of open and aborted transactions come too. Each partition
// is read from its offset in `from`, or else from its start; the ends that were reached are
// returned.
Result<Offsets> visit_stored_keys(
    const Settings& settings, const std::string& topic, int partitions, const Offsets& from,
    const std::function<Status(std::int32_t partition, std::string_view key)>& visit);

}  // namespace tailrace::kafka
