#include "model/waiting.h"

#include "base/json.h"

namespace tailrace {
namespace {

constexpr const char* kPrefix = "waiting/";

}  // namespace

WaitingTables read_waiting(const Checkpoint& checkpoint) {
  WaitingTables tables;
  for (auto entry = checkpoint.lower_bound(kPrefix);
       entry != checkpoint.end() && entry->first.starts_with(kPrefix); ++entry) {
    const Json stored = Json::parse(entry->second).value_or(Json());
    tables[{stored["database"].string(), stored["table"].string()}] = {stored["reason"].string(),
                                                                       stored["remedy"].string()};
  }
  return tables;
}

CheckpointEdits edit_waiting(const WaitingTables& before, const WaitingTables& after) {
  CheckpointEdits edits;
  for (const auto& [name, wait] : before) edits[kPrefix + name.entry_name()] = std::nullopt;
  for (const auto& [name, wait] : after) {
    edits[kPrefix + name.entry_name()] = Json()
                                             .set("database", name.database)
                                             .set("table", name.table)
                                             .set("reason", wait.reason)
                                             .set("remedy", wait.remedy)
                                             .dump();
  }
  return edits;
}

}  // namespace tailrace
