#pragma once

#include "connectors/kafka/message_tables.h"
#include "connectors/kafka/topic_set.h"
#include "model/source.h"

namespace tailrace::kafka {

// Each message is a transaction of its own, and so is each event. Topics and partitions that appear
// later are read from their start.
Result<std::unique_ptr<ChangeStream>> open_stream(const TopicSet& topics, Offsets from,
                                                  const Checkpoint& checkpoint,
                                                  std::unique_ptr<MessageTables> tables,
                                                  std::size_t memory);

}  // namespace tailrace::kafka
