// The checkpoint's entries are named source/schema/KIND/SUBJECT:
//   version          the format's number
//   table/NAME       a selected table's definition
//   ancestor/NAME    an unselected one's
//   undescribed/NAME "table" or "ancestor"; a definition beside it is the last that was known
//   role/NAME        "view", "triggered", "sequence" or "merge"
//   doubted/NAME     a list of the columns that foreign keys may no longer act on
//   database/NAME    its default collation, or "unknown"

#include "connectors/mysql/ddl/tracked_schema.h"

#include <algorithm>
#include <array>

#include "base/json.h"
#include "base/text.h"
#include "connectors/mysql/ddl/tables.h"
#include "kit/types/stored_table.h"
#include "model/columns.h"

namespace tailrace::mysql {
namespace {

constexpr std::string_view kPrefix = "source/schema/";
constexpr std::string_view kVersion = "1";
constexpr std::string_view kUnknown = "unknown";
// In the order of the enumeration.
constexpr auto kRoles = std::to_array<std::string_view>({"view", "triggered", "sequence", "merge"});

std::string entry_key(std::string_view kind, const TableName& name) {
  return text("{}{}/{}", kPrefix, kind, name.entry_name());
}

std::string_view kind_of(const TrackedSchema::Entry& entry) {
  return entry.selected ? "table" : "ancestor";
}

Result<TableName> parse_entry_name(std::string_view subject) {
  const Json parts = TRY(Json::parse(subject));
  if (parts.size() != 2) return fail(ErrorKind::kFatal, "its name is malformed");
  return TableName{parts.items()[0].string(), parts.items()[1].string()};
}

bool acts_from(const Table& child, const TableName& parent) {
  return std::ranges::any_of(child.foreign_keys, [&](const ForeignKey& key) {
    return has_action(key) && key.parent == parent;
  });
}

}  // namespace

TrackedSchema::TrackedSchema(Selection selection, ServerDialect dialect)
    : selection_(std::move(selection)), dialect_(std::move(dialect)) {}

Status TrackedSchema::load_entry(std::string_view kind, std::string_view subject,
                                 const std::string& value) {
  if (kind == "version") return {};
  if (kind == "database") {
    databases_[std::string(subject)] = value == kUnknown ? "" : value;
    return {};
  }
  const TableName name = TRY(parse_entry_name(subject));
  if (kind == "table" || kind == "ancestor") {
    entries_[name].table = TRY(parse_table(value));
    entries_[name].selected = kind == "table";
  } else if (kind == "undescribed") {
    entries_[name].described = false;
    entries_[name].selected = value == "table";
    undescribed_.insert(name);
  } else if (kind == "doubted") {
    doubted_columns_[name] = TRY(Json::parse(value)).strings();
  } else if (const auto* role = std::ranges::find(kRoles, value); role != kRoles.end()) {
    roles_[name] = static_cast<Role>(role - kRoles.begin());
  } else {
    return fail(ErrorKind::kFatal, "it is of an unknown kind");
  }
  return {};
}

Status TrackedSchema::load(const Checkpoint& checkpoint) {
  const auto version = checkpoint.find(text("{}version", kPrefix));
  if (version != checkpoint.end() && version->second != kVersion) {
    return fail(
        ErrorKind::kConfig,
        text("the checkpoint holds table definitions in format {}, and this program reads {}",
             version->second, kVersion),
        "Run the newer version of Tailrace that wrote it.");
  }
  for (auto it = checkpoint.lower_bound(std::string(kPrefix));
       it != checkpoint.end() && it->first.starts_with(kPrefix); ++it) {
    const std::string_view rest = std::string_view(it->first).substr(kPrefix.size());
    const std::string_view kind = rest.substr(0, rest.find('/'));
    const std::string_view subject = rest.substr(std::min(kind.size() + 1, rest.size()));
    if (Status loaded = load_entry(kind, subject, it->second); !loaded) {
      return fail(
          ErrorKind::kFatal,
          text("the checkpoint's entry {} is damaged: {}", it->first, loaded.error().message),
          "Restore the target from a backup, or start again under a new --name.");
    }
  }
  ancestors_ = std::ranges::count_if(entries_, [](const auto& e) { return !e.second.selected; });
  return {};
}

void TrackedSchema::load(const Catalog& catalog) {
  edits_[text("{}version", kPrefix)] = kVersion;
  for (const auto& [name, role] : catalog.roles) set_role(name, role);
  for (const auto& [name, collation] : catalog.database_collations) set_database(name, collation);
  for (const TablePtr& table : catalog.tables)
    put(table->name, {table, true, selects(table->name)});
}

const TrackedSchema::Entry* TrackedSchema::entry(const TableName& name) const {
  const auto found = entries_.find(name);
  return found == entries_.end() ? nullptr : &found->second;
}

TablePtr TrackedSchema::described(const TableName& name) const {
  const Entry* found = entry(name);
  return found != nullptr && found->described ? found->table : nullptr;
}

bool TrackedSchema::selects(const TableName& name) const {
  return !is_system_database(name.database) && selection_.contains(name);
}

bool TrackedSchema::wants(const TableName& name) const {
  return selects(name) || std::ranges::any_of(entries_, [&](const auto& child) {
           return child.second.table && acts_from(*child.second.table, name);
         });
}

std::vector<TablePtr> TrackedSchema::possible_members() const {
  std::vector<TablePtr> tables;
  for (const auto& [name, tracked] : entries_) {
    if (tracked.described && attribute(*tracked.table, kEngineAttribute) == "myisam") {
      tables.push_back(tracked.table);
    }
  }
  return tables;
}

void TrackedSchema::forget(const TableName& name) {
  const auto found = entries_.find(name);
  if (found == entries_.end()) return;
  const Entry& old = found->second;
  if (old.table) edits_[entry_key(kind_of(old), name)] = std::nullopt;
  if (!old.described) edits_[entry_key("undescribed", name)] = std::nullopt;
  if (!old.selected) --ancestors_;
  undescribed_.erase(name);
  entries_.erase(found);
}

void TrackedSchema::put(const TableName& name, Entry entry) {
  forget(name);
  if (entry.table) edits_[entry_key(kind_of(entry), name)] = serialize_table(*entry.table);
  if (!entry.described) {
    edits_[entry_key("undescribed", name)] = kind_of(entry);
    undescribed_.insert(name);
  }
  if (!entry.selected) ++ancestors_;
  entries_.emplace(name, std::move(entry));
}

void TrackedSchema::record(TableChange step) {
  if (step.before && step.kind != TableChange::Kind::kTruncate) forget(step.before->name);
  if (step.after) put(step.after->name, {step.after, true, selects(step.after->name)});
  steps_.push_back(std::move(step));
}

void TrackedSchema::suspend(const TableName& name) {
  if (undescribed_.contains(name)) return;
  const TablePtr last = described(name);
  if (last) steps_.push_back({.kind = TableChange::Kind::kSuspend, .before = last});
  put(name, {last, false, selects(name)});
}

void TrackedSchema::drop(const TableName& name) {
  const Entry* found = entry(name);
  if (found != nullptr && found->table) {
    record({.kind = TableChange::Kind::kDrop, .before = found->table});
  } else {
    forget(name);
  }
}

void TrackedSchema::want_new_parents(const Table& table, const Table* before) {
  for (const ForeignKey& key : table.foreign_keys) {
    // A selected table that is not tracked does not exist.
    const bool unknown = entry(key.parent) == nullptr && !selects(key.parent);
    if (has_action(key) && unknown && (before == nullptr || !acts_from(*before, key.parent))) {
      suspend(key.parent);
    }
  }
}

void TrackedSchema::suspend_descendants() {
  for (bool spreading = !undescribed_.empty(); spreading;) {
    std::vector<TableName> reached;
    for (const auto& [name, child] : entries_) {
      const auto missed = [&](const ForeignKey& key) {
        return has_action(key) && undescribed_.contains(key.parent);
      };
      if (child.described && std::ranges::any_of(child.table->foreign_keys, missed)) {
        reached.push_back(name);
      }
    }
    for (const TableName& name : reached) suspend(name);
    spreading = !reached.empty();
  }
}

std::vector<TableName> TrackedSchema::unneeded_ancestors() const {
  if (ancestors_ == 0) return {};
  std::set<TableName> unneeded;
  std::vector<const Table*> pending;
  for (const auto& [name, tracked] : entries_) {
    if (!tracked.selected) unneeded.insert(name);
    if (tracked.selected && tracked.table) pending.push_back(tracked.table.get());
  }
  while (!pending.empty()) {
    const Table* child = pending.back();
    pending.pop_back();
    for (const ForeignKey& key : child->foreign_keys) {
      if (!has_action(key) || unneeded.erase(key.parent) == 0) continue;
      if (const TablePtr& parent = entry(key.parent)->table) pending.push_back(parent.get());
    }
  }
  return {unneeded.begin(), unneeded.end()};
}

const std::string* TrackedSchema::database_collation(const std::string& database) const {
  const auto found = databases_.find(database);
  return found == databases_.end() ? nullptr : &found->second;
}

void TrackedSchema::set_database(const std::string& database,
                                 std::optional<std::string> collation) {
  if (collation) {
    databases_[database] = *collation;
    if (collation->empty()) collation = kUnknown;
  } else if (databases_.erase(database) == 0) {
    return;
  }
  edits_[text("{}database/{}", kPrefix, database)] = std::move(collation);
}

void TrackedSchema::adopt_surroundings(const TrackedSchema& other) {
  for (const auto& [name, collation] : auto(databases_)) set_database(name, std::nullopt);
  for (const auto& [name, collation] : other.databases_) set_database(name, collation);
  for (const auto& [name, old_role] : auto(roles_)) set_role(name, std::nullopt);
  for (const auto& [name, new_role] : other.roles_) set_role(name, new_role);
}

std::vector<std::string> TrackedSchema::doubted_columns(const TableName& parent) const {
  const auto found = doubted_columns_.find(parent);
  return found == doubted_columns_.end() ? std::vector<std::string>() : found->second;
}

void TrackedSchema::set_doubted_columns(const TableName& parent, std::vector<std::string> columns) {
  if (columns == doubted_columns(parent)) return;
  if (columns.empty()) {
    edits_[entry_key("doubted", parent)] = std::nullopt;
    doubted_columns_.erase(parent);
  } else {
    edits_[entry_key("doubted", parent)] = Json::of_strings(columns).dump();
    doubted_columns_[parent] = std::move(columns);
  }
}

void TrackedSchema::forget_doubted_columns(std::string_view database) {
  for (const auto& [name, columns] : auto(doubted_columns_)) {
    if (name.database == database) set_doubted_columns(name, {});
  }
}

std::optional<Role> TrackedSchema::role(const TableName& name) const {
  const auto found = roles_.find(name);
  return found == roles_.end() ? std::nullopt : std::optional(found->second);
}

void TrackedSchema::set_role(const TableName& name, std::optional<Role> role) {
  if (role) {
    roles_[name] = *role;
    edits_[entry_key("role", name)] = kRoles[std::to_underlying(*role)];
  } else if (roles_.erase(name) > 0) {
    edits_[entry_key("role", name)] = std::nullopt;
  }
}

}  // namespace tailrace::mysql
