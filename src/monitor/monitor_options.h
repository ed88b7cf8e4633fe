#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/clock.h"
#include "base/error.h"
#include "base/shell_command.h"

namespace tailrace::monitor {

struct ListenAddress {
  std::string host = "127.0.0.1";
  std::uint16_t port = 0;

  // HOST:PORT, [IPV6]:PORT, or a port alone, which is on loopback.
  static Result<ListenAddress> parse(std::string_view input);
};

// Any part of it may be a secret, so it is never printed.
struct AlertUrl {
  std::string origin;  // scheme://host:port
  std::string path;    // With the query.
  std::string user;
  std::string password;

  static Result<AlertUrl> parse(std::string_view input);
};

enum class AlertFormat { kJson, kSlack, kFeishu, kDingtalk, kWecom, kAlertmanager };

struct MonitorOptions {
  std::optional<ListenAddress> listen;
  std::optional<AlertUrl> alert_url;
  std::optional<AlertFormat> alert_format;  // If not given, it follows from the URL.
  std::optional<Duration> alert_lag;

  // For people, with no secret in them.
  std::string source;
  std::string sink;
  PipelineWords words;
  std::string version;
};

}  // namespace tailrace::monitor
