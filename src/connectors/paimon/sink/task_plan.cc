#include "connectors/paimon/sink/task_plan.h"

#include <algorithm>

#include "base/text.h"
#include "connectors/paimon/sink/history.h"
#include "connectors/paimon/sink/table_design.h"
#include "kit/apply/own_columns.h"
#include "kit/types/stored_table.h"
#include "model/shadow.h"

namespace tailrace::paimon {
namespace {

using Kind = TableChange::Kind;

Json make_task(const char* action, const std::string& path) {
  return Json().set("do", action).set("table", path);
}

Json with_step(Json task, const TableChange& step) {
  Json columns = Json::array();
  for (const ColumnSource& source : step.columns) {
    Json column = Json().set("fill", source.fill.to_hex());
    if (source.before) column.set("before", *source.before);
    columns.push(std::move(column));
  }
  task.set("before", serialize_table(*step.before)).set("after", serialize_table(*step.after));
  return task.set("columns", std::move(columns));
}

// Fails if the change would drop a column of the user's own that holds more than NULL.
Status protect_own_columns(const SchemaChange& change, Warehouse& warehouse) {
  for (const sql::GainedColumn& gained : sql::gained_columns(change)) {
    OpenTable* table = TRY(warehouse.find(TRY(path_of(gained.table))));
    if (table == nullptr) continue;
    TRY(table->refresh());
    const auto field = table->schema()->find_field(gained.name);
    if (!field) continue;
    TRY(table->select({}, {&*field, 1}, [&](const Value* row) -> Status {
      return row[*field].is_null() ? Status() : sql::own_column_in_the_way(gained);
    }));
  }
  return {};
}

class Planner {
 public:
  Planner(Warehouse& warehouse, const Settings& settings, const std::string& scratch)
      : warehouse_(warehouse), settings_(settings), scratch_(scratch) {}

  Status add(const TableChange& step) {
    const Table& table = step.before ? *step.before : *step.after;
    const std::string path = TRY(path_of(table.name));
    if (step.kind == Kind::kDrop) {
      schemas_[path] = nullptr;
      TRY(retire(table, path));
      has_snapshots_[path] = false;
      return {};
    }
    const SchemaPtr current = TRY(schema_at(path));
    if (step.kind == Kind::kCreate) {
      if (current) return match_fields(table, *current).transform([](const auto&) {});
      define(path, TRY(design_schema(table, settings_)));
      return {};
    }
    if (!current) return warehouse_.require(path).transform([](const auto&) {});
    if (step.kind == Kind::kAlter) return alter(path, current, step);
    if (step.kind == Kind::kMakeShadow) return make_shadow(*current, step);
    if (step.kind == Kind::kSwapShadow) return swap_shadow(path, current, step);
    if (step.kind == Kind::kRename) return rename(path, current, TRY(path_of(step.after->name)));
    tasks_.push_back(make_task(step.only_source ? "remove_source" : "truncate", path));
    if (step.only_source) {
      tasks_.back().set("source", *step.only_source).set("before", serialize_table(table));
    }
    return {};
  }

  std::vector<Json> take() { return std::move(tasks_); }

 private:
  // As the steps so far leave it. Null if there is no such table.
  Result<SchemaPtr> schema_at(const std::string& path) {
    if (const auto found = schemas_.find(path); found != schemas_.end()) return found->second;
    OpenTable* table = TRY(warehouse_.find(path));
    if (table == nullptr) return nullptr;
    TRY(table->refresh());
    return table->schema();
  }

  void define(const std::string& path, const SchemaPtr& schema) {
    schemas_[path] = schema;
    tasks_.push_back(
        make_task("define", path).set("id", schema->id).set("schema", schema->serialize()));
  }

  // As the steps so far leave it.
  Result<bool> has_snapshots(const std::string& path) {
    if (const auto found = has_snapshots_.find(path); found != has_snapshots_.end())
      return found->second;
    return !TRY(TableFolder(warehouse_.store(), path).list_numbered("snapshot")).empty();
  }

  // Clears the folder. A table that has a history is moved away, and any other is deleted.
  Status retire(const Table& table, const std::string& path) {
    const TableName& name = table.name;
    if (is_shadow(table) || settings_.keep_dropped == Duration(0) || !TRY(has_snapshots(path))) {
      tasks_.push_back(make_task("drop", path));
      return {};
    }
    for (int attempt = 1;; ++attempt) {
      const TableName kept = history_name(name, now_, attempt);
      const std::string to = TRY(path_of(kept));
      if (!TRY(warehouse_.store().list(to)).empty() || !history_paths_.insert(to).second) continue;
      Json task =
          make_task("keep", path).set("to", to).set("millis", settings_.keep_dropped.count());
      tasks_.push_back(task.set("shown", text("the history of {} is kept as the table {}",
                                              name.display(), kept.display())));
      return {};
    }
  }

  Status rename(const std::string& from, const SchemaPtr& schema, const std::string& to) {
    if (TRY(schema_at(to))) {
      return fail(ErrorKind::kConfig, text("{} is in the way", warehouse_.store().describe(to)),
                  "Move that table away, and run again.");
    }
    schemas_[from] = nullptr;
    schemas_[to] = schema;
    const bool brings_snapshots = TRY(has_snapshots(from));
    has_snapshots_[to] = brings_snapshots;
    has_snapshots_[from] = false;
    tasks_.push_back(make_task("move", from).set("to", to));
    return {};
  }

  Status alter(const std::string& path, const SchemaPtr& current, const TableChange& step) {
    const auto [schema, rebuilds] = TRY(evolve_schema(current, step, settings_));
    if (rebuilds) {
      schemas_[path] = schema;
      Json copy = make_task("copy", path).set("to", scratch_).set("schema", schema->serialize());
      tasks_.push_back(with_step(std::move(copy), step));
      TRY(retire(*step.before, path));
      tasks_.push_back(make_task("move", scratch_).set("to", path));
      return {};
    }
    if (schema != current) define(path, schema);
    if (!fills_of(step).empty()) tasks_.push_back(with_step(make_task("fill", path), step));
    return {};
  }

  Status make_shadow(SchemaDefinition schema, const TableChange& step) {
    TRY(add({.kind = Kind::kDrop, .before = step.shadow}));
    schema.id = 0;
    define(TRY(path_of(step.shadow->name)), TRY(TableSchema::make(std::move(schema))));
    return {};
  }

  // One more snapshot of the table keeps its history and tags, and reaches its streaming readers.
  Status swap_shadow(const std::string& path, const SchemaPtr& current, const TableChange& step) {
    const std::string shadow = TRY(path_of(step.shadow->name));
    TRY(warehouse_.require(shadow));
    const auto [schema, rebuilds] = TRY(evolve_schema(current, step, settings_));
    if (rebuilds) {
      TRY(add({.kind = Kind::kDrop, .before = step.before}));
      return rename(shadow, TRY(schema_at(shadow)), path);
    }
    if (schema != current) define(path, schema);
    tasks_.push_back(
        make_task("refill", path).set("from", shadow).set("after", serialize_table(*step.after)));
    return add({.kind = Kind::kDrop, .before = step.shadow});
  }

  Warehouse& warehouse_;
  const Settings& settings_;
  const std::string& scratch_;
  const std::int64_t now_ = wall_micros();
  std::map<std::string, SchemaPtr> schemas_;
  std::map<std::string, bool> has_snapshots_;
  std::set<std::string> history_paths_;
  std::vector<Json> tasks_;
};

}  // namespace

std::vector<Value> fills_of(const TableChange& step) {
  std::vector<Value> fills;
  for (std::size_t i = 0; i < step.columns.size(); ++i) {
    const Value fill = step.columns[i].fill.get();
    if (step.columns[i].before || fill.is_absent() || fill.is_null()) continue;
    fills.resize(step.after->columns.size());
    fills[i] = fill;
  }
  return fills;
}

Json publish_task(const std::string& path, const PreparedCommit& commit) {
  return make_task("publish", path).set("commit", commit.serialize());
}

Result<std::vector<Json>> plan_tasks(const SchemaChange& change, Warehouse& warehouse,
                                     const Settings& settings, const std::string& scratch) {
  TRY(protect_own_columns(change, warehouse));
  Planner planner(warehouse, settings, scratch);
  for (const TableChange& step : change.steps) {
    const Table& table = step.before ? *step.before : *step.after;
    TRY(within(text("target table {}", table.name.display()), planner.add(step)));
  }
  return planner.take();
}

}  // namespace tailrace::paimon
