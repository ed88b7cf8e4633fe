#include <gmock/gmock.h>

#include "connectors/mysql/ddl/schema_tracker.h"
#include "kit/types/stored_table.h"
#include "model/columns.h"

namespace tailrace::mysql {
namespace {

TEST(MysqlTypes, AStoredTableEqualsTheOneThatDdlDescribes) {
  constexpr std::uint32_t kUtf8mb4 = 45;
  SchemaTracker tracker(Selection(), {.dialect = {true, 101106},
                                      .database_collations = {{"shop", "utf8mb4_general_ci"}}});
  const auto follow = [&](std::string_view statement) {
    const StatementContext context{.database = "shop",
                                   .client_collation = kUtf8mb4,
                                   .connection_collation = kUtf8mb4,
                                   .server_collation = kUtf8mb4};
    const TablePtr table = tracker.apply(statement, context).steps.at(0).after;
    EXPECT_TRUE(*parse_table(serialize_table(*table)).value() == *table) << statement;
    return table->columns;
  };
  const auto created = follow("CREATE TABLE t (v VARCHAR(9), u UUID, a INET6, e ENUM('a'))");
  EXPECT_TRUE(created[0].ignored.letter_case);
  EXPECT_EQ(created[1].logical_type, LogicalType::kUuid);
  EXPECT_TRUE(compares_by_bytes(
      follow("ALTER TABLE t CONVERT TO CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin")[0]));
}

}  // namespace
}  // namespace tailrace::mysql
