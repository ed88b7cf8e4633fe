#include "monitor/http_client.h"

// A post has a thread of its own, and the thread sanitizer crashes on those of getaddrinfo_a.
#undef CPPHTTPLIB_USE_NON_BLOCKING_GETADDRINFO
#include <httplib.h>

#include "base/text.h"
#include "base/trusted_roots.h"

namespace tailrace::monitor {
namespace {

constexpr int kPostTimeoutSeconds = 4;

}  // namespace

Result<std::string> post_json(const AlertUrl& url, const std::string& body) {
  httplib::Client client(url.origin);
  if (!client.is_valid()) return fail(ErrorKind::kConfig, "its host is not understood");
  client.set_connection_timeout(kPostTimeoutSeconds);
  client.set_read_timeout(kPostTimeoutSeconds);
  client.set_write_timeout(kPostTimeoutSeconds);
  client.set_path_encode(false);
  if (const auto roots = trusted_roots_file()) client.set_ca_cert_path(*roots);
  if (!url.user.empty()) client.set_basic_auth(url.user, url.password);
  const httplib::Result answer = client.Post(url.path, body, "application/json");
  if (!answer) return fail(ErrorKind::kTransient, to_lower(httplib::to_string(answer.error())));
  if (answer->status / 100 == 2) return answer->body;
  return fail(ErrorKind::kTransient, text("it answered with status {}", answer->status));
}

}  // namespace tailrace::monitor
