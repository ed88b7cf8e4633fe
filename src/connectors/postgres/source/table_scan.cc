#include "connectors/postgres/source/table_scan.h"

#include <algorithm>

#include "base/text.h"
#include "connectors/postgres/client/money.h"
#include "connectors/postgres/client/sql_text.h"
#include "model/columns.h"

namespace tailrace::postgres {
namespace {

// A partition is locked along with each of its indexes.
constexpr std::size_t kLocksPerPartition = 2;
constexpr std::string_view kTakeLocksBack = "ROLLBACK TO partitions";

// What must follow a literal that is compared with the column.
std::string cast_for(const Column& column) {
  if (is_amount(column)) return "::numeric::money";
  // These types have only the operators of `oid`, which would take the name for a number.
  return is_of_names(column) ? "::" + column.native_type : "";
}

Result<std::string> key_tuple(const Table& table, const std::string& key) {
  std::string tuple;
  std::string scratch;
  std::size_t part = 0;
  for (const Value& value : TRY(Value::decode_all(key))) {
    tuple += tuple.empty() ? '(' : ',';
    if (value.is_null() || value.is_absent()) {
      tuple += "NULL";
    } else {
      append_literal(tuple, input_text(value, scratch));
    }
    if (part < table.key.size()) tuple += cast_for(table.columns[table.key[part]]);
    ++part;
  }
  return tuple + ')';
}

bool may_read_partitions(const CatalogTable& now) {
  return std::ranges::all_of(now.heaps, [](const auto& heap) { return heap.second.is_readable; });
}

}  // namespace

bool has_too_many_partitions(std::size_t partitions, const SourceServer& server) {
  constexpr std::size_t kShare = 4;
  return partitions * kLocksPerPartition > server.lock_slots / kShare;
}

std::optional<Finding> find_lack_of_locks(const CatalogTable& now, const SourceServer& server) {
  if (now.heaps.size() * kLocksPerPartition <= server.lock_slots || may_read_partitions(now)) {
    return std::nullopt;
  }
  return Finding{
      .message = text("{} has {} partitions, which is more than the source can lock at once",
                      now.table->name.display(), now.heaps.size()),
      .remedy = text("Grant {} SELECT on each partition, so that it can read a few at a time, or "
                     "raise max_locks_per_transaction.",
                     server.account)};
}

Result<std::string> within_range(const Table& table, const KeyRange& range) {
  const std::string key = list_columns(table, table.key);
  std::string sql = "true";
  if (!range.after.empty()) sql += text(" AND ({})>{}", key, TRY(key_tuple(table, range.after)));
  if (!range.last.empty()) sql += text(" AND ({})<={}", key, TRY(key_tuple(table, range.last)));
  return sql;
}

std::string list_columns(const Table& table, std::span<const std::size_t> columns) {
  std::string list;
  for (const std::size_t column : columns) {
    list += (list.empty() ? "" : ",") + quote_name(table.columns[column].name);
  }
  return list;
}

std::string own_rows(const Table& table) {
  return (is_partitioned(table) ? "" : "ONLY ") + quote_table(table.name);
}

// The rows that may be among the first, of the partitions read so far.
struct TableScan::Candidates {
  std::vector<std::string> lines;
  std::size_t bytes = 0;
  std::optional<std::size_t>
      last;  // No row after this one is wanted, and some may have been missed.
  bool is_sorted = true;
};

TableScan::TableScan(Connection& connection, const SourceServer& server, const Table& table,
                     const CatalogTable* now)
    : connection_(connection), table_(table) {
  const std::string columns = list_columns(table, all_columns(table));
  select_whole_ = text("SELECT {} FROM {} WHERE true", columns, own_rows(table));
  if (!is_partitioned(table)) return;
  // The server also reads a partition that was attached since, of which the stream would not hear.
  std::vector<std::string> oids;
  std::vector<std::string> selects;
  for (const auto& [oid, heap] : now->heaps) {
    oids.push_back(std::to_string(oid));
    selects.push_back(text("SELECT {}, tableoid FROM ONLY {}", columns, quote_table(heap.name)));
  }
  select_whole_ += text(" AND tableoid = ANY ('{{{}}}')", join(oids, ","));
  if (!has_too_many_partitions(oids.size(), server)) return;
  group_size_ = std::clamp<std::size_t>(server.lock_slots / 64, 4, 100);
  if (!may_read_partitions(*now)) return;
  for (std::span<const std::string> rest = selects; !rest.empty();) {
    const auto group = rest.first(std::min(rest.size(), group_size_));
    rest = rest.subspan(group.size());
    select_groups_.push_back(text("SELECT {} FROM ({}) {} WHERE true", columns,
                                  join(group, " UNION ALL "), quote_name(table.name.table)));
  }
}

Result<bool> TableScan::read_first(const std::string& where, std::size_t limit,
                                   std::size_t max_bytes, const Visit& visit) {
  const std::string key = list_columns(table_, table_.key);
  const auto read = [&](const std::string& select, const Visit& take) -> Result<bool> {
    std::size_t count = 0;
    const bool is_cut = TRY(copy(text("{} AND {} ORDER BY {} LIMIT {}", select, where, key, limit),
                                 [&](std::string_view line) { return ++count, take(line); }));
    return is_cut || (limit > 0 && count == limit);
  };
  if (select_groups_.empty()) return read(select_whole_, visit);

  Candidates found;
  TRY(connection_.query("SAVEPOINT partitions"));
  for (const std::string& select : select_groups_) {
    const std::size_t count_before = found.lines.size();
    const std::size_t most_bytes = found.bytes + max_bytes;
    const std::string bound =
        found.last ? text(" AND ({})<({})", key, key_in(found.lines[*found.last])) : "";
    const bool has_more = TRY(read(select + bound, [&](std::string_view line) {
      if (found.bytes > most_bytes) return false;
      found.bytes += found.lines.emplace_back(line).size();
      return true;
    }));
    TRY(connection_.query(std::string(kTakeLocksBack)));
    if (has_more) found.last = found.lines.size() - 1;
    if (count_before > 0 && found.lines.size() > count_before) found.is_sorted = false;
    if (found.lines.size() > 2 * limit || found.bytes > 2 * max_bytes) {
      TRY(sort(found, limit, max_bytes));
    }
  }
  TRY(sort(found, limit, max_bytes));
  for (const std::string& line : found.lines) {
    if (!TRY(visit(line))) return true;
  }
  return found.last.has_value();
}

// The server locks only the partitions that the keys can be in.
Result<bool> TableScan::read_keys(const std::vector<std::string>& keys, const Visit& visit) {
  std::vector<std::string> tuples;
  tuples.reserve(keys.size());
  for (const std::string& key : keys) tuples.push_back(TRY(key_tuple(table_, key)));
  if (group_size_ > 0) TRY(connection_.query("SAVEPOINT partitions"));
  for (std::span<const std::string> rest = tuples; !rest.empty();) {
    const auto some =
        rest.first(group_size_ == 0 ? rest.size() : std::min(rest.size(), group_size_));
    rest = rest.subspan(some.size());
    const std::string query = text("{} AND ({}) IN ({})", select_whole_,
                                   list_columns(table_, table_.key), join(some, ","));
    if (TRY(copy(query, visit))) return true;
    if (group_size_ > 0) TRY(connection_.query(std::string(kTakeLocksBack)));
  }
  return false;
}

std::vector<std::string> TableScan::copy_all(const std::string& where) const {
  if (select_groups_.empty()) return {text("COPY ({} AND ({})) TO STDOUT", select_whole_, where)};
  std::vector<std::string> scripts;
  scripts.reserve(select_groups_.size());
  for (const std::string& select : select_groups_) {
    scripts.push_back(text("{}; COPY ({} AND ({})) TO STDOUT",
                           scripts.empty() ? "SAVEPOINT partitions" : kTakeLocksBack, select,
                           where));
  }
  return scripts;
}

Result<bool> TableScan::copy(const std::string& query, const Visit& visit) {
  bool is_cut = false;
  TRY(connection_.copy_out(text("COPY ({}) TO STDOUT", query),
                           [&](std::string_view line) -> Status {
                             is_cut = is_cut || !TRY(visit(line));
                             return {};
                           }));
  return is_cut;
}

// Has the server put the rows in key order, and keeps those that are still among the first.
Status TableScan::sort(Candidates& candidates, std::size_t limit, std::size_t max_bytes) {
  std::vector<std::size_t> order;
  if (candidates.is_sorted) {
    for (std::size_t i = 0; i < candidates.lines.size(); ++i) order.push_back(i);
  } else {
    // The first row gives the others the types and the collations of the key's columns.
    std::string query = "VALUES (-1";
    std::vector<std::string> places;
    for (const std::size_t column : table_.key) {
      query +=
          text(",(NULL::{}).{}", quote_table(table_.name), quote_name(table_.columns[column].name));
      places.push_back(std::to_string(places.size() + 2));
    }
    for (std::size_t i = 0; i < candidates.lines.size(); ++i) {
      query += text("),({},{}", i, key_in(candidates.lines[i]));
    }
    for (const Reply::Row& row :
         TRY(connection_.query(query + ") ORDER BY " + join(places, ",")))) {
      if (row.integer(0) >= 0) order.push_back(row.integer(0));
    }
  }
  Candidates kept;
  for (const std::size_t i : order) {
    kept.bytes += kept.lines.emplace_back(std::move(candidates.lines.at(i))).size();
    if (i != candidates.last && kept.lines.size() < limit && kept.bytes <= max_bytes) continue;
    kept.last = kept.lines.size() - 1;
    break;
  }
  candidates = std::move(kept);
  return {};
}

std::string TableScan::key_in(std::string_view line) const {
  std::vector<std::string> literals(table_.key.size());
  std::string scratch;
  for (std::size_t i = 0; i <= std::ranges::max(table_.key); ++i) {
    const auto field = take_field(line, scratch);
    const auto part = std::ranges::find(table_.key, i);
    if (part == table_.key.end()) continue;
    literals[part - table_.key.begin()] = field ? quote_literal(*field) : "NULL";
  }
  return join(literals, ",");
}

}  // namespace tailrace::postgres
