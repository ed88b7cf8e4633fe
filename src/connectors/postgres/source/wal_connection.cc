#include "connectors/postgres/source/wal_connection.h"

#include <poll.h>
#include <sys/socket.h>

#include "base/bytes.h"
#include "base/text.h"
#include "connectors/postgres/client/sql_text.h"
#include "connectors/postgres/source/pgoutput.h"

namespace tailrace::postgres {
namespace {

constexpr Duration kReportEvery(500);
constexpr Duration kLongestWait(100);

}  // namespace

Result<std::unique_ptr<WalConnection>> WalConnection::open(const SourceServer& server, Lsn from,
                                                           Descriptor sentinel) {
  auto connection = TRY(Connection::open(server.settings, Connection::Mode::kReplication));
  // We hold the sink's lease, so a Tailrace that still has the slot is frozen or cut off.
  std::ignore = connection->query(
      text("SELECT pg_terminate_backend(pid, 5000) FROM pg_replication_slots JOIN pg_stat_activity "
           "ON pid = active_pid WHERE slot_name = {} AND application_name = "
           "current_setting('application_name')",
           quote_literal(server.slot)));
  // An earlier release, or an older server, made the slot without this. The stream needs neither.
  if (connection->version() >= kHasFailoverSlots && !server.has_given_slot()) {
    std::ignore = connection->query(
        text("ALTER_REPLICATION_SLOT {} (FAILOVER true)", quote_name(server.slot)));
  }
  // The server would refuse bytes that are not UTF-8 without naming their table.
  if (server.has_no_encoding) TRY(connection->query("SET client_encoding = 'SQL_ASCII'"));
  // The server would start at the slot's own place without a word, if that were later.
  TRY(connection->query(
      text("START_REPLICATION SLOT {} LOGICAL {} (proto_version '1', publication_names {})",
           quote_name(server.slot), display_lsn(from),
           quote_literal(quote_name(server.publication())))));
  return std::make_unique<WalConnection>(std::move(connection), server.settings.read_timeout,
                                         std::move(sentinel));
}

WalConnection::WalConnection(std::unique_ptr<Connection> connection, Duration patience,
                             Descriptor sentinel)
    : connection_(std::move(connection)),
      socket_(connection_->duplicate_socket()),
      sentinel_(std::move(sentinel)),
      patience_(patience),
      reporter_([this](const std::stop_token& stop) {
        std::unique_lock lock(mutex_);
        // The reader meets any error too.
        while (!ending_.wait_for(lock, stop, kReportEvery, [&] { return stop.stop_requested(); })) {
          hang_up_if_server_stops();
          std::ignore = report(/*wants_reply=*/true);
        }
      }) {}

WalConnection::~WalConnection() {
  interrupt();
  reporter_ = {};
  std::ignore = report(/*wants_reply=*/false);
}

Result<std::optional<WalConnection::Message>> WalConnection::take() {
  const std::scoped_lock lock(mutex_);
  auto taken = connection_->take_copy_data();
  // Before version 18, the server cannot read the log of a time when the publication did not exist.
  if (!taken && connection_->last_error().state == "42704") {
    taken.error().advice =
        "Move past that part of the log with 'tailrace position set --to latest', which repairs "
        "the tables.";
  }
  const auto data = TRY(std::move(taken));
  if (!data) return std::nullopt;
  silence_ = {};
  ByteReader reader(*data);
  const std::uint8_t kind = reader.u8();
  const Lsn lsn = reader.big_endian(8);
  if (kind == 'w') reader.take(8);
  const std::int64_t time = take_time(reader);
  if (reader.empty() || (kind != 'w' && kind != 'k')) return malformed("replication message");
  if (kind == 'w') return Message{.content = reader.rest(), .time = time, .logged_at = lsn};
  // The server sends the next one when it has got past what we say that we have.
  const bool is_news = std::exchange(received_, std::max(received_, lsn)) < lsn;
  if (reader.u8() != 0 || is_news) TRY(report(/*wants_reply=*/false));
  return Message{.sent = lsn};
}

Status WalConnection::await() {
  const Clock::time_point began = Clock::now();
  TRY(connection_->await_input(kLongestWait));
  silence_ += std::min<Clock::duration>(Clock::now() - began, 2 * kLongestWait);
  if (silence_ < patience_) return {};
  return fail(ErrorKind::kTransient,
              text("the source's stream was silent for {} s", patience_.count() / 1000),
              "If it is merely slow, raise the address's read-timeout.");
}

void WalConnection::hang_up_if_server_stops() const {
  pollfd watched{sentinel_.number(), POLLRDHUP, 0};
  if (poll(&watched, 1, 0) > 0) shutdown(socket_.number(), SHUT_RDWR);
}

Status WalConnection::report(bool wants_reply) {
  const Lsn acknowledged = acknowledged_;
  std::string update = "r";
  for (const Lsn field : {std::max(received_, acknowledged), acknowledged, acknowledged, Lsn{0}}) {
    append_little_endian(update, std::byteswap(field), sizeof(field));
  }
  return connection_->put_copy_data(update += static_cast<char>(wants_reply));
}

}  // namespace tailrace::postgres
