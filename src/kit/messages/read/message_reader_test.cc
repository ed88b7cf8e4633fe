#include "kit/messages/read/message_reader.h"

#include <gmock/gmock.h>

#include "base/bytes.h"
#include "kit/messages/message_writer.h"
#include "kit/messages/scalars.h"
#include "kit/messages/wkt.h"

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
  bool has_new_key = false;
  bool has_unread_rows = false;

 private:
  Result<std::vector<std::string>> try_read(std::string_view key, std::string_view value) {
    if (TRY(reader_.open(format_, key, value))->rows.empty()) return {};
    if (const auto step = TRY(reader_.make_room(table))) table = step->after;
    Batch batch;
    TRY(reader_.watch_large_values(table, has_new_key, has_unread_rows, large_columns_));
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
  std::set<std::string> large_columns_;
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

TEST(Canal, OldValuesThatAreTooFewBelongToTheLastRows) {
  EXPECT_THAT(Foreign(Kind::kCanal).read("", R"({"data":[{"id":"1"},{"id":"3"}],"old":[{"id":"2"}],
        "database":"d","table":"t","mysqlType":{"id":"int"},"pkNames":["id"],"type":"UPDATE"})"),
              ElementsAre("1 -> 1", "2 -> 3"));
}

TEST(Canal, BracketsThatDoNotMatchAreRefused) {
  for (const std::string rows : {R"([{"a":{"b":1}],"c":})", R"([{"a":[1},],})", "[1,}", "[{],}"}) {
    const std::string message =
        R"({"database":"d","table":"t","type":"INSERT","data":)" + rows + "}";
    EXPECT_THAT(Foreign(Kind::kCanal).read("", message), ElementsAre(HasSubstr("error: "))) << rows;
  }
}

TEST(Canal, ALargeColumnThatAnUpdateLeavesOutKeepsItsValue) {
  Foreign canal(Kind::kCanal);
  const std::string start = R"({"database":"d","table":"t","pkNames":["id"],)";
  canal.read("", start + R"("type":"INSERT","data":[{"id":"1","n":"1","body":"x","gone":"1"}],
        "mysqlType":{"id":"int","n":"int","body":"text","gone":"int"}})");
  EXPECT_THAT(canal.read("", start + R"("type":"UPDATE","data":[{"id":"1","n":"2"}],
        "old":[{"n":"1"}],"mysqlType":{"id":"int","n":"int"}})"),
              ElementsAre("1 1 (absent) NULL -> 1 2 (absent) NULL"));
}

TEST(Maxwell, AColumnThatOnlyTheOldRowHasIsNull) {
  EXPECT_THAT(Foreign(Kind::kMaxwell).read(R"({"pk.id":1})", R"({"database":"d","table":"t",
        "type":"update","data":{"id":1},"old":{"n":5}})"),
              ElementsAre("1 5 -> 1 NULL"));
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

// A message of the PostgreSQL connector, whose table has the columns id and v.
std::string from_postgres(const std::string& schema, const std::string& op,
                          const std::string& value) {
  std::string message = debezium(R"({"field":"v",)" + schema + "}",
                                 R"("op":")" + op + (op == "d" ? R"(","before")" : R"(","after")") +
                                     R"(:{"id":1,"v":)" + value + "}");
  return message.insert(message.find(R"("db":)"), R"("connector":"postgresql",)");
}

std::string logical(const std::string& type, const std::string& name) {
  return R"("type":")" + type + R"(","name":"io.debezium.time.)" + name + '"';
}

std::string decimal(const std::string& scale) {
  return R"("type":"bytes","name":"org.apache.kafka.connect.data.Decimal",)"
         R"("parameters":{"connect.decimal.precision":"5","scale":")" +
         scale + R"("})";
}

std::string array_of(const std::string& schema) {
  return R"("type":"array","items":{)" + schema + "}";
}

TEST(Debezium, ReadsEachLogicalTypeAsItsValue) {
  const std::string zoned = logical("string", "ZonedTimestamp");
  for (const auto& [schema, written, read] : std::vector<std::array<std::string, 3>>{
           {logical("int64", "Timestamp"), "9223372036825200", R"("infinity")"},
           {logical("int64", "Timestamp"), "-9223372036832400", R"("-infinity")"},
           {logical("int32", "Date"), "-735160", R"("0044-03-15 BC")"},
           {logical("int32", "Date"), "3789392", R"("12345-01-02")"},
           {logical("int64", "MicroTimestamp"), "-63517780800000000",
            R"("0044-03-15 12:00:00.000000 BC")"},
           {zoned, R"("-0043-03-15T12:00:00Z")", R"("0044-03-15 12:00:00.000000 BC")"},
           {zoned, R"("+10000-01-01T07:59:59.5Z")", R"("10000-01-01 07:59:59.500000")"},
           {decimal("2"), "19.99", "19.99"},
           {decimal("2046"), "12300", "12300"},
           {array_of(decimal("2")), R"(["B88=",null])", R"("[19.99,null]")"},
           {array_of(logical("int32", "Date")), "[20156]", R"("[\"2025-03-09\"]")"},
           {array_of(decimal("2")), "null", "NULL"}}) {
    EXPECT_THAT(Foreign(Kind::kDebezium).read(R"({"id":1})", from_postgres(schema, "c", written)),
                ElementsAre(" -> 1 " + read));
  }
}

TEST(Debezium, ANullThatMayStandForALargeValueIsRefused) {
  std::string large = "[1";
  for (int i = 0; i < 1000; ++i) large += ",1";
  large += "]";
  for (const std::string type : {"double", "int16", "int32"}) {
    Foreign reader(Kind::kDebezium);
    const auto read = [&](const std::string& op, const std::string& value) {
      return reader.read(R"({"id":1})",
                         from_postgres(array_of(R"("type":")" + type + '"'), op, value));
    };
    read("c", "[1]");
    EXPECT_THAT(read("u", "null"), ElementsAre("1 (absent) -> 1 NULL"));
    read("u", large);
    EXPECT_THAT(read("c", "null"), ElementsAre(" -> 1 NULL"));
    const bool has_placeholder = type == "int32";
    EXPECT_THAT(read("u", "null"),
                ElementsAre(HasSubstr(has_placeholder ? "-> 1 NULL" : "it has NULL for s.t.v")));
    reader.has_new_key = true;
    EXPECT_THAT(read("c", "null"),
                ElementsAre(HasSubstr(has_placeholder ? "-> 1 NULL" : "it has NULL for s.t.v")));
  }
}

TEST(Debezium, ANullThatMayStandForAValueThatWasNeverReadIsRefused) {
  const auto read = [](const std::string& op, const std::string& type) {
    Foreign reader(Kind::kDebezium);
    reader.has_unread_rows = true;
    return reader.read(R"({"id":1})",
                       from_postgres(array_of(R"("type":")" + type + '"'), op, "null"));
  };
  EXPECT_THAT(read("u", "double"), ElementsAre(HasSubstr("has not read all")));
  EXPECT_THAT(read("u", "int32"), ElementsAre("1 (absent) -> 1 NULL"));
  EXPECT_THAT(read("c", "double"), ElementsAre(" -> 1 NULL"));
}

TEST(Debezium, TheBlanksInADeletedRowAreNoValues) {
  const auto remove = [](const std::string& value) {
    return Foreign(Kind::kDebezium)
        .read(R"({"id":1})", from_postgres(R"("type":"string")", "d", value));
  };
  EXPECT_THAT(remove("null"), ElementsAre("1 (absent) -> "));
  EXPECT_THAT(remove(R"("")"), ElementsAre("1 (absent) -> "));
  EXPECT_THAT(remove(R"("eu")"), ElementsAre(R"(1 "eu" -> )"));
}

TEST(Debezium, TheTableRoutersMemberIsNoPartOfTheKey) {
  EXPECT_THAT(Foreign(Kind::kDebezium)
                  .read(R"({"id":1,"__dbz__physicalTableIdentifier":"p.s.t"})",
                        from_postgres(R"("type":"int32")", "c", "2")),
              ElementsAre(" -> 1 2"));
}

TEST(Debezium, ATruncationIsKnownBehindComments) {
  const auto truncates = [](const std::string& sql) {
    const std::string message = R"({"source":{"db":"d","table":"t"},"ddl":")" + sql + R"("})";
    MessageReader reader;
    return reader.open({.kind = Kind::kDebezium}, "", message).value()->reports_truncation;
  };
  EXPECT_TRUE(truncates(R"(/* app */ -- why\n truncate t)"));
  EXPECT_FALSE(truncates("/* TRUNCATE */ ALTER TABLE t ADD v INT"));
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
  table->columns = {{.name = "b",
                     .type = Type::kInteger,
                     .native_type = "boolean",
                     .length = 1,
                     .logical_type = LogicalType::kBoolean},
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
