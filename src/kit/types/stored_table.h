#pragma once

#include <string>
#include <string_view>

#include "base/error.h"
#include "model/schema.h"

// The form in which checkpoints and Kafka's state topic hold a table. The same definition must
// always give the same bytes, as messages name their table by a hash of them.

namespace tailrace {

std::string serialize_table(const Table& table);
Result<TablePtr> parse_table(std::string_view stored);

}  // namespace tailrace
