#pragma once

#include <gmock/gmock.h>

#include <array>

#include "base/text.h"
#include "engine/shape/shaper.h"
#include "kit/types/declarations.h"

// What the shaper's tests share: short ways to write tables and steps, and to read what comes out.
namespace tailrace::shaping {

using Step = TableChange::Kind;
using Row = std::vector<Value>;
using Lines = std::vector<std::string>;

inline Column integer(std::string name, std::uint64_t bytes = 4, bool is_unsigned = false) {
  return {.name = std::move(name),
          .type = Type::kInteger,
          .native_type = bytes == 8 ? "long" : "int",
          .length = bytes,
          .is_unsigned = is_unsigned,
          .nullable = false};
}

inline Column collated_text(std::string name, std::uint64_t length = 20) {
  Column column{.name = std::move(name),
                .native_type = text("text({})", length),
                .length = length,
                .nullable = false,
                .charset = "unicode",
                .collation = "caseless"};
  interpret_declaration(column);
  return column;
}

inline Column decimal(std::string name, std::uint64_t digits, std::uint32_t scale) {
  return {.name = std::move(name),
          .type = Type::kDecimal,
          .native_type = text("decimal({},{})", digits, scale),
          .length = digits,
          .scale = scale};
}

// Its key is the column `id`, if it has one.
inline TablePtr table(std::string_view name, std::vector<Column> columns,
                      std::vector<Index> indexes = {}) {
  auto result = std::make_shared<Table>();
  result->name = {std::string(split(name, '.')[0]), std::string(split(name, '.')[1])};
  result->columns = std::move(columns);
  result->indexes = std::move(indexes);
  if (result->find_column("id")) {
    result->indexes.insert(result->indexes.begin(), {"PRIMARY", Index::Kind::kPrimary, {{"id"}}});
  }
  result->choose_key();
  return result;
}

inline TableChange create(TablePtr after, bool reload = false) {
  return {.kind = Step::kCreate, .after = std::move(after), .reload = reload};
}

inline TableChange rename(const TablePtr& before, const std::string& name) {
  auto after = std::make_shared<Table>(*before);
  after->name.table = name;
  return {Step::kRename, before, after};
}

// Columns continue by name, or from `renamed`, which is given as {new, old}. Others get `fill`.
inline TableChange alter(const TablePtr& before, std::vector<Column> columns,
                         const Value& fill = Value::null(),
                         const std::map<std::string, std::string>& renamed = {}) {
  TableChange step{Step::kAlter, before, table(before->name.display(), std::move(columns))};
  for (const Column& column : step.after->columns) {
    const auto old =
        before->find_column(renamed.contains(column.name) ? renamed.at(column.name) : column.name);
    step.columns.push_back({old, old ? OwnedValue() : OwnedValue(fill)});
  }
  return step;
}

// Such as "id int, note text(20)?", where ? marks a nullable column.
inline std::string columns_of(const Table& definition) {
  Lines parts;
  for (const Column& column : definition.columns) {
    const std::string type = column.type == Type::kText
                                 ? text("{}text({})", column.fixed ? "fixed " : "", column.length)
                                 : column.native_type;
    parts.push_back(text("{} {}{}", column.name, type, column.nullable ? "?" : ""));
  }
  return join(parts, ", ");
}

inline std::string describe_row(const Table& definition, const Value* row) {
  if (row == nullptr) return "";
  Lines cells;
  for (std::size_t i = 0; i < definition.columns.size(); ++i) {
    cells.push_back(row[i].is_absent() ? "-" : row[i].describe());
  }
  return text(" ({})", join(cells, ","));
}

// A shaper with its checkpoint. It is restarted after every plan, so each test also shows that
// nothing is remembered outside the checkpoint.
class Bench {
 public:
  explicit Bench(ShapeOptions shape_options, SinkTraits sink_traits = {})
      : options(std::move(shape_options)), traits(std::move(sink_traits)) {
    EXPECT_EQ(restart(), "");
  }

  // Gives the error, if any.
  std::string restart() {
    auto created = Shaper::create(options, traits);
    if (!created) return created.error().describe();
    shaper = std::move(*created);
    std::vector<TablePtr> tables;
    tables.reserve(sources.size());
    for (const auto& [name, source] : sources) tables.push_back(source);
    const Status restored = shaper->restore(tables, checkpoint);
    return restored ? "" : restored.error().describe();
  }

  // Gives the target's steps and the reloads, or the error.
  std::string plan(const std::vector<TableChange>& steps, bool joining = false) {
    auto planned = shaper->plan({steps, "THE STATEMENT"}, joining);
    if (!planned) {
      EXPECT_EQ(restart(), "");
      return planned.error().describe();
    }
    last = std::move(*planned);
    apply_edits(last.target.state, checkpoint);
    for (const TableChange& step : steps) {
      if (step.before && step.kind != Step::kTruncate) sources.erase(step.before->name);
      if (step.after) sources[step.after->name] = step.after;
    }
    EXPECT_EQ(restart(), "");
    return summary();
  }

  std::string start(const std::vector<TablePtr>& tables) {
    std::vector<TableChange> steps;
    steps.reserve(tables.size());
    for (const TablePtr& source : tables) steps.push_back(create(source));
    return plan(steps, true);
  }

  void deselect(const TablePtr& source) {
    sources.erase(source->name);
    EXPECT_EQ(restart(), "");
    apply_edits(shaper->forget(source->name), checkpoint);
  }

  // Gives the shaped changes, in which ~ marks a tolerant one, or "read again".
  std::string shape(Operation operation, const TablePtr& source, const Row& before,
                    const Row& after, bool tolerant = false) {
    constexpr std::array kNames = {"insert", "update",       "delete",
                                   "read",   "delete where", "update where"};
    std::vector<Change> out;
    const Result<bool> shaped = shaper->shape({.operation = operation,
                                               .tolerant = tolerant,
                                               .table = source.get(),
                                               .before = before.empty() ? nullptr : before.data(),
                                               .after = after.empty() ? nullptr : after.data()},
                                              arena, out);
    if (!shaped || !*shaped) return shaped ? "read again" : shaped.error().message;
    Lines lines;
    for (const Change& change : out) {
      lines.push_back(text(
          "{}{}{}{}", change.tolerant ? "~" : "", kNames[std::to_underlying(change.operation)],
          describe_row(*change.table, change.before), describe_row(*change.table, change.after)));
    }
    return join(lines, "; ");
  }

  std::string insert(const TablePtr& source, const Row& row) {
    return shape(Operation::kInsert, source, {}, row);
  }

  [[nodiscard]] std::string target_columns(const TablePtr& source) const {
    return columns_of(*shaper->target_of(*source));
  }

  ShapeOptions options;
  SinkTraits traits;
  std::unique_ptr<Shaper> shaper;
  Checkpoint checkpoint;
  std::map<TableName, TablePtr> sources;
  ShapePlan last;
  Arena arena;

 private:
  [[nodiscard]] std::string summary() const {
    constexpr std::array kNames = {"create", "drop", "truncate", "rename", "alter"};
    Lines lines;
    for (const TableChange& step : last.target.steps) {
      lines.push_back(text("{} {}{}", kNames[std::to_underlying(step.kind)],
                           (step.after ? step.after : step.before)->name.display(),
                           step.only_source ? " of " + *step.only_source : ""));
    }
    for (const TableName& name : last.reload) lines.push_back("reload " + name.display());
    return join(lines, "; ");
  }
};

inline Value n(std::int64_t number) {
  return Value::of_signed(number);
}

inline Value s(std::string_view utf8) {
  return Value::of_text(utf8);
}

}  // namespace tailrace::shaping
