#include "kit/types/declarations.h"

#include <gmock/gmock.h>

#include "model/columns.h"

namespace tailrace {
namespace {

Column interpreted(Column column) {
  interpret_declaration(column);
  return column;
}

LogicalType logical_type(std::string declared, Type type = Type::kText) {
  return interpreted({.type = type, .native_type = std::move(declared)}).logical_type;
}

IgnoredDifferences ignored_by(std::string collation) {
  return interpreted({.collation = std::move(collation)}).ignored;
}

TEST(Declaration, GivesTheLogicalType) {
  using enum LogicalType;
  EXPECT_EQ(logical_type("boolean", Type::kInteger), kBoolean);
  EXPECT_EQ(logical_type("tinyint(1)", Type::kInteger), kPlain);  // It holds 2 as well.
  const std::vector<std::pair<LogicalType, std::vector<std::string>>> texts = {
      {kPlain, {"", "varchar(9)", "longtext", "character varying(9)", "nclob", "public.citext"}},
      {kUuid, {"uuid"}},
      {kInterval, {"interval", "interval(3)", "interval year to month"}},
      {kArray, {"boolean[]", "uuid[]", "interval[]", "character varying(9)[]"}},
      {kOther, {"inet6", "json", "int4range", "public.uuid", "public.context", "intervals.kind"}}};
  for (const auto& [expected, declarations] : texts) {
    for (const std::string& declared : declarations) {
      EXPECT_EQ(logical_type(declared), expected) << declared;
    }
  }
}

TEST(Declaration, SaysWhatACollationIgnores) {
  // Case, accents, trailing spaces, and nothing else.
  const std::vector<std::pair<std::string, IgnoredDifferences>> collations = {
      {"utf8mb4_0900_bin", {false, false, false, true}},
      {"latin1_nopad_bin", {false, false, false, true}},
      {"utf8mb4_bin", {false, false, true, true}},
      {"utf8mb4_0900_ai_ci", {true, true, false, true}},
      {"utf8mb4_0900_as_ci", {true, false, false, true}},
      {"latin1_swedish_ci", {true, true, true, true}},
      {"utf8mb4_0900_as_cs", {false, false, false, false}},
      {"utf8mb4_turkish_ci", {true, true, true, false}}};
  for (const auto& [name, expected] : collations) EXPECT_EQ(ignored_by(name), expected) << name;
}

TEST(Declaration, OnlyACollationThatIgnoresNothingComparesByBytes) {
  EXPECT_TRUE(compares_by_bytes(interpreted({})));
  EXPECT_TRUE(compares_by_bytes(interpreted({.collation = "utf8mb4_0900_bin"})));
  EXPECT_FALSE(compares_by_bytes(interpreted({.collation = "utf8mb4_bin"})));
  EXPECT_FALSE(compares_by_bytes(interpreted({.collation = "utf8mb4_0900_as_cs"})));
  // A collation that nobody has interpreted promises nothing.
  EXPECT_FALSE(compares_by_bytes({.collation = "utf8mb4_0900_bin"}));
}

// A checkpoint whose filter has another name here is taken to have had another filter.
TEST(Declaration, TheNamesOfComparisonsNeverChange) {
  const auto postgres = [](std::string declared, std::map<std::string, std::string> attributes) {
    return comparison_name(interpreted({.native_type = std::move(declared),
                                        .attributes = std::move(attributes),
                                        .comparison = TextComparison::kOther}));
  };
  EXPECT_EQ(comparison_name({.native_type = "text"}), "");
  EXPECT_EQ(comparison_name({.native_type = "text", .collation = "gbk_bin"}), "gbk_bin");
  EXPECT_EQ(comparison_name({.native_type = "inet6", .collation = "ascii_bin"}), "inet6");
  EXPECT_EQ(postgres("uuid", {}), "uuid");
  EXPECT_EQ(postgres("character varying(9)", {{"collation", "public.c"}}), "text public.c");
  EXPECT_EQ(postgres("character varying[]", {}), "character varying[] ");
}

}  // namespace
}  // namespace tailrace
