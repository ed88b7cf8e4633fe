#include "connectors/postgres/source/route.h"

#include <algorithm>

namespace tailrace::postgres {
namespace {

bool identifies_rows(const Table& table, std::size_t column) {
  return table.key.empty() || std::ranges::contains(table.key, column);
}

void add_names(const Table& table, const Evidence& evidence, const CatalogTable& now,
               std::vector<Route::NewSpelling>& spellings) {
  for (const NamePlace& place : now.name_places) {
    const auto column = std::ranges::find(table.columns, place.column, number_of);
    if (column == table.columns.end()) continue;
    const auto mark = std::ranges::find(evidence.names, place.type, &NameMark::type);
    spellings.push_back({.column = static_cast<std::size_t>(column - table.columns.begin()),
                         .place = place,
                         .last_old_object = mark == evidence.names.end() ? 0 : mark->last});
  }
}

}  // namespace

bool Route::NewSpelling::is_in(const Value* row) const {
  if (row == nullptr || !row[column].has_bytes()) return false;
  const std::string_view value = row[column].bytes();
  return place ? !place->has_only_names_up_to(last_old_object, value) : !old_labels.contains(value);
}

bool Route::has_new_spelling(const Value* row, bool in_identity) const {
  return std::ranges::any_of(new_spellings, [&](const NewSpelling& spelling) {
    return (!in_identity || identifies_rows(*table, spelling.column)) && spelling.is_in(row);
  });
}

bool Route::may_misspell_key() const {
  return std::ranges::any_of(new_spellings, [&](const NewSpelling& spelling) {
    return identifies_rows(*table, spelling.column);
  });
}

bool Route::may_misname(const Value* old_row) const {
  return std::ranges::any_of(new_spellings, [&](const NewSpelling& spelling) {
    return spelling.place && identifies_rows(*table, spelling.column) && spelling.is_in(old_row);
  });
}

bool Route::goes_by_names(bool has_old_rows) const {
  return std::ranges::any_of(new_spellings, [&](const NewSpelling& spelling) {
    return spelling.place && identifies_rows(*table, spelling.column) &&
           (has_old_rows || !table->key.empty());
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
  add_names(table, evidence, now, spellings);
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
