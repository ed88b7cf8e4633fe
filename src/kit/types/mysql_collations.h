#pragma once

#include <string>
#include <string_view>

#include "model/schema.h"

// What the names of MySQL's and MariaDB's collations mean.

namespace tailrace {

IgnoredDifferences ignored_by_mysql_collation(std::string_view collation);

// The collation of this character set that tells the most texts apart.
std::string exact_mysql_collation(std::string_view dialect, std::string_view charset);

}  // namespace tailrace
