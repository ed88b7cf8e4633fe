#pragma once

#include <string>
#include <string_view>

#include "model/schema.h"

// Has a server digest rows where they lie. Source and sink share this, so that equal rows, read in
// the same order, give equal digests. The session must be as for select.h.

namespace tailrace::mysql {

// For SET. It bounds the server's memory.
inline constexpr std::string_view kDigestSetting = "group_concat_max_len = 33554432";

// What to select: the number of rows, and a text that depends on every bit of every field. The text
// is worthless if it is NULL or the query gave a warning, as it does when the rows are too large.
std::string digest_cells(const Table& table);

// An expression for bytes that stand for all the fields of one row.
inline constexpr std::size_t kRowDigestSize = 16;
std::string digest_of_row(const Table& table);

}  // namespace tailrace::mysql
