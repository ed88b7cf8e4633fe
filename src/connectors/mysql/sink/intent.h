#pragma once

#include <vector>

#include "connectors/mysql/sink/ddl_plan.h"
#include "connectors/mysql/sink/store.h"

namespace tailrace::mysql::sink {

// DDL is not transactional, so a schema change is first committed as an intent, then run, and then
// replaced by its checkpoint edits. Whoever next owns the pipeline finishes one that was cut short.
class IntentRunner {
 public:
  IntentRunner(Connection& connection, Store& store, TargetCatalog& catalog)
      : connection_(connection), store_(store), catalog_(catalog) {}

  Status run(std::vector<Action> actions, CheckpointEdits edits);
  // Finishes the intent that `checkpoint` holds, if any, and brings `checkpoint` up to date.
  Status resume(Checkpoint& checkpoint);

 private:
  [[nodiscard]] std::string encode() const;
  Status decode(std::string_view encoded);

  // `pending` goes into the first commit.
  Status run_from(std::size_t first, CheckpointEdits pending);
  Result<bool> drop_unless_referenced(const Action& action);
  Result<std::string> observe(const Action& action);
  Status give_up(std::size_t failed, const std::string& seen, Error error);

  Connection& connection_;
  Store& store_;
  TargetCatalog& catalog_;
  std::vector<Action> actions_;
  CheckpointEdits edits_;
};

// Removes the sink's own entries.
void hide_intent(Checkpoint& checkpoint);

}  // namespace tailrace::mysql::sink
