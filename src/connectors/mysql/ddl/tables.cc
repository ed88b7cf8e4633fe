#include "connectors/mysql/ddl/tables.h"

#include <algorithm>

#include "base/text.h"
#include "connectors/mysql/ddl/catalog.h"
#include "connectors/mysql/ddl/columns.h"
#include "connectors/mysql/ddl/constants.h"

namespace tailrace::mysql::ddl {
namespace {

// Moving a table from one of these to another keeps its rows.
constexpr std::string_view kDurableEngines = "innodb myisam aria rocksdb";

bool appends_labels(const Column& before, const Column& after) {
  return after.labels.size() >= before.labels.size() &&
         std::equal(before.labels.begin(), before.labels.end(), after.labels.begin());
}

// Whether InnoDB can change the one column into the other and leave the rows as they are.
bool is_stored_alike(const Column& before, const Column& after) {
  if (before.collation != after.collation || before.auto_increment != after.auto_increment) {
    return false;
  }
  if (before.native_type.starts_with("var") && after.native_type.starts_with("var")) {
    const Charset* charset = find_charset(before.charset);
    const std::uint64_t longest_short = 255 / (charset != nullptr ? charset->max_bytes : 1);
    return (before.length > longest_short) == (after.length > longest_short);
  }
  const std::size_t labels_per_byte = before.type == Type::kSet ? 8 : 255;
  const auto bytes = [&](const Column& column) {
    return (column.labels.size() + labels_per_byte - 1) / labels_per_byte;
  };
  return before.native_type == after.native_type && bytes(before) == bytes(after) &&
         appends_labels(before, after);
}

// A column of the new table.
struct Slot {
  Column column;
  std::optional<std::size_t> before;
  const ColumnSpec* spec = nullptr;  // If the statement gives its definition.
  std::optional<Literal> default_value;
  bool sets_default = false;
};

// Applies a statement in the server's order: drops and changes name the old columns, whatever their
// place in the statement, and then additions and moves are made from left to right.
class TableEditor {
 public:
  TableEditor(const Table& before, const TableSpec& spec, const Session& session)
      : before_(before), spec_(spec), session_(session), after_(std::make_shared<Table>()) {}

  Result<std::shared_ptr<Table>> build(std::string_view database_collation);
  // After `build`.
  TableChange describe_change();

 private:
  Status set_engine(bool creating);
  Status set_options(std::string_view database_collation);
  Status carry_columns();
  Status place_columns();
  Status edit_columns();
  void set_defaults();
  void set_inputs();
  Result<Slot> make_slot(const ColumnSpec& spec, std::optional<std::size_t> before);
  std::vector<Slot>::iterator find_slot(std::string_view name);
  [[nodiscard]] OwnedValue fill_of(const Slot& slot, const Column& column) const;
  [[nodiscard]] bool may_copy_rows() const;
  [[nodiscard]] bool copy_keeps_values() const;
  [[nodiscard]] bool keeps_rows(const std::vector<ColumnSource>& sources) const;

  const Table& before_;
  const TableSpec& spec_;
  const Session& session_;
  std::shared_ptr<Table> after_;
  std::optional<Collation> converted_;
  std::vector<Slot> slots_;
};

Status TableEditor::set_engine(bool creating) {
  std::string engine = spec_.engine;
  if (engine.empty() && !creating) return {};
  if (engine.empty()) {
    // A session may have a default of its own, which the log does not name.
    const bool innodb =
        spec_.starts_transaction ||
        session_.context.atomic.value_or(session_.dialect.default_engine == "innodb");
    if (!innodb) return cannot_follow("its engine is not known");
    engine = "innodb";
  }
  if (engine == "heap") engine = "memory";
  if (engine == "innobase") engine = "innodb";
  // The server may put another engine in the place of one that it lacks.
  const bool known = is_one_of(engine, "innodb myisam memory csv") ||
                     (engine == "aria" && session_.dialect.mariadb) ||
                     (is_one_of(engine, "archive blackhole rocksdb") &&
                      session_.has(Mode::kNoEngineSubstitution)) ||
                     engine == attribute(before_, kEngineAttribute);
  if (!known && !session_.from_catalog) return cannot_follow(text("its engine is {}", engine));
  after_->attributes[kEngineAttribute] = engine;
  return {};
}

Status TableEditor::set_options(std::string_view database_collation) {
  const bool creating = before_.columns.empty();
  after_->name = before_.name;
  after_->dialect = session_.dialect.mariadb ? "mariadb" : "mysql";
  after_->attributes = before_.attributes;

  TRY(set_engine(creating));
  if (!spec_.convert_to.empty()) {
    converted_ = TRY(resolve_collation(spec_.convert_to, database_collation, session_));
    if (converted_->name == "binary" || !spec_.charset.empty()) {
      return cannot_follow("it converts the table in an unusual way");
    }
    after_->attributes[kCollationAttribute] = converted_->name;
  } else if (creating || !spec_.charset.empty()) {
    const bool from_database = creating || spec_.charset.charset == "default";
    const std::string_view inherited =
        from_database ? database_collation : attribute(before_, kCollationAttribute);
    after_->attributes[kCollationAttribute] =
        TRY(resolve_collation(spec_.charset, inherited, session_)).name;
  }
  return {};
}

Result<Slot> TableEditor::make_slot(const ColumnSpec& spec, std::optional<std::size_t> before) {
  ColumnSpec effective = spec;
  if (converted_ && spec.charset.charset != "binary" && spec.charset.collation != "binary") {
    effective.charset = {};
    effective.binary_collation = false;
  }
  const std::string_view collation = attribute(*after_, kCollationAttribute);
  return Slot{TRY(build_column(effective, collation, session_)), before, &spec, spec.default_value,
              true};
}

std::vector<Slot>::iterator TableEditor::find_slot(std::string_view name) {
  return std::ranges::find_if(slots_,
                              [&](const Slot& s) { return same_name(s.column.name, name); });
}

Status TableEditor::carry_columns() {
  std::vector<bool> dropped(before_.columns.size());
  for (const Drop& drop : spec_.drops) {
    if (drop.kind != Drop::Kind::kColumn) continue;
    const auto column = find_column(before_, drop.name);
    if (column) dropped[*column] = true;
    if (!column && !drop.if_needed) return cannot_follow(text("it has no column {}", drop.name));
  }
  for (std::size_t i = 0; i < before_.columns.size(); ++i) {
    if (dropped[i]) continue;
    const auto change = std::ranges::find_if(spec_.columns, [&](const ColumnSpec& spec) {
      return same_name(spec.replaces, before_.columns[i].name);
    });
    if (change != spec_.columns.end()) {
      slots_.push_back(TRY(make_slot(*change, i)));
    } else {
      slots_.push_back({before_.columns[i], i});
      if (converted_) TRY(convert_column(slots_.back().column, *converted_));
    }
  }
  return {};
}

Status TableEditor::edit_columns() {
  for (const ColumnEdit& edit : spec_.edits) {
    const auto column = find_column(before_, edit.column);
    if (!column && edit.if_needed) continue;
    const auto slot = std::ranges::find(slots_, column, &Slot::before);
    if (!column || slot == slots_.end() || slot->spec != nullptr) {
      return cannot_follow(text("it changes column {} twice, or has none", edit.column));
    }
    if (edit.kind == ColumnEdit::Kind::kRename) {
      slot->column.name = edit.new_name;
    } else if (edit.kind == ColumnEdit::Kind::kShow || edit.kind == ColumnEdit::Kind::kHide) {
      slot->column.invisible = edit.kind == ColumnEdit::Kind::kHide;
    } else {
      slot->sets_default = true;
      if (edit.kind == ColumnEdit::Kind::kSetDefault) slot->default_value = edit.default_value;
    }
  }
  return {};
}

Status TableEditor::place_columns() {
  for (const ColumnSpec& spec : spec_.columns) {
    Slot slot;
    if (spec.replaces.empty()) {
      const bool exists = spec.if_needed &&
                          (find_column(before_, spec.name) || find_slot(spec.name) != slots_.end());
      if (exists) continue;
      slot = TRY(make_slot(spec, std::nullopt));
    } else {
      const auto changed = std::ranges::find(slots_, &spec, &Slot::spec);
      if (changed == slots_.end()) {
        if (spec.if_needed && !find_column(before_, spec.replaces)) continue;
        return cannot_follow(text("it has no column {}", spec.replaces));
      }
      if (!spec.first && spec.after.empty()) continue;
      slot = std::move(*changed);
      slots_.erase(changed);
    }
    auto place = spec.first ? slots_.begin() : slots_.end();
    if (!spec.after.empty()) {
      place = find_slot(spec.after);
      if (place == slots_.end()) return cannot_follow(text("it has no column {}", spec.after));
      ++place;
    }
    slots_.insert(place, std::move(slot));
  }
  return {};
}

// The columns are in `after_` by now, and a primary key has made its own NOT NULL.
void TableEditor::set_defaults() {
  bool first_timestamp = true;
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    Slot& slot = slots_[i];
    Column& column = after_->columns[i];
    if (column.type == Type::kTimestamp) {
      const bool implied = !session_.context.explicit_defaults_for_timestamp && !column.nullable &&
                           !column.generated && !slot.default_value;
      const bool has_none =
          slot.sets_default || (column.default_value == OwnedValue() &&
                                !column.attributes.contains(kUnknownDefaultAttribute));
      if (implied && has_none && first_timestamp &&
          (slot.spec == nullptr || !slot.spec->on_update)) {
        slot.default_value = Literal{Literal::Kind::kNow};
        slot.sets_default = true;
      } else if (implied && slot.spec != nullptr) {
        slot.default_value = Literal{Literal::Kind::kNumber, "0"};
      }
      first_timestamp = false;
    }
    if (slot.sets_default) {
      set_default(column, slot.default_value ? &*slot.default_value : nullptr, session_);
    } else if (!column.nullable && column.default_value.get().is_null()) {
      column.default_value = {};
    }
  }
}

// MariaDB lets a column that an expression names be renamed, even by the statement that has the
// expression, and then rewrites that.
void TableEditor::set_inputs() {
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    Column& column = after_->columns[i];
    const ColumnSpec* spec = slots_[i].spec;
    if (!column.generated || (spec == nullptr && !column.generated_from)) continue;
    const std::vector<std::string>& names = spec != nullptr ? spec->inputs : *column.generated_from;
    const auto is_named = [&](std::string_view input) {
      return std::ranges::any_of(names, [&](const auto& name) { return same_name(name, input); });
    };
    std::vector<std::string> inputs;
    for (const Slot& slot : slots_) {
      const bool by_old_name = slot.before && is_named(before_.columns[*slot.before].name) &&
                               (spec == nullptr || session_.dialect.mariadb);
      const bool by_new_name = (spec != nullptr || !slot.before) && is_named(slot.column.name);
      if (&slot != &slots_[i] && (by_old_name || by_new_name)) inputs.push_back(slot.column.name);
    }
    std::ranges::sort(inputs);
    column.generated_from = std::move(inputs);
  }
}

Result<std::shared_ptr<Table>> TableEditor::build(std::string_view database_collation) {
  constexpr std::size_t kMostColumns = 4096;
  if (spec_.columns.size() > kMostColumns) return cannot_follow("it has too many columns");
  TRY(set_options(database_collation));
  TRY(carry_columns());
  TRY(edit_columns());
  TRY(place_columns());
  std::vector<ColumnSource> sources;
  for (const Slot& slot : slots_) {
    if (find_column(*after_, slot.column.name)) {
      return cannot_follow(text("it would have two columns {}", slot.column.name));
    }
    after_->columns.push_back(slot.column);
    sources.push_back({slot.before});
  }
  if (slots_.empty()) return cannot_follow("it would have no columns");
  TRY(build_keys(before_, spec_, sources, session_, *after_));
  set_defaults();
  set_inputs();
  return after_;
}

OwnedValue TableEditor::fill_of(const Slot& slot, const Column& column) const {
  if (column.generated || column.auto_increment) return {};
  if (column.attributes.contains(kUnknownDefaultAttribute)) {
    // What later inserts take may be unknown, and still not what this statement stores.
    return slot.default_value ? stored_value(*slot.default_value, column, session_) : OwnedValue();
  }
  return column.default_value != OwnedValue() ? column.default_value : implicit_value(column);
}

// Whether the server may write each row anew, and not change the table in place.
bool TableEditor::may_copy_rows() const {
  const bool innodb = attribute(before_, kEngineAttribute) == "innodb" &&
                      attribute(*after_, kEngineAttribute) == "innodb";
  if (spec_.copies_rows || converted_ || !spec_.foreign_keys.empty()) return true;
  if (!innodb || std::ranges::contains(before_.indexes, Index::Kind::kFullText, &Index::kind)) {
    return spec_.rebuilds || spec_.names_method || !spec_.columns.empty() ||
           !spec_.indexes.empty() || !spec_.drops.empty();
  }
  return std::ranges::any_of(slots_, [&](const Slot& slot) {
    return slot.before && !is_stored_alike(before_.columns[*slot.before], slot.column);
  });
}

// A copy tests each date against the session's mode, and computes stored columns in its zone.
bool TableEditor::copy_keeps_values() const {
  const auto has = [&](Type type) {
    return std::ranges::contains(before_.columns, type, &Column::type);
  };
  const bool tests_dates = session_.has(Mode::kNoZeroInDate) || session_.has(Mode::kNoZeroDate) ||
                           (!session_.dialect.mariadb && !session_.has(Mode::kAllowInvalidDates));
  const bool zeroes_dates = tests_dates && !session_.has(Mode::kStrictTransTables) &&
                            !session_.has(Mode::kStrictAllTables);
  if (zeroes_dates && (has(Type::kDate) || has(Type::kDateTime))) return false;
  return !has(Type::kTimestamp) || std::ranges::none_of(after_->columns, [](const Column& column) {
    const auto kind = column.attributes.find(kGeneratedAttribute);
    return kind != column.attributes.end() && kind->second == "stored";
  });
}

bool TableEditor::keeps_rows(const std::vector<ColumnSource>& sources) const {
  const std::string_view old_engine = attribute(before_, kEngineAttribute);
  const std::string_view engine = attribute(*after_, kEngineAttribute);
  const bool durable = is_one_of(old_engine, kDurableEngines) && is_one_of(engine, kDurableEngines);
  if (spec_.changes_rows || (engine != old_engine && !durable)) return false;
  if (may_copy_rows() && !copy_keeps_values()) return false;

  const bool computes = std::ranges::any_of(after_->columns, &Column::generated);
  const bool strict = session_.is_strict(engine) && session_.is_strict(old_engine);
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    const Column& column = after_->columns[i];
    if (!sources[i].before) {
      if (sources[i].fill == OwnedValue()) return false;
      continue;
    }
    const Column& old = before_.columns[*sources[i].before];
    if (!keeps_values(old, column, strict, session_)) return false;
    // A restated expression may differ, and any expression may depend on how its inputs are stored.
    if (column.generated && slots_[i].spec != nullptr) return false;
    const bool formatted = column.native_type.contains("zerofill") ||
                           old.native_type.contains("zerofill") || column.type == Type::kBit ||
                           column.type == Type::kFloat || column.type == Type::kDouble;
    if (computes && (old.collation != column.collation || !appends_labels(old, column) ||
                     (formatted && old.native_type != column.native_type))) {
      return false;
    }
  }
  return std::ranges::equal(before_.key, after_->key, [&](std::size_t old, std::size_t now) {
    return sources[now].before == old;
  });
}

TableChange TableEditor::describe_change() {
  TableChange change{.kind = TableChange::Kind::kAlter, .after = after_};
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    const Slot& slot = slots_[i];
    change.columns.push_back(
        {slot.before, slot.before ? OwnedValue() : fill_of(slot, after_->columns[i])});
  }
  change.reload = !keeps_rows(change.columns);
  return change;
}

}  // namespace

Result<std::shared_ptr<Table>> create_table(const TableName& name, const TableSpec& spec,
                                            std::string_view database_collation,
                                            const Session& session) {
  Table nothing;
  nothing.name = name;
  return TableEditor(nothing, spec, session).build(database_collation);
}

Result<TableChange> alter_table(const TablePtr& before, const TableSpec& spec,
                                std::string_view database_collation, const Session& session) {
  TableEditor editor(*before, spec, session);
  TRY(editor.build(database_collation));
  TableChange change = editor.describe_change();
  change.before = before;
  return change;
}

std::optional<std::size_t> find_column(const Table& table, std::string_view name) {
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    if (same_name(table.columns[i].name, name)) return i;
  }
  return std::nullopt;
}

bool keeps_own_rows(std::string_view engine) {
  return !is_one_of(engine, "mrg_myisam federated connect spider sphinx oqgraph");
}

bool is_merge_engine(std::string_view engine) {
  return is_one_of(engine, "merge mrg_myisam");
}

}  // namespace tailrace::mysql::ddl
