#pragma once

#include "base/json.h"
#include "model/schema.h"

// A table's name as checkpoint entries hold it.

namespace tailrace {

inline Json write_name(const TableName& name) {
  return Json().set("database", name.database).set("table", name.table);
}

inline TableName read_name(const Json& json) {
  return {json["database"].string(), json["table"].string()};
}

}  // namespace tailrace
