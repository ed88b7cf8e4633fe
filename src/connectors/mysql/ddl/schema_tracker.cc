#include "connectors/mysql/ddl/schema_tracker.h"

#include <algorithm>

#include "connectors/mysql/ddl/constants.h"
#include "connectors/mysql/ddl/follow.h"
#include "connectors/mysql/ddl/tables.h"
#include "connectors/mysql/ddl/tracked_schema.h"
#include "connectors/mysql/ddl/writes.h"
#include "model/columns.h"

namespace tailrace::mysql {
namespace {

// Restores the two rules of a schema: it holds no ancestor that nothing selected descends from, and
// no described table that the actions of an undescribed one can reach.
SchemaChange settle(TrackedSchema& schema) {
  for (const TableName& name : schema.unneeded_ancestors()) schema.drop(name);
  schema.suspend_descendants();
  return {.steps = schema.take_steps(), .state = schema.take_edits()};
}

// The catalog does not know which foreign keys are in doubt. One that the last definition has, if
// there is any, stays as it was. Another may date from before its parent's column was renamed.
TablePtr with_doubts(const Table& listed, const TablePtr& before, const TrackedSchema& schema) {
  const auto known = before ? std::span(before->foreign_keys) : std::span<const ForeignKey>();
  auto table = std::make_shared<Table>(listed);
  for (ForeignKey& key : table->foreign_keys) {
    const auto old = std::ranges::find(known, key.name, &ForeignKey::name);
    const bool is_known = old != known.end();
    if (is_known && (old->in_doubt ||
                     std::ranges::equal(old->parent_columns, key.parent_columns, ddl::same_name))) {
      key.in_doubt = old->in_doubt;
    } else if (key.parent != table->name) {
      key.in_doubt =
          std::ranges::find_first_of(key.parent_columns, schema.doubted_columns(key.parent),
                                     ddl::same_name) != key.parent_columns.end();
    }
  }
  return table;
}

TableChange reload_as(const TablePtr& before, const TablePtr& after) {
  if (!before) return {.kind = TableChange::Kind::kCreate, .after = after, .reload = true};
  TableChange step{
      .kind = TableChange::Kind::kAlter, .before = before, .after = after, .reload = true};
  for (const Column& column : after->columns) {
    ColumnSource source{.before = ddl::find_column(*before, column.name)};
    if (!source.before) {
      source.fill = column.default_value != OwnedValue() ? column.default_value
                    : column.nullable                    ? OwnedValue(Value::null())
                                                         : ddl::implicit_value(column);
    }
    step.columns.push_back(std::move(source));
  }
  return step;
}

}  // namespace

SchemaTracker::SchemaTracker(std::unique_ptr<TrackedSchema> schema) : schema_(std::move(schema)) {}

SchemaTracker::SchemaTracker(Selection selection, const Catalog& catalog)
    : schema_(std::make_unique<TrackedSchema>(std::move(selection), catalog.dialect)) {
  schema_->load(catalog);
}

SchemaTracker::SchemaTracker(SchemaTracker&&) noexcept = default;
SchemaTracker& SchemaTracker::operator=(SchemaTracker&&) noexcept = default;
SchemaTracker::~SchemaTracker() = default;

Result<SchemaTracker> SchemaTracker::restore(Selection selection, const ServerDialect& dialect,
                                             const Checkpoint& checkpoint) {
  auto schema = std::make_unique<TrackedSchema>(std::move(selection), dialect);
  TRY(schema->load(checkpoint));
  return SchemaTracker(std::move(schema));
}

Result<std::vector<TablePtr>> SchemaTracker::stored_tables(const Checkpoint& checkpoint) {
  TrackedSchema schema({}, {});
  TRY(schema.load(checkpoint));
  std::vector<TablePtr> tables;
  for (const auto& [name, entry] : schema.entries()) {
    if (entry.table) tables.push_back(entry.table);
  }
  return tables;
}

TablePtr SchemaTracker::find(std::string_view database, std::string_view table) const {
  const auto found = schema_->entries().find(TrackedSchema::NameOrder::View(database, table));
  if (found != schema_->entries().end()) {
    return found->second.described ? found->second.table : nullptr;
  }
  // With the setting at 1, the log's names are in lower case already.
  const ServerDialect& dialect = schema_->dialect();
  if (dialect.lower_case_table_names != 2) return nullptr;
  return schema_->described({ddl::fold_name(database, dialect), ddl::fold_name(table, dialect)});
}

TablePtr SchemaTracker::last_definition(const TableName& name) const {
  const TrackedSchema::Entry* entry = schema_->entry(name);
  return entry != nullptr ? entry->table : nullptr;
}

bool SchemaTracker::selects(const TableName& name) const {
  const TableName folded = ddl::fold_name(name, schema_->dialect());
  return schema_->selects(folded) && schema_->role(folded) != Role::kSequence;
}

bool SchemaTracker::is_undescribed(const TableName& name) const {
  return schema_->undescribed().contains(ddl::fold_name(name, schema_->dialect()));
}

bool SchemaTracker::has_undescribed() const {
  return !schema_->undescribed().empty();
}

std::vector<TableName> SchemaTracker::undescribed() const {
  return {schema_->undescribed().begin(), schema_->undescribed().end()};
}

std::vector<TablePtr> SchemaTracker::tables() const {
  std::vector<TablePtr> tables;
  for (const auto& [name, entry] : schema_->entries()) {
    if (entry.described) tables.push_back(entry.table);
  }
  return tables;
}

std::vector<TablePtr> SchemaTracker::possible_members(const TableName& name) const {
  if (schema_->role(ddl::fold_name(name, schema_->dialect())) != Role::kMerge) return {};
  return schema_->possible_members();
}

SchemaChange SchemaTracker::apply(std::string_view statement, const StatementContext& context) {
  ddl::Session session(context, schema_->dialect());
  session.printed = statement.starts_with("CREATE ") && statement.contains(" (\n  ");
  ddl::follow(ddl::parse_statement(statement, session), session, *schema_);
  SchemaChange change = settle(*schema_);
  if (!change.steps.empty()) change.statement = ddl::printable_statement(statement, session);
  return change;
}

bool SchemaTracker::may_write_selected(std::string_view statement,
                                       const StatementContext& context) const {
  const ddl::Writes writes = ddl::find_writes(statement, ddl::Session(context, schema_->dialect()));
  return writes.anything || std::ranges::any_of(writes.tables, [&](const TableName& name) {
           const TrackedSchema::Entry* entry = schema_->entry(name);
           return schema_->role(name).value_or(Role::kSequence) != Role::kSequence ||
                  (entry != nullptr && (entry->selected || !writes.only_inserts));
         });
}

std::optional<SchemaChange> SchemaTracker::apply_emptying(std::string_view statement,
                                                          const StatementContext& context) {
  const ddl::Session session(context, schema_->dialect());
  ddl::Tokens tokens(statement, session);
  if (context.thread_specific || context.failed || !tokens.accept("delete from")) {
    return std::nullopt;
  }
  const TablePtr table = schema_->described(tokens.table_name());
  if (!table || !tokens.at_end() || schema_->role(table->name) ||
      attribute(*table, kEngineAttribute) != "memory") {
    return std::nullopt;
  }
  schema_->record({.kind = TableChange::Kind::kTruncate, .before = table});
  return settle(*schema_);
}

SchemaChange SchemaTracker::describe(std::span<const TableName> names, const Catalog& catalog) {
  std::map<TableName, TablePtr> found;
  for (const TablePtr& table : catalog.tables) found.emplace(table->name, table);
  // The names, and then the ancestors that their new definitions bring in.
  std::vector<TableName> pending;
  for (const TableName& name : names) {
    if (is_undescribed(name)) pending.push_back(ddl::fold_name(name, schema_->dialect()));
  }
  for (std::size_t i = 0; i < pending.size(); ++i) {
    const TableName name = pending[i];
    if (schema_->described(name)) continue;
    const auto table = found.find(name);
    if (table == found.end()) {
      schema_->drop(name);
      continue;
    }
    const TablePtr before = last_definition(name);
    schema_->record(reload_as(before, with_doubts(*table->second, before, *schema_)));
    for (const ForeignKey& key : table->second->foreign_keys) {
      if (has_action(key)) pending.push_back(key.parent);
    }
  }
  for (const auto& [database, collation] : catalog.database_collations) {
    const std::string* known = schema_->database_collation(database);
    if (known != nullptr && known->empty()) schema_->set_database(database, collation);
  }
  return settle(*schema_);
}

SchemaChange SchemaTracker::mark_undescribed(std::span<const TableName> names) {
  for (const TableName& name : names) {
    const TableName folded = ddl::fold_name(name, schema_->dialect());
    if (schema_->wants(folded)) schema_->suspend(folded);
  }
  return settle(*schema_);
}

SchemaChange SchemaTracker::keep_confirmed(const SchemaTracker& found) {
  std::vector<TableName> doubtful;
  for (const SchemaTracker* side : {static_cast<const SchemaTracker*>(this), &found}) {
    for (const auto& [name, entry] : side->schema_->entries()) {
      const TablePtr ours = schema_->described(name);
      const TablePtr theirs = found.schema_->described(name);
      if (!ours || !theirs || *ours != *theirs) doubtful.push_back(name);
    }
  }
  schema_->adopt_surroundings(*found.schema_);
  return mark_undescribed(doubtful);
}

void SchemaTracker::forget(std::span<const TableName> names) {
  for (const TableName& name : names) schema_->forget(ddl::fold_name(name, schema_->dialect()));
  for (const TableName& name : schema_->unneeded_ancestors()) schema_->forget(name);
}

void SchemaTracker::forget_databases(std::span<const std::string> databases) {
  for (const std::string& database : databases) {
    schema_->set_database(ddl::fold_name(database, schema_->dialect()), "");
  }
}

SchemaChange SchemaTracker::reselect(std::span<const TableName> existing) {
  const TrackedSchema::Entries entries = schema_->entries();
  for (const auto& [name, entry] : entries) {
    const bool selected = schema_->selects(name);
    if (selected == entry.selected) continue;
    // The sink has never held a former ancestor, so it must arrive as a new table.
    schema_->put(name, selected ? TrackedSchema::Entry{nullptr, false, true}
                                : TrackedSchema::Entry{entry.table, entry.described, false});
  }
  for (const TableName& name : existing) {
    if (schema_->selects(name) && schema_->entry(name) == nullptr) schema_->suspend(name);
  }
  for (const TableName& name : schema_->unneeded_ancestors()) schema_->forget(name);
  return settle(*schema_);
}

CheckpointEdits SchemaTracker::take_edits() {
  return schema_->take_edits();
}

}  // namespace tailrace::mysql
