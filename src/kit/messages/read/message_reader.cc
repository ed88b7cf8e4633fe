#include "kit/messages/read/message_reader.h"

#include <algorithm>

#include "base/text.h"
#include "kit/types/mysql_types.h"
#include "model/columns.h"
#include "model/growth.h"
#include "model/portable.h"

namespace tailrace {
namespace {

using format::DescribedColumn;
using format::Field;
using format::Spelling;

// What MySQL can index of all the text columns in a key together, less room for some numbers.
constexpr std::uint64_t kKeyCharacters = 756;

// PostgreSQL moves values out of a row of more than about 2,000 bytes, the largest first. JSON
// takes at least half as much room for them.
constexpr std::size_t kLargeRowBytes = 1000;
constexpr std::uint64_t kShortestBlobBytes = 255;  // A TINYBLOB's.

// Labels are text, since only the order of messages would tell what a list of them was.
Column as_stored(Column column) {
  if (has_labels(column)) {
    column.type = Type::kText;
    column.charset = "utf8mb4";
    column.labels.clear();
  }
  return column;
}

// Where only the values tell the types, any of them can be kept as text.
Spelling undescribed_spelling(const Column& column, const MessageFormat& format) {
  const bool takes_any = column.type == Type::kText || column.type == Type::kJson;
  const bool has_raw_text = format.kind == MessageFormat::Kind::kTailrace;
  return {takes_any && !has_raw_text ? Spelling::Kind::kEmbedded : Spelling::Kind::kPlain};
}

template <typename Visit>
void for_each_field(const format::Envelope& envelope, const Visit& visit) {
  for (const format::Envelope::Row& row : envelope.rows) {
    for (const format::Fields fields : {row.after, row.before}) {
      for (std::size_t i = 0; i < fields.size(); ++i) visit(fields, i);
    }
  }
}

bool has_field(format::Fields fields, std::string_view name) {
  return std::ranges::contains(fields, name, &Field::name);
}

// The column of `table` that `fields[i]` stands for, as `Binding::find` has it.
std::optional<std::size_t> column_of(const Table& table, format::Fields fields, std::size_t i) {
  const auto place = table.find_column(fields[i].name);
  if (!place || table.columns[*place].name == fields[i].name) return place;
  return has_field(fields, table.columns[*place].name) ? std::nullopt : place;
}

// Tailrace itself has just one placeholder for bytes and one for text, which `values=checked` keeps
// apart from true values.
bool is_placeholder(const Field& field, const Column& column, bool defined) {
  if (!defined) return format::is_placeholder(field);
  return field.text ==
         (column.type == Type::kBinary ? format::kUnavailableInBase64 : format::kUnavailable);
}

// Whether every format spells its values alike.
bool needs_no_description(const Column& column) {
  return column.type == Type::kInteger || column.type == Type::kText;
}

// Fills in what an update's old row leaves out, as far as the new one tells.
void complete_before(const Table& table, bool lists_changes, const Value* after, Value* before) {
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    if (before[i].is_absent() && (lists_changes || std::ranges::contains(table.key, i))) {
      before[i] = after[i];
    }
  }
}

// Whether Debezium could have made it up, for a column that the log left out of an old row.
bool may_be_blank(const Column& column, const Value& value) {
  if (value.is_absent() || value.is_null() || value == column.default_value.get()) return true;
  if (!value.has_bytes()) return value.as_unsigned() == 0;
  const std::string_view bytes = value.bytes();
  return bytes.find_first_not_of("0.:[]{}") == std::string_view::npos ||
         bytes.starts_with("1970-01-01");
}

// By default PostgreSQL logs only the key of a deleted row. A filter must not judge by the rest.
void forget_blanks(const Table& table, Value* row) {
  const auto is_key = [&](std::size_t i) { return std::ranges::contains(table.key, i); };
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    if (!is_key(i) && !may_be_blank(table.columns[i], row[i])) return;
  }
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    if (!is_key(i)) row[i] = Value();
  }
}

void null_absent(const Table& table, Value* row) {
  for (std::size_t i = 0; row != nullptr && i < table.columns.size(); ++i) {
    if (row[i].is_absent() && table.columns[i].nullable) row[i] = Value::null();
  }
}

}  // namespace

void MessageReader::Binding::add_slots(std::vector<DescribedColumn> columns) {
  unlisted = all_columns(*table);
  for (DescribedColumn& described : columns) {
    const auto place = table->find_column(described.column.name);
    if (!place) continue;
    std::erase(unlisted, *place);
    if (described.lacks_scale) described.column.scale = table->columns[*place].scale;
    const bool widens = described.column != table->columns[*place];
    by_name[described.column.name] = slots.size();
    slots.emplace_back(std::move(described.column), described.spelling, *place, widens,
                       described.lacks_scale, described.lacks_placeholder, described.element);
  }
}

const MessageReader::Binding::Slot* MessageReader::Binding::find(format::Fields fields,
                                                                 std::size_t i) const {
  const std::string_view name = fields[i].name;
  if (i < slots.size() && slots[i].column.name == name) return &slots[i];
  if (const auto found = by_name.find(name); found != by_name.end()) return &slots[found->second];
  const auto other_case = std::ranges::find_if(slots, [&](const Slot& slot) {
    return equal_ignoring_case(slot.column.name, name) && !has_field(fields, slot.column.name);
  });
  return other_case == slots.end() ? nullptr : &*other_case;
}

Result<const format::Envelope*> MessageReader::open(const MessageFormat& format,
                                                    std::string_view key, std::string_view value) {
  splitter_.clear();
  format_ = format;
  TRY(format::open_envelope(format.kind, key, value, splitter_, envelope_));
  return &envelope_;
}

Status MessageReader::read_defined(const TablePtr& table, const Origin* origin, Batch& batch) {
  return read_rows(*TRY(bind(table, true)), origin, batch);
}

Status MessageReader::read_described(const TablePtr& table, const Origin* origin, Batch& batch) {
  return read_rows(*TRY(bind(table, false)), origin, batch);
}

Status MessageReader::watch_large_values(const TablePtr& table, bool has_new_key,
                                         bool has_unread_rows, std::set<std::string>& columns) {
  if (!envelope_.from_postgres || !format_.checked) return {};
  const Binding& binding = *TRY(bind(table, false));
  const Envelope::Row& row = envelope_.rows.front();
  const bool lacks_old_row =
      has_new_key || (row.operation == Operation::kUpdate && row.before.empty());
  std::size_t row_bytes = 0;
  for (const Field& field : row.after) row_bytes += field.raw.size();
  const bool may_hide_value = lacks_old_row && (has_unread_rows || !columns.empty());
  if (row_bytes < kLargeRowBytes && !may_hide_value) return {};
  for (std::size_t i = 0; i < row.after.size(); ++i) {
    const Field& field = row.after[i];
    const Binding::Slot* slot = binding.find(row.after, i);
    if (slot == nullptr) continue;
    const bool was_large = columns.contains(slot->column.name);
    if (field.is_null() && lacks_old_row &&
        (was_large || (has_unread_rows && slot->lacks_placeholder))) {
      return fail(ErrorKind::kFatal,
                  text("it has NULL for {}.{}, for whose type Debezium also writes NULL if an "
                       "update left a large value alone, and {}",
                       table->name.display(), field.name,
                       was_large ? "the column has held large values"
                                 : "the pipeline has not read all of the table's earlier rows"),
                  "Give the table REPLICA IDENTITY FULL at the source. To go on and store such "
                  "NULLs, add values=conventional to the source's address, and then have the "
                  "table's rows sent again.");
    }
    // With no schema, only an array of strings is known to have a placeholder.
    const bool lacks_placeholder =
        binding.description.empty()
            ? field.kind == Field::Kind::kArray && !field.raw.starts_with("[\"")
            : slot->lacks_placeholder;
    if (lacks_placeholder && row_bytes >= kLargeRowBytes && !field.is_null() &&
        field.raw.size() >= kLargeRowBytes / row.after.size() && !format::is_placeholder(field)) {
      columns.insert(slot->column.name);
    }
  }
  return {};
}

Result<std::optional<TableChange>> MessageReader::make_room(const TablePtr& table) {
  const Binding* binding = table ? find_binding(table, false) : nullptr;
  if (binding != nullptr && fits(*binding)) return std::nullopt;
  const TablePtr seen = TRY(seen_table(table));
  if (table) return grow_table(table, *seen);
  return TableChange{.kind = TableChange::Kind::kCreate, .after = seen};
}

const MessageReader::Binding* MessageReader::find_binding(const TablePtr& table,
                                                          bool defined) const {
  const auto found = bindings_.find(table->name);
  if (found == bindings_.end()) return nullptr;
  const Binding& binding = found->second;
  const bool is_current = binding.table == table && binding.defined == defined &&
                          binding.format == format_ &&
                          (defined || binding.description == envelope_.description);
  return is_current ? &binding : nullptr;
}

Result<const MessageReader::Binding*> MessageReader::bind(const TablePtr& table, bool defined) {
  if (const Binding* binding = find_binding(table, defined)) return binding;
  Binding binding{table, format_, defined, std::string(defined ? "" : envelope_.description)};
  std::vector<DescribedColumn> columns;
  if (binding.description.empty()) {
    for (const Column& column : table->columns) {
      columns.emplace_back(column, defined ? format::spelling_of(column, format_)
                                           : undescribed_spelling(column, format_));
    }
  } else {
    columns = TRY(format::read_description(format_.kind, binding.description));
  }
  binding.add_slots(std::move(columns));
  return &(bindings_[table->name] = std::move(binding));
}

// A key that has no schema is spelt as the rows were.
Result<const MessageReader::Binding*> MessageReader::bind_key(const TablePtr& table) {
  const auto rows = bindings_.find(table->name);
  if (envelope_.description.empty() && rows != bindings_.end() && rows->second.table == table) {
    return &rows->second;
  }
  if (key_binding_.table == table && key_binding_.description == envelope_.description) {
    return &key_binding_;
  }
  Binding binding{table, format_, false, std::string(envelope_.description)};
  std::vector<DescribedColumn> columns;
  if (!binding.description.empty())
    columns = TRY(format::read_key_description(binding.description));
  if (columns.empty()) {
    for (const std::size_t place : table->key) {
      const Column& column = table->columns[place];
      if (!needs_no_description(column) && format_.kind != MessageFormat::Kind::kMaxwell &&
          column.type != Type::kDecimal) {
        return fail(
            ErrorKind::kFatal,
            text("nothing tells how its key spells {}.{}", table->name.display(), column.name),
            "Have the writer send a schema with each key.");
      }
      columns.emplace_back(column, undescribed_spelling(column, format_));
    }
  }
  binding.add_slots(std::move(columns));
  return &(key_binding_ = std::move(binding));
}

Status MessageReader::read_tombstone(const TablePtr& table, bool defined, const Origin* origin,
                                     Batch& batch) {
  std::vector<Field>& members = envelope_.key_members;
  if (members.size() == 1 && members.front().name.empty() && table->key.size() == 1) {
    members.front().name = table->columns[table->key.front()].name;
  }
  return read_rows(*TRY(defined ? bind(table, true) : bind_key(table)), origin, batch);
}

bool MessageReader::fits(const Binding& binding) const {
  const Table& table = *binding.table;
  const auto names_column = [&](std::string_view name, std::size_t column) {
    return equal_ignoring_case(name, table.columns[column].name);
  };
  bool fits = envelope_.key.empty() || std::ranges::equal(envelope_.key, table.key, names_column);
  const bool is_described = !binding.description.empty();
  if (is_described && std::ranges::none_of(binding.slots, &Binding::Slot::lacks_scale)) return fits;
  for_each_field(envelope_, [&](format::Fields fields, std::size_t i) {
    const Binding::Slot* slot = binding.find(fields, i);
    if (!is_described) {
      fits = fits &&
             (slot == nullptr ? fields[i].is_null() : format::has_room(slot->column, fields[i]));
    } else if (slot != nullptr && slot->lacks_scale) {
      fits = fits && format::fraction_digits(fields[i]) <= slot->column.scale;
    }
  });
  return fits;
}

Result<TablePtr> MessageReader::seen_table(const TablePtr& known) const {
  auto table = std::make_shared<Table>();
  table->name = envelope_.table;
  const bool is_described = !envelope_.description.empty();
  table->dialect = is_described && envelope_.from_mysql ? "mysql" : "messages";
  std::vector<Column> columns;
  if (is_described) {
    for (auto& described : TRY(format::read_description(format_.kind, envelope_.description))) {
      Column& column = columns.emplace_back(as_stored(std::move(described.column)));
      // MySQL has no decimal without a bound, so a table that is in its words gets the widest.
      if (is_unbounded_decimal(column) && known && speaks_mysql(*known)) {
        column.length = 65;
        column.scale = 30;
      } else if (is_unbounded_decimal(column)) {
        table->dialect = "messages";
      }
      if (!described.lacks_scale) continue;
      for_each_field(envelope_, [&](format::Fields fields, std::size_t i) {
        if (fields[i].name != column.name) return;
        column.scale = std::max(column.scale, format::fraction_digits(fields[i]));
      });
    }
  } else {
    // A column that has only been null so far has no type yet, and waits for a value.
    for_each_field(envelope_, [&](format::Fields fields, std::size_t i) {
      const Field& field = fields[i];
      const auto place = known ? column_of(*known, fields, i) : std::nullopt;
      if (place && format::has_room(known->columns[*place], field)) {
        columns.push_back(known->columns[*place]);
      } else if (!field.is_null()) {
        columns.push_back(format::column_for(field));
      }
    });
  }
  for (Column& column : columns) {
    if (!std::ranges::contains(table->columns, column.name, &Column::name)) {
      table->columns.push_back(std::move(column));
    } else if (is_described) {
      return fail(ErrorKind::kFatal, text("it describes the column {} twice", column.name));
    } else if (column.type == Type::kInteger || column.type == Type::kDecimal) {
      Table other;
      other.name = table->name;
      other.columns = {std::move(column)};
      if (const auto step = TRY(grow_table(table, other))) {
        table = std::make_shared<Table>(*step->after);
      }
    }
  }
  if (table->columns.empty()) return fail(ErrorKind::kFatal, "its row has no value");
  TRY(choose_key(*table, known));
  return table;
}

Status MessageReader::choose_key(Table& table, const TablePtr& known) const {
  std::vector<std::string_view> names = envelope_.key;
  if (names.empty() && known) {
    for (const std::size_t column : known->key) names.push_back(known->columns[column].name);
  }
  if (names.empty()) return {};
  Index primary{"PRIMARY", Index::Kind::kPrimary};
  for (const std::string_view name : names) {
    const auto place = table.find_column(name);
    if (!place) return fail(ErrorKind::kFatal, text("its row lacks {}, of its key", name));
    Column& column = table.columns[*place];
    column.nullable = false;
    column.default_value = {};
    const bool is_string = column.type == Type::kText || column.type == Type::kBinary;
    if (is_string && column.length == 0 && table.dialect == "mysql") {
      column.length = kKeyCharacters / names.size();
    }
    primary.parts.push_back({column.name});
  }
  table.indexes.push_back(std::move(primary));
  table.choose_key();
  return {};
}

Status MessageReader::read_rows(const Binding& binding, const Origin* origin, Batch& batch) {
  const Table& table = *binding.table;
  if (batch.tables.empty() || batch.tables.back() != binding.table) {
    batch.tables.push_back(binding.table);
  }
  std::uint64_t sequence = 0;
  for (const Envelope::Row& row : envelope_.rows) {
    const bool updates = row.operation == Operation::kUpdate;
    const bool deletes = row.operation == Operation::kDelete;
    Value* before = nullptr;
    Value* after = nullptr;
    if (updates || deletes)
      before =
          TRY(read_row(binding, row.before, !binding.defined && !table.key.empty(), batch.arena));
    if (!deletes) after = TRY(read_row(binding, row.after, updates, batch.arena));
    if (updates) {
      if (table.key.empty() && row.before.empty() && !envelope_.before_lists_changes) {
        return fail(ErrorKind::kFatal, "it has neither a key nor the old row");
      }
      if (!binding.defined) correct_update(binding, before, after);
      complete_before(table, envelope_.before_lists_changes, after, before);
    }
    if (deletes && envelope_.from_postgres && !table.key.empty()) forget_blanks(table, before);
    if (!binding.defined && !updates) null_absent(table, after);
    if (!binding.defined && table.key.empty()) null_absent(table, before);
    if (!has_key(table, before != nullptr ? before : after)) {
      return fail(ErrorKind::kFatal, "its row lacks the key");
    }
    const bool may_replace = row.operation == Operation::kRead && !table.key.empty();
    // A copied row may come after changes to it, and other tools may send a change twice. But part
    // of a row cannot stand in for a row that is missing, which only Tailrace would go on to copy.
    const bool is_partial = updates && !binding.defined && !is_whole(table, after);
    batch.changes.push_back({.operation = row.operation,
                             .tolerant = !table.key.empty() && !is_partial,
                             .table = &table,
                             .before = may_replace ? after : before,
                             .after = after,
                             .origin = origin,
                             .sequence = sequence++});
  }
  return {};
}

// Says what another tool means by a column that it leaves out of an update's new row.
void MessageReader::correct_update(const Binding& binding, Value* before, Value* after) const {
  const std::vector<Column>& columns = binding.table->columns;
  if (format_.kind == MessageFormat::Kind::kMaxwell) {
    // With output_nulls=false, only the old value shows that a column has become NULL.
    for (std::size_t i = 0; i < columns.size(); ++i) {
      if (after[i].is_absent() && !before[i].is_absent()) after[i] = Value::null();
    }
  } else if (format_.kind == MessageFormat::Kind::kCanal && !binding.table->key.empty()) {
    // With binlog_row_image=NOBLOB, a large column that did not change is not even described.
    for (const std::size_t i : binding.unlisted) {
      const Type type = columns[i].type;
      const bool is_string = type == Type::kText || type == Type::kBinary;
      const bool is_short = columns[i].length > 0 && columns[i].length < kShortestBlobBytes;
      if ((is_string && !is_short) || type == Type::kJson || type == Type::kGeometry) {
        before[i] = after[i] = Value();
      }
    }
  }
}

Result<Value*> MessageReader::read_row(const Binding& binding, format::Fields fields, bool may_omit,
                                       Arena& arena) {
  const Table& table = *binding.table;
  auto* row = arena.make<Value>(table.columns.size());
  for (const std::size_t place : binding.unlisted) row[place] = Value::null();
  // Tailrace writes a placeholder only where one may stand, and anywhere else it is the true value.
  const bool has_placeholders =
      format_.kind == MessageFormat::Kind::kDebezium && (may_omit || !binding.defined);
  for (std::size_t i = 0; i < fields.size(); ++i) {
    const Field& field = fields[i];
    const Binding::Slot* slot = binding.find(fields, i);
    if (slot == nullptr) {
      if (field.is_null() && !binding.defined) continue;
      return fail(ErrorKind::kFatal, text("{} has no column {}", table.name.display(), field.name));
    }
    if (has_placeholders && is_placeholder(field, slot->column, binding.defined)) {
      if (may_omit) continue;
      return fail(
          ErrorKind::kFatal,
          text("it has Debezium's placeholder for {}.{}, and there is no old row to take "
               "the value from, as when an update changes the key",
               table.name.display(), field.name),
          "Give the table REPLICA IDENTITY FULL at the source, and have the row sent again.");
    }
    std::optional<Value> value =
        slot->element
            ? cells_.read_array(slot->element->column, slot->element->spelling, field, arena)
            : cells_.read(slot->column, slot->spelling, field, arena);
    if (value && slot->widens) value = cells_.widen(*value, table.columns[slot->place], arena);
    if (!value) {
      // The value is not shown, as a mask may be due to hide it.
      return fail(ErrorKind::kFatal, text("its value for {}.{} is not of that column's type",
                                          table.name.display(), field.name));
    }
    row[slot->place] = *value;
  }
  return row;
}

}  // namespace tailrace
