// The HTTP library's server gives each connection a thread for as long as its client takes, so a
// few slow clients would use them all up. This one polls, and takes one request a connection.

#include "monitor/http_server.h"

#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <list>
#include <thread>

#include "base/descriptor.h"
#include "base/text.h"

namespace tailrace::monitor {
namespace {

// Past either limit, the oldest connection makes way for a new one.
constexpr std::size_t kMostClients = 256;
constexpr std::size_t kMostReplyBytes = std::size_t{16} << 20;
// Clients get one in so many of the process's descriptors, as the pipeline needs the rest.
constexpr std::size_t kDescriptorsPerClient = 4;
constexpr std::size_t kMostRequestBytes = std::size_t{32} << 10;
constexpr Duration kConnectionLife(30'000);
constexpr Duration kLongestTurn(100);

struct Client {
  enum class Phase {
    kAsking,
    kBeingAnswered,
    kLeaving,  // Closing before the client does could reset the connection, and lose the reply.
    kGone,
  };

  Descriptor socket;
  Clock::time_point deadline = Clock::now() + kConnectionLife;
  Phase phase = Phase::kAsking;
  std::string request;
  std::string reply;
  std::size_t sent = 0;
};

std::string_view reason_phrase(int status) {
  switch (status) {
    case 200:
      return "OK";
    case 400:
      return "Bad Request";
    case 404:
      return "Not Found";
    case 405:
      return "Method Not Allowed";
    case 431:
      return "Request Header Fields Too Large";
    default:
      return "Service Unavailable";
  }
}

std::string render(const Reply& reply, bool with_body = true) {
  return text(
      "HTTP/1.1 {} {}\r\nContent-Type: {}\r\nContent-Length: {}\r\nAllow: GET, HEAD\r\n"
      "Content-Security-Policy: default-src 'self'; img-src data:; frame-ancestors 'none'\r\n"
      "X-Content-Type-Options: nosniff\r\nCache-Control: no-store\r\nConnection: close\r\n\r\n{}",
      reply.status, reason_phrase(reply.status), reply.type, reply.body.size(),
      with_body ? std::string_view(reply.body) : "");
}

bool would_block() {
  return errno == EAGAIN || errno == EINTR;
}

std::size_t most_clients() {
  rlimit descriptors{};
  ::getrlimit(RLIMIT_NOFILE, &descriptors);
  return std::clamp<std::size_t>(descriptors.rlim_cur / kDescriptorsPerClient, 1, kMostClients);
}

Result<Descriptor> listen_on(const ListenAddress& address) {
  const addrinfo hints{.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const std::string port = std::to_string(address.port);
  if (::getaddrinfo(address.host.c_str(), port.c_str(), &hints, &found) != 0) found = nullptr;
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, ::freeaddrinfo);
  int cause = 0;
  for (const addrinfo* place = found; place != nullptr; place = place->ai_next) {
    Descriptor socket(::socket(place->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    const int on = 1;
    const int off = 0;
    ::setsockopt(socket.number(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
    if (place->ai_family == AF_INET6) {
      ::setsockopt(socket.number(), IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof(off));
    }
    if (::bind(socket.number(), place->ai_addr, place->ai_addrlen) == 0 &&
        ::listen(socket.number(), SOMAXCONN) == 0) {
      return socket;
    }
    cause = errno;
    if (cause == EADDRINUSE) break;
  }
  return fail(ErrorKind::kConfig,
              text("cannot listen on {}:{}: {}", address.host, address.port,
                   cause == EADDRINUSE ? "the port is in use"
                   : cause == EACCES   ? "the port needs privileges"
                                       : "that is no address of this machine"),
              "Give --listen another. Each process needs a port of its own.");
}

class Server final : public HttpServer {
 public:
  Server(Descriptor listener, Routes routes)
      : listener_(std::move(listener)),
        routes_(std::move(routes)),
        thread_([this](const std::stop_token& ending) {
          while (!ending.stop_requested()) take_turn();
        }) {}

  [[nodiscard]] int port() const override {
    // The port is at the same place in an address of either family.
    sockaddr_in6 address{};
    socklen_t size = sizeof(address);
    ::getsockname(listener_.number(), reinterpret_cast<sockaddr*>(&address), &size);
    return ntohs(address.sin6_port);
  }

 private:
  void take_turn() {
    std::vector<pollfd> watched{{listener_.number(), POLLIN}};
    for (const Client& client : clients_) {
      watched.push_back({client.socket.number(), POLLIN});
      if (client.phase == Client::Phase::kBeingAnswered) watched.back().events = POLLOUT;
    }
    ::poll(watched.data(), watched.size(), static_cast<int>(kLongestTurn.count()));
    auto event = watched.begin();
    for (Client& client : clients_) {
      if ((++event)->revents != 0) serve(client);
    }
    std::erase_if(clients_, [now = Clock::now()](const Client& client) {
      return client.phase == Client::Phase::kGone || client.deadline < now;
    });
    if (watched.front().revents != 0) admit();
  }

  void admit() {
    const std::size_t most = most_clients();
    // Only a few arrive in a turn, so that every client is heard before it can be the oldest.
    for (std::size_t i = 0; i <= most / 16; ++i) {
      Descriptor socket(
          ::accept4(listener_.number(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
      // A process that is out of descriptors fails here even if nobody waits, and only the first
      // arrival is known to.
      if (socket.number() < 0 && (i > 0 || would_block())) return;
      if (socket.number() < 0 && clients_.empty()) return std::this_thread::sleep_for(kLongestTurn);
      if (socket.number() < 0) return clients_.pop_front();
      while (clients_.size() >= most) clients_.pop_front();
      serve(clients_.emplace_back(std::move(socket)));
    }
  }

  void serve(Client& client) {
    if (client.phase == Client::Phase::kAsking || client.phase == Client::Phase::kLeaving) {
      receive(client);
    }
    if (client.phase == Client::Phase::kBeingAnswered) send(client);
  }

  void receive(Client& client) {
    std::array<char, 4096> buffer{};
    const ssize_t size = ::recv(client.socket.number(), buffer.data(), buffer.size(), 0);
    if (size == 0 || (size < 0 && !would_block())) client.phase = Client::Phase::kGone;
    if (size <= 0 || client.phase == Client::Phase::kLeaving) return;
    std::string& request = client.request;
    const std::size_t seen = request.size() - std::min<std::size_t>(request.size(), 2);
    request.append(buffer.data(), size);
    const std::string_view latest = std::string_view(request).substr(seen);
    const bool is_whole = latest.contains("\n\r\n") || latest.contains("\n\n");
    if (!is_whole && request.size() <= kMostRequestBytes) return;
    std::string reply = is_whole ? answer(trim(request.substr(0, request.find('\n'))))
                                 : render({.body = "The request is too long.\n", .status = 431});
    make_room_for(reply.size());
    client.reply = std::move(reply);
    client.phase = Client::Phase::kBeingAnswered;
  }

  [[nodiscard]] std::string answer(std::string_view request_line) const {
    const std::vector<std::string_view> words = split(request_line, ' ');
    if (words.size() != 3 || !words[2].starts_with("HTTP/1.")) {
      return render({.body = "That is not an HTTP request.\n", .status = 400});
    }
    if (words[0] != "GET" && words[0] != "HEAD") {
      return render({.body = "This server is read-only.\n", .status = 405});
    }
    const auto route = routes_.find(std::string(words[1].substr(0, words[1].find('?'))));
    return render(route != routes_.end() ? route->second()
                                         : Reply{.body = "There is no such page.\n", .status = 404},
                  words[0] == "GET");
  }

  // Drops the oldest of the clients that leave their replies unread.
  void make_room_for(std::size_t bytes) {
    for (const Client& client : clients_) bytes += client.reply.size();
    for (Client& client : clients_) {
      if (bytes <= kMostReplyBytes || client.reply.empty()) continue;
      bytes -= std::exchange(client.reply, {}).size();
      client.phase = Client::Phase::kGone;
    }
  }

  static void send(Client& client) {
    const std::string_view rest = std::string_view(client.reply).substr(client.sent);
    const ssize_t size = ::send(client.socket.number(), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (size < 0 && !would_block()) client.phase = Client::Phase::kGone;
    if (size > 0) client.sent += size;
    if (client.sent < client.reply.size()) return;
    ::shutdown(client.socket.number(), SHUT_WR);
    std::string().swap(client.reply);
    client.phase = Client::Phase::kLeaving;
  }

  const Descriptor listener_;
  const Routes routes_;
  std::list<Client> clients_;  // The oldest is first.
  std::jthread thread_;
};

}  // namespace

Result<std::unique_ptr<HttpServer>> HttpServer::start(const ListenAddress& address, Routes routes) {
  return std::make_unique<Server>(TRY(listen_on(address)), std::move(routes));
}

}  // namespace tailrace::monitor
