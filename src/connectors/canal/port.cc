#include "connectors/canal/port.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <list>
#include <system_error>
#include <thread>

#include "base/log.h"
#include "base/text.h"
#include "connectors/canal/conversation.h"

namespace tailrace::canal {
namespace {

// A killed owner's lock can pass on a moment before its port does.
constexpr Duration kPortWait(2000);
constexpr Duration kRetryPause(50);
constexpr Duration kWarnEvery(60'000);

std::string place_of(const Settings& settings) {
  return text("{}:{}", settings.host, settings.port);
}

void switch_on(int socket, int level, int option) {
  const int on = 1;
  setsockopt(socket, level, option, &on, sizeof(on));
}

Result<int> listen_on(const Settings& settings, Duration patience) {
  const auto refuse = [&](std::string_view cause, std::string advice) {
    return fail(ErrorKind::kConfig, text("cannot listen on {}: {}", place_of(settings), cause),
                std::move(advice));
  };
  const std::string own_address = "The host of a canal:// address is one of this machine's own.";
  const addrinfo wanted{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int code = getaddrinfo(settings.host.c_str(), std::to_string(settings.port).c_str(),
                                   &wanted, &found)) {
    return refuse(gai_strerror(code), own_address);
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> list(found, freeaddrinfo);
  // Canal's clients speak IPv4, so a name that has both gets that.
  while (found->ai_family != AF_INET && found->ai_next != nullptr) found = found->ai_next;
  for (const Clock::time_point deadline = Clock::now() + patience;;) {
    const int listener = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    switch_on(listener, SOL_SOCKET, SO_REUSEADDR);
    if (bind(listener, found->ai_addr, found->ai_addrlen) == 0 && listen(listener, 128) == 0) {
      return listener;
    }
    const int cause = errno;
    close(listener);
    if (cause != EADDRINUSE || Clock::now() >= deadline) {
      return refuse(std::generic_category().message(cause),
                    cause != EADDRINUSE
                        ? own_address
                        : "If Canal is still running, stop it. To serve several destinations on "
                          "one port, give a single run all their pipeline files.");
    }
    std::this_thread::sleep_for(kRetryPause);
  }
}

// A listening socket, with a thread for each of its connections.
class Port {
 public:
  Port(int listener, std::size_t max_connections)
      : listener_(listener), max_connections_(max_connections) {}
  Port(const Port&) = delete;
  Port& operator=(const Port&) = delete;

  ~Port() {
    acceptor_.request_stop();
    shutdown(listener_, SHUT_RDWR);
    acceptor_ = {};
    close(listener_);
    for (Guest& guest : guests_) guest.link.hang_up();
  }

  std::shared_ptr<Backlog> add(const Settings& settings) {
    const std::scoped_lock lock(mutex_);
    Destination& destination = destinations_[settings.destination];
    if (!destination.backlog) destination = {settings.access, std::make_shared<Backlog>()};
    if (!acceptor_.joinable()) {
      acceptor_ = std::jthread([this](const std::stop_token& end) { accept_guests(end); });
    }
    return destination.backlog;
  }

  // Returns whether any destination is left.
  bool remove(const std::string& name) {
    const std::scoped_lock lock(mutex_);
    if (const auto removed = destinations_.extract(name)) removed.mapped().backlog->close();
    return !destinations_.empty();
  }

 private:
  struct Guest {
    explicit Guest(int socket) : link(socket) {}

    Link link;
    std::atomic<bool> has_left = false;
    std::jthread thread;
  };

  void accept_guests(const std::stop_token& end) {
    Clock::time_point next_warning;
    for (std::uint64_t number = 1; !end.stop_requested(); ++number) {
      const int socket = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC);
      guests_.remove_if([](const Guest& guest) { return guest.has_left.load(); });
      if (socket < 0) {
        if (!end.stop_requested()) std::this_thread::sleep_for(kRetryPause);
      } else if (guests_.size() < max_connections_) {
        welcome(socket, number);
      } else {
        close(socket);
        if (Clock::now() < next_warning) continue;
        next_warning = Clock::now() + kWarnEvery;
        log_warning(text("turned a Canal client away, as max-connections is {}", max_connections_));
      }
    }
  }

  void welcome(int socket, std::uint64_t number) {
    switch_on(socket, IPPROTO_TCP, TCP_NODELAY);
    switch_on(socket, SOL_SOCKET, SO_KEEPALIVE);
    Guest& guest = guests_.emplace_back(socket);
    guest.thread = std::jthread([this, &guest, number] {
      converse(guest.link, number, [this] {
        const std::scoped_lock lock(mutex_);
        return destinations_;
      });
      guest.has_left = true;
      guest.link.hang_up();
    });
  }

  const int listener_;
  const std::size_t max_connections_;
  std::mutex mutex_;  // For `destinations_`.
  std::map<std::string, Destination> destinations_;
  std::list<Guest> guests_;  // The acceptor's, while it runs.
  std::jthread acceptor_;
};

struct Ports {
  std::mutex mutex;
  std::map<std::string, Port> by_place;
};

Ports& ports() {
  static Ports instance;
  return instance;
}

}  // namespace

Result<std::shared_ptr<Backlog>> serve(const Settings& settings) {
  const std::scoped_lock lock(ports().mutex);
  std::map<std::string, Port>& open = ports().by_place;
  const std::string place = place_of(settings);
  if (!open.contains(place)) {
    open.try_emplace(place, TRY(listen_on(settings, kPortWait)), settings.max_connections);
  }
  return open.at(place).add(settings);
}

void withdraw(const Settings& settings) {
  const std::scoped_lock lock(ports().mutex);
  const auto found = ports().by_place.find(place_of(settings));
  if (found == ports().by_place.end() || found->second.remove(settings.destination)) return;
  ports().by_place.erase(found);
}

Status check_port(const Settings& settings) {
  close(TRY(listen_on(settings, Duration::zero())));
  return {};
}

}  // namespace tailrace::canal
