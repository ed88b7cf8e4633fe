#include "connectors/kafka/state_topic.h"

#include <xxhash.h>

#include "base/text.h"
#include "kit/types/stored_table.h"

namespace tailrace::kafka {
namespace {

// Every key starts with the version of the topic's format.
constexpr std::string_view kVersion = "1 ";
constexpr std::string_view kEntryKeys = "1 checkpoint ";
constexpr int kPollMillis = 100;
constexpr auto kEventKinds = std::to_array<std::string_view>(
    {"order", "create", "drop", "truncate", "rename", "alter", "replace"});

TableEvent::Kind event_kind(const TableChange& step) {
  switch (step.kind) {
    case TableChange::Kind::kCreate:
      return TableEvent::Kind::kCreate;
    case TableChange::Kind::kDrop:
      return TableEvent::Kind::kDrop;
    case TableChange::Kind::kTruncate:
      // To truncate one of several merged tables does not empty the target.
      return step.only_source ? TableEvent::Kind::kOrder : TableEvent::Kind::kTruncate;
    case TableChange::Kind::kRename:
      return TableEvent::Kind::kRename;
    default:
      return step.reload ? TableEvent::Kind::kReplace : TableEvent::Kind::kAlter;
  }
}

}  // namespace

std::string Definition::serialize() const {
  return Json()
      .set("table", serialize_table(*table))
      .set("format", static_cast<int>(format.kind))
      .set("schemas", format.schemas)
      .set("decimal_strings", format.decimal_strings)
      .set("exact", format.exact)
      .dump();
}

Result<Definition> Definition::parse(std::string_view stored) {
  const Json json = TRY(Json::parse(stored));
  const std::int64_t kind = json["format"].integer();
  if (kind < 0 || kind > static_cast<int>(MessageFormat::Kind::kMaxwell)) {
    return fail(ErrorKind::kFatal, "its format is from a newer Tailrace");
  }
  return Definition{TRY(parse_table(json["table"].string())),
                    {static_cast<MessageFormat::Kind>(kind), json["schemas"].boolean(),
                     json["decimal_strings"].boolean(), json["exact"].boolean()}};
}

std::string entry_key(std::string_view pipeline, std::string_view entry) {
  return text("{}{} {}", kEntryKeys, Json(pipeline).dump(), entry);
}

std::optional<EntryKey> EntryKey::parse(std::string_view key) {
  if (!key.starts_with(kEntryKeys)) return std::nullopt;
  key.remove_prefix(kEntryKeys.size());
  std::size_t quote = 1;
  while (quote < key.size() && key[quote] != '"') quote += key[quote] == '\\' ? 2 : 1;
  if (quote + 2 > key.size()) return std::nullopt;
  const Result<Json> pipeline = Json::parse(key.substr(0, quote + 1));
  if (!pipeline) return std::nullopt;
  return EntryKey{pipeline->string(), key.substr(quote + 2)};
}

std::string event_key(const Stamp& stamp) {
  return text("{}{}", kEventKeys, stamp.serialize());
}

std::string definition_id(std::string_view serialized) {
  return text("{:016x}", XXH3_64bits(serialized.data(), serialized.size()));
}

std::string Stamp::serialize() const {
  return text("{} {}", number, writer);
}

std::optional<Stamp> Stamp::parse(std::string_view stored) {
  const std::size_t space = stored.find(' ');
  const auto number = parse_number<std::int64_t>(stored.substr(0, space));
  if (!number || space == std::string_view::npos) return std::nullopt;
  return Stamp{*number, std::string(stored.substr(space + 1))};
}

Json name_to_json(const TableName& name) {
  return Json::array().push(name.database).push(name.table);
}

TableName name_from_json(const Json& json) {
  std::vector<std::string> parts = json.strings();
  parts.resize(2);
  return {parts[0], parts[1]};
}

TableEvent TableEvent::of(const TableChange& step, std::vector<std::string> topics) {
  TableEvent event{event_kind(step), std::move(topics),
                   (step.before ? step.before : step.after)->name, step.after};
  if (event.kind == Kind::kTruncate) event.after = step.before;
  if (event.kind != Kind::kAlter) return event;
  for (const ColumnSource& source : step.columns) {
    event.columns.push_back(
        {source.before ? step.before->columns[*source.before].name : "", source.fill});
  }
  return event;
}

std::string TableEvent::serialize() const {
  Json json;
  json.set("kind", kEventKinds[std::to_underlying(kind)])
      .set("topics", Json::of_strings(topics))
      .set("before", name_to_json(before));
  if (after) json.set("after", serialize_table(*after));
  Json sources = Json::array();
  for (const Continuation& source : columns) {
    sources.push(source.column.empty() ? Json().set("fill", source.fill.to_hex())
                                       : Json().set("column", source.column));
  }
  return json.set("columns", std::move(sources)).dump();
}

Result<TableEvent> TableEvent::parse(std::string_view stored) {
  const Json json = TRY(Json::parse(stored));
  const auto* kind = std::ranges::find(kEventKinds, json["kind"].string());
  if (kind == kEventKinds.end()) return fail(ErrorKind::kFatal, "it is from a newer Tailrace");
  TableEvent event{static_cast<Kind>(kind - kEventKinds.begin()), json["topics"].strings(),
                   name_from_json(json["before"])};
  if (event.kind != Kind::kOrder && event.kind != Kind::kDrop) {
    event.after = TRY(parse_table(json["after"].string()));
  }
  for (const Json& source : json["columns"].items()) {
    Continuation& column = event.columns.emplace_back(source["column"].string());
    if (column.column.empty()) column.fill = TRY(OwnedValue::from_hex(source["fill"].string()));
  }
  if (event.topics.empty() ||
      (event.kind == Kind::kAlter && event.columns.size() != event.after->columns.size())) {
    return fail(ErrorKind::kFatal, "it is malformed");
  }
  return event;
}

Status check_state_topic(Client& client, const std::string& topic, int partitions) {
  if (partitions != 1) {
    return fail(ErrorKind::kConfig,
                text("the topic {} has {} partitions, and checkpoints need the order of one", topic,
                     partitions),
                "If no pipeline has used it, delete it, and Tailrace makes it again.");
  }
  Properties settings = TRY(client.topic_settings(topic));
  const std::string& policy = settings["cleanup.policy"];
  const bool is_kept = settings["retention.ms"] == "-1" && settings["retention.bytes"] == "-1";
  if (!policy.contains("delete") || is_kept) return {};
  return fail(ErrorKind::kConfig,
              text("the topic {} has cleanup.policy={}, so retention would remove its checkpoints",
                   topic, policy),
              text("Set cleanup.policy=compact, as with kafka-configs --alter --topic {} "
                   "--add-config cleanup.policy=compact.",
                   topic));
}

Result<std::unique_ptr<StateReader>> StateReader::open(const Settings& settings, Visit visit) {
  auto client = TRY(Client::open_reader(settings, 0));
  std::string topic = settings.state_topic();
  if (!TRY(client->topics()).contains(topic)) return nullptr;
  rd_kafka_assign(client->get(), to_list({{{topic, 0}, RD_KAFKA_OFFSET_BEGINNING}}).get());
  return std::make_unique<StateReader>(std::move(client), std::move(topic), std::move(visit));
}

Status StateReader::poll() {
  while (TRY(read_one(0))) {
  }
  return {};
}

// The client reports the end only when a fetch is empty, which under a busy writer none is.
Status StateReader::read_to_end() {
  const Partition first{topic_, 0};
  const std::int64_t end = TRY(client_->find_offsets({{first, RD_KAFKA_OFFSET_END}}))[first];
  return read_until([&] { return next_ >= end; });
}

Status StateReader::read_until(const std::function<bool()>& is_done) {
  const Partition first{topic_, 0};
  std::int64_t end = 0;
  for (Clock::time_point began = Clock::now(); !is_done();) {
    TRY(read_one(kPollMillis));
    if (Clock::now() - began < Duration(kPatienceMillis)) continue;
    // Only a long topic earns more time, and not one that merely keeps growing.
    if (end == 0) end = TRY(client_->find_offsets({{first, RD_KAFKA_OFFSET_END}}))[first];
    if (next_ >= end || !TRY(read_one(kPatienceMillis))) {
      return client_->failure(text("read all of {} from", topic_), RD_KAFKA_RESP_ERR__TIMED_OUT);
    }
    began = Clock::now();
  }
  return {};
}

Result<bool> StateReader::read_one(int wait_millis) {
  const MessagePtr message(rd_kafka_consumer_poll(client_->get(), wait_millis));
  if (!message) return false;
  if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
    next_ = message->offset;
    return true;
  }
  if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR) {
    return client_->failure(text("read {} from", topic_), message->err);
  }
  next_ = message->offset + 1;
  const std::string_view key = key_of(*message);
  if (!key.starts_with(kVersion)) {
    return fail(ErrorKind::kFatal, text("the topic {} has a record that is not ours", topic_),
                "If a newer Tailrace wrote it, run that.");
  }
  const auto value = message->payload != nullptr ? std::optional(value_of(*message)) : std::nullopt;
  if (Status visited = visit_(key, value, message->offset); !visited) {
    return within(text("the record at offset {} of {}", message->offset, topic_),
                  std::move(visited))
        .transform([] { return false; });
  }
  return true;
}

void gather_record(std::string_view prefix, std::string_view key,
                   std::optional<std::string_view> value, Checkpoint& records) {
  if (!key.starts_with(prefix)) return;
  const std::string name(key.substr(prefix.size()));
  records.erase(name);
  if (value) records[name] = *value;
}

Result<Checkpoint> read_state(const Settings& settings, std::string_view prefix) {
  Checkpoint records;
  const auto reader = TRY(StateReader::open(settings, [&](auto key, auto value, auto) -> Status {
    gather_record(prefix, key, value, records);
    return {};
  }));
  if (reader) TRY(reader->read_to_end());
  return records;
}

// A writer sends a definition again whenever it takes it up, so the last in the topic is in use.
Result<std::map<TableName, Definition>> read_last_definitions(const Settings& settings) {
  std::map<TableName, Definition> definitions;
  const auto reader = TRY(StateReader::open(settings, [&](auto key, auto value, auto) -> Status {
    if (!value || !key.starts_with(kDefinitionKeys)) return {};
    const Definition definition = TRY(Definition::parse(*value));
    definitions[definition.table->name] = definition;
    return {};
  }));
  if (reader) TRY(reader->read_to_end());
  return definitions;
}

}  // namespace tailrace::kafka
