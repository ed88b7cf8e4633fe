#include "connectors/mysql/sink/ddl_plan.h"

#include <algorithm>
#include <map>

#include "base/log.h"
#include "base/text.h"
#include "connectors/mysql/sink/altered_column.h"
#include "connectors/mysql/sink/labels.h"
#include "connectors/mysql/sink/script.h"
#include "connectors/mysql/values/sql_text.h"
#include "kit/ownership/digest.h"
#include "model/shadow.h"

namespace tailrace::mysql::sink {
namespace {

using Kind = Action::Kind;

std::string in_mode(bool lax, std::string statement) {
  return lax ? text("{};{};{}", kLaxMode, statement, kStrictMode) : std::move(statement);
}

ExistingTable as_created(const Table& table, const Dialect& dialect) {
  ExistingTable target;
  for (const Column& column : table.columns) target.columns.push_back({{.name = column.name}});
  for (const Index& index : table.indexes) {
    if (dialect.define_index(table, index)) target.indexes.push_back(index);
  }
  return target;
}

// The statements that bring one table from `before` to `after`. They name only what differs, so
// that the user's own columns, indexes and triggers stay.
class Alteration {
 public:
  Alteration(const TableChange& step, const ExistingTable& target, bool emptied,
             const Dialect& dialect)
      : before_(*step.before),
        after_(*step.after),
        sources_(step.columns),
        target_(target),
        dialect_(dialect),
        // MariaDB's strict mode refuses a change between types with no cast, even of no rows.
        lax_(has_twin_labels(after_) || (emptied && dialect.server().mariadb)) {
    for (const sql::TargetColumn& column : target.columns) names_.push_back(column.definition.name);
    for (ColumnSource& source : sources_) {
      // The source may now compute it otherwise, so the target's own expression has to go.
      if (emptied && source.before && is_computed(*source.before)) source = {};
    }
  }

  void plan(std::vector<Action>& actions) {
    const std::vector<std::string> aside = set_names_aside();
    change_indexes();
    drop_columns();
    change_columns();
    clauses_.append_range(additions_);
    add(Kind::kColumns, aside, actions);
    add(changes_names_ ? Kind::kColumns : Kind::kIndexes, clauses_, actions);
    add(Kind::kIndexes, defaults_, actions);
    for (const std::string& clause : own_defaults_) {
      actions.emplace_back(Kind::kOptional,
                           text("ALTER TABLE {} {}", quote_table(after_.name), clause),
                           after_.name);
    }
  }

 private:
  void add(Kind kind, const std::vector<std::string>& clauses, std::vector<Action>& actions) const {
    if (clauses.empty()) return;
    const std::string statement =
        text("ALTER TABLE {} {}", quote_table(after_.name), join(clauses, ", "));
    actions.emplace_back(kind, in_mode(lax_, statement), after_.name);
  }

  [[nodiscard]] bool is_computed(std::size_t old) const {
    const auto place = target_.find_column(before_.columns[old].name);
    return place && target_.columns[*place].definition.generated;
  }

  // The column of `after` that continues the one of this name in `before`.
  [[nodiscard]] const Column* heir_of(std::string_view name) const {
    const auto old = before_.find_column(name);
    const auto heir = std::ranges::find(sources_, old, &ColumnSource::before);
    return old && heir != sources_.end() ? &after_.columns[heir - sources_.begin()] : nullptr;
  }

  [[nodiscard]] bool is_dropped(std::string_view name) const {
    return heir_of(name) == nullptr && (before_.find_column(name) || after_.find_column(name));
  }

  // A change that keeps the set of names, such as a swap, would leave no trace in the catalog. It
  // gets one by first renaming a column whose name is to be taken.
  std::vector<std::string> set_names_aside() {
    const auto stays = [&](const std::string& name) {
      return after_.find_column(name) || !before_.find_column(name);
    };
    const auto is_known = [&](const Column& column) {
      return target_.find_column(column.name).has_value();
    };
    changes_names_ =
        !std::ranges::all_of(names_, stays) || !std::ranges::all_of(after_.columns, is_known);
    if (changes_names_) return {};
    for (std::string& name : names_) {
      const Column* heir = heir_of(name);
      if (heir == nullptr ? !is_dropped(name) : equal_ignoring_case(heir->name, name)) continue;
      changes_names_ = true;
      return {text("RENAME COLUMN {} TO _tailrace_aside",
                   quote_identifier(std::exchange(name, "_tailrace_aside")))};
    }
    return {};
  }

  // The index as it would be once the columns have their new names; nothing if one of them goes.
  [[nodiscard]] std::optional<Index> carried_over(Index index) const {
    for (Index::Part& part : index.parts) {
      const Column* heir = heir_of(part.column);
      if (heir == nullptr) return std::nullopt;
      part.column = heir->name;
    }
    return index;
  }

  // In a table that the user made, a unique index may have another name.
  [[nodiscard]] const Index* counterpart(const Index& index) const {
    const Index* twin = nullptr;
    for (const Index& candidate : target_.indexes) {
      if (equal_ignoring_case(candidate.name, index.name)) return &candidate;
      if (index.is_unique() && candidate.is_unique() &&
          std::ranges::equal(candidate.parts, index.parts, equal_ignoring_case,
                             &Index::Part::column, &Index::Part::column) &&
          !std::ranges::contains(before_.indexes, candidate.name, &Index::name)) {
        twin = &candidate;
      }
    }
    return twin;
  }

  void change_indexes() {
    std::vector<Index> kept;
    std::set<std::string> dropped;
    for (const Index& index : before_.indexes) {
      if (!dialect_.define_index(before_, index)) continue;
      std::optional<Index> carried = carried_over(index);
      if (carried && std::ranges::contains(after_.indexes, *carried) &&
          dialect_.define_index(after_, *carried)) {
        kept.push_back(std::move(*carried));
      } else if (const Index* existing = counterpart(index)) {
        dropped.insert(existing->name);
      }
    }
    int full_texts = 0;
    for (const Index& index : after_.indexes) {
      const auto definition = dialect_.define_index(after_, index);
      if (!definition || std::ranges::contains(kept, index)) continue;
      for (const Index& existing : target_.indexes) {
        if (equal_ignoring_case(existing.name, index.name)) dropped.insert(existing.name);
      }
      additions_.push_back("ADD " + *definition);
      if (index.kind == Index::Kind::kFullText) ++full_texts;
    }
    // InnoDB builds only one at a time in place, and does not fall back on a copy by itself.
    if (full_texts > 1) additions_.emplace_back("ALGORITHM=COPY");
    for (const std::string& name : dropped) {
      clauses_.push_back(name == "PRIMARY" ? "DROP PRIMARY KEY"
                                           : "DROP INDEX " + quote_identifier(name));
    }
  }

  void drop_columns() {
    for (std::size_t i = 0; i < names_.size(); ++i) {
      const std::string& name = target_.columns[i].definition.name;
      if (!is_dropped(name)) continue;
      clauses_.push_back("DROP COLUMN " + quote_identifier(names_[i]));
    }
  }

  void change_columns() {
    // The continuing columns that are not yet placed, in their old order.
    std::set<std::size_t> waiting;
    for (const ColumnSource& source : sources_) {
      if (source.before) waiting.insert(*source.before);
    }
    for (std::size_t i = 0; i < after_.columns.size(); ++i) {
      const std::string place =
          i == 0 ? " FIRST" : " AFTER " + quote_identifier(after_.columns[i - 1].name);
      if (const auto old = sources_[i].before) {
        const bool moves = waiting.empty() || *waiting.begin() != *old;
        waiting.erase(*old);
        change_column(*old, i, moves ? place : "");
      } else {
        add_column(i, place);
      }
    }
  }

  void change_column(std::size_t old, std::size_t index, std::string_view place) {
    const std::string& old_name = before_.columns[old].name;
    const auto existing = target_.find_column(old_name);
    const std::string from = quote_identifier(existing ? names_[*existing] : old_name);
    const std::string to = quote_identifier(after_.columns[index].name);
    const std::string definition = dialect_.define_column(after_, index);
    if (!is_computed(old) &&
        (!place.empty() || definition != dialect_.define_column(before_, old))) {
      AlteredColumn altered{definition};
      if (existing) {
        altered = alter_column(dialect_, {before_, old}, {after_, index},
                               target_.columns[*existing].definition, declared_);
      }
      clauses_.push_back(text("CHANGE COLUMN {} {} {}{}", from, to, altered.definition, place));
      if (!altered.with_own_default.empty()) {
        own_defaults_.push_back(text("MODIFY COLUMN {} {}", to, altered.with_own_default));
      }
    } else if (from != to &&
               (old_name != after_.columns[index].name || !equal_ignoring_case(from, to))) {
      clauses_.push_back(text("RENAME COLUMN {} TO {}", from, to));
    }
  }

  // The fill is the column's default for one statement, which spares the server a pass over the
  // rows.
  void add_column(std::size_t index, std::string_view place) {
    const std::string name = quote_identifier(after_.columns[index].name);
    const Value fill = sources_[index].fill.get();
    const std::string lasting = dialect_.define_column(after_, index);
    const std::string first =
        fill.is_absent() ? lasting : dialect_.define_column(after_, index, &fill);
    clauses_.push_back(text("ADD COLUMN {} {}{}", name, first, place));
    if (first != lasting) defaults_.push_back(text("MODIFY COLUMN {} {}", name, lasting));
  }

  const Table& before_;
  const Table& after_;
  std::vector<ColumnSource> sources_;
  const ExistingTable& target_;
  const sql::TableText declared_ = sql::split_create_table(target_.definition, sql::Syntax::kMysql);
  const Dialect& dialect_;
  bool lax_;
  std::vector<std::string> names_;  // Of the target's columns, as the main statement finds them.
  bool changes_names_ = false;
  std::vector<std::string> clauses_;
  std::vector<std::string> additions_;
  std::vector<std::string> defaults_;
  std::vector<std::string> own_defaults_;
};

class Planner {
 public:
  Planner(const Dialect& dialect, const TargetCatalog& catalog, PlanFacts facts)
      : dialect_(dialect), catalog_(catalog), facts_(std::move(facts)) {}

  std::vector<Action> plan(const SchemaChange& change) {
    for (const TableChange& step : change.steps) {
      if (step.kind != TableChange::Kind::kRename) end_renames();
      take(step);
    }
    end_renames();
    return std::move(actions_);
  }

 private:
  // A table as the steps so far have left it. With no `existing`, it is as its definition says.
  struct State {
    const ExistingTable* existing = nullptr;
    bool emptied = false;
  };

  State& state_of(const TableName& name) {
    return states_.try_emplace(name, State{catalog_.loaded(name)}).first->second;
  }

  void take(const TableChange& step) {
    const Table& table = step.before ? *step.before : *step.after;
    State& state = state_of(table.name);
    switch (step.kind) {
      case TableChange::Kind::kCreate:
        need_database(table.name);
        actions_.emplace_back(Kind::kCreate,
                              in_mode(has_twin_labels(table), dialect_.create_table(table)));
        break;
      case TableChange::Kind::kDrop:
        actions_.emplace_back(Kind::kDrop, "DROP TABLE IF EXISTS " + quote_table(table.name));
        state = {};
        break;
      case TableChange::Kind::kTruncate:
        actions_.emplace_back(Kind::kEmpty, empty_statement(step));
        if (!step.only_source) state.emptied = true;
        break;
      case TableChange::Kind::kRename:
        if (table.name == step.after->name) break;
        need_database(step.after->name);
        renames_ += text("{} TO {}, ", quote_table(table.name), quote_table(step.after->name));
        state_of(step.after->name) = std::exchange(state, {});
        break;
      case TableChange::Kind::kAlter: {
        const ExistingTable target =
            state.existing == nullptr ? as_created(table, dialect_) : *state.existing;
        Alteration(step, target, state.emptied, dialect_).plan(actions_);
        state.existing = nullptr;
        break;
      }
      case TableChange::Kind::kMakeShadow:
        make_shadow(table.name, step.shadow->name);
        break;
      case TableChange::Kind::kSwapShadow:
        swap_shadow(step);
        break;
      default:
        break;
    }
  }

  void make_shadow(const TableName& table, const TableName& shadow) {
    actions_.emplace_back(Kind::kCreate,
                          text("DROP TABLE IF EXISTS {0};{2};CREATE TABLE {0} LIKE {1};{3}",
                               quote_table(shadow), quote_table(table), kLaxMode, kStrictMode));
    state_of(shadow) = {state_of(table).existing, /*emptied=*/true};
  }

  // Triggers and foreign keys go with a table when it is renamed. So one that has them is refilled
  // under another name, and then comes back. Its shadow stands in for it meanwhile.
  void swap_shadow(const TableChange& swap) {
    const TableName& name = swap.after->name;
    const auto set_aside = [&](const Table& table) {
      return shadow_definition(table, swap.shadow->name.table + '_');
    };
    const TablePtr old_aside = set_aside(*swap.before);
    const TablePtr new_aside = set_aside(*swap.after);
    drop_checks(swap.shadow->name);
    take({TableChange::Kind::kRename, swap.before, old_aside});
    take({TableChange::Kind::kRename, swap.shadow, swap.after});
    end_renames();
    if (!facts_.irreplaceable.contains(name)) {
      actions_.emplace_back(Kind::kLastUnlessReferenced,
                            "DROP TABLE IF EXISTS " + quote_table(old_aside->name), name);
    }
    for (const TableChange& step :
         emptying_steps({.before = old_aside, .after = new_aside, .columns = swap.columns})) {
      take(step);
    }
    actions_.emplace_back(Kind::kEmpty, refill_statement(*new_aside, name, swap.shadow->name));
    take({TableChange::Kind::kRename, swap.after, swap.shadow});
    take({TableChange::Kind::kRename, new_aside, swap.after});
    end_renames();
    take({TableChange::Kind::kDrop, swap.shadow});
  }

  // MySQL has named them after the shadow, and would rename them with it, perhaps to names that are
  // too long. A table that has any gets the rows by a copy, and so keeps its own.
  void drop_checks(const TableName& shadow) {
    const auto declared =
        sql::split_create_table(catalog_.loaded(shadow)->definition, sql::Syntax::kMysql);
    for (const sql::Tokens& tokens : declared.definitions) {
      if (dialect_.server().mariadb || tokens.size() < 3 || tokens[2] != "CHECK") continue;
      actions_.emplace_back(Kind::kOptional,
                            text("ALTER TABLE {} DROP CHECK {}", quote_table(shadow), tokens[1]),
                            shadow);
    }
  }

  // It empties the table first, so that it can be taken again. `from` is the name that `shadow` has
  // by then.
  std::string refill_statement(const Table& table, const TableName& from, const TableName& shadow) {
    const ExistingTable* unaltered = state_of(table.name).existing;
    const ExistingTable& filled = *catalog_.loaded(shadow);
    std::vector<std::string> names;
    std::vector<std::string> values;
    for (const Column& column : table.columns) {
      const auto place = unaltered != nullptr ? unaltered->find_column(column.name) : std::nullopt;
      if (place && unaltered->columns[*place].definition.generated) continue;
      const auto held = filled.find_column(column.name);
      const bool by_number = held && holds_twin_labels(filled.columns[*held].definition);
      names.push_back(quote_identifier(column.name));
      values.push_back(names.back() + (by_number ? "+0" : ""));
    }
    // Only a lax session takes the number of an ENUM's error value.
    return in_mode(
        names != values,
        text("TRUNCATE TABLE {0};INSERT INTO {0} ({1}) SELECT {2} FROM {3}",
             quote_table(table.name), join(names, ", "), join(values, ", "), quote_table(from)));
  }

  static std::string empty_statement(const TableChange& step) {
    const std::string name = quote_table(step.before->name);
    if (!step.only_source) return "TRUNCATE TABLE " + name;
    std::string source;
    append_string_literal(source, *step.only_source);
    return text("DELETE FROM {0} WHERE {1}={2} AND CAST({1} AS BINARY)={2}", name, kSourceColumn,
                source);
  }

  void need_database(const TableName& name) {
    if (!facts_.databases.insert(name.database).second) return;
    actions_.emplace_back(Kind::kCreate,
                          "CREATE DATABASE IF NOT EXISTS " + quote_identifier(name.database));
  }

  void end_renames() {
    if (renames_.empty()) return;
    const std::string marker = quote_table(facts_.marker);
    const std::string moved = quote_table({facts_.marker.database, facts_.marker.table + "_done"});
    actions_.emplace_back(
        Kind::kCreate,
        text("CREATE TABLE IF NOT EXISTS {} (id INT PRIMARY KEY) ENGINE=InnoDB", marker));
    actions_.emplace_back(
        Kind::kColumns, text("RENAME TABLE {}{} TO {}", std::exchange(renames_, ""), marker, moved),
        facts_.marker);
    actions_.emplace_back(Kind::kDrop, "DROP TABLE IF EXISTS " + moved);
  }

  const Dialect& dialect_;
  const TargetCatalog& catalog_;
  PlanFacts facts_;
  std::map<TableName, State> states_;
  std::string renames_;
  std::vector<Action> actions_;
};

}  // namespace

std::vector<TableName> tables_to_load(const SchemaChange& change) {
  std::vector<TableName> names;
  const auto needs_catalog = [](const TableChange& step) {
    return step.kind == TableChange::Kind::kAlter || step.shadow != nullptr;
  };
  if (std::ranges::none_of(change.steps, needs_catalog)) return names;
  for (const TableChange& step : change.steps) {
    if (step.before) names.push_back(step.before->name);
    if (step.shadow) names.push_back(step.shadow->name);
  }
  return names;
}

std::vector<Action> plan_change(const SchemaChange& change, const Dialect& dialect,
                                const TargetCatalog& catalog, PlanFacts facts) {
  return Planner(dialect, catalog, std::move(facts)).plan(change);
}

std::string witness(Action::Kind kind, const sql::TargetTable* table) {
  std::set<std::string> facts;
  if (table != nullptr && kind == Kind::kColumns) {
    for (const sql::TargetColumn& column : table->columns) facts.insert(column.definition.name);
  } else if (table != nullptr) {
    for (const Index& index : table->indexes) {
      std::string fact = text("{} {}", quote_identifier(index.name), index.is_unique());
      for (const Index::Part& part : index.parts) {
        fact += text(" {} {}", quote_identifier(part.column), part.prefix);
      }
      facts.insert(std::move(fact));
    }
  }
  std::string all;
  for (const std::string& fact : facts) Value::of_text(fact).encode(all);
  return ownership::digest(all);
}

}  // namespace tailrace::mysql::sink
