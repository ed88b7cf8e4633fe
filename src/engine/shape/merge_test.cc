#include <random>

#include "engine/shape/column_types.h"
#include "engine/shape/test_bench.h"

namespace tailrace::shaping {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const ShapeOptions kMerge{.routes = {"shop.o_*=dw.o"}};
const TablePtr kOne = table("shop.o_1", {integer("id"), integer("v")});
const TablePtr kTwo = table("shop.o_2", {integer("id"), integer("v")});

TEST(Merge, StartsWithItsFirstShardAndLabelsEveryUniqueKey) {
  const TablePtr shard = table("shop.o_1", kOne->columns, {{"v", Index::Kind::kUnique, {{"v"}}}});
  Bench bench(kMerge);
  EXPECT_EQ(bench.start({shard}), "create dw.o");
  const TablePtr target = bench.shaper->target_of(*shard);
  EXPECT_THAT(target->key, ElementsAre(0, 2));
  EXPECT_EQ(target->indexes[1].parts.back().column, kSourceColumn);
  EXPECT_EQ(bench.insert(shard, {n(1), n(2)}), "insert (1,2,\"shop.o_1\")");
  EXPECT_EQ(bench.shape(Operation::kUpdateWhere, shard, {{}, n(2)}, {{}, n(3)}),
            "update where (-,2,\"shop.o_1\") (-,3,-)");
}

TEST(Merge, DisjointKeysStayAsTheyAre) {
  Bench bench({.routes = {"shop.o_1=dw.o", "/shop\\.o_[2-9]/=dw.o"}, .keys_disjoint = true});
  EXPECT_EQ(bench.start({kOne, kTwo}), "create dw.o");
  EXPECT_THAT(bench.shaper->target_of(*kOne)->key, ElementsAre(0));
  EXPECT_EQ(bench.target_columns(kOne), "id int, v int, _tailrace_source text(129)");
}

TEST(Merge, ARollingAddReloadsOnlyShardsWithAFillValue) {
  const std::vector<Column> wider = {integer("id"), integer("v"), integer("w")};
  Bench bench(kMerge);
  bench.start({kOne, kTwo});
  EXPECT_EQ(bench.plan({alter(kOne, wider)}), "alter dw.o");
  EXPECT_EQ(bench.insert(kTwo, {n(1), n(2)}), "insert (1,2,\"shop.o_2\",NULL)");
  EXPECT_EQ(bench.plan({alter(kTwo, wider, n(5))}),
            "truncate dw.o of shop.o_2; alter dw.o; reload shop.o_2");
}

TEST(Merge, ShardsAreEmptiedAndLeaveOneByOne) {
  Bench bench(kMerge);
  bench.start({kOne, kTwo});
  EXPECT_EQ(bench.plan({{Step::kTruncate, kOne}}), "truncate dw.o of shop.o_1");
  EXPECT_TRUE(bench.last.target.state.empty());
  EXPECT_EQ(bench.plan({{Step::kDrop, kOne}}), "truncate dw.o of shop.o_1");
  const TableChange out = rename(kTwo, "old");
  EXPECT_EQ(bench.plan({out}), "truncate dw.o of shop.o_2; create shop.old; reload shop.old");
  EXPECT_EQ(bench.plan({rename(out.after, "o_3")}), "drop shop.old; reload shop.o_3");
}

TEST(Merge, ADeselectedShardKeepsItsRowsUntilItReturns) {
  Bench bench(kMerge);
  bench.start({kOne, kTwo});
  bench.deselect(kTwo);
  EXPECT_EQ(bench.plan({alter(kOne, {integer("id")})}), "alter dw.o");
  EXPECT_THAT(bench.target_columns(kOne), HasSubstr("v int?"));
  EXPECT_EQ(bench.plan({create(kTwo, true)}, true), "truncate dw.o of shop.o_2; reload shop.o_2");
}

TEST(Merge, UnlikeKeysOrTypesStopIt) {
  EXPECT_THAT(Bench(kMerge).start({kOne, table("shop.o_2", {integer("v")})}),
              HasSubstr("shop.o_1 has the key (id) and shop.o_2 has no key"));
  EXPECT_THAT(Bench(kMerge).start({kOne, table("shop.o_2", {integer("id"), collated_text("v")})}),
              HasSubstr("v is int in shop.o_1 and text(20) in shop.o_2"));
}

TEST(Merge, ThousandsOfShardsAreOneStep) {
  std::vector<TablePtr> shards;
  shards.reserve(5000);
  for (int i = 0; i < 5000; ++i) shards.push_back(table(text("shop.o_{}", i), kOne->columns));
  EXPECT_EQ(Bench(kMerge).start(shards), "create dw.o");
}

TEST(Widening, RespellsValuesExactlyOrNotAtAll) {
  Arena arena;
  const Column instant{.type = Type::kDateTime, .scale = 3};
  EXPECT_EQ(convert(n(-7), decimal("a", 9, 2), arena), Value::of_decimal("-7.00"));
  EXPECT_EQ(convert(Value::of_decimal("1.234"), decimal("a", 9, 2), arena), std::nullopt);
  EXPECT_EQ(convert(s("2026-12-25"), instant, arena), s("2026-12-25 00:00:00.000"));
  EXPECT_EQ(convert(s("2026-12-25 01:02:03.4"), instant, arena), s("2026-12-25 01:02:03.400"));
  EXPECT_EQ(convert(n(-1), integer("a", 4, true), arena), std::nullopt);
  EXPECT_EQ(convert(Value::of_raw_text("\x81"), collated_text("a"), arena), std::nullopt);
}

// Shards of one row each, and a target that does just what each plan says.
class Model {
 public:
  explicit Model(unsigned seed) : random_(seed) {}

  // Makes one random change to a shard, and carries out its plan.
  void step() {
    const std::string name = text("shop.o_{}", pick(3));
    const auto found = bench_.sources.find(table(name, {})->name);
    TableChange change = found == bench_.sources.end()
                             ? create(table(name, {integer("id"), decimal("a", 9, 0)}), true)
                         : pick(8) == 0 ? TableChange{Step::kDrop, found->second}
                                        : random_alter(found->second);
    Row row;
    for (std::size_t i = 0; change.after && i < change.after->columns.size(); ++i) {
      const Column& column = change.after->columns[i];
      if (change.reload) {
        row.push_back(i == 0 ? n(1) : random_value(column));
      } else {
        const ColumnSource& source = change.columns[i];
        row.push_back(source.before ? rows_[name][*source.before] : keep(source.fill));
      }
    }
    rows_[name] = row;
    ASSERT_THAT(bench_.plan({change}), testing::Not(HasSubstr("\n")));
    for (const TableChange& planned : bench_.last.target.steps) apply(planned);
    for (const TableName& source : bench_.last.reload) {
      ASSERT_TRUE(held_.emplace(source.display(), shaped(source)).second) << "it was not emptied";
    }
  }

  void expect_equal() {
    EXPECT_EQ(held_.size(), bench_.sources.size());
    for (const auto& [name, source] : bench_.sources) {
      ASSERT_EQ(*bench_.shaper->target_of(*source), *target_);
      EXPECT_EQ(describe_row(*target_, held_.at(name.display()).data()),
                describe_row(*target_, shaped(name).data()));
    }
  }

 private:
  std::size_t pick(std::size_t count) { return random_() % count; }

  Value keep(const OwnedValue& value) {
    const Value held = value.get();
    return held.has_bytes() ? Value::of_decimal(bench_.arena.copy(held.bytes())) : held;
  }

  Value random_value(const Column& column) {
    return convert(n(static_cast<std::int64_t>(pick(1000))), column, bench_.arena).value();
  }

  // Adds, drops, renames or retypes one of the columns a to d.
  TableChange random_alter(const TablePtr& before) {
    std::vector<Column> columns = before->columns;
    const std::string name(1, static_cast<char>('a' + pick(4)));
    const Column column = decimal(name, 9, static_cast<std::uint32_t>(pick(2)));
    const auto position = before->find_column(name);
    if (!position && columns.size() > 1 && pick(2) == 0) {
      const std::string old = std::exchange(columns.back().name, name);
      return alter(before, columns, {}, {{name, old}});
    }
    if (!position) {
      columns.push_back(column);
      return alter(before, columns, pick(2) == 0 ? Value::null() : random_value(column));
    }
    const bool retypes = pick(2) == 0;
    columns.erase(columns.begin() + static_cast<std::ptrdiff_t>(*position));
    if (retypes) columns.push_back(column);
    TableChange change = alter(before, columns);
    change.reload = retypes;
    return change;
  }

  Row shaped(const TableName& source) {
    std::vector<Change> out;
    const Change change{.table = bench_.sources.at(source).get(),
                        .after = rows_.at(source.display()).data()};
    EXPECT_EQ(bench_.shaper->shape(change, bench_.arena, out), true);
    return {out.at(0).after, out.at(0).after + target_->columns.size()};
  }

  void apply(const TableChange& step) {
    if (step.before) {
      ASSERT_EQ(*step.before, *target_);
    }
    if (step.after) target_ = step.after;
    if (step.kind == Step::kTruncate) held_.erase(step.only_source.value());
    if (step.kind != Step::kAlter) return;
    EXPECT_TRUE(!step.reload || held_.empty());
    for (auto& [label, row] : held_) {
      Row next;
      for (const ColumnSource& source : step.columns) {
        next.push_back(source.before ? row[*source.before] : keep(source.fill));
      }
      row = next;
    }
  }

  std::mt19937 random_;
  Bench bench_{kMerge};
  std::map<std::string, Row> rows_;
  TablePtr target_;
  std::map<std::string, Row> held_;
};

TEST(Merge, AfterAnyDdlTheTargetIsWhatAFreshCopyWouldBe) {
  for (unsigned seed = 0; seed < 30 && !HasFailure(); ++seed) {
    Model model(seed);
    for (int i = 0; i < 40 && !HasFailure(); ++i) {
      SCOPED_TRACE(text("seed {}, step {}", seed, i));
      model.step();
      model.expect_equal();
    }
  }
}

}  // namespace
}  // namespace tailrace::shaping
