#include "base/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <utility>

#include "base/text.h"

namespace tailrace {
namespace {

// Calls `step(done)`, a read or a write, until `size` bytes are done or it does none.
template <typename Step>
ssize_t transfer(std::size_t size, Step step) {
  std::size_t done = 0;
  while (done < size) {
    const ssize_t count = step(done);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return -1;
    if (count == 0) break;
    done += count;
  }
  return static_cast<ssize_t>(done);
}

Status make_directory_with_parents(const std::string& path, mode_t permissions) {
  if (is_directory(path)) return {};
  const std::string parent = parent_directory(path);
  if (parent != path && !path_exists(parent)) TRY(make_directory_with_parents(parent, permissions));
  if (::mkdir(path.c_str(), permissions) == 0) return sync_directory(parent);
  if (errno == EEXIST) {
    if (is_directory(path)) return {};
    errno = ENOTDIR;
  }
  return file_error("create the folder", path);
}

// While one lives, a write to a closed pipe only fails, whatever the process does with SIGPIPE.
class PipeSignalGuard {
 public:
  PipeSignalGuard() {
    sigemptyset(&pipe_signal_);
    sigaddset(&pipe_signal_, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &pipe_signal_, &before_);
  }
  PipeSignalGuard(const PipeSignalGuard&) = delete;
  PipeSignalGuard& operator=(const PipeSignalGuard&) = delete;
  ~PipeSignalGuard() {
    const timespec no_wait{};
    sigtimedwait(&pipe_signal_, nullptr, &no_wait);
    pthread_sigmask(SIG_SETMASK, &before_, nullptr);
  }

 private:
  sigset_t pipe_signal_{};
  sigset_t before_{};
};

}  // namespace

std::unexpected<Error> file_error(std::string_view action, std::string_view path) {
  const int code = errno;
  const char* description = strerror(code);
  std::string message = text("cannot {} {}: {}", action, path, to_lower(description));
  switch (code) {
    case ENOENT:
    case ENOTDIR:
    case EISDIR:
    case ELOOP:
    case ENAMETOOLONG:
      return fail(ErrorKind::kConfig, std::move(message), "Check the path.");
    case EACCES:
    case EPERM:
    case EROFS:
      return fail(ErrorKind::kConfig, std::move(message),
                  "Give this user access to it, or choose another path.");
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
      return fail(ErrorKind::kFatal, std::move(message),
                  "Free some space on that disk, or raise the limit, and run the command again.");
    default:
      return fail(ErrorKind::kFatal, std::move(message));
  }
}

Result<File> File::open(std::string path, Mode mode) {
  int flags = O_CLOEXEC | (mode == Mode::kRead ? O_RDONLY : O_RDWR | O_CREAT);
  if (mode == Mode::kReplace) flags |= O_TRUNC;
  const int descriptor = ::open(path.c_str(), flags, 0666);
  if (descriptor < 0) return file_error("open", path);
  return File(descriptor, std::move(path));
}

Result<File> File::temporary(const std::string& directory) {
  int descriptor = ::open(directory.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
  if (descriptor < 0) {
    // Not every file system has nameless files.
    std::string name = directory + "/tailrace-XXXXXX";
    descriptor = ::mkostemp(name.data(), O_CLOEXEC);
    if (descriptor < 0) return file_error("create a file in", directory);
    ::unlink(name.c_str());
  }
  return File(descriptor, "a temporary file in " + directory);
}

File::File(File&& other) noexcept
    : descriptor_(std::exchange(other.descriptor_, -1)), path_(std::move(other.path_)) {}

File& File::operator=(File&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  std::swap(path_, other.path_);
  return *this;
}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

Result<std::uint64_t> File::size() const {
  struct stat facts{};
  if (::fstat(descriptor_, &facts) != 0) return file_error("examine", path_);
  return facts.st_size;
}

Result<std::size_t> File::read(std::span<char> buffer) {
  const ssize_t count = transfer(buffer.size(), [&](std::size_t done) {
    return ::read(descriptor_, buffer.data() + done, buffer.size() - done);
  });
  if (count < 0) return file_error("read", path_);
  return count;
}

Result<std::size_t> File::read_at(std::uint64_t offset, std::span<char> buffer) const {
  const ssize_t count = transfer(buffer.size(), [&](std::size_t done) {
    return ::pread(descriptor_, buffer.data() + done, buffer.size() - done,
                   static_cast<off_t>(offset + done));
  });
  if (count < 0) return file_error("read", path_);
  return count;
}

Status File::write(std::string_view bytes) {
  const ssize_t count = transfer(bytes.size(), [&](std::size_t done) {
    return ::write(descriptor_, bytes.data() + done, bytes.size() - done);
  });
  if (std::cmp_not_equal(count, bytes.size())) return file_error("write", path_);
  return {};
}

Status File::write_at(std::uint64_t offset, std::string_view bytes) {
  const ssize_t count = transfer(bytes.size(), [&](std::size_t done) {
    return ::pwrite(descriptor_, bytes.data() + done, bytes.size() - done,
                    static_cast<off_t>(offset + done));
  });
  if (std::cmp_not_equal(count, bytes.size())) return file_error("write", path_);
  return {};
}

Status File::truncate(std::uint64_t size) {
  if (::ftruncate(descriptor_, static_cast<off_t>(size)) != 0) return file_error("shorten", path_);
  return {};
}

Status File::sync() {
  if (::fdatasync(descriptor_) != 0) return file_error("sync", path_);
  return {};
}

Result<bool> File::try_lock() {
  if (::flock(descriptor_, LOCK_EX | LOCK_NB) == 0) return true;
  if (errno == EWOULDBLOCK || errno == EINTR) return false;
  return file_error("lock", path_);
}

Result<bool> File::is_locked() {
  // A shared lock, so that two who ask at once do not take each other for the holder.
  if (::flock(descriptor_, LOCK_SH | LOCK_NB) == 0) return ::flock(descriptor_, LOCK_UN) != 0;
  if (errno == EWOULDBLOCK) return true;
  return file_error("lock", path_);
}

Result<bool> write_to_stream(int descriptor, std::string_view bytes, std::string_view name) {
  const PipeSignalGuard guard;
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(count);
    } else if (errno == EPIPE) {
      return false;
    } else if (errno == EAGAIN) {
      // Whoever started us may have made the descriptor non-blocking.
      pollfd writable{.fd = descriptor, .events = POLLOUT};
      ::poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return file_error("write to", name);
    }
  }
  return true;
}

Result<std::string> read_file(const std::string& path) {
  File file = TRY(File::open(path, File::Mode::kRead));
  std::string contents(TRY(file.size()) + 1024, '\0');
  std::size_t size = TRY(file.read(contents));
  while (size == contents.size()) {
    contents.resize(size * 2);
    size += TRY(file.read(std::span(contents).subspan(size)));
  }
  contents.resize(size);
  return contents;
}

Status replace_file(const std::string& path, std::string_view contents) {
  File draft = TRY(File::open(path + ".new", File::Mode::kReplace));
  TRY(draft.write(contents));
  TRY(draft.sync());
  TRY(rename_file(draft.path(), path));
  return sync_directory(parent_directory(path));
}

bool path_exists(const std::string& path) {
  return ::access(path.c_str(), F_OK) == 0;
}

Result<bool> is_present(const std::string& path) {
  if (path_exists(path)) return true;
  if (errno == ENOENT) return false;
  return file_error("examine", path);
}

bool is_directory(const std::string& path) {
  struct stat facts{};
  return ::stat(path.c_str(), &facts) == 0 && S_ISDIR(facts.st_mode);
}

std::string temporary_directory() {
  const char* chosen = std::getenv("TMPDIR");
  return chosen != nullptr && is_directory(chosen) ? chosen : "/tmp";
}

std::string parent_directory(std::string_view path) {
  while (path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);
  const std::size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return ".";
  return std::string(path.substr(0, std::max<std::size_t>(slash, 1)));
}

std::string_view base_name(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

Status rename_file(const std::string& from, const std::string& to) {
  if (::rename(from.c_str(), to.c_str()) != 0) return file_error("rename", from);
  return {};
}

Status remove_file(const std::string& path) {
  if (::unlink(path.c_str()) != 0 && errno != ENOENT) return file_error("remove", path);
  return {};
}

Status make_directories(const std::string& path) {
  return make_directory_with_parents(path, 0777);
}

Status make_private_directory(const std::string& path) {
  TRY(make_directory_with_parents(path, 0700));
  struct stat facts{};
  if (::stat(path.c_str(), &facts) != 0) return file_error("examine", path);
  // A shared folder such as /tmp must not be taken away from everyone else.
  if (facts.st_uid != ::geteuid() || (facts.st_mode & S_ISVTX) != 0) {
    return fail(ErrorKind::kConfig, text("the folder {} is not this user's own", path),
                "Choose a folder of your own, or one that does not exist yet.");
  }
  if ((facts.st_mode & 0077) != 0 && ::chmod(path.c_str(), 0700) != 0) {
    return file_error("make private", path);
  }
  return {};
}

Status sync_directory(const std::string& path) {
  const std::unique_ptr<DIR, int (*)(DIR*)> directory(::opendir(path.c_str()), ::closedir);
  if (!directory) return file_error("open the folder", path);
  // EINVAL is from a file system that has no such operation.
  if (::fsync(::dirfd(directory.get())) != 0 && errno != EINVAL) return file_error("sync", path);
  return {};
}

Result<std::vector<std::string>> list_directory(const std::string& path) {
  const std::unique_ptr<DIR, int (*)(DIR*)> directory(::opendir(path.c_str()), ::closedir);
  if (!directory) return file_error("open the folder", path);
  std::vector<std::string> names;
  while (true) {
    errno = 0;
    const dirent* entry = ::readdir(directory.get());
    if (entry == nullptr) break;
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  if (errno != 0) return file_error("list", path);
  std::ranges::sort(names);
  return names;
}

}  // namespace tailrace
