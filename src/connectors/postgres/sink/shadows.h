#pragma once

#include "connectors/postgres/sink/cells.h"
#include "connectors/postgres/sink/target_catalog.h"
#include "model/schema_change.h"

// Each takes one step in the open transaction.

namespace tailrace::postgres::sink {

// Only its owner can read the shadow.
Status make_shadow(Connection& connection, TargetCatalog& catalog, const TableChange& step);

// The shadow takes the table's name, owner and grants if nothing else is lost by that. If not, as
// when a view or a trigger depends on the table, its rows are copied.
Status swap_shadow(Connection& connection, TargetCatalog& catalog, const TableChange& step,
                   ZeroDates zero_dates);

}  // namespace tailrace::postgres::sink
