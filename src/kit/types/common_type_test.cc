#include "kit/types/common_type.h"

#include <gmock/gmock.h>

#include "base/text.h"
#include "kit/types/declarations.h"
#include "model/columns.h"

namespace tailrace {
namespace {

Column declared(Type type, std::string native_type, std::uint64_t length = 0) {
  Column column{.type = type, .native_type = std::move(native_type), .length = length};
  interpret_declaration(column);
  return column;
}

Column integer(std::uint64_t bytes, bool is_unsigned = false) {
  Column column = declared(Type::kInteger, bytes == 8 ? "bigint" : "int", bytes);
  column.is_unsigned = is_unsigned;
  return column;
}

Column decimal(std::uint64_t digits, std::uint32_t scale) {
  Column column = declared(Type::kDecimal, text("decimal({},{})", digits, scale), digits);
  column.scale = scale;
  return column;
}

Column set(std::vector<std::string> labels) {
  return {.type = Type::kSet, .native_type = "set", .labels = std::move(labels)};
}

Column varchar(std::uint64_t length) {
  return unicode_column("", length);
}

TEST(CommonType, HoldsBoth) {
  const auto wider = [](const Column& first, const Column& second) {
    return common_type(first, second, "mysql").value_or(Column{.native_type = "none"}).native_type;
  };
  Column tiny_text = varchar(255);
  tiny_text.native_type = "tinytext";
  EXPECT_EQ(wider(integer(4), integer(4, true)), "bigint");
  EXPECT_EQ(wider(integer(4), integer(8, true)), "decimal(20,0)");
  EXPECT_EQ(wider(decimal(10, 2), decimal(6, 4)), "decimal(12,4)");
  EXPECT_EQ(wider(decimal(65, 0), decimal(6, 4)), "none");
  EXPECT_EQ(wider(varchar(5), varchar(9)), "varchar(9)");
  EXPECT_EQ(wider(tiny_text, varchar(100)), "text");
  EXPECT_EQ(wider(set({"x", "z"}), set({"x", "y", "z"})), "set");
  EXPECT_EQ(wider(set({"x", "y"}), set({"y", "x"})), "varchar(4)");
  EXPECT_EQ(wider({.type = Type::kTimestamp}, {.type = Type::kDateTime}), "none");
}

TEST(CommonType, OfTwoCollationsTellsAllTextsApart) {
  for (const auto& [dialect, expected] :
       {std::pair("mysql", "utf8mb4_0900_bin"), std::pair("mariadb", "utf8mb4_nopad_bin")}) {
    const Column common = common_type(varchar(5), fixed_ascii_column("", 5), dialect).value();
    EXPECT_EQ(common.collation, expected);
    EXPECT_TRUE(compares_by_bytes(common));
  }
}

TEST(CommonType, KeepsALogicalTypeOnlyIfBothHaveIt) {
  const auto logical_type = [](const Column& first, const Column& second) {
    return common_type(first, second, "postgres").value().logical_type;
  };
  const Column boolean = declared(Type::kInteger, "boolean", 1);
  const Column uuid = declared(Type::kText, "uuid", 36);
  EXPECT_EQ(logical_type(boolean, boolean), LogicalType::kBoolean);
  EXPECT_EQ(logical_type(boolean, integer(4)), LogicalType::kPlain);
  EXPECT_EQ(logical_type(uuid, uuid), LogicalType::kUuid);
  EXPECT_EQ(logical_type(uuid, declared(Type::kText, "integer[]")), LogicalType::kPlain);
}

}  // namespace
}  // namespace tailrace
