#include "kit/apply/layout.h"

#include <algorithm>

#include "base/text.h"
#include "kit/apply/messages.h"
#include "kit/types/mysql_types.h"
#include "model/columns.h"

namespace tailrace::sql {
namespace {

// PostgreSQL's log does not tell when NOT NULL comes or goes, so its columns are described as
// nullable whatever they are.
bool tells_of_null(const Table& table) {
  return table.dialect != "postgres";
}

// A table and its target, side by side.
class Comparison {
 public:
  Comparison(const Table& table, const TargetTable& target, const Dialect& dialect)
      : table_(table), target_(target), dialect_(dialect) {}

  // Whether rows that are valid in the source can never collide in this index of the target.
  [[nodiscard]] bool is_implied(const Index& index) const {
    const auto covers_key_column = [&](std::size_t column) {
      return covers(index, {.column = table_.columns[column].name});
    };
    const auto covers_index = [&](const Index& own) {
      return own.is_unique() &&
             std::ranges::all_of(own.parts, [&](const auto& part) { return covers(index, part); });
    };
    return (!table_.key.empty() && std::ranges::all_of(table_.key, covers_key_column)) ||
           std::ranges::any_of(table_.indexes, covers_index);
  }

  [[nodiscard]] bool is_key(const Index& index) const {
    const auto in_key = [&](const Index::Part& part) {
      const auto column = table_.find_column(part.column);
      return column && std::ranges::contains(table_.key, *column);
    };
    return index.is_unique() && index.parts.size() == table_.key.size() &&
           std::ranges::all_of(index.parts, in_key) && is_implied(index);
  }

  // With `silent_only`, leaves out what the target itself would report when it came to it.
  [[nodiscard]] std::vector<Finding> misfits(bool silent_only) const {
    std::vector<Finding> found;
    for (std::size_t i = 0; i < table_.columns.size(); ++i) {
      if (auto misfit = column_misfit(i, silent_only)) found.push_back(std::move(*misfit));
    }
    if (!table_.key.empty() &&
        std::ranges::none_of(target_.indexes, [&](const Index& index) { return is_key(index); })) {
      found.push_back(problem(text("has no primary or unique key on ({}) that tells the same rows "
                                   "apart as the source's",
                                   join(key_names(table_), ", ")),
                              dialect_.how_to_add_key(table_)));
    }
    for (const TargetColumn& column : target_.columns) {
      const std::string& name = column.definition.name;
      if (silent_only || !column.required || table_.find_column(name)) continue;
      found.push_back(problem(text("needs a value in column {}, which the source lacks", name),
                              "Give that column a default, or let it be NULL."));
    }
    return found;
  }

 private:
  [[nodiscard]] Finding problem(std::string_view fault, std::string remedy) const {
    return {.message = text("target table {} {}", table_.name.display(), fault),
            .remedy = std::move(remedy)};
  }

  [[nodiscard]] bool covers(const Index& index, const Index::Part& wanted) const {
    const auto source = table_.find_column(wanted.column);
    const auto target = target_.find_column(wanted.column);
    if (!source || !target) return false;
    const auto is_as_fine = [&](const Index::Part& part) {
      return equal_ignoring_case(part.column, wanted.column) &&
             (part.prefix == 0 || (wanted.prefix != 0 && part.prefix >= wanted.prefix));
    };
    return std::ranges::any_of(index.parts, is_as_fine) &&
           dialect_.keeps_apart(table_.columns[*source], target_.columns[*target].definition);
  }

  [[nodiscard]] std::optional<Finding> column_misfit(std::size_t index, bool silent_only) const {
    const Column& source = table_.columns[index];
    const auto place = target_.find_column(source.name);
    if (!place) {
      return problem(text("has no column {}", source.name), dialect_.how_to_add(table_, index));
    }
    const Column& target = target_.columns[*place].definition;
    if (target.generated && source.generated) return std::nullopt;
    const Dialect::Fit fit = dialect_.fit(source, target);
    std::string fault;
    if (target.generated) {
      fault = "computes column {0}, whose values the source stores";
    } else if (fit == Dialect::Fit::kLossy || (fit == Dialect::Fit::kChecked && !silent_only)) {
      fault = "has column {0} as {1}, which cannot hold every value of the source's {2}";
    } else if (source.nullable && !target.nullable && !silent_only && tells_of_null(table_)) {
      fault = "does not allow NULL in column {0}, and the source does";
    } else {
      return std::nullopt;
    }
    const std::string target_type = type_of(target);
    const std::string source_type = type_of(source);
    return problem(
        format_arguments(fault, fmt::make_format_args(source.name, target_type, source_type)),
        dialect_.how_to_retype(table_, index));
  }

  static std::string type_of(const Column& column) {
    return column.charset.empty() ? column.native_type
                                  : text("{} in {}", column.native_type, column.charset);
  }

  const Table& table_;
  const TargetTable& target_;
  const Dialect& dialect_;
};

void mark_unique(const Index& index, Layout& layout) {
  for (const Index::Part& part : index.parts) {
    if (part.column.empty()) {  // An expression may read any column.
      for (Layout::Place& place : layout.places) place.unique = true;
    } else if (const auto column = layout.table->find_column(part.column)) {
      layout.places[*column].unique = true;
    }
  }
}

void note_if_narrow(std::size_t column, const Dialect& dialect, Layout& layout) {
  const Table& table = *layout.table;
  const Column& source = table.columns[column];
  Layout::Place& place = layout.places[column];
  const Column& target = place.definition;
  const bool may_widen =
      (source.nullable && !target.nullable) || dialect.fit(source, target) != Dialect::Fit::kAll;
  if (may_widen) place.remedy = dialect.how_to_retype(table, column);
  if (may_widen || (place.only_finite && !speaks_mysql(table))) {
    layout.narrow_columns.push_back(column);
  }
}

void note_index(const Index& index, Layout& layout) {
  if (index.kind == Index::Kind::kFullText || index.kind == Index::Kind::kSpatial) return;
  std::vector<std::size_t>& columns = layout.indexes.emplace_back();
  for (const Index::Part& part : index.parts) {
    const auto column = layout.table->find_column(part.column);
    if (!column || !layout.writes(*column)) break;
    columns.push_back(*column);
  }
}

void note_implied_index(const Index& index, bool is_key, Layout& layout) {
  Layout::ImpliedIndex& implied = layout.implied_indexes.emplace_back();
  implied.is_key = is_key;
  for (const Index::Part& part : index.parts) {
    const auto column = layout.table->find_column(part.column);
    if (!column) continue;  // The source's columns are unique without it.
    implied.columns.push_back(*column);
    implied.prefixes.push_back(part.prefix);
  }
}

}  // namespace

bool Layout::ImpliedIndex::constrains(const Value* row) const {
  return std::ranges::none_of(
      columns, [row](std::size_t i) { return row[i].is_absent() || row[i].is_null(); });
}

std::vector<Value> Layout::known_row(const Value* before, const Value* after) const {
  std::vector<Value> known(after, after + places.size());
  for (std::size_t i = 0; i < known.size(); ++i) {
    if (known[i].is_absent()) known[i] = before[i];
  }
  return known;
}

std::optional<std::size_t> TargetTable::find_column(std::string_view name) const {
  std::optional<std::size_t> found;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (columns[i].definition.name == name) return i;
    if (!found && equal_ignoring_case(columns[i].definition.name, name)) found = i;
  }
  return found;
}

std::vector<std::size_t> Layout::inserted_columns(const Value* row) const {
  std::vector<std::size_t> columns;
  for (std::size_t i = 0; i < places.size(); ++i) {
    if ((!row[i].is_absent() || places[i].required) && writes(i)) columns.push_back(i);
  }
  return columns;
}

std::vector<Finding> find_misfits(const Table& table, const TargetTable& target,
                                  const Dialect& dialect) {
  return Comparison(table, target, dialect).misfits(/*silent_only=*/false);
}

Status refuse(const std::vector<Finding>& problems) {
  if (problems.empty()) return {};
  std::string advice = problems.front().remedy;
  if (problems.size() > 1) {
    advice += text("\n`tailrace check` lists all {} problems.", problems.size());
  }
  return fail(ErrorKind::kConfig, problems.front().message, std::move(advice));
}

Result<LayoutPtr> make_layout(const TablePtr& table, const TargetTable* target,
                              const Dialect& dialect) {
  if (target == nullptr) return missing_table(table->name);
  const Comparison comparison(*table, *target, dialect);
  if (const auto misfits = comparison.misfits(/*silent_only=*/true); !misfits.empty()) {
    return fail(ErrorKind::kRejected, misfits.front().message, misfits.front().remedy);
  }
  auto layout = std::make_shared<Layout>();
  layout->table = table;
  for (const Column& column : table->columns) {
    layout->places.push_back({target->columns[*target->find_column(column.name)]});
  }
  for (std::size_t i = 0; i < table->columns.size(); ++i) {
    if (layout->writes(i)) note_if_narrow(i, dialect, *layout);
  }
  for (const TargetColumn& column : target->columns) {
    const std::string& name = column.definition.name;
    const auto is_its_place = [&](const auto& place) { return place.definition.name == name; };
    if (table->key.empty() && std::ranges::none_of(layout->places, is_its_place)) {
      layout->extra_columns.push_back(column);
    }
  }
  layout->has_extra_columns = target->columns.size() > table->columns.size();
  layout->may_ignore_conflicts = target->may_ignore_conflicts;
  for (const Index& index : target->indexes) {
    if (table->key.empty()) note_index(index, *layout);
    if (!index.is_unique()) continue;
    mark_unique(index, *layout);
    if (!comparison.is_key(index)) layout->has_second_unique = true;
    if (comparison.is_implied(index)) {
      note_implied_index(index, comparison.is_key(index), *layout);
    } else {
      layout->has_own_unique = true;
    }
  }
  return layout;
}

}  // namespace tailrace::sql
