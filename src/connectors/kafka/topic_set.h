#pragma once

#include "connectors/kafka/topic_notes.h"

namespace tailrace::kafka {

// The partitions that a source reads: those of the topic `prefix` and of each `prefix.*`.
struct TopicSet {
  Settings settings;
  std::optional<int> only_partition;  // Of each topic.
  // With `only_partition`: the checkpoint of the pipeline that reads another partition.
  std::function<Result<Checkpoint>(int partition)> peer;

  [[nodiscard]] Result<std::map<std::string, int>> list(Client& client) const;
  // Each partition of `topics` that is read, with `value`.
  [[nodiscard]] Offsets partitions(const std::map<std::string, int>& topics,
                                   std::int64_t value) const;
  // See `Client::find_offsets`.
  [[nodiscard]] Result<Offsets> offsets_at(Client& client, std::int64_t time) const;
  // See `Client::topic_ids`. The state topic is among them.
  [[nodiscard]] Result<std::map<std::string, std::string>> ids(Client& client) const;
  // Fails with kGap if the topics no longer hold all that follows `position`.
  [[nodiscard]] Status require_messages_from(Client& client, const Offsets& position) const;
};

// The topics whose ids are not those that were noted.
std::vector<std::string> remade_topics(const std::map<std::string, std::string>& ids,
                                       const TopicNotes& notes);
// Fails with kGap if there are any.
Status require_same_topics(const std::map<std::string, std::string>& ids, const TopicNotes& notes);

}  // namespace tailrace::kafka
