#pragma once

#include "connectors/postgres/source/catalog.h"

namespace tailrace::postgres {

// A partition that is published through its table can also be listed by itself, with a row filter
// or a column list that then holds for it. Once that listing is removed, no visible row of the
// catalog shows that it was there. But the server must keep the deleted row until the slot has
// passed the deletion, and its statistics count the index entries that a scan meets, dead or alive.
//
// Sets `Heap::past_listings` of each such partition, and `Catalog::counts_past_listings` if there
// is one. It must be the last thing done in the catalog's transaction, whose planner it constrains.
Status count_past_listings(Connection& connection, Catalog& catalog);

}  // namespace tailrace::postgres
