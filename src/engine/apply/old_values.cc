#include "engine/apply/old_values.h"

#include <algorithm>
#include <utility>

namespace tailrace {
namespace {

bool is_large_and_replaced(const Change& change, std::size_t column) {
  const Table& table = *change.table;
  const Type type = table.columns[column].type;
  const Value& old = change.before[column];
  const Value& replacement = change.after[column];
  // An unchanged value may share its bytes with the new row.
  return (type == Type::kText || type == Type::kBinary) && old.has_bytes() &&
         old.bytes().size() >= kLargeBytes && !replacement.is_absent() && replacement != old &&
         !std::ranges::contains(table.key, column);
}

}  // namespace

void release_replaced_values(Change& change, Arena& arena) {
  if (change.operation != Operation::kUpdate || change.table->key.empty()) return;
  const std::size_t width = change.table->columns.size();
  for (std::size_t column = 0; column < width; ++column) {
    if (!is_large_and_replaced(change, column)) continue;
    auto* rest = arena.make<Value>(width);
    std::copy_n(change.before, width, rest);
    discard_bytes(std::exchange(rest[column], Value()).bytes());
    change.before = rest;
  }
}

}  // namespace tailrace
