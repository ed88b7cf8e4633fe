#include "connectors/kafka/table_topics.h"

#include "base/log.h"
#include "base/text.h"
#include "connectors/kafka/nested_prefixes.h"
#include "kit/messages/topic_name.h"

namespace tailrace::kafka {
namespace {

constexpr std::size_t kLongestName = 249;
constexpr std::size_t kHashDigits = 8;
// Only closed segments are compacted, so they should be small. Confluent Cloud allows no less.
constexpr const char* kStateSegmentBytes = "52428800";

// Kafka refuses two topics whose names differ only in '.' and '_'.
std::string collision_name(std::string name) {
  std::ranges::replace(name, '.', '_');
  return name;
}

bool is_spelt_out(const TableName& table) {
  return format::topic_name(table.display()) == table.display();
}

}  // namespace

Result<std::unique_ptr<TableTopics>> TableTopics::create(const Settings& settings, Client& admin) {
  std::unique_ptr<TableTopics> self(new TableTopics(settings, admin));
  self->partitions_ = TRY(settings.number("partitions"));
  self->replicas_ = TRY(settings.number("replicas"));
  return self;
}

Status TableTopics::prepare_state_topic() {
  const std::string topic = settings_.state_topic();
  existing_ = TRY(admin_.topics());
  if (existing_.contains(topic)) return check_state_topic(admin_, topic, existing_[topic]);
  NestedPrefixes nested(settings_, existing_);
  for (const std::string& side : {settings_.prefix, settings_.prefix + ".transaction"}) {
    if (const auto owner = TRY(nested.find_owner(side))) {
      return fail(ErrorKind::kConfig,
                  text("the prefix {} needs the topic {}, which a table has under the prefix {}",
                       settings_.prefix, side, *owner),
                  "Give the sink another prefix.");
    }
  }
  return admin_.create_topic(
      topic, 1, replicas_, {{"cleanup.policy", "compact"}, {"segment.bytes", kStateSegmentBytes}});
}

Result<const TableTopics::Topic*> TableTopics::side_topic(const std::string& name,
                                                          bool keeps_order) {
  Topic& topic = side_topics_.try_emplace(name, name).first->second;
  if (!topic.is_compacted) TRY(make_ready(topic, keeps_order ? 1 : partitions_));
  return &topic;
}

Status TableTopics::restore(const Checkpoint& records) {
  for (const auto& [name, stored] : records) {
    const Json json = TRY(within(text("the record of the topic {}", name), Json::parse(stored)));
    const Topic topic{name, static_cast<int>(json["partitions"].integer())};
    by_table_.try_emplace(name_from_json(json["table"]), topic);
    taken_.insert(collision_name(name));
  }
  return {};
}

Result<std::vector<TableEvent>> TableTopics::adopt(const std::set<TableName>& tables) {
  existing_ = TRY(admin_.topics());
  std::map<std::string, std::vector<TableName>> writers;
  for (const TableName& table : tables) {
    if (!by_table_.contains(table)) writers[usual_name(table)].push_back(table);
  }
  std::vector<TableEvent> moves;
  NestedPrefixes nested(settings_, existing_);
  for (const auto& [name, sharers] : writers) {
    if (!existing_.contains(name)) continue;
    // Of two prefixes that have shared a topic, the longer one keeps it.
    if (nested.is_reserved(name) && TRY(nested.find_owner(name))) {
      taken_.insert(collision_name(name));
    }
    for (const TableName& table : sharers) {
      if ((sharers.size() == 1 || is_spelt_out(table)) && !taken_.contains(collision_name(name))) {
        claim(table, name, existing_[name]);
        continue;
      }
      claim(table, unique_name(table), 0);
      moves.push_back({.topics = {name, TRY(of(table))->name}, .before = table});
      log_warning(
          text("{} has shared the topic {}, and now has {}; 'tailrace backfill' sends its "
               "earlier rows there",
               table.display(), name, moves.back().topics.back()));
    }
    taken_.insert(collision_name(name));
  }
  return moves;
}

Status TableTopics::assign(std::vector<TableName> tables) {
  std::erase_if(tables, [&](const TableName& table) { return by_table_.contains(table); });
  if (tables.empty()) return {};
  existing_ = TRY(admin_.topics());
  std::map<std::string, std::string> existing_alike;
  for (const auto& topic : existing_) existing_alike[collision_name(topic.first)] = topic.first;
  const auto exists = [&](const TableName& table) {
    return existing_alike.contains(collision_name(usual_name(table)));
  };
  // Another pipeline may have taken the name since this one started.
  if (std::ranges::any_of(tables, exists)) TRY(restore(TRY(read_state(settings_, kTopicKeys))));
  // A table whose name needs no change has the better right to it.
  std::ranges::stable_partition(tables, is_spelt_out);
  NestedPrefixes nested(settings_, existing_);
  for (const TableName& table : tables) {
    if (by_table_.contains(table)) continue;
    const std::string usual = usual_name(table);
    if (usual.size() <= kLongestName && !taken_.contains(collision_name(usual)) &&
        (!exists(table) || existing_.contains(usual)) && !nested.is_reserved(usual) &&
        !TRY(nested.find_owner(usual))) {
      claim(table, usual, 0);
    } else {
      claim(table, unique_name(table), 0);
      log_info(text("{} has the topic {}", table.display(), unique_name(table)));
    }
    TRY(of(table));
  }
  return {};
}

Result<const TableTopics::Topic*> TableTopics::of(const TableName& table) {
  if (!by_table_.contains(table)) TRY(assign({table}));
  Topic& topic = by_table_.at(table);
  if (topic.is_compacted) return &topic;
  const int spread = topic.spread;
  TRY(make_ready(topic, partitions_));
  if (topic.spread != spread) unsaved_.insert(table);
  if (topic.spread < existing_[topic.name]) {
    log_warning(
        text("{} now has {} partitions, but its keys stay in the first {}, to keep their "
             "order; 'tailrace backfill' spreads them over all",
             topic.name, existing_[topic.name], topic.spread));
  }
  return &topic;
}

std::vector<std::string> TableTopics::all_names() const {
  std::vector<std::string> names;
  names.reserve(by_table_.size());
  for (const auto& [table, topic] : by_table_) names.push_back(topic.name);
  return names;
}

std::int32_t TableTopics::partition_of(const Topic& topic, std::string_view key) {
  if (key.empty() || topic.spread == 1) return 0;
  return rd_kafka_msg_partitioner_murmur2(nullptr, key.data(), key.size(), topic.spread, nullptr,
                                          nullptr);
}

Result<int> TableTopics::count_partitions(const Topic& topic) {
  existing_ = TRY(admin_.topics());
  if (existing_.contains(topic.name)) return existing_[topic.name];
  return admin_.failure(text("find the topic {} on", topic.name),
                        RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART);
}

void TableTopics::spread_anew(const TableName& table, int partitions) {
  int& spread = by_table_.at(table).spread;
  if (spread == partitions) return;
  earlier_spreads_.try_emplace(table, std::exchange(spread, partitions));
  unsaved_.insert(table);
}

void TableTopics::forget_new_spreads() {
  for (const auto& [table, spread] : std::exchange(earlier_spreads_, {})) {
    by_table_.at(table).spread = spread;
  }
}

Status TableTopics::save(Producer& producer) {
  earlier_spreads_.clear();
  for (const TableName& table : std::exchange(unsaved_, {})) {
    const Topic& topic = by_table_.at(table);
    const std::string record =
        Json().set("table", name_to_json(table)).set("partitions", topic.spread).dump();
    TRY(producer.send(settings_.state_topic(), {text("{}{}", kTopicKeys, topic.name), record}));
  }
  return {};
}

std::string TableTopics::usual_name(const TableName& table) const {
  return format::topic_name(text("{}.{}.{}", settings_.prefix, table.database, table.table));
}

std::string TableTopics::unique_name(const TableName& table) const {
  return text("{}-{}", usual_name(table).substr(0, kLongestName - kHashDigits - 1),
              definition_id(table.entry_name()).substr(0, kHashDigits));
}

void TableTopics::claim(const TableName& table, std::string name, int spread) {
  taken_.insert(collision_name(name));
  by_table_[table] = {std::move(name), spread};
  unsaved_.insert(table);
}

Status TableTopics::make_ready(Topic& topic, std::optional<int> partitions) {
  if (!existing_.contains(topic.name)) {
    TRY(admin_.create_topic(topic.name, partitions, replicas_, {}));
  }
  const int count =
      existing_.contains(topic.name) ? existing_[topic.name] : TRY(count_partitions(topic));
  if (topic.spread <= 0 || topic.spread > count) topic.spread = count;
  Properties settings = TRY(admin_.topic_settings(topic.name));
  topic.is_compacted = settings["cleanup.policy"].contains("compact");
  return {};
}

}  // namespace tailrace::kafka
