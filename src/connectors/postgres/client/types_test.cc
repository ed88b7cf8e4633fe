#include "connectors/postgres/client/types.h"

#include <gmock/gmock.h>

#include "connectors/postgres/client/money.h"
#include "kit/types/stored_table.h"

namespace tailrace::postgres {
namespace {

TEST(PostgresTypes, AStoredColumnEqualsTheOneThatTheCatalogDescribes) {
  using enum LogicalType;
  const std::vector<std::pair<Column, LogicalType>> columns = {
      {describe_type(16, -1, "boolean"), kBoolean},
      {describe_type(25, -1, "text"), kPlain},
      {describe_type(2950, -1, "uuid"), kUuid},
      {describe_type(1186, -1, "interval"), kInterval},
      {describe_type(1007, -1, "integer[]"), kArray},
      {describe_type(869, -1, "inet"), kOther},
      {in_currency(describe_type(790, -1, "money"), 3), kPlain},
      {in_currency(describe_type(791, -1, "money[]"), 3), kPlain}};
  for (const auto& [column, expected] : columns) {
    EXPECT_EQ(column.logical_type, expected) << column.native_type;
    Table table;
    table.columns = {column};
    EXPECT_TRUE(*parse_table(serialize_table(table)).value() == table) << column.native_type;
  }
}

}  // namespace
}  // namespace tailrace::postgres
