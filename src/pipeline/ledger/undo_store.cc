#include "pipeline/ledger/undo_store.h"

#include <sqlite3.h>

#include <vector>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

namespace tailrace {
namespace {

// `undo` holds the old value of each change, in order. `commits` has a row for each commit that the
// store can return to, with the last step of `undo` that belongs to it.
constexpr const char* kTables = R"(
  CREATE TABLE entries (key BLOB PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;
  CREATE TABLE undo (step INTEGER PRIMARY KEY, key BLOB NOT NULL, value BLOB);
  CREATE TABLE commits (number INTEGER PRIMARY KEY, last_step INTEGER NOT NULL);
  CREATE TABLE abandoned (prefix BLOB NOT NULL, number INTEGER NOT NULL);
  INSERT INTO undo VALUES (0, x'', NULL);
  INSERT INTO commits VALUES (0, 0))";

// The first key after all those that start with `prefix`, whose first byte is not 0xff.
std::string end_of(std::string_view prefix) {
  std::string end(prefix.substr(0, prefix.find_last_not_of('\xff') + 1));
  ++end.back();
  return end;
}

}  // namespace

// One use of a prepared statement. What is bound must outlive it.
class UndoStore::Statement {
 public:
  Statement(UndoStore& store, sqlite3_stmt* handle) : store_(&store), handle_(handle) {}

  Statement& bind(std::int64_t number) {
    sqlite3_bind_int64(handle_.get(), ++bound_, number);
    return *this;
  }

  Statement& bind(std::optional<std::string_view> bytes) {
    const char* data = !bytes ? nullptr : bytes->empty() ? "" : bytes->data();
    is_too_large_ |= sqlite3_bind_blob64(handle_.get(), ++bound_, data, bytes.value_or("").size(),
                                         SQLITE_STATIC) != SQLITE_OK;
    return *this;
  }

  Result<bool> next() {
    const int code = is_too_large_ ? SQLITE_TOOBIG : sqlite3_step(handle_.get());
    if (code != SQLITE_ROW && code != SQLITE_DONE) return store_->failure();
    return code == SQLITE_ROW;
  }

  Status run() {
    TRY(next());
    return {};
  }

  [[nodiscard]] std::int64_t number(int column) const {
    return sqlite3_column_int64(handle_.get(), column);
  }

  [[nodiscard]] std::optional<std::string_view> bytes(int column) const {
    if (sqlite3_column_type(handle_.get(), column) == SQLITE_NULL) return std::nullopt;
    const auto* data = static_cast<const char*>(sqlite3_column_blob(handle_.get(), column));
    return std::string_view(data, sqlite3_column_bytes(handle_.get(), column));
  }

 private:
  struct Reset {
    void operator()(sqlite3_stmt* handle) const { sqlite3_reset(handle); }
  };

  UndoStore* store_;
  std::unique_ptr<sqlite3_stmt, Reset> handle_;
  int bound_ = 0;
  bool is_too_large_ = false;
};

Result<std::unique_ptr<UndoStore>> UndoStore::connect(const std::string& path, std::size_t memory,
                                                      bool creates) {
  sqlite3* handle = nullptr;
  const int flags =
      SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | (creates ? SQLITE_OPEN_CREATE : 0);
  const int code = sqlite3_open_v2(path.c_str(), &handle, flags, nullptr);
  std::unique_ptr<UndoStore> store(new UndoStore(path, handle));
  if (code != SQLITE_OK) return store->failure();
  // A power cut may cost the last commits, which `open` notices, but cannot damage the file.
  TRY(store->execute(text(
      "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
      "PRAGMA secure_delete = OFF; PRAGMA wal_autocheckpoint = 8192;"
      "PRAGMA journal_size_limit = 67108864; PRAGMA cache_size = -{}",
      memory >> 10)));
  return store;
}

Result<std::unique_ptr<UndoStore>> UndoStore::create(const std::string& path, std::size_t memory) {
  auto store = TRY(connect(path, memory, true));
  TRY(store->execute(text("BEGIN; {}; COMMIT", kTables)));
  return store;
}

Result<std::unique_ptr<UndoStore>> UndoStore::open(const std::string& path, std::size_t memory,
                                                   std::int64_t commit) {
  if (!path_exists(path)) return nullptr;
  auto store = connect(path, memory, false);
  const Result<bool> has_returned =
      store.and_then([&](const auto& connected) { return connected->return_to(commit); });
  if (!has_returned) log_warning(has_returned.error().message);
  if (!has_returned.value_or(false)) return nullptr;
  return store;
}

UndoStore::~UndoStore() {
  for (const auto& [sql, statement] : statements_) sqlite3_finalize(statement);
  sqlite3_close(handle_);
}

Result<bool> UndoStore::return_to(std::int64_t commit) {
  TRY(execute("BEGIN IMMEDIATE"));
  std::int64_t last_step = 0;
  {
    Statement found = TRY(prepare("SELECT last_step FROM commits WHERE number = ?"));
    if (!TRY(found.bind(commit).next())) return false;
    last_step = found.number(0);
  }
  {
    Statement steps = TRY(prepare("SELECT key, value FROM undo WHERE step > ? ORDER BY step DESC"));
    for (steps.bind(last_step); TRY(steps.next());) TRY(store(*steps.bytes(0), steps.bytes(1)));
  }
  TRY(
      execute(text("DELETE FROM undo WHERE step > {0}; DELETE FROM commits WHERE number > {1};"
                   "DELETE FROM abandoned WHERE number > {1}; COMMIT",
                   last_step, commit)));
  last_commit_ = commit;
  return true;
}

Result<std::optional<std::string>> UndoStore::get(std::string_view key) {
  Statement found = TRY(prepare("SELECT value FROM entries WHERE key = ?"));
  if (!TRY(found.bind(key).next())) return std::nullopt;
  return std::string(*found.bytes(0));
}

Status UndoStore::replace(std::string_view key, std::optional<std::string_view> old,
                          std::optional<std::string_view> value) {
  if (old == value) return {};
  TRY(begin());
  TRY(TRY(prepare("INSERT INTO undo (key, value) VALUES (?, ?)")).bind(key).bind(old).run());
  return store(key, value);
}

Status UndoStore::store(std::string_view key, std::optional<std::string_view> value) {
  if (!value) return TRY(prepare("DELETE FROM entries WHERE key = ?")).bind(key).run();
  return TRY(prepare("REPLACE INTO entries VALUES (?, ?)")).bind(key).bind(value).run();
}

Status UndoStore::scan(std::string_view prefix, std::string_view after,
                       const std::function<bool(std::string_view, std::string_view)>& visit) {
  const std::string first = std::string(prefix).append(after);
  const std::string end = end_of(prefix);
  Statement rows =
      TRY(prepare("SELECT key, value FROM entries WHERE key > ? AND key < ? ORDER BY key"));
  rows.bind(first).bind(end);
  while (TRY(rows.next()) && visit(rows.bytes(0)->substr(prefix.size()), *rows.bytes(1))) {
  }
  return {};
}

Status UndoStore::abandon(std::string_view prefix) {
  TRY(begin());
  return TRY(prepare("INSERT INTO abandoned VALUES (?, ?)"))
      .bind(prefix)
      .bind(last_commit_ + 1)
      .run();
}

Result<std::int64_t> UndoStore::commit(std::int64_t settled) {
  TRY(begin());
  TRY(TRY(prepare("INSERT INTO commits SELECT ?, max(step) FROM undo")).bind(++last_commit_).run());
  TRY(settle(settled));
  TRY(TRY(prepare("COMMIT")).run());
  is_open_ = false;
  return last_commit_;
}

Status UndoStore::settle(std::int64_t settled) {
  // The last step stays, so that later ones are numbered after it.
  TRY(TRY(prepare("DELETE FROM undo WHERE step < (SELECT last_step FROM commits WHERE number = ?)"))
          .bind(settled)
          .run());
  TRY(TRY(prepare("DELETE FROM commits WHERE number < ?")).bind(settled).run());
  std::vector<std::string> prefixes;
  {
    Statement freed = TRY(prepare("DELETE FROM abandoned WHERE number <= ? RETURNING prefix"));
    for (freed.bind(settled); TRY(freed.next());) prefixes.emplace_back(*freed.bytes(0));
  }
  for (const std::string& prefix : prefixes) {
    const std::string end = end_of(prefix);
    TRY(TRY(prepare("DELETE FROM entries WHERE key >= ? AND key < ?"))
            .bind(prefix)
            .bind(end)
            .run());
  }
  return {};
}

Status UndoStore::begin() {
  if (std::exchange(is_open_, true)) return {};
  return TRY(prepare("BEGIN")).run();
}

Result<UndoStore::Statement> UndoStore::prepare(const char* sql) {
  sqlite3_stmt*& statement = statements_[sql];
  if (statement == nullptr && sqlite3_prepare_v3(handle_, sql, -1, SQLITE_PREPARE_PERSISTENT,
                                                 &statement, nullptr) != SQLITE_OK) {
    return failure();
  }
  return Statement(*this, statement);
}

Status UndoStore::execute(const std::string& sql) {
  if (sqlite3_exec(handle_, sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK) return failure();
  return {};
}

std::unexpected<Error> UndoStore::failure() {
  return fail(ErrorKind::kFatal,
              text("cannot use the key ledger {}: {}", path_, sqlite3_errmsg(handle_)),
              "Check the disk of --state-dir. If the file is damaged, delete it: each table that a "
              "cascade reaches is then sent afresh.");
}

}  // namespace tailrace
