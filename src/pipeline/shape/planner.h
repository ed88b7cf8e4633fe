#pragma once

#include "pipeline/shape/layout.h"
#include "pipeline/shape/shaper.h"

namespace tailrace::shaping {

// Brings `layout` past a schema change, as `Shaper::plan` describes. After an error the layout
// must be restored before it is used again.
Result<ShapePlan> plan_change(const Rules& rules, Layout& layout, const SchemaChange& change,
                              bool joining, const std::function<bool(const TableName&)>& is_spared);

}  // namespace tailrace::shaping
