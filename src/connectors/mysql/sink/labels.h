#pragma once

#include "connectors/mysql/client/connection.h"
#include "kit/apply/layout.h"

// Whether the labels of an ENUM or SET arrive unchanged. A server stores the first label that its
// collation takes for the given text, with no warning. Labels that differ only in the case of ASCII
// letters are twins, and are written by number.

namespace tailrace::mysql::sink {

// Whether some column has twins, which a strict session may refuse to create.
bool has_twin_labels(const Table& table);
// Likewise for one column of the target.
bool holds_twin_labels(const Column& target);

// Both columns are ENUMs, or both SETs.
sql::Dialect::Fit fit_labels(const Column& source, const Column& target);

// Fails with kRejected if the target takes labels for equal that are not twins, such as e and é.
Status require_distinct_labels(Connection& connection, const sql::Layout& layout);
// False if there is no need to ask.
bool may_confuse_labels(const sql::Layout& layout);

}  // namespace tailrace::mysql::sink
