#pragma once

#include <unordered_set>

#include "connectors/paimon/table/merge_cursor.h"

namespace tailrace::paimon {

// Goes through the live rows of one bucket that a search matches, in key order.
class BucketReader {
 public:
  // It must outlive the reader.
  struct Search {
    std::span<const std::size_t> fields;      // With none, every row matches.
    std::unordered_set<std::string> matches;  // What those fields may hold, encoded.
    std::string from;                         // The least sort key.
  };
  // The records that are not yet in files, and the owner of their rows.
  struct Recent {
    std::shared_ptr<const std::vector<Record>> records;
    std::shared_ptr<Arena> arena;
  };

  // Only sort keys that start with one of `prefixes` are looked at. Those are in order, and must
  // outlive the reader.
  BucketReader(TableFolder& folder, SchemaPtr schema, Files files, Recent recent, CursorPool& pool,
               const Search& search, std::span<const std::string> prefixes);

  Status start();
  Status next();
  [[nodiscard]] bool at_end() const { return prefixes_.empty() || cursor_.at_end(); }

  // Both last until the reader moves.
  [[nodiscard]] const Record& record() const { return cursor_.record(); }
  Result<const Value*> row(std::span<const std::size_t> fields) { return cursor_.row(fields); }

 private:
  Status seek_prefix();
  Status skip_to_match();

  const Recent recent_;
  MergeCursor cursor_;
  const Search& search_;
  std::span<const std::string> prefixes_;  // Those that are left.
};

}  // namespace tailrace::paimon
