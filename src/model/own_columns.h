#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "model/change.h"

namespace tailrace {

// The columns that users have added to a sink's tables. No read of the source brings
// back the values of those, so the pipeline asks before it removes a row only to write it again.
class OwnColumns {
 public:
  struct UniqueColumn {
    std::size_t column = 0;  // In the pipeline's definition of the table.
    bool nullable = false;
    bool is_computed = false;  // By the target, so that it cannot be set.
    std::size_t prefix = 0;    // As in `Index::Part`.
  };

  // How a tolerant write to one table can push other rows out.
  struct Displacement {
    bool has_own_columns = false;
    std::vector<std::vector<UniqueColumn>> indexes;  // The unique ones, but for the key's.
  };

  virtual ~OwnColumns() = default;

  // The name of a column that the target has and `table` lacks, and that holds more than NULL and a
  // constant default. It may read every row.
  virtual Result<std::optional<std::string>> find_own_values(const Table& table) = 0;
  virtual Result<Displacement> displacement(const Table& table) = 0;
  // As `SinkReader::find`, but a column of `index` is compared only as far as its prefix.
  virtual Result<BatchPtr> find_colliding(const Table& table, std::span<const UniqueColumn> index,
                                          std::span<const Value* const> predicates,
                                          std::span<const std::size_t> columns) = 0;
};

}  // namespace tailrace
