#include "connectors/oracle/values/column_types.h"

#include <gmock/gmock.h>

#include "kit/types/stored_table.h"

namespace tailrace::oracle {
namespace {

TEST(OracleTypes, AStoredColumnEqualsTheOneThatTheDictionaryDescribes) {
  const std::vector<std::pair<TypeCode, LogicalType>> types = {
      {TypeCode::kBoolean, LogicalType::kBoolean},
      {TypeCode::kVarchar, LogicalType::kPlain},
      {TypeCode::kClob, LogicalType::kPlain},
      {TypeCode::kIntervalOfMonths, LogicalType::kInterval},
      {TypeCode::kIntervalOfDays, LogicalType::kInterval},
      {TypeCode::kTimestampWithZone, LogicalType::kOther}};
  for (const auto& [code, expected] : types) {
    Table table;
    table.columns = {
        map_column({.type = static_cast<int>(code)}, {Charset::find("AL32UTF8")}).value()};
    const Column& column = table.columns.front();
    EXPECT_EQ(column.logical_type, expected) << column.native_type;
    EXPECT_TRUE(*parse_table(serialize_table(table)).value() == table) << column.native_type;
  }
}

}  // namespace
}  // namespace tailrace::oracle
