#include "engine/read/fenced_read.h"

#include <gmock/gmock.h>

#include <deque>

namespace tailrace {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using Kind = FencedRead::Kind;

// A table (id, parent) that is being copied. A negative number stands for an absent value.
class FencedReadTest : public testing::Test {
 protected:
  static TablePtr make_table() {
    auto table = std::make_shared<Table>();
    table->name = {"shop", "items"};
    table->columns = {{.name = "id", .type = Type::kInteger},
                      {.name = "parent", .type = Type::kInteger}};
    table->key = {0};
    return table;
  }

  static std::string key(int id) {
    std::string encoded;
    Value::of_signed(id).encode(encoded);
    return encoded;
  }

  const Value* row(int id, int parent) {
    const auto value = [](int number) { return number < 0 ? Value() : Value::of_signed(number); };
    return rows.emplace_back(std::vector{value(id), value(parent)}).data();
  }

  Change change(Operation operation, const Value* before, const Value* after) {
    return {.operation = operation, .table = table.get(), .before = before, .after = after};
  }

  // Row n has parent 10 * n.
  void deliver(FencedRead& read, const std::vector<int>& ids) {
    read.result.emplace().chunk.rows = std::make_shared<Batch>();
    for (const int id : ids) {
      read.result->chunk.rows->changes.push_back(
          change(Operation::kRead, nullptr, row(id, 10 * id)));
    }
  }

  // The ids written, negated for deletes.
  static std::vector<std::int64_t> ids(const BatchPtr& batch) {
    std::vector<std::int64_t> found;
    for (const Change& written : batch->changes) {
      found.push_back(written.after ? written.after[0].as_signed()
                                    : -written.before[0].as_signed());
    }
    return found;
  }

  std::deque<std::vector<Value>> rows;
  TablePtr table = make_table();
  TableAgenda agenda;
  TrackedTable tracked{table, {.name = table->name, .ranges = {KeyRange()}}, agenda};
};

TEST_F(FencedReadTest, RowsThatTheStreamTouchedAreLeftOut) {
  FencedRead read(tracked, {.kind = Kind::kRange});
  tracked.observe(change(Operation::kDelete, row(1, 10), nullptr));
  tracked.observe(change(Operation::kUpdate, row(2, 20), row(4, 20)));
  deliver(read, {1, 2, 3, 4});
  EXPECT_THAT(ids(read.finish_range()), ElementsAre(3));
  EXPECT_FALSE(tracked.work().pending());
}

TEST_F(FencedReadTest, AFullChunkLeavesTheRestOfItsRangeEvenIfItsLastRowWasTouched) {
  FencedRead read(tracked, {.kind = Kind::kRange});
  tracked.observe(change(Operation::kDelete, row(2, 20), nullptr));
  deliver(read, {1, 2});
  read.result->chunk.more = true;
  read.finish_range();
  EXPECT_THAT(tracked.work().ranges, ElementsAre(KeyRange{key(2), ""}));
}

TEST_F(FencedReadTest, ARowThatChangedOnlyInPartIsReadAgain) {
  FencedRead read(tracked, {.kind = Kind::kRange});
  tracked.observe(change(Operation::kUpdate, row(1, -1), row(-1, -1)));
  tracked.observe(change(Operation::kInsert, nullptr, row(2, 20)));
  tracked.observe(change(Operation::kUpdate, row(2, -1), row(-1, 5)));
  deliver(read, {1, 2});
  EXPECT_THAT(ids(read.finish_range()), IsEmpty());
  EXPECT_THAT(tracked.work().keys, ElementsAre(key(1)));
}

TEST_F(FencedReadTest, ARowThatMovesWithAPartialImageIsReadUnderItsNewKey) {
  tracked.observe(change(Operation::kUpdate, row(9, -1), row(1, -1)));
  EXPECT_THAT(tracked.work().keys, ElementsAre(key(1)));
}

TEST_F(FencedReadTest, RowsThatACascadeMayHaveChangedAreReadAgain) {
  FencedRead read(tracked, {.kind = Kind::kRange});
  tracked.observe_cascade(change(Operation::kDeleteWhere, row(-1, 20), nullptr));
  deliver(read, {1, 2});
  EXPECT_THAT(ids(read.finish_range()), ElementsAre(1));
  EXPECT_THAT(tracked.work().keys, ElementsAre(key(2)));
}

TEST_F(FencedReadTest, ADirtyKeyStaysDirtyUntilAReadGoesUntouchedOrIsExact) {
  for (const int id : {1, 2, 3}) tracked.mark_dirty(key(id));
  for (const bool exact : {false, true}) {
    FencedRead read(tracked, {.kind = Kind::kKeys, .keys = {key(1), key(2), key(3)}});
    tracked.observe(change(Operation::kUpdate, row(1, -1), row(-1, 7)));
    deliver(read, {1, 2});
    read.result->chunk.exact = exact;
    const std::vector<std::int64_t> written = ids(read.finish_keys().value());
    EXPECT_EQ(written,
              (exact ? std::vector<std::int64_t>{-3, 1, 2} : std::vector<std::int64_t>{-3, 2}));
    EXPECT_EQ(tracked.work().keys.contains(key(1)), !exact);
  }
}

TEST_F(FencedReadTest, ASweepDeletesOnlyRowsThatAreGoneAndWereNotWrittenSince) {
  FencedRead read(tracked, {.kind = Kind::kSweep, .keys = {key(1), key(2), key(3)}});
  tracked.observe(change(Operation::kInsert, nullptr, row(3, 30)));
  deliver(read, {1});
  EXPECT_THAT(ids(read.finish_keys().value()), ElementsAre(-2));
}

TEST_F(FencedReadTest, AWindowStopsGrowingAndSaysSo) {
  const FencedRead read(tracked, {.kind = Kind::kRange});
  for (int id = 0; id < 100'000; ++id) {
    tracked.observe(change(Operation::kInsert, nullptr, row(id, 0)));
  }
  EXPECT_TRUE(read.window().overflowed());
}

TEST_F(FencedReadTest, StoredWorkComesBackOrWidensWhenKeysAreSecret) {
  const TableWork work{.name = table->name, .ranges = {{key(5), ""}}, .keys = {key(1)}};
  const TableWork exact = TableWork::parse(work.serialize(true)).value();
  EXPECT_EQ(exact.ranges, work.ranges);
  EXPECT_EQ(exact.keys, work.keys);
  const TableWork widened = TableWork::parse(work.serialize(false)).value();
  EXPECT_THAT(widened.ranges, ElementsAre(KeyRange()));
  EXPECT_THAT(widened.keys, IsEmpty());
}

TEST_F(FencedReadTest, ACopyStartsAgainWhenDdlChangesTheOrderOfKeys) {
  const TableWork work{.ranges = {{key(5), ""}}};
  auto altered = std::make_shared<Table>(*table);
  const TableChange alter{TableChange::Kind::kAlter, table, altered, {{0}, {1}}};
  EXPECT_EQ(carry_over(work, alter).ranges, work.ranges);
  altered->columns[0].collation = "another";
  EXPECT_THAT(carry_over(work, alter).ranges, ElementsAre(KeyRange()));
}

}  // namespace
}  // namespace tailrace
