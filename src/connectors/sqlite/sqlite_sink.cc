#include "connectors/sqlite/sqlite_sink.h"

#include <unistd.h>

#include <set>

#include "base/fault.h"
#include "base/file.h"
#include "base/text.h"
#include "connectors/sqlite/alter.h"
#include "connectors/sqlite/rows.h"
#include "connectors/sqlite/shadows.h"
#include "connectors/sqlite/store.h"
#include "connectors/sqlite/target_catalog.h"
#include "connectors/sqlite/target_directory.h"
#include "connectors/sqlite/types.h"
#include "kit/apply/messages.h"
#include "kit/apply/queued_target.h"
#include "kit/apply/sql_sink.h"

namespace tailrace::sqlite {
namespace {

class SqliteSink final : public sql::SqlSink {
 public:
  SqliteSink(std::string path, const SinkOptions& options)
      : SqlSink(options),
        path_(std::move(path)),
        options_(options),
        store_(path_, options.pipeline) {}
  ~SqliteSink() override { queue().stop(); }

  [[nodiscard]] const SinkTraits& traits() const override { return traits_; }
  SharedTarget* shared_target() override { return &directory_; }

  // Opens the database unless it is open, or is missing and may stay so.
  Status connect(bool create) {
    if (database_ || (!create && !path_exists(path_))) return {};
    database_ = TRY(Database::open(path_, create, std::chrono::seconds(options_.lease_seconds)));
    return {};
  }

  Result<SinkStatus> status() override {
    return queue().call([&]() -> Result<SinkStatus> {
      TRY(connect(false));
      return database_ ? store_.status(*database_) : SinkStatus();
    });
  }

  Result<std::vector<Finding>> check(std::span<const TablePtr> tables) override {
    return queue().call([&]() -> Result<std::vector<Finding>> {
      std::vector<Finding> findings = TRY(survey(tables)).problems;
      const std::string folder = parent_directory(path_);
      if (::access(folder.c_str(), W_OK) != 0 || (database_ && database_->is_read_only())) {
        findings.push_back({.message = text("{} cannot be written", path_),
                            .remedy = text("Let this user write the file and {}.", folder)});
      }
      if (database_) findings.append_range(TRY(find_triggers(tables)));
      return findings;
    });
  }

  Result<std::vector<TargetState>> inspect(std::span<const TablePtr> tables) override {
    Survey found = TRY(queue().call([&] { return survey(tables); }));
    TRY(sql::refuse(found.problems));
    return std::move(found.states);
  }

 private:
  struct Survey {
    std::vector<TargetState> states;
    std::vector<Finding> problems;
  };

  Result<std::optional<Checkpoint>> take_over() override {
    return queue().call([&]() -> Result<std::optional<Checkpoint>> {
      TRY(connect(true));
      return store_.acquire(*database_, [this] { return prepare_to_write(); });
    });
  }

  // The statement converts the cells, whatever type their column declares.
  [[nodiscard]] bool can_bound(const Column& /*source*/, const Column& /*target*/) const override {
    return true;
  }

  Result<sql::LayoutPtr> describe(const TablePtr& table) override {
    return queue().call([&]() -> Result<sql::LayoutPtr> {
      TRY(connect(false));
      std::optional<sql::TargetTable> target;
      if (database_) target = TRY(read_table(*database_, table->name.table));
      if (target) {
        target->may_ignore_conflicts =
            TRY(conflict_clauses_.may_be_in(*database_, table->name.table));
      }
      return sql::make_layout(table, target ? &*target : nullptr, Dialect());
    });
  }

  Status submit_plan(sql::Plan plan) override {
    const std::size_t bytes = plan.bytes;
    auto job = [this, owned = std::move(plan)]() -> Status {
      TRY(begin());
      return apply_plan(*database_, owned);
    };
    return queue().submit(std::move(job), bytes);
  }

  Status submit_commit(const CheckpointEdits& edits) override {
    std::size_t bytes = 0;
    for (const auto& [name, value] : edits) bytes += name.size() + (value ? value->size() : 0);
    auto job = [this, owned = edits]() -> Status {
      TRY(begin());
      TRY(store_.write_edits(*database_, owned));
      fault_point("sink.before_commit");
      TRY(store_.commit(*database_));
      fault_point("sink.after_commit");
      count_commit();
      return {};
    };
    return queue().submit(std::move(job), bytes);
  }

  Status submit_rollback() override {
    return queue().submit([this] { return database_ ? store_.rollback(*database_) : Status(); }, 0);
  }

  Status run_alter(const SchemaChange& change, const CheckpointEdits& edits) override {
    return queue().call([&]() -> Status {
      TRY(begin());
      TRY(protect_own_columns(*database_, change));
      TRY(store_.write_edits(*database_, edits));
      fault_point("sink.after_intent");
      for (const TableChange& step : change.steps) {
        TRY(take_step(step));
        fault_point("sink.after_ddl");
      }
      TRY(store_.commit(*database_));
      fault_point("sink.after_alter");
      return {};
    });
  }

  Result<std::optional<std::string>> run_own_values_query(const Table& table) override {
    return queue().call([&] { return sqlite::find_own_values(*database_, table); });
  }

  Status run_query(const sql::Layout& layout, const sql::Query& query,
                   sql::FoundRows& rows) override {
    return queue().call([&]() -> Status {
      TRY(store_.require_intact(*database_));
      return read_rows(*database_, layout, query, rows);
    });
  }

  // The rest runs on the queue's thread.

  Status prepare_to_write() {
    TRY(database_->run("PRAGMA journal_mode = WAL"));
    TRY(database_->run("PRAGMA synchronous = FULL"));
    TRY(database_->run("PRAGMA foreign_keys = OFF"));
    TRY(database_->run(text("PRAGMA cache_size = -{}", options_.memory / 10 / 1024)));
    // A checkpoint of the log writes each page once, however many commits have changed it.
    TRY(database_->run("PRAGMA wal_autocheckpoint = 8192"));
    TRY(database_->run("PRAGMA journal_size_limit = 67108864"));
    return {};
  }

  Status begin() { return store_.begin(*database_); }

  Status take_step(const TableChange& step) {
    auto* take = alter_table;
    if (step.kind == TableChange::Kind::kMakeShadow) take = make_shadow;
    if (step.kind == TableChange::Kind::kSwapShadow) take = swap_shadow;
    Status done = take(*database_, step);
    if (done || done.error().kind != ErrorKind::kRejected) return done;
    const Table& table = step.before ? *step.before : *step.after;
    return fail(ErrorKind::kFatal,
                text("cannot {} target table {}: {}", step.before ? "change" : "create",
                     table.name.display(), done.error().message),
                "Remove what is in the way in the target and run again, or leave the table out "
                "with --exclude.");
  }

  Result<Survey> survey(std::span<const TablePtr> tables) {
    TRY(connect(false));
    Survey found;
    for (const TablePtr& table : tables) {
      const std::string& name = table->name.table;
      if (to_lower(name).starts_with("sqlite_")) {
        found.problems.push_back({.message = text("SQLite keeps the name {} for itself", name),
                                  .remedy = "Give the table another with --route."});
      }
      std::optional<sql::TargetTable> target;
      if (database_) target = TRY(read_table(*database_, name));
      if (!target) {
        found.states.push_back(TargetState::kMissing);
        continue;
      }
      found.problems.append_range(sql::find_misfits(*table, *target, Dialect()));
      const auto rows = TRY(database_->query(text("SELECT 1 FROM {} LIMIT 1", quote_name(name))));
      found.states.push_back(rows.empty() ? TargetState::kEmpty : TargetState::kHasRows);
    }
    return found;
  }

  Result<std::vector<Finding>> find_triggers(std::span<const TablePtr> tables) {
    std::set<std::string> names;
    for (const TablePtr& table : tables) names.insert(to_lower(table->name.table));
    std::vector<Finding> findings;
    const auto rows =
        TRY(database_->query("SELECT tbl_name, name FROM sqlite_schema WHERE type = 'trigger'"));
    for (const Database::TextRow& row : rows) {
      if (!names.contains(to_lower(row[0]))) continue;
      findings.push_back(sql::trigger_warning(row[0], row[1], quote_name(row[1])));
    }
    return findings;
  }

  const std::string path_;
  const SinkOptions options_;
  const SinkTraits traits_{.keeps_additions = true,
                           .has_databases = false,
                           .names_ignore_case = true,
                           .guarantee = sql::kGuarantee};
  Store store_;  // Before the database, so that the lease is let go last.
  std::optional<Database> database_;
  ConflictClauses conflict_clauses_;
  sql::QueuedTarget<TargetDirectory> directory_{queue(), database_, store_, path_,
                                                options_.pipeline};
};

}  // namespace

Result<std::unique_ptr<Sink>> open_sink(const Address& address, const SinkOptions& options) {
  TRY(address.allow_only({}));
  const std::string& path = address.path;
  if (path.empty() || is_directory(path)) {
    return fail(ErrorKind::kConfig,
                path.empty() ? "the SQLite address names no file" : text("{} is a folder", path),
                "Name the database's file, as in sqlite:shop.db.");
  }
  if (const std::string folder = parent_directory(path); !is_directory(folder)) {
    return fail(ErrorKind::kConfig, text("there is no folder {} to hold {}", folder, path),
                "Create the folder, or name a file in one that exists.");
  }
  auto sink = std::make_unique<SqliteSink>(path, options);
  TRY(sink->connect(false));
  return sink;
}

}  // namespace tailrace::sqlite
