#pragma once

#include <span>
#include <string>
#include <string_view>

#include "base/error.h"
#include "model/finding.h"
#include "model/schema.h"

// What every SQL sink says and stores in the same way.

namespace tailrace::sql {

// The version of the tables `_tailrace_pipelines` and `_tailrace_checkpoint`.
inline constexpr std::uint64_t kStoreFormat = 1;
Status check_store_format(std::uint64_t stored);

inline constexpr const char* kGuarantee =
    "Exactly once, in whole transactions: rows and checkpoint commit together.";

// For a value that the target cannot be made to hold.
inline constexpr const char* kAdviceToLeaveValueOut =
    "Otherwise run with the table left out by --exclude. To copy it afresh, correct the value in "
    "the source or leave its column out with --drop-column, and run with --existing truncate.";

// `table` is for people, and `quoted_trigger` for a statement.
Finding trigger_warning(std::string_view table, std::string_view trigger,
                        std::string_view quoted_trigger);
// For a default that the user gave a target's column, when the source changes the column's type.
void warn_of_lost_default(const TableName& table, std::string_view cause);

std::unexpected<Error> missing_table(const TableName& name);
std::unexpected<Error> lost_transaction();

// Appends the encoded values that name a row in messages: its key, or if the table has none, the
// starts of its first few values.
void append_identity(std::string& out, const Table& table, const Value* row);
// How many values that is.
std::size_t identity_size(const Table& table);
// Such as `id = 7`.
std::string describe_identity(const Table& table, std::span<const Value> identity);
std::string describe_row(const Table& table, const Value* row);

// For a statement of several rows, when the one at fault is not known.
std::string describe_rows_between(std::string_view first, std::string_view last);

// Each is kRejected. `verb` is such as "update", and `row` from the functions above.
std::unexpected<Error> missing_row(std::string_view verb, const Table& table, std::string_view row);
std::unexpected<Error> refused_row(std::string_view verb, const Table& table, std::string_view row,
                                   std::string_view cause, bool is_conflict);

// For a table that cannot simply be replaced by its shadow.
void tell_of_copy_from_shadow(const TableName& table, std::string_view reason);

}  // namespace tailrace::sql
