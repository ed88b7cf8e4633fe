// What a sink that holds tables promises.

#include <array>

#include "base/text.h"
#include "kit/contract/row_text.h"
#include "kit/contract/sink_fixture.h"
#include "model/culprit.h"
#include "model/shadow.h"

namespace tailrace::contract {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::UnorderedElementsAre;
using Step = TableChange::Kind;

constexpr std::array<std::size_t, 1> kIdOnly{0};

class TableSink : public SinkFixture {
 protected:
  void SetUp() override {
    SinkFixture::SetUp();
    if (!traits().holds_tables) GTEST_SKIP() << "It holds messages.";
  }

  void start_with(const std::vector<std::string>& rows) {
    start();
    for (const std::string& row : rows) insert(row);
    commit({{"position", "1"}});
  }

  void alter(std::vector<TableChange> steps) {
    const Origin origin = owner->origin();
    must(owner->writer().alter({.steps = std::move(steps)}, &origin, {}));
  }

  TargetState state_of(const TablePtr& table) { return must(look()->inspect({&table, 1})).at(0); }
  SinkReader& reader() { return *owner->sink().reader(); }
  const Value* predicate(std::string_view row) { return parse_row(*people, row, arena_); }

  // The open transaction has a change to `people` that does not fit its rows.
  void expect_rejection() {
    const std::vector<std::string> before = committed(people);
    insert("9 innocent x");
    const Status outcome = owner->commit({{"position", "2"}});
    ASSERT_FALSE(outcome);
    EXPECT_EQ(outcome.error().kind, ErrorKind::kRejected) << outcome.error().message;
    ASSERT_NE(outcome.error().culprit, nullptr) << outcome.error().message;
    EXPECT_EQ(outcome.error().culprit->end, Culprit::End::kTarget);
    EXPECT_TRUE(outcome.error().culprit->tables == std::vector{people->name});
    // Whatever these return, no commit may follow the one that failed.
    std::ignore = owner->writer().commit({{"position", "3"}});
    std::ignore = owner->writer().flush();
    restart();
    EXPECT_EQ(owner->first_checkpoint(), Checkpoint({{"position", "1"}}));
    EXPECT_EQ(committed(people), before);
  }

 private:
  Arena arena_;
};

TEST_P(TableSink, ChangesHaveTheEffectOfBeingAppliedInOrder) {
  start_with({"1 ann x", "2 bob x", "3 cy x", "4 di x"});
  update("1 ann x", "1 ann y");
  update("1 ann y", "1 anne NULL");
  erase("2 bob x");
  insert("2 béa x");
  insert("5 eve x");
  erase("5 eve x");
  // Two rows swap their keys.
  update("3 cy x", "6 cy x");
  update("4 di x", "3 di x");
  update("6 cy x", "4 cy x");
  commit();
  EXPECT_THAT(committed(people), ElementsAre("1 anne NULL", "2 béa x", "3 di x", "4 cy x"));
}

TEST_P(TableSink, APartialUpdateLeavesTheAbsentValuesAlone) {
  start_with({"1 ann x", "2 bob x", "3 cy x"});
  update("1 _ _", "_ _ y");
  update("1 _ _", "_ anne _");
  update("2 _ _", "4 _ NULL");
  erase("3 _ _");
  insert("5 eve x");
  update("5 _ _", "_ _ z");
  commit();
  EXPECT_THAT(committed(people), ElementsAre("1 anne y", "4 bob NULL", "5 eve z"));
}

TEST_P(TableSink, AnInsertOverARowIsRejected) {
  start_with({"1 ann x"});
  insert("1 bob x");
  expect_rejection();
}

TEST_P(TableSink, AnUpdateOfAMissingRowIsRejected) {
  start_with({"1 ann x"});
  update("2 bob x", "2 bob y");
  expect_rejection();
}

TEST_P(TableSink, APartialUpdateOfAMissingRowIsRejected) {
  start_with({"1 ann x"});
  update("2 _ _", "_ _ y");
  expect_rejection();
}

TEST_P(TableSink, ADeleteOfAMissingRowIsRejected) {
  start_with({"1 ann x"});
  erase("2 bob x");
  expect_rejection();
}

TEST_P(TableSink, ATolerantChangeReplacesWhatIsInItsWayAndMindsNoMissingRow) {
  start_with({"1 ann x", "2 bob x", "3 cy x"});
  owner->set_tolerant(true);
  insert("1 anne y");
  update("2 bob x", "3 bob x");
  update("4 di x", "4 di y");
  update("5 _ _", "_ _ y");
  erase("6 fay x");
  commit();
  EXPECT_THAT(committed(people), ElementsAre("1 anne y", "3 bob x", "4 di y"));
}

TEST_P(TableSink, ACopiedRowReplacesAnOlderOne) {
  start_with({"1 ann x"});
  owner->write(people, Operation::kRead, "1 anne y", "1 anne y");
  owner->write(people, Operation::kRead, "", "2 bob x");
  commit();
  EXPECT_THAT(committed(people), ElementsAre("1 anne y", "2 bob x"));
}

TEST_P(TableSink, APredicateReachesEveryRowThatMatchesAtItsPlaceInTheOrder) {
  start_with({"1 ann x", "2 bob y", "3 cy z"});
  insert("4 di x");
  insert("5 eve y");
  owner->write(people, Operation::kDeleteWhere, "_ _ x", "");
  owner->write(people, Operation::kUpdateWhere, "_ _ y", "_ _ x");
  owner->write(people, Operation::kDeleteWhere, "_ _ nowhere", "");
  owner->write(people, Operation::kUpdateWhere, "_ cy y", "_ _ NULL");
  insert("6 fay y");
  commit();
  EXPECT_THAT(committed(people), ElementsAre("2 bob x", "3 cy z", "5 eve x", "6 fay y"));
}

TEST_P(TableSink, AChangeToATableWithNoKeyReachesExactlyOneEqualRow) {
  people = define("people", {"id", "name", "town"}, /*has_key=*/false);
  start_with({"1 ann x", "1 ann x", "1 ann x", "1 ANN x", "2 bob NULL", "2 bob NULL"});
  erase("1 ann x");
  update("2 bob NULL", "2 bob y");
  insert("2 bob y");
  commit();
  EXPECT_THAT(committed(people),
              ElementsAre("1 ANN x", "1 ann x", "1 ann x", "2 bob NULL", "2 bob y", "2 bob y"));
}

TEST_P(TableSink, ATruncationIsPartOfTheOpenTransaction) {
  start_with({"1 ann x"});
  const SchemaChange truncation{.steps = {{.kind = Step::kTruncate, .before = people}}};
  must(owner->writer().truncate(truncation, owner->origin()));
  EXPECT_THAT(rows_in(owner->sink(), people), IsEmpty());
  must(owner->writer().abort());
  EXPECT_THAT(rows_in(owner->sink(), people), ElementsAre("1 ann x"));
  insert("2 bob x");
  must(owner->writer().truncate(truncation, owner->origin()));
  insert("1 anne y");
  commit();
  EXPECT_THAT(committed(people), ElementsAre("1 anne y"));
}

TEST_P(TableSink, ATruncationForOneSourceLeavesTheRowsOfTheOthers) {
  people = define("people", {"id", std::string(kSourceColumn)});
  start_with({"1 east", "2 west", "3 north"});
  const auto only = [&](const char* source) {
    return TableChange{.kind = Step::kTruncate, .before = people, .only_source = source};
  };
  must(owner->writer().truncate({.steps = {only("east")}}, owner->origin()));
  commit();
  alter({only("north")});
  EXPECT_THAT(committed(people), ElementsAre("2 west"));
}

TEST_P(TableSink, ATableIsCreatedOnceAndCanBeEmptiedAndDropped) {
  start_with({"1 ann x"});
  create(people);
  EXPECT_EQ(state_of(people), TargetState::kHasRows);
  alter({{.kind = Step::kTruncate, .before = people}});
  EXPECT_EQ(state_of(people), TargetState::kEmpty);
  alter({{.kind = Step::kDrop, .before = people}});
  EXPECT_EQ(state_of(people), TargetState::kMissing);
}

TEST_P(TableSink, InspectRefusesATableThatCouldNotHoldTheRows) {
  start();
  const TablePtr wider = define("people", {"id", "name", "town", "country"});
  EXPECT_FALSE(look()->inspect({&wider, 1}));
}

TEST_P(TableSink, AlterKeepsRenamedColumnsAndFillsNewOnes) {
  start_with({"1 ann x"});
  const TablePtr after = define("people", {"id", "first_name", "country"});
  const OwnedValue fill(Value::of_text("peru"));
  alter({{.kind = Step::kAlter,
          .before = people,
          .after = after,
          .columns = {{0}, {1}, {.fill = fill}}}});
  people = after;
  insert("2 bob chad");
  commit();
  EXPECT_THAT(committed(people), ElementsAre("1 ann peru", "2 bob chad"));
}

TEST_P(TableSink, TheStepsOfAnAlterHappenInOrder) {
  start_with({"1 ann x"});
  const TablePtr other = define("other", {"id", "name", "town"});
  const TablePtr aside = define("aside", {"id", "name", "town"});
  create(other);
  owner->write(other, Operation::kInsert, "", "2 bob x");
  commit();
  alter({{Step::kRename, people, aside},
         {Step::kRename, other, people},
         {Step::kRename, aside, other}});
  insert("3 cy x");
  commit();
  EXPECT_THAT(committed(people), ElementsAre("2 bob x", "3 cy x"));
  EXPECT_THAT(committed(other), ElementsAre("1 ann x"));
  EXPECT_EQ(state_of(aside), TargetState::kMissing);
}

TEST_P(TableSink, AShadowIsFilledAndAlteredUnseenAndThenReplacesEveryRow) {
  if (!traits().keeps_additions) GTEST_SKIP() << "Its shadows are made by the other steps.";
  start_with({"1 ann x", "2 bob y"});
  const TablePtr after = define("people", {"id", "town", "land"});
  const std::vector<ColumnSource> columns{{0}, {2}, {}};
  const TablePtr first = shadow_definition(*people, "_tailrace_new");
  const TablePtr shadow = shadow_definition(*after, "_tailrace_new");
  const TableChange make{.kind = Step::kMakeShadow, .before = people, .shadow = first};
  alter({make});
  owner->write(first, Operation::kInsert, "", "9 stray z");
  commit();
  alter({make, {Step::kAlter, first, shadow, columns, /*reload=*/true}});
  owner->write(shadow, Operation::kInsert, "", "2 y chad");
  owner->write(shadow, Operation::kInsert, "", "3 z peru");
  commit();
  EXPECT_THAT(committed(people), ElementsAre("1 ann x", "2 bob y"));
  alter({{.kind = Step::kSwapShadow,
          .before = people,
          .after = after,
          .columns = columns,
          .reload = true,
          .shadow = shadow}});
  people = after;
  insert("4 w fiji");
  commit();
  EXPECT_THAT(committed(people), ElementsAre("2 y chad", "3 z peru", "4 w fiji"));
  EXPECT_EQ(state_of(shadow), TargetState::kMissing);
}

TEST_P(TableSink, ReadBackSeesTheOpenTransactionAndLeavesItOpen) {
  start_with({"1 ann x", "2 bob x"});
  erase("1 ann x");
  update("2 _ _", "_ _ y");
  insert("3 cy y");
  EXPECT_THAT(rows_in(owner->sink(), people), ElementsAre("2 bob y", "3 cy y"));
  insert("4 di y");
  EXPECT_THAT(spell_rows(*must(reader().find(*people, std::array{predicate("_ _ y")}, kIdOnly))),
              UnorderedElementsAre("2 _ _", "3 _ _", "4 _ _"));
  erase("3 cy y");
  EXPECT_THAT(spell_rows(*must(reader().scan(*people, nullptr, {}, kIdOnly, 10))),
              UnorderedElementsAre("2 _ _", "4 _ _"));
  EXPECT_THAT(committed(people), ElementsAre("1 ann x", "2 bob x"));
  commit();
  EXPECT_THAT(committed(people), ElementsAre("2 bob y", "4 di y"));
}

TEST_P(TableSink, ReadBackGivesEachRowThatAnyPredicateMatchesOnce) {
  start_with({"1 ann x", "2 bob y", "3 cy y", "4 di z"});
  const std::array predicates{predicate("_ _ y"), predicate("_ _ x"), predicate("_ _ y"),
                              predicate("_ _ nowhere")};
  const BatchPtr found = must(reader().find(*people, predicates, std::array<std::size_t, 2>{0, 1}));
  EXPECT_THAT(spell_rows(*found), UnorderedElementsAre("1 ann _", "2 bob _", "3 cy _"));
  for (const Change& change : found->changes) EXPECT_EQ(change.operation, Operation::kRead);
  EXPECT_THAT(spell_rows(*must(reader().find(*people, {}, kIdOnly))), IsEmpty());
  std::vector<std::string> visited;
  must(reader().visit_rows(*people, predicates,
                           [&](const Batch& batch) { visited.append_range(spell_rows(batch)); }));
  EXPECT_THAT(visited, UnorderedElementsAre("1 ann x", "2 bob y", "3 cy y"));
}

TEST_P(TableSink, ScansPageThroughTheRowsInOneOrder) {
  std::vector<std::string> rows;
  for (const int id : {300, -1, 7, 0, 256, 20, 1, -300})
    rows.push_back(text("{} n {}", id, id < 5 ? "x" : "y"));
  start_with(rows);
  // The order is the sink's own, so the keys are known only from a first scan.
  const auto scan = [&](const Value* where, const KeyRange& range, std::size_t limit) {
    const BatchPtr page = must(reader().scan(*people, where, range, kIdOnly, limit));
    std::vector<std::int64_t> ids;
    for (const Change& change : page->changes) ids.push_back(change.after[0].as_signed());
    return ids;
  };
  const std::vector<std::int64_t> all = scan(nullptr, {}, 100);
  ASSERT_THAT(all, UnorderedElementsAre(-300, -1, 0, 1, 7, 20, 256, 300));
  EXPECT_THAT(scan(nullptr, {}, 3), ElementsAre(all[0], all[1], all[2]));
  EXPECT_THAT(scan(nullptr, {.after = encoded_key(all[2])}, 3),
              ElementsAre(all[3], all[4], all[5]));
  EXPECT_THAT(scan(nullptr, {.after = encoded_key(all[7])}, 3), IsEmpty());
  EXPECT_THAT(scan(nullptr, {encoded_key(all[1]), encoded_key(all[3])}, 100),
              ElementsAre(all[2], all[3]));
  std::vector<std::int64_t> matching = all;
  std::erase_if(matching, [](std::int64_t id) { return id < 5; });
  EXPECT_THAT(scan(predicate("_ _ y"), {}, 2), ElementsAre(matching[0], matching[1]));
  // A bound need not be the key of a row that is still there.
  erase(text("{} _ _", all[5]));
  EXPECT_THAT(scan(nullptr, {.after = encoded_key(all[5])}, 3), ElementsAre(all[6], all[7]));
}

INSTANTIATE_TEST_SUITE_P(, TableSink, testing::ValuesIn(subjects().sinks), TableSink::name_of);
// A program may test only sources.
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(TableSink);

}  // namespace
}  // namespace tailrace::contract
