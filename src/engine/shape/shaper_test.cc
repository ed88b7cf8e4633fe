#include "engine/shape/test_bench.h"

#include "kit/types/stored_table.h"

namespace tailrace::shaping {
namespace {

using enum Operation;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

const Value kAbsent;
const TablePtr kOrders =
    table("shop.orders", {integer("id"), integer("total"), collated_text("note")});
const TablePtr kUsers = table("crm.users", {integer("id"), collated_text("phone")});

std::string refusal(const ShapeOptions& options) {
  const auto shaper = Shaper::create(options, {});
  return shaper ? "accepted" : shaper.error().describe();
}

TEST(Placement, WithNoRulesAChangeKeepsItsOwnRows) {
  Bench bench({}, {.database = "copy"});
  EXPECT_EQ(bench.start({kOrders}), "create copy.orders");
  const Row row = {n(1), n(2), s("x")};
  std::vector<Change> out;
  ASSERT_EQ(bench.shaper->shape({.table = kOrders.get(), .after = row.data()}, bench.arena, out),
            true);
  EXPECT_EQ(out.at(0).after, row.data());
  EXPECT_EQ(out.at(0).table->name.display(), "copy.orders");
  EXPECT_EQ(bench.checkpoint.size(), 1U);
}

TEST(Placement, TheFirstRouteWinsAndItsDatabaseBeatsTheSinks) {
  const ShapeOptions options{.routes = {"shop.orders = sales", "shop.*=x.*", "crm.*=dw.*"}};
  EXPECT_EQ(Bench(options, {.database = "copy"}).start({kOrders, kUsers}),
            "create copy.sales; create dw.users");
  EXPECT_EQ(Bench(options).start({kOrders}), "create shop.sales");
  EXPECT_EQ(Bench(options, {.has_databases = false}).start({kOrders, kUsers}),
            "create sales; create users");
}

TEST(Placement, AClashIsRefusedWithTheRouteThatMendsIt) {
  const TablePtr other = table("eu.Orders", {integer("id")});
  const SinkTraits sqlite{.has_databases = false, .names_ignore_case = true};
  EXPECT_THAT(Bench({}, sqlite).start({kOrders, other}),
              HasSubstr("--route 'eu.Orders=eu_Orders'"));
  EXPECT_EQ(Bench({.routes = {"eu.Orders=eu_Orders"}}, sqlite).start({kOrders, other}),
            "create orders; create eu_Orders");
  EXPECT_THAT(Bench({.routes = {"eu.O*=orders"}}, sqlite).start({other, kOrders}),
              HasSubstr("would share"));
}

TEST(Placement, ASwapIsThreeRenames) {
  Bench bench({});
  const TablePtr spare = table("shop.spare", {integer("id")});
  bench.start({kOrders, spare});
  const TableChange away = rename(kOrders, "tmp");
  EXPECT_EQ(bench.plan({away, rename(spare, "orders"), rename(away.after, "spare")}),
            "rename shop.tmp; rename shop.orders; rename shop.spare");
  EXPECT_EQ(bench.last.target.statement, "THE STATEMENT");
}

TEST(Placement, AReloadEmptiesTheTargetBeforeItIsAltered) {
  Bench bench({});
  bench.start({kOrders});
  TableChange step = alter(kOrders, {integer("id"), collated_text("token")}, kAbsent);
  step.reload = true;
  EXPECT_EQ(bench.plan({step}), "truncate shop.orders; alter shop.orders; reload shop.orders");
}

TEST(Rules, MalformedOnesAreRefusedAndNeverQuoteAKey) {
  EXPECT_THAT(refusal({.routes = {"shop.orders"}}), HasSubstr("SOURCE=TARGET"));
  EXPECT_THAT(refusal({.routes = {"shop.a*=dw.a*"}}), HasSubstr("wildcard"));
  EXPECT_THAT(refusal({.routes = {"s*.a=a"}}), HasSubstr("must name a database"));
  EXPECT_THAT(refusal({.routes = {"/(/=a"}}), HasSubstr("regular expression"));
  EXPECT_THAT(refusal({.drop_columns = {"ssn"}}), HasSubstr("DATABASE.TABLE.COLUMN"));
  EXPECT_THAT(refusal({.filters = {"total >= 10"}}), HasSubstr("TABLE=CONDITION"));
  for (const char* mask : {"a.b.c=hmax:SECRET", "a.b.c:hmac:SECRET",
                           "a.b.c:hmac:SECRET==", "c=hmac:SECRET", "a.b.c=SECRET", "a.b.c=hmac:"}) {
    EXPECT_THAT(refusal({.masks = {mask}}), AllOf(HasSubstr("--mask"), Not(HasSubstr("SECRET"))));
  }
}

TEST(Rules, ChangingThemForACopiedTableIsRefused) {
  const ShapeOptions first{.masks = {"crm.users.phone=hmac:one"}, .filters = {"users=id > 1"}};
  Bench bench(first);
  bench.start({kUsers});
  const auto with = [&](auto member, const Lines& rules) {
    bench.options = first;
    bench.options.*member = rules;
    return bench.restart();
  };
  EXPECT_THAT(with(&ShapeOptions::masks, {"crm.users.phone=hmac:two"}), HasSubstr("masks"));
  EXPECT_THAT(with(&ShapeOptions::masks, {}), HasSubstr("masks"));
  EXPECT_THAT(with(&ShapeOptions::filters, {"users=id > 2"}), HasSubstr("filter"));
  EXPECT_THAT(with(&ShapeOptions::routes, {"users=people"}), HasSubstr("crm.people"));
  EXPECT_EQ(with(&ShapeOptions::filters, {"crm.*=`ID`>1"}), "");
  EXPECT_EQ(with(&ShapeOptions::routes, {"shop.*=dw.*"}), "");
  EXPECT_THAT(bench.shaper->unused_rules(), ElementsAre(HasSubstr("shop.*=dw.*")));
}

TEST(Rules, ANewerFormatIsRefused) {
  Bench bench({});
  bench.checkpoint["shape/format"] = R"({"version":2})";
  EXPECT_THAT(bench.restart(), HasSubstr("newer"));
}

TEST(Columns, AreDroppedAndRenamedAndIndexesAdapt) {
  Bench bench({.drop_columns = {"orders.NOTE"}, .rename_columns = {"shop.orders.total=sum"}});
  const TablePtr orders = table("shop.orders", kOrders->columns,
                                {{"both", Index::Kind::kUnique, {{"note"}, {"total"}}},
                                 {"one", Index::Kind::kPlain, {{"note"}}}});
  bench.start({orders});
  EXPECT_EQ(bench.target_columns(orders), "id int, sum int");
  EXPECT_THAT(bench.shaper->target_of(*orders)->indexes,
              ElementsAre(orders->indexes[0], Index{"both", Index::Kind::kPlain, {{"sum"}}}));
  EXPECT_EQ(bench.insert(orders, {n(1), n(2), s("x")}), "insert (1,2)");
  EXPECT_EQ(bench.shape(kUpdate, orders, {n(1), kAbsent, kAbsent}, {kAbsent, kAbsent, s("y")}), "");
  EXPECT_EQ(bench.shape(kDeleteWhere, orders, {kAbsent, kAbsent, s("x")}, {}), "read again");
}

TEST(Masks, AKeyMayBeHashedButNotRemoved) {
  EXPECT_THAT(Bench({.drop_columns = {"users.id"}}).start({kUsers}), HasSubstr("identifies"));
  EXPECT_THAT(Bench({.masks = {"users.id=null"}}).start({kUsers}), HasSubstr("identifies"));
  EXPECT_EQ(Bench({.masks = {"users.id=hmac:k"}}).start({kUsers}), "create crm.users");
}

TEST(Masks, HmacIsRfc4231sInBothImagesAndKeepsNull) {
  Bench bench({.masks = {"crm.users.phone=hmac:Jefe"}});
  bench.start({kUsers});
  EXPECT_EQ(bench.target_columns(kUsers), "id int, phone fixed text(64)");
  EXPECT_EQ(bench.shape(kUpdate, kUsers, {n(1), s("what do ya want for nothing?")},
                        {n(1), Value::null()}),
            "update (1,\"5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843\") "
            "(1,NULL)");
  EXPECT_EQ(bench.insert(kUsers, {n(1), n(42)}), bench.insert(kUsers, {n(1), s("42")}));
}

TEST(Masks, LeaveNoDefaultLabelFillStatementOrKey) {
  Bench bench(
      {.masks = {"users.grade=null", "users.pin*=hmac:SECRET"}, .on_ddl = DdlPolicy::kAdditive});
  bench.start({kUsers});
  const Column grade{.name = "grade",
                     .type = Type::kEnum,
                     .labels = {"SECRET"},
                     .default_value = OwnedValue(s("SECRET"))};
  const TableChange step = alter(
      kUsers, {integer("id"), collated_text("phone"), grade, collated_text("pin")}, s("SECRET"));
  ASSERT_EQ(bench.plan({step}), "alter crm.users");
  const TableChange& planned = bench.last.target.steps[0];
  std::string downstream = bench.last.target.statement + serialize_table(*planned.after);
  for (const ColumnSource& column : planned.columns) downstream += column.fill.get().describe();
  for (const auto& [name, entry] : bench.checkpoint) downstream += entry;
  EXPECT_THAT(downstream, AllOf(Not(HasSubstr("SECRET")), Not(HasSubstr("534543524554")),
                                Not(HasSubstr("STATEMENT"))));
  EXPECT_EQ(planned.columns[3].fill.get().bytes().size(), 64U);
}

TEST(Masks, FollowARenamedColumnAndTableEvenOutOfTheSelection) {
  Bench bench({.masks = {"crm.users.phone=null"}});
  bench.start({kUsers});
  const TableChange tel =
      alter(kUsers, {integer("id"), collated_text("tel")}, {}, {{"tel", "phone"}});
  EXPECT_EQ(bench.plan({tel}), "alter crm.users");
  const TableChange people = rename(tel.after, "people");
  EXPECT_EQ(bench.plan({people}), "rename crm.people");
  EXPECT_EQ(bench.insert(people.after, {n(1), s("555")}), "insert (1,NULL)");
  bench.deselect(people.after);
  bench.start({people.after});
  EXPECT_EQ(bench.insert(people.after, {n(1), s("555")}), "insert (1,NULL)");
}

TEST(Masks, CoverAShadowTableThroughItsSwap) {
  Bench bench({.masks = {"crm.users.phone=null"}});
  bench.start({kUsers});
  const TablePtr shadow = table("crm._users_gho", kUsers->columns);
  const TableChange tel =
      alter(shadow, {integer("id"), collated_text("tel")}, {}, {{"tel", "phone"}});
  bench.plan({create(shadow), tel});
  EXPECT_EQ(bench.insert(tel.after, {n(1), s("555")}), "insert (1,NULL)");
  const TableChange swap = rename(tel.after, "users");
  EXPECT_EQ(bench.plan({rename(kUsers, "_users_del"), swap}),
            "rename crm._users_del; rename crm.users");
  EXPECT_EQ(bench.insert(swap.after, {n(1), s("555")}), "insert (1,NULL)");
}

TEST(Masks, StopWhenAColumnMayHaveBeenRenamedOutOfSight) {
  Bench bench({.masks = {"crm.users.phone=null"}});
  bench.start({kUsers});
  const std::vector<TableChange> swap = {
      {Step::kDrop, kUsers},
      create(table("crm.users", {integer("id"), collated_text("tel")}), true)};
  EXPECT_THAT(bench.plan(swap), HasSubstr("lost its hidden column phone and gained tel"));
  bench.options.masks.emplace_back("crm.users.tel=null");
  ASSERT_EQ(bench.restart(), "");
  EXPECT_EQ(bench.plan(swap), "drop crm.users; create crm.users; reload crm.users");
}

TEST(Masks, AColumnRenamedIntoOneLosesItsValues) {
  Bench bench({.masks = {"crm.users.secret=null"}});
  bench.start({kUsers});
  ASSERT_EQ(bench.plan({alter(kUsers, {integer("id"), collated_text("secret")}, {},
                              {{"secret", "phone"}})}),
            "alter crm.users");
  EXPECT_TRUE(bench.last.target.steps[0].columns[1].fill.get().is_null());
}

TEST(Masks, ASlipIsRefusedBeforeAnyRowIsCopied) {
  for (const char* mask : {"crm.users.phnoe=null", "crm.user.phone=null", "crm.Users.phone=null"}) {
    EXPECT_THAT(Bench({.masks = {mask}}).start({kUsers}), HasSubstr("mean crm.users.phone?"));
  }
}

class Filtered : public testing::Test {
 protected:
  void SetUp() override { bench_.start({kOrders}); }

  std::string update(const Row& before, const Row& after) {
    return bench_.shape(kUpdate, kOrders, before, after);
  }

  Bench bench_{{.filters = {"shop.orders=total > 10"}}};
  const Row in_ = {n(1), n(11), s("x")};
  const Row out_ = {n(1), n(10), s("x")};
  const Row key_ = {n(1), kAbsent, kAbsent};
};

TEST_F(Filtered, AnUpdateThatCrossesItBecomesAnInsertOrDelete) {
  EXPECT_EQ(update(out_, in_), "insert (1,11,\"x\")");
  EXPECT_EQ(update(in_, out_), "delete (1,11,\"x\")");
  EXPECT_EQ(update(out_, out_), "");
  EXPECT_EQ(update(in_, in_), "update (1,11,\"x\") (1,11,\"x\")");
}

TEST_F(Filtered, PartialRowsApplyTolerantlyOrAreReadAgain) {
  EXPECT_EQ(bench_.shape(kDelete, kOrders, key_, {}), "~delete (1,-,-)");
  EXPECT_EQ(update(key_, {kAbsent, kAbsent, s("y")}), "~update (1,-,-) (-,-,\"y\")");
  EXPECT_EQ(update(key_, {kAbsent, n(3), kAbsent}), "~delete (1,-,-)");
  EXPECT_EQ(update(key_, {kAbsent, n(30), kAbsent}), "read again");
  EXPECT_EQ(bench_.shape(kUpdateWhere, kOrders, key_, {kAbsent, n(30), kAbsent}), "read again");
}

TEST_F(Filtered, ARowThatFailsItRemovesAStaleCopy) {
  EXPECT_EQ(bench_.shape(kRead, kOrders, {}, out_), "");
  EXPECT_EQ(bench_.shape(kRead, kOrders, out_, out_), "~delete (1,10,\"x\")");
  EXPECT_EQ(bench_.shape(kUpdate, kOrders, out_, out_, true), "~delete (1,10,\"x\")");
}

TEST_F(Filtered, ItFollowsARenamedColumnAndStopsForADroppedOne) {
  const TableChange sum = alter(kOrders, {integer("id"), integer("sum")}, {}, {{"sum", "total"}});
  EXPECT_EQ(bench_.plan({sum}), "alter shop.orders");
  EXPECT_EQ(bench_.insert(sum.after, {n(1), n(3)}), "");
  EXPECT_THAT(bench_.plan({alter(sum.after, {integer("id")})}), HasSubstr("no column total"));
}

TEST(OnDdl, AdditiveKeepsColumnsRowsAndTables) {
  Bench bench({.on_ddl = DdlPolicy::kAdditive});
  bench.start({kOrders});
  const TableChange step =
      alter(kOrders, {integer("id"), integer("total", 8), integer("tax")}, n(7));
  EXPECT_EQ(bench.plan({step}), "alter shop.orders");
  EXPECT_EQ(bench.last.target.steps[0].columns[3].fill.get(), n(7));
  EXPECT_EQ(bench.target_columns(step.after), "id int, total long, note text(20)?, tax int?");
  const Row row = {n(1), n(2), n(3)};
  EXPECT_EQ(bench.shape(kUpdate, step.after, row, row), "update (1,2,NULL,3) (1,2,-,3)");
  EXPECT_EQ(bench.plan({{Step::kTruncate, step.after}}), "");
  EXPECT_EQ(bench.insert(step.after, row), "~insert (1,2,NULL,3)");
  EXPECT_EQ(bench.plan({{Step::kDrop, step.after}}), "");
  EXPECT_EQ(bench.plan({create(kOrders)}), "");
  EXPECT_EQ(bench.insert(kOrders, {n(1), n(2), s("x")}), "~insert (1,2,\"x\",NULL)");
}

TEST(OnDdl, AdditiveStopsWhereItCouldNotBeExact) {
  Bench bench({.on_ddl = DdlPolicy::kAdditive});
  const TablePtr log = table("shop.log", {integer("a"), integer("b")});
  bench.start({kUsers, log});
  EXPECT_THAT(bench.plan({alter(kUsers, {integer("id"), integer("phone")})}),
              HasSubstr("no type holds both"));
  EXPECT_THAT(bench.plan({alter(kUsers, {collated_text("phone")})}),
              HasSubstr("must keep the key (id)"));
  EXPECT_THAT(bench.plan({alter(log, {integer("a")})}), HasSubstr("has no key"));
}

TEST(OnDdl, IgnoreMatchesColumnsByNameAndNeverRounds) {
  Bench bench({.on_ddl = DdlPolicy::kIgnore});
  const TablePtr prices = table("shop.prices", {integer("id"), decimal("price", 8, 2)});
  bench.start({prices, kUsers});
  const TableChange step = alter(prices, {integer("new"), decimal("price", 8, 1), integer("id")});
  EXPECT_EQ(bench.plan({step}), "");
  EXPECT_EQ(bench.insert(step.after, {n(9), Value::of_decimal("1.5"), n(1)}), "insert (1,1.50)");
  EXPECT_THAT(bench.plan({alter(step.after, {integer("id"), decimal("price", 8, 3)})}),
              HasSubstr("cannot hold exactly"));
  EXPECT_THAT(bench.plan({alter(kUsers, {integer("id")})}), HasSubstr("NOT NULL"));
}

TEST(OnDdl, StopNamesTheStatementButOnlyIfTheTargetWouldChange) {
  Bench bench({.drop_columns = {"users.scratch"}, .on_ddl = DdlPolicy::kStop});
  EXPECT_EQ(bench.start({kOrders, kUsers}), "create shop.orders; create crm.users");
  EXPECT_EQ(bench.plan({alter(kOrders, kOrders->columns)}), "");
  EXPECT_EQ(
      bench.plan({alter(kUsers, {integer("id"), collated_text("phone"), integer("scratch")})}), "");
  EXPECT_THAT(bench.plan({{Step::kTruncate, kOrders}}),
              AllOf(HasSubstr("THE STATEMENT"), HasSubstr("--on-ddl apply")));
}

TEST(MessageSinks, SeeEveryStatementUnderTheTargetsName) {
  Bench bench({.routes = {"shop.*=dw.*"}}, {.holds_tables = false});
  bench.start({kOrders});
  EXPECT_EQ(bench.plan({alter(kOrders, kOrders->columns)}), "alter dw.orders");
  EXPECT_EQ(bench.plan({{Step::kTruncate, kOrders}}), "truncate dw.orders");
}

}  // namespace
}  // namespace tailrace::shaping
