#include <gmock/gmock.h>

#include "model/schema.h"
#include "model/selection.h"
#include "model/value.h"

namespace tailrace {
namespace {

using testing::ElementsAre;

TEST(Value, EncodingTellsEveryPairOfDifferentValuesApart) {
  const std::vector<Value> values = {Value(),
                                     Value::null(),
                                     Value::of_signed(0),
                                     Value::of_unsigned(0),
                                     Value::of_float(0),
                                     Value::of_double(0.0),
                                     Value::of_double(-0.0),
                                     Value::of_decimal("0"),
                                     Value::of_text(""),
                                     Value::of_text("0"),
                                     Value::of_bytes("0"),
                                     Value::of_raw_text("0")};
  std::string all;
  for (const Value& left : values) {
    left.encode(all);
    for (const Value& right : values) {
      EXPECT_EQ(OwnedValue(left) == OwnedValue(right), &left == &right);
      EXPECT_EQ(left == right, &left == &right);
    }
  }
  EXPECT_TRUE(Value::decode_all(all).value() == values);
  all.pop_back();
  EXPECT_FALSE(Value::decode_all(all));
}

TEST(Value, ADescriptionIsShortAndCutsBetweenCharacters) {
  const std::string input = std::string(63, 'a') + "é";
  EXPECT_EQ(Value::of_text(input).describe(), '"' + std::string(63, 'a') + "\"...");
}

std::shared_ptr<Table> sample_table() {
  auto table = std::make_shared<Table>();
  table->columns = {{.name = "maybe", .type = Type::kInteger}, {.name = "Code", .nullable = false}};
  table->indexes = {{"by_maybe", Index::Kind::kUnique, {{"maybe"}}},
                    {"by_expression", Index::Kind::kUnique, {{""}}},
                    {"by_code", Index::Kind::kUnique, {{"Code", 3, true}}}};
  table->choose_key();
  return table;
}

TEST(Table, TheKeyIsTheFirstUniqueIndexThatIdentifiesEveryRow) {
  EXPECT_THAT(sample_table()->key, ElementsAre(1));
}

TEST(TableName, EntryNamesDifferWhereDisplaysDoNot) {
  EXPECT_NE((TableName{"a.b", "c"}).entry_name(), (TableName{"a", "b.c"}).entry_name());
}

TEST(Selection, TheAddressSelectsItsDatabaseButNotOurOwnTables) {
  const Selection selection =
      Selection::compile({.database = "shop", .exclude = {"tmp_*"}}).value();
  EXPECT_TRUE(selection.contains({"shop", "orders"}));
  EXPECT_FALSE(selection.contains({"shop", "tmp_1"}));
  EXPECT_FALSE(selection.contains({"shop", "_tailrace_checkpoint"}));
  EXPECT_FALSE(selection.contains({"crm", "orders"}));
  EXPECT_FALSE(selection.may_contain_database("crm"));
}

TEST(Selection, PatternsReplaceTheDatabaseAndMayNameOthers) {
  const Selection selection =
      Selection::compile({"shop", {"order_*", "crm.users"}, {R"(log\.day\d+)"}, {}}).value();
  EXPECT_TRUE(selection.contains({"shop", "order_1"}));
  EXPECT_TRUE(selection.contains({"crm", "users"}));
  EXPECT_TRUE(selection.contains({"log", "day12"}));
  EXPECT_FALSE(selection.contains({"log", "day12x"}));
  EXPECT_FALSE(selection.contains({"crm", "order_1"}));
  EXPECT_FALSE(selection.contains({"shop", "items"}));
  EXPECT_FALSE(Selection::compile({.regexes = {"("}}));
}

}  // namespace
}  // namespace tailrace
