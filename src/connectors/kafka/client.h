#pragma once

#include <librdkafka/rdkafka.h>

#include <functional>
#include <memory>
#include <mutex>

#include "base/clock.h"
#include "connectors/kafka/settings.h"

namespace tailrace::kafka {

// How long a broker may take over one request.
inline constexpr int kPatienceMillis = 30'000;

template <auto kDestroy>
struct Destroyer {
  void operator()(auto* object) const { kDestroy(object); }
};
using MessagePtr = std::unique_ptr<rd_kafka_message_t, Destroyer<rd_kafka_message_destroy>>;
using PartitionList = std::unique_ptr<rd_kafka_topic_partition_list_t,
                                      Destroyer<rd_kafka_topic_partition_list_destroy>>;

struct Partition {
  std::string topic;
  std::int32_t number = 0;
  auto operator<=>(const Partition&) const = default;
};
using Offsets = std::map<Partition, std::int64_t>;

PartitionList to_list(const Offsets& offsets);
std::string_view key_of(const rd_kafka_message_t& message);
std::string_view value_of(const rd_kafka_message_t& message);
std::optional<std::string_view> header_of(const rd_kafka_message_t& message, const char* name);

// One of librdkafka's handles. It reconnects by itself, so silence shows only as time-outs.
class Client {
 public:
  struct Role {
    rd_kafka_type_t type = RD_KAFKA_CONSUMER;
    Properties defaults;  // The address may change these,
    Properties fixed;     // and not these.
    // For a member of a group: partitions have been given, or taken.
    std::function<void(const rd_kafka_topic_partition_list_t&, bool given)> on_rebalance;
  };

  static Result<std::unique_ptr<Client>> open(const Settings& settings, Role role);
  // A consumer that is given its partitions, and reports their ends. With kAll, it also sees the
  // messages of transactions that are open or aborted, and a partition's end lies past them.
  enum class Sight { kCommitted, kAll };
  static Result<std::unique_ptr<Client>> open_reader(const Settings& settings, std::size_t memory,
                                                     Sight sight = Sight::kCommitted);
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client();

  [[nodiscard]] rd_kafka_t* get() const { return handle_; }

  // The number of partitions of each topic.
  Result<std::map<std::string, int>> topics();
  Result<std::string> cluster_id();
  // What tells each topic from an earlier one of its name. Brokers before 2.8 give none.
  Result<std::map<std::string, std::string>> topic_ids(const std::map<std::string, int>& topics);
  // A topic's configuration.
  Result<Properties> topic_settings(const std::string& topic);
  // One that exists is left as it is. Nothing for a count means the broker's default.
  Status create_topic(const std::string& name, std::optional<int> partitions,
                      std::optional<int> replicas, const Properties& config);
  // For each partition, its first offset at or after a time in milliseconds, or the one that
  // RD_KAFKA_OFFSET_BEGINNING or RD_KAFKA_OFFSET_END stands for.
  Result<Offsets> find_offsets(const Offsets& times);

  // The error for `code`, with what the connection has complained of.
  std::unexpected<Error> failure(std::string_view action, rd_kafka_resp_err_t code);
  // The first message that could not be delivered: its topic and why.
  std::optional<std::pair<std::string, rd_kafka_resp_err_t>> take_undelivered();

 private:
  Client(std::string display, Role role) : display_(std::move(display)), role_(std::move(role)) {}
  using EventPtr = std::unique_ptr<rd_kafka_event_t, Destroyer<rd_kafka_event_destroy>>;

  void watch(rd_kafka_conf_t* conf);
  // Makes one of the admin API's requests, and waits for its answer.
  Result<EventPtr> ask(std::string_view action, const std::function<void(rd_kafka_queue_t*)>& send);

  const std::string display_;
  const Role role_;
  Properties identities_;  // Its group and transactional id, for errors to name.
  rd_kafka_t* handle_ = nullptr;
  std::mutex mutex_;
  std::string complaint_;
  bool is_refused_ = false;  // By TLS or SASL.
  std::optional<std::pair<std::string, rd_kafka_resp_err_t>> undelivered_;
};

}  // namespace tailrace::kafka
