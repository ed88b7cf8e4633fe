#pragma once

#include <condition_variable>
#include <thread>

#include "connectors/postgres/source/source_server.h"

namespace tailrace::postgres {

// The replication connection of a slot. A thread of its own keeps it alive and reports what has
// been acknowledged, however long the reader stays away.
class WalConnection {
 public:
  struct Message {
    std::string_view content;  // Of pgoutput. Empty for a keepalive.
    Lsn sent = 0;              // For a keepalive: every commit before it has been sent.
    std::int64_t time = 0;     // For content: when it was sent, by the server's clock.
    Lsn logged_at = 0;         // For content: where its record is in the log.
  };

  // `sentinel` is the socket of an ordinary session. A server that shuts down ends those first, and
  // then waits until its streams have been read, so this one is given up when that one ends.
  static Result<std::unique_ptr<WalConnection>> open(const SourceServer& server, Lsn from,
                                                     Descriptor sentinel);
  WalConnection(std::unique_ptr<Connection> connection, Duration patience, Descriptor sentinel);
  ~WalConnection();

  // What has arrived, if anything. It lasts until the next call.
  Result<std::optional<Message>> take();
  // Waits briefly for more. Fails once the server has been silent for too long.
  Status await();

  // Any thread may call these two.
  void acknowledge(Lsn lsn) { acknowledged_ = lsn; }
  void interrupt() { connection_->interrupt(); }

 private:
  Status report(bool wants_reply);
  void hang_up_if_server_stops() const;

  const std::unique_ptr<Connection> connection_;
  const Descriptor socket_;
  const Descriptor sentinel_;
  const Duration patience_;
  Clock::duration silence_{};
  std::atomic<Lsn> acknowledged_ = 0;
  std::mutex mutex_;
  Lsn received_ = 0;
  std::condition_variable_any ending_;
  std::jthread reporter_;
};

}  // namespace tailrace::postgres
