#pragma once

#include "connectors/sqlite/database.h"
#include "model/schema_change.h"

namespace tailrace::sqlite {

// Fails if the change would drop a column of the user's own that holds more than NULL and its
// default.
Status protect_own_columns(Database& database, const SchemaChange& change);

// As `OwnColumns::find_own_values`.
Result<std::optional<std::string>> find_own_values(Database& database, const Table& table);

// Whether the sink made the index of this name, rather than the user.
bool is_our_index(std::string_view name);
// Gives a new table the indexes of its definition.
Status add_indexes(Database& database, const Table& table);

// Takes one step of a schema change in the open transaction. Those of shadows are in shadows.h.
Status alter_table(Database& database, const TableChange& step);

}  // namespace tailrace::sqlite
