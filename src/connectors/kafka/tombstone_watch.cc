#include "connectors/kafka/tombstone_watch.h"

#include "base/text.h"

namespace tailrace::kafka {
namespace {

constexpr std::int64_t kSurveyEveryMillis = 10'000;
constexpr std::int64_t kSaveEveryMillis = 300'000;
// A reader that keeps up is never further behind than this. Kafka's cleaner, which must pass over
// a closed segment twice, rests for 15 seconds between passes.
constexpr std::int64_t kSafeAgeMillis = 3 * kSurveyEveryMillis;
constexpr Duration kAskAgainAfter = std::chrono::hours(1);

std::int64_t wall_millis() {
  return wall_micros() / 1000;
}

}  // namespace

std::string unread_since_now() {
  return std::to_string(wall_millis());
}

TombstoneWatch::TombstoneWatch(const TopicSet& topics, Client& client, const Checkpoint& checkpoint)
    : topics_(topics),
      client_(client),
      saved_(event_offset(checkpoint, kUnreadSinceEntry)),
      unread_since_(saved_ != 0 ? saved_ : wall_millis()),
      surveyed_at_(saved_) {}

Result<CheckpointEdits> TombstoneWatch::follow(
    const std::function<std::int64_t(const Partition&)>& next) {
  if (!unreached_ends_) {
    const std::int64_t now = wall_millis();
    if (now - surveyed_at_ < kSurveyEveryMillis) return {};
    unreached_ends_ = TRY(topics_.offsets_at(client_, RD_KAFKA_OFFSET_END));
    surveyed_at_ = now;
  }
  std::erase_if(*unreached_ends_, [&](const auto& end) { return next(end.first) >= end.second; });
  if (!unreached_ends_->empty()) return {};
  unreached_ends_.reset();
  unread_since_ = surveyed_at_;
  if (unread_since_ - saved_ < kSaveEveryMillis) return {};
  saved_ = unread_since_;
  return CheckpointEdits{{kUnreadSinceEntry, std::to_string(saved_)}};
}

Status TombstoneWatch::require_tombstones(const std::string& topic, std::int64_t previous) {
  const std::int64_t age = wall_millis() - std::max(unread_since_, previous);
  if (age <= kSafeAgeMillis) return {};
  const std::optional<std::int64_t> retention = TRY(retention_of(topic));
  if (!retention || age <= *retention) return {};
  return fail(ErrorKind::kGap,
              text("the topic {} is compacted and keeps a delete for {} s (delete.retention.ms), "
                   "but this pipeline is up to {} s behind, so it may have missed deletes",
                   topic, *retention / 1000, age / 1000),
              "Read the topics into an empty target under a new --name, or go on with 'tailrace "
              "recover --accept-loss REASON'. Then raise delete.retention.ms above the longest "
              "time for which the pipeline may be stopped.");
}

Result<bool> TombstoneWatch::is_compacted(const std::string& topic) {
  return TRY(retention_of(topic)).has_value();
}

Result<std::optional<std::int64_t>> TombstoneWatch::retention_of(const std::string& topic) {
  Retention& retention = retentions_[topic];
  if (Clock::now() >= retention.good_until) {
    Properties settings = TRY(client_.topic_settings(topic));
    retention = {.good_until = Clock::now() + kAskAgainAfter};
    if (settings["cleanup.policy"].contains("compact")) {
      retention.millis = parse_number<std::int64_t>(settings["delete.retention.ms"]);
    }
  }
  return retention.millis;
}

}  // namespace tailrace::kafka
