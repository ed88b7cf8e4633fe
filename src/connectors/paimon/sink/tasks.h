#pragma once

#include "connectors/paimon/sink/settings.h"
#include "connectors/paimon/sink/warehouse.h"

// The tasks that a journal holds. Any of them may be cut short, and is then done again.

namespace tailrace::paimon {

// Does the journal's tasks, and strikes them out.
Status finish_tasks(columnar::Journal& journal, Warehouse& warehouse, const Settings& settings);

}  // namespace tailrace::paimon
