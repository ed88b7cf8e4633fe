#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/schema.h"

namespace tailrace::mysql {

// Whether the lines of SHOW GRANTS plainly give the privilege on the table. A grant by a pattern
// is not recognised, and any partial revoke in the table's database counts against it.
bool is_granted(std::span<const std::vector<std::optional<std::string>>> grants,
                std::string_view privilege, const TableName& table);

}  // namespace tailrace::mysql
