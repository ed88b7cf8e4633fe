#include "simulation/workload.h"

#include <algorithm>

#include "base/text.h"
#include "kit/types/stored_table.h"
#include "simulation/memory_source.h"

namespace tailrace::simulation {
namespace {

using Kind = TableChange::Kind;

Column integer_column(std::string name) {
  return {.name = std::move(name),
          .type = Type::kInteger,
          .native_type = "bigint",
          .length = 8,
          .nullable = false};
}

struct Shape {
  bool keyed = true;
  bool unique_value = false;
  std::string parent;
};

TableChange creation(std::string name, const Shape& shape) {
  auto table = std::make_shared<Table>();
  table->name = {"shop", std::move(name)};
  table->dialect = "mysql";
  table->columns = {integer_column("id"), integer_column("value"), integer_column("version")};
  if (shape.keyed) table->indexes.push_back({"PRIMARY", Index::Kind::kPrimary, {{"id"}}});
  if (shape.unique_value) table->indexes.push_back({"value", Index::Kind::kUnique, {{"value"}}});
  if (!shape.parent.empty()) {
    constexpr auto kCascade = ForeignKey::Action::kCascade;
    table->foreign_keys.push_back(
        {"parent", {"value"}, {"shop", shape.parent}, {"id"}, kCascade, kCascade});
  }
  table->choose_key();
  return {.kind = Kind::kCreate, .after = std::move(table)};
}

TableChange renaming(const TablePtr& table, std::string name) {
  auto renamed = std::make_shared<Table>(*table);
  renamed->name.table = std::move(name);
  return {.kind = Kind::kRename, .before = table, .after = std::move(renamed)};
}

std::string parent_of(const Table& table) {
  return table.foreign_keys.empty() ? "" : table.foreign_keys.front().parent.table;
}

bool has_relatives(const Table& table) {
  return !table.foreign_keys.empty() || table.name.table == "users";
}

}  // namespace

Workload::Workload(World& world) : world_(world), dice_(world.dice) {
  const std::vector<TableChange> tables{
      creation("users", {.unique_value = true}), creation("orders", {.parent = "users"}),
      creation("items", {.parent = "orders"}),   creation("accounts", {}),
      creation("events", {.keyed = false}),      creation(std::string(kUnselected), {})};
  for (const TableChange& table : tables) {
    open_.tables.apply(table);
    for (std::int64_t i = 0; i < 2 * keys_; ++i) change_a_row(table.after->name.table);
  }
  commit();
  world_.log.front().visible_at = Clock::now();
}

void Workload::step() {
  if (dice_.one_in(ddl_odds_)) {
    SchemaChange change = invent_ddl();
    for (const TableChange& step : change.steps) {
      open_.tables.apply(step);
      if (step.before) change.state[table_entry(*step.before)] = std::nullopt;
      if (const TableState* now =
              open_.tables.find((step.after ? step.after : step.before)->name.table)) {
        change.state[table_entry(*now->table)] = serialize_table(*now->table);
      }
      if (step.reload) {
        TableState& state = open_.tables.edit(step.after->name.table);
        for (Row row : std::exchange(state.rows, {})) {
          row[kVersion] = ++serial_;
          state.rows.insert(std::move(row));
        }
      }
    }
    open_.schema_change = std::make_shared<SchemaChange>(std::move(change));
  } else {
    const std::int64_t most = dice_.one_in(20) ? 30 : 4;
    for (std::int64_t left = dice_.between(1, most); left > 0; --left) {
      change_a_row(dice_.one_of(open_.tables.all()).first);
    }
    open_.lost = to_lose_-- > 0;
  }
  commit();
}

void Workload::commit() {
  open_.visible_at = std::max(
      open_.visible_at, Clock::now() + Duration(dice_.between(0, longest_invisible_.count())));
  world_.log.push_back(open_);
  open_ = {.tables = std::move(open_.tables), .visible_at = open_.visible_at};
  ++world_.census.transactions;
}

void Workload::change_a_row(const std::string& name) {
  TableState& state = open_.tables.edit(name);
  const bool inserts = state.rows.empty() || (std::ssize(state.rows) < keys_ && dice_.one_in(2));
  std::optional<Row> before;
  std::optional<Row> after;
  if (!inserts) before = dice_.one_of(state.rows);
  if (before) state.erase(*before);
  if (inserts || !dice_.one_in(6)) {
    after = vary(state, before.value_or(Row(state.table->columns.size())), inserts);
    if (!after) {
      if (before) state.rows.insert(*before);
      return;
    }
    state.rows.insert(*after);
  }
  log_change(state.table, before, after);
  if (before) cascade(name, *before, after);
}

std::optional<Row> Workload::vary(const TableState& state, Row row, bool is_new) {
  const Table& table = *state.table;
  // Few values make equal rows in a table with no key, and clashes in the others.
  const std::int64_t most = table.key.empty() ? 2 : keys_ * 3 / 2;
  if (is_new || dice_.one_in(5)) row[kId] = dice_.between(1, most);
  if (is_new || dice_.one_in(2)) {
    const TableState* parent = open_.tables.find(parent_of(table));
    if (parent != nullptr && parent->rows.empty()) return std::nullopt;
    row[kValue] = parent != nullptr ? dice_.one_of(parent->rows)[kId] : dice_.between(1, most);
  }
  row[kVersion] = table.key.empty() ? dice_.between(1, 3) : ++serial_;
  return state.in_the_way_of(row).empty() ? std::optional(std::move(row)) : std::nullopt;
}

// As in InnoDB, this leaves no trace in the log.
void Workload::cascade(const std::string& parent, const Row& before,
                       const std::optional<Row>& after) {
  if (after && (*after)[kId] == before[kId]) return;
  for (const auto& [name, shared] : open_.tables.all()) {
    if (parent_of(*shared->table) != parent) continue;
    TableState& child = open_.tables.edit(name);
    for (Row row : std::exchange(child.rows, {})) {
      if (row[kValue] == before[kId] && !after) {
        cascade(name, row, std::nullopt);
        continue;
      }
      if (row[kValue] == before[kId]) row[kValue] = (*after)[kId];
      child.rows.insert(std::move(row));
    }
  }
}

void Workload::log_change(const TablePtr& table, const std::optional<Row>& before,
                          const std::optional<Row>& after) {
  if (table->name.table.starts_with(kUnselected)) return;
  LoggedChange& change = open_.changes.emplace_back(!before ? Operation::kInsert
                                                    : after ? Operation::kUpdate
                                                            : Operation::kDelete,
                                                    table, values_of(before.value_or(Row())),
                                                    values_of(after.value_or(Row())));
  if (!before || table->key.empty()) return;
  if (dice_.one_in(minimal_odds_)) {
    for (std::size_t i = 0; i < before->size(); ++i) {
      if (after && change.after[i] == change.before[i]) change.after[i] = Value();
      if (i != kId) change.before[i] = Value();
    }
  }
  change.incomplete = after && dice_.one_in(incomplete_odds_);
  if (change.incomplete) change.after[kVersion] = Value();
}

SchemaChange Workload::invent_ddl() {
  const TablePtr table = dice_.one_of(open_.tables.all()).second->table;
  const TablePtr other = dice_.one_of(open_.tables.all()).second->table;
  const std::string name = text("{}{}", dice_.one_in(3) ? kUnselected : "table", ++serial_);
  if (has_relatives(*table)) return {{invent_alter(table)}};
  switch (dice_.between(0, 5)) {
    case 0:
      return {{creation(name, dice_.one_of({Shape(), Shape{.unique_value = true}, Shape{false}}))}};
    case 1:
      return {{{.kind = Kind::kDrop, .before = table}}};
    case 2:
      return {{{.kind = Kind::kTruncate, .before = table}}};
    case 3:
      return {{renaming(table, name)}};
    case 4:
      if (other != table && !has_relatives(*other)) {
        const TableChange aside = renaming(table, name);
        return {
            {aside, renaming(other, table->name.table), renaming(aside.after, other->name.table)}};
      }
      [[fallthrough]];
    default:
      return {{invent_alter(table)}};
  }
}

// Adds or drops a column. With `reload`, it also rewrites the rows in a way that is not logged.
TableChange Workload::invent_alter(const TablePtr& table) {
  auto altered = std::make_shared<Table>(*table);
  TableChange alter{.kind = Kind::kAlter, .before = table, .after = altered};
  for (std::size_t i = 0; i <= kVersion; ++i) alter.columns.push_back({.before = i});
  altered->columns.resize(alter.columns.size());
  if (table->columns.size() == alter.columns.size()) {
    altered->columns.push_back(integer_column(text("column{}", ++serial_)));
    altered->columns.back().default_value = OwnedValue(Value::of_signed(serial_));
    alter.columns.push_back({.fill = altered->columns.back().default_value});
  }
  alter.reload = dice_.one_in(3);
  return alter;
}

}  // namespace tailrace::simulation
