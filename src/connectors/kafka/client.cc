#include "connectors/kafka/client.h"

#include <array>
#include <thread>

#include "base/text.h"
#include "base/trusted_roots.h"

namespace tailrace::kafka {
namespace {

// A refusal is worth reporting long before the time is up.
constexpr int kLookMillis = 2000;

using Reason = std::array<char, 512>;

Client& client_of(void* opaque) {
  return *static_cast<Client*>(opaque);
}

bool is_lasting(rd_kafka_resp_err_t code) {
  constexpr std::array kCodes{RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED,
                              RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED,
                              RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED,
                              RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
                              RD_KAFKA_RESP_ERR_INVALID_SESSION_TIMEOUT,
                              RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT,
                              RD_KAFKA_RESP_ERR_INVALID_PARTITIONS,
                              RD_KAFKA_RESP_ERR_INVALID_REPLICATION_FACTOR,
                              RD_KAFKA_RESP_ERR_INVALID_RECORD,
                              RD_KAFKA_RESP_ERR_POLICY_VIOLATION,
                              RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION};
  return std::ranges::contains(kCodes, code);
}

}  // namespace

PartitionList to_list(const Offsets& offsets) {
  PartitionList list(rd_kafka_topic_partition_list_new(static_cast<int>(offsets.size())));
  for (const auto& [partition, offset] : offsets) {
    rd_kafka_topic_partition_list_add(list.get(), partition.topic.c_str(), partition.number)
        ->offset = offset;
  }
  return list;
}

std::string_view key_of(const rd_kafka_message_t& message) {
  return {static_cast<const char*>(message.key), message.key_len};
}

std::string_view value_of(const rd_kafka_message_t& message) {
  return {static_cast<const char*>(message.payload), message.len};
}

std::optional<std::string_view> header_of(const rd_kafka_message_t& message, const char* name) {
  rd_kafka_headers_t* headers = nullptr;
  const void* data = nullptr;
  std::size_t size = 0;
  if (rd_kafka_message_headers(&message, &headers) != RD_KAFKA_RESP_ERR_NO_ERROR ||
      rd_kafka_header_get_last(headers, name, &data, &size) != RD_KAFKA_RESP_ERR_NO_ERROR) {
    return std::nullopt;
  }
  return std::string_view(static_cast<const char*>(data), size);
}

Result<std::unique_ptr<Client>> Client::open(const Settings& settings, Role role) {
  Properties properties = role.fixed;
  properties.insert_range(settings.properties);
  properties.insert_range(role.defaults);
  properties.insert({{"client.id", "tailrace"},
                     {"socket.keepalive.enable", "true"},
                     {"socket.nagle.disable", "true"},
                     {"reconnect.backoff.max.ms", "1000"},
                     {"enable.metrics.push", "false"}});
  if (const auto roots = trusted_roots_file()) properties.emplace("ssl.ca.location", *roots);

  std::unique_ptr<Client> client(new Client(settings.display, std::move(role)));
  std::unique_ptr<rd_kafka_conf_t, Destroyer<rd_kafka_conf_destroy>> conf(rd_kafka_conf_new());
  Reason reason{};
  for (const auto& [name, value] : properties) {
    if (rd_kafka_conf_set(conf.get(), name.c_str(), value.c_str(), reason.data(), reason.size()) !=
        RD_KAFKA_CONF_OK) {
      return fail(ErrorKind::kConfig, text("Kafka's client refuses {}: {}", name, reason.data()),
                  "The address takes the property names of librdkafka.");
    }
  }
  for (const char* name : {"group.id", "transactional.id"}) {
    client->identities_[name] = properties[name];
  }
  client->watch(conf.get());
  client->handle_ = rd_kafka_new(client->role_.type, conf.get(), reason.data(), reason.size());
  if (client->handle_ == nullptr) {
    return fail(ErrorKind::kConfig, text("Kafka's client refuses its settings: {}", reason.data()));
  }
  std::ignore = conf.release();
  if (client->role_.type == RD_KAFKA_CONSUMER) rd_kafka_poll_set_consumer(client->handle_);
  return client;
}

Result<std::unique_ptr<Client>> Client::open_reader(const Settings& settings, std::size_t memory,
                                                    Sight sight) {
  const std::size_t bytes = std::clamp<std::size_t>(memory / 2, 1 << 20, 32 << 20);
  return open(settings, {.defaults = {{"fetch.wait.max.ms", "100"},
                                      {"fetch.queue.backoff.ms", "5"},
                                      {"queued.max.messages.kbytes", std::to_string(bytes >> 10)}},
                         // The client wants a group's name, though it never joins.
                         .fixed = {{"group.id", "tailrace." + settings.prefix},
                                   {"enable.auto.commit", "false"},
                                   {"enable.partition.eof", "true"},
                                   {"auto.offset.reset", "error"},
                                   {"check.crcs", "true"},
                                   {"isolation.level", sight == Sight::kAll ? "read_uncommitted"
                                                                            : "read_committed"}}});
}

void Client::watch(rd_kafka_conf_t* conf) {
  rd_kafka_conf_set_opaque(conf, this);
  // Unlike errors, log lines arrive without anybody polling.
  rd_kafka_conf_set_log_cb(
      conf, [](const rd_kafka_t* handle, int /*level*/, const char* facility, const char* message) {
        if (std::string_view(facility) != "FAIL") return;
        Client& self = client_of(rd_kafka_opaque(handle));
        const std::scoped_lock lock(self.mutex_);
        std::string_view said = message;
        if (said.starts_with('[')) said.remove_prefix(std::min(said.find("]: ") + 3, said.size()));
        self.complaint_ = said;
        self.is_refused_ = said.contains("uthentication failed") ||
                           said.contains("certificate verify") || said.contains("Unsupported SASL");
      });
  rd_kafka_conf_set_error_cb(conf, [](rd_kafka_t*, int, const char*, void*) {});
  rd_kafka_conf_set_dr_msg_cb(
      conf, [](rd_kafka_t*, const rd_kafka_message_t* message, void* opaque) {
        if (message->err == RD_KAFKA_RESP_ERR_NO_ERROR) return;
        Client& self = client_of(opaque);
        const std::scoped_lock lock(self.mutex_);
        if (!self.undelivered_)
          self.undelivered_ = {rd_kafka_topic_name(message->rkt), message->err};
      });
  if (!role_.on_rebalance) return;
  rd_kafka_conf_set_rebalance_cb(conf, [](rd_kafka_t* handle, rd_kafka_resp_err_t event,
                                          rd_kafka_topic_partition_list_t* list, void* opaque) {
    const bool given = event == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
    client_of(opaque).role_.on_rebalance(*list, given);
    for (auto& partition : std::span(list->elems, list->cnt))
      partition.offset = RD_KAFKA_OFFSET_END;
    rd_kafka_error_destroy(given ? rd_kafka_incremental_assign(handle, list)
                                 : rd_kafka_incremental_unassign(handle, list));
    if (given) rd_kafka_pause_partitions(handle, list);
  });
}

Client::~Client() {
  if (handle_ != nullptr) rd_kafka_destroy_flags(handle_, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
}

Result<std::map<std::string, int>> Client::topics() {
  const rd_kafka_metadata_t* metadata = nullptr;
  for (int waited = kLookMillis;; waited += kLookMillis) {
    const rd_kafka_resp_err_t code = rd_kafka_metadata(handle_, 1, nullptr, &metadata, kLookMillis);
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR) break;
    auto error = failure("reach", code);
    const bool is_down = error.error().message.contains("Connection refused");
    if (error.error().kind == ErrorKind::kConfig || is_down || waited >= kPatienceMillis)
      return error;
  }
  std::map<std::string, int> topics;
  for (const auto& topic : std::span(metadata->topics, metadata->topic_cnt)) {
    if (topic.partition_cnt > 0) topics[topic.topic] = topic.partition_cnt;
  }
  rd_kafka_metadata_destroy(metadata);
  return topics;
}

Result<std::string> Client::cluster_id() {
  TRY(topics());
  char* cluster = rd_kafka_clusterid(handle_, kPatienceMillis);
  if (cluster == nullptr) return failure("identify", RD_KAFKA_RESP_ERR__TIMED_OUT);
  std::string id = cluster;
  rd_kafka_mem_free(handle_, cluster);
  return id;
}

Result<Client::EventPtr> Client::ask(std::string_view action,
                                     const std::function<void(rd_kafka_queue_t*)>& send) {
  const std::unique_ptr<rd_kafka_queue_t, Destroyer<rd_kafka_queue_destroy>> queue(
      rd_kafka_queue_new(handle_));
  send(queue.get());
  EventPtr event(rd_kafka_queue_poll(queue.get(), kPatienceMillis));
  const auto code = event ? rd_kafka_event_error(event.get()) : RD_KAFKA_RESP_ERR__TIMED_OUT;
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR) return failure(action, code);
  return event;
}

Result<std::map<std::string, std::string>> Client::topic_ids(
    const std::map<std::string, int>& topics) {
  if (topics.empty()) return {};
  std::vector<const char*> names;
  names.reserve(topics.size());
  for (const auto& topic : topics) names.push_back(topic.first.c_str());
  const std::unique_ptr<rd_kafka_TopicCollection_t, Destroyer<rd_kafka_TopicCollection_destroy>>
      wanted(rd_kafka_TopicCollection_of_topic_names(names.data(), names.size()));
  const EventPtr event = TRY(ask("describe the topics of", [&](rd_kafka_queue_t* queue) {
    rd_kafka_DescribeTopics(handle_, wanted.get(), nullptr, queue);
  }));
  std::size_t count = 0;
  const auto* const* found = rd_kafka_DescribeTopics_result_topics(
      rd_kafka_event_DescribeTopics_result(event.get()), &count);
  std::map<std::string, std::string> ids;
  for (const rd_kafka_TopicDescription_t* topic : std::span(found, count)) {
    const rd_kafka_Uuid_t* id = rd_kafka_TopicDescription_topic_id(topic);
    if (rd_kafka_TopicDescription_error(topic) != nullptr ||
        rd_kafka_Uuid_most_significant_bits(id) == 0) {
      continue;
    }
    ids[rd_kafka_TopicDescription_name(topic)] = rd_kafka_Uuid_base64str(id);
  }
  return ids;
}

Result<Properties> Client::topic_settings(const std::string& topic) {
  const std::unique_ptr<rd_kafka_ConfigResource_t, Destroyer<rd_kafka_ConfigResource_destroy>>
      resource(rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic.c_str()));
  const std::string action = text("read the settings of the topic {} on", topic);
  const EventPtr event = TRY(ask(action, [&](rd_kafka_queue_t* queue) {
    rd_kafka_ConfigResource_t* wanted = resource.get();
    rd_kafka_DescribeConfigs(handle_, &wanted, 1, nullptr, queue);
  }));
  std::size_t count = 0;
  const auto* const* found = rd_kafka_DescribeConfigs_result_resources(
      rd_kafka_event_DescribeConfigs_result(event.get()), &count);
  const auto code =
      count > 0 ? rd_kafka_ConfigResource_error(found[0]) : RD_KAFKA_RESP_ERR__BAD_MSG;
  if (code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED) {
    return fail(ErrorKind::kConfig,
                text("the account may not read the settings of the topic {}, so nothing tells "
                     "which of its messages the broker removes",
                     topic),
                "Grant the account DescribeConfigs on that topic.");
  }
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR) return failure(action, code);
  const auto* const* entries = rd_kafka_ConfigResource_configs(found[0], &count);
  Properties settings;
  for (const rd_kafka_ConfigEntry_t* entry : std::span(entries, count)) {
    if (const char* value = rd_kafka_ConfigEntry_value(entry)) {
      settings[rd_kafka_ConfigEntry_name(entry)] = value;
    }
  }
  return settings;
}

Status Client::create_topic(const std::string& name, std::optional<int> partitions,
                            std::optional<int> replicas, const Properties& config) {
  Reason reason{};
  const std::unique_ptr<rd_kafka_NewTopic_t, Destroyer<rd_kafka_NewTopic_destroy>> topic(
      rd_kafka_NewTopic_new(name.c_str(), partitions.value_or(-1), replicas.value_or(-1),
                            reason.data(), reason.size()));
  if (!topic)
    return fail(ErrorKind::kConfig, text("cannot make the topic {}: {}", name, reason.data()));
  for (const auto& [key, value] : config) {
    rd_kafka_NewTopic_set_config(topic.get(), key.c_str(), value.c_str());
  }
  const std::string action = text("make the topic {} on", name);
  const EventPtr event = TRY(ask(action, [&](rd_kafka_queue_t* queue) {
    rd_kafka_NewTopic_t* wanted = topic.get();
    rd_kafka_CreateTopics(handle_, &wanted, 1, nullptr, queue);
  }));
  std::size_t count = 0;
  const auto* const* results =
      rd_kafka_CreateTopics_result_topics(rd_kafka_event_CreateTopics_result(event.get()), &count);
  const auto code =
      count > 0 ? rd_kafka_topic_result_error(results[0]) : RD_KAFKA_RESP_ERR_NO_ERROR;
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR && code != RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS) {
    return failure(action, code);
  }
  // A client that asks for it too soon takes it for missing for a long time.
  for (const auto deadline = Clock::now() + Duration(kPatienceMillis); Clock::now() < deadline;) {
    if (TRY(topics()).contains(name)) return {};
    std::this_thread::sleep_for(Duration(20));
  }
  return failure(action, RD_KAFKA_RESP_ERR__TIMED_OUT);
}

Result<Offsets> Client::find_offsets(const Offsets& times) {
  if (times.empty()) return {};
  const PartitionList list = to_list(times);
  const rd_kafka_resp_err_t code = rd_kafka_offsets_for_times(handle_, list.get(), kPatienceMillis);
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR) return failure("list the offsets of", code);
  Offsets offsets;
  for (const auto& found : std::span(list->elems, list->cnt)) {
    if (found.err != RD_KAFKA_RESP_ERR_NO_ERROR) return failure("list the offsets of", found.err);
    offsets[{found.topic, found.partition}] = found.offset;
  }
  return offsets;
}

std::unexpected<Error> Client::failure(std::string_view action, rd_kafka_resp_err_t code) {
  const std::scoped_lock lock(mutex_);
  const bool is_silence =
      code == RD_KAFKA_RESP_ERR__TRANSPORT || code == RD_KAFKA_RESP_ERR__TIMED_OUT;
  const bool lasts = is_lasting(code) || (is_silence && is_refused_);
  std::string reason = is_silence && !complaint_.empty() ? complaint_ : rd_kafka_err2str(code);
  if (code == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED) {
    reason += text(", for the group {}", identities_["group.id"]);
  } else if (code == RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED) {
    reason += text(", for the transactional id {}", identities_["transactional.id"]);
  }
  return fail(lasts ? ErrorKind::kConfig : ErrorKind::kTransient,
              text("cannot {} {}: {}", action, display_, reason),
              lasts ? "Check the address's properties, the account's ACLs and the broker's limits."
                    : "Check that the brokers are running, and the address's security.protocol.");
}

std::optional<std::pair<std::string, rd_kafka_resp_err_t>> Client::take_undelivered() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(undelivered_, std::nullopt);
}

}  // namespace tailrace::kafka
