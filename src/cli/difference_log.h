#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/file.h"
#include "base/json.h"

namespace tailrace::cli {

// The differences that a verify reports: the first few of each table in memory, and for --report
// all of them on disk.
class DifferenceLog {
 public:
  // With no directory, only the first few are kept.
  static Result<DifferenceLog> open(const std::string& directory);

  void add(const Json& event);
  // Drops those of one table, or with null, of all, but for the rows that are overwritten already.
  void forget(const Json& table);

  // An array, in the order of the tables' names.
  [[nodiscard]] Json first_few() const;
  // Writes differences.jsonl and then report.json, if there is a directory.
  Status save(const Json& report);

 private:
  struct Extent {
    std::uint64_t offset = 0;
    std::size_t size = 0;
  };
  struct Group {
    std::string table;
    bool is_found_again = true;  // By a comparison that starts anew.

    auto operator<=>(const Group&) const = default;
  };
  struct OfTable {
    std::vector<Json> first_few;
    std::vector<Extent> spilled;
    std::string unspilled;
  };

  std::string directory_;
  std::optional<File> spill_;
  std::uint64_t spilled_bytes_ = 0;
  Status spill_status_;
  std::map<Group, OfTable> tables_;
};

}  // namespace tailrace::cli
