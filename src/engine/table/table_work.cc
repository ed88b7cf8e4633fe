#include "engine/table/table_work.h"

#include <algorithm>
#include <array>

#include "base/bytes.h"
#include "base/json.h"
#include "engine/table/damaged_entry.h"

namespace tailrace {
namespace {

constexpr auto kFlags = std::to_array<std::pair<std::string_view, bool TableWork::*>>({
    {"partial", &TableWork::partial},
    {"may_differ", &TableWork::may_differ},
    {"in_shadow", &TableWork::in_shadow},
    {"rescan", &TableWork::rescan},
    {"sweep", &TableWork::sweep},
    {"refresh", &TableWork::refresh},
});

Result<std::string> read_key(const Json& json) {
  auto key = from_hex(json.string());
  if (!key) return fail(ErrorKind::kFatal, "a key is malformed");
  TRY(Value::decode_all(*key));
  return std::move(*key);
}

// An entry of checkpoint format 1 has flags in place of a phase.
void migrate_flags(const Json& entry, TableWork& work) {
  if (entry["suspended"].boolean()) work.note(PhaseEvent::kDefinitionLost);
  if (!entry["replacing"].boolean()) work.note(PhaseEvent::kCopyBegan);
  work.settle();
}

}  // namespace

void TableWork::read_all(PhaseEvent beginning) {
  ranges = {KeyRange()};
  note(beginning);
}

void TableWork::settle() {
  if (in_shadow) {
    note(PhaseEvent::kReloadBegan);
  } else if (!pending()) {
    note(partial ? PhaseEvent::kReadsEndedWithoutCopy : PhaseEvent::kReadsEnded);
  } else if (ranges.empty() || !is_being_filled(phase)) {
    note(PhaseEvent::kRepairBegan);
  }
}

std::string TableWork::serialize(bool with_keys) const {
  if (!with_keys && (!ranges.empty() || !keys.empty())) {
    TableWork widened = *this;
    widened.read_all(PhaseEvent::kRepairBegan);
    widened.sweep = sweep || !keys.empty();
    if (!keys.empty()) widened.kept.miss_deletes();
    widened.keys.clear();
    widened.kept.forget_keys();
    return widened.serialize(true);
  }
  if (!with_keys && kept.has_list()) {
    TableWork unlisted = *this;
    unlisted.kept.forget_keys();
    return unlisted.serialize(true);
  }
  Json json;
  json.set("database", name.database).set("table", name.table).set("phase", name_of(phase));
  for (const auto& [flag_name, flag] : kFlags) {
    if (this->*flag) json.set(flag_name, true);
  }
  Json stored_ranges = Json::array();
  for (const KeyRange& range : ranges) {
    Json stored;
    stored.set("after", to_hex(range.after)).set("last", to_hex(range.last));
    if (!range.where.empty()) stored.set("where", range.where);
    stored_ranges.push(std::move(stored));
  }
  Json stored_keys = Json::array();
  for (const std::string& key : keys) stored_keys.push(to_hex(key));
  json.set("ranges", std::move(stored_ranges)).set("keys", std::move(stored_keys));
  json.set("kept", kept.to_json());
  return json.set("copied_rows", copied_rows).set("estimated_rows", estimated_rows).dump();
}

Result<TableWork> TableWork::parse(std::string_view stored) {
  const Json json = TRY(Json::parse(stored));
  TableWork work;
  work.name = {json["database"].string(), json["table"].string()};
  if (work.name.table.empty()) return fail(ErrorKind::kFatal, "it names no table");
  for (const auto& [flag_name, flag] : kFlags) work.*flag = json[flag_name].boolean();
  for (const Json& range : json["ranges"].items()) {
    std::string after = TRY(read_key(range["after"]));
    work.ranges.push_back(
        {std::move(after), TRY(read_key(range["last"])), range["where"].string()});
  }
  for (const Json& key : json["keys"].items()) work.keys.insert(TRY(read_key(key)));
  work.copied_rows = json["copied_rows"].integer();
  work.estimated_rows = json["estimated_rows"].integer();
  work.kept = TRY(KeptRows::from_json(json["kept"]));
  work.predates_kept_rows = !std::ranges::contains(json.names(), "kept");
  if (json["phase"].is_null()) {
    migrate_flags(json, work);
    return work;
  }
  const std::optional<TablePhase> phase = parse_phase(json["phase"].string());
  if (!phase) return fail(ErrorKind::kFatal, "its phase is unknown");
  work.phase = *phase;
  return work;
}

std::string table_entry_name(const TableName& name) {
  return std::string(kTableEntryPrefix) + name.entry_name();
}

Result<std::vector<TableWork>> read_table_work(const Checkpoint& checkpoint) {
  std::vector<TableWork> tables;
  for (const auto& [name, stored] : checkpoint) {
    if (!name.starts_with(kTableEntryPrefix)) continue;
    auto work = TableWork::parse(stored);
    if (!work) return damaged_entry(name, work.error().message);
    tables.push_back(std::move(*work));
  }
  return tables;
}

}  // namespace tailrace
