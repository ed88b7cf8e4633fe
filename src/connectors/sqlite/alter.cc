#include "connectors/sqlite/alter.h"

#include <algorithm>
#include <map>

#include "base/log.h"
#include "base/text.h"
#include "connectors/sqlite/rebuilt_table.h"
#include "connectors/sqlite/target_catalog.h"
#include "connectors/sqlite/types.h"
#include "kit/apply/own_columns.h"

namespace tailrace::sqlite {
namespace {

// Indexes share one namespace, and this marks those that are ours to drop.
constexpr std::string_view kIndexPrefix = "_tailrace_index_";
constexpr std::string_view kScratchTable = "_tailrace_rebuilt";

std::string name_and_definition(const Column& column) {
  return std::string(trim(quote_name(column.name) + " " + define_column(column)));
}

std::string create_statement(const Table& table) {
  std::vector<std::string> parts;
  parts.reserve(table.columns.size());
  for (const Column& column : table.columns) parts.push_back(name_and_definition(column));
  if (!table.key.empty()) parts.push_back(text("PRIMARY KEY ({})", list_key(table)));
  return text("CREATE TABLE {} ({})", quote_name(table.name.table), join(parts, ", "));
}

std::string list_parts(const Index& index) {
  std::vector<std::string> names;
  for (const Index::Part& part : index.parts) {
    if (part.column.empty()) return "";
    names.push_back(quote_name(part.column));
  }
  return join(names, ", ");
}

// The column lists that deserve an index, each with its name in the source.
std::map<std::string, std::string> wanted_indexes(const Table& table) {
  std::map<std::string, std::string> wanted;
  for (const Index& index : table.indexes) {
    if (index.kind == Index::Kind::kFullText || index.kind == Index::Kind::kSpatial) continue;
    wanted.emplace(list_parts(index), index.name);
  }
  wanted.erase("");
  wanted.erase(list_key(table));
  return wanted;
}

// None is unique: the source has checked that, under its own collations.
Status match_indexes(Database& database, const Table& table, std::span<const Index> existing) {
  std::map<std::string, std::string> wanted = wanted_indexes(table);
  for (const Index& index : existing) {
    if (wanted.erase(list_parts(index)) == 0 && index.name.starts_with(kIndexPrefix)) {
      TRY(database.run("DROP INDEX " + quote_name(index.name)));
    }
  }
  for (const auto& [columns, source_name] : wanted) {
    std::string name = text("{}{}_{}", kIndexPrefix, table.name.table, source_name);
    while (!TRY(database.query("SELECT 1 FROM pragma_index_info(?)", {Value::of_text(name)}))
                .empty()) {
      name += '_';
    }
    TRY(database.run(text("CREATE INDEX {} ON {} ({})", quote_name(name),
                          quote_name(table.name.table), columns)));
  }
  return {};
}

// Runs the statement with a pragma that is otherwise off.
Status run_with(std::string_view pragma, Database& database, const std::string& statement) {
  TRY(database.run(text("PRAGMA {} = ON", pragma)));
  TRY(database.run(statement));
  TRY(database.run(text("PRAGMA {} = OFF", pragma)));
  return {};
}

// Views and the bodies of triggers keep the name, so that after a swap they have the new table.
Status give_name(Database& database, std::string_view from, std::string_view to) {
  return run_with("legacy_alter_table", database,
                  text("ALTER TABLE {} RENAME TO {}", quote_name(from), quote_name(to)));
}

// Brings one table from `before` to `after`. Columns are renamed in place, so that the user's
// triggers, views and indexes follow them. What ALTER TABLE cannot do is done by copying the table.
class Alteration {
 public:
  Alteration(Database& database, const TableChange& step)
      : database_(database),
        step_(step),
        before_(*step.before),
        after_(*step.after),
        name_(quote_name(after_.name.table)) {}

  Status run() {
    TRY(rename_columns(TRY(read())));
    if (only_appends()) {
      for (std::size_t i = before_.columns.size(); i < after_.columns.size(); ++i) {
        TRY(database_.run(
            text("ALTER TABLE {} ADD COLUMN {}", name_, name_and_definition(after_.columns[i]))));
      }
    } else {
      TRY(rebuild(TRY(read())));
    }
    return match_indexes(database_, after_, TRY(read()).indexes);
  }

 private:
  Result<sql::TargetTable> read() {
    auto table = TRY(read_table(database_, after_.name.table));
    if (!table) return fail(ErrorKind::kRejected, "the table is gone");
    return std::move(*table);
  }

  Status rename_column(std::string_view from, std::string_view to) {
    // Or a view of any table that is gone would forbid it.
    return run_with(
        "writable_schema", database_,
        text("ALTER TABLE {} RENAME COLUMN {} TO {}", name_, quote_name(from), quote_name(to)));
  }

  // Gives each column that continues its new name, and notes those that go.
  Status rename_columns(const sql::TargetTable& target) {
    std::vector<std::pair<std::string, std::string>> pending;
    for (const sql::TargetColumn& column : target.columns) {
      const std::string& name = column.definition.name;
      const std::string spare = text("_tailrace_column_{}", &column - target.columns.data());
      const auto old = before_.find_column(name);
      const auto heir = std::ranges::find(step_.columns, old, &ColumnSource::before);
      if (old && heir != step_.columns.end()) {
        const std::string& new_name = after_.columns[heir - step_.columns.begin()].name;
        if (new_name == before_.columns[*old].name) continue;
        TRY(rename_column(name, spare));
        pending.emplace_back(spare, new_name);
      } else if (after_.find_column(name)) {
        TRY(rename_column(name, spare));
        dropped_.push_back(spare);
      } else if (old) {
        dropped_.push_back(name);
      }
    }
    for (const auto& [from, to] : pending) TRY(rename_column(from, to));
    return {};
  }

  [[nodiscard]] bool only_appends() const {
    if (!dropped_.empty() || before_.key != after_.key) return false;
    for (std::size_t i = 0; i < after_.columns.size(); ++i) {
      const Column& column = after_.columns[i];
      const bool simple = i < before_.columns.size()
                              ? step_.columns[i].before == i &&
                                    define_column(column) == define_column(before_.columns[i])
                              : !step_.columns[i].before && default_fills(column, i);
      if (!simple) return false;
    }
    return after_.columns.size() >= before_.columns.size();
  }

  // Whether ADD COLUMN would give the rows exactly their value.
  [[nodiscard]] bool default_fills(const Column& column, std::size_t index) const {
    const Value fill = step_.columns[index].fill.get();
    const Value value = column.default_value.get();
    if (value.is_absent() || value.is_null()) return column.nullable && fill.is_null();
    if (column.type == Type::kFloat || column.type == Type::kDouble) return false;
    return fill == value && !(value.has_bytes() && value.bytes().contains('\0'));
  }

  Status rebuild(const sql::TargetTable& target) {
    const auto objects = TRY(database_.query(
        "SELECT type, name, sql FROM sqlite_schema WHERE tbl_name = ? COLLATE NOCASE AND sql IS NOT"
        " NULL ORDER BY type <> 'table'",
        {Value::of_text(after_.name.table)}));
    if (objects.empty()) return fail(ErrorKind::kRejected, "it is not an ordinary table");
    TRY(copy_to_scratch(target, objects.front()[2]));
    TRY(database_.run("DROP TABLE " + name_));
    TRY(give_name(database_, kScratchTable, after_.name.table));
    for (const Database::TextRow& object : std::span(objects).subspan(1)) {
      if (object[1].starts_with(kIndexPrefix)) continue;
      const auto made = database_.run(object[2]);
      if (made && object[0] == "trigger") TRY(within("its trigger " + object[1], write_nothing()));
      if (made) continue;
      if (made.error().kind != ErrorKind::kRejected) return std::unexpected(made.error());
      log_warning(text("{} {} of target table {} no longer fits it and is dropped: {}", object[0],
                       object[1], after_.name.display(), made.error().message));
    }
    return {};
  }

  // SQLite looks at the names in a trigger only when a statement could fire it.
  Status write_nothing() {
    std::vector<std::string> names;
    names.reserve(after_.columns.size());
    for (const Column& column : after_.columns) names.push_back(quote_name(column.name));
    const std::string list = join(names, ", ");
    TRY(database_.run(text("INSERT INTO {0} ({1}) SELECT {1} FROM {0} WHERE 0", name_, list)));
    TRY(database_.run(text("UPDATE {0} SET ({1}) = ({1}) WHERE 0", name_, list)));
    TRY(database_.run(text("DELETE FROM {} WHERE 0", name_)));
    return {};
  }

  Status copy_to_scratch(const sql::TargetTable& target, std::string_view statement) {
    std::vector<std::string> names;
    std::vector<std::string> values;
    std::vector<Value> fills;
    for (std::size_t i = 0; i < after_.columns.size(); ++i) {
      names.push_back(quote_name(after_.columns[i].name));
      if (!step_.columns[i].before) {
        values.emplace_back("?");
        fills.push_back(step_.columns[i].fill.get());
        continue;
      }
      const auto old = target.find_column(after_.columns[i].name);
      if (!old) return fail(ErrorKind::kRejected, "it has no column " + names.back());
      values.push_back(
          convert_cell(names.back(), target.columns[*old].definition, after_.columns[i]));
    }
    for (const sql::TargetColumn& column : target.columns) {
      const std::string& name = column.definition.name;
      if (after_.find_column(name) || std::ranges::contains(dropped_, name)) continue;
      if (column.definition.generated) continue;
      names.push_back(quote_name(name));
      values.push_back(names.back());
    }
    TRY(database_.run(text("CREATE TABLE {} {}", kScratchTable,
                           define_rebuilt_table(step_, target, statement, dropped_))));
    Statement* copy =
        TRY(database_.prepare(text("INSERT INTO {} ({}) SELECT {} FROM {}", kScratchTable,
                                   join(names, ", "), join(values, ", "), name_)));
    for (const Value& fill : fills) copy->bind(fill);
    TRY(copy->run());
    return {};
  }

  Database& database_;
  const TableChange& step_;
  const Table& before_;
  const Table& after_;
  const std::string name_;
  std::vector<std::string> dropped_;
};

Status create_table(Database& database, const Table& table) {
  if (TRY(read_table(database, table.name.table))) return {};
  TRY(database.run(create_statement(table)));
  return match_indexes(database, table, {});
}

Status rename_table(Database& database, std::string from, const std::string& to) {
  if (from == to) return {};
  if (equal_ignoring_case(from, to)) {  // SQLite would find the name taken.
    TRY(give_name(database, from, kScratchTable));
    from = kScratchTable;
  }
  return give_name(database, from, to);
}

Status empty_table(Database& database, const TableChange& step) {
  const std::string statement = "DELETE FROM " + quote_name(step.before->name.table);
  if (step.only_source) {
    TRY(database.run(text("{} WHERE {} = ?", statement, kSourceColumn),
                     {Value::of_text(*step.only_source)}));
  } else {
    TRY(database.run(statement));
  }
  return {};
}

// Whether the table has such a column, with more in it than NULL and a constant default.
Result<bool> holds_values(Database& database, const std::string& table, const std::string& column) {
  const auto defaults = TRY(database.query(
      "SELECT coalesce(dflt_value, 'NULL') FROM pragma_table_xinfo(?) WHERE name = ? COLLATE "
      "NOCASE AND hidden = 0",
      {Value::of_text(table), Value::of_text(column)}));
  if (defaults.empty()) return false;
  const auto holds_other_than = [&](std::string_view value) {
    return database.query(
        text("SELECT 1 FROM {0} WHERE {1} IS NOT NULL AND {1} COLLATE BINARY IS NOT ({2}) LIMIT 1",
             quote_name(table), quote_name(column), value));
  };
  auto other = holds_other_than(defaults[0][0]);
  // A default may be a bare word, which is no expression.
  if (!other && other.error().kind == ErrorKind::kRejected) other = holds_other_than("NULL");
  return !TRY(std::move(other)).empty();
}

}  // namespace

Status protect_own_columns(Database& database, const SchemaChange& change) {
  for (const sql::GainedColumn& gained : sql::gained_columns(change)) {
    if (TRY(holds_values(database, gained.table.table, gained.name)))
      return sql::own_column_in_the_way(gained);
  }
  return {};
}

Result<std::optional<std::string>> find_own_values(Database& database, const Table& table) {
  const auto existing = TRY(read_table(database, table.name.table));
  if (!existing) return std::nullopt;
  for (const Column& own : sql::own_columns(table, *existing)) {
    if (TRY(holds_values(database, table.name.table, own.name))) return own.name;
  }
  return std::nullopt;
}

bool is_our_index(std::string_view name) {
  return name.starts_with(kIndexPrefix);
}

Status add_indexes(Database& database, const Table& table) {
  return match_indexes(database, table, {});
}

Status alter_table(Database& database, const TableChange& step) {
  switch (step.kind) {
    case TableChange::Kind::kCreate:
      return create_table(database, *step.after);
    case TableChange::Kind::kDrop:
      TRY(database.run("DROP TABLE IF EXISTS " + quote_name(step.before->name.table)));
      return {};
    case TableChange::Kind::kTruncate:
      return empty_table(database, step);
    case TableChange::Kind::kRename:
      return rename_table(database, step.before->name.table, step.after->name.table);
    case TableChange::Kind::kAlter:
      return Alteration(database, step).run();
    default:
      return {};
  }
}

}  // namespace tailrace::sqlite
