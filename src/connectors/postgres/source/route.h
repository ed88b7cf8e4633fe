#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "connectors/postgres/source/catalog.h"

namespace tailrace::postgres {

// Where the rows of one relation go, for as long as it and its table stay as they are.
struct Route {
  // A column whose type has gained a label or a part since the table's evidence, or that can name
  // an object which is newer than that. The log may spell it as it was before a later edit, which
  // the catalog cannot show.
  struct NewSpelling {
    std::size_t column = 0;
    std::set<std::string, std::less<>> old_labels;  // Values that are beyond that doubt.
    // If there is this, they are instead those that name only objects up to `last_old_object`.
    std::optional<NamePlace> place;
    Oid last_old_object = 0;

    [[nodiscard]] bool is_in(const Value* row) const;
  };

  Oid oid = 0;     // Of the table.
  TablePtr table;  // Null if the rows are skipped.
  RowLayout layout;
  bool finds_old_rows = true;  // If not, an update or a delete does not say which row it means.
  bool has_user_types = false;
  std::vector<NewSpelling> new_spellings;

  // Whether the row has such a value. With `in_identity`, only where it serves to find the row.
  [[nodiscard]] bool has_new_spelling(const Value* row, bool in_identity) const;
  [[nodiscard]] bool may_misspell_key() const;
  // Whether the sink may know this old row by another name of some object.
  [[nodiscard]] bool may_misname(const Value* old_row) const;
  // Whether the sink tells rows apart by names of objects. With no key, only old rows need that.
  [[nodiscard]] bool goes_by_names(bool has_old_rows) const;
};

// `relation` has the columns of `table`, in any order.
Route make_route(const Relation& relation, const TablePtr& table);

// Whether the relation's replica identity is the table's key, which shows that it was unique then.
bool is_identified_by_key(const Relation& relation, const Table& table);

std::vector<Route::NewSpelling> find_new_spellings(const Table& table, const Evidence& evidence,
                                                   const CatalogTable& now);

}  // namespace tailrace::postgres
