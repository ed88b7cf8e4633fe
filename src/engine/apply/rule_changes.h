#pragma once

#include "engine/shape/shaper.h"
#include "engine/state/options.h"
#include "engine/table/table_work.h"

// What stands in the way of --on-rule-change reload.

namespace tailrace {

// For any table whose rules have changed. `work` is null if the table is parked.
Status require_followed(const TableName& name, const TableWork* work);
// For a table of `Outdated::reshaped`.
Status allow_reshaping(const PipelineOptions& options, const SinkTraits& sink, const Shaper& shaper,
                       const Table& table, const TableWork& work);

// Under a policy that keeps what DDL removes, the old rows of a table that is in a shadow may be
// the only ones to have that. Fails if the change could cost them at the swap.
Status spare_shown_rows(const SchemaChange& change, const TableName& name);

}  // namespace tailrace
