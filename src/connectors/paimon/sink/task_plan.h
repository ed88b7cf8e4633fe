#pragma once

#include "connectors/paimon/sink/settings.h"
#include "connectors/paimon/sink/warehouse.h"

// Works out the tasks that a commit puts in the journal. tasks.h does them.

namespace tailrace::paimon {

Json publish_task(const std::string& path, const PreparedCommit& commit);

// Changes nothing, and fails if the tables cannot follow the steps. `scratch` is a folder in which
// a table can be built.
Result<std::vector<Json>> plan_tasks(const SchemaChange& change, Warehouse& warehouse,
                                     const Settings& settings, const std::string& scratch);

// The values that the new columns have in old rows, where they are not NULL. Empty if all are.
std::vector<Value> fills_of(const TableChange& step);

}  // namespace tailrace::paimon
