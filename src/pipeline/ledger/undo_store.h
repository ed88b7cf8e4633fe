#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"

struct sqlite3;
struct sqlite3_stmt;

namespace tailrace {

// An ordered map of bytes in a file, in bounded memory, whose commits can be taken back. It commits
// just before something else does, and after a crash returns to the commit that the other has. One
// thread uses it. After an error it can only be destroyed, which discards what is not committed.
class UndoStore {
 public:
  // The file must not exist. The store is then at commit 0.
  static Result<std::unique_ptr<UndoStore>> create(const std::string& path, std::size_t memory);
  // The store as it was after that commit. Null if the file is missing, damaged or in use, or
  // cannot be brought to that commit.
  static Result<std::unique_ptr<UndoStore>> open(const std::string& path, std::size_t memory,
                                                 std::int64_t commit);
  UndoStore(const UndoStore&) = delete;
  UndoStore& operator=(const UndoStore&) = delete;
  ~UndoStore();

  Result<std::optional<std::string>> get(std::string_view key);
  // `old` is what `get` would give, which most callers know. No `value` removes the key.
  Status replace(std::string_view key, std::optional<std::string_view> old,
                 std::optional<std::string_view> value);
  // Shows `visit` what follows `prefix` in each key that starts with it, in order, from the first
  // that is beyond `after`, for as long as it returns true. It must not change the store.
  Status scan(std::string_view prefix, std::string_view after,
              const std::function<bool(std::string_view rest, std::string_view value)>& visit);
  // Frees every key that starts with `prefix`, once the open commit can no longer be taken back.
  // Until then they stay, so the prefix must not be used again.
  Status abandon(std::string_view prefix);

  [[nodiscard]] bool has_changes() const { return is_open_; }
  // Returns the commit's number. Those up to `settled` will never have to be taken back.
  Result<std::int64_t> commit(std::int64_t settled);

 private:
  class Statement;

  UndoStore(std::string path, sqlite3* handle) : path_(std::move(path)), handle_(handle) {}
  static Result<std::unique_ptr<UndoStore>> connect(const std::string& path, std::size_t memory,
                                                    bool creates);
  Result<bool> return_to(std::int64_t commit);
  Status begin();
  Status store(std::string_view key, std::optional<std::string_view> value);
  Status settle(std::int64_t settled);
  // `sql` is a literal, by whose address the statement is kept.
  Result<Statement> prepare(const char* sql);
  Status execute(const std::string& sql);
  std::unexpected<Error> failure();

  const std::string path_;
  sqlite3* const handle_;
  std::map<const char*, sqlite3_stmt*> statements_;
  std::int64_t last_commit_ = 0;
  bool is_open_ = false;
};

}  // namespace tailrace
