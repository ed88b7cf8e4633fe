#include "connectors/kafka/topic_set.h"

#include "base/text.h"
#include "connectors/kafka/offset_position.h"

namespace tailrace::kafka {

Result<std::map<std::string, int>> TopicSet::list(Client& client) const {
  auto topics = TRY(client.topics());
  std::erase_if(topics, [&](const auto& topic) {
    return topic.first != settings.prefix && !topic.first.starts_with(settings.prefix + '.');
  });
  return topics;
}

Offsets TopicSet::partitions(const std::map<std::string, int>& topics, std::int64_t value) const {
  Offsets all;
  for (const auto& [topic, count] : topics) {
    for (int number = 0; number < count; ++number) {
      if (only_partition.value_or(number) == number) all[{topic, number}] = value;
    }
  }
  return all;
}

Result<Offsets> TopicSet::offsets_at(Client& client, std::int64_t time) const {
  return client.find_offsets(partitions(TRY(list(client)), time));
}

Result<std::map<std::string, std::string>> TopicSet::ids(Client& client) const {
  auto topics = TRY(list(client));
  topics[settings.state_topic()] = 1;
  return client.topic_ids(topics);
}

Status TopicSet::require_messages_from(Client& client, const Offsets& position) const {
  const Offsets ends = TRY(offsets_at(client, RD_KAFKA_OFFSET_END));
  for (const auto& [partition, first] : TRY(offsets_at(client, RD_KAFKA_OFFSET_BEGINNING))) {
    const std::int64_t next = offset_in(position, partition);
    const std::int64_t end = offset_in(ends, partition);
    if (first <= next && next <= end) continue;
    return fail(ErrorKind::kGap,
                text("partition {} of {} has the offsets from {} to {}, and this pipeline is at {}",
                     partition.number, partition.topic, first, end, next),
                "Load the target again, or go on with 'tailrace recover --accept-loss REASON'.");
  }
  return {};
}

std::vector<std::string> remade_topics(const std::map<std::string, std::string>& ids,
                                       const TopicNotes& notes) {
  std::vector<std::string> remade;
  for (const auto& [topic, id] : ids) {
    const auto note = notes.find(topic);
    if (note != notes.end() && !note->second.id.empty() && note->second.id != id) {
      remade.push_back(topic);
    }
  }
  return remade;
}

Status require_same_topics(const std::map<std::string, std::string>& ids, const TopicNotes& notes) {
  const std::vector<std::string> remade = remade_topics(ids, notes);
  if (remade.empty()) return {};
  return fail(ErrorKind::kGap,
              text("the topic {} was deleted and made again, so its unread messages are lost",
                   join(remade, ", ")),
              "Load the target again, or read the new topic from its start with 'tailrace recover "
              "--accept-loss REASON'.");
}

}  // namespace tailrace::kafka
