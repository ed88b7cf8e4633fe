#include "connectors/postgres/client/money.h"

#include <algorithm>
#include <iterator>

#include "base/characters.h"
#include "base/text.h"
#include "kit/types/declarations.h"

namespace tailrace::postgres {
namespace {

constexpr std::uint64_t kMostDigits = 19;
constexpr const char* kMoneyAttribute = "money";

}  // namespace

Column in_currency(Column column, std::uint32_t decimals) {
  if (decimals == 2) return column;
  if (column.native_type == "money[]") {
    column.native_type = "text";
    interpret_declaration(column);
  }
  if (column.native_type != "money") return column;
  return {.type = Type::kDecimal,
          .native_type = text("numeric({},{})", kMostDigits, decimals),
          .length = kMostDigits,
          .scale = decimals,
          .attributes = {{kMoneyAttribute, ""}}};
}

bool is_amount(const Column& column) {
  return column.length == kMostDigits && column.attributes.contains(kMoneyAttribute);
}

// Every locale prints all the decimals, and marks a debt with a minus sign or with brackets.
std::optional<Value> decode_amount(const Column& column, std::string_view cell, Arena& arena) {
  std::string digits;
  std::ranges::copy_if(cell, std::back_inserter(digits), is_digit);
  if (digits.size() <= column.scale) return std::nullopt;
  if (column.scale > 0) digits.insert(digits.size() - column.scale, ".");
  if (cell.find_first_of("-(") != std::string_view::npos) digits.insert(0, "-");
  return Value::of_decimal(arena.copy(digits));
}

}  // namespace tailrace::postgres
