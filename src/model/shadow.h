#pragma once

#include <string>
#include <vector>

#include "model/schema_change.h"

// A table that must be filled anew is not emptied. Its rows go into a shadow table beside it, which
// takes its place when it is whole. A sink writes, reads and alters a shadow like any other table.

namespace tailrace {

// The definition of a shadow with this name, in the table's database.
TablePtr shadow_definition(const Table& table, std::string name);
bool is_shadow(const Table& table);
// The name by which users know the table, or the one that it is the shadow of.
TableName shown_name(const Table& table);

// The steps that leave the table of a kSwapShadow empty, and with its new definition.
std::vector<TableChange> emptying_steps(const TableChange& swap);

}  // namespace tailrace
