#include "connectors/paimon/sink/tasks.h"

#include <algorithm>

#include "base/fault.h"
#include "base/log.h"
#include "base/text.h"
#include "connectors/paimon/sink/binding.h"
#include "connectors/paimon/sink/history.h"
#include "connectors/paimon/sink/table_design.h"
#include "kit/apply/own_columns.h"
#include "kit/objects/parallel.h"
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

Result<TableChange> step_of(const Json& task) {
  TableChange step{.kind = Kind::kAlter};
  step.before = TRY(parse_table(task["before"].string()));
  step.after = TRY(parse_table(task["after"].string()));
  for (const Json& column : task["columns"].items()) {
    ColumnSource source{.fill = TRY(OwnedValue::from_hex(column["fill"].string()))};
    if (!column["before"].is_null()) source.before = column["before"].integer();
    step.columns.push_back(std::move(source));
  }
  step.columns.resize(step.after->columns.size());
  return step;
}

// The values that the new columns have in old rows, where they are not NULL. Empty if all are.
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

// The task of a table whose folder was removed is skipped, so that the pipeline can start and leave
// that table out. Any later use of the table says that it is gone.
class Worker {
 public:
  Worker(columnar::Journal& journal, Warehouse& warehouse, const Settings& settings)
      : journal_(journal), warehouse_(warehouse), store_(warehouse.store()), settings_(settings) {}

  // The tasks of a commit of rows, each for another table.
  Status publish_all(std::span<const Json> tasks) {
    std::vector<OpenTable*> tables;
    tables.reserve(tasks.size());
    for (const Json& task : tasks) tables.push_back(TRY(warehouse_.find(task["table"].string())));
    TRY(objects::in_parallel(tasks.size(), store_.concurrency(), [&](std::size_t i) -> Status {
      if (tables[i] == nullptr) return {};
      TRY(warehouse_.require_intact(*tables[i]));
      return publish(*tables[i], PreparedCommit::parse(tasks[i]["commit"]));
    }));
    for (OpenTable* table : tables) {
      if (table != nullptr) mark(*table);
    }
    return {};
  }

  // A task of a schema change.
  Status run(const Json& task) {
    const std::string action = task["do"].string();
    const std::string path = task["table"].string();
    if (action == "define") {
      const std::int64_t id = task["id"].integer();
      if (id > 0 && TRY(warehouse_.find(path)) == nullptr) return {};
      if (id == 0) journal_.set_mark(path, {});
      return define(path, id, task["schema"].string());
    }
    if (action == "drop") return drop(path);
    if (action == "move") {
      journal_.set_mark(task["to"].string(), journal_.mark_of(path));
      return move(path, task["to"].string());
    }
    if (action == "keep") {
      TRY(move(path, task["to"].string()));
      keep_as_history(journal_, task["to"].string(), task["shown"].string(),
                      Duration(task["millis"].integer()));
      return {};
    }
    OpenTable* found = TRY(warehouse_.find(path));
    if (found == nullptr) return action == "copy" ? drop(task["to"].string()) : Status();
    OpenTable& table = *found;
    TRY(table.refresh());
    TRY(warehouse_.require_intact(table));
    TRY(warehouse_.tidy(table));
    TRY(change_rows(table, task));
    mark(table);
    return {};
  }

 private:
  void mark(OpenTable& table) {
    journal_.set_mark(table.log().folder().path(), table.log().head_mark());
  }

  Status change_rows(OpenTable& table, const Json& task) {
    const std::string action = task["do"].string();
    if (action == "truncate") return truncate(table);
    if (action == "remove_source") return remove_source(table, task);
    if (action == "refill") return refill(table, task);
    const TableChange step = TRY(step_of(task));
    if (action == "copy") return copy(table, step, task["to"].string(), task["schema"].string());
    return rewrite(table, step.after, {}, fills_of(step).data());
  }

  Status publish(OpenTable& table, const PreparedCommit& commit) {
    TRY(table.log().publish(commit, warehouse_.author(), warehouse_.namer()));
    fault_point("paimon.after_snapshot");
    return {};
  }

  Status define(const std::string& path, std::int64_t id, const std::string& schema) {
    const std::string name = text("{}/schema/schema-{}", path, id);
    if (TRY(store_.swap(name, schema, ""))) return {};
    if (const auto held = TRY(store_.get(name)); held && held->contents == schema) return {};
    return fail(ErrorKind::kFatal, text("another program has written {}", store_.describe(name)),
                "Remove that file, run again, and then repeat that program's change.");
  }

  Status drop(const std::string& path) {
    journal_.set_mark(path, {});
    return warehouse_.remove(path);
  }

  // The schemas appear last, so readers see the table only when it is whole.
  Status move(const std::string& from, const std::string& to) {
    warehouse_.forget(to);
    TRY(store_.move_folder(from, to, "schema"));
    fault_point("paimon.during_move");
    return drop(from);
  }

  Status truncate(OpenTable& table) {
    SnapshotLog& log = table.log();
    if (log.buckets().empty()) return {};
    std::vector<ManifestEntry> entries;
    for (const auto& [home, files] : log.buckets()) {
      for (const FilePtr& file : files) entries.push_back({false, file});
    }
    const PreparedCommit commit = TRY(log.prepare(kOverwrite, entries, {}, warehouse_.namer()));
    if (TRY(log.publish(commit, warehouse_.author(), warehouse_.namer()))) {
      return table.expiry().run();
    }
    return fail(ErrorKind::kTransient, "another program compacted a table as it was emptied");
  }

  Status remove_source(OpenTable& table, const Json& task) {
    const TablePtr before = TRY(parse_table(task["before"].string()));
    const auto column = before->find_column(kSourceColumn);
    if (!column) return fail(ErrorKind::kFatal, "a merged table lacks its column of sources");
    const std::string source = task["source"].string();
    std::vector<Value> where(before->columns.size());
    where[*column] = Value::of_text(source);
    const Value* predicate = where.data();
    return rewrite(table, before, {&predicate, 1}, nullptr);
  }

  Status rewrite(OpenTable& table, const TablePtr& definition,
                 std::span<const Value* const> predicates, const Value* assigned) {
    Binding binding = TRY(Binding::make(definition, table, settings_));
    TRY(binding.apply_where(predicates, assigned, [&] { return relieve(table); }));
    return publish_work(table);
  }

  // Replaces all the table's rows with those of another, in one snapshot.
  Status refill(OpenTable& table, const Json& task) {
    const TablePtr definition = TRY(parse_table(task["after"].string()));
    OpenTable& shadow = *TRY(warehouse_.require(task["from"].string()));
    TRY(shadow.refresh());
    TRY(warehouse_.require_intact(shadow));
    const Binding from = TRY(Binding::make(definition, shadow, settings_));
    Binding to = TRY(Binding::make(definition, table, settings_));
    TRY(to.apply_where({}, nullptr, [&] { return relieve(table); }));
    std::vector<Value> row(definition->columns.size());
    TRY(shadow.select({}, shadow.schema()->all_fields(), [&](const Value* held) -> Status {
      Arena arena;
      for (std::size_t i = 0; i < row.size(); ++i) row[i] = from.value_of(held, i, arena);
      TRY(to.apply(
          {.operation = Operation::kRead, .table = definition.get(), .after = row.data()}));
      return relieve(table);
    }));
    return publish_work(table);
  }

  Status publish_work(OpenTable& table) {
    if (!table.has_work()) return {};
    TRY(publish(table, TRY(table.prepare())));
    TRY(warehouse_.maintain(table));
    return warehouse_.cancel_compaction();
  }

  Status copy(OpenTable& table, const TableChange& step, const std::string& path,
              const std::string& schema) {
    log_info(text("rebuilding {}, since Paimon cannot make this change in place",
                  step.after->name.display()));
    TRY(drop(path));
    TRY(define(path, 0, schema));
    OpenTable& copy = *TRY(warehouse_.require(path));
    const Binding from = TRY(Binding::make(step.before, table, settings_));
    const Binding to = TRY(Binding::make(step.after, copy, settings_));
    std::vector<Value> row;
    row.reserve(step.columns.size());
    for (const ColumnSource& source : step.columns) {
      row.push_back(source.fill.get().is_absent() ? Value::null() : source.fill.get());
    }
    const auto add = [&](const Value* held) -> Status {
      Arena arena;
      for (std::size_t i = 0; i < row.size(); ++i) {
        if (const auto before = step.columns[i].before) {
          // An integer's kind follows its column's sign.
          row[i] = sql::narrow(step.after->columns[i], from.value_of(held, *before, arena));
        }
      }
      Value* cells = TRY(to.to_cells(row.data(), copy.arena()));
      for (std::size_t i = row.size(); i < copy.schema()->fields.size(); ++i) {
        const auto own = table.schema()->find_field_id(copy.schema()->fields[i].id);
        if (own) cells[i] = held[*own].copied_to(copy.arena());
      }
      copy.add(cells, RowKind::kInsert);
      return {};
    };
    TRY(table.select({}, table.schema()->all_fields(), [&](const Value* held) -> Status {
      TRY(add(held));
      return relieve(copy);
    }));
    if (copy.has_work()) TRY(publish(copy, TRY(copy.prepare())));
    mark(copy);
    return {};
  }

  Status relieve(OpenTable& table) const {
    return table.buffered_bytes() > warehouse_.buffer_bytes() ? table.spill() : Status();
  }

  columnar::Journal& journal_;
  Warehouse& warehouse_;
  objects::Store& store_;
  const Settings& settings_;
};

}  // namespace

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

Status finish_tasks(columnar::Journal& journal, Warehouse& warehouse, const Settings& settings) {
  Worker worker(journal, warehouse, settings);
  const std::vector<Json> tasks = journal.tasks();
  if (!tasks.empty() && tasks.front()["do"].string() == "publish") {
    TRY(worker.publish_all(tasks));
    return journal.strike(tasks.size());
  }
  std::size_t done = 0;
  for (const Json& task : tasks) {
    // Only a run of definitions can be repeated as a whole.
    const bool stands_alone = task["do"].string() != "define";
    if (stands_alone) TRY(journal.strike(std::exchange(done, 0)));
    TRY(worker.run(task));
    fault_point("sink.after_ddl");
    ++done;
    if (stands_alone) TRY(journal.strike(std::exchange(done, 0)));
  }
  return journal.strike(done);
}

}  // namespace tailrace::paimon
