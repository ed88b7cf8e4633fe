#include "format/read/message_reader.h"

#include <gmock/gmock.h>

#include "base/bytes.h"
#include "format/message_writer.h"
#include "format/scalars.h"
#include "format/wkt.h"

namespace tailrace {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Kind = MessageFormat::Kind;

// Reads another tool's messages, and shows each changed row as text.
class Foreign {
 public:
  explicit Foreign(Kind kind) : format_{.kind = kind} {}

  std::vector<std::string> read(std::string_view key, std::string_view value) {
    Result<std::vector<std::string>> rows = try_read(key, value);
    return rows ? *rows : std::vector{"error: " + rows.error().message};
  }

  TablePtr table;

 private:
  Result<std::vector<std::string>> try_read(std::string_view key, std::string_view value) {
    if (TRY(reader_.open(format_, key, value))->rows.empty()) return {};
    if (const auto step = TRY(reader_.make_room(table))) table = step->after;
    Batch batch;
    TRY(reader_.read_described(table, nullptr, batch));
    std::vector<std::string> rows;
    rows.reserve(batch.changes.size());
    for (const Change& change : batch.changes) {
      rows.push_back(show(change.before) + " -> " + show(change.after));
    }
    return rows;
  }

  std::string show(const Value* row) const {
    std::string shown;
    for (std::size_t i = 0; row != nullptr && i < table->columns.size(); ++i) {
      shown += (i == 0 ? "" : " ") + row[i].describe();
    }
    return shown;
  }

  MessageFormat format_;
  MessageReader reader_;
};

TEST(Canal, ReadsSeveralRowsAndTheOldValuesOfChangedColumns) {
  Foreign canal(Kind::kCanal);
  EXPECT_THAT(canal.read("", R"j({"data":[{"id":"7","size":"2","tags":"5","raw":"Êþ","sum":"1.5"},
        {"id":"9","size":"0","tags":"0","raw":null,"sum":"-2"}],"database":"shop","isDdl":false,
        "mysqlType":{"id":"bigint(20) unsigned","size":"enum('s','it''s')",
        "tags":"set('a','b','c')","raw":"varbinary(4)","sum":"DECIMAL(10, 2)"},
        "old":[{"size":"1"},{"id":"8"}],"pkNames":["id"],"table":"t","type":"UPDATE"})j"),
              ElementsAre(R"(7 "s" "a,c" 0xcafe 1.50 -> 7 "it's" "a,c" 0xcafe 1.50)",
                          R"(8 "" "" NULL -2.00 -> 9 "" "" NULL -2.00)"));
  EXPECT_THAT(canal.table->key, ElementsAre(0));
}

TEST(Maxwell, AColumnWaitsForAValueAndGrowsWithoutRounding) {
  Foreign maxwell(Kind::kMaxwell);
  const auto insert = [&](std::string_view key, const std::string& data) {
    return maxwell.read(key, R"({"database":"d","table":"t","type":"insert","data":)" + data + "}");
  };
  const std::string key = R"({"database":"d","table":"t","pk.id":1})";
  EXPECT_THAT(insert(key, R"({"ID":1,"n":null})"), ElementsAre(" -> 1"));
  EXPECT_THAT(insert(R"(["d","t",[{"id":2}]])", R"({"ID":2,"n":5})"), ElementsAre(" -> 2 5"));
  EXPECT_THAT(insert(key, R"({"ID":3,"n":18446744073709551615})"),
              ElementsAre(" -> 3 18446744073709551615"));
  EXPECT_THAT(insert(key, R"({"ID":4,"n":1.23456789012345678901E2,"j":{"k": [1]}})"),
              ElementsAre(R"( -> 4 123.456789012345678901 "{\"k\": [1]}")"));
  EXPECT_THAT(insert(key, R"({"ID":5,"n":"text"})"), ElementsAre(HasSubstr("value for d.t.n")));
  EXPECT_THAT(insert(R"({"pk.n":1})", R"({"ID":6,"n":1})"), ElementsAre(HasSubstr("key of d.t")));
}

std::string debezium(const std::string& fields, const std::string& rest) {
  return R"({"schema":{"fields":[{"field":"after","fields":[{"type":"int32","field":"id"},)" +
         fields + R"(]}]},"payload":{"source":{"db":"d","schema":"s","table":"t"},)" + rest + "}}";
}

TEST(Debezium, FollowsAWiderTypeAndADroppedColumn) {
  Foreign reader(Kind::kDebezium);
  const std::string key = R"({"schema":{},"payload":{"id":1}})";
  EXPECT_THAT(reader.read(key, debezium(R"({"type":"int16","field":"v"},)"
                                        R"({"type":"string","field":"s"})",
                                        R"("op":"u","before":null,"after":{"id":1,"v":3,)"
                                        R"("s":"__debezium_unavailable_value"})")),
              ElementsAre("1 (absent) (absent) -> 1 3 (absent)"));
  EXPECT_EQ(reader.table->name.display(), "s.t");
  EXPECT_THAT(
      reader.read(key, debezium(R"({"type":"bytes","name":"org.apache.kafka.connect.data.Decimal",)"
                                R"("parameters":{"scale":"2"},"field":"v"})",
                                R"("op":"c","after":{"id":1,"v":"+DE="})")),
      ElementsAre(" -> 1 -19.99 NULL"));
  EXPECT_THAT(reader.read(key, debezium(R"({"type":"int16","field":"v"})",
                                        R"("op":"c","after":{"id":1,"v":3})")),
              ElementsAre(" -> 1 3.00 NULL"));
  EXPECT_THAT(reader.read(key, debezium(R"({"type":"string","field":"v"})",
                                        R"("op":"c","after":{"id":1,"v":"x"})")),
              ElementsAre(HasSubstr("s.t.v has changed to a type")));
}

TEST(Debezium, NoSpellingOfThePlaceholderIsTakenForData) {
  const std::string bytes =
      "[95,95,100,101,98,101,122,105,117,109,95,117,110,97,118,97,105,108,97,98,108,101,95,118,97,"
      "108,117,101]";
  for (const auto& [type, placeholder] : std::vector<std::pair<std::string, std::string>>{
           {"bytes", R"("X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==")"},
           {"array", R"([ "__debezium_unavailable_value" ])"},
           {"array", R"(["b68a35a7-17ad-35b3-af2a-ae46edb4545a"])"},
           {"array", bytes},
           {"map", R"({"__debezium_unavailable_value": "__debezium_unavailable_value"})"},
           {"string",
            R"("{\"__debezium_unavailable_value\":\"__debezium_unavailable_value\"}")"}}) {
    Foreign reader(Kind::kDebezium);
    const auto read = [&](const std::string& op) {
      return reader.read(R"({"id":1})", debezium(R"({"field":"v","type":")" + type + R"("})",
                                                 R"("op":")" + op + R"(","after":{"id":1,"v":)" +
                                                     placeholder + "}"));
    };
    EXPECT_THAT(read("u"), ElementsAre("1 (absent) -> 1 (absent)")) << placeholder;
    EXPECT_THAT(read("c"), ElementsAre(HasSubstr("placeholder for s.t.v"))) << placeholder;
  }
}

TEST(Maxwell, FieldsThatDifferOnlyInCaseAreTwoColumns) {
  Foreign maxwell(Kind::kMaxwell);
  const auto insert = [&](const std::string& data) {
    return maxwell.read("", R"({"database":"d","table":"t","type":"insert","data":)" + data + "}");
  };
  EXPECT_THAT(insert(R"({"total":1,"Total":null})"), ElementsAre(" -> 1"));
  EXPECT_THAT(insert(R"({"Total":2,"total":null})"), ElementsAre(" -> NULL 2"));
  EXPECT_THAT(insert(R"({"total":3,"Total":4})"), ElementsAre(" -> 3 4"));
}

TEST(AnyFormat, EveryPrefixAndEveryChangedByteIsReadOrRefused) {
  const std::string whole =
      debezium(R"({"type":"int64","name":"io.debezium.time.MicroTimestamp","field":"v"})",
               R"("op":"u","before":{"id":1,"v":0},"after":{"id":1,"v":9223372036854775807})");
  for (std::size_t size = 1; size < whole.size(); ++size) {
    EXPECT_THAT(Foreign(Kind::kDebezium).read("", whole.substr(0, size)),
                ElementsAre(HasSubstr("error: ")));
    for (const char byte : {'"', '[', '}', '0', '\\', '\xFF'}) {
      std::string changed = whole;
      changed[size] = byte;
      EXPECT_LE(Foreign(Kind::kDebezium).read("", changed).size(), 1);
    }
  }
}

// The types of other engines, which the end-to-end tests with MySQL do not reach.
TEST(AnyFormat, ExactValuesComeBackAsTheyWere) {
  auto table = std::make_shared<Table>();
  table->name = {"s", "t"};
  table->dialect = "postgres";
  table->columns = {{.name = "b", .type = Type::kInteger, .native_type = "boolean", .length = 1},
                    {.name = "n", .type = Type::kDecimal},
                    {.name = "f", .type = Type::kDouble},
                    {.name = "d", .type = Type::kDate},
                    {.name = "t", .type = Type::kTime, .scale = 9},
                    {.name = "v", .type = Type::kVector, .length = 1}};
  const std::vector row{Value::of_signed(1),
                        Value::of_decimal("-123456789012345678901234567890.0100"),
                        Value::of_double(-std::numeric_limits<double>::infinity()),
                        Value::of_text("0044-03-15 BC"),
                        Value::of_text("24:00:00.000000001"),
                        Value::of_bytes("\x01\x02\x03\x3F")};
  for (const Kind kind : {Kind::kTailrace, Kind::kDebezium, Kind::kCanal, Kind::kMaxwell}) {
    const MessageFormat format{.kind = kind, .exact = true};
    MessageReader reader;
    Batch batch;
    MessageWriter writer(format, {}, [&](const Message& message) -> Status {
      TRY(reader.open(format, message.key, message.value));
      return reader.read_defined(table, nullptr, batch);
    });
    ASSERT_TRUE(writer.write({.table = table.get(), .after = row.data()}));
    ASSERT_TRUE(writer.flush());
    ASSERT_EQ(batch.changes.size(), 1);
    EXPECT_TRUE(std::ranges::equal(std::span(batch.changes[0].after, row.size()), row));
  }
  MessageWriter usual({.kind = Kind::kDebezium}, {}, nullptr);
  const Change change{.table = table.get(), .after = row.data()};
  EXPECT_THAT(usual.write(change).error().message, HasSubstr("0044-03-15 BC\" of s.t.d"));
}

TEST(Scalars, DecimalsAreTheShortestTwosComplement) {
  for (const auto& [digits, hex] : {std::pair{"0.00", "00"},
                                    {"1.27", "7f"},
                                    {"1.28", "0080"},
                                    {"-1.28", "80"},
                                    {"-1.29", "ff7f"},
                                    {"-655.36", "ff0000"}}) {
    std::string bytes;
    std::string back;
    ASSERT_TRUE(format::decimal_to_bytes(digits, bytes));
    EXPECT_EQ(to_hex(bytes), hex);
    ASSERT_TRUE(format::decimal_from_bytes(bytes, 2, back));
    EXPECT_EQ(back, digits);
  }
  std::string digits;
  EXPECT_FALSE(format::normalize_decimal("1.005", 2, digits));
  EXPECT_FALSE(format::normalize_decimal("1e999999999", std::nullopt, digits));
}

TEST(Scalars, ZonesAndShapesConvert) {
  std::string out;
  ASSERT_TRUE(format::append_utc(out, "2025-01-01T01:00:00.25+03:00"));
  EXPECT_EQ(out, "2024-12-31 22:00:00.25");
  const std::string shape =
      "GEOMETRYCOLLECTION (MULTIPOINT ((1 2), (0.5 -3)), POLYGON ((0 0, 1 1, 0 0)), "
      "GEOMETRYCOLLECTION EMPTY)";
  std::string wkb;
  ASSERT_TRUE(format::append_wkb(wkb, shape));
  ASSERT_TRUE(format::append_wkt(out.erase(), wkb));
  EXPECT_EQ(out, shape);
  EXPECT_FALSE(format::append_wkt(out, wkb.substr(0, wkb.size() - 1)));
}

}  // namespace
}  // namespace tailrace
