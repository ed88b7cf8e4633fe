#include "monitor/alert_format.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace tailrace::monitor {
namespace {

constexpr auto kKnownHosts = std::to_array<std::pair<std::string_view, AlertFormat>>({
    {"hooks.slack.com", AlertFormat::kSlack},
    {"hooks.slack-gov.com", AlertFormat::kSlack},
    {"open.feishu.cn", AlertFormat::kFeishu},
    {"open.larksuite.com", AlertFormat::kFeishu},
    {"oapi.dingtalk.com", AlertFormat::kDingtalk},
    {"qyapi.weixin.qq.com", AlertFormat::kWecom},
});

constexpr std::size_t kMostChatBytes = 2048;  // WeCom's limit, which is the lowest.
constexpr std::size_t kMostQuotedBytes = 200;
// Alertmanager resolves an alert at its end, or else when it has not been repeated for a while.
constexpr std::int64_t kYearInMicros = std::int64_t{365} * 24 * 3600 * 1'000'000;

std::string cut_to(std::string utf8, std::size_t bytes) {
  if (utf8.size() <= bytes) return utf8;
  while (bytes > 0 && (utf8[bytes] & 0xC0) == 0x80) --bytes;
  utf8.resize(bytes);
  return utf8;
}

// A table's name must not be able to mention everyone, or to make a link.
std::string without_markup(std::string_view message, AlertFormat format) {
  std::string plain;
  for (std::size_t i = 0; i < message.size(); ++i) {
    const char c = message[i];
    if (format == AlertFormat::kSlack && (c == '&' || c == '<' || c == '>')) {
      plain += c == '&' ? "&amp;" : c == '<' ? "&lt;" : "&gt;";
      continue;
    }
    plain += c;
    const std::string_view rest = message.substr(i);
    if (rest.starts_with("<at") || rest.starts_with("<@")) plain += ' ';
  }
  return plain;
}

Json for_alertmanager(const Json& alert) {
  Json labels;
  labels.set("alertname", "tailrace_" + alert["alert"].string());
  for (const char* name : {"pipeline", "source", "sink"}) labels.set(name, alert[name]);
  Json annotations;
  annotations.set("summary", alert["message"]).set("process", alert["process"]);
  if (!alert["command"].is_null()) annotations.set("command", alert["command"]);
  const bool is_firing = alert["state"].string() == "firing";
  Json one;
  one.set("labels", std::move(labels)).set("annotations", std::move(annotations));
  one.set("startsAt", alert["time"]);
  one.set("endsAt",
          is_firing ? Json(format_instant(wall_micros() + kYearInMicros)) : alert["time"]);
  return Json::array().push(std::move(one));
}

// Whether `message` repeats a part of the URL that is long enough to be a token.
bool quotes_secret(std::string_view message, const AlertUrl& url) {
  constexpr std::size_t kShortestToken = 8;
  std::string path = url.path;
  std::ranges::replace_if(path, [](char c) { return c == '?' || c == '&' || c == '='; }, '/');
  return (!url.password.empty() && message.contains(url.password)) ||
         std::ranges::any_of(split(path, '/'), [&](std::string_view part) {
           return part.size() >= kShortestToken && message.contains(part);
         });
}

}  // namespace

AlertFormat usual_format(const AlertUrl& url) {
  const std::string origin = to_lower(url.origin);
  for (const auto& [host, format] : kKnownHosts) {
    if (origin.contains(text("://{}:", host))) return format;
  }
  return AlertFormat::kJson;
}

std::string render_alert(const Json& alert, AlertFormat format) {
  const std::string message =
      cut_to(without_markup(alert["text"].string(), format), kMostChatBytes);
  switch (format) {
    case AlertFormat::kSlack:
      return Json().set("text", message).set("mrkdwn", false).dump();
    case AlertFormat::kFeishu:
      return Json().set("msg_type", "text").set("content", Json().set("text", message)).dump();
    case AlertFormat::kDingtalk:
    case AlertFormat::kWecom:
      return Json().set("msgtype", "text").set("text", Json().set("content", message)).dump();
    case AlertFormat::kAlertmanager:
      return for_alertmanager(alert).dump();
    case AlertFormat::kJson:
      break;
  }
  return alert.dump();
}

Status require_acceptance(std::string_view answer, const AlertUrl& url) {
  const Json body = Json::parse(answer).value_or(Json());
  std::int64_t code = 0;
  for (const char* name : {"errcode", "code", "StatusCode"}) {
    if (code == 0) code = body[name].integer();
  }
  std::string message;
  for (const char* name : {"errmsg", "msg", "StatusMessage", "error", "message"}) {
    if (message.empty()) message = body[name].string();
  }
  // Receivers of a user's own often have a code for success that is not zero.
  const bool succeeded = code == 0 || code / 100 == 2 || equal_ignoring_case(message, "ok") ||
                         equal_ignoring_case(message, "success");
  if (succeeded && body["ok"].dump() != "false") return {};
  return fail(ErrorKind::kTransient,
              text("it answered with {} {}", code == 0 ? "the error" : text("error {},", code),
                   quotes_secret(message, url) ? "in words that repeat the URL"
                                               : Json(cut_to(message, kMostQuotedBytes)).dump()),
              "Check the URL, and that --alert-format names the service.");
}

}  // namespace tailrace::monitor
