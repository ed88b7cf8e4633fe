#include "kit/apply/sql_sink.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "base/large_bytes.h"
#include "base/text.h"
#include "kit/apply/unfit_values.h"
#include "model/columns.h"
#include "model/culprit.h"

namespace tailrace::sql {
namespace {

Result<Query> query_within(const Table& table, const KeyRange& range) {
  Query query{.after = TRY(Value::decode_all(range.after)),
              .last = TRY(Value::decode_all(range.last))};
  const auto fits = [&](const auto& key) { return key.empty() || key.size() == table.key.size(); };
  if (!table.key.empty() && fits(query.after) && fits(query.last)) return query;
  return fail(ErrorKind::kFatal, text("{} cannot be read by that key", table.name.display()));
}

}  // namespace

SqlSink::SqlSink(const SinkOptions& options, ApplyQueue::Job idle, Duration idle_interval)
    : fold_bytes_(options.memory * 2 / 5),
      queue_(options.memory / 2, std::move(idle), idle_interval) {}

Result<std::optional<Sink::Ownership>> SqlSink::acquire() {
  std::optional<Checkpoint> checkpoint = TRY(take_over());
  if (!checkpoint) return std::nullopt;
  return Ownership{this, std::move(*checkpoint)};
}

Status SqlSink::write(const BatchPtr& owner, std::span<const Change> changes) {
  TRY(settle(fold(owner, changes)));
  // A row that is too large for the budget is applied before the caller goes to read another.
  const bool is_oversized = owner != nullptr && owner->bytes() > std::max(fold_bytes_, kLargeBytes);
  return is_oversized ? queue_.wait() : Status();
}

Status SqlSink::commit(const CheckpointEdits& edits) {
  TRY(settle(drain()));
  return settle(submit_commit(edits));
}

Status SqlSink::abort() {
  folder_.take();
  return settle(submit_rollback());
}

Result<std::uint64_t> SqlSink::durable_commits() {
  TRY(queue_.state());
  return durable_commits_.load();
}

Status SqlSink::flush() {
  return queue_.wait();
}

Status SqlSink::alter(const SchemaChange& change, const Origin* /*origin*/,
                      const CheckpointEdits& edits) {
  TRY(queue_.wait());
  for (const TableChange& step : change.steps) {
    if (step.before) layouts_.erase(step.before->name);
    if (step.after) layouts_.erase(step.after->name);
    if (step.shadow) layouts_.erase(step.shadow->name);
  }
  return settle(run_alter(change, edits));
}

Result<BatchPtr> SqlSink::find(const Table& table, std::span<const Value* const> predicates,
                               std::span<const std::size_t> columns) {
  if (predicates.empty()) return std::make_shared<Batch>();
  return read(table, {.predicates = predicates, .columns = columns});
}

Result<BatchPtr> SqlSink::scan(const Table& table, const Value* where, const KeyRange& range,
                               std::span<const std::size_t> columns, std::size_t limit) {
  Query query = TRY(query_within(table, range));
  query.columns = columns;
  query.limit = limit;
  query.predicates = none_or(where);
  return read(table, query);
}

Status SqlSink::visit_rows(const Table& table, std::span<const Value* const> predicates,
                           const std::function<void(const Batch&)>& visit) {
  std::vector<std::size_t> columns(table.columns.size());
  std::ranges::iota(columns, 0);
  const BatchPtr rest = TRY(read(table, {.predicates = predicates, .columns = columns}, visit));
  visit(*rest);
  return {};
}

Result<std::optional<std::string>> SqlSink::digest(const Table& table, const KeyRange& range) {
  const Query query = TRY(query_within(table, range));
  TRY(settle(drain()));
  const LayoutPtr layout = TRY(layout_of(table));
  return run_digest(*layout, query);
}

Result<std::optional<std::string>> SqlSink::find_own_values(const Table& table) {
  TRY(settle(drain()));
  layouts_.erase(table.name);  // The column may be newer than the layout.
  return run_own_values_query(table);
}

Result<OwnColumns::Displacement> SqlSink::displacement(const Table& table) {
  const LayoutPtr layout = TRY(layout_of(table));
  Displacement found{.has_own_columns = layout->has_extra_columns};
  for (const Layout::ImpliedIndex& index : layout->implied_indexes) {
    if (index.is_key) continue;
    std::vector<UniqueColumn>& columns = found.indexes.emplace_back();
    for (const auto [column, prefix] : std::views::zip(index.columns, index.prefixes)) {
      columns.push_back(
          {column, layout->places[column].definition.nullable, !layout->writes(column), prefix});
    }
  }
  return found;
}

Result<BatchPtr> SqlSink::find_colliding(const Table& table, std::span<const UniqueColumn> index,
                                         std::span<const Value* const> predicates,
                                         std::span<const std::size_t> columns) {
  if (predicates.empty()) return std::make_shared<Batch>();
  std::vector<std::size_t> prefixes(table.columns.size());
  for (const UniqueColumn& part : index) prefixes[part.column] = part.prefix;
  return read(table, {.predicates = predicates, .prefixes = prefixes, .columns = columns});
}

Result<bool> SqlSink::keeps_order(const Table& table, std::size_t column) {
  const LayoutPtr layout = TRY(layout_of(table));
  return layout->writes(column) &&
         can_bound(table.columns[column], layout->places[column].definition);
}

Status SqlSink::delete_within(const BatchPtr& owner, const Change& change,
                              const KeyRegion& region) {
  TRY(settle(drain()));
  Plan plan{.owners = {owner}};
  plan.steps.push_back({.kind = Step::Kind::kDeleteWhere,
                        .tolerant = true,
                        .layout = TRY(layout_of(*change.table)),
                        .rows = {{change.before, nullptr}},
                        .region = region});
  return settle(submit_plan(std::move(plan)));
}

bool SqlSink::can_bound(const Column& source, const Column& target) const {
  if (source.type == Type::kText) {
    return target.type == Type::kText &&
           (target.collation.empty() || target.collation.ends_with("_bin"));
  }
  return has_date(source) ? has_date(target) : target.type == Type::kInteger && !is_boolean(target);
}

Status SqlSink::fold(const BatchPtr& owner, std::span<const Change> changes) {
  // The budget is checked only so often, and never before an owner has given some changes.
  constexpr std::size_t kStride = 4096;
  while (!changes.empty()) {
    const auto some = changes.first(std::min(changes.size(), kStride));
    changes = changes.subspan(some.size());
    folder_.hold(owner);
    const Table* known = nullptr;
    for (const Change& change : some) {
      if (change.table != known && !folder_.knows(change.table)) {
        folder_.introduce(TRY(layout_of(*change.table)));
      }
      known = change.table;
      folder_.add(change);
    }
    if (folder_.bytes() >= fold_bytes_) TRY(drain());
  }
  return {};
}

Status SqlSink::drain() {
  Plan plan = folder_.take();
  TRY(isolate_doubtful_rows(plan));
  return plan.steps.empty() ? Status() : submit_plan(std::move(plan));
}

Result<LayoutPtr> SqlSink::layout_of(const Table& table) {
  LayoutPtr& layout = layouts_[table.name];
  if (layout == nullptr || layout->table.get() != &table) {
    layout = TRY(blame_target_for_rows(table.name, describe(table.shared_from_this())));
  }
  return layout;
}

Result<BatchPtr> SqlSink::read(const Table& table, const Query& query, FoundRows::Visitor visit) {
  TRY(settle(drain()));
  const LayoutPtr layout = TRY(layout_of(table));
  FoundRows rows(layout->table, std::move(visit));
  const Status status = run_query(*layout, query, rows);
  TRY(!status && status.error().kind == ErrorKind::kTransient ? settle(status) : status);
  return rows.batch();
}

Status SqlSink::settle(Status status) {
  if (status) return {};
  TRY(queue_.submit([&] { return status; }, 0));
  return queue_.wait();
}

}  // namespace tailrace::sql
