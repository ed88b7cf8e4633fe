#include "kit/types/stored_table.h"

#include <gmock/gmock.h>

#include "base/text.h"
#include "kit/types/declarations.h"
#include "model/columns.h"
#include "model/growth.h"

namespace tailrace {
namespace {

// Reads a table of one column, and expects that it is written again as the same bytes.
TablePtr table_of(std::string_view dialect, std::string_view column) {
  const std::string stored = text(R"({{"database":"d","table":"t","dialect":"{}","columns":[{}],)"
                                  R"("key":[],"indexes":[],"foreign_keys":[]}})",
                                  dialect, column);
  TablePtr table = parse_table(stored).value();
  EXPECT_EQ(serialize_table(*table), stored);
  return table;
}

Column column_of(std::string_view dialect, std::string_view column) {
  return table_of(dialect, column)->columns.front();
}

TEST(StoredTable, LosesNothing) {
  Table table;
  table.name = {"sh\"op", "a.b"};
  table.dialect = "mysql";
  table.columns = {{.name = "maybe", .type = Type::kInteger, .length = 4, .is_unsigned = true},
                   {.name = "Code",
                    .type = Type::kEnum,
                    .nullable = false,
                    .charset = "latin1",
                    .labels = {"", "x,y"},
                    .srid = 0,
                    .default_value = OwnedValue(Value::of_text("x,y")),
                    .attributes = {{"k", "v"}}}};
  table.indexes = {{"by_maybe", Index::Kind::kUnique, {{"maybe"}}},
                   {"by_expression", Index::Kind::kUnique, {{""}}},
                   {"by_code", Index::Kind::kUnique, {{"Code", 3, true}}}};
  table.foreign_keys = {{"fk", {"maybe"}, {"d", "p"}, {"id"}, ForeignKey::Action::kSetNull}};
  table.choose_key();
  EXPECT_TRUE(*parse_table(serialize_table(table)).value() == table);
}

TEST(StoredTable, ADamagedOneIsRefused) {
  EXPECT_FALSE(parse_table("{}"));
  EXPECT_FALSE(parse_table(R"({"columns":[{"type":"text"}],"key":[1]})"));
  EXPECT_FALSE(parse_table(R"({"columns":[{"type":"hologram"}]})"));
}

// The columns from here on are as release 0.1.0 wrote them.

TEST(StoredTable, GainsItsLogicalTypesAndWhatItsCollationsIgnore) {
  EXPECT_TRUE(is_boolean(
      column_of("postgres", R"({"name":"c","type":"integer","native":"boolean","length":1})")));
  EXPECT_EQ(column_of("mariadb", R"({"name":"c","type":"text","native":"uuid","length":36,)"
                                 R"("charset":"ascii","collation":"ascii_bin"})")
                .logical_type,
            LogicalType::kUuid);
  EXPECT_EQ(column_of("mysql", R"x({"name":"c","type":"text","native":"varchar(20)","length":20,)x"
                               R"("charset":"utf8mb3","collation":"utf8mb3_general_ci"})")
                .ignored,
            (IgnoredDifferences{true, true, true, true}));
}

TEST(StoredTable, EqualsWhatThePipelineAddsToATargetOfAnyDialect) {
  for (const char* dialect : {"mysql", "postgres", "oracle", "messages"}) {
    EXPECT_TRUE(column_of(dialect, R"x({"name":"c","type":"text","native":"char(64)",)x"
                                   R"("length":64,"fixed":true,"nullable":true,)"
                                   R"("charset":"ascii","collation":"ascii_bin"})") ==
                fixed_ascii_column("c", 64));
    EXPECT_TRUE(column_of(dialect, R"x({"name":"c","type":"text","native":"varchar(129)",)x"
                                   R"("length":129,"nullable":true,)"
                                   R"("charset":"utf8mb4","collation":"utf8mb4_bin"})") ==
                unicode_column("c", 129));
  }
}

TEST(StoredTable, EqualsATableThatHasOutgrownItsLogicalType) {
  const TablePtr flags =
      table_of("messages", R"({"name":"c","type":"integer","native":"boolean","length":1})");
  const TablePtr numbers =
      table_of("messages", R"({"name":"c","type":"integer","native":"","length":8})");
  EXPECT_TRUE(*grow_table(flags, *numbers).value().value().after == *numbers);
}

}  // namespace
}  // namespace tailrace
