#include "connectors/mysql/values/grants.h"

#include "base/text.h"
#include "connectors/mysql/values/sql_text.h"

namespace tailrace::mysql {

bool is_granted(std::span<const std::vector<std::optional<std::string>>> grants,
                std::string_view privilege, const TableName& table) {
  const std::string database = quote_identifier(table.database) + ".*";
  bool granted = false;
  for (const auto& row : grants) {
    const std::string line = row.front().value_or("");
    const std::size_t on = line.find(" ON ");
    if (on == std::string::npos) continue;
    const auto is_on = [&](std::string_view object) {
      return std::string_view(line).substr(on).starts_with(text(" ON {} ", object));
    };
    if (!is_on("*.*") && !is_on(database) && !is_on(quote_table(table))) continue;
    const std::size_t verb_end = line.find(' ');
    const std::string listed = text(",{},", line.substr(verb_end, on - verb_end));
    if (!listed.contains(text(", {},", privilege)) && listed != ", ALL PRIVILEGES,") continue;
    if (line.starts_with("REVOKE")) return false;
    granted = true;
  }
  return granted;
}

}  // namespace tailrace::mysql
