#pragma once

#include <optional>

#include "connectors/mysql/client/connection.h"
#include "model/schema.h"

// The methods of `TableReader` that have these names.

namespace tailrace::mysql {

Result<Table> complete_definition(Connection& connection, const Table& table);
Result<std::optional<int>> compare_text(Connection& connection, const Column& column,
                                        const Value& left, const Value& right, bool like);

}  // namespace tailrace::mysql
