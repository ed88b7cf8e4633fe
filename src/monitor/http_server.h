#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "monitor/monitor_options.h"

namespace tailrace::monitor {

struct Reply {
  std::string body;
  std::string type = "text/plain; charset=utf-8";
  int status = 200;
};

// By path. They are called on the server's one thread, so none may wait for anything slow.
using Routes = std::map<std::string, std::function<Reply()>>;

// Answers GET and HEAD until it is destroyed, and refuses every other method. It never waits for
// one client, so slow ones cannot keep it from answering another.
class HttpServer {
 public:
  static Result<std::unique_ptr<HttpServer>> start(const ListenAddress& address, Routes routes);
  virtual ~HttpServer() = default;

  // The one that the system chose, if 0 was asked for.
  [[nodiscard]] virtual int port() const = 0;
};

}  // namespace tailrace::monitor
