#include "connectors/paimon/sink/tasks.h"

#include <algorithm>

#include "base/fault.h"
#include "base/log.h"
#include "base/text.h"
#include "connectors/paimon/sink/binding.h"
#include "connectors/paimon/sink/history.h"
#include "connectors/paimon/sink/task_plan.h"
#include "kit/objects/parallel.h"
#include "kit/types/stored_table.h"

namespace tailrace::paimon {
namespace {

Result<TableChange> step_of(const Json& task) {
  TableChange step{.kind = TableChange::Kind::kAlter};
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
