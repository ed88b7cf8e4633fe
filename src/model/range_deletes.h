#pragma once

#include "base/error.h"
#include "model/change.h"
#include "model/stale_rows.h"

namespace tailrace {

// Deletes a sink's rows by bounds on their values. That is the only cheap way
// to remove part of a table that has no key.
class RangeDeletes {
 public:
  virtual ~RangeDeletes() = default;

  // Whether the target orders the values of this integer or date column as the source does.
  // For text, whether it tells them apart as the source does.
  virtual Result<bool> keeps_order(const Table& table, std::size_t column) = 0;

  // Adds a kDeleteWhere to the open transaction, as `SinkWriter::write` would, but only for the
  // rows that also lie in `region`. Its parts are columns of the change's table that keep their
  // order.
  virtual Status delete_within(const BatchPtr& owner, const Change& change,
                               const KeyRegion& region) = 0;
};

}  // namespace tailrace
