#include "connectors/sqlite/rows.h"

#include <algorithm>
#include <array>
#include <unordered_set>

#include "base/large_bytes.h"
#include "base/text.h"
#include "connectors/sqlite/types.h"
#include "kit/apply/keyless.h"
#include "kit/apply/messages.h"
#include "kit/apply/unfit_values.h"
#include "model/columns.h"
#include "model/culprit.h"

namespace tailrace::sqlite {
namespace {

using sql::Row;
using sql::Step;

// A statement's text and its parameters, built side by side.
struct Draft {
  std::string text;
  std::vector<Value> parameters;

  void start(std::string_view words, const Table& table) {
    text = words;
    parameters.clear();
    append_name(text, table.name.table);
  }

  void add(const Table& table, std::size_t column, std::string_view words, const Value* row) {
    append_name(text, table.columns[column].name);
    text += words;
    parameters.push_back(cell_of_value(table, column, row[column]));
  }

  // As in a foreign key, NULL equals nothing.
  void add_predicate(const Table& table, const Value* row) {
    text += " WHERE 1";
    for (std::size_t i = 0; row != nullptr && i < table.columns.size(); ++i) {
      if (row[i].is_absent()) continue;
      text += " AND ";
      add(table, i, " = ? COLLATE BINARY", row);
    }
  }

  // A column may hold integers as text. The text of a date is in order only in ordinary years, so
  // each other date stands for a text that comes before or after all of those.
  void add_limit(const Table& table, const sql::Limit& limit) {
    const std::string name = quote_name(table.columns[limit.column].name);
    text +=
        has_date(table.columns[limit.column])
            ? tailrace::text(
                  " AND CASE WHEN {0} GLOB '*C' OR {0} GLOB '-*' THEN '' WHEN {0} GLOB "
                  "'[0-9][0-9][0-9][0-9]-*' THEN {0} WHEN {0} NOT NULL THEN 'A' END COLLATE BINARY",
                  name)
            : tailrace::text(" AND CAST({} AS INTEGER)", name);
    text += tailrace::text(" {} ?", limit.comparison);
    parameters.push_back(limit.value);
  }
};

// SQLite's errors for a constraint, the type of a STRICT table or a row id, and its limit of size.
bool blames_value(std::string_view message) {
  return std::ranges::any_of(std::to_array({"NOT NULL", "CHECK", "cannot store",
                                            "datatype mismatch", "string or blob too"}),
                             [message](const char* start) { return message.starts_with(start); });
}

// Runs one step, a statement for each row. Rows of the same shape share a prepared statement.
class StepRunner {
 public:
  StepRunner(Database& database, const Step& step, Draft& draft)
      : database_(database),
        step_(step),
        layout_(*step.layout),
        table_(*layout_.table),
        draft_(draft) {}

  Status run() {
    if (step_.kind == Step::Kind::kInsert || step_.kind == Step::Kind::kReplace) return insert();
    if (sql::wants_one_pass(step_, [](std::size_t) { return true; })) return change_in_one_pass();
    for (const Row& row : step_.rows) TRY(change(row, std::nullopt));
    return {};
  }

 private:
  Status change(const Row& row, std::optional<std::int64_t> row_id) {
    const bool by_predicate =
        step_.kind == Step::Kind::kDeleteWhere || step_.kind == Step::Kind::kUpdateWhere;
    const std::string_view verb = row.after == nullptr ? "delete" : "update";
    if (step_.kind == Step::Kind::kPatch && step_.tolerant && !may_displace_blindly() &&
        !table_.key.empty()) {
      TRY(clear_the_way(row));
    }
    if (row.after == nullptr) {
      draft_.start("DELETE FROM ", table_);
    } else if (!start_update(row)) {
      return {};
    }
    if (by_predicate) {
      draft_.add_predicate(table_, row.before);
      for (const sql::Limit& limit : sql::limits_of(step_)) draft_.add_limit(table_, limit);
    } else if (row_id) {
      draft_.text += text(" WHERE {} = ?", TRY(row_id_name()));
      draft_.parameters.push_back(Value::of_signed(*row_id));
    } else {
      TRY(add_match(row.before));
    }
    const Result<std::uint64_t> matched = run_draft();
    if (!matched) return refused(matched.error(), verb, by_predicate ? nullptr : row.before);
    if (*matched == 0 && !by_predicate && !step_.tolerant) {
      return sql::missing_row(verb, table_, sql::describe_row(table_, row.before));
    }
    return {};
  }

  // Whether an update may itself displace whichever rows are in its way. Where it gives only a part
  // of a unique value, the pipeline has had no way to save the own values of such a row.
  [[nodiscard]] bool may_displace_blindly() const {
    return !layout_.has_own_unique && (!layout_.has_extra_columns || table_.key.empty());
  }

  // Learns the ids of many rows of a table with no key.
  Status change_in_one_pass() {
    sql::WantedRows wanted(layout_, step_.rows);
    std::string select = text("SELECT t.{}", TRY(row_id_name()));
    std::vector<CellReader> readers;
    for (const std::size_t column : wanted.columns()) {
      select += ",t." + quote_name(table_.columns[column].name);
      readers.emplace_back(layout_, column);
    }
    Statement* scan =
        TRY(database_.prepare(text("{} FROM {} t", select, quote_name(table_.name.table))));
    std::vector<std::pair<Row, std::int64_t>> found;
    std::vector<Value> held(table_.columns.size());
    while (TRY(scan->next())) {
      for (std::size_t i = 0; i < readers.size(); ++i) {
        held[wanted.columns()[i]] = readers[i].value_of(scan->cell(static_cast<int>(i + 1)));
      }
      const auto* twins = wanted.meet(held.data());
      if (twins == nullptr || twins->held > twins->rows.size()) continue;
      found.emplace_back(twins->rows[twins->held - 1], scan->cell(0).as_signed());
    }
    for (const auto& [row, row_id] : found) TRY(change(row, row_id));
    // These are missing, or do not read back as they were written, as -0 does not.
    for (const auto& twins : wanted.all()) {
      for (std::size_t i = twins.held; i < twins.rows.size(); ++i) {
        TRY(change(twins.rows[i], std::nullopt));
      }
    }
    return {};
  }

  Result<std::uint64_t> run_draft() {
    Statement* statement = TRY(database_.prepare(draft_.text));
    for (const Value& parameter : draft_.parameters) statement->bind(parameter);
    return statement->run();
  }

  std::unexpected<Error> refused(const Error& error, std::string_view verb, const Value* row) {
    if (error.kind != ErrorKind::kRejected) return std::unexpected(error);
    const std::string shown = row == nullptr ? "" : sql::describe_row(table_, row);
    if (blames_value(error.message)) {
      return sql::unfit_value(layout_, step_.doubted, shown, error.message);
    }
    return sql::refused_row(verb, table_, shown, error.message,
                            error.message.starts_with("UNIQUE"));
  }

  Status insert() {
    const Value* first = step_.rows.front().after;
    const std::vector<std::size_t> columns = layout_.inserted_columns(first);
    draft_insert(columns, first);
    const std::string insertion = draft_.text;
    Result<Statement*> statement = database_.prepare(insertion);
    if (!statement) return refused(statement.error(), "insert", nullptr);
    for (const Row& row : step_.rows) {
      if (step_.in_place && layout_.has_second_unique) {
        for (const sql::Layout::ImpliedIndex& index : layout_.implied_indexes) {
          if (index.is_key || !index.constrains(row.after)) continue;
          TRY(remove_holder(index, row.after, row.after));
        }
        statement = TRY(database_.prepare(insertion));
      }
      for (const std::size_t column : columns) {
        // The stand-in lasts only until the pipeline has read the row again.
        const Value& value = row.after[column];
        (*statement)
            ->bind(value.is_absent() ? Value::of_signed(0) : cell_of_value(table_, column, value));
      }
      if (const auto done = (*statement)->run(); !done) {
        return refused(done.error(), "insert", row.after);
      }
    }
    return {};
  }

  // Deletes the stale rows that hold the unique values which an update gives its row.
  Status clear_the_way(const Row& row) {
    const std::vector<Value> known = layout_.known_row(row.before, row.after);
    for (const sql::Layout::ImpliedIndex& index : layout_.implied_indexes) {
      if (!sql::may_collide(index, row, known.data())) continue;
      TRY(remove_holder(index, known.data(), row.before));
    }
    return {};
  }

  // Deletes the row that has `values` in the index, unless it has the key of `spared`.
  Status remove_holder(const sql::Layout::ImpliedIndex& index, const Value* values,
                       const Value* spared) {
    draft_.start("DELETE FROM ", table_);
    draft_.text += " WHERE NOT (1";
    add_equalities(table_.key, spared);
    draft_.text += ')';
    add_equalities(index.columns, values);
    const Result<std::uint64_t> removed = run_draft();
    return removed ? Status() : refused(removed.error(), "replace", spared);
  }

  void add_equalities(std::span<const std::size_t> columns, const Value* row) {
    for (const std::size_t column : columns) {
      draft_.text += " AND ";
      draft_.add(table_, column, " = ? COLLATE BINARY", row);
    }
  }

  // A statement's conflict clause overrides those in triggers, so it has one only if it must: to
  // displace rows, or to override one of the table's, which could drop a row in silence.
  [[nodiscard]] std::string_view pick(bool displaces, std::string_view replacing,
                                      std::string_view aborting, std::string_view plain) const {
    if (displaces) return replacing;
    return layout_.may_ignore_conflicts ? aborting : plain;
  }

  void draft_insert(std::span<const std::size_t> columns, const Value* first) {
    const bool replaces =
        step_.kind == Step::Kind::kReplace && (!table_.key.empty() || layout_.has_second_unique);
    // An update in place keeps the user's own columns, and unlike REPLACE shows triggers the old
    // row.
    const bool upserts =
        replaces && (step_.in_place || (is_whole(table_, first) && !layout_.has_second_unique));
    draft_.start(pick(replaces && !upserts, "INSERT OR REPLACE INTO ", "INSERT OR ABORT INTO ",
                      "INSERT INTO "),
                 table_);
    std::string names;
    std::string marks;
    std::vector<std::string> assignments;
    for (const std::size_t column : columns) {
      if (!names.empty()) names += ',';
      append_name(names, table_.columns[column].name);
      marks += text("{}?{}", marks.empty() ? "" : ",", ++parameter_count_);
      if (!upserts || first[column].is_absent()) continue;
      assignments.push_back(
          text("{}=?{}", quote_name(table_.columns[column].name), parameter_count_));
    }
    draft_.text += columns.empty() ? " DEFAULT VALUES" : text("({}) VALUES ({})", names, marks);
    if (!upserts) return;
    draft_.text += text(" ON CONFLICT{} DO UPDATE SET {}",
                        layout_.has_second_unique ? text("({})", list_key(table_)) : "",
                        join(assignments, ","));
  }

  // False if there is nothing to set.
  bool start_update(const Row& row) {
    const auto moves = [&](std::size_t i) {
      return !row.after[i].is_absent() && row.after[i] != row.before[i];
    };
    const bool displaces = step_.tolerant && may_displace_blindly() &&
                           (layout_.has_second_unique || std::ranges::any_of(table_.key, moves));
    draft_.start(pick(displaces, "UPDATE OR REPLACE ", "UPDATE OR ABORT ", "UPDATE "), table_);
    for (std::size_t i = 0; i < table_.columns.size(); ++i) {
      if (!sql::must_write(step_, row, i)) continue;
      draft_.text += draft_.parameters.empty() ? " SET " : ",";
      draft_.add(table_, i, " = ?", row.after);
    }
    if (draft_.parameters.empty()) return false;
    // SQLite writes the whole row anew, and would first load a copy of any value that is not set.
    for (std::size_t i = 0; i < table_.columns.size(); ++i) {
      const Value& value = row.after[i];
      const bool is_large = value.has_bytes() && value.bytes().size() >= kLargeBytes;
      if (!is_large || !layout_.writes(i) || sql::must_write(step_, row, i)) continue;
      draft_.text += ',';
      draft_.add(table_, i, " = ?", row.after);
    }
    return true;
  }

  Status add_match(const Value* row) {
    if (table_.key.empty()) return add_match_of_one(row);
    draft_.text += " WHERE 1";
    add_equalities(table_.key, row);
    return {};
  }

  Result<std::string_view> row_id_name() {
    for (const std::string_view name : {"_rowid_", "rowid", "oid"}) {
      if (!table_.find_column(name)) return name;
    }
    return blame_target(
        table_.name, fail(ErrorKind::kRejected,
                          text("{} has no key, and its columns hide every name of SQLite's row id",
                               table_.name.display()),
                          "Rename its column rowid with --rename-column."));
  }

  Status add_match_of_one(const Value* row) {
    draft_.text += text(" WHERE {0} = (SELECT {0} FROM {1} WHERE 1", TRY(row_id_name()),
                        quote_name(table_.name.table));
    for (std::size_t i = 0; i < table_.columns.size(); ++i) {
      if (row[i].is_absent() || !layout_.writes(i)) continue;
      draft_.text += " AND ";
      draft_.add(table_, i, " IS ? COLLATE BINARY", row);
    }
    draft_.text += " LIMIT 1)";
    return {};
  }

  Database& database_;
  const Step& step_;
  const sql::Layout& layout_;
  const Table& table_;
  Draft& draft_;
  std::size_t parameter_count_ = 0;
};

// The predicate's parameters come first.
Draft draft_query(const Table& table, const sql::Query& query, const Value* predicate) {
  std::string select = "SELECT ";
  // Unless the table qualifies it, SQLite takes the name of a column that is gone for a text.
  for (const std::size_t column : query.columns) {
    select += text("t.{},", quote_name(table.columns[column].name));
  }
  Draft draft;
  draft.start(select + "0 FROM ", table);
  draft.text += " t";
  draft.add_predicate(table, predicate);
  const auto add_bound = [&](std::string_view comparison, std::span<const Value> key) {
    if (key.empty()) return;
    const std::vector<std::string> marks(key.size(), "?");
    draft.text += text(" AND ({}) {} ({})", list_key(table), comparison, join(marks, ","));
    for (std::size_t i = 0; i < key.size(); ++i) {
      draft.parameters.push_back(cell_of_value(table, table.key[i], key[i]));
    }
  };
  add_bound(">", query.after);
  add_bound("<=", query.last);
  if (query.limit) {
    draft.text += text(" ORDER BY {} LIMIT ?", list_key(table));
    draft.parameters.push_back(Value::of_signed(static_cast<std::int64_t>(*query.limit)));
  }
  return draft;
}

}  // namespace

Status apply_plan(Database& database, const sql::Plan& plan) {
  Draft draft;
  for (const Step& step : plan.steps) TRY(StepRunner(database, step, draft).run());
  return {};
}

Status read_rows(Database& database, const sql::Layout& layout, const sql::Query& query,
                 sql::FoundRows& rows) {
  const Table& table = *layout.table;
  const Value* const every_row = nullptr;
  const auto predicates = query.predicates.empty() ? std::span(&every_row, 1) : query.predicates;
  const Draft draft = draft_query(table, query, predicates.front());
  std::vector<std::size_t> tested;
  if (predicates.front() != nullptr) tested = present_columns(table, predicates.front());
  std::vector<CellReader> readers;
  readers.reserve(query.columns.size());
  for (const std::size_t column : query.columns) readers.emplace_back(layout, column);

  Statement* statement = TRY(database.prepare(draft.text));
  std::unordered_set<std::string> seen;  // Only equal predicates can match the same row.
  for (const Value* predicate : predicates) {
    if (!seen.insert(encode_columns(predicate, tested)).second) continue;
    for (const std::size_t i : tested) statement->bind(cell_of_value(table, i, predicate[i]));
    for (const Value& other : std::span(draft.parameters).subspan(tested.size())) {
      statement->bind(other);
    }
    while (TRY(statement->next())) {
      Value* row = rows.add();
      bool borrows = false;
      for (std::size_t i = 0; i < readers.size(); ++i) {
        const Value value = readers[i].value_of(statement->cell(static_cast<int>(i)));
        // A visitor sees a large value where SQLite holds it.
        const bool is_lent =
            value.has_bytes() && value.bytes().size() >= kLargeBytes / 4 && rows.has_visitor();
        row[query.columns[i]] = is_lent ? value : value.copied_to(rows.arena());
        borrows |= is_lent;
      }
      if (borrows) rows.visit_now();
    }
  }
  return {};
}

}  // namespace tailrace::sqlite
