#include "connectors/postgres/sink/long_keys.h"

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "connectors/postgres/client/sql_text.h"
#include "connectors/postgres/sink/dialect.h"

namespace tailrace::postgres::sink {
namespace {

// Of an index entry, apart from its header; and what each value may add for its length and padding.
constexpr std::size_t kLongestEntry = 2688;
constexpr std::size_t kValueOverhead = 12;

bool is_string(const Column& target) {
  return target.type == Type::kBinary || is_plain_text(target);
}

bool is_on_key(const Index& index, const Table& table) {
  return index.is_unique() && index.parts.size() == table.key.size() &&
         std::ranges::all_of(index.parts, [&](const Index::Part& part) {
           const auto column = table.find_column(part.column);
           return column && std::ranges::contains(table.key, *column);
         });
}

}  // namespace

std::string digested(const Column& target, std::string_view expression) {
  if (!is_string(target)) return std::string(expression);
  if (target.type == Type::kBinary) return text("sha256({})", expression);
  // An index may use only immutable functions, which convert_to is not.
  return text(R"(sha256(decode(replace({}, '\', '\\'), 'escape')))", expression);
}

std::string key_terms(const sql::Layout& layout, bool by_digest) {
  std::vector<std::string> terms;
  for (const std::size_t column : layout.table->key) {
    const Column& target = layout.places[column].definition;
    const std::string name = quote_name(target.name);
    terms.push_back(by_digest ? digested(target, name) : name);
  }
  return join(terms, ",");
}

bool needs_digested_key(const sql::Step& step, const ExistingTable& existing) {
  const Table& table = *step.layout->table;
  const auto has_string = [&](std::size_t i) {
    return is_string(step.layout->places[i].definition);
  };
  // A key that PostgreSQL holds at the source compresses enough to fit here too.
  if (table.dialect == "postgres" || existing.has_digested_key || !existing.is_owned ||
      existing.is_referenced || std::ranges::none_of(table.key, has_string)) {
    return false;
  }
  return std::ranges::any_of(step.rows, [&](const sql::Row& row) {
    if (row.after == nullptr) return false;
    std::size_t bytes = 0;
    for (const std::size_t i : table.key) {
      const Value& value = row.after[i].is_absent() && row.before ? row.before[i] : row.after[i];
      bytes += kValueOverhead + (value.has_bytes() ? value.bytes().size() : sizeof(std::int64_t));
    }
    return bytes > kLongestEntry;
  });
}

Status digest_key(Connection& connection, TargetCatalog& catalog, const sql::Layout& layout) {
  const Table& table = *layout.table;
  const std::string name = quote_table(table.name);
  const ExistingTable& existing = *catalog.loaded(table.name);
  std::vector<std::string> statements;
  for (const Index& index : existing.indexes) {
    if (!is_on_key(index, table)) continue;
    const auto constraint = existing.constraints.find(index.name);
    statements.push_back(
        constraint == existing.constraints.end()
            ? "DROP INDEX " + quote_table({table.name.database, index.name})
            : text("ALTER TABLE {} DROP CONSTRAINT {}", name, quote_name(constraint->second)));
  }
  statements.push_back(text("CREATE UNIQUE INDEX ON {} ({})", name, key_terms(layout, true)));
  for (const std::size_t column : table.key) {
    const Column& target = layout.places[column].definition;
    if (!is_string(target)) continue;
    statements.push_back(text("CREATE INDEX ON {} USING hash ({})", name, quote_name(target.name)));
  }
  TRY(within("cannot make room for a long key in target table " + table.name.display(),
             connection.query(join(statements, ";"))));
  log_warning(
      text("a key of {} is too long for PostgreSQL's index, so the target's key is now a "
           "unique index on its digest",
           table.name.display()));
  catalog.forget(table.name);
  return catalog.load({&table.name, 1});
}

}  // namespace tailrace::postgres::sink
