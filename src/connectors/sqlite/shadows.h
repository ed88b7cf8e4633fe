#pragma once

#include "connectors/sqlite/database.h"
#include "model/schema_change.h"

// Each takes one step in the open transaction.

namespace tailrace::sqlite {

Status make_shadow(Database& database, const TableChange& step);
// The shadow takes the table's name if nothing is lost by that. If not, its rows are copied.
Status swap_shadow(Database& database, const TableChange& swap);

}  // namespace tailrace::sqlite
