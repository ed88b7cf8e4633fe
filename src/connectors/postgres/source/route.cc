#include "connectors/postgres/source/route.h"

#include <algorithm>

namespace tailrace::postgres {

bool Route::has_new_spelling(const Value* row, bool in_identity) const {
  return row != nullptr && std::ranges::any_of(new_spellings, [&](const NewSpelling& spelling) {
           const Value& value = row[spelling.column];
           const bool identifies =
               table->key.empty() || std::ranges::contains(table->key, spelling.column);
           return (identifies || !in_identity) && value.has_bytes() &&
                  !spelling.old_labels.contains(value.bytes());
         });
}

Route make_route(const Relation& relation, const TablePtr& table) {
  Route route{.oid = oid_of(*table), .table = table};
  RowLayout& layout = route.layout;
  for (const Relation::Attribute& attribute : relation.attributes) {
    layout.columns.push_back(table->find_column(attribute.name).value_or(0));
    if (attribute.identifies) layout.identity.push_back(layout.columns.back());
  }
  const auto identifies = [&](std::size_t column) {
    return std::ranges::contains(layout.identity, column);
  };
  if (relation.oid == route.oid && is_partitioned(*table)) {
    // An old row has what its partition's identity takes in, whatever the table's own says.
    layout.identity = table->key;
  } else if (relation.identity == 'f') {
    layout.identity.clear();
  } else {
    route.finds_old_rows = !layout.identity.empty() && std::ranges::all_of(table->key, identifies);
  }
  return route;
}

bool is_identified_by_key(const Relation& relation, const Table& table) {
  if (relation.identity == 'f') return false;
  return std::ranges::all_of(relation.attributes, [&](const Relation::Attribute& attribute) {
    const auto column = table.find_column(attribute.name);
    return column && attribute.identifies == std::ranges::contains(table.key, *column);
  });
}

std::vector<Route::NewSpelling> find_new_spellings(const Table& table, const Evidence& evidence,
                                                   const CatalogTable& now) {
  std::vector<Route::NewSpelling> spellings;
  if (!evidence.is_complete) return spellings;
  for (const auto& [number, stamps] : now.evidence.types) {
    const auto column = std::ranges::find(table.columns, number, number_of);
    if (column == table.columns.end()) continue;
    const auto known = evidence.types.find(number);
    Route::NewSpelling spelling{static_cast<std::size_t>(column - table.columns.begin())};
    bool has_new_part = false;
    for (const auto& [part, stamp] : stamps) {
      if (known == evidence.types.end() || !known->second.contains(part) ||
          known->second.at(part) < 0) {
        has_new_part = true;
      } else if (now.enum_columns.contains(number)) {
        spelling.old_labels.insert(now.labels.at(part));
      }
    }
    if (has_new_part) spellings.push_back(std::move(spelling));
  }
  return spellings;
}

}  // namespace tailrace::postgres
