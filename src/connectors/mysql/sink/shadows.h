#pragma once

#include <set>

#include "connectors/mysql/sink/target_catalog.h"
#include "model/schema_change.h"

namespace tailrace::mysql::sink {

// The tables of the change's kSwapShadow steps that have, or may have, something that their shadows
// lack: a trigger, a constraint, or whatever was declared during the reload. Each must get its
// shadow's rows by a copy. Fails for a table that can have no shadow. `catalog` must have the
// tables and their shadows loaded, with their definitions.
Result<std::set<TableName>> find_irreplaceable(Connection& connection, const TargetCatalog& catalog,
                                               const SchemaChange& change);

}  // namespace tailrace::mysql::sink
