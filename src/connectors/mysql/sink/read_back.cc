#include "connectors/mysql/sink/read_back.h"

#include <algorithm>
#include <unordered_set>

#include "base/text.h"
#include "connectors/mysql/sink/expressions.h"
#include "connectors/mysql/values/digest.h"
#include "connectors/mysql/values/select.h"
#include "connectors/mysql/values/sql_text.h"
#include "kit/types/mysql_types.h"
#include "model/columns.h"

namespace tailrace::mysql::sink {
namespace {

using Predicates = std::span<const Value* const>;

// The server tests each row against a run of ORs one by one, but searches a list.
constexpr std::size_t kAlternativesPerQuery = 64;
constexpr std::size_t kListBytesPerQuery = std::size_t{32} << 10;
constexpr std::size_t kMostDecodedBytes = std::size_t{1} << 20;

// How to read a column back: as the target has it, and labels as their text, since the target may
// number them otherwise.
Column as_stored(const sql::Layout& layout, std::size_t index) {
  Column column = layout.places[index].definition;
  if (has_labels(column)) column.type = Type::kText;
  // The catalog does not know MariaDB's own types, such as UUID, which come as text.
  const Column& source = layout.table->columns[index];
  return column.charset.empty() && source.native_type == column.native_type && !has_labels(source)
             ? source
             : column;
}

std::string key_bounds(const sql::Layout& layout, const sql::Query& query) {
  std::string bounds;
  if (!query.after.empty()) append_key_bound(bounds += " AND ", layout, query.after, true);
  if (!query.last.empty()) append_key_bound(bounds += " AND ", layout, query.last, false);
  return bounds;
}

class RowReader {
 public:
  RowReader(Connection& connection, const Dialect& dialect, const sql::Layout& layout,
            const sql::Query& query, sql::FoundRows& rows, std::string_view tag = "0")
      : connection_(connection),
        dialect_(dialect),
        layout_(layout),
        table_(*layout.table),
        query_(query),
        rows_(rows),
        ending_(key_bounds(layout, query)) {
    for (const std::size_t column : query.columns) stored_.push_back(as_stored(layout, column));
    decoders_ = {stored_.begin(), stored_.end()};
    for (const Column& column : stored_) {
      append_select_expression(select_, column);
      select_ += ',';
    }
    // ENUM's error value prints like the empty label.
    for (const std::size_t column : query.columns) {
      const Column& target = layout.places[column].definition;
      if (target.type != Type::kEnum || !std::ranges::contains(table_.columns[column].labels, "")) {
        continue;
      }
      ambiguous_.push_back(column);
      select_ += text("{}+0,", quote_identifier(target.name));
    }
    select_ += text("{} FROM {} WHERE ", tag, quote_table(table_.name));
    if (query.limit) {
      append_key_order(ending_ += " ORDER BY ", layout);
      ending_ += text(" LIMIT {}", *query.limit);
    }
  }

  Status read() {
    if (query_.predicates.empty()) return fetch("TRUE");
    if (!asks_for_keys()) return fetch_matching(query_.predicates);
    notes_keys_ = std::ranges::any_of(
        table_.key, [&](std::size_t column) { return is_recollated(layout_, dialect_, column); });
    TRY(fetch_by_key(query_.predicates));
    if (!std::exchange(notes_keys_, false)) return {};
    // No index serves the source's collation, so it is tried only for the keys that were not found.
    std::vector<const Value*> others;
    for (const Value* key : query_.predicates) {
      if (!found_keys_.contains(encode_columns(key, table_.key))) others.push_back(key);
    }
    return fetch_matching(others);
  }

  Status visit_tagged(std::string_view condition, const TaggedRowVisitor& visit) {
    TRY(connection_.start_rows(text("{}{}", select_, condition)));
    std::vector<Value> row(table_.columns.size());
    std::optional<Arena> arena;
    while (true) {
      const std::span<const Cell> cells = TRY(connection_.next_row());
      if (cells.empty()) return {};
      if (!arena || arena->bytes() > kMostDecodedBytes) arena.emplace();
      decode(cells, row.data(), *arena, &CellDecoder::take);
      if (cells.back()) visit(row.data(), *cells.back());
    }
  }

 private:
  // Whether each predicate is a whole key, which the rows will show too.
  [[nodiscard]] bool asks_for_keys() const {
    for (std::size_t i = 0; i < table_.columns.size(); ++i) {
      const bool in_key = std::ranges::contains(table_.key, i);
      if (in_key == query_.predicates.front()[i].is_absent()) return false;
      if (in_key && !std::ranges::contains(query_.columns, i)) return false;
    }
    return !table_.key.empty() && !query_.limit;
  }

  Status fetch_matching(Predicates predicates) {
    while (!predicates.empty()) {
      const auto some = predicates.first(std::min(predicates.size(), kAlternativesPerQuery));
      predicates = predicates.subspan(some.size());
      std::string condition;
      append_predicates(condition, layout_, dialect_, some, query_.prefixes);
      TRY(fetch(condition));
    }
    return {};
  }

  Status fetch_by_key(Predicates keys) {
    const std::optional<std::size_t> listed = find_listable_column(keys);
    while (!keys.empty()) {
      std::string condition;
      std::size_t count = 0;
      if (listed) {
        for (const std::size_t column : table_.key) {
          if (column == *listed) continue;
          append_equality(condition, layout_, column, keys.front()[column]);
          condition += " AND ";
        }
        condition += quote_identifier(layout_.places[*listed].definition.name) + " IN ";
      }
      for (; count < keys.size() && (listed ? condition.size() < kListBytesPerQuery || count == 0
                                            : count < kAlternativesPerQuery);
           ++count) {
        condition += count == 0 ? "(" : listed ? "," : " OR ";
        if (listed) {
          append_comparand(condition, layout_, *listed, keys[count][*listed]);
        } else {
          append_key_match(condition, layout_, keys[count]);
        }
      }
      TRY(fetch(condition + ")"));
      keys = keys.subspan(count);
    }
    return {};
  }

  // The one column in which the keys differ, if its values can stand in a list.
  [[nodiscard]] std::optional<std::size_t> find_listable_column(Predicates keys) const {
    std::optional<std::size_t> found;
    for (const std::size_t column : table_.key) {
      const auto is_as_first = [&](const Value* key) {
        return key[column] == keys.front()[column];
      };
      if (std::ranges::all_of(keys, is_as_first)) continue;
      const Type type = layout_.places[column].definition.type;
      if (found || (type != Type::kInteger && type != Type::kText && type != Type::kBinary)) {
        return std::nullopt;
      }
      found = column;
    }
    return found;
  }

  Status fetch(std::string_view condition) {
    TRY(connection_.start_rows(text("{}{}{}", select_, condition, ending_)));
    while (true) {
      const std::span<const Cell> cells = TRY(connection_.next_row());
      if (cells.empty()) return {};
      if (!notes_keys_ && !found_keys_.empty() && is_found(cells)) continue;
      Value* row = rows_.add();
      decode(cells, row, rows_.arena(), &CellDecoder::take);
      if (notes_keys_) found_keys_.insert(encode_columns(row, table_.key));
    }
  }

  [[nodiscard]] bool is_found(std::span<const Cell> cells) const {
    Arena arena;
    auto* row = arena.make<Value>(table_.columns.size());
    decode(cells, row, arena, &CellDecoder::decode);
    return found_keys_.contains(encode_columns(row, table_.key));
  }

  using Decode = decltype(&CellDecoder::decode);
  void decode(std::span<const Cell> cells, Value* row, Arena& arena, Decode how) const {
    for (std::size_t i = 0; i < decoders_.size(); ++i) {
      const std::size_t column = query_.columns[i];
      // A cell of another type is drift, to be reported like any other.
      const Result<Value> held = (decoders_[i].*how)(cells[i], arena);
      row[column] = held ? sql::narrow(table_.columns[column], *held)
                         : Value::of_bytes(arena.copy(cells[i].value_or("")));
    }
    for (std::size_t i = 0; i < ambiguous_.size(); ++i) {
      if (cells[decoders_.size() + i] == "0") row[ambiguous_[i]] = Value::of_unsigned(0);
    }
  }

  Connection& connection_;
  const Dialect& dialect_;
  const sql::Layout& layout_;
  const Table& table_;
  const sql::Query& query_;
  sql::FoundRows& rows_;
  std::vector<Column> stored_;
  std::vector<CellDecoder> decoders_;  // They point into `stored_`.
  std::vector<std::size_t> ambiguous_;
  std::string select_ = "SELECT ";
  std::string ending_;
  bool notes_keys_ = false;  // In `found_keys_`, since a visitor leaves no rows to look back at.
  std::unordered_set<std::string> found_keys_;
};

// Whether equal bytes mean equal values at both ends, and a range of keys is the same rows.
bool is_digestible(const sql::Layout& layout) {
  const Table& table = *layout.table;
  if (!speaks_mysql(table)) return false;
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    const Column& source = table.columns[i];
    const Column& target = layout.places[i].definition;
    const bool is_text = source.type == Type::kText || has_labels(source);
    if (source.type != target.type || (is_text && source.charset != target.charset)) return false;
    if (std::ranges::contains(table.key, i) &&
        (has_labels(source) || source.collation != target.collation)) {
      return false;
    }
  }
  const auto key = std::ranges::find_if(table.indexes, &Index::is_unique);
  return key != table.indexes.end() && std::ranges::none_of(key->parts, [](const auto& part) {
           return part.descending || part.prefix != 0;
         });
}

}  // namespace

Status read_rows(Connection& connection, const Dialect& dialect, const sql::Layout& layout,
                 const sql::Query& query, sql::FoundRows& rows) {
  return RowReader(connection, dialect, layout, query, rows).read();
}

std::string row_digest(const sql::Layout& layout, std::span<const std::size_t> columns) {
  Table stored;
  for (const std::size_t column : columns) {
    // An ENUM's number tells its error value from an empty label.
    const Column& target = layout.places[column].definition;
    stored.columns.push_back(has_labels(target) ? target : as_stored(layout, column));
    stored.columns.back().name = target.name;
  }
  return digest_of_row(stored);
}

Status visit_tagged_rows(Connection& connection, const Dialect& dialect, const TaggedQuery& query,
                         const TaggedRowVisitor& visit) {
  const sql::Query wanted{.columns = query.columns};
  sql::FoundRows unused(query.layout.table);
  return RowReader(connection, dialect, query.layout, wanted, unused, query.tag)
      .visit_tagged(query.condition, visit);
}

Result<std::optional<std::string>> digest_rows(Connection& connection, const sql::Layout& layout,
                                               const sql::Query& query) {
  if (!is_digestible(layout)) return std::nullopt;
  const auto rows =
      connection.query(text("SELECT {} FROM {} WHERE TRUE{}", digest_cells(*layout.table),
                            quote_table(layout.table->name), key_bounds(layout, query)));
  if (!rows && rows.error().kind == ErrorKind::kTransient) return std::unexpected(rows.error());
  if (!rows || rows->empty()) return std::nullopt;
  if (TRY(connection.query_value("SELECT @@warning_count")) != "0") return "";
  return rows->front()[1];
}

}  // namespace tailrace::mysql::sink
