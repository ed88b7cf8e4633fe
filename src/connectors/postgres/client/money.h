#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/arena.h"
#include "model/schema.h"

// PostgreSQL stores money as a count of the currency's smallest unit, and only the session's locale
// says where the point goes. With two decimals, the C locale's text has the right amount. Any other
// money is a decimal here, and sessions print it by the database's own locale.

namespace tailrace::postgres {

// The column as it is in a currency with so many decimals.
Column in_currency(Column column, std::uint32_t decimals);
// Whether that has made it a decimal.
bool is_amount(const Column& column);
std::optional<Value> decode_amount(const Column& column, std::string_view cell, Arena& arena);

}  // namespace tailrace::postgres
