#include "kit/types/mysql_collations.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace tailrace {
namespace {

// In these, two printable ASCII characters are equal only if they are one letter, and no run of
// them counts as one. The collations for a language make no such promise.
constexpr auto kCaseBlindCollations = std::to_array<std::string_view>(
    {"ascii_general_ci", "latin1_swedish_ci", "utf8mb3_general_ci", "utf8mb3_unicode_ci",
     "utf8mb4_general_ci", "utf8mb4_general_nopad_ci", "utf8mb4_unicode_ci",
     "utf8mb4_unicode_520_ci", "utf8mb4_0900_ai_ci", "utf8mb4_0900_as_ci",
     "utf8mb4_uca1400_ai_ci"});

}  // namespace

IgnoredDifferences ignored_by_mysql_collation(std::string_view collation) {
  const bool ignores_case = collation.ends_with("_ci");
  return {.letter_case = ignores_case,
          .accents = collation.contains("_ai_") || (ignores_case && !collation.contains("_as_")),
          .trailing_spaces = !collation.contains("_0900_") && !collation.contains("_nopad_"),
          .nothing_else = collation.ends_with("_bin") ||
                          std::ranges::contains(kCaseBlindCollations, collation)};
}

std::string exact_mysql_collation(std::string_view dialect, std::string_view charset) {
  if (dialect == "mariadb") return text("{}_nopad_bin", charset);
  return text("{}{}", charset, charset == "utf8mb4" ? "_0900_bin" : "_bin");
}

}  // namespace tailrace
