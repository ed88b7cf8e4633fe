#pragma once

#include <map>
#include <string>

#include "model/checkpoint.h"
#include "model/schema.h"

namespace tailrace {

// A selected table that the source cannot follow yet. The source keeps a checkpoint entry for each,
// and copies the table when the wait is over.
struct WaitingTable {
  std::string reason;  // As an error's message. It names the table.
  std::string remedy;  // What a person must do. Empty if the wait ends by itself.

  bool operator==(const WaitingTable&) const = default;
};

using WaitingTables = std::map<TableName, WaitingTable>;

WaitingTables read_waiting(const Checkpoint& checkpoint);
// What turns the entries for `before` into those for `after`.
CheckpointEdits edit_waiting(const WaitingTables& before, const WaitingTables& after);

}  // namespace tailrace
