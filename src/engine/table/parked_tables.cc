#include "engine/table/parked_tables.h"

#include <algorithm>
#include <utility>

#include "base/json.h"
#include "base/text.h"
#include "base/utf8.h"
#include "engine/table/damaged_entry.h"
#include "kit/types/stored_table.h"
#include "model/name_json.h"

namespace tailrace {
namespace {

using Kind = TableChange::Kind;

constexpr std::string_view kPrefix = "parked/";

std::string serialize(const TableName& name, const ParkedTable& table) {
  Json earlier_tables = Json::array();
  for (const TableName& earlier : table.earlier_names.tables) {
    earlier_tables.push(write_name(earlier));
  }
  Json earlier_columns = Json::object();
  for (const auto& [column, names] : table.earlier_names.columns) {
    earlier_columns.set(column, Json::of_strings(names));
  }
  return write_name(name)
      .set("reason", as_utf8(table.reason))
      .set("remedy", as_utf8(table.remedy))
      .set("since", table.since)
      .set("definition", table.definition ? Json(serialize_table(*table.definition)) : Json())
      .set("keeps_rows", table.keeps_rows)
      .set("replaced", table.was_replaced)
      .set("missed_gap", table.missed_gap)
      .set("undescribed", table.is_undescribed)
      .set("earlier_tables", std::move(earlier_tables))
      .set("earlier_columns", std::move(earlier_columns))
      .dump();
}

Result<std::pair<TableName, ParkedTable>> parse(std::string_view stored) {
  const Json json = TRY(Json::parse(stored));
  if (json["table"].string().empty()) return fail(ErrorKind::kFatal, "it names no table");
  ParkedTable table{.reason = json["reason"].string(),
                    .remedy = json["remedy"].string(),
                    .since = json["since"].integer(),
                    .keeps_rows = json["keeps_rows"].boolean(),
                    .was_replaced = json["replaced"].boolean(),
                    .missed_gap = json["missed_gap"].boolean(),
                    .is_undescribed = json["undescribed"].boolean()};
  if (!json["definition"].is_null()) {
    table.definition = TRY(parse_table(json["definition"].string()));
  }
  for (const Json& earlier : json["earlier_tables"].items()) {
    table.earlier_names.tables.push_back(read_name(earlier));
  }
  const Json columns = json["earlier_columns"];
  for (const std::string& column : columns.names()) {
    table.earlier_names.columns[column] = columns[column].strings();
  }
  return std::pair(read_name(json), std::move(table));
}

template <typename T>
void add_once(std::vector<T>& list, const T& item) {
  if (!std::ranges::contains(list, item)) list.push_back(item);
}

// A column's own name, and those of all the columns that it may be generated from.
std::set<std::string> names_behind(const Table& table, const Column& column) {
  std::set<std::string> names;
  for (std::vector<const Column*> left{&column}; !left.empty();) {
    const Column& next = *left.back();
    left.pop_back();
    if (!names.insert(to_lower(next.name)).second || !next.generated) continue;
    for (const Column& other : table.columns) {
      const auto is_other = [&](const std::string& name) {
        return equal_ignoring_case(name, other.name);
      };
      if (!next.generated_from || std::ranges::any_of(*next.generated_from, is_other)) {
        left.push_back(&other);
      }
    }
  }
  return names;
}

// A column that stops being generated keeps its values, so it also takes its inputs' names.
void follow_columns(const TableChange& alter, EarlierNames& names) {
  EarlierNames gained;
  for (std::size_t i = 0; i < alter.columns.size(); ++i) {
    if (!alter.columns[i].before) continue;
    const Column& before = alter.before->columns[*alter.columns[i].before];
    const Column& after = alter.after->columns[i];
    const std::string now = to_lower(after.name);
    for (const std::string& name :
         after.generated ? std::set{to_lower(before.name)} : names_behind(*alter.before, before)) {
      if (name == now) continue;
      gained.columns[now].push_back(name);
      if (names.columns.contains(name)) gained.columns[now].append_range(names.columns[name]);
    }
  }
  absorb(gained, names);
}

}  // namespace

// Names are only ever added, since to hide a column needlessly is the lesser harm.
void absorb(const EarlierNames& more, EarlierNames& names) {
  for (const TableName& table : more.tables) add_once(names.tables, table);
  for (const auto& [column, earlier] : more.columns) {
    for (const std::string& name : earlier) add_once(names.columns[column], name);
  }
}

std::string parked_entry_name(const TableName& name) {
  return std::string(kPrefix) + name.entry_name();
}

std::string advice_to_unpark(const ParkedTable& table) {
  if (table.remedy.empty()) return "`tailrace unpark` brings it back.";
  return table.remedy + "\nOnce the cause is gone, `tailrace unpark` brings the table back.";
}

Error would_empty_parked(const TableName& parked) {
  return {ErrorKind::kFatal,
          text("a merged target must be filled again, which would remove the rows of the parked "
               "table {}",
               parked.display()),
          "Park the other tables that are merged with it, and later unpark them all together."};
}

Result<ParkedTables> ParkedTables::read(const Checkpoint& checkpoint) {
  ParkedTables parked;
  for (auto entry = checkpoint.lower_bound(std::string(kPrefix));
       entry != checkpoint.end() && entry->first.starts_with(kPrefix); ++entry) {
    auto table = parse(entry->second);
    if (!table) return damaged_entry(entry->first, table.error().message);
    parked.tables_.insert(std::move(*table));
  }
  return parked;
}

const ParkedTable* ParkedTables::find(const TableName& name) const {
  const auto found = tables_.find(name);
  return found == tables_.end() ? nullptr : &found->second;
}

void ParkedTables::put(const TableName& name, ParkedTable table) {
  tables_[name] = std::move(table);
  unsaved_.insert(name);
}

void ParkedTables::remove(const TableName& name) {
  unsaved_.insert(name);
  tables_.erase(name);
}

EarlierNames ParkedTables::follow(const TableChange& step) {
  ParkedTable* from = edit(step.before);
  ParkedTable* to = edit(step.after);
  const bool replaces = step.kind != Kind::kAlter || step.reload;
  if (from != nullptr) {
    from->was_replaced |= replaces;
    if (step.kind != Kind::kTruncate) from->is_undescribed = step.kind == Kind::kSuspend;
    if (step.kind == Kind::kAlter) follow_columns(step, from->earlier_names);
  }
  if (to != nullptr) to->was_replaced |= replaces;
  if (step.kind != Kind::kRename || step.before->name == step.after->name) return {};
  EarlierNames names = from != nullptr ? from->earlier_names : EarlierNames();
  add_once(names.tables, step.before->name);
  if (to != nullptr) absorb(names, to->earlier_names);
  return from != nullptr ? names : EarlierNames();
}

void ParkedTables::note_gap() {
  for (auto& [name, table] : tables_) {
    table.missed_gap = true;
    unsaved_.insert(name);
  }
}

std::vector<TablePtr> ParkedTables::as_planned(std::vector<TablePtr> tables) const {
  std::erase_if(tables, [&](const TablePtr& table) { return tables_.contains(table->name); });
  for (const auto& [name, table] : tables_) {
    if (table.definition) tables.push_back(table.definition);
  }
  return tables;
}

CheckpointEdits ParkedTables::take_edits() {
  CheckpointEdits edits;
  for (const TableName& name : std::exchange(unsaved_, {})) {
    std::optional<std::string>& entry = edits[parked_entry_name(name)];
    if (const ParkedTable* table = find(name)) entry = serialize(name, *table);
  }
  return edits;
}

ParkedTable* ParkedTables::edit(const TablePtr& table) {
  const auto found = table ? tables_.find(table->name) : tables_.end();
  if (found == tables_.end()) return nullptr;
  unsaved_.insert(table->name);
  return &found->second;
}

}  // namespace tailrace
