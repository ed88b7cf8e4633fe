#pragma once

#include <string>
#include <vector>

#include "connectors/mysql/sink/dialect.h"
#include "connectors/mysql/sink/target_catalog.h"
#include "model/schema_change.h"

namespace tailrace::mysql::sink {

// One statement of a schema change, and how to tell after a crash whether it ran.
struct Action {
  // The numbers are stored in intents. A run of actions of one of the first three kinds can simply
  // be taken again.
  enum class Kind : std::uint8_t {
    kCreate = 0,  // It harms nothing, so a change may be given up after it.
    kDrop = 1,
    kEmpty = 2,
    kColumns = 3,   // It changes the set of column names that `watched` has.
    kIndexes = 4,   // It changes the indexes of `watched`, or else it can be taken again.
    kOptional = 5,  // It can be taken again, and the change goes on if the target refuses it.
    // It drops a table with foreign keys checked, and can be taken again. If that works, the change
    // is done. The actions after it are for when foreign keys refer to the table, which was
    // `watched`.
    kLastUnlessReferenced = 6,
  };

  Kind kind = Kind::kCreate;
  std::string statement;
  TableName watched;

  [[nodiscard]] bool is_repeatable() const {
    return kind < Kind::kColumns || kind >= Kind::kOptional;
  }
};

// The tables whose present shape `plan_change` wants loaded in its catalog.
std::vector<TableName> tables_to_load(const SchemaChange& change);

// What `plan_change` must know besides the catalog.
struct PlanFacts {
  std::set<std::string> databases;  // Those that exist.
  // A table of the pipeline's own, which moves with every rename so that even a swap leaves a
  // trace.
  TableName marker;
  std::set<TableName> irreplaceable;  // See `find_irreplaceable`.
};

std::vector<Action> plan_change(const SchemaChange& change, const Dialect& dialect,
                                const TargetCatalog& catalog, PlanFacts facts);

// What the catalog shows of the part of `table` (null if missing) that such an action changes.
std::string witness(Action::Kind kind, const sql::TargetTable* table);

}  // namespace tailrace::mysql::sink
