#include "connectors/oracle/source/catalog.h"

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "connectors/oracle/source/alteration.h"
#include "connectors/oracle/source/log_follower.h"
#include "kit/types/stored_table.h"

namespace tailrace::oracle {
namespace {

using Kind = TableChange::Kind;

// SYS.OBJ$, its columns, and two values of its TYPE#.
constexpr std::uint32_t kObjectsTable = 18;
enum ObjectColumn : std::uint8_t { kId = 1, kDataId = 2, kOwner = 3, kName = 4, kType = 7 };
constexpr std::uint32_t kPartition = 19;
constexpr std::uint32_t kSubpartition = 34;

std::uint32_t id_in(const Stored& stored) {
  return static_cast<std::uint32_t>(stored.and_then(decode_integer).value_or(0));
}

TablePtr with_facts(const Table& table, const TableFacts& facts) {
  auto copy = std::make_shared<Table>(table);
  facts.store_in(*copy);
  return copy;
}

std::unexpected<Error> hidden_rows(const TableName& name, Scn scn, std::string_view cause) {
  return fail(ErrorKind::kFatal,
              text("{} gains or loses rows at SCN {} that are not in the log: {}", name.display(),
                   scn, cause),
              reload_advice(scn));
}

}  // namespace

Catalog::Catalog(const Dictionary& dictionary, const Selection& selection,
                 std::span<const TablePtr> tables, Options options)
    : dictionary_(&dictionary), selection_(&selection), options_(std::move(options)) {
  for (const TablePtr& table : tables) {
    if (selection.contains(table->name)) put(table);
  }
  index();
  for (const TablePtr& table : dictionary.tables) {
    const TableFacts newer = TableFacts::of(*table);
    if (const auto known = by_object_.find(newer.object); known != by_object_.end()) {
      TableFacts facts = known->second->layout.facts();
      facts.objects.insert_range(newer.objects);
      facts.segments.insert_range(newer.segments);
      put(with_facts(*known->second->layout.table(), facts));
    } else if (selection.contains(table->name) && !entries_.contains(table->name)) {
      put(table, false);
    }
  }
  index();
}

void Catalog::put(TablePtr table, bool is_announced) {
  const TableName name = table->name;
  Entry entry{.layout = TableLayout(std::move(table)), .is_announced = is_announced};
  if (options_.row_ids) entry.with_row_id = entry.layout.with_row_id();
  entries_.insert_or_assign(name, std::move(entry));
}

void Catalog::index() {
  by_object_.clear();
  by_segment_.clear();
  moved_.clear();
  for (auto& [name, entry] : entries_) {
    const TableFacts& facts = entry.layout.facts();
    for (const std::uint32_t object : facts.objects) by_object_[object] = &entry;
    for (const std::uint32_t segment : facts.segments) by_segment_[segment] = &entry;
    if (facts.moved != 0) moved_.push_back(&entry);
  }
  if (moved_.empty()) return;
  for (const TablePtr& table : dictionary_->tables) {
    for (const std::uint32_t id : TableFacts::of(*table).segments) by_segment_.try_emplace(id);
  }
}

void Catalog::save(TablePtr table) {
  change_.state[table_entry(table->name)] = serialize_table(*table);
  put(std::move(table));
  index();
}

void Catalog::remove(const TableName& name) {
  change_.state[table_entry(name)] = std::nullopt;
  entries_.erase(TableName(name));
  index();
}

void Catalog::save_facts(const Entry& entry, const TableFacts& facts) {
  const TablePtr table = with_facts(*entry.layout.table(), facts);
  if (entry.is_announced) change_.state[table_entry(table->name)] = serialize_table(*table);
  entries_.at(table->name).layout = TableLayout(table);
  index();
}

bool Catalog::wants_container(std::uint16_t container) const {
  return container == dictionary_->container;
}

Interest::Wanted Catalog::find_object(std::uint16_t container, std::uint32_t object) {
  static const TableName objects{"SYS", "OBJ$"};
  if (!wants_container(container)) return {};
  if (object == kObjectsTable) return {&objects, false};
  const auto found = by_object_.find(object);
  return {found == by_object_.end() ? nullptr : &found->second->layout.table()->name};
}

const TableName* Catalog::find_segment(std::uint16_t container, std::uint32_t data_object) {
  if (!wants_container(container)) return nullptr;
  if (const auto found = by_segment_.find(data_object); found != by_segment_.end()) {
    return found->second == nullptr ? nullptr : &found->second->layout.table()->name;
  }
  // Ids only grow, so any higher one may be the unknown new segment of a table that has moved.
  for (const Entry* entry : moved_) {
    const TableFacts& facts = entry->layout.facts();
    const bool is_known_now = facts.moved <= dictionary_->scn && dictionary_->scn < scn_;
    if (!is_known_now && data_object > facts.object) return &entry->layout.table()->name;
  }
  return nullptr;
}

Result<const TableLayout*> Catalog::layout_of(std::uint16_t /*container*/, const RawRow& row) {
  const auto found = by_object_.find(row.object);
  if (found == by_object_.end() || !found->second->is_announced) {
    return fail(ErrorKind::kFatal, "the log changes the table without having created it");
  }
  Entry& entry = *found->second;
  if (entry.stop) return std::unexpected(*entry.stop);
  entry.has_rows = true;
  return entry.with_row_id ? &*entry.with_row_id : &entry.layout;
}

TableName Catalog::name_in(const Ddl& ddl) const {
  if (const auto found = by_object_.find(ddl.object); found != by_object_.end()) {
    return found->second->layout.table()->name;
  }
  return {to_utf8_lossy(dictionary_->charset, ddl.owner),
          to_utf8_lossy(dictionary_->charset, ddl.name)};
}

Result<std::shared_ptr<SchemaChange>> Catalog::follow(const Commit& commit, const Format& format,
                                                      bool is_loaded) {
  const OpenTransaction& transaction = *commit.transaction;
  if (!transaction.has_catalog_changes() && transaction.statements.empty()) return nullptr;
  change_ = {};
  object_changes_.clear();
  if (transaction.has_catalog_changes()) {
    Status followed = follow_objects(commit, format);
    if (!followed && transaction.has_begin && commit.scn > dictionary_->scn) {
      followed.error().advice = text("Export a dictionary as of SCN {} or later.", commit.scn);
      return std::unexpected(std::move(followed.error()).within("a change to SYS.OBJ$"));
    }
    if (const Status explained = require_explained(commit);
        !explained && transaction.has_begin && !is_loaded) {
      if (!options_.defers_stops) return std::unexpected(explained.error());
      log_warning(explained.error().message);
    }
  }
  for (const Ddl& ddl : transaction.statements) {
    const TableName name = name_in(ddl);
    const std::size_t steps = change_.steps.size();
    if (Status followed = follow_statement(ddl, commit, is_loaded); !followed) {
      if (!options_.defers_stops) return std::unexpected(std::move(followed.error()));
      if (const auto entry = entries_.find(name); entry == entries_.end()) {
        log_warning(followed.error().message + ", so its rows are not printed");
      } else if (entry->second.has_rows && commit.scn <= entry->second.layout.facts().as_of) {
        return std::unexpected(std::move(followed.error()));
      } else {
        entry->second.stop = std::move(followed.error());
      }
    }
    if (change_.steps.size() > steps) {
      change_.statement = to_utf8_lossy(dictionary_->charset, ddl.statement);
    }
  }
  if (change_.steps.empty() && change_.state.empty()) return nullptr;
  return std::make_shared<SchemaChange>(std::move(change_));
}

Status Catalog::follow_objects(const Commit& commit, const Format& format) {
  assembler_.begin(format);
  for (Spool::Cursor pairs = commit.transaction->pairs(); !pairs.at_end();) {
    const Pair pair = read_pair(*TRY(pairs.next()));
    if (pair.facts.object != kObjectsTable) continue;
    TRY(assembler_.feed(pair));
    while (const RawRow* row = TRY(assembler_.next())) follow_object(*row);
  }
  return {};
}

// The table that a row of OBJ$ stands for, or whose partition it stands for. Or null.
const Catalog::Entry* Catalog::table_of(const RawRow& row) const {
  const auto value = [&](ObjectColumn column) {
    return row.operation == Operation::kInsert ? row.after(column) : row.before(column);
  };
  // An update may log no more than the column that it sets.
  const auto& known = value(kId) ? by_object_ : by_segment_;
  const auto found = known.find(id_in(value(value(kId) ? kId : kDataId)));
  if (found != known.end()) return found->second;
  const std::uint32_t type = id_in(value(kType));
  if (row.operation == Operation::kUpdate || (type != kPartition && type != kSubpartition)) {
    return nullptr;
  }
  const std::string name = to_utf8_lossy(dictionary_->charset, value(kName).value_or(""));
  for (const auto& [candidate, entry] : entries_) {
    if (candidate.table == name && entry.layout.facts().owner == id_in(value(kOwner)))
      return &entry;
  }
  return nullptr;
}

void Catalog::follow_object(const RawRow& row) {
  const Entry* entry = table_of(row);
  if (entry == nullptr) return;
  ObjectChanges& changes = object_changes_[entry->layout.table()->name];
  TableFacts facts = entry->layout.facts();
  const std::uint32_t old_object = id_in(row.before(kId));
  const std::uint32_t old_segment = id_in(row.before(kDataId));
  const bool is_old = !changes.inserted.contains(old_object);
  if (row.operation == Operation::kDelete) {
    if (is_old) changes.loses_segment = true;
    if (!facts.objects.contains(old_object)) changes.had_unknown_partition = true;
    return;
  }
  const std::uint32_t object = id_in(row.after(kId));
  const std::uint32_t segment = id_in(row.after(kDataId));
  if (row.operation == Operation::kInsert) {
    changes.inserted.insert(object);
  } else if (is_old && old_segment != 0 && (segment != old_segment || object != old_object)) {
    changes.loses_segment = true;
  }
  const bool is_new_object = object != 0 && facts.objects.insert(object).second;
  const bool is_new_segment = segment != 0 && facts.segments.insert(segment).second;
  if (is_new_object || is_new_segment) save_facts(*entry, facts);
}

// A statement on something else can replace a table's rows: EXCHANGE PARTITION ... WITH TABLE,
// TRUNCATE ... CASCADE, TRUNCATE CLUSTER, DROP USER, an online redefinition. Only OBJ$ shows it.
Status Catalog::require_explained(const Commit& commit) const {
  const std::vector<Ddl>& statements = commit.transaction->statements;
  for (const auto& [name, changes] : object_changes_) {
    // A move of a parent's partition takes along those of children that refer to it.
    const auto explains = [&](const Ddl& ddl) {
      return name_in(ddl) == name || read_meaning(ddl).kind == DdlKind::kMove;
    };
    if (!entries_.at(name).is_announced) continue;
    if (changes.had_unknown_partition) {
      return fail(ErrorKind::kFatal,
                  text("{} had until SCN {} a partition that the dictionary lacks, so changes to "
                       "that were not read",
                       name.display(), commit.scn),
                  reload_advice(commit.scn));
    }
    if (!changes.loses_segment || std::ranges::any_of(statements, explains)) continue;
    return hidden_rows(name, commit.scn,
                       statements.empty()
                           ? "Oracle drops or replaces its segment"
                           : to_utf8_lossy(dictionary_->charset, statements.front().statement));
  }
  return {};
}

Status Catalog::follow_statement(const Ddl& ddl, const Commit& commit, bool is_loaded) {
  const DdlMeaning meaning = read_meaning(ddl);
  const TableName name = name_in(ddl);
  const auto found = entries_.find(name);
  if (found == entries_.end() || !found->second.is_announced) {
    if (meaning.kind == DdlKind::kCreate) {
      return create(name, commit, meaning.has_query, is_loaded);
    }
    const TableName renamed{name.database, to_utf8_lossy(dictionary_->charset, meaning.new_name)};
    const auto known = entries_.find(renamed);
    if (meaning.kind != DdlKind::kRename || !selection_->contains(renamed) ||
        !dictionary_->owners.contains(name.database) ||
        (known != entries_.end() && known->second.is_announced) ||
        (known == entries_.end() && commit.scn <= dictionary_->scn)) {
      return {};
    }
    return fail(ErrorKind::kFatal,
                text("{} joins the selection by a RENAME, with rows that are not in the log",
                     renamed.display()),
                reload_advice(commit.scn));
  }
  const Entry& entry = found->second;
  const TablePtr table = entry.layout.table();
  TableFacts facts = entry.layout.facts();
  const bool is_in_definition = commit.scn <= facts.as_of;
  switch (meaning.kind) {
    case DdlKind::kHarmless:
    case DdlKind::kCreate:
      return {};
    case DdlKind::kDrop:
      if (is_in_definition) return {};
      change_.steps.push_back({.kind = Kind::kDrop, .before = table});
      remove(name);
      return {};
    case DdlKind::kHiddenRows:
      if (!is_loaded && !options_.defers_stops) {
        return hidden_rows(name, commit.scn, to_utf8_lossy(dictionary_->charset, ddl.statement));
      }
      [[fallthrough]];
    case DdlKind::kTruncate:
    case DdlKind::kMove:
      if (meaning.kind == DdlKind::kTruncate && !is_loaded) {
        change_.steps.push_back({.kind = Kind::kTruncate, .before = table});
      }
      facts.moved = std::max(facts.moved, commit.scn);
      // An empty table keeps its segment, which OBJ$ then shows as well.
      if (!object_changes_.contains(name)) save_facts(entry, facts);
      return {};
    default:
      if (!is_in_definition) return redefine(entry, meaning, commit);
      if (entry.has_rows && meaning.changes_columns()) return dictionary_too_new(name, commit.scn);
      return {};
  }
}

Status Catalog::create(const TableName& name, const Commit& commit, bool has_query,
                       bool is_loaded) {
  if (!selection_->contains(name) || !dictionary_->owners.contains(name.database)) return {};
  const auto found = std::ranges::find(dictionary_->tables, name, &Table::name);
  if (commit.scn <= dictionary_->scn && found == dictionary_->tables.end()) {
    const std::string message = text("{} is created at SCN {} and gone by the dictionary's SCN",
                                     name.display(), commit.scn);
    if (is_loaded || options_.defers_stops) {
      log_warning(message + ", so it is left out");
      return {};
    }
    return fail(ErrorKind::kFatal, message,
                text("Leave it out with --exclude, or use the dictionary from the script that "
                     "'tailrace dictionary --sql --scn {}' prints. Nothing is lost.",
                     commit.scn));
  }
  if (has_query && !is_loaded) return hidden_rows(name, commit.scn, "it is created AS SELECT");
  if (commit.scn > dictionary_->scn) return ask_for_dictionary(name, "created", commit.scn);
  TRY(require_readable(**found));
  if (options_.vouch) TRY(options_.vouch(*found, commit, {DdlKind::kCreate}));
  change_.steps.push_back({.kind = Kind::kCreate, .after = *found});
  save(*found);
  return {};
}

Status Catalog::redefine(const Entry& entry, const DdlMeaning& meaning, const Commit& commit) {
  const TablePtr before = entry.layout.table();
  const TableFacts old = entry.layout.facts();
  if (commit.scn > dictionary_->scn) return ask_for_dictionary(before->name, "altered", commit.scn);
  const auto found = std::ranges::find(dictionary_->tables, old.object, [](const TablePtr& table) {
    return TableFacts::of(*table).object;
  });
  if (found == dictionary_->tables.end()) {
    return ask_for_dictionary(before->name, "altered", commit.scn);
  }
  TRY(require_readable(**found));
  TableFacts facts = TableFacts::of(**found);
  facts.objects.insert_range(old.objects);
  facts.segments.insert_range(old.segments);
  facts.moved = old.moved;
  const TablePtr after = with_facts(**found, facts);
  if (options_.vouch) TRY(options_.vouch(after, commit, meaning));
  auto step = describe_alteration(before, after, meaning);
  if (step && commit.transaction->has_data()) step = std::unexpected("that rewrites its rows");
  if (!step) {
    return fail(
        ErrorKind::kFatal,
        text("{} is altered at SCN {}, and {}", before->name.display(), commit.scn, step.error()),
        reload_advice(commit.scn));
  }
  change_.steps.push_back(std::move(*step));
  remove(before->name);
  if (selection_->contains(after->name)) save(after);
  return {};
}

std::unexpected<Error> Catalog::ask_for_dictionary(const TableName& name, std::string_view verb,
                                                   Scn scn) const {
  return fail(
      ErrorKind::kFatal,
      text("{} is {} by DDL at SCN {}, and the dictionary, of SCN {}, does not describe that",
           name.display(), verb, scn, dictionary_->scn),
      text("Put a newer dictionary in its place, from the script that 'tailrace dictionary "
           "--sql --scn {}' prints, and run again. Nothing is lost.",
           scn));
}

std::string table_entry(const TableName& name) {
  return text("{}{}", kTableEntries, name.entry_name());
}

Status require_readable(const Table& table) {
  const std::string refusal = TableFacts::of(table).refusal;
  if (refusal.empty()) return {};
  return fail(ErrorKind::kFatal, text("{}: {}", table.name.display(), refusal),
              "Leave the table out with --exclude.");
}

std::unexpected<Error> dictionary_too_new(const TableName& name, Scn scn) {
  return fail(ErrorKind::kFatal,
              text("the dictionary is too new: it describes {} as altered at SCN {}, and the table "
                   "is needed as it was before",
                   name.display(), scn),
              text("Use the dictionary from the script that 'tailrace dictionary --sql --scn {}' "
                   "prints.",
                   scn - 1));
}

}  // namespace tailrace::oracle
