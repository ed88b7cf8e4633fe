#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace tailrace {

// Errors from here name the path. A path that is missing or forbidden is kConfig; anything else,
// a full disk included, is kFatal.

// An open file, closed when destroyed.
class File {
 public:
  enum class Mode {
    kRead,
    kUpdate,   // Reads and writes. Creates the file if it is missing.
    kReplace,  // Likewise, and empties it.
  };

  static Result<File> open(std::string path, Mode mode);
  // A private file in `directory` with no name, so that no crash can leave it behind.
  static Result<File> temporary(const std::string& directory);

  File(File&& other) noexcept;
  File& operator=(File&& other) noexcept;
  ~File();

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] Result<std::uint64_t> size() const;

  // Each returns how much it read, which is less than the buffer only at the end of the file.
  // `read` goes on from the last `read`, and works on a pipe too.
  Result<std::size_t> read(std::span<char> buffer);
  [[nodiscard]] Result<std::size_t> read_at(std::uint64_t offset, std::span<char> buffer) const;

  // Each writes all of `bytes`. `write` goes on from the last `write`.
  Status write(std::string_view bytes);
  Status write_at(std::uint64_t offset, std::string_view bytes);

  Status truncate(std::uint64_t size);
  // Makes the contents durable. A new file's name also needs `sync_directory`.
  Status sync();

  // Takes an exclusive lock that lasts until the file is closed. False if another holds it.
  Result<bool> try_lock();
  // Whether another holds that lock. Not for the holder, which would lose it.
  Result<bool> is_locked();

 private:
  File(int descriptor, std::string path) : descriptor_(descriptor), path_(std::move(path)) {}

  int descriptor_ = -1;
  std::string path_;
};

// The error for `errno` after failing to `action` (such as "read") what `path` names.
std::unexpected<Error> file_error(std::string_view action, std::string_view path);

// Writes all of `bytes` to a descriptor that may be a pipe, called `name` in errors. False if the
// reader has closed it. Never raises SIGPIPE.
Result<bool> write_to_stream(int descriptor, std::string_view bytes, std::string_view name);

Result<std::string> read_file(const std::string& path);
// After any crash the file has either its old contents or the new ones; on return, durably the new.
Status replace_file(const std::string& path, std::string_view contents);

bool path_exists(const std::string& path);
// Unlike `path_exists`, it does not take a file that cannot be reached for one that is absent.
Result<bool> is_present(const std::string& path);
bool is_directory(const std::string& path);
// $TMPDIR if that is a directory, or else /tmp.
std::string temporary_directory();
// What precedes the last slash, or "." if there is none.
std::string parent_directory(std::string_view path);
// What follows the last slash.
std::string_view base_name(std::string_view path);

// Replaces `to` if it exists.
Status rename_file(const std::string& from, const std::string& to);
// A file that is already gone is no error.
Status remove_file(const std::string& path);

// Each makes the missing parents too, durably. A private directory is closed to other users, and
// one that belongs to another user is refused.
Status make_directories(const std::string& path);
Status make_private_directory(const std::string& path);

Status sync_directory(const std::string& path);
// The names in it, sorted.
Result<std::vector<std::string>> list_directory(const std::string& path);

}  // namespace tailrace
