#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/checkpoint.h"
#include "model/schema.h"

namespace tailrace {

// Where a column of an altered table gets its values in the rows that are already there.
struct ColumnSource {
  std::optional<std::size_t> before;  // The column that it continues, perhaps renamed or retyped.
  OwnedValue fill;                    // For a new column. Absent only if the table is emptied.
};

// The names that a table and its columns had before renames that the shaper was not shown. The
// rules for those names go on applying, so that no rename takes a column out from under its mask.
struct EarlierNames {
  std::vector<TableName> tables;
  std::map<std::string, std::vector<std::string>> columns;  // By present name. All in lower case.
};

// What happened to one table, in no system's dialect.
struct TableChange {
  enum class Kind {
    kCreate,    // `after`
    kDrop,      // `before`
    kTruncate,  // `before`
    kRename,    // `before` and `after`, which differ only in name and foreign keys
    kAlter,     // `before`, `after` and `columns`; the name stays
    // `before`. The source has lost track of the table and skips its changes until it sends a
    // kAlter with `reload`, or a kDrop. Sinks never get this.
    kSuspend,
    // The last two are only for a sink that `keeps_additions`. See shadow.h.
    // `before` and `shadow`. Makes an empty shadow that is like the table, in place of any other.
    kMakeShadow,
    // `before`, `after`, `columns` and `shadow`. The table is altered as if it were empty, and gets
    // the rows of the shadow, which goes. Readers see all its old rows or all its new ones.
    kSwapShadow,
  };

  Kind kind = Kind::kCreate;
  TablePtr before;
  TablePtr after;
  std::vector<ColumnSource> columns;  // One for each column of `after`.
  // From a source, for kCreate and kAlter: the log does not tell what the rows are now, so they
  // must be read. Without it, every column that continues keeps its `Value`s unchanged, and the
  // same columns are the key.
  bool reload = false;
  // To a sink, for kTruncate of a merged table: only rows with this `kSourceColumn` go.
  std::optional<std::string> only_source;
  EarlierNames earlier_names;  // To the shaper, for kCreate and kAlter.
  TablePtr shadow;
};

// The text column that tells the rows of merged tables apart.
inline constexpr std::string_view kSourceColumn = "_tailrace_source";

// A part of the source's log that was never read and never will be.
struct Gap {
  std::string cause;  // As an error's message.
  std::string lost;   // For people: the transactions, or the part of the log.
  // The loss lies between these, in microseconds since 1970. Zero where it is not known.
  std::int64_t from_time = 0;
  std::int64_t to_time = 0;
};

// The effect of one DDL statement. The steps happen in order, so a swap is three renames.
struct SchemaChange {
  std::vector<TableChange> steps;
  std::string statement;  // For people and message sinks; never run. May be empty.
  CheckpointEdits state;  // From a source: its entries, to be committed with this change.
  // Changes to any table may have been lost here. From a source, the steps then suspend the tables
  // whose definitions it can no longer vouch for. A message sink reports it.
  std::optional<Gap> gap;
};

}  // namespace tailrace
