#include "connectors/kafka/stored_keys.h"

#include <set>

#include "base/text.h"

namespace tailrace::kafka {
namespace {

constexpr std::size_t kRememberedBytes = 4 << 20;
constexpr std::size_t kBytesForEachKey = 96;

}  // namespace

Result<Offsets> visit_stored_keys(
    const Settings& settings, const std::string& topic, int partitions, const Offsets& from,
    const std::function<Status(std::int32_t partition, std::string_view key)>& visit) {
  const auto client = TRY(Client::open_reader(settings, 0, Client::Sight::kAll));
  Offsets starts;
  Offsets ends;
  for (int number = 0; number < partitions; ++number) {
    const Partition partition{topic, number};
    starts[partition] = from.contains(partition) ? from.at(partition) : RD_KAFKA_OFFSET_BEGINNING;
    ends[partition] = RD_KAFKA_OFFSET_END;
  }
  ends = TRY(client->find_offsets(ends));
  rd_kafka_assign(client->get(), to_list(starts).get());

  std::set<std::pair<std::int32_t, std::string>> shown;
  std::size_t shown_bytes = 0;
  for (Offsets unread = ends; !unread.empty();) {
    const MessagePtr message(rd_kafka_consumer_poll(client->get(), kPatienceMillis));
    const auto code = message ? message->err : RD_KAFKA_RESP_ERR__TIMED_OUT;
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR && code != RD_KAFKA_RESP_ERR__PARTITION_EOF) {
      return client->failure(text("read the keys of the compacted topic {} from", topic), code);
    }
    const auto end = unread.find({topic, message->partition});
    if (end == unread.end()) continue;
    if (message->offset >= end->second) {
      unread.erase(end);
    } else if (code == RD_KAFKA_RESP_ERR_NO_ERROR && message->payload != nullptr &&
               message->key_len > 0 && shown.emplace(message->partition, key_of(*message)).second) {
      TRY(visit(message->partition, key_of(*message)));
      shown_bytes += message->key_len + kBytesForEachKey;
      if (shown_bytes > kRememberedBytes) {
        shown.clear();
        shown_bytes = 0;
      }
    }
  }
  return ends;
}

}  // namespace tailrace::kafka
