// Many rows travel as one array for each column, which the server joins to the table. It reads
// those far faster than a list of VALUES.

#include "connectors/postgres/sink/row_writer.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "base/text.h"
#include "connectors/postgres/client/sql_text.h"
#include "connectors/postgres/sink/dialect.h"
#include "connectors/postgres/sink/long_keys.h"
#include "connectors/postgres/sink/target.h"
#include "connectors/postgres/sink/target_catalog.h"
#include "kit/apply/keyless.h"
#include "kit/apply/messages.h"
#include "model/columns.h"

namespace tailrace::postgres::sink {
namespace {

using sql::Row;
using sql::Step;
using Rows = std::span<const Row>;
using Image = const Value* Row::*;

// COPY costs a round trip of its own.
constexpr std::size_t kFewestCopied = 16;
// Each statement for many rows of a table with no key is a pass over it, so they are few and large.
constexpr std::size_t kBytesPerPass = 8 * kPacketBytes;
constexpr std::size_t kPredicatesPerStatement = 500;
// A statement for a run of keys costs about as much as listing this many.
constexpr std::size_t kRowsPerRun = 512;

struct Run {
  std::int64_t first;
  std::int64_t last;
};

// The column's values as runs of consecutive integers, as a copy's keys mostly are. Empty if they
// are not, or if the runs are too short to pay.
std::vector<Run> find_runs(Rows rows, std::size_t column) {
  std::vector<Run> runs;
  for (const Row& row : rows) {
    if (row.after[column].kind() != Value::Kind::kSigned) return {};
    const std::int64_t number = row.after[column].as_signed();
    if (!runs.empty() && runs.back().last < number && runs.back().last + 1 == number) {
      runs.back().last = number;
    } else if (runs.size() < rows.size() / kRowsPerRun) {
      runs.push_back({number, number});
    } else {
      return {};
    }
  }
  return runs;
}

class StepWriter {
 public:
  StepWriter(const Step& step, const ExistingTable& existing, ZeroDates zero_dates, Script& script)
      : step_(step),
        layout_(*step.layout),
        table_(*layout_.table),
        existing_(existing),
        target_(layout_, zero_dates),
        script_(script),
        in_one_pass_(sql::wants_one_pass(step, [&](std::size_t i) { return is_searchable(i); })) {}

  Status write() {
    for (Rows rest = step_.rows; !rest.empty();) {
      const Rows rows = without_large_rows(rest.first(share_count(rest)));
      rest = rest.subspan(rows.size());
      target_.send_large_values_through(script_);
      TRY(write_rows(rows));
    }
    return {};
  }

 private:
  Status write_rows(Rows rows) {
    if (in_one_pass_) return change_equal_rows(rows);
    switch (step_.kind) {
      case Step::Kind::kInsert:
        return insert(rows, "");
      case Step::Kind::kReplace:
        return replace(rows);
      case Step::Kind::kDelete:
        return remove(rows);
      case Step::Kind::kUpdate:
        return rows.size() == 1 ? update_one(rows.front()) : update_many(rows);
      case Step::Kind::kPatch:
        if (step_.tolerant && !table_.key.empty()) TRY(clear_the_way(rows.front()));
        return update_one(rows.front());
      default:
        return change_where(rows);
    }
  }

  // Only a statement for one row can take a large value in pieces, so such a row goes by itself.
  [[nodiscard]] Rows without_large_rows(Rows rows) const {
    if (in_one_pass_) return rows;
    const auto large = std::ranges::find_if(rows, [this](const Row& row) {
      return row.after != nullptr &&
             std::ranges::any_of(std::span(row.after, layout_.places.size()), is_large);
    });
    return rows.first(std::max<std::size_t>(large - rows.begin(), 1));
  }

  // How many of the first rows go into one statement.
  [[nodiscard]] std::size_t share_count(Rows rows) const {
    const bool searches = step_.kind == Step::Kind::kDelete || step_.kind == Step::Kind::kUpdate;
    if (step_.kind == Step::Kind::kPatch || (searches && table_.key.empty() && !in_one_pass_)) {
      return 1;
    }
    if (step_.kind >= Step::Kind::kDeleteWhere)
      return std::min(rows.size(), kPredicatesPerStatement);
    std::size_t count = 0;
    const std::size_t budget = in_one_pass_ ? kBytesPerPass : kPacketBytes;
    for (std::size_t bytes = 0; count < rows.size() && bytes < budget; ++count) {
      const Row& row = rows[count];
      bytes += size_of(row.after) + (in_one_pass_ || !row.after ? size_of(row.before) : 0);
    }
    return step_.kind == Step::Kind::kReplace ? count_compatible(rows.first(count)) : count;
  }

  [[nodiscard]] std::size_t size_of(const Value* row) const {
    std::size_t bytes = 0;
    for (const Value& value : std::span(row, row == nullptr ? 0 : layout_.places.size())) {
      bytes += 8 + (value.has_bytes() ? value.bytes().size() : 0);
    }
    return bytes;
  }

  // The columns of each unique index of the target that `row` has values for.
  [[nodiscard]] std::vector<Columns> unique_sets(const Value* row) const {
    std::vector<Columns> sets;
    for (const Index& index : existing_.indexes) {
      Columns columns;
      for (const Index::Part& part : index.parts) {
        const auto column = table_.find_column(part.column);
        if (column && !row[*column].is_absent()) columns.push_back(*column);
      }
      if (index.is_unique() && columns.size() == index.parts.size()) sets.push_back(columns);
    }
    return sets;
  }

  // How many of the first rows do not displace one another.
  [[nodiscard]] std::size_t count_compatible(Rows rows) const {
    if (!layout_.has_second_unique && !table_.key.empty() && !may_repeat_keys(rows))
      return rows.size();
    for (const Columns& columns : unique_sets(rows.front().after)) {
      std::unordered_set<std::string> seen;
      const auto repeats = [&](const Row& row) {
        const auto is_null = [&](std::size_t column) { return row.after[column].is_null(); };
        return std::ranges::none_of(columns, is_null) &&
               !seen.insert(encode_columns(row.after, columns)).second;
      };
      rows = rows.first(std::ranges::find_if(rows, repeats) - rows.begin());
    }
    return rows.size();
  }

  // False if the key starts with a number that ascends, as it does in most copies.
  [[nodiscard]] bool may_repeat_keys(Rows rows) const {
    const std::size_t key = table_.key.front();
    const auto is_out_of_order = [key](const Row& left, const Row& right) {
      return left.after[key].as_signed() >= right.after[key].as_signed();
    };
    return rows.front().after[key].kind() != Value::Kind::kSigned ||
           std::ranges::adjacent_find(rows, is_out_of_order) != rows.end();
  }

  Status add(std::string_view statement, std::string_view verb, Rows rows,
             Expectation expectation) {
    expectation.layout = step_.layout;
    expectation.verb = verb;
    expectation.doubted = step_.doubted;
    for (const Row& row : rows) {
      sql::append_identity(expectation.identities, table_, row.before ? row.before : row.after);
    }
    return script_.add(statement, std::move(expectation));
  }

  // For a statement that must find each of its rows.
  Status add_strict(std::string statement, std::string_view verb, Rows rows) {
    Expectation expectation{.slow = table_.key.empty()};
    if (!step_.tolerant) expectation.rows = rows.size();
    if (!step_.tolerant && rows.size() > 1) statement += " RETURNING v.n";
    return add(statement, verb, rows, std::move(expectation));
  }

  // For a FROM list: the table `v`, with the text of column N as `cN`, and `n` counting from 1. The
  // new text of each of `updated` is `newN`.
  Result<std::string> unnest(Rows rows, Image image, const Columns& columns,
                             const Columns& updated = {}) {
    std::string sql = "unnest(";
    std::string names;
    for (const std::size_t column : columns) {
      TRY(append_array(sql, rows, image, column));
      names += text("c{},", column);
    }
    for (const std::size_t column : updated) {
      TRY(append_array(sql, rows, &Row::after, column));
      names += text("new{},", column);
    }
    sql.back() = ')';
    return sql + text(" WITH ORDINALITY v({}n)", names);
  }

  // A comma follows it.
  Status append_array(std::string& sql, Rows rows, Image image, std::size_t column) {
    sql += "'{";
    for (const Row& row : rows) {
      if ((row.*image)[column].is_null()) {
        sql += "NULL";
      } else {
        append_element(sql, TRY(target_.text_of(row.*image, column)));
      }
      sql += ',';
    }
    sql.back() = '}';
    sql += "'::text[],";
    return {};
  }

  [[nodiscard]] std::string sent(std::size_t column) const {
    return text("v.c{}::{}", column, cast_of(target_.definition(column)));
  }

  [[nodiscard]] std::string equals_sent(const Columns& columns) const {
    std::vector<std::string> terms;
    for (const std::size_t column : columns) {
      terms.push_back(text("t.{}={}", target_.name(column), sent(column)));
    }
    return join(terms, " AND ");
  }

  Status insert(Rows rows, std::string_view on_conflict) {
    const Columns columns = layout_.inserted_columns(rows.front().after);
    if (columns.empty()) {
      return add(
          text("INSERT INTO {} SELECT FROM generate_series(1,{})", target_.name(), rows.size()),
          "insert", rows, {});
    }
    if (rows.size() >= kFewestCopied && on_conflict.empty()) return copy(rows, columns);
    std::string sql = text("INSERT INTO {}({}) OVERRIDING SYSTEM VALUE VALUES", target_.name(),
                           target_.names(columns));
    for (const Row& row : rows) {
      if (&row != rows.data()) sql += ',';
      TRY(target_.append_tuple(sql, row.after, columns));
    }
    return add(sql += on_conflict, "insert", rows, {});
  }

  Status copy(Rows rows, const Columns& columns) {
    std::string data;
    for (const Row& row : rows) {
      for (const std::size_t column : columns) {
        if (row.after[column].is_null()) {
          data += "\\N";
        } else {
          append_field(data, TRY(target_.text_of(row.after, column)));
        }
        data += '\t';
      }
      data.back() = '\n';
    }
    return add(text("COPY {}({}) FROM STDIN", target_.name(), target_.names(columns)), "insert",
               rows, {.copy_data = std::move(data)});
  }

  Status replace(Rows rows) {
    const Value* first = rows.front().after;
    // Where only the key can conflict, an update in place keeps the user's own columns.
    if (step_.in_place ||
        (!table_.key.empty() && !layout_.has_second_unique && is_whole(table_, first) &&
         (layout_.has_extra_columns || rows.size() < kFewestCopied))) {
      TRY(remove_other_holders(rows));
      std::vector<std::string> assignments;
      for (const std::size_t column : layout_.inserted_columns(first)) {
        if (is_integer_key(column) || first[column].is_absent()) continue;
        assignments.push_back(text("{0}=excluded.{0}", target_.name(column)));
      }
      return insert(rows,
                    text(" ON CONFLICT({}) DO {}", key_terms(layout_, existing_.has_digested_key),
                         assignments.empty() ? "NOTHING" : "UPDATE SET " + join(assignments, ",")));
    }
    for (const Columns& columns : unique_sets(first)) TRY(remove_displaced(rows, columns));
    return insert(rows, "");
  }

  // Deletes the rows that have a unique value of one of `rows`, and another key than that one.
  Status remove_other_holders(Rows rows) {
    const auto is_absent = [&](std::size_t i) { return rows.front().after[i].is_absent(); };
    for (const sql::Layout::ImpliedIndex& index : layout_.implied_indexes) {
      if (index.is_key || std::ranges::any_of(index.columns, is_absent)) continue;
      Columns sent = table_.key;
      for (const std::size_t column : index.columns) {
        if (!std::ranges::contains(sent, column)) sent.push_back(column);
      }
      TRY(add(text("DELETE FROM {} t USING {} WHERE {} AND NOT ({})", target_.name(),
                   TRY(unnest(rows, &Row::after, sent)), equals_sent(index.columns),
                   equals_sent(table_.key)),
              "replace", {}, {}));
    }
    return {};
  }

  // Such a column is set only when it changes, as one that is GENERATED ALWAYS allows no update.
  [[nodiscard]] bool is_integer_key(std::size_t column) const {
    return target_.definition(column).type == Type::kInteger &&
           std::ranges::contains(table_.key, column);
  }

  // Deletes the target's rows that have the values of one of `rows` in these unique columns.
  Status remove_displaced(Rows rows, const Columns& columns) {
    const std::size_t first = columns.front();
    const bool is_integer = columns.size() == 1 && target_.definition(first).type == Type::kInteger;
    const std::vector<Run> runs = is_integer ? find_runs(rows, first) : std::vector<Run>();
    for (const Run& run : runs) {
      TRY(add(text("DELETE FROM {} WHERE {} BETWEEN {} AND {}", target_.name(), target_.name(first),
                   run.first, run.last),
              "replace", {}, {}));
    }
    if (!runs.empty()) return {};
    return add(text("DELETE FROM {} t USING {} WHERE {}{}", target_.name(),
                    TRY(unnest(rows, &Row::after, columns)), equals_sent(columns),
                    TRY(only_if_inhabited(rows, first))),
               "replace", {}, {});
  }

  // A copy mostly fills an empty range of keys, which one look shows in place of one for each row.
  Result<std::string> only_if_inhabited(Rows rows, std::size_t column) {
    const Value::Kind kind = rows.front().after[column].kind();
    const auto has_kind = [&](const Row& row) { return row.after[column].kind() == kind; };
    if (target_.definition(column).type != Type::kInteger || !std::ranges::all_of(rows, has_kind) ||
        kind == Value::Kind::kNull) {
      return "";
    }
    const auto [least, most] = std::ranges::minmax_element(
        rows, {}, [column](const Row& row) { return row.after[column].as_signed(); });
    std::string sql =
        text(" AND (SELECT {0} FROM {1} WHERE {0}>=", target_.name(column), target_.name());
    TRY(target_.append_value(sql, least->after, column));
    sql += " ORDER BY 1 LIMIT 1)<=";
    TRY(target_.append_value(sql, most->after, column));
    return sql;
  }

  Status remove(Rows rows) {
    if (rows.size() == 1) {
      return add_strict(text("DELETE FROM {} WHERE {}", target_.name(), TRY(match(rows[0].before))),
                        "delete", rows);
    }
    return add_strict(text("DELETE FROM {} t USING {} WHERE {}", target_.name(),
                           TRY(unnest(rows, &Row::before, table_.key)), equals_sent(table_.key)),
                      "delete", rows);
  }

  // Pairs the Nth copy of a row in the table with its Nth copy in `rows`, comparing both as text,
  // and deletes or updates it.
  Status change_equal_rows(Rows rows) {
    const Columns columns = layout_.inserted_columns(rows.front().before);
    const bool deletes = step_.kind == Step::Kind::kDelete;
    const Columns updated = deletes ? Columns() : updated_columns(rows);
    std::vector<std::string> wanted;
    for (const std::size_t column : columns) {
      wanted.push_back(text("v.c{}::{}", column, target_.definition(column).native_type));
    }
    std::vector<std::string> assignments;
    for (const std::size_t column : updated) {
      assignments.push_back(text("{}=v.new{}::{}", target_.name(column), column,
                                 cast_of(target_.definition(column))));
    }
    const std::string action =
        deletes ? text("DELETE FROM {} t USING", target_.name())
                : text("UPDATE {} t SET {} FROM", target_.name(), join(assignments, ","));
    // The planner may take either side for one row, and then scan the other again for each.
    TRY(script_.add("SET LOCAL enable_hashjoin = on"));
    TRY(script_.add("SET LOCAL enable_nestloop = off"));
    TRY(add_strict(
        text(
            "WITH v AS (SELECT *, row_number() OVER (PARTITION BY r ORDER BY n) FROM (SELECT *, "
            "ROW({0})::text COLLATE \"C\" r FROM {1}) v), held AS (SELECT *, row_number() OVER "
            "(PARTITION BY r) FROM (SELECT tableoid o, ctid p, ROW({2})::text COLLATE \"C\" r FROM "
            "{3}) t WHERE r IN (SELECT r FROM v)) {4} held JOIN v USING (r, row_number) WHERE "
            "t.tableoid = held.o AND t.ctid = held.p",
            join(wanted, ","), TRY(unnest(rows, &Row::before, columns, updated)),
            target_.names(columns), target_.name(), action),
        deletes ? "delete" : "update", rows));
    TRY(script_.add("SET LOCAL enable_nestloop = on"));
    return script_.add("SET LOCAL enable_hashjoin = off");
  }

  // The condition for one row.
  Result<std::string> match(const Value* row) {
    std::string sql;
    if (!table_.key.empty()) {
      sql = text("({})=", target_.names(table_.key));
      TRY(target_.append_tuple(sql, row, table_.key));
      return sql;
    }
    sql = text("(tableoid,ctid)=(SELECT tableoid,ctid FROM {} WHERE true", target_.name());
    for (const std::size_t column : present_columns(table_, row)) {
      if (!layout_.writes(column)) continue;
      sql += " AND " + target_.name(column);
      TRY(append_exact_match(sql, row, column));
    }
    return sql + " LIMIT 1)";
  }

  // Some types have no equality, and others call values equal that print differently.
  static bool is_matched_by_text(const Column& target) {
    return target.type == Type::kText || target.type == Type::kJson ||
           target.type == Type::kFloat || target.type == Type::kDouble ||
           (target.type == Type::kDecimal && target.length == 0);
  }

  // Whether `append_exact_match` can use the type's own equality, which an index serves.
  [[nodiscard]] bool is_searchable(std::size_t column) const {
    const Column& target = target_.definition(column);
    return !is_matched_by_text(target) || is_plain_text(target) ||
           target.logical_type == LogicalType::kUuid;
  }

  [[nodiscard]] bool is_indexed(std::size_t column) const {
    return std::ranges::any_of(layout_.indexes, [column](const Columns& index) {
      return std::ranges::contains(index, column);
    });
  }

  Status append_exact_match(std::string& sql, const Value* row, std::size_t column) {
    const Column& target = target_.definition(column);
    // A composite of NULLs IS NULL too, but its text is not.
    const bool by_text = is_matched_by_text(target);
    if (by_text && is_searchable(column) && is_indexed(column)) {
      sql += row[column].is_null() ? " IS " : "=";
      TRY(target_.append_value(sql, row, column));
      sql += " AND " + target_.name(column);
    }
    if (by_text) sql += "::text";
    if (row[column].is_null()) {
      sql += " IS NULL";
      return {};
    }
    sql += '=';
    TRY(target_.append_value(sql, row, column));
    if (by_text) sql += text("::{}::text COLLATE \"C\"", cast_of(target));
    return {};
  }

  [[nodiscard]] Columns updated_columns(Rows rows) const {
    Columns columns;
    for (std::size_t i = 0; i < layout_.places.size(); ++i) {
      const auto changes = [&](const Row& row) {
        return sql::must_write(step_, row, i) &&
               (row.after[i] != row.before[i] || !is_integer_key(i));
      };
      if (std::ranges::any_of(rows, changes)) columns.push_back(i);
    }
    return columns;
  }

  // Empty if the rows change nothing.
  Result<std::string> start_update(Rows rows) {
    std::string sql;
    for (const std::size_t column : updated_columns(rows)) {
      sql += sql.empty() ? text("UPDATE {} SET ", target_.name()) : ",";
      sql += target_.name(column) + '=';
      TRY(target_.append_value(sql, rows.front().after, column));
    }
    return sql;
  }

  Status update_one(const Row& row) {
    const std::string sql = TRY(start_update({&row, 1}));
    if (sql.empty()) return {};
    return add_strict(text("{} WHERE {}", sql, TRY(match(row.before))), "update", {&row, 1});
  }

  Status update_many(Rows rows) {
    Columns columns = updated_columns(rows);
    std::vector<std::string> assignments;
    for (const std::size_t column : columns) {
      assignments.push_back(text("{}={}", target_.name(column), sent(column)));
    }
    if (assignments.empty()) return {};
    columns.append_range(table_.key);
    return add_strict(
        text("UPDATE {} t SET {} FROM {} WHERE {}", target_.name(), join(assignments, ","),
             TRY(unnest(rows, &Row::after, columns)), equals_sent(table_.key)),
        "update", rows);
  }

  // Deletes the stale rows that hold the unique values which an update gives its row.
  Status clear_the_way(const Row& row) {
    const std::vector<Value> known = layout_.known_row(row.before, row.after);
    for (const sql::Layout::ImpliedIndex& index : layout_.implied_indexes) {
      if (!sql::may_collide(index, row, known.data())) continue;
      std::string sql = text("DELETE FROM {} WHERE NOT {} AND ({})=", target_.name(),
                             TRY(match(row.before)), target_.names(index.columns));
      TRY(target_.append_tuple(sql, known.data(), index.columns));
      TRY(add(sql, "update", {&row, 1}, {}));
    }
    return {};
  }

  Status change_where(Rows rows) {
    const bool deletes = step_.kind == Step::Kind::kDeleteWhere;
    const std::string sql = deletes ? "DELETE FROM " + target_.name() : TRY(start_update(rows));
    if (sql.empty()) return {};
    std::vector<const Value*> predicates;
    predicates.reserve(rows.size());
    for (const Row& row : rows) predicates.push_back(row.before);
    std::string where = target_.matches_any(predicates);
    for (const sql::Limit& limit : sql::limits_of(step_)) {
      where += text(" AND {} {} ", target_.name(limit.column), limit.comparison);
      TRY(target_.append_bound(where, limit.column, limit.value));
    }
    return add(text("{} WHERE {}", sql, where), deletes ? "delete" : "update", {}, {.slow = true});
  }

  const Step& step_;
  const sql::Layout& layout_;
  const Table& table_;
  const ExistingTable& existing_;
  Target target_;
  Script& script_;
  const bool in_one_pass_;
};

}  // namespace

Status write_step(const Step& step, const ExistingTable& existing, ZeroDates zero_dates,
                  Script& script) {
  return StepWriter(step, existing, zero_dates, script).write();
}

}  // namespace tailrace::postgres::sink
